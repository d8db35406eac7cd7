"""Any mix of calls keeps the budget's accounts, the shares of delta, and every value."""

import random
import time
from types import SimpleNamespace

import numpy as np
import pytest

import cpe
from cpe.studies.engine import handout
from tests.studies.helpers import reopened

MEANS = {"a": 0.62, "b": 0.55, "c": 0.5, "d": 0.45, "e": 0.3}
COSTS = {"a": 1, "b": 2, "c": 0.5, "d": 1, "e": 3}
KINDS = {
    "arms": {},
    "cases": {"cases": range(400)},
    "sample": {"cases": cpe.Cases(range(4000), sample=True)},
    "decision": {"feedback": "decision"},
    "total": {"feedback": "total"},
}


class Machine:
    """A study, and beside it a plain record of what it has acknowledged."""

    def __init__(self, new_study, kind, seed, clock):
        self.rng, self.kind, self.clock = random.Random(seed), kind, clock
        space = cpe.make_space("top_k", arms=list(MEANS), k=2)
        self.budget, self.share, self.ledgers = 60, 0.0, {}
        goal = {"tolerance": 0.05} if seed % 3 else {}
        self.study = new_study(
            space,
            noise=cpe.Bounded(0, 2 if kind == "total" else 1),
            costs=COSTS,
            budget=self.budget,
            expire_after=30 if seed % 2 else None,
            seed=seed,
            **goal,
            **KINDS[kind],
        )
        self.fixed, self.out, self.dropped = not goal, [], set()
        self.told, self.ran, self.imported = {}, [], []

    def value(self, subject):
        if isinstance(subject, str):
            return float(self.rng.random() < MEANS[subject])
        parts = {arm: self.value(arm) for arm in sorted(subject)}
        return parts if self.kind == "decision" else sum(parts.values())

    def ask(self):
        arms = self.rng.choice([None, None, ["a", "b", "c"]])
        asked = self.study.ask(self.rng.randrange(12), arms=arms)
        assert not any(self.dropped & arms_of(request.arm) for request in asked)
        assert not {request.id for request in asked} & self.told.keys()
        self.out += asked

    def tell(self):
        self.rng.shuffle(self.out)
        some, self.out = self.out[:9], self.out[9:]
        values = [self.value(request.arm) for request in some]
        self.study.tell_many([request.id for request in some], values)
        self.told |= {r.id: (r.arm, value) for r, value in zip(some, values, strict=True)}

    def repeat(self):
        for id in self.rng.sample(sorted(self.told), min(len(self.told), 1)):
            self.study.tell(id, self.told[id][1])

    def fail(self):
        if self.out:
            self.study.fail(self.rng.choice(self.out).id)

    def expire(self):
        self.clock.now += 40

    def run(self):
        def measure(subject, case=None):
            self.ran.append((subject, self.value(subject)))
            return self.ran[-1][1]

        self.clock.now += 1e9  # Or the run would wait for what is out to expire.
        self.study.run(measure, pulls=self.rng.randrange(25))

    def add_history(self):
        if self.kind in ("arms", "decision", "total"):
            subject = "e" if self.kind == "arms" else frozenset("de")
            self.imported.append((subject, self.value(subject)))
            self.study.add_history({subject: [self.imported[-1][1]]}, again=True)

    def reopen(self):
        self.study = reopened(self.study)

    def raise_budget(self):
        self.budget += 80
        self.study.raise_budget(self.budget)

    def set_tolerance(self):
        if not self.fixed:
            self.study.set_tolerance(self.rng.choice([0, 0.05, 0.3]))

    def set_failures(self):
        self.study.set_failures(self.rng.choice(["unknown", "unrelated"]))

    def correct(self):
        for id in self.rng.sample(sorted(self.told), min(len(self.told), 1)):
            self.told[id] = self.told[id][0], self.value(self.told[id][0])
            self.study.correct(id, self.told[id][1])

    def drop(self):
        if len(self.dropped) < 2:
            self.dropped.add(self.rng.choice(sorted(MEANS)))
            self.study.drop(self.dropped)

    def check(self):
        result, engine = self.study.result(), self.study._session.state.engine
        paid = [*self.told.values(), *self.ran]
        assert (result.pulls, result.imported) == (len(paid), len(self.imported))
        assert result.spent == pytest.approx(sum(COSTS[a] for s, _ in paid for a in arms_of(s)))
        # Only a value that a reissue or a drop made needless is free of the budget.
        assert engine.charged <= min(self.budget, result.spent) + 1e-9
        assert not self.dropped & (result.best or set())
        if self.kind in ("arms", "decision"):
            for arm in MEANS:
                logged = [(s, value) for s, value in paid + self.imported if arm in arms_of(s)]
                values = [value[arm] if isinstance(value, dict) else value for _, value in logged]
                assert result.counts[arm] == len(values)
                doubted = result.lost and result.failures == "unknown"  # Stand-ins do not count.
                assert doubted or not values or result.means[arm] == pytest.approx(np.mean(values))
        self.check_delta(engine, started=bool(paid or self.out))
        if self.study.path:
            stored = {each.id: (each.arm, each.value) for each in self.study.measurements()}
            assert self.told.items() <= stored.items()

    def check_delta(self, engine, started):
        assert self.share <= engine.delta_spent <= 1
        self.share = engine.delta_spent if started else 0.0
        proof = getattr(engine.adapter and engine.adapter.learner, "proof", None)
        ledger = proof and proof.ledger
        if ledger is not None and started:
            born = engine.adapter.problem.delta_spent
            assert self.ledgers.setdefault(ledger.threshold, born) == born
            assert sum(np.exp(-threshold) for threshold in self.ledgers) <= 0.05


def arms_of(subject):
    return {subject} if isinstance(subject, str) else subject


CALLS = {"ask": 9, "tell": 9, "run": 4, "reopen": 2, "raise_budget": 2, "drop": 0.4}
CALLS |= {"set_failures": 1}
CALLS |= dict.fromkeys(["repeat", "fail", "expire", "add_history", "set_tolerance", "correct"], 1)


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_any_mix_of_calls_keeps_the_accounts(new_study, monkeypatch, kind, seed):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(handout, "time", SimpleNamespace(time=lambda: clock.now))
    machine = Machine(new_study, kind, seed, clock)
    for call in machine.rng.choices(list(CALLS), list(CALLS.values()), k=50):
        getattr(machine, call)()
        if machine.rng.random() < 0.3:
            machine.check()
    while machine.out:
        machine.tell()
    machine.study.run(lambda subject, case=None: machine.value(subject))
    assert machine.study.done and machine.told
