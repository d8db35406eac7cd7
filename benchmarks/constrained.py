"""Whole runs on spaces with a side constraint, beside the release, each in a fresh process.

The means are uniform on (0, 1), with Gaussian noise of 0.1. With a clear winner, 0.1 is added to
the arms of the best decision. The tolerance is 2% of the best total. A time covers building the
space and the run, and is processor time. The release has no `subject_to`, so it gets the same
decisions as a `cp_sat` space.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import numpy as np

import cpe

TITLE = "Side constraints"

SIGMA = 0.1
LEAD = 0.1
TOLERANCE = 0.02
RELEASE_SECONDS = 25


def fit(sizes: list[int], room: int, model, chosen) -> None:
    model.add(sum(size * one for size, one in zip(sizes, chosen.values(), strict=True)) <= room)


def fit_within(base: cpe.DecisionSpace, sizes: list[int], room: int, model, chosen) -> None:
    base.formulate(model, chosen)
    fit(sizes, room, model, chosen)


def capped(base: cpe.DecisionSpace, picks: int, rng: np.random.Generator) -> cpe.DecisionSpace:
    """Prices are from 1 to 10, in cents. A decision may spend 3.50 an arm; 5.50 is typical."""
    cents, room = rng.integers(100, 1001, len(base.arms)), 350 * picks
    if hasattr(base, "subject_to"):
        return base.subject_to(cents / 100, at_most=room / 100)
    constrain = partial(fit_within, base, cents.tolist(), room)
    return cpe.make_space("cp_sat", arms=base.arms, constrain=constrain)


def build(kind: str, size: int, rng: np.random.Generator) -> cpe.DecisionSpace:
    if kind == "knapsack":
        sizes = rng.integers(1, 21, size).tolist()
        constrain = partial(fit, sizes, sum(sizes) // 3)
        return cpe.make_space("cp_sat", arms=range(size), constrain=constrain)
    if kind == "assignment":
        pairs = list(product(range(size), repeat=2))
        return capped(cpe.make_space("assignment", pairs=pairs), size, rng)
    edges = list(combinations(range(size), 2))
    return capped(cpe.make_space("spanning_tree", edges=edges), size - 1, rng)


def solve(kind: str, size: int, clear: bool, seed: int = 0) -> dict:
    start, rng = time.process_time(), np.random.default_rng(seed)
    space = build(kind, size, rng)
    means = rng.random(len(space.arms))
    best = space.argmax(means)
    means += LEAD * clear * best
    tolerance = TOLERANCE * means[best].sum()
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), SIGMA)
    result = cpe.explore(space, source, noise=cpe.Gaussian(SIGMA), tolerance=tolerance, seed=seed)
    loss = means[best].sum() - means[space.arms.mask(result.best)].sum()
    return {
        "arms": len(means),
        "seconds": time.process_time() - start,
        "pulls": result.pulls,
        "right": bool(result.status == "certified" and loss <= tolerance),
    }
