"""How often the default learner is wrong, and how long its worst runs are.

The promise is an error rate of at most δ = 0.05; [the guarantee](../guarantees.md) proves it.
Each rate comes with its exact 95% interval. A run is wrong if its answer is further from the best
than the tolerance, and capped if it reaches 10⁸ pulls without a certificate.
"""

import os

import numpy as np

import cpe
from benchmarks import problems
from benchmarks.harness import table, verdict
from benchmarks.problems import DELTA, Case, error_cell

TITLE = "Error rates"

HEADER = ["problem", "runs", "error rate", "mean pulls", "99th percentile", "capped"]
ROUND_TRIPS = "CPE_ROUND_TRIPS"


def cells(name, row):
    return [name, row.runs, error_cell(row), round(row.pulls), round(row.pulls_99), row.capped]


def judged(name, row):
    return [*cells(name, row), verdict(row.error_rate <= DELTA and not row.capped)]


def ordinary(run):
    cases, runs = problems.fixed_cases()[: 1 if run.quick else None], 3 if run.quick else 1000
    rows = [judged(case.name, *case.compare("verify", runs)) for case in cases]
    note = "Gaussian noise of σ = ½. The target is a rate of at most δ, and no capped run."
    yield table("The eight fixed problems", [*HEADER, "target"], rows, note)


def adversarial(run):
    runs, best_of = 3 if run.quick else 2000, cpe.make_space("top_k", arms=range(10), k=1)
    square, rare = problems.assignment(3), cpe.make_space("top_k", arms=range(3), k=1)
    lone = Case.of("best of 10, nine just outside", best_of, [0.201] + [0] * 9)
    cycles = Case.of("3×3 assignment, three just outside", square, 0.1005 * np.eye(3).ravel())
    ties = Case.of("3×3 assignment, all tied", square, np.zeros(9))
    rows = [
        judged(case.name, *case.compare("verify", runs, tolerance=0.2))
        for case in (lone, cycles, ties)
    ]
    # The best arm looks the worst until its first large value.
    jackpot = cpe.Replay({0: [0.0] * 49 + [1.0], 1: [0.0099], 2: [0.0, 0.0198]})
    (row,) = problems.compare(rare, jackpot, "verify", runs, noise=cpe.Bounded(), tolerance=0.01)
    rows.append(judged("a rare jackpot against steady arms, `Bounded`", row))
    note = "Wrong answers that miss the tolerance by a hair are the easiest to certify by mistake."
    yield table("Problems built to mislead", [*HEADER, "target"], rows, note)


def skewed_logs(rng):
    """Yield three arms whose best one is skewed, with means of 1, 0.9 and 0.9."""
    shapes = {
        "normal": rng.normal(0, 0.5, 10**5),
        "exponential": rng.exponential(0.5, 10**5),
        "log-normal, σ = 1.5": 0.1 * rng.lognormal(0, 1.5, 10**5),
        "one value in 20 is large": np.repeat([0.0, 4.0], [19, 1]),
        "one value in 200 is large": np.repeat([0.0, 40.0], [199, 1]),
    }
    for name, shape in shapes.items():
        steady = rng.normal(0, 0.2, 10**5)
        steady += 0.9 - steady.mean()
        yield name, cpe.Replay({0: shape - shape.mean() + 1, 1: steady, 2: steady})


def estimated(run):
    runs, space = 3 if run.quick else 1000, cpe.make_space("top_k", arms=range(3), k=1)
    noise = cpe.Estimated()
    rows = [
        cells(name, *problems.compare(space, log, "verify", runs, noise=noise, tolerance=0.05))
        for name, log in skewed_logs(np.random.default_rng(0))
    ]
    note = (
        "`Estimated` is a heuristic, and has no target. The first rows are its hardest kind of "
        "problem: the best of three arms owes its lead of 0.1 to a skewed tail, the others are "
        "steady, and the tolerance is 0.05."
    )
    if path := os.environ.get(ROUND_TRIPS):
        rows += round_trips(path, 3 if run.quick else 500)
    note += (
        " The round-trip times are those from nodes 0-7 to nodes 8-15 of the Seattle set in "
        "NetLatency-Data (Zhu, Liu, Niu, Li and Zhao, 2017), resampled, with a tolerance of 0.25 s "
        "on a best total near 5 s. They are not in this repository: their rows appear when "
        f"`{ROUND_TRIPS}` names a table with the columns `client`, `server` and `rtt_s`."
    )
    yield table("Estimated noise on skewed data", HEADER, rows, note)


def round_trips(path, runs):
    log = cpe.read_table(path, ["client", "server"], "rtt_s")
    space = cpe.make_space("assignment", pairs=log.arms)
    longest = max(values.max() for values in log.values.values())
    for name, noise in [("Estimated", cpe.Estimated()), ("Bounded", cpe.Bounded(0, longest))]:
        settings = {"noise": noise, "minimize": True, "tolerance": 0.25}
        (row,) = problems.compare(space, log, "verify", runs, **settings)
        yield cells(f"round-trip times 8×8, `{name}`", row)


def sections(run):
    for section in (ordinary, adversarial, estimated):
        yield from section(run)
