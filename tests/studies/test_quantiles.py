"""Studies in which an arm is worth a quantile of its values."""

import numpy as np
import pytest

import cpe
from tests.studies.helpers import reopened

RNG = np.random.default_rng(0)
# "erratic" has the lowest median and the highest tail. "rare" has by far the highest mean.
TIMES = {
    "erratic": np.where(RNG.random(400) < 0.25, 9, 1) + RNG.random(400),
    "rare": np.where(RNG.random(400) < 0.01, 1e6, 3) + RNG.random(400),
    "slow": 5 + RNG.random(400),
}
SERVERS, TAIL = list(TIMES), cpe.Quantile(0.9)


def truth(arm, level=0.9):
    return np.quantile(TIMES[arm], level, method="inverted_cdf")


def holds(result, level=0.9):
    return all(low <= truth(arm, level) <= high for arm, (low, high) in result.intervals.items())


@pytest.mark.parametrize(("level", "best"), [(0.5, "erratic"), (0.9, "rare")])
def test_the_best_quantile_is_certified_whatever_the_mean(new_study, level, best):
    study = new_study(SERVERS, noise=cpe.Quantile(level), minimize=True, seed=0)
    study.run(cpe.Replay(TIMES), pulls=20)
    result = reopened(study).run(cpe.Replay(TIMES))
    assert (result.status, result.best) == ("certified", {best}) and holds(result, level)
    assert result.value == pytest.approx(truth(best, level), abs=0.3)


@pytest.mark.parametrize("cases", [None, range(400), cpe.Cases(range(400), sample=True)])
@pytest.mark.parametrize("goal", [{"delta": 0.05}, {"budget": 900}])
def test_sums_of_weighted_quantiles_for_each_goal_and_kind_of_case(cases, goal):
    def measure(arm, case=None):
        return TIMES[arm][rng.integers(400) if case is None else case]

    rng, space = np.random.default_rng(1), cpe.make_space("top_k", arms=SERVERS, k=2)
    weights = {"erratic": -1, "rare": -2, "slow": 1}
    result = cpe.explore(space, measure, noise=TAIL, cases=cases, weights=weights, seed=0, **goal)
    assert result.best == {"rare", "slow"} and holds(result) and not result.concerns
    assert result.interval[0] <= truth("slow") - 2 * truth("rare") <= result.interval[1]
    assert (result.status == "certified") == ("delta" in goal)


def test_a_tie_on_a_finite_list_ends():
    table = cpe.data.Scores.from_matrix(np.c_[TIMES["slow"], TIMES["slow"][::-1]][:400])
    for result in cpe.explore([0, 1], table, noise=TAIL), cpe.assess([0, 1], table, noise=TAIL):
        assert result.status == "certified" and result.interval[0] == truth("slow")


def test_history_is_enough_and_a_comparison_knows_the_true_quantiles():
    result = cpe.assess(SERVERS, TIMES, noise=TAIL, minimize=True)
    assert (result.status, result.best, result.value) == ("certified", {"rare"}, truth("rare"))
    space = cpe.make_space("top_k", arms=SERVERS, k=1)
    (row,) = cpe.compare(
        space, cpe.Replay(TIMES), ["verify"], runs=3, noise=TAIL, minimize=True
    ).rows
    assert row.error_rate == 0


def test_what_cannot_work_is_refused_with_the_reason():
    space = cpe.make_space("top_k", arms=SERVERS, k=2)
    with pytest.raises(cpe.InputError, match="not the sum"):
        cpe.Study(space, noise=TAIL, feedback="total")
    with pytest.raises(cpe.InputError, match="compares means"):
        cpe.Study(space, noise=TAIL, algorithm="clucb")
    with pytest.raises(cpe.InputError, match="the values themselves"):
        cpe.assess(space, {"slow": {"count": 9, "mean": 5, "deviation": 1}}, noise=TAIL)
    with pytest.raises(cpe.InputError, match="true quantiles"):
        cpe.compare(
            space, cpe.Simulator.gaussian(dict.fromkeys(SERVERS, 0), 1), ["verify"], noise=TAIL
        )


class Doubling(cpe.Learner):
    """It has no `state`, so a reopened study replays its rounds."""

    goals, serves_quantiles = ("confidence",), True

    def ask(self):
        if self.stats.pulls and self.gap_bound(self.best(self.stats), self.stats) <= 0:
            self.certified = True
            return None
        return np.maximum(self.stats.counts, 4)


@pytest.mark.parametrize("minimize", [False, True])
def test_a_replayed_learner_gets_its_earlier_values_again(tmp_path, minimize):
    rng = np.random.default_rng(0)
    log = cpe.Replay({"a": rng.choice([1, -20], 99, p=[0.8, 0.2]) + 0.0, "b": rng.random(99)})
    settings = {"noise": cpe.Quantile(0.5), "algorithm": Doubling, "minimize": minimize, "seed": 0}
    whole = cpe.explore(["a", "b"], log, **settings)
    with cpe.Study(["a", "b"], path=tmp_path / "study.cpe", **settings) as study:
        assert study.run(log, pulls=20).status == "running"
    with cpe.Study.open(tmp_path / "study.cpe", algorithm=Doubling) as study:
        resumed = study.run(log)
    assert (resumed.best, resumed.pulls, resumed.status) == (whole.best, whole.pulls, "certified")
