"""Cells that are random, and cases that are listed more than once."""

import numpy as np

import cpe
from benchmarks.harness import table
from benchmarks.misuse.rows import HEADER, row

UNIT = cpe.Bounded(0, 1)


def answering(chances, rng):
    """Return a measure that answers right with the chance that the table has for the cell."""
    return lambda arm, case: rng.random() < chances[arm, case]


def chances_of(means, cases, rng, spread=0.25):
    """Return chances that differ between questions, and have exactly those means."""
    difficulty = rng.uniform(-spread, spread, cases)
    return np.array(means)[:, None] + difficulty - difficulty.mean()


def at_random(seed, means=(0.61, 0.6), cases=200, **settings):
    rng = np.random.default_rng(seed)
    measure = answering(chances_of(means, cases, rng), rng)
    settings = {"noise": UNIT, "cases": range(cases), "seed": seed} | settings
    result = cpe.explore([*range(len(means))], measure, **settings)
    return result, result.best != {0}


def seldom_random(seed):
    """The arms' usual answers tie, and one cell in 20 goes the other way, a little more for one."""
    rng = np.random.default_rng(seed)
    usual = rng.permuted(np.tile([0.0, 1.0], (2, 100)), axis=1)
    chances = np.abs(usual - np.where(usual, [[0.045], [0.05]], 0.05))
    result = cpe.explore([0, 1], answering(chances, rng), noise=UNIT, cases=range(200), seed=seed)
    return result, result.best != {0}


def epochs(seed, logged):
    """The population ties but for a hair, and each question favours one arm strongly."""
    rng = np.random.default_rng(seed)
    chances = np.array([[0.501], [0.5]]) + rng.uniform(-0.45, 0.45, (2, 30))
    if logged:
        cells = {cell: 1.0 * (rng.random(20) < chances[cell]) for cell in np.ndindex(2, 30)}
        scores = cpe.data.Scores(cells)
        result = cpe.assess([0, 1], scores, cases=cpe.Cases(scores, sample=True), noise=UNIT)
    else:
        cases = cpe.Cases(list(range(30)) * 20, sample=True)
        result = cpe.explore([0, 1], answering(chances, rng), noise=UNIT, cases=cases, seed=seed)
    return result, result.best != {0}


def timings(seed, jitter, noise, repeatable=None):
    """Five programs on 300 files, whose mean times are 0, 2, 5, 10 and 30% above the best."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.1, 0.5, 300) * rng.uniform(0.5, 1.5, (5, 300))
    times *= 0.3 * np.array([[1], [1.02], [1.05], [1.1], [1.3]]) / times.mean(axis=1, keepdims=True)

    def measure(arm, case):
        return times[arm, case] * rng.normal(1, jitter)

    cases = cpe.Cases(range(300), repeatable=repeatable)
    result = cpe.explore([*range(5)], measure, noise=noise, cases=cases, minimize=True, seed=seed)
    return result, result.best != {0}


def sections(run):
    estimated, ranged = cpe.Estimated(), cpe.Bounded(0, 1.2, clip=True)
    inputs = [
        ("a model that answers at random, 200 cases, gap 0.01", at_random, 100),
        ("the same, `Estimated`", lambda seed: at_random(seed, noise=estimated), 60),
        ("the same, 1,000 cases, gap 0.08", lambda seed: at_random(seed, (0.68, 0.6), 1000), 20),
        ("one answer in 20 changes", seldom_random, 60),
        ("30 questions listed 20 times, as a sample", lambda seed: epochs(seed, False), 60),
        ("a log of 30 tasks by 20 epochs, as a sample", lambda seed: epochs(seed, True), 100),
    ]
    yield table("Random cells", HEADER, [row(run, *each) for each in inputs])
    rows = [
        row(
            run, f"`{type(noise).__name__}`, {words}", lambda seed, a=options: timings(seed, *a), 10
        )
        for noise in (estimated, ranged)
        for words, options in [
            ("no jitter, `repeatable=True`", (0, noise, True)),
            ("no jitter", (0, noise)),
            ("1% of jitter", (0.01, noise)),
        ]
    ]
    note = (
        "Five programs are timed on 300 files, so the table has 1,500 cells. The second best is 2% "
        "slower than the best. A proof must allow for rare values anywhere in the range, which the "
        "repeats cannot rule out, so it gains nothing from the end of the list."
    )
    yield table("What a slight jitter costs", HEADER, rows, note)
