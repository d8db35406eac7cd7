"""Changing a study under way: its tolerance, a value, and its arms."""

import numpy as np
import pytest

import cpe
from cpe.studies.engine import editing
from tests.studies.helpers import MEANS, finish, progress, query, reopened, top_two

NOISE = cpe.Gaussian(1)


def noisy(request):
    return MEANS[request.arm] + np.random.default_rng(request.id).standard_normal()


def source():
    return cpe.Simulator.gaussian(MEANS, 1, seed=0)


def spent(study):
    return study._session.state.engine.delta_spent


def test_a_tolerance_above_the_gap_bound_certifies_with_no_further_pull(new_study):
    study = new_study(top_two(), noise=NOISE, delta=0.01, budget=150, seed=0)
    stuck, share = study.run(source()), spent(study)
    assert stuck.status == "budget_spent"
    study.set_tolerance(stuck.gap_bound * 1.001)
    result = reopened(study).result()
    assert (result.status, result.best, result.pulls) == ("certified", stuck.best, 150)
    assert (result.tolerance, spent(study), study.ask(5)) == (stuck.gap_bound * 1.001, share, [])


def test_a_tolerance_that_is_taken_back_loses_nothing(new_study):
    settings = {"noise": NOISE, "delta": 0.01, "seed": 0}
    study = new_study(top_two(), **settings)
    study.run(source(), pulls=150)
    study.set_tolerance(100)
    assert study.done
    study.set_tolerance(0)
    assert not reopened(study).done
    assert study.run(source()).counts == cpe.explore(top_two(), source(), **settings).counts


@pytest.mark.parametrize("algorithm", ["verify", "clucb"])
def test_a_finer_tolerance_withdraws_the_certificate_and_goes_on(new_study, algorithm):
    close = cpe.Simulator.gaussian({"a": 0.9, "b": 0.2, "c": 0.7, "d": 0.55}, 0.2)
    study = new_study(
        top_two(), noise=cpe.Gaussian(0.2), tolerance=0.6, algorithm=algorithm, seed=1
    )
    coarse = study.run(close)
    study.set_tolerance(0.1)
    assert (coarse.status, reopened(study).result().status) == ("certified", "running")
    fine = reopened(study).run(close)
    assert (fine.status, fine.best, fine.gap_bound <= 0.1) == ("certified", {"a", "c"}, True)
    assert fine.pulls > coarse.pulls
    assert [(c.kind, c.detail) for c in study.changes()] == [
        ("tolerance", {"old": 0.6, "new": 0.1})
    ]


def test_a_stored_study_resumes_with_its_first_or_its_latest_tolerance(path):
    settings = {"noise": NOISE, "path": path, "resume": True}
    cpe.Study(top_two(), tolerance=0.1, **settings).set_tolerance(0.3)
    for tolerance in (0.1, 0.3):
        assert cpe.Study(top_two(), tolerance=tolerance, **settings).result().tolerance == 0.3
    with pytest.raises(cpe.InputError, match="set_tolerance"):
        cpe.Study(top_two(), tolerance=0.2, **settings)


def test_a_value_of_the_open_round_is_corrected_at_no_cost(new_study):
    study, calm = new_study(top_two(), noise=NOISE), cpe.Study(top_two(), noise=NOISE)
    first, *others = study.ask(100)
    study.tell(first.id, 900)
    study.correct(first.id, noisy(first))
    study = reopened(study)
    study.tell_many([request.id for request in others], map(noisy, others))
    assert finish(study, noisy).to_json() == finish(calm, noisy).to_json()


def test_a_typo_that_was_certified_is_undone_and_the_other_values_serve_again(new_study):
    study = new_study(top_two(), noise=NOISE, delta=1e-4)
    while study.result().pulls < 250:
        requests = study.ask(1000)
        study.tell_many([request.id for request in requests], map(noisy, requests))
    typo = next(request for request in study.ask(1000) if request.arm == "b")
    study.tell_many(
        *zip(*((r.id, 1e4 if r == typo else noisy(r)) for r in study.pending()), strict=True)
    )
    with pytest.warns(cpe.DataWarning):
        wrong, share = finish(study, noisy), spent(study)
    assert "b" in wrong.best
    study.correct(typo.id, noisy(typo))
    right = finish(study := reopened(study), noisy)
    assert (right.status, right.best, right.concerns) == ("certified", {"a", "c"}, ())
    assert spent(study) > share
    calm = finish(cpe.Study(top_two(), noise=NOISE, delta=1e-4), noisy)
    assert right.pulls < wrong.pulls + 0.75 * calm.pulls
    assert study.changes()[0].detail == {"id": typo.id, "old": 1e4, "new": noisy(typo)}
    if study.path:
        assert (typo.id, "b", noisy(typo)) in map(tuple, study.measurements())


