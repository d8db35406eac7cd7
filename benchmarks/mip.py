"""Whole runs on binary programs of MIPLIB 3.0, each read by the `mip` space.

The means are the model's own costs, with Gaussian noise whose σ is a tenth of their average. The
tolerance is 2% of the published optimum. Each row is one seeded run. A time covers reading the
model and the run, and is processor time.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cpe
from benchmarks.harness import Run, table

TITLE = "Mixed-integer models"

OPTIMA = {"p0033": 3089, "lseu": 1120, "p0201": 7615, "p0282": 258411, "mod008": 307}
TOLERANCE = 0.02


def row(run: Run, name: str, path: Path) -> list:
    start = time.process_time()
    space = cpe.make_space("mip", model=path)
    costs = np.array(list(space.coefficients.values()))
    sigma, optimum = costs.mean() / 10, OPTIMA[name]
    source = cpe.Simulator.gaussian(space.coefficients, sigma=sigma, seed=0)
    goal = {"minimize": True, "tolerance": TOLERANCE * optimum}
    result = cpe.explore(space, source, noise=cpe.Gaussian(sigma), seed=0, progress=False, **goal)
    seconds = time.process_time() - start
    least = costs[space.argmax(-costs)].sum()
    excess = costs[space.arms.mask(result.best)].sum() / optimum - 1
    run.check(least == optimum, f"argmax gives the published optimum of {name}")
    run.check(result.status == "certified" and excess <= TOLERANCE, f"{name} is certified rightly")
    return [f"`{name}`", len(costs), optimum, int(least), f"{excess:.1%}", result.pulls, seconds]


def sections(run: Run) -> Iterator[str]:
    names = list(OPTIMA)[: 1 if run.quick else None]
    paths = {name: run.reference(f"miplib/{name}.mps.gz") for name in names}
    if not all(paths.values()):
        yield run.published("Runs")
        return
    yield table(
        "Runs",
        ["model", "arms", "published optimum", "`argmax`", "answer above it", "pulls", "seconds"],
        [row(run, name, path) for name, path in paths.items()],
        "The files are those of github.com/coin-or-tools/Data-miplib3, as `miplib/NAME.mps.gz`.",
    )
