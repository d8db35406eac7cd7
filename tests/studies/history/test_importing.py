"""Earlier values of single arms count as pulls that are already paid for."""

import numpy as np
import pytest

import cpe
from tests.studies.helpers import MEANS, reopened, top_two

NOISE = cpe.Gaussian(1)


def streams(seed):
    rng = np.random.default_rng(seed)
    return {arm: rng.normal(mean, 1, 5000).tolist() for arm, mean in MEANS.items()}


@pytest.mark.parametrize("known", [0, 7, 60, 5000])
def test_a_run_with_history_is_the_run_that_measured_it(new_study, known):
    values = streams(0)
    whole = {arm: iter(log) for arm, log in values.items()}
    rest = {arm: iter(log[known:]) for arm, log in values.items()}
    fresh = cpe.explore(top_two(), lambda arm: next(whole[arm]), noise=NOISE, delta=1e-4)
    study = new_study(top_two(), noise=NOISE, delta=1e-4)
    assert not study.done
    study.add_history({arm: log[:known] for arm, log in values.items()})
    study.run(lambda arm: next(rest[arm]), pulls=25)
    result = reopened(study).run(lambda arm: next(rest[arm]))
    assert (result.status, result.best) == ("certified", fresh.best)
    assert result.pulls == sum(max(count - known, 0) for count in fresh.counts.values())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["sorted", "successes", "moments"])