def test_a_dropped_arm_is_not_waited_for_and_its_late_value_is_kept(new_study):
    study = new_study(top_two(), noise=NOISE, seed=0)
    study.run(source(), pulls=40)
    out, share = study.ask(1000), spent(study)
    broken = next(request for request in out if request.arm == "a")
    study.drop(["a"])
    study = reopened(study)
    assert study.pending() == [request for request in out if request.arm != "a"]
    before = study.result().counts["a"]
    study.tell(broken.id, 0.5)

    draws = cpe.Simulator.gaussian(MEANS | {"d": -1}, 1, seed=0)

    def measure(arm):
        assert arm != "a"
        return draws(arm)

    result = study.run(measure)
    assert (result.status, result.best, result.counts["a"]) == ("certified", {"b", "c"}, before + 1)
    assert spent(study) > share and "without 'a'" in str(result)
    assert study.changes()[0].detail == {"arms": ("a",)}


def test_a_certificate_outlives_the_drop_of_another_arm_but_not_of_its_own(new_study):
    study = new_study(top_two(), noise=NOISE, seed=0)
    before = study.run(source())
    study.drop("d")
    study.drop(["d"])
    assert len(study.changes()) == 1
    after = reopened(study).result()
    assert (after.status, after.best, after.pulls) == ("certified", before.best, before.pulls)
    study.drop(["a"])
    assert reopened(study).run(source()).best == {"b", "c"}


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("feedback", ["arm", "total"])
def test_a_run_begins_no_call_of_an_arm_that_was_dropped_meanwhile(new_study, feedback, size):
    study = new_study(top_two(), budget=600, feedback=feedback, seed=0)
    calls, rng = [], np.random.default_rng(0)

    def measure(requests):
        calls.append({arm for each in requests for arm in each.decision or [each.arm]})
        if len(calls) == 5:
            study.drop(["b"])
        return rng.normal(size=len(requests))

    result = study.run(cpe.batched(measure, size=size))
    assert set().union(*calls[5:]) == {"a", "c", "d"}
    assert 600 <= result.spent <= 600 + size


def test_a_fixed_budget_goes_to_the_arms_that_are_left(new_study):
    study = new_study(top_two(), budget=200, algorithm="uniform", seed=0)
    study.run(source(), pulls=8)
    study.drop(["d"])
    result = study.run(source())
    assert (result.pulls, result.counts["d"], result.status) == (200, 2, "budget_spent")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda study: study.set_tolerance(-1), "tolerance must be"),
        (lambda study: study.correct(2, 0.5), "has no value to correct"),
        (lambda study: study.correct(99, 0.5), "no request 99"),
        (lambda study: study.correct(1, "much"), "expected a finite number"),
        (lambda study: study.drop(["a", "b", "c"]), "no decision does without"),
        (lambda study: study.drop(["z"]), "'z' is not an arm"),
    ],
)
def test_a_refused_change_changes_nothing(new_study, misuse, message):
    study = new_study(top_two(), noise=NOISE)
    study.tell(study.ask(2)[0].id, 1.0)
    before = study.result().to_json()
    with pytest.raises(cpe.InputError, match=message):
        misuse(study)
    assert (reopened(study).result().to_json(), study.changes()) == (before, ())


def test_a_fixed_budget_has_no_tolerance():
    with pytest.raises(cpe.InputError, match="fixed budget has no tolerance"):
        cpe.Study(top_two(), budget=10).set_tolerance(0.1)


def test_a_study_in_memory_says_when_it_has_forgotten_a_value():
    study = cpe.Study(top_two(), budget=300_000, algorithm="uniform")
    study.run(source())
    with pytest.raises(cpe.InputError, match="path="):
        study.correct(1, 0.0)


def test_a_lost_learner_leaves_a_note(path):
    cpe.Study(top_two(), noise=NOISE, seed=0, path=path).run(source(), pulls=40)
    share = progress(path, "delta_spent")
    query(path, "UPDATE cache SET value = 'nonsense'")
    assert "could not be restored" in str(cpe.Study.open(path).result())
    assert "could not be restored" in str(cpe.Study.open(path).run(source()))
    assert [change.kind for change in cpe.Study.open(path).changes()] == ["restart"]
    assert progress(path, "delta_spent") > share


