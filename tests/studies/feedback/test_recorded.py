"""A gap in a metric with no role loses that value, and nothing else."""

import numpy as np
import pytest

import cpe
from tests.studies.helpers import reopened

SCORE = {"a": 0.8, "b": 0.3}
MODELS = [None, cpe.Bounded(90, 120), cpe.Estimated(), cpe.Quantile(0.5)]
CASES = [None, cpe.Cases(range(200), repeatable=True), range(200), cpe.Cases.seeds()]


def settings(model, cases):
    noise = {"score": cpe.Bounded(0, 1), "ms": model}
    return {"noise": noise, "objective": "score", "cases": cases, "seed": 0}


def measurer(gaps):
    rng = np.random.default_rng(0)

    def measure(arm, *case):
        score, ms, luck = (np.random.default_rng([ord(arm), *case]) if case else rng).random(3)
        missing = gaps and (arm == "b" or luck < 0.3)
        return {"score": float(score < SCORE[arm]), "ms": None if missing else 100 + 10 * ms}

    return measure


@pytest.mark.parametrize("cases", CASES)
@pytest.mark.parametrize("model", MODELS)
def test_the_run_is_as_without_gaps_and_the_means_are_those_of_the_rest(path, model, cases):
    whole = cpe.Study(list(SCORE), **settings(model, cases)).run(measurer(gaps=False))
    study = cpe.Study(list(SCORE), path=path, **settings(model, cases))
    study.run(measurer(gaps=True))
    result = reopened(study).result()
    assert (result.status, result.pulls, result.lost) == ("certified", whole.pulls, 0)
    assert dict(result.means) == dict(whole.means)
    told = [each.value["ms"] for each in study.measurements() if each.arm == "a"]
    told = np.unique([ms for ms in told if not np.isnan(ms)])
    middle = np.quantile(told, 0.5, method="inverted_cdf")
    metric = result.metrics["ms"]
    assert metric.means["a"] == pytest.approx(middle if model == MODELS[-1] else told.mean())
    assert np.isnan(metric.means["b"])
    assert model is None or all(low <= 105 <= high for low, high in metric.intervals.values())


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("failures", ["unknown", "unrelated", "worst"])
@pytest.mark.parametrize("cases", CASES[:3])
def test_history_with_gaps_keeps_its_scores(path, tmp_path, cases, failures):
    answers = [{"score": 1, "ms": 100}, {"score": 0, "ms": np.nan}, {"score": 0.5, "ms": 104}]
    history = {("a", at): one for at, one in enumerate(answers)} if cases else {"a": answers}
    given = settings(MODELS[1], cases) | {"failures": failures}
    study, other = cpe.Study(list(SCORE), path=path, **given), cpe.Study(list(SCORE), **given)
    assert [study.add_history(history), reopened(study).add_history(history)] == [3, 0]
    study.export(tmp_path / "old.csv")
    assert other.add_history(tmp_path / "old.csv") == 3
    for result in study.result(), other.result():
        assert (result.lost, result.means["a"], result.metrics["ms"].means["a"]) == (0, 0.5, 102)


def test_an_answer_with_a_gap_may_be_told_twice_and_corrected(new_study):
    study = new_study(list(SCORE), **settings(MODELS[1], None))
    (request,) = study.ask(1)
    for _ in range(2):
        study.tell(request.id, {"score": 1, "ms": None})
    study.correct(request.id, {"score": 0, "ms": np.nan})
    assert np.isnan(reopened(study).result().metrics["ms"].means[request.arm])
    study.correct(request.id, {"score": 0, "ms": 95})
    result = reopened(study).result()
    assert (result.pulls, result.metrics["ms"].means[request.arm]) == (1, 95)
