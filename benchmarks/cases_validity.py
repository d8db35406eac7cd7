"""How often a certificate from shared cases is wrong, on tables that are built to mislead.

The promise is an error rate of at most δ; [the proof](../explanation/proof-cases.md) has the
argument. Here δ is 0.2, so that a few hundred runs can show a breach. In each table of 400 cases,
the best decision beats others by a hair more than the tolerance. A run is wrong if it certifies one
of those. The last column repeats the runs with a tenth of every threshold, which must break the
promise.

On a near tie, a race uses almost all of δ, so a measured rate can be a little above it by chance.
Its standard error is 0.04 in 100 runs.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

import cpe
from benchmarks.harness import table

TITLE = "Error rates on shared cases"

DELTA, CASES, HAIR = 0.2, 400, 1e-4
LUCK = 0.002
"""A rate is a breach if runs that err at exactly δ would exceed it this rarely."""

GROWTH = 0.6
"""Larger rounds than the default's, so that the runs are short."""


class Weakened(cpe.learners.Verify):
    """A learner that asks for too little evidence."""

    def start(self, problem):
        super().start(problem)
        proof, threshold = self.proof, self.proof.threshold
        proof.threshold = lambda part: threshold(part) / 10
        proof.races = proof.races and replace(proof.races, threshold=proof.races.threshold / 10)
        proof.duels = proof.duels and replace(proof.duels, threshold=proof.duels.threshold / 10)


