"""Values that are lost, in every form, and what `failures=` makes of them."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.studies.run import loop
from tests.studies.helpers import reopened

ARMS, SECONDS, UNIT = ["fast", "steady"], cpe.Bounded(0, 2), cpe.Bounded(0, 1)
SETTINGS = {"noise": SECONDS, "minimize": True, "seed": 0}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(loop, "_FIRST_PAUSE", 0.0)


@pytest.fixture(params=["memory", "file"])
def place(request, tmp_path):
    return tmp_path / "lost.cpe" if request.param == "file" else None


class Probe:
    """The fast arm takes 0.1 s, but hangs 30% of the time. The other takes 0.3 s."""

    def __init__(self, error=None, lost=None, seed=1):
        self.rng, self.error, self.lost = np.random.default_rng(seed), error, lost
        self.calls = self.hangs = 0

    def __call__(self, arm, *_):
        self.calls += 1
        if arm == "fast" and self.rng.random() < 0.3:
            self.hangs += 1
            if self.error:
                raise self.error
            return self.lost
        return (0.1 if arm == "fast" else 0.3) + self.rng.uniform(-0.02, 0.02)


def resumed(study, measure, **more):
    for _ in range(2000):
        try:
            return study.run(measure, **more)
        except cpe.MeasurementError:
            pass
    raise AssertionError("the study never ends")


def by_hand(study, probe, lose):
    while not study.done:
        for request in study.ask(20):
            value = probe(request.arm)
            lose(request.id) if value is None else study.tell(request.id, value)
    return study.result()


def is_blocked(result):
    said = "stand in the way of a certificate" in str(result) and 'failures="worst"' in str(result)
    return said and result.status == "budget_spent" and result.pulls < 5000


FORMS = {
    "error": lambda study: resumed(study, Probe(TimeoutError())),
    "retries": lambda study: resumed(study, Probe(TimeoutError()), retries=2),
    "threads": lambda study: resumed(study, Probe(OSError()), retries=9, concurrency=3),
    "none": lambda study: resumed(study, Probe()),
    "nan": lambda study: resumed(study, Probe(lost=math.nan)),
    "inf": lambda study: resumed(study, Probe(lost=math.inf)),
    "fail": lambda study: by_hand(study, Probe(), study.fail),
    "tell": lambda study: by_hand(study, Probe(), lambda id: study.tell(id, None)),
    "log": lambda study: study.run(
        cpe.Replay({"fast": [0.09, 0.11] * 7 + [None] * 6, "steady": [0.29, 0.31]})
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_arm_that_hangs_is_not_certified(form):
    assert is_blocked(FORMS[form](cpe.Study(ARMS, **SETTINGS)))


@pytest.mark.parametrize("form", ["retries", "fail"])
@pytest.mark.parametrize(("failures", "best"), [("unrelated", "fast"), ("worst", "steady")])
def test_a_statement_about_failures_ends_the_search(form, failures, best):
    result = FORMS[form](cpe.Study(ARMS, failures=failures, **SETTINGS))
    assert (result.status, result.best, result.failures) == ("certified", {best}, failures)
    assert f"{result.lost} values were lost" in str(result)


def test_requests_that_expire_are_lost():
    study, probe = cpe.Study(ARMS, expire_after=0, **SETTINGS), Probe()
    while not study.done:
        for request in study.ask():
            if (value := probe(request.arm)) is not None:
                study.tell(request.id, value)
    assert is_blocked(study.result())


class Hasty(cpe.Learner):
    """Knows nothing of lost values, and keeps no state."""

    def ask(self):
        counts = self.stats.counts
        self.certified = bool(counts.all() and self.gap_bound(self.best(self.stats), None) == 0)
        return None if self.certified else counts // 4 + 20

    def gap_bound(self, decision, seen):
        radii = self.noise.radii(self.stats, self.problem.delta)
        return max(radii.sum() - np.ptp(self.stats.means), 0)


def whole(probe, total):
    return lambda arms: probe(*arms) if total else {arm: probe(arm) for arm in arms}


@pytest.mark.parametrize(
    "more",
    [
        {"feedback": "decision"},
        {"feedback": "total", "noise": UNIT},
        {"feedback": "total", "noise": cpe.Estimated()},
        {"cases": cpe.Cases.seeds()},
        {"cases": range(400)},
        {"cases": range(400), "noise": cpe.Estimated()},
        {"noise": cpe.Estimated()},
        {"noise": cpe.Gaussian(0.1)},
        {"noise": cpe.Quantile(0.9)},
        {"algorithm": "clucb", "noise": cpe.Gaussian(0.1)},
        {"algorithm": Hasty, "noise": cpe.Gaussian(0.1)},
    ],
    ids=str,
)
def test_every_kind_of_study_is_blocked_and_can_go_on(more):
    probe, space = Probe(seed=2), cpe.make_space("top_k", arms=ARMS, k=1)
    measure = whole(probe, more["feedback"] == "total") if "feedback" in more else probe
    result = cpe.explore(space, measure, **SETTINGS | more)
    assert is_blocked(result)
    assert result.lost == probe.hangs
    result.study.set_failures("unrelated")
    assert result.study.result().pulls == result.pulls
    after = result.study.run(measure)
    assert (after.reached_tolerance, after.best) == (True, {"fast"})


@pytest.mark.parametrize("question", [None, cpe.questions.Ranking(2)])
def test_losses_in_the_checks_withdraw_a_certificate_that_has_no_range(place, question):
    probe, calls = Probe(), itertools.count()
    more = {"noise": cpe.Gaussian(0.02), "question": question}
    study = cpe.Study(ARMS, path=place, **SETTINGS | more)
    while not (study := reopened(study)).done:
        for request in study.ask(20):
            lost = request.arm == "fast" and next(calls) % 3 == 2
            study.tell(
                request.id, None if lost else probe("steady") - 0.2 * (request.arm == "fast")
            )
    assert is_blocked(study.result())
    assert study.result().gap_bound > 0


def test_failures_can_be_stated_on_resume_and_nothing_is_paid_again(tmp_path):
    path, probe = tmp_path / "lost.cpe", Probe()
    more = SETTINGS | {"noise": cpe.Estimated(), "path": path, "resume": True}
    first = cpe.Study(ARMS, **more).run(probe)
    calls = probe.calls
    assert is_blocked(cpe.Study.open(path).result())
    second = cpe.Study(ARMS, failures="unrelated", **more).run(probe)
    assert (second.reached_tolerance, second.best, probe.calls) == (True, {"fast"}, calls)
    assert second.lost == first.lost == probe.hangs
    assert cpe.Study(ARMS, **more).result().failures == "unrelated"
    assert [change.kind for change in second.study.changes()] == ["failures"]


def test_earlier_losses_can_count_as_the_worst(place):
    study, probe = cpe.Study(ARMS, path=place, **SETTINGS), Probe()
    study.run(cpe.batched(lambda requests: [probe(each.arm) for each in requests]))
    assert study.result().means["fast"] == pytest.approx(0.1, abs=0.01)
    study.set_failures("worst")
    assert reopened(study).result().means["fast"] > 0.5
    assert reopened(study).run(probe).best == {"steady"}


def test_a_larger_tolerance_reopens_a_blocked_study():
    study = cpe.explore(ARMS, probe := Probe(), **SETTINGS).study
    study.set_tolerance(0.33)
    result = study.run(probe)
    assert (result.status, result.best) == ("certified", {"steady"})


@pytest.mark.parametrize(
    "more",
    [{}, {"noise": cpe.Gaussian(0.5)}, {"cases": cpe.Cases.seeds()}, {"algorithm": Hasty}],
    ids=str,
)
def test_a_stray_failure_costs_little(more):
    def pulls(failing):
        calls, rngs = itertools.count(), {arm: np.random.default_rng(arm) for arm in range(2)}

        def measure(arm, *_):
            return None if next(calls) == failing else rngs[arm].random() < 0.4 + 0.15 * arm

        result = cpe.explore([0, 1], measure, **{"noise": UNIT, "seed": 0} | more)
        assert (result.status, result.best, result.lost) == ("certified", {1}, failing > 0)
        return result.pulls

    assert pulls(100) < 2 * pulls(-1)


def test_a_repeatable_cell_that_is_answered_later_has_lost_nothing():
    def run(flaky):
        tried = set()

        def measure(arm, case):
            if flaky and (arm, case) not in tried:
                return tried.add((arm, case))
            return case % 10 < 5 + 2 * arm

        cases = cpe.Cases(range(200), repeatable=True)
        return cpe.explore([0, 1], measure, noise=UNIT, cases=cases, seed=0)

    flaky, sound = run(True), run(False)
    assert (flaky.status, flaky.pulls, flaky.lost) == ("certified", sound.pulls, sound.pulls)
    assert "Another try gave each" in str(flaky)


def test_ctrl_c_is_no_failure(place):
    study = cpe.Study(ARMS, path=place, **SETTINGS)
    with pytest.raises(KeyboardInterrupt):
        study.run(Probe(KeyboardInterrupt()))
    assert study.run(lambda arm: Probe()("steady"), pulls=50).lost == 0


@pytest.mark.parametrize("failures", ["unknown", "unrelated", "worst"])
@pytest.mark.parametrize("raises", [True, False])
def test_a_broken_measure_shows_its_error_at_once(failures, raises):
    calls = []

    def broken(arm):
        calls.append(arm)
        return 1 / 0 if raises else None

    with pytest.raises(cpe.MeasurementError, match="ZeroDivision" if raises else "gave no value"):
        cpe.explore(ARMS, broken, failures=failures, budget=1000, **SETTINGS)
    assert len(calls) == (1 if raises and failures == "unknown" else 10)


def test_an_error_is_tried_again_whatever_its_class_is_called():
    class ConnectTimeoutError(OSError):
        pass

    class RefusedError(ConnectTimeoutError):
        pass

    errors = [RefusedError(), TimeoutError()]

    def measure(arm):
        if errors:
            raise errors.pop()
        return len(arm)

    assert cpe.explore(ARMS, measure, budget=10, retries=2).lost == 2


@pytest.mark.parametrize(
    ("more", "words"),
    [({"failures": "ignore"}, "must be"), ({"failures": "worst", "noise": None}, "worst value")],
)
def test_bad_settings_are_refused(more, words):
    with pytest.raises(cpe.InputError, match=words):
        cpe.Study(ARMS, budget=10, **SETTINGS | more)


def shirking_table():
    """The second model is the worse one, but has no score on the hard questions."""
    scores = np.random.default_rng(0).random((300, 2)) < np.repeat([0.9, 0.1], [200, 100])[:, None]
    scores = scores * 1.0
    scores[::10, 1], scores[200:, 1] = 0, np.nan
    return cpe.data.Scores.from_matrix(scores, ["good", "shirks"])


@pytest.mark.parametrize("call", [cpe.explore, cpe.assess])
@pytest.mark.parametrize(("failures", "best"), [("unrelated", "shirks"), ("worst", "good")])
def test_gaps_in_a_table_are_unknown_values(call, failures, best):
    table = shirking_table()
    assert not call(list(table.arms), table, noise=UNIT).reached_tolerance
    result = call(list(table.arms), table, noise=UNIT, failures=failures)
    assert (result.status, result.best) == ("certified", {best})


@pytest.mark.parametrize("failures", ["unrelated", "worst"])
def test_a_comparison_judges_by_what_gaps_are_said_to_be(failures):
    table, more = shirking_table(), {"noise": UNIT, "failures": failures, "runs": 1, "seed": 0}
    (row,) = cpe.compare(list(table.arms), table, ["verify"], **more).to_frame().to_dict("records")
    assert (row["capped"], row["failed"], row["errors"]) == (0, 0, 0)


def test_a_table_with_gaps_needs_a_range_or_a_promise():
    table = shirking_table()
    result = cpe.assess(list(table.arms), table)
    assert (result.reached_tolerance, result.lost) == (False, 100)
    result = cpe.assess(list(table.arms), table, failures="unrelated")
    assert dict(result.means) == pytest.approx(dict(table.means))


def test_a_study_measures_the_gaps_of_its_history():
    table = shirking_table()
    study = cpe.Study(list(table.arms), noise=UNIT, cases=cpe.Cases(range(300), repeatable=True))
    assert study.add_history(table, random=True) == 500
    result = study.run(lambda arm, case: 0.0)
    assert (result.status, result.best, result.lost) == ("certified", {"good"}, 100)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 0.5, 1, math.nan]), min_size=8, max_size=8), st.integers(1, 2))
def test_the_bound_of_a_table_is_the_worst_over_all_that_its_gaps_could_hold(cells, k):
    scores = np.vstack([[1, 0, 0.5, 1], np.reshape(cells, (2, 4))])
    space, gaps = cpe.make_space("top_k", arms=range(4), k=k), np.isnan(scores)
    result, worst = cpe.assess(space, cpe.data.Scores.from_matrix(scores), noise=UNIT), 0
    for hidden in itertools.product([0, 1], repeat=gaps.sum()):
        scores[gaps] = hidden
        means = scores.mean(axis=0)
        worst = max(worst, np.sort(means)[-k:].sum() - means[list(result.best)].sum())
    assert result.gap_bound == pytest.approx(worst)


@pytest.mark.parametrize("noise", [SECONDS, cpe.Gaussian(0.1), cpe.Estimated()], ids=repr)
def test_history_with_empty_values(noise):
    probe, more = Probe(), {"noise": noise, "minimize": True}
    history = {arm: [None] + [probe(arm) for _ in range(600)] for arm in ARMS}
    for form in history, cpe.Replay(history):
        result = cpe.assess(ARMS, form, **more)
        assert (result.reached_tolerance, result.lost) == (False, probe.hangs + 2)
        assert cpe.assess(ARMS, form, failures="unrelated", **more).reached_tolerance
    study = cpe.Study(ARMS, **more)
    study.add_history(history)
    assert is_blocked(study.run(probe))


@pytest.mark.parametrize("feedback", ["total", "decision"])
def test_a_log_of_decisions_with_empty_values(feedback):
    measure = whole(Probe(), feedback == "total")
    log = [({arm}, measure([arm])) for arm in ARMS * 200]
    more = {"noise": cpe.Gaussian(0.1), "minimize": True, "feedback": feedback, "random": True}
    space = cpe.make_space("top_k", arms=ARMS, k=1)
    assert not cpe.assess(space, log, **more).reached_tolerance
    assert cpe.assess(space, log, failures="unrelated", **more).reached_tolerance


def test_losses_travel_with_a_study_and_its_export(tmp_path):
    old = cpe.Study(ARMS, path=tmp_path / "old.cpe", **SETTINGS | {"noise": cpe.Estimated()})
    lost = old.run(Probe()).lost
    old.export(tmp_path / "old.csv")
    with pytest.warns(cpe.DataWarning):
        table = cpe.read_table(tmp_path / "old.csv", "arm", "value")
    for history in old, table:
        new = cpe.Study(ARMS, **SETTINGS)
        new.add_history(history)
        assert new.result().lost == lost > 0


@pytest.mark.parametrize("question", [None, cpe.questions.Ranking(2)])
def test_history_with_gaps_is_assessed_without_a_noise_model(question):
    history = {"fast": [1, 2, 3] * 5 + [None] * 6, "steady": [0, 1]}
    result = cpe.assess(ARMS, history, question=question)
    assert (result.best, result.lost, result.gap_bound) == ({"fast"}, 6, None)


class OwnEnds(cpe.Learner):
    """Certifies by intervals of its own, which know nothing of lost values."""

    def intervals(self, seen):
        radii = self.radii(seen)
        return seen.means - radii, seen.means + radii

    def ask(self):
        stats = self.stats
        if stats.counts.all():
            self.certified = self.gap_bound(self.best(stats), stats) <= self.problem.tolerance
        return None if self.certified else np.full(2, 200)


def test_a_learners_own_intervals_do_not_hide_its_lost_values():
    # Every other value of "steady" is a 1 that is lost, so its mean is 0.65.
    values = {"fast": itertools.repeat(0.55), "steady": itertools.cycle([0.3, None])}
    result = cpe.explore(
        ARMS, lambda arm: next(values[arm]), noise=UNIT, tolerance=0.05, algorithm=OwnEnds, seed=0
    )
    assert result.status != "certified" and result.gap_bound >= 0.1
    assert result.intervals["steady"][1] >= 0.65
