"""The error rates of the questions, on problems that are built to mislead."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

import cpe
from benchmarks import asking
from benchmarks.harness import Run, table
from cpe.learners.questions import Inquirer
from cpe.questions import AllGood, Best, Bottleneck, Front, NoWorse, Ranking

DELTA, WEAK_DELTA, RUNS, CASES = 0.2, 20.0, 40, 400
STEP, HAIR, SIGMA = 0.05, 1e-4, 0.3
PAST = STEP + HAIR
"""Each tolerance, slack and margin is `STEP`, and a wrong answer is past it by a hair."""


@dataclass(frozen=True)
class Searched(Best):
    """The best decision, sought through the oracle as on a large space."""

    def listed(self, oracle):
        return None


def traps() -> dict[str, tuple]:
    """Return by name a space, the means of two metrics less 0.5, and the options."""
    four, pairs = asking.one_of(4), cpe.make_space("top_k", arms=range(4), k=2)
    limit, both = ({"limits": {"b": cpe.Limit(at_most=0.5 * arms, slack=STEP)}} for arms in (1, 2))
    ahead, level = [PAST, 0, 0, 0], [0, 0, 0, 0]
    return {
        "three better ones are past a limit": (
            four,
            [-0.2, 0.1, 0.1, 0.1],
            [-0.2, *[PAST] * 3],
            limit,
        ),
        "none meets the limit": (four, level, [PAST] * 4, limit),
        "only one meets it, barely": (four, level, [-HAIR, 0.2, 0.2, 0.2], limit),
        "the best is on the limit, others past the tolerance": (
            four,
            ahead,
            [0, *[-0.2] * 3],
            limit,
        ),
        "better pairs are past a limit, found by search": (
            pairs,
            [0.15, 0, 0, 0],
            [0.1 + PAST, *[-0.1] * 3],
            both | {"question": Searched()},
        ),
        "a ranking, past the tolerance": (
            four,
            [2 * PAST, PAST, 0, 0],
            level,
            {"question": Ranking(2)},
        ),
        "no worse, past the margin": (
            four,
            [2 * PAST, 0, 0, 0],
            level,
            {"question": NoWorse(1, than=0, margin=STEP)},
        ),
        "a bottleneck, past the tolerance": (
            pairs,
            [PAST, PAST, 0, 0],
            level,
            {"question": Bottleneck()},
        ),
        "all good, at either end": (
            four,
            [2 * PAST, PAST + 3 * HAIR, 0, 0],
            level,
            {"question": AllGood(STEP)},
        ),
        "a front, past the tolerance": (four, ahead, ahead, {"question": Front(a="max", b="max")}),
    }


def tables(means: dict[str, np.ndarray], correlation: float, seed: int) -> dict[str, np.ndarray]:
    """Return tables with exactly these means, in which each value is `SIGMA` above or below."""
    signs = np.tile(np.resize([-1.0, 1.0], CASES), (4, 1))
    signs = SIGMA * np.random.default_rng([seed, 1]).permuted(signs, axis=1)
    return {"a": means["a"][:, None] + signs, "b": means["b"][:, None] + correlation * signs}


def errors(trap: tuple, on_cases: bool, delta: float, runs: int) -> int:
    """Return how many runs certify a wrong answer. The metrics' correlation is 1 and −1 in turn."""
    space, first, second, options = trap
    means = {"a": 0.5 + np.array(first), "b": 0.5 + np.array(second)}
    noise = dict.fromkeys(means, cpe.Bounded(-0.01, 1.01) if on_cases else cpe.Gaussian(SIGMA))
    cases, wrong = CASES if on_cases else None, 0
    asked = asking.problem(space, noise, cases=cases, delta=delta, tolerance=STEP, **options)
    for seed in range(runs):
        correlation = (-1.0) ** seed
        if on_cases:
            source = asking.from_tables(tables(means, correlation, seed), seed)
        else:
            source = asking.from_normals(means, dict.fromkeys(means, SIGMA), seed, correlation)
        learner = asking.run(asked, source, 20_000, Inquirer(growth=1))
        wrong += learner.certified and not asking.is_right(learner, means)
    return wrong


def section(run: Run) -> str:
    runs, rows = 1 if run.quick else RUNS, []
    weak_runs = max(runs // 4, 1)
    for name, trap in traps().items():
        wrong = [errors(trap, on_cases, DELTA, runs) for on_cases in (False, True)]
        weak = sum(errors(trap, on_cases, WEAK_DELTA, weak_runs) for on_cases in (False, True))
        run.check(max(wrong) <= binom.isf(0.002, runs, DELTA), f"{name}: an error rate within δ")
        rows.append([name, *(f"{n} of {runs}" for n in wrong), f"{weak} of {2 * weak_runs}"])
    run.check(any(not row[-1].startswith("0 ") for row in rows), "the traps can mislead")
    return table(
        "Error rates",
        ["trap", "single arms", "cases", "weakened"],
        rows,
        f"Runs that certify a wrong answer, at a δ of {DELTA}. Each tolerance, slack and margin is "
        f"{STEP}, and wrong answers are past it by {HAIR:g}. The noise is {SIGMA}, and the two "
        "metrics share all of it, with a correlation of 1 and −1 in turn. A list has "
        f"{CASES} cases. The last column gives both kinds a hundred times δ, to show which traps "
        "work. A row with no error there is weak evidence.",
    )
