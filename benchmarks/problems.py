"""The problems on which learners are measured: eight fixed ones, fresh random ones, real logs."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import cpe

SIGMA = 0.5
DELTA = 0.05
BATCH = 0.05
"""The batch of a learner that would take too long at its default of 1%."""


@dataclass(frozen=True)
class Case:
    """A space and its true means, to be measured with Gaussian noise."""

    name: str
    space: cpe.DecisionSpace
    means: dict
    sigma: float | dict = SIGMA
    minimize: bool = False

    @classmethod
    def of(cls, name, space, means, sigma=SIGMA):
        return cls(name, space, dict(zip(space.arms, map(float, means), strict=True)), sigma)

    @classmethod
    def named(cls, name, problem, sigma=SIGMA):
        """Return the case of a problem from `cpe.problems`."""
        return cls(name, problem.space, dict(problem.means), sigma, problem.minimize)

    @property
    def source(self):
        return cpe.Simulator.gaussian(self.means, self.sigma)

    def floor(self):
        return cpe.lower_bound(self.space, self.means, self.sigma, DELTA, self.minimize)

    def compare(self, algorithms, runs, **settings):
        """Return one row for each learner, from seeded runs on all cores."""
        settings = {"noise": cpe.Gaussian(self.sigma), "minimize": self.minimize, **settings}
        return compare(self.space, self.source, algorithms, runs, **settings)


def compare(space, source, algorithms, runs, **settings):
    """Return the rows of `comparison`."""
    return comparison(space, source, algorithms, runs, **settings).rows


def comparison(space, source, algorithms, runs, jobs=-1, **settings):
    """Return a seeded comparison in which no run failed. Very few runs stay in this process."""
    jobs = jobs if runs > 3 else 1
    outcome = cpe.compare(
        space, source, algorithms, runs=runs, seed=0, jobs=jobs, progress=False, **settings
    )
    if any(row.failed for row in outcome.rows):
        raise RuntimeError("\n".join(outcome.notes))
    return outcome


def baselines():
    """Return the two learners that stop by an unproven threshold, by label."""
    return {
        "Track-and-Stop": cpe.learners.TrackAndStop(BATCH),
        "top two": cpe.learners.TopTwo(BATCH),
    }


def fixed_cases():
    """Return the eight problems of instances.json."""
    entries = json.loads(Path(__file__).with_name("instances.json").read_text(encoding="utf-8"))
    return [
        Case.of(each["name"], cpe.make_space(each["space"], **each["args"]), each["means"])
        for each in entries
    ]


def fresh_cases(each, seed, unequal=False):
    """Yield random problems of six kinds, with means uniform on [0, 1].

    A draw is kept if its lower bound is from 300 to 30,000 pulls, so that runs end in time. With
    `unequal`, each arm has a sigma of its own, log-uniform from 0.02 to 4.
    """
    rng, made = np.random.default_rng(seed), cpe.problems
    kinds = {
        "top 5 of 15": partial(made.random_top_k, 15, 5),
        "assignment 4×6": partial(made.random_assignment, 4, 6),
        "trees, 14 edges": partial(made.random_spanning_tree, 8, 14),
        "matchings of K6": partial(made.random_matching, 6),
        "grid paths 4×4": partial(made.random_grid_path, 4),
        "planning, depth 3": partial(made.random_planning_tree, 2, 3),
    }
    for name, make in kinds.items():
        kept = 0
        while kept < each:
            problem, sigma = make(seed=rng), SIGMA
            if unequal:
                sigma = {arm: 0.02 * 200 ** rng.uniform() for arm in problem.space.arms}
            case = Case.named(name, problem, sigma)
            if 300 <= case.floor().pulls <= 30_000:
                kept += 1
                yield case


def flights():
    """Return the assignments of four airlines, and their log of arrivals."""
    log = cpe.read_table(cpe.dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    return cpe.make_space("assignment", pairs=log.arms), log
