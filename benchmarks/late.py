"""A coin with a mean of 0.5 runs against a constant 0.45, with a tolerance of 0.02 and a delta of
0.05. The coin is slow to show a 1: those values arrive only after their requests were replaced.
An answer of the constant is wrong. The rounds are made large, with `Verify(growth=0.5)`.
"""

import time
import warnings
from unittest import mock

import numpy as np

import cpe
from benchmarks.harness import table

TITLE = "Values that arrive late"
WAYS = {
    "order": "the zeros of a round are told first",
    "run": "`run` takes over what `ask` handed out",
    "expiry": "the requests expire",
}
EXPIRE_AFTER = 10
MOST_PULLS = 200_000


def one_run(way, seed, clock):
    """Return whether the run certified the wrong arm, and its pulls."""
    rng, space = np.random.default_rng(seed), cpe.make_space("top_k", arms=["coin", "flat"], k=1)
    study = cpe.Study(
        space,
        noise=cpe.Bounded(0, 1),
        tolerance=0.02,
        budget=MOST_PULLS,
        algorithm=cpe.Verify(growth=0.5),
        expire_after=EXPIRE_AFTER if way == "expiry" else None,
    )

    def measure(arm):
        return 0.45 if arm == "flat" else float(rng.random() < 0.5)

    while not study.done:
        late = []
        while asked := study.ask(MOST_PULLS):
            values = {request.id: measure(request.arm) for request in asked}
            slow = [id for id, value in values.items() if value == 1]
            quick = [id for id, value in values.items() if value < 1]
            study.tell_many(quick, map(values.get, quick))
            late += slow
            clock.return_value += EXPIRE_AFTER + 1
            if way == "run":
                study.run(measure, pulls=len(slow))
            if way != "expiry" or not slow:
                break
        study.tell_many(late, [1.0] * len(late))
    result = study.result()
    return result.status == "certified" and result.best == {"flat"}, result.pulls


def measured(way, runs):
    """Return the wrong certificates and the mean pulls of some runs, on a clock of their own."""
    clocked = mock.patch("time.time", return_value=time.time())
    with clocked as clock, warnings.catch_warnings(action="ignore"):
        wrong, pulls = zip(*(one_run(way, seed, clock) for seed in range(runs)), strict=True)
    return sum(wrong), np.mean(pulls)


def sections(run):
    runs, rows = 1 if run.quick else 40, []
    for way, words in WAYS.items():
        wrong, pulls = measured(way, runs)
        run.check(wrong <= 0.05 * runs, f"wrong certificates when {words}")
        rows.append([words, runs, wrong, pulls])
    header = ["the ones are late, and", "runs", "wrong", "mean pulls"]
    yield table("Wrong certificates", header, rows)
