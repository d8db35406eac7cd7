"""No value may enter a certificate because it came soon."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import cpe
from cpe.studies.engine import answers, handout
from cpe.studies.storage import memory
from tests.studies.helpers import reopened

PAIR = cpe.make_space("top_k", arms=["coin", "flat"], k=1)
SETTINGS = {"noise": cpe.Bounded(0, 1), "tolerance": 0.02, "algorithm": cpe.Verify(growth=0.6)}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(handout, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def ones_come_late(way, seed, clock):
    """Return the certified arm, when a coin of 0.6 is slow to show a 1, against a flat 0.5."""
    rng = np.random.default_rng(seed)
    study = cpe.Study(PAIR, expire_after=10 if way == "expiry" else None, **SETTINGS)

    def measure(arm):
        return 0.5 if arm == "flat" else float(rng.random() < 0.6)

    while not study.done:
        late = []
        while asked := study.ask(10**6):
            values = {request.id: measure(request.arm) for request in asked}
            slow = [id for id, value in values.items() if value == 1]
            quick = [id for id, value in values.items() if value < 1]
            study.tell_many(quick, map(values.get, quick))
            late += slow
            clock.now += 11
            if way == "run":
                study.run(measure, pulls=len(slow))
            if way == "run" or not slow:
                break
        study.tell_many(late, [1.0] * len(late))
    return next(iter(study.result().best))


@pytest.mark.parametrize("way", ["run", "expiry"])
@pytest.mark.parametrize("guarded", [True, False], ids=["as is", "first value wins"])
def test_values_that_come_late_are_not_crowded_out(way, guarded, clock, monkeypatch):
    if not guarded:
        monkeypatch.setattr(answers, "_take_late", lambda store, row: None)
    wrong = sum(ones_come_late(way, seed, clock) == "flat" for seed in range(8))
    assert wrong == 0 if guarded else wrong >= 4


@pytest.mark.filterwarnings("ignore:Each arm's values are all the same")
@pytest.mark.parametrize("forgets", [False, True])
def test_a_displaced_value_withdraws_the_certificate(new_study, monkeypatch, forgets):
    if forgets:
        monkeypatch.setattr(memory, "MOST_KEPT", 1)
        monkeypatch.setattr(memory, "_PIECES", 1)
    study = new_study(PAIR, noise=cpe.Bounded(0, 1))
    abandoned = study.ask(10)
    first = study.run({"coin": 0.0, "flat": 0.5}.get)
    assert first.status == "certified"
    study.tell_many([request.id for request in abandoned], [1.0, 0.5])
    result = (study := reopened(study)).result()
    assert (result.pulls, result.counts["coin"]) == (first.pulls + 2, first.counts["coin"] + 1)
    assert result.status == "running" and "turned up after its reissue" in str(result)
    out = study.ask(10**6)
    assert study.run(lambda arm: 0.5).pulls == result.pulls
    assert study.pending() == out


def test_a_late_value_that_equals_its_stand_in_changes_nothing(new_study):
    study = new_study(PAIR, noise=cpe.Bounded(0, 1))
    abandoned, measure = study.ask(10), {"coin": 0.0, "flat": 0.5}.get
    study.run(measure)
    study.tell_many([request.id for request in abandoned], [measure(r.arm) for r in abandoned])
    assert (reopened(study).result().status, study.changes()) == ("certified", ())


def test_the_first_request_takes_its_place_back_while_the_round_is_open(new_study):
    study = new_study(PAIR, noise=cpe.Bounded(0, 1))
    slow, other = study.ask(10)
    study.fail(slow.id)
    study.tell(study.ask(1)[0].id, 0.0)
    study.tell(slow.id, 1.0)
    (study := reopened(study)).tell(other.id, 0.5)
    assert (study.result().means["coin"], study.changes()) == (0.5, ())
    assert study._session.state.engine.adapter.learner.stats.sums.tolist() == [1.0, 0.5]


def test_telling_and_failing_together_is_all_or_nothing(new_study):
    study = new_study(PAIR, noise=cpe.Bounded(0, 1))
    asked = study.ask(10)
    with pytest.raises(cpe.InputError, match="no request 999"):
        study.tell_many([1], [0.5], failed=[999])
    with pytest.raises(cpe.MeasurementError):
        study.tell_many([1], ["much"], failed=[2])
    assert reopened(study).pending() == asked


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize(("late", "status"), [((1, 0), "certified"), ((0, 1), "running")])
def test_a_whole_decision_is_compared_arm_by_arm(new_study, late, status):
    space = cpe.make_space("enumerated", decisions=[["a", "b"], ["c", "d"]])
    means = {"a": 1, "b": 0, "c": 0, "d": 0}
    study = new_study(space, noise=cpe.Bounded(0, 1), feedback="decision", seed=0)
    slow = next(request for request in study.ask(100) if "a" in request.decision)
    study.fail(slow.id)
    study.run(lambda decision: {arm: means[arm] for arm in decision})

    study.tell(slow.id, dict(zip("ab", late, strict=True)))
    assert reopened(study).result().status == status
    study.tell(slow.id, dict(zip("ab", late, strict=True)))
    with pytest.raises(cpe.InputError, match="already has the value"):
        study.tell(slow.id, dict(zip("ba", late, strict=True)))
