"""`cpe demo`: searches whose truth is known: one really measured, and two on bundled data."""

from __future__ import annotations

import json
import math
import re
import sysconfig
import textwrap
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cpe.cli.options import Options, add_command
from cpe.core.labels import Decision
from cpe.core.reports import format_table, json_ready
from cpe.data.datasets import dataset_credit, dataset_path
from cpe.data.graphs import read_graph
from cpe.data.sources import Simulator, Source
from cpe.data.tables import read_table
from cpe.learners.base import Learner
from cpe.learners.papers.clucb import CLUCB
from cpe.learners.papers.gabillon_confidence import GabillonConfidence
from cpe.noise import Bounded, Gaussian, Noise
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space
from cpe.studies.exploring import explore
from cpe.studies.result import Result

_BATCH = 0.05
_LEARNERS = {
    "the default": None,
    "Gabillon et al., 2016": GabillonConfidence(batch=_BATCH),
    "Chen et al., 2014": CLUCB(batch=_BATCH),
}
_SIGMA_KM = 100
_BYTES = 4096
_STRATEGIES = {
    "filtered": zlib.Z_FILTERED,
    "fixed codes": zlib.Z_FIXED,
    "run lengths": zlib.Z_RLE,
    "no matching": zlib.Z_HUFFMAN_ONLY,
}
_COMPRESSORS = {
    **{f"level {level}": partial(zlib.compressobj, level) for level in (0, 1, 2, 3, 9)},
    **{name: partial(zlib.compressobj, 9, strategy=code) for name, code in _STRATEGIES.items()},
}


@dataclass(frozen=True)
class Example:
    """A problem whose truth is known, and the words for it."""

    dataset: str
    title: str
    story: str
    space: DecisionSpace
    source: Source
    noise: Noise
    tolerance: float
    minimize: bool
    amount: Callable[[float], str]

    def solve(self, algorithm: Learner | None, seed: int) -> Result:
        """Search with one learner."""
        settings: dict[str, Any] = {"tolerance": self.tolerance, "minimize": self.minimize}
        return explore(
            self.space, self.source, noise=self.noise, algorithm=algorithm, seed=seed, **settings
        )


def add_commands(commands: Any) -> None:
    """Add `demo`."""
    parser = add_command(commands, "demo", _demo, "cpe demo")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="another draw (0)")