def test_each_worker_asks_for_its_own_arms(new_study):
    study, calm = new_study(top_two(), noise=NOISE), cpe.Study(top_two(), noise=NOISE)
    while not study.done:
        for arms in (["d"], ["a", "c"], ["b"]):
            requests = study.ask(7, arms=arms)
            assert {request.arm for request in requests} <= set(arms)
            study.tell_many([request.id for request in requests], map(noisy, requests))
    assert study.result().to_json() == finish(calm, noisy).to_json()


def test_a_tolerance_certifies_at_once_between_two_learners(new_study):
    study = new_study(top_two(), noise=NOISE, delta=0.05, budget=40, seed=0)
    study.run(source())
    study.drop(["d"])
    study.set_tolerance(study.result().gap_bound + 0.01)
    assert reopened(study).result().status == "certified"


def test_history_that_may_have_chosen_a_drop_is_not_bet_on(new_study):
    study = new_study(top_two(), noise=NOISE)
    study.add_history({arm: source().sample(arm, 9) for arm in MEANS})
    study.drop(["a"])
    assert study.ask()
    learner = study._session.state.engine.adapter.learner
    assert learner.stats.pulls == 27 and not learner.proof.ledger.streaks.any()


def test_a_correction_does_not_take_the_order_of_arrival_for_drift(new_study):
    study = new_study(top_two(), noise=NOISE, algorithm=cpe.Verify(min_round=900), seed=0)
    for _ in range(2):
        requests = sorted(study.ask(10**4), key=noisy)
        study.tell_many([each.id for each in requests], map(noisy, requests))
    study.ask()
    study.correct(2, 0.5)
    assert reopened(study).run(source()).concerns == ()


def test_a_run_begins_no_call_once_a_tolerance_has_certified(new_study):
    learner = cpe.Verify(min_round=300)
    study = new_study(top_two(), noise=cpe.Bounded(-6, 6), algorithm=learner, seed=0)
    study.add_history({arm: [mean - 1, mean + 1, mean] for arm, mean in MEANS.items()})
    calls = []

    def measure(arm):
        calls.append(arm)
        if len(calls) == 50:
            study.set_tolerance(100)
        return MEANS[arm]

    result = study.run(measure)
    assert (result.status, result.pulls, len(calls), study.pending()) == ("certified", 50, 50, [])


@pytest.mark.parametrize("reopen", [False, True])
def test_a_dropped_arms_value_is_charged_while_its_round_is_open(new_study, reopen):
    study = new_study(top_two(), noise=NOISE, delta=1e-9, budget=60, seed=0)
    out = study.ask(99)
    study.drop(["a"])
    for each in sorted(out, key=lambda request: request.arm):
        study.tell(each.id, noisy(each))
        study = reopened(study) if reopen else study
    result = study.run(source())
    assert (result.pulls, result.counts["a"]) == (60, 1)


@pytest.mark.parametrize(("budget", "sigma"), [(2, 0.01), (4, 1), (8, 1)])
def test_a_spent_budget_does_not_certify_with_sigma_unchecked(budget, sigma):
    rng, means = np.random.default_rng(0), {"a": 0, "b": 100}
    study = cpe.Study(list(means), noise=cpe.Gaussian(sigma), budget=budget, delta=0.05, seed=0)
    result = study.run(lambda arm: rng.normal(means[arm], 1))
    assert (result.status, result.pulls) == ("budget_spent", budget)
    assert "a check of the data" in str(result)


@pytest.mark.parametrize(("budget", "spread"), [(3, 1), (20, 1.9), (20, 1), (60, 1)])
def test_a_tolerance_is_advised_only_if_it_certifies(budget, spread):
    rng = np.random.default_rng(0)
    study = cpe.Study(["a", "b"], noise=cpe.Gaussian(1), budget=budget, delta=0.05, seed=0)
    result = study.run(lambda arm: rng.normal(0, spread))
    study.set_tolerance(1.1 * result.gap_bound)
    held_back = budget < 10 or spread > 1
    assert (study.result().status == "certified") == (not held_back)
    assert ("set_tolerance" in str(result)) == (not held_back)
    for printed in map(str, (result, study.result())):
        assert ("a check of the data" in printed) == held_back
    assert "set_tolerance" not in str(study.result())


def test_an_edit_that_is_undone_after_a_drop_leaves_no_trace(new_study, monkeypatch):
    def interrupt(engine):
        raise KeyboardInterrupt

    study = new_study(top_two(), noise=NOISE, tolerance=0.01, seed=0)
    study.drop(["d"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(editing, "certify_by_bound", interrupt)
        study.set_tolerance(50)
    assert study.result().tolerance == 0.01
    with pytest.raises(cpe.InputError, match="needs a worst value"):
        study.set_failures("worst")
    assert study.run(source(), pulls=20).status == "running"
