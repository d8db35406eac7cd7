"""Problems and learners for the tests of studies, which no change to a real learner affects."""

import json
import sqlite3
from contextlib import closing

import numpy as np

import cpe

MEANS = {"a": 0.9, "b": 0.2, "c": 0.7, "d": 0.1}
NOISE = cpe.Gaussian(0.3)


def top_two():
    return cpe.make_space("top_k", arms=list(MEANS), k=2)


def simulator(seed=None):
    return cpe.Simulator.gaussian(MEANS, 0.3, seed)


def value_of(request):
    """A noisy value that depends on nothing but the request."""
    return MEANS[request.arm] + 0.3 * np.random.default_rng(request.id).standard_normal()


def finish(study, value=value_of):
    while not study.done:
        requests = study.ask(1000)
        assert requests
        study.tell_many([request.id for request in requests], map(value, requests))
    return study.result()


def reopened(study):
    return cpe.Study.open(study.path) if study.path else study


def query(path, statement, *arguments):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, arguments).fetchall()


def progress(path, name):
    return json.loads(query(path, "SELECT value FROM progress WHERE name = ?", name)[0][0])


class Script(cpe.Learner):
    """Asks for the given rounds, and keeps no state for a file."""

    def __init__(self, rounds):
        self.rounds = rounds

    def start(self, problem):
        super().start(problem)
        self.batches = []

    def ask(self):
        told = len(self.batches)
        return np.array(self.rounds[told]) if told < len(self.rounds) else None

    def tell(self, batch):
        super().tell(batch)
        self.batches.append(batch)


class Halving(cpe.Learner):
    """Doubles all counts until the radii certify. Each start takes half of what delta has left."""

    goals = ("confidence",)

    def start(self, problem):
        super().start(problem)
        self.share = None

    def ask(self):
        if self.share is None:
            self.share = (1 - self.delta_spent) / 2
            self.delta_spent += self.share
        if self.stats.counts.all():
            bound = self.gap_bound(self.best(self.stats), self.stats)
            self.certified = bound <= self.problem.tolerance
        return None if self.certified else np.maximum(self.stats.counts, 2)

    def state(self):
        return {"share": self.share}

    def restore(self, state):
        self.share = state["share"]


def learner_of(study):
    return study._session.state.engine.adapter.learner