def patterns(arms):
    """Return tables with a column for each arm, and all means equal, by name."""
    rng, cases = np.random.default_rng(0), np.arange(CASES)
    halves = 1.0 * (cases < CASES / 2)
    alike = np.tile(halves[:, None], arms)
    for column in alike.T:
        column[rng.choice(CASES // 2, 10, replace=False) + np.array([[0], [CASES // 2]])] = [
            [0],
            [1],
        ]
    steady = np.full((CASES, arms), 0.02)
    steady[:, 0] = cases % 50 == 0
    return {
        "correlation 0.8": alike,
        "correlation −1": np.column_stack([1.0 * ((cases + arm) % 2) for arm in range(arms)]),
        "a rare jackpot": steady,
        "a sorted list": np.column_stack([np.roll(halves, 40 * arm) for arm in range(arms)])[::-1],
    }


def tilted(values, best, tolerance):
    """Return the values, with the arms `best` raised by a hair more than the tolerance."""
    values = 0.875 * values
    values[:, best] += tolerance + HAIR
    return values


def one_run(space, values, settings, way, kind, seed):
    """Return whether a run, which goes the given `way`, certifies a decision that is too poor."""
    columns, rng = dict(zip(space.arms, values.T, strict=True)), np.random.default_rng(seed)
    options = {"noise": cpe.Bounded(0, 1), "delta": DELTA, "seed": seed, "cases": range(CASES)}
    options |= {"algorithm": kind(GROWTH), **settings}
    rows = np.tile(np.arange(CASES), 2)
    if isinstance(options["cases"], cpe.Cases):
        rows = rng.integers(CASES, size=10**5)
    answer = way(space, lambda arm, case: columns[arm][rows[case]], options, rng)
    means = values.mean(axis=0)
    gap = means @ space.argmax(means) - sum(columns[arm].mean() for arm in answer.best)
    return answer.status == "certified" and gap > settings["tolerance"] + HAIR / 2


def plain_run(space, measure, options, rng):
    return cpe.explore(space, measure, progress=False, **options)


def misled_run(space, measure, options, rng):
    """Start from a history of the cases on which the first arm is furthest behind the second."""
    picked = sorted(range(CASES), key=lambda case: measure(0, case) - measure(1, case))[:100]
    study = cpe.Study(space, **options)
    study.add_history({(arm, case): measure(arm, case) for arm in space.arms for case in picked})
    return study.run(measure, progress=False)


def troubled_run(space, measure, options, rng):
    """Fail a fifth of the requests, tell high values late, and reopen the study now and then."""
    options = options | {"failures": "unrelated"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.db")
        study = cpe.Study(space, path=path, **options)
        while not study.done:
            asked = study.ask(10**6)
            failed = [r.id for r in asked if rng.random() < 0.2 * (len(asked) > 8)]
            told = sorted((measure(r.arm, r.case), r.id) for r in asked if r.id not in failed)
            for part, lost in (told[: len(told) // 2], failed), (told[len(told) // 2 :], ()):
                study.tell_many([id for _, id in part], [value for value, _ in part], failed=lost)
                if rng.random() < 0.1:
                    study.close()
                    study = cpe.Study(space, path=path, resume=True, **options)
        result = study.result()
        study.close()
    return result


def rates(run, rows, runs):
    """Return a line for each name and arguments of `one_run`, and check the rates."""
    runs, lines, weak = 1 if run.quick else runs, [], []
    for name, arguments in rows[-1 if run.quick else 0 :]:
        errors = [
            sum(
                Parallel(1 if run.quick else -1)(
                    delayed(one_run)(*arguments, kind, seed) for seed in range(count)
                )
            )
            / count
            for kind, count in [(cpe.learners.Verify, runs), (Weakened, -(-runs // 2))]
        ]
        run.check(errors[0] <= binom.isf(LUCK, runs, DELTA) / runs, f"{name}: errors within δ")
        weak.append(errors[1])
        lines.append([name, runs, *(f"{rate:.0%}" for rate in errors)])
    run.check(max(weak) > 1.25 * DELTA, "a weakened threshold breaks the promise")
    return ["problem", "runs", "error rate", "with a weakened threshold"], lines


def sections(run):
    best_of = cpe.make_space("top_k", arms=range(4), k=1)
    rows = [
        (f"{name}, tolerance {t}", (best_of, tilted(values, [0], t), {"tolerance": t}, plain_run))
        for name, values in patterns(4).items()
        for t in (0, 0.01 if "jackpot" in name else 0.05)
    ]
    yield table("The best of four", *rates(run, rows, 100))

    square = cpe.problems.random_assignment(2).space
    router = cpe.make_space("multi_bandit", groups=[[0, 1], [2, 3]])
    by_row = {
        arm: range(at // 2 * CASES, (at // 2 + 1) * CASES) for at, arm in enumerate(square.arms)
    }
    kinds = [
        ("best two of four", cpe.make_space("top_k", arms=range(4), k=2), [0, 1], 0.05, {}),
        ("2×2 assignment, one list", square, [0], 0.05, {}),
        ("2×2 assignment, a list for each row", square, [0], 0.05, {"cases": by_row}),
        ("two groups", router, [0, 2], 0.05, {"cases": dict(enumerate(by_row.values()))}),
    ]
    rows = [
        (f"{kind}, {name}", (space, tilted(values, best, t), {"tolerance": t, **more}, plain_run))
        for kind, space, best, t, more in kinds
        for name, values in patterns(4).items()
        if name in ("correlation −1", "a rare jackpot")
    ]
    yield table("Other spaces", *rates(run, rows, 40), "The tolerance is 0.05.")

    values = patterns(4)["correlation −1"]
    rows = [
        (f"{name}, tolerance {t}", (best_of, tilted(values, [0], t), {"tolerance": t, **more}, way))
        for name, t, more, way in [
            ("failures, delays and reopening", 0, {}, troubled_run),
            ("failures, delays and reopening", 0.05, {}, troubled_run),
            ("a history picked to mislead", 0, {}, misled_run),
            ("seeds", 0.1, {"cases": cpe.Cases.seeds()}, plain_run),
        ]
    ]
    note = (
        "The best of four, at correlation −1. In the first two rows a fifth of the requests fail, "
        "high values arrive last, and the study's file is reopened in the midst of rounds."
    )
    yield table("Other ways to run", *rates(run, rows, 30), note)
