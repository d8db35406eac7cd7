"""What the families share: judging a row of runs, and sources that go on where they stopped."""

import numpy as np

from benchmarks.harness import rate

DELTA = 0.05
HEADER = ["input", "wrong", "reached the tolerance", "in question", "mean pulls"]


def row(run, name, attempt, runs, most_wrong=DELTA):
    """Return the cells under `HEADER`, and check that few enough runs were wrong.

    Args:
        run: The page's run.
        name: The input, in words.
        attempt: Gives a result for a seed, and whether its answer misses the tolerance.
        runs: The number of seeds in the full form.
        most_wrong: The share of the runs that may be wrong.
    """
    runs = 1 if run.quick else runs
    results, misses = zip(*map(attempt, range(runs)), strict=True)
    claims = [result.reached_tolerance for result in results]
    wrong = int(np.logical_and(claims, misses).sum())
    run.check(wrong <= most_wrong * runs, f"{name}: at most {most_wrong:g} wrong")
    questioned = sum(result.status == "in_question" for result in results)
    pulls = np.mean([result.pulls for result in results])
    return [name, rate(wrong, runs), sum(claims), questioned, pulls]


class InOrder:
    """Gives each arm's values in their order, and begins again after the last."""

    def __init__(self, logs, start=0):
        self._logs, self._next = logs, dict.fromkeys(logs, start)

    def sample(self, arm, n):
        self._next[arm] += n
        return self._logs[arm].take(np.arange(self._next[arm] - n, self._next[arm]), mode="wrap")
