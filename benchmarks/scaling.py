"""How time and memory grow with the number of arms, for the built-in spaces.

[Real sizes](sizes.md) has matchings, top-k, spanning trees and wide graphs.

Means are uniform on [0.1, 0.9] and seeded. A run is a whole `cpe.explore` with the default
learner, simulated Gaussian noise of σ = ½, δ = 0.05 and a tolerance of 3% of the best total. It
maximises, except on paths. Each point is one run and the median of many `argmax` calls, in a fresh
process that has loaded its solvers on a tiny space. Memory is that process's peak resident size,
with Python and the libraries, after the `argmax` calls and again after the run.

| space | with K arms |
| --- | --- |
| `enumerated` | 5·K random decisions of 10 arms |
| `multi_bandit` | groups of 10 |
| `assignment` | a complete square |
| `path` | corner to corner of an undirected grid of 5 rows |
| `planning_tree` | 3 actions a step |
| `cp_sat` | a knapsack that holds a third of the items' total size |
"""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from multiprocessing import get_context
from statistics import median
from typing import Any

import numpy as np

import cpe
from benchmarks.harness import Run, figure, median_seconds, peak_megabytes, picture, table, timed

TITLE = "Scaling"

SIGMA = 0.5
TOLERANCE_SHARE = 0.03
IMPORT_RATIO = 2
SIZES = {
    "enumerated": [100, 300, 1000],
    "multi_bandit": [100, 300, 1000],
    "assignment": [100, 300, 1000],
    "path": [60, 200, 600],
    "planning_tree": [120, 363, 1092],
    "cp_sat": [10, 30, 100],
}


@dataclass(frozen=True)
class Point:
    """One space at one size. The memory is NaN where the system does not report it."""

    arms: int
    argmax_seconds: float
    argmax_megabytes: float
    run_seconds: float
    run_megabytes: float
    oracle_calls: int


def arguments(name: str, arms: int) -> dict[str, Any]:
    """Return the arguments of a space of about this many arms."""
    rng = np.random.default_rng(0)
    match name:
        case "enumerated":
            return {"decisions": [rng.permutation(arms)[:10].tolist() for _ in range(5 * arms)]}
        case "multi_bandit":
            return {"groups": [range(first, first + 10) for first in range(0, arms, 10)]}
        case "assignment":
            return {"pairs": list(product(range(round(math.sqrt(arms))), repeat=2))}
        case "path":
            nodes = 5 * round((arms + 5) / 9)
            down = [(node, node + 1) for node in range(nodes) if node % 5 < 4]
            across = [(node, node + 5) for node in range(nodes - 5)]
            return {"edges": down + across, "source": 0, "target": nodes - 1}
        case "planning_tree":
            return {"branching": 3, "depth": round(math.log(arms / 1.5, 3))}
        case "cp_sat":
            sizes = rng.integers(1, 20, arms).tolist()

            def fits(model: Any, chosen: Mapping[int, Any]) -> None:
                model.add(sum(sizes[arm] * chosen[arm] for arm in chosen) <= sum(sizes) // 3)

            return {"arms": range(arms), "constrain": fits}
    raise ValueError(f"no problem is defined for the space {name!r}")


def measure(name: str, arms: int, sigma: float) -> Point:
    space = cpe.make_space(name, **arguments(name, arms))
    means = np.random.default_rng(1).uniform(0.1, 0.9, len(space.arms))
    minimize = name == "path"
    weights = -means if minimize else means
    (argmax_seconds,) = median_seconds(lambda: space.argmax(weights), repeats=25)
    argmax_megabytes = peak_megabytes() or math.nan
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), sigma)
    tolerance = TOLERANCE_SHARE * means[space.argmax(weights)].sum()
    settings = {"noise": cpe.Gaussian(sigma), "tolerance": tolerance, "minimize": minimize}
    seconds, result = timed(lambda: cpe.explore(space, source, seed=0, progress=False, **settings))
    if result.status != "certified":
        raise AssertionError(f"{name} with {arms} arms ended with no certificate:\n{result}")
    megabytes = peak_megabytes() or math.nan
    return Point(
        len(means), argmax_seconds, argmax_megabytes, seconds, megabytes, result.oracle_calls
    )


