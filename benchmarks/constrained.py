"""Whole runs on spaces with a side constraint, each in a fresh process.

The means are uniform on (0, 1), with Gaussian noise of 0.1. With a clear winner, 0.1 is added to
the arms of the best decision. The tolerance is 2% of the best total. A time covers building the
space and the run, and is processor time.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import numpy as np

import cpe
from benchmarks.harness import Run, table

TITLE = "Side constraints"

SIGMA = 0.1
LEAD = 0.1
TOLERANCE = 0.02
NAMES = {
    "knapsack": "CP-SAT knapsack",
    "assignment": "assignment under a cap",
    "tree": "spanning tree under a cap",
}


def fit(sizes: list[int], room: int, model, chosen) -> None:
    model.add(sum(size * one for size, one in zip(sizes, chosen.values(), strict=True)) <= room)


def capped(base: cpe.DecisionSpace, picks: int, rng: np.random.Generator) -> cpe.DecisionSpace:
    cents, room = rng.integers(100, 1001, len(base.arms)), 350 * picks
    return base.subject_to(cents / 100, at_most=room / 100)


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


def row(run: Run, kind: str, size: int, clear: bool) -> list:
    problem = kind, size, clear
    found = solve(*problem) if run.quick else run.fresh(__name__, "solve", *problem)
    name = f"{NAMES[kind]}, {found['arms']:,} arms"
    run.check(found["right"], f"the {name} is certified, and within the tolerance")
    return [name, "clear" if clear else "none", found["seconds"], found["pulls"]]


def sections(run: Run) -> Iterator[str]:
    if run.quick:
        problems = [("knapsack", 12, True), ("assignment", 3, True)]
    else:
        both = product([("knapsack", 500), ("assignment", 32)], (True, False))
        problems = [(*problem, clear) for problem, clear in both]
        problems += [("knapsack", 5_000, False), ("tree", 46, False)]
    yield table(
        "Runs",
        ["problem", "winner", "seconds", "pulls"],
        [row(run, *problem) for problem in problems],
        "The knapsack holds a third of its items, whose sizes are from 1 to 20. Under a cap, "
        "prices are from 1 to 10, and a decision may spend 3.50 an arm.",
    )
