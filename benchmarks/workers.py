"""How busy a run keeps its workers, how full its batches are, and what that costs in pulls.

Every problem has Gaussian noise with a known deviation, and is certified at delta = 0.05.
"""

import asyncio
import tempfile
import time
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import table, timed

TITLE = "Workers"

IN_FLIGHT = 32
DELAY = 0.04
PULLS = 8000
SIGMA = 0.5
BATCHES = (10, 30)
GROWTHS = (0.5, 1, 3)


def busy(way, stored, pulls):
    """Return a run's result, and the share of the workers' time that its calls were waiting."""
    means = {arm: 0.08 * (arm < 5) for arm in range(20)}
    rng, waits = np.random.default_rng(0), []

    def plain(arm):
        waits.append(timed(lambda: time.sleep(DELAY))[0])
        return rng.normal(means[arm], SIGMA)

    async def later(arm):
        began = time.perf_counter()
        await asyncio.sleep(DELAY)
        waits.append(time.perf_counter() - began)
        return rng.normal(means[arm], SIGMA)

    with (
        tempfile.TemporaryDirectory() as folder,
        cpe.Study(
            cpe.make_space("top_k", arms=list(means), k=5),
            noise=cpe.Gaussian(SIGMA),
            seed=0,
            path=Path(folder, "study.cpe") if stored else None,
        ) as study,
    ):
        measure = later if way == "coroutines" else plain
        seconds, result = timed(lambda: study.run(measure, pulls, concurrency=IN_FLIGHT))
    return result, sum(waits) / (IN_FLIGHT * seconds), len(waits) * DELAY / (IN_FLIGHT * seconds)


def busy_workers(run):
    rows = []
    setups = [(way, stored) for stored in (False, True) for way in ("coroutines", "threads")]
    for way, stored in setups[:: 3 if run.quick else 1]:
        result, share, ideal = busy(way, stored, 100 if run.quick else PULLS)
        place = "a file" if stored else "memory"
        run.check(result.pulls == PULLS and share >= 0.8, f"{way} in {place} are 80% busy")
        rows.append([way, place, result.pulls, result.rounds, f"{share:.0%}", f"{ideal:.0%}"])
    return table(
        "Busy workers",
        ["calls on", "study in", "pulls", "rounds", "busy", "of the ideal speed"],
        rows,
        f"The start of a search for the best 5 of 20 arms, with `concurrency={IN_FLIGHT}`. Each "
        f"call sleeps for {1000 * DELAY:.0f} ms. Busy is the time inside calls over all the "
        "workers' time. At the ideal speed, each worker ends a call just that often, and never "
        "wakes late.",
    )


def problems():
    """Return spaces with seeded means. No constant of the learner was tuned on them."""
    nodes = range(6)
    spaces = [
        cpe.make_space("top_k", arms=range(20), k=5),
        cpe.make_space("spanning_tree", edges=[(a, b) for a in nodes for b in range(a)]),
        cpe.make_space("assignment", pairs=[(a, f"job {b}") for a in range(5) for b in range(5)]),
    ]
    rng = np.random.default_rng(2)
    return [
        (space, dict(zip(space.arms, rng.permutation(np.linspace(0, 1, size)), strict=True)), tol)
        for space in spaces
        for size in [len(space.arms)]
        for tol in (0, 0.1)
    ]


def mean_run(problem, seeds, **options):
    """Return the mean pulls and rounds."""
    space, means, tolerance = problem
    settings = {"noise": cpe.Gaussian(SIGMA), "tolerance": tolerance}
    source, learner = cpe.Simulator.gaussian(means, SIGMA), cpe.Verify(**options)
    results = [
        cpe.explore(space, source, algorithm=learner, seed=seed, **settings)
        for seed in range(seeds)
    ]
    return np.mean([(result.pulls, result.rounds) for result in results], axis=0)


def in_batches(problem, seeds, size):
    """Return the mean pulls and the mean number of batches."""
    space, means, tolerance = problem
    rng, batches = np.random.default_rng(size), []

    def measure(requests):
        batches.append(len(requests))
        return rng.normal([means[each.arm] for each in requests], SIGMA)

    settings = {"noise": cpe.Gaussian(SIGMA), "tolerance": tolerance}
    for seed in range(seeds):
        cpe.explore(space, cpe.batched(measure, size), seed=seed, **settings)
    return sum(batches) / seeds, len(batches) / seeds


def price_of_rounds(run):
    cases, seeds = (problems()[1:2], 1) if run.quick else (problems(), 20)
    defaults = np.array([mean_run(problem, seeds) for problem in cases])
    method = (
        "A choice of 5 among 20, the trees of 6 nodes and a 5×5 assignment, with means spread "
        f"evenly from 0 to 1, with no tolerance and with 0.1, and {seeds} seeds each. Pulls are "
        "over those of a run that measures one at a time, as a geometric mean over the problems."
    )

    def ratios(runs):
        each = runs[:, 0] / defaults[:, 0]
        return [np.exp(np.log(each).mean()), each.max()]

    rows = []
    for count in BATCHES:
        sizes = (defaults[:, 0] / count).astype(int).tolist()
        runs = np.array([in_batches(c, seeds, n) for c, n in zip(cases, sizes, strict=True)])
        full = float((runs[:, 0] / runs[:, 1] / sizes).mean())
        rows.append([f"1/{count} of the pulls", f"{full:.0%}", *ratios(runs)])
        run.check(full >= 0.8 and rows[-1][2] <= 4 / 3, f"{count} batches are full, and cheap")
    yield table("Full batches", ["batch size", "full", "pulls", "at worst"], rows, method)

    rows = [["the default", round(defaults[:, 1].mean()), 1.0, 1.0]]
    for growth in GROWTHS:
        runs = np.array([mean_run(problem, seeds, growth=growth) for problem in cases])
        rows.append([f"`growth={growth}`", round(runs[:, 1].mean()), *ratios(runs)])
    run.check(rows[-2][3] <= 3, "growth=1 takes at most three times the pulls")
    header = ["setting", "rounds", "pulls", "at worst"]
    yield table("The price of fewer rounds", header, rows, "The same problems.")


def sections(run):
    yield busy_workers(run)
    yield from price_of_rounds(run)