def measure_warm(name: str, arms: int, sigma: float) -> Point:
    measure(name, 20, sigma / 100)
    return measure(name, arms, sigma)


def curves(quick: bool) -> dict[str, list[Point]]:
    # The quick run shares one process, to save the imports.
    sigma, tasks = (SIGMA / 20, None) if quick else (SIGMA, 1)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=tasks) as pool:
        return {
            name: [
                pool.submit(measure_warm, name, arms, sigma).result()
                for arms in ([20, 40] if quick else sizes)
            ]
            for name, sizes in SIZES.items()
        }


def growth(points: Mapping[str, list[Point]]) -> str:
    columns = {
        "arms": lambda point: point.arms,
        "run s": lambda point: point.run_seconds,
        "oracle calls": lambda point: point.oracle_calls,
        "`argmax` ms": lambda point: 1000 * point.argmax_seconds,
        "run MB": lambda point: point.run_megabytes,
        "`argmax` MB": lambda point: point.argmax_megabytes,
    }
    rows = [
        [f"`{name}`", *(grown(read(curve[0]), read(curve[-1])) for read in columns.values())]
        for name, curve in points.items()
    ]
    note = "Each cell is the figure at the largest size, and its ratio to that at the smallest."
    return table("From the smallest size to the largest", ["space", *columns], rows, note)


def grown(first: float, last: float) -> str:
    return f"{figure(last)} (×{last / first:.1f})"


def draw(points: Mapping[str, list[Point]]) -> Any:
    from matplotlib.figure import Figure

    from cpe.plot.canvas import axes, plain_ticks

    panels = {
        "run_seconds": ("A whole run", "seconds", 1),
        "argmax_seconds": ("One argmax call", "milliseconds", 1000),
        "run_megabytes": ("Peak memory of a run", "MB", 1),
        "argmax_megabytes": ("Peak memory of argmax", "MB", 1),
    }
    drawing = Figure(figsize=(10, 8), layout="constrained")
    for ax, (field, (title, unit, scale)) in zip(
        drawing.subplots(2, 2).flat, panels.items(), strict=True
    ):
        for (name, curve), marker in zip(points.items(), "osD^vX", strict=True):
            values = [scale * getattr(point, field) for point in curve]
            ax.semilogx([point.arms for point in curve], values, marker=marker, ms=5, label=name)
        axes(ax).set(title=title, xlabel="arms", ylabel=unit)
        plain_ticks(ax.xaxis)
        if unit == "MB":
            ax.set_ylim(bottom=0)
        else:
            ax.set_yscale("log")
            plain_ticks(ax.yaxis)
    handles, labels = drawing.axes[0].get_legend_handles_labels()
    drawing.legend(handles, labels, loc="outside lower center", ncols=6, frameon=False)
    return drawing


def import_seconds(statement: str, cache: str) -> float:
    """Time a statement in a fresh process that keeps its bytecode in the folder `cache`."""
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    code = f"from time import perf_counter as now; t = now(); {statement}; print(now() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def imports(run: Run) -> str:
    statements = ["import numpy", "import cpe", "from cpe import explore"]
    repeats = 3 if run.quick else 21
    with tempfile.TemporaryDirectory() as cache:
        import_seconds("; ".join(statements), cache)
        turns = [[import_seconds(line, cache) for line in statements] for _ in range(repeats)]
    times = [median(column) for column in zip(*turns, strict=True)]
    run.check(times[1] <= IMPORT_RATIO * times[0], "cpe imports in twice NumPy's time")
    rows = [
        [f"`{statement}`", 1000 * seconds, seconds / times[0]]
        for statement, seconds in zip(statements, times, strict=True)
    ]
    note = (
        f"The median of {repeats} fresh processes each, in turns, with compiled bytecode and "
        "without Python's own start. NumPy and the solvers load on first use."
    )
    return table("Import time", ["statement", "ms", "over NumPy"], rows, note)


def sections(run: Run) -> Iterator[str]:
    points = curves(run.quick)
    yield growth(points)
    yield picture(run, draw(points), "scaling", "Time and peak memory against the number of arms")
    yield imports(run)
