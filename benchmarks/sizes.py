"""Whole runs on problems of real sizes.

A run is `cpe.explore` with the default learner, δ = 0.05 and simulated Gaussian noise, in a fresh
process. Seconds are the processor's, and leave out building the space. Memory is the process's
peak, with Python, the libraries and the labels. One process runs at a time. Up to about 1,000 arms,
a figure is the mean over ten problems; beyond, it is one run. Pulls vary by a fifth or so from run
to run.

Means are uniform on [0.1, 0.9] and σ = ½. Paths are minimised. With *no clear winner*, the
tolerance is 2% of the best total. With a *clear winner* there is no tolerance, and the means are
moved so that each swap of an arm loses 0.1 more.

| problem | with K arms |
| --- | --- |
| general matching | a complete graph |
| only `argmax` | the assignments of a complete square, with every shortcut hidden |
| undirected grid, acyclic grid | corner to corner of a square |
| top-k | the best tenth |
| spanning tree | a ring of K/5 nodes, each linked to those 1, 2, 3, 5 and 8 steps on |
"""

import csv
import gzip
import math
import time
from collections.abc import Iterator
from itertools import combinations, product
from statistics import fmean, median
from typing import Any

import numpy as np

import cpe
from benchmarks.harness import Run, peak_megabytes, table

TITLE = "Real sizes"

SIGMA, TOLERANCE_SHARE, MARGIN = 0.5, 0.02, 0.1
MOST_PULLS = 10**10
SIZES = {
    "general matching": [1000, 10_000],
    "only `argmax`": [100, 1000],
    "undirected grid": [1740],
    "acyclic grid": [1000, 10_000],
    "top-k": [10_000, 100_000, 1_000_000],
    "spanning tree": [10_000, 100_000, 1_000_000],
}
LARGEST_CLEAR, LARGEST_REPEATED, REPEATS = 100_000, 1000, 10
ROADS, PAIRS = "The roads of Lima", 20


class ArgmaxOnly(cpe.DecisionSpace):
    """Another space, as a plugin with one method would give it."""

    def __init__(self, inner: cpe.DecisionSpace) -> None:
        super().__init__(inner.arms)
        self.inner = inner

    def argmax(self, weights: Any) -> Any:
        return self.inner.argmax(weights)


def build(name: str, arms: int) -> cpe.DecisionSpace:
    """Return a space of about this many arms."""
    match name:
        case "general matching":
            nodes = math.ceil(math.sqrt(2 * arms))
            return cpe.make_space("matching", edges=list(combinations(range(nodes), 2)))
        case "only `argmax`":
            pairs = list(product(range(round(math.sqrt(arms))), repeat=2))
            return ArgmaxOnly(cpe.make_space("assignment", pairs=pairs))
        case "top-k":
            return cpe.make_space("top_k", arms=range(arms), k=arms // 10)
        case "spanning tree":
            nodes = arms // 5
            steps = product(range(nodes), (1, 2, 3, 5, 8))
            return cpe.make_space("spanning_tree", edges=[(u, (u + s) % nodes) for u, s in steps])
    side = round(math.sqrt(arms / 2) + 0.5)
    edges = [(node, node + 1) for node in range(side**2) if (node + 1) % side]
    edges += [(node, node + side) for node in range(side**2 - side)]
    ends = {"source": 0, "target": side**2 - 1}
    return cpe.make_space("path", edges=edges, directed=name == "acyclic grid", **ends)


def certify(space: Any, means: Any, sigma: Any, minimize: bool, clear: bool) -> dict[str, Any]:
    """Run to the certificate, and return its figures."""
    best = space.argmax(-means if minimize else means)
    tolerance = 0.0 if clear else TOLERANCE_SHARE * means[best].sum()
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means.tolist(), strict=True)), sigma)
    settings = {"noise": cpe.Gaussian(sigma), "tolerance": tolerance, "minimize": minimize}
    start = time.process_time()
    result = cpe.explore(
        space, source, delta=0.05, budget=MOST_PULLS, seed=0, progress=False, **settings
    )
    seconds = time.process_time() - start
    gap = abs(means[best].sum() - means[space.arms.mask(result.best)].sum())
    return {
        "arms": len(means),
        "seconds": seconds,
        "megabytes": peak_megabytes() or math.nan,
        "calls": result.oracle_calls,
        "pulls": result.pulls,
        "right": bool(result.status == "certified" and gap <= tolerance + 1e-9),
    }


