import pickle
import warnings

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings, strategies as st
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import cpe

RaceSearchCV = cpe.integrations.sklearn.RaceSearchCV
X, Y = load_diabetes(return_X_y=True)
ALPHAS = {"alpha": [0.01, 1.0, 100.0]}


class Lookup(BaseEstimator):
    """Scores the entry of its test row in the column `pick`, and cannot be fitted for -1."""

    def __init__(self, pick=0):
        self.pick = pick

    def fit(self, X, y=None):
        if self.pick < 0:
            raise ArithmeticError("no such column")
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        return X[0, self.pick]


def race(table, picks=None, **options):
    grid = {"pick": list(picks or range(table.shape[1]))}
    return RaceSearchCV(Lookup(), grid, cv=LeaveOneOut(), random_state=0, **options).fit(table)


def test_it_passes_the_estimator_checks():
    search = RaceSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1.0]}, cv=2, error_score="raise")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcomes = check_estimator(search, on_fail=None)
    assert [each["check_name"] for each in outcomes if each["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in outcomes) > 40


def test_on_a_few_splits_it_gives_what_a_grid_search_gives():
    model = make_pipeline(StandardScaler(), Ridge())
    grid = [{"ridge__alpha": [1.0, 1e3]}, {"standardscaler": ["passthrough"]}]
    options = {"cv": GroupKFold(3), "scoring": ["r2", "neg_max_error"], "refit": "r2"}
    ours, theirs = (
        kind(model, grid, return_train_score=True, **options).fit(X, Y, groups=np.arange(442) % 7)
        for kind in (RaceSearchCV, GridSearchCV)
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys() | {"n_fitted_splits"}
    for name, column in theirs.cv_results_.items():
        if name.startswith("param"):
            assert list(ours.cv_results_[name]) == list(column)
        elif not name.endswith("time"):
            assert ours.cv_results_[name] == pytest.approx(column)
    assert (ours.best_params_, ours.score(X, Y)) == (theirs.best_params_, theirs.score(X, Y))
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weights_reach_the_fits_and_the_scores(routing):
    weights, model, more = np.arange(442.0) % 5, Ridge(), {"groups": np.arange(442) % 4}
    with sklearn.config_context(enable_metadata_routing=routing):
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        ours, theirs = (
            kind(model, ALPHAS, cv=GroupKFold(2)).fit(X, Y, sample_weight=weights, **more)
            for kind in (RaceSearchCV, GridSearchCV)
        )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


@settings(max_examples=4)
@given(st.integers(0, 999), st.integers(1, 4), st.integers(4, 40))
def test_it_keeps_to_its_budget_and_reports_the_fits_that_it_made(seed, size, budget):
    table = np.random.default_rng(seed).random((12, size))
    search = race(table, budget=budget)
    results = search.cv_results_
    scores = np.array([results[f"split{at}_test_score"] for at in range(12)])
    fitted = ~np.isnan(scores)
    assert fitted.sum() == search.n_fits_ == results["n_fitted_splits"].sum() <= budget
    assert (scores[fitted] == table[fitted]).all()
    assert results["mean_test_score"] == pytest.approx(np.nanmean(scores, axis=0))
    assert search.result_.best == {search.best_index_}
    assert results["rank_test_score"][search.best_index_] == 1


def test_a_certificate_saves_fits_and_the_winner_gets_every_split():
    table = np.random.default_rng(0).uniform(0, 0.1, (80, 3)) + np.array([0, 0.9, 0.1])
    search = pickle.loads(pickle.dumps(race(table, noise=cpe.Bounded(0, 1))))
    assert search.result_.status == "certified" and search.n_fits_ < 160
    assert search.best_score_ == pytest.approx(table[:, 1].mean())


@pytest.mark.parametrize("budget", [None, 8])
def test_a_candidate_that_fails_or_scores_nan_ranks_last(budget):
    table = np.array([[0.1, 0.5, np.nan], [0.2, 0.6, np.nan], [0.1, 0.4, np.nan]])
    with pytest.warns(FitFailedWarning, match="no such column"):
        search = race(table, [-1, 0, 1, 2], budget=budget)
    assert search.cv_results_["rank_test_score"].tolist() == [3, 2, 1, 3]


def test_a_leader_that_scores_nan_after_the_race_does_not_win():
    table = np.tile([0.9, 0.1], (100, 1))
    raced = race(table, noise=cpe.Bounded(0, 1), budget=200, delta=0.05).cv_results_
    table[next(at for at in range(100) if np.isnan(raced[f"split{at}_test_score"][0])), 0] = np.nan
    assert race(table, noise=cpe.Bounded(0, 1), refit=False).best_params_ == {"pick": 1}


def test_error_score_is_a_score_or_raises():
    table = np.array([[-1.0], [-2.0]])
    with pytest.warns(FitFailedWarning):
        assert race(table, [0, -1], error_score=0, refit=False).best_params_ == {"pick": -1}
    with pytest.raises(ArithmeticError):
        race(table, [0, -1], error_score="raise")
    with pytest.raises(ValueError, match="no such column"):
        race(table, [-1, -2])
    with pytest.raises(ValueError, match="not finite"):
        race(np.full((2, 2), np.nan))


def test_workers_change_nothing():
    from joblib import parallel_config

    search = RaceSearchCV(RidgeClassifier(), ALPHAS, budget=9, random_state=0)
    alone = search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_score"]
    with parallel_config("threading"):
        search.set_params(n_jobs=2).fit(*load_iris(return_X_y=True))
    assert (search.cv_results_["mean_test_score"] == alone).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"budget": 2}, "at least 3"), ({"scoring": ["r2", "neg_max_error"]}, "refit must name")],
)
def test_a_search_that_cannot_work_says_why(options, message):
    with pytest.raises(cpe.InputError, match=message):
        RaceSearchCV(Ridge(), ALPHAS, **options).fit(X, Y)
