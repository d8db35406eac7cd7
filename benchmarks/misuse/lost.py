"""Values that are lost to failures, time-outs and gaps."""

import itertools
from contextlib import suppress

import numpy as np

import cpe
from benchmarks.harness import table
from benchmarks.misuse.rows import HEADER, row

SERVERS, SECONDS, UNIT = ["fast", "steady"], cpe.Bounded(0, 2), cpe.Bounded(0, 1)
MEANS = {"a": 0.7, "b": 0.5, "c": 0.45, "d": 0.3}


def probe(seed, error=None):
    rng = np.random.default_rng(seed)

    def measure(arm, *_):
        if arm == "fast" and rng.random() < 0.3:
            if error:
                raise error
            return None
        return (0.1 if arm == "fast" else 0.3) + rng.uniform(-0.02, 0.02)

    return measure


def empty(study, seed):
    return study.run(probe(seed))


def resumed(study, seed):
    measure = probe(seed, TimeoutError)
    while not study.done:
        with suppress(cpe.MeasurementError):
            study.run(measure)
    return study.result()


def failed(study, seed):
    measure = probe(seed)
    while requests := study.ask(100):
        for request in requests:
            value = measure(request.arm)
            study.fail(request.id) if value is None else study.tell(request.id, value)
    return study.result()


def logged(study, seed):
    measure = probe(seed)
    return study.run(cpe.Replay({arm: [measure(arm) for _ in range(500)] for arm in SERVERS}))


def totals(study, seed):
    measure = probe(seed)
    return study.run(lambda decision: measure(*decision))


def hanging(drive, **settings):
    def attempt(seed):
        space = cpe.make_space("top_k", arms=SERVERS, k=1)
        study = cpe.Study(space, minimize=True, seed=seed, **{"noise": SECONDS} | settings)
        result = drive(study, seed)
        return result, result.best != {"steady"}

    return attempt


def with_gaps(call):
    """The worse model has no score on most of the hard questions."""

    def attempt(seed):
        rng = np.random.default_rng(seed)
        hard = rng.random(400) < 0.3
        scores = 1.0 * (rng.random((400, 2)) < np.where(hard, 0.25, 0.9)[:, None] - [0, 0.08])
        best = int(scores.mean(axis=0).argmax())
        scores[hard & (rng.random(400) < 0.9), 1] = np.nan
        result = call([0, 1], cpe.data.Scores.from_matrix(scores), noise=UNIT)
        return result, result.best != {best}

    return attempt


def near_tie(seed):
    """The worse arm loses a fifth of its zeros, which is enough to put it ahead."""
    logs = {"better": [1] * 52 + [0] * 48, "worse": [1] * 50 + [0] * 40 + [None] * 10}
    result = cpe.explore([*logs], cpe.Replay(logs), noise=UNIT, delta=0.05, budget=6000, seed=seed)
    return result, result.best != {"better"}


def stray(seed, noise, rate, once, **settings):
    rngs, calls = np.random.default_rng(seed).spawn(len(MEANS) + 1), itertools.count()
    own = dict(zip(MEANS, rngs, strict=False))

    def measure(arm, *_):
        if next(calls) == once or rngs[-1].random() < rate:
            return None
        return own[arm].random() < MEANS[arm]

    return cpe.explore([*MEANS], measure, noise=noise, delta=0.05, seed=seed, **settings)


def costs(run):
    seeds, rows = range(1 if run.quick else 12), []
    kinds = [
        ("`Bounded`", UNIT, {}),
        ("`Bounded`, with seeds as cases", UNIT, {"cases": cpe.Cases.seeds()}),
        ("`Gaussian`", cpe.Gaussian(0.5), {}),
        ("`Estimated`", cpe.Estimated(), {}),
    ]
    for name, noise, settings in kinds[: 1 if run.quick else None]:
        sound, *flaky = (
            [stray(seed, noise, rate, once, budget=6000, **settings) for seed in seeds]
            for rate, once in [(0, -1), (0, 50), (0.01, -1)]
        )
        pulls = np.mean([result.pulls for result in sound])
        reached = [sum(result.reached_tolerance for result in each) for each in flaky]
        run.check(reached[0] == len(seeds), f"{name}: one failure costs no certificate")
        ratios = [f"{np.mean([r.pulls for r in each]) / pulls:.1f}" for each in flaky]
        rows.append([name, pulls, ratios[0], reached[0], ratios[1], reached[1]])
    header = ["noise", "pulls with no failure", "times that, with one", "reached the tolerance"]
    header += ["times that, if 1% fail", "reached the tolerance"]
    note = f"Four coins, {len(seeds)} runs each. The failures are unrelated, but nobody says so."
    return table("The cost of stray failures", header, rows, note)


def sections(run):
    inputs = [
        ("an arm that hangs returns None", hanging(empty), 60),
        ("it raises `TimeoutError`, and the run is resumed", hanging(resumed), 20),
        ("its requests are failed", hanging(failed), 20),
        ("its log has empty values", hanging(logged), 20),
        ('None, with `failures="worst"`', hanging(empty, failures="worst"), 20),
        ("None, with seeds as cases", hanging(empty, cases=cpe.Cases.seeds()), 20),
        ("None, `Estimated`", hanging(empty, noise=cpe.Estimated()), 100),
        (
            "None, totals, `Estimated`",
            hanging(totals, feedback="total", noise=cpe.Estimated()),
            80,
            0.1,
        ),
        ("None, `Gaussian(0.02)`", hanging(empty, noise=cpe.Gaussian(0.02)), 60, 0.1),
        ("a table with gaps on the hard questions, `assess`", with_gaps(cpe.assess), 80),
        ("the same, `explore`", with_gaps(cpe.explore), 20),
        ("a near tie, in which the worse arm loses some of its zeros", near_tie, 20),
    ]
    note = (
        "The arm that hangs takes 0.1 s, but loses 30% of its values, which are worth 2 s. Its "
        "rival takes a steady 0.3 s. The range is 0 to 2 s. With no range, a run can end before "
        "its first failure, and nothing then shows that the noise model is false."
    )
    yield table("Lost values", HEADER, [row(run, *each) for each in inputs], note)
    yield costs(run)