def examples() -> list[Example]:
    """Return the problems on bundled data."""
    flights = read_table(dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    network = read_graph(dataset_path("zoo_geant2012"), "km")
    return [
        Example(
            "flights_4x11",
            "Which airline should fly where?",
            "Give each of 4 airlines its own destination, out of 11, so that their on-time shares "
            "add up to the most. A pull replays one real flight from New York "
            "in 2013, drawn at random: was it on time?",
            make_space("assignment", pairs=flights.arms),
            flights,
            Bounded(0, 1),
            tolerance=0.1,
            minimize=False,
            amount="{:.3f}".format,
        ),
        Example(
            "zoo_geant2012",
            "Which links connect Europe's research network most cheaply?",
            f"Of GEANT's {len(network.edges)} links, pick the shortest tree that connects its "
            f"{len(network.nodes)} countries. The lengths are real, but the noise is simulated: "
            f"a pull gives a link's length with a normal error of {_SIGMA_KM} km.",
            make_space("spanning_tree", edges=network.edges),
            Simulator.gaussian(network.values, _SIGMA_KM),
            Gaussian(_SIGMA_KM),
            tolerance=200,
            minimize=True,
            amount="{:,.0f} km".format,
        ),
    ]


def _demo(options: Options) -> None:
    """Solve three problems on real data, and compare with their true optima.

    The JSON has the two on bundled data, which are the same on every machine.
    """
    if options.json:
        print(json.dumps([_facts(example, options.seed) for example in examples()]))
        return
    _narrate_compressors(options.seed)
    for number, example in enumerate(examples(), 2):
        _narrate(number, example, options.seed)
    print("Each row is one run, and the pulls vary from run to run; try --seed 1.")
    print(f"To save time, the papers' learners add {_BATCH:.0%} to an arm's pulls in each round.")
    print("For your own data, see: cpe replay --help, and cpe study --help")


def _beginnings() -> list[bytes]:
    """Return the start of each source file of the standard library that is long enough."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*library.glob("*.py"), *library.glob("*/*.py")]
    ours = sorted(path for path in paths if path.parent.name != "site-packages")
    return [data[:_BYTES] for data in map(Path.read_bytes, ours) if len(data) >= _BYTES]


def _ratio(setting: str, data: bytes) -> float:
    """Return the compressed size as a share of the original, at most 1."""
    packer = _COMPRESSORS[setting]()
    return min(len(packer.compress(data) + packer.flush()) / len(data), 1.0)


def _narrate_compressors(seed: int) -> None:
    """Find the best setting, and check it against the whole table."""
    print("1. Which compressor setting is best?\n")
    if not (files := _beginnings()):
        _paragraph("", "This Python has no source files of its standard library to measure.\n")
        return
    _paragraph(
        "",
        f"Of {len(_COMPRESSORS)} settings of zlib, which makes the first 4 KB of this Python's "
        f"{len(files):,} library files smallest, on average? One measurement (a pull) really "
        "compresses one file with one setting. All settings face the same files.",
    )
    space = make_space("top_k", arms=_COMPRESSORS, k=1)
    result = explore(space, _ratio, cases=files, noise=Bounded(0, 1), minimize=True, seed=seed)
    truth = {name: sum(_ratio(name, data) for data in files) / len(files) for name in _COMPRESSORS}
    found, best = min(result.best or _COMPRESSORS), min(truth, key=truth.__getitem__)
    print()
    _paragraph("Found:      ", f"{found}, which leaves {truth[found]:.1%} of the size")
    _paragraph("True best:  ", f"{'the same' if found == best else best}, by the whole table")
    _paragraph("Certified:  ", f"the best, with probability {1 - result.delta:g}")
    used = f"{result.pulls:,} of the table's {result.table_size:,} cells: {result.table_share:.0%}"
    _paragraph("Measured:   ", used)
    print(flush=True)


def _facts(example: Example, seed: int) -> dict[str, Any]:
    best = _true_best(example.space, example.source.means, example.minimize)
    return {
        "dataset": example.dataset,
        "credit": dataset_credit(example.dataset),
        "optimum": {"best": json_ready(best), "value": _total(best, example.source.means)},
        "results": [json.loads(example.solve(one, seed).to_json()) for one in _LEARNERS.values()],
    }


def _narrate(number: int, example: Example, seed: int) -> None:
    space, means, amount = example.space, example.source.means, example.amount
    result, best = example.solve(None, seed), _true_best(space, means, example.minimize)
    found = result.best or frozenset()
    truth = "the same" if found == best else space.describe(best)
    if found != best and len(best) > 10:
        better, worse = space.describe(best - found), space.describe(found - best)
        truth = f"the same, with {better} in place of {worse}"
    promise = (
        f"within {amount(example.tolerance)} of the best total, with probability "
        f"{1 - result.delta:g}. The search stops as soon as it can promise that."
    )
    print(f"{number}. {example.title}\n")
    _paragraph("", example.story)
    print()
    _paragraph("Found:      ", space.describe(found))
    _paragraph("True best:  ", truth)
    totals = f"{amount(_total(found, means))} found, {amount(_total(best, means))} at best"
    _paragraph("True total: ", totals)
    _paragraph("Certified:  ", promise if result.status == "certified" else "no")
    print(flush=True)
    runs = [result, *(example.solve(one, seed) for one in _LEARNERS.values() if one)]
    rows = [
        (
            f"{run.algorithm} ({origin})",
            run.pulls,
            f"{run.pulls / result.pulls:.1f}x",
            amount(_total(run.best, means)),
            run.status,
        )
        for run, origin in zip(runs, _LEARNERS, strict=True)
    ]
    table = format_table(["learner", "pulls", "ratio", "true total", "status"], rows)
    print(textwrap.indent(table, "   "), end="\n\n")
    _paragraph("Data: ", f"{dataset_credit(example.dataset)}.")
    print(flush=True)


def _total(decision: Decision | None, means: Mapping[Any, float]) -> float:
    """Return a decision's true total."""
    return math.fsum(means[arm] for arm in decision or ())


def _true_best(space: DecisionSpace, means: Mapping[Any, float], minimize: bool) -> Decision:
    """Return a decision that is best under known means."""
    weights = space.arms.vector(means, "means")
    return space.arms.labels(Oracle(space).argmax(-weights if minimize else weights))


def _paragraph(label: str, text: str) -> None:
    """Print text that is wrapped beside a label."""
    # Non-breaking spaces keep the two ends of a link on one line.
    text = re.sub(" ([–→]) ", "\xa0\\1\xa0", text)
    margin = " " * (3 + len(label))
    lines = textwrap.fill(text, 80, initial_indent=f"   {label}", subsequent_indent=margin)
    print(lines.replace("\xa0", " "))
