"""History that is out of order, is imported again, or has chosen the arms."""

import tempfile
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import table
from benchmarks.misuse.rows import HEADER, row

UNIT, NORMAL = cpe.Bounded(0, 1), cpe.Gaussian(1)


def flights_in_order():
    """Each run takes another pair of carriers to one city. The truth is the whole file's mean."""
    log = cpe.read_table(cpe.dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    pairs = [[a, b] for a in log.arms for b in log.arms if a[1] == b[1] and a < b]

    def attempt(seed):
        study = cpe.Study(pairs[seed], noise=UNIT, delta=0.05)
        study.add_history({arm: log.values[arm] for arm in pairs[seed]})
        result = study.result()
        return result, result.best != {max(pairs[seed], key=log.means.get)}

    return attempt, len(pairs)


def by_topic(seed):
    """The first topic favours a by 0.8, and the second b by 0.4."""
    rng, chances = np.random.default_rng(seed), {"a": [0.9, 0.3], "b": [0.1, 0.7], "c": [0.1, 0.1]}
    first = rng.binomial(2000, 0.5)
    topics = [first, 2000 - first]
    scores = {arm: rng.random(2000) < np.repeat(each, topics) for arm, each in chances.items()}
    study = cpe.Study([*scores], noise=UNIT, cases=cpe.Cases(range(2000), sample=True), seed=seed)
    study.add_history([(arm, at, scores[arm][at]) for arm in scores for at in range(1000)])
    study.drop(["c"])
    result = study.run(lambda arm, case: scores[arm][case])
    return result, result.best != {"a"}


def shortlist(exported):
    """The best-looking of 1,000 equal arms meets an incumbent that is better by 0.02."""

    def attempt(seed):
        rng, means = np.random.default_rng(seed), {**dict.fromkeys(range(1000), 0), "old": 0.02}
        logs = {arm: rng.normal(means[arm], 1, 2000 if arm == "old" else 20) for arm in means}
        arms = [max(range(1000), key=lambda arm: logs[arm].mean()), "old"]
        new = cpe.Study(arms, noise=NORMAL, delta=0.05, budget=200)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "old.cpe") if exported else None
            with cpe.Study([*means], noise=NORMAL, path=path) as old:
                old.add_history(logs)
                if exported:
                    old.export(path := path.with_suffix(".csv"))
                new.add_history(path or old)
        result = new.run(cpe.Simulator.gaussian(means, 1, seed))
        return result, result.best != {"old"}

    return attempt


def growing_log(seed):
    values = np.random.default_rng(seed).normal([[0.02], [0]], 1, (2, 200))
    study = cpe.Study([0, 1], noise=NORMAL, delta=0.05)
    for end in range(110, 201, 10):
        study.add_history(dict(enumerate(values[:, :end])))
    result = study.result()
    return result, result.best != {0}


def sections(run):
    rows = [
        ("two carriers' flights to one city, in the file's order", *flights_in_order()),
        ("a sample stored by topic, half as history, and a drop", by_topic, 60),
        ("the best-looking of 1,000 arms, from a study", shortlist(False), 60),
        ("the same, from its export", shortlist(True), 20),
        ("a growing log, imported ten times", growing_log, 100),
    ]
    yield table("History", HEADER, [row(run, *each) for each in rows])
