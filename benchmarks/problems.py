"""The problems on which learners are measured: eight fixed ones, fresh random ones, real logs."""

import json
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np

import cpe

SIGMA = 0.5
DELTA = 0.05


@dataclass(frozen=True)
class Case:
    """A space and its true means, to be measured with Gaussian noise."""

    name: str
    space: cpe.DecisionSpace
    means: dict
    sigma: float | dict = SIGMA

    @classmethod
    def of(cls, name, space, means, sigma=SIGMA):
        return cls(name, space, dict(zip(space.arms, map(float, means), strict=True)), sigma)

    @property
    def source(self):
        return cpe.Simulator.gaussian(self.means, self.sigma)

    def floor(self):
        return cpe.lower_bound(self.space, self.means, self.sigma, DELTA)

    def compare(self, algorithms, runs, **settings):
        """Return one row for each learner, from seeded runs on all cores."""
        settings = {"noise": cpe.Gaussian(self.sigma), **settings}
        return compare(self.space, self.source, algorithms, runs, **settings)


def compare(space, source, algorithms, runs, jobs=-1, **settings):
    """Return the rows of a seeded comparison in which no run failed."""
    jobs = jobs if runs > 3 else 1
    outcome = cpe.compare(
        space, source, algorithms, runs=runs, seed=0, jobs=jobs, progress=False, **settings
    )
    if any(row.failed for row in outcome.rows):
        raise RuntimeError("\n".join(outcome.notes))
    return outcome.rows


def error_cell(row):
    """Return a row's error rate with its 95% interval."""
    return f"{row.error_rate:.4f} ({row.error_low:.4f}-{row.error_high:.4f})"


def fixed_cases():
    """Return the eight problems of instances.json."""
    entries = json.loads(Path(__file__).with_name("instances.json").read_text(encoding="utf-8"))
    return [
        Case.of(each["name"], cpe.make_space(each["space"], **each["args"]), each["means"])
        for each in entries
    ]


def assignment(rows, columns=None):
    return cpe.make_space("assignment", pairs=list(product(range(rows), range(columns or rows))))


def grid_paths(side):
    nodes = list(product(range(side), repeat=2))
    edges = [(u, v) for u in nodes for v in [(u[0] + 1, u[1]), (u[0], u[1] + 1)] if max(v) < side]
    return cpe.make_space("path", edges=edges, source=nodes[0], target=nodes[-1], directed=True)


def connected_edges(nodes, edges, rng):
    """Return a ring with random chords."""
    ring = [(node, (node + 1) % nodes) for node in range(nodes)]
    chords = [(u, v) for u, v in combinations(range(nodes), 2) if 1 < v - u < nodes - 1]
    return ring + [chords[at] for at in rng.permutation(len(chords))[: edges - nodes]]


def fresh_cases(each, seed, unequal=False):
    """Yield random problems of six kinds, with means uniform on [0, 1].

    A draw is kept if its lower bound is from 300 to 30,000 pulls, so that runs end in time. With
    `unequal`, each arm has a sigma of its own, log-uniform from 0.02 to 4.
    """
    rng = np.random.default_rng(seed)
    kinds = {
        "top 5 of 15": lambda: cpe.make_space("top_k", arms=range(15), k=5),
        "assignment 4×6": lambda: assignment(4, 6),
        "trees, 14 edges": lambda: cpe.make_space(
            "spanning_tree", edges=connected_edges(8, 14, rng)
        ),
        "matchings of K6": lambda: cpe.make_space("matching", edges=combinations(range(6), 2)),
        "grid paths 4×4": lambda: grid_paths(4),
        "planning, depth 3": lambda: cpe.make_space("planning_tree", branching=2, depth=3),
    }
    for name, make in kinds.items():
        kept = 0
        while kept < each:
            space = make()
            means, sigma = rng.uniform(size=len(space.arms)), SIGMA
            if unequal:
                sigma = {arm: 0.02 * 200 ** rng.uniform() for arm in space.arms}
            case = Case.of(name, space, means, sigma)
            if 300 <= case.floor().pulls <= 30_000:
                kept += 1
                yield case


def flights():
    """Return the assignments of four airlines, and their log of arrivals."""
    log = cpe.read_table(cpe.dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    return cpe.make_space("assignment", pairs=log.arms), log