def test_history_without_its_order_only_tightens_the_bounds(new_study, form):
    pair, wins = cpe.make_space("top_k", arms=["a", "b"], k=1), {"a": 180, "b": 120}
    logs = {"a": [0] * 120 + [1] * 180, "b": [1] * 120 + [0] * 180}
    history = {
        "sorted": logs,
        "successes": {arm: {"successes": count, "trials": 300} for arm, count in wins.items()},
        "moments": {
            arm: {"count": 300, "mean": np.mean(log), "deviation": np.std(log, ddof=1)}
            for arm, log in logs.items()
        },
    }[form]
    study = new_study(pair, noise=cpe.Bounded(0, 1), tolerance=0.1)
    assert study.add_history(history) == 600
    result = reopened(study).result()
    assert (result.status, result.best, result.pulls, result.imported) == (
        "certified",
        {"a"},
        0,
        600,
    )
    exact = cpe.assess(pair, logs, noise=cpe.Bounded(0, 1))
    assert cpe.assess(pair, history, noise=cpe.Bounded(0, 1)).gap_bound == pytest.approx(
        exact.gap_bound
    )


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ({"wins": 1, "trials": 2}, "keys successes and trials"),
        ({"successes": 3, "trials": 2}, "whole counts"),
        ({"successes": 0.5, "trials": 2}, "whole counts"),
        ({"count": 5, "mean": 7, "deviation": 0.1}, "from 0 to 1"),
        ({"count": "5", "mean": 0.5, "deviation": 0.1}, "whole counts"),
    ],
)
def test_a_summary_that_cannot_be_true_is_refused(summary, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(top_two(), noise=cpe.Bounded(0, 1)).add_history({"a": summary})


def test_decisions_with_equal_totals_are_not_the_same_history():
    study = cpe.Study(top_two(), noise=NOISE, feedback="decision")
    one, other = {"a": 1, "b": 0}, {"a": 0, "b": 1}
    assert [study.add_history(log) for log in ([one] * 2, [other] * 2, [one, other])] == [2, 2, 2]
    with pytest.warns(cpe.DataWarning, match="repeat values"):
        assert study.add_history([other, one]) == 0


def test_a_mapping_of_flags_is_not_taken_for_its_keys():
    study = cpe.Study(top_two(), noise=NOISE, feedback="total")
    with pytest.raises(cpe.InputError, match="only the arms that it holds"):
        study.add_history([({"a": False, "b": True}, 1.0)])


def test_history_that_settles_the_choice_leaves_no_fixed_arm_without_a_value():
    source = cpe.Simulator.gaussian({"a": 0.8, "b": 0.2, "c": 0.5}, 0.1, seed=0)
    space = cpe.make_space("multi_bandit", groups=[["a", "b"], ["c"]])
    study = cpe.Study(space, noise=cpe.Gaussian(0.1))
    study.add_history({arm: source.sample(arm, 100) for arm in "ab"})
    result = study.run(source)
    assert (result.status, result.pulls, result.counts["c"]) == ("certified", 5, 5)
    assert result.value == pytest.approx(1.3, abs=0.2)


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_a_prefix_of_history_cannot_certify_against_the_rest(new_study):
    flights = cpe.read_table(cpe.dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    logs = {carrier: flights.values[carrier, "BOS"] for carrier in ("UA", "DL")}
    study = new_study([*logs], noise=cpe.Bounded(0, 1))
    study.add_history(logs)
    assert study.result().best == {"DL"}


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("feedback", ["arm", "decision", "total"])
def test_later_history_withdraws_a_certificate_that_it_contradicts(new_study, feedback):
    def log(means, count):
        by_arm = {arm: rng.normal(mean, 1, count) for arm, mean in zip("ab", means, strict=True)}
        lines = [(arm, value) for arm in by_arm for value in by_arm[arm]]
        pairs = [({arm}, value if feedback == "total" else {arm: value}) for arm, value in lines]
        return by_arm if feedback == "arm" else pairs

    rng, study = np.random.default_rng(0), new_study(["a", "b"], noise=NOISE, feedback=feedback)
    study.add_history(log((1, 0), 100), random=True)
    assert (study.result().status, study.result().best) == ("certified", {"a"})
    study.add_history(log((0, 0.5), 1000), random=True)
    assert reopened(study).result().best == {"b"}


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
def test_known_cases_that_were_not_dealt_can_stop_a_certificate():
    scores = {"a": np.repeat([1, 0], [60, 340]), "b": np.repeat([0, 0.2], [60, 340])}
    cases = cpe.Cases(range(400), repeatable=True)
    study = cpe.Study([*scores], noise=cpe.Bounded(0, 1), cases=cases, seed=0)
    study.add_history(
        [(arm, at, scores[arm][at]) for arm in scores for at in range(60)], random=True
    )
    assert (study.result().status, study.result().best) == ("certified", {"a"})
    study.add_history([(arm, at, scores[arm][at]) for arm in scores for at in range(400)])
    assert (study.result().status, study.result().best) == ("certified", {"b"})


def test_a_sample_that_is_stored_by_topic_stays_whole_after_a_drop(new_study):
    chances = {"a": [0.9, 0.3], "b": [0.1, 0.7], "c": [0.1, 0.1]}
    rng = np.random.default_rng(0)
    scores = {arm: rng.random(2000) < np.repeat(each, 1000) for arm, each in chances.items()}
    cases = cpe.Cases(range(2000), sample=True)
    study = new_study([*scores], noise=cpe.Bounded(0, 1), cases=cases, seed=0)
    study.add_history([(arm, at, scores[arm][at]) for arm in scores for at in range(1000)])
    study.run(lambda arm, case: scores[arm][case], pulls=6)
    study.drop(["c"])
    study.run(lambda arm, case: scores[arm][case], pulls=20)
    result = reopened(study).run(lambda arm, case: scores[arm][case])
    assert (result.status, result.best) == ("certified", {"a"})


def test_the_best_looking_arm_of_a_wide_table_is_not_certified_on_that_table():
    values = np.random.default_rng(1).normal(0, 1, (1000, 30))
    pair = [int(values.mean(axis=1).argmax()), int(values.mean(axis=1).argmin())]
    statuses = []
    for arms in pair, range(1000):
        study = cpe.Study(pair, noise=NOISE)
        study.add_history(cpe.Replay({arm: values[arm] for arm in arms}))
        statuses.append(study.result().status)
    assert statuses == ["certified", "running"]


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("ends", [[1100], [100, 1100]])
def test_no_question_is_answered_against_the_rest_of_the_history(ends):
    rng, question = np.random.default_rng(0), cpe.questions.NoWorse("a", than="b", margin=0.01)
    means = {"a": [2, 0], "b": [0, 0.6]}
    logs = {arm: rng.normal(np.repeat(own, [100, 1000])) for arm, own in means.items()}
    study = cpe.Study([*logs], noise=NOISE, question=question)
    for end in ends:
        study.add_history({arm: log[:end] for arm, log in logs.items()})
        assert study.result().answer is (end == 100)