def solve(name: str, arms: int, clear: bool, seed: int = 0) -> dict[str, Any]:
    space, minimize = build(name, arms), "grid" in name
    means = np.random.default_rng(seed).uniform(0.1, 0.9, len(space.arms))
    if clear:
        best = space.argmax(-means if minimize else means)
        means += MARGIN * (~best if minimize else 2.0 * best - 1)
    return certify(space, means, SIGMA, minimize, clear)


def routes(path: str, relative: bool, clear: bool, pairs: int) -> list[dict[str, Any]]:
    """Certify the quickest route between some random pairs of nodes."""
    with gzip.open(path, "rt") as file:
        links = [row for row in csv.DictReader(file) if row["connector"] == "0"]
    edges = [(link["source"], link["target"], at) for at, link in enumerate(links)]
    times = np.array([float(link["free_flow_s"]) for link in links])
    rng, nodes = np.random.default_rng(0), sorted({edge[0] for edge in edges})
    found: list[dict[str, Any]] = []
    while len(found) < pairs:
        source, target = rng.choice(nodes, 2, replace=False).tolist()
        try:
            space = cpe.make_space("path", edges=edges, source=source, target=target, directed=True)
        except cpe.InputError:  # No road joins the two.
            continue
        means = times * np.where(space.argmax(-times), 0.8, 1.2) if clear else times
        sigma = dict(zip(edges, 0.2 * means, strict=True)) if relative else 10.0
        found.append(certify(space, means, sigma, True, clear))
    return found


def averaged(run: Run, name: str, arms: int, clear: bool) -> dict[str, Any]:
    """Return the mean figures of a problem's runs."""
    seeds = range(REPEATS if arms <= LARGEST_REPEATED else 1)
    runs = [run.fresh(__name__, "solve", name, arms, clear, seed, seconds=600) for seed in seeds]
    return {key: fmean(each[key] for each in runs) for key in runs[0]} | {"arms": runs[0]["arms"]}


def rows_of(run: Run, name: str, clear: bool) -> list[list[Any]]:
    rows, earlier = [], None
    for arms in [90 if "tree" in name else 16] if run.quick else SIZES[name]:
        if clear and arms > LARGEST_CLEAR:
            continue
        now = solve(name, arms, clear) if run.quick else averaged(run, name, arms, clear)
        label = f"{name}, {now['arms']:,} arms"
        run.check(now["right"] == 1, f"{label}: the answer is certified and right")
        growth = now["seconds"] / earlier["seconds"] if earlier else None
        cells = (now[key] for key in ("seconds", "megabytes", "calls", "pulls"))
        rows.append([name, now["arms"], *cells, growth])
        earlier = now
    return rows


def road_row(run: Run, path: str, relative: bool, clear: bool) -> list[Any]:
    found = run.fresh(__name__, "routes", path, relative, clear, PAIRS)
    seconds, right = [each["seconds"] for each in found], sum(each["right"] for each in found)
    run.check(right >= PAIRS - 1, "the routes are certified and right")
    return [
        "20% of the mean" if relative else "10 s",
        "clear" if clear else "none",
        f"{right} of {PAIRS}",
        median(seconds),
        max(seconds),
        float(median(each["pulls"] for each in found)),
    ]


def roads(run: Run) -> str:
    path = run.reference("lima_links.csv.gz")
    if path is None or run.quick:
        return run.published(ROADS)
    kinds = product([True, False], [False, True])
    rows = [road_row(run, str(path), *kind) for kind in kinds]
    note = (
        f"Directed routes between {PAIRS} random pairs of nodes, over the links that are not "
        "connectors, with free-flow times as means. For a clear winner, the best route's links "
        "take a fifth less, and all others a fifth more. The "
        "network is by the Ohio Department of Transportation, from the examples of GMNS."
    )
    header = ["σ", "winner", "right", "median s", "longest s", "median pulls"]
    return table(ROADS, header, rows, note)


def sections(run: Run) -> Iterator[str]:
    header = [
        "problem",
        "arms",
        "seconds",
        "MB",
        "oracle calls",
        "pulls",
        "time over the last size",
    ]
    for title, clear in ("No clear winner", False), ("A clear winner", True):
        rows = [row for name in SIZES for row in rows_of(run, name, clear)]
        yield table(title, header, rows)
    yield roads(run)
