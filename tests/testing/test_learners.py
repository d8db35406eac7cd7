"""`check_learner` passes every built-in learner, and names the fault of a broken one."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import cpe
from cpe.learners import Probes
from cpe.testing import CheckError, check_learner


class Doubling(cpe.Learner):
    """A sound learner, for single arms and for cases."""

    goals = ("confidence",)
    feedbacks = ("arm", "cases")

    def ask(self):
        if self.stats.counts.all() and self.enough():
            self.certified = True
            return None
        return np.maximum(self.stats.counts // 2, 1)

    def enough(self):
        return self.gap_bound(self.best(self.stats), self.stats) <= self.problem.tolerance


class EveryDecision(cpe.Learner):
    """A sound learner for whole decisions: it spreads a budget over all of them."""

    goals = ("budget",)
    feedbacks = ("decision", "total")

    def start(self, problem):
        super().start(problem)
        self.rows, self.totals = problem.oracle.listed(10, ""), None

    def ask(self):
        each = int(self.problem.budget // len(self.rows))
        return Probes(self.rows, np.full(len(self.rows), each)) if self.totals is None else None

    def tell(self, batch):
        super().tell(batch)
        self.totals = np.bincount(batch.rows, batch.totals)

    def best(self, seen):
        return self.rows[self.totals.argmax()]

    def intervals(self, seen):
        return np.full(len(seen.counts), -np.inf), np.full(len(seen.counts), np.inf)

    def gap_bound(self, decision, seen):
        return np.inf

    def in_doubt(self, decision, seen):
        return np.ones_like(decision)


def broken(base=Doubling, **members):
    return type("Broken", (base,), members)


def refuse(self, problem):
    raise cpe.InputError("only for trees")


def peek(self):
    """Stop when a test of level delta at a fixed time would, however often it has looked."""
    if self.problem.delta < 0.01:
        return Doubling.enough(self)
    return np.ptp(self.stats.means) > 0.1 * np.sqrt(2 / self.stats.counts[0])


def ask_by(extra):
    return lambda self: None if (asked := Doubling.ask(self)) is None else asked + extra(self)


def count_rounds(self):
    self.rounds = getattr(self, "rounds", 0) + 1
    return self.rounds


def count_readings(self):
    self.read = 1
    return []


def keep_certificate(self, tolerance):
    self.problem = replace(self.problem, tolerance=tolerance)
    return True


FAULTS = {
    "goals is 'confidence', not a tuple": broken(goals="confidence"),
    r"feedbacks is \('arms',\)": broken(feedbacks=("arms",)),
    "must keep first as self.first": broken(__init__=lambda self, first=1: None),
    "cannot be built without arguments": broken(__init__=lambda self, first: None),
    "cannot be copied": broken(__init__=lambda self: setattr(self, "lock", threading.Lock())),
    r"start must call super\(\).start": broken(start=lambda self, problem: None),
    "refused every problem.*only for trees": broken(start=refuse),
    "ask raised ZeroDivisionError": broken(ask=lambda self: 1 / 0),
    "not 2 whole numbers": broken(ask=lambda self: np.ones(2)),
    "does not finish an easy problem": broken(enough=lambda self: False),
    "did not set self.certified": broken(ask=lambda self: None),
    "tell must add its values": broken(tell=lambda self, batch: None),
    "absorb must add its values": broken(absorb=lambda self, history: None),
    "from the best total": broken(
        enough=lambda self: True, best=lambda self, seen: self.problem.oracle.argmax(-seen.means)
    ),
    "not the bool mask of a decision": broken(best=lambda self, seen: np.ones(2, bool)),
    "intervals go from": broken(intervals=lambda self, seen: (seen.means, seen.means)),
    "gap_bound returned nan": broken(EveryDecision, gap_bound=lambda *_: np.nan),
    "notes returned 'slow'": broken(notes=lambda self: "slow"),
    "does not repeat itself": broken(
        ask=ask_by(lambda _: np.random.default_rng().integers(9999, size=2))
    ),
    "changes when a result is read": broken(
        notes=count_readings, ask=ask_by(lambda self: getattr(self, "read", 0))
    ),
    "state cannot be stored": broken(state=lambda self: {"rng": np.random.default_rng(0)}),
    "restore raised NotImplementedError": broken(state=lambda self: {}),
    "restore does not go on": broken(
        ask=ask_by(count_rounds), state=lambda self: {}, restore=lambda self, state: None
    ),
    "has the old tolerance": broken(retarget=lambda self, tolerance: True),
    "kept the certificate": broken(
        retarget=keep_certificate, ask=lambda self: None if self.certified else Doubling.ask(self)
    ),
    "certified the worse arm": broken(enough=peek),
    "more cases of an arm than its list has": broken(ask=ask_by(lambda self: 500)),
    "spends 402 of a budget of 400": broken(
        EveryDecision, ask=lambda self: Probes(self.rows, np.full(2, 201))
    ),
    "not cpe.learners.Probes": broken(EveryDecision, ask=lambda self: np.ones(2, int)),
    "not bool masks of decisions": broken(
        EveryDecision, ask=lambda self: Probes(np.ones((1, 2), bool), np.ones(1, int))
    ),
    "feedback='total'": broken(
        EveryDecision, best=lambda self, seen: self.problem.oracle.argmax(seen.means)
    ),
}


@pytest.mark.parametrize("name", cpe.learners.cpe_learners())
def test_the_built_in_learners_pass(name):
    check_learner(name, runs=1)


@pytest.mark.parametrize("learner", [Doubling, EveryDecision()])
def test_sound_learners_pass_for_every_kind_of_feedback(learner):
    check_learner(learner)


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(CheckError, match=message):
        check_learner(FAULTS[message])


def test_a_learner_that_says_it_is_approximate_may_peek():
    check_learner(broken(enough=peek, approximate=True))


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (3, {}, "learner must be"),
        ("clucbb", {}, "did you mean"),
        ("csar", {"runs": 0}, "runs must"),
    ],
)
def test_bad_arguments_are_named(learner, options, message):
    with pytest.raises(cpe.InputError, match=message):
        check_learner(learner, **options)
