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
    with pytest.warns(cpe.DataWarning, match="very same values"):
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
