"""A grid search for scikit-learn that stops fitting the candidates that are clearly behind."""

from __future__ import annotations

import time
import traceback
import warnings
from typing import Any, Self

import numpy as np

import cpe

try:
    from sklearn import clone, get_config
    from sklearn.base import is_classifier
    from sklearn.exceptions import FitFailedWarning
    from sklearn.metrics import check_scoring
    from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
    from sklearn.utils import check_random_state, indexable
    from sklearn.utils.metadata_routing import process_routing
    from sklearn.utils.parallel import Parallel, delayed
except ModuleNotFoundError as error:
    raise cpe.MissingExtraError(
        "this needs scikit-learn, which is not installed; install cpe-bandits with its sklearn "
        'extra, as in pip install ".[sklearn]" in a clone'
    ) from error

_Fits = dict[tuple[int, int], dict[str, float] | str]
"""For a candidate and a split, its scores and times by name, or the traceback of its failure."""


class RaceSearchCV(GridSearchCV):  # type: ignore[misc]
    """A `GridSearchCV` whose candidates are arms, and whose splits are their shared cases.

    `estimator`, `param_grid`, `scoring`, `n_jobs`, `refit`, `cv`, `verbose`, `pre_dispatch`,
    `error_score` and `return_train_score` are those of `GridSearchCV`. With several metrics,
    `refit` names the one to race on. A candidate that scores NaN on a split leaves the race.

    Args:
        budget: The most fits, besides the refit and those that scored NaN. Alone, it asks for the
            best candidate at that price. Otherwise the search goes on until it is sure of the
            best mean score over all splits, and `budget` is a cap.
        tolerance: How far from the best mean score the answer may be. The default is 0.
        delta: The chance that it is further. The default is 0.05.
        noise: What is known of a split's score, such as `cpe.Bounded(0, 1)` for an accuracy. The
            default is `cpe.Estimated()`, which is approximate, and first fits 20 splits.
        random_state: Shuffles the splits.

    Attributes:
        result_: The `cpe.Result`. Its arms are the positions in `cv_results_["params"]`.
        n_fits_: The number of fits, besides the refit.
        cv_results_: As in `GridSearchCV`, with NaN for a split that was not fitted. Means are
            over the `n_fitted_splits` that were. The winner ranks first whatever its mean.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> search = RaceSearchCV(SVC(), {"gamma": [0.1, 100, 1000]}, budget=9, random_state=0)
        >>> search.fit(*load_iris(return_X_y=True)).best_params_
        {'gamma': 0.1}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        budget: int | None = None,
        tolerance: float | None = None,
        delta: float | None = None,
        noise: cpe.Noise | None = None,
        random_state: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.budget, self.tolerance, self.delta = budget, tolerance, delta
        self.noise, self.random_state = noise, random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the race, and refit the winner. `params` are passed on as in `GridSearchCV`."""
        self._validate_params()
        X, y = indexable(X, y)
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            to_split, to_fit = routed.splitter.split, routed.estimator.fit
            params = {**routed.scorer.score, **to_fit}
        else:
            to_split, to_fit = {"groups": params.pop("groups", None)}, params
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits, candidates = list(cv.split(X, y, **to_split)), list(ParameterGrid(self.param_grid))
        self.n_splits_ = len(splits)
        self._choose_scorers()
        fits: _Fits = {}
        with Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch, verbose=self.verbose) as pool:

            def scores(cells: list[tuple[int, int]]) -> cpe.Floats:
                new = [cell for cell in dict.fromkeys(cells) if cell not in fits]
                searches = (self._single_fit(candidates[at], splits[split]) for at, split in new)
                raises = self.error_score == "raise"
                done = pool(delayed(_fitted)(each, X, y, params, raises) for each in searches)
                fits.update(zip(new, done, strict=True))
                return np.array([self._entry(fits[cell], self._raced) for cell in cells])

            self.result_ = self._race(len(candidates), scores)
        self._report_failures(fits)
        self.n_fits_, self.cv_results_ = len(fits), self._results(candidates, fits)
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
        else:
            self.best_index_ = int(self.cv_results_[f"rank_{self._raced}"].argmin())
            self.best_score_ = self.cv_results_[f"mean_{self._raced}"][self.best_index_]
        self.best_params_ = candidates[self.best_index_]
        if self.refit:
            best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
            start = time.perf_counter()
            best.fit(*([X] if y is None else [X, y]), **to_fit)
            self.best_estimator_, self.refit_time_ = best, time.perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    @property
    def _raced(self) -> str:
        return f"test_{self.refit if self.multimetric_ else 'score'}"

    def _choose_scorers(self) -> None:
        scoring = self.scoring
        self.multimetric_ = isinstance(self.refit, str) and not isinstance(scoring, str | None)
        if isinstance(scoring, list | tuple | set | dict):
            if not self.multimetric_ or self.refit not in scoring:
                raise cpe.InputError(
                    f"with several metrics, refit must name the one to race on; got {self.refit!r}"
                )
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            self.scorer_ = {name: check_scoring(self.estimator, named[name]) for name in named}
        else:
            self.scorer_ = check_scoring(self.estimator, scoring)

    def _single_fit(self, candidate: dict[str, Any], split: Any) -> GridSearchCV:
        """Return a search of one fit, so that scikit-learn itself does all the scoring."""
        return GridSearchCV(
            self.estimator,
            {name: [value] for name, value in candidate.items()},
            scoring=self.scoring,
            refit=False,
            cv=[split],
            error_score="raise",
            return_train_score=self.return_train_score,
        )

    def _race(self, candidates: int, scores: Any) -> cpe.Result | None:
        """Return the result, or None if every candidate scores NaN."""
        fixed = self.budget is not None and self.tolerance is None and self.delta is None
        study = cpe.Study(
            cpe.make_space("top_k", arms=range(candidates), k=1),
            cases=cpe.Cases(range(self.n_splits_), repeatable=True),
            noise=self.noise or (None if fixed else cpe.Estimated()),
            budget=self.budget,
            tolerance=self.tolerance,
            delta=self.delta,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
        )
        while True:
            if requests := study.ask(candidates * self.n_splits_):
                values = scores([(request.arm, request.case) for request in requests])
                ids, arms = np.array([(request.id, request.arm) for request in requests]).T
                scored = np.isfinite(values)
                study.tell_many(ids[scored], values[scored])
                failed = set(arms[~scored].tolist())
            else:
                if (result := study.result()).best is None:
                    raise cpe.InputError("budget must allow at least one fit for each candidate")
                rest = [(*result.best, split) for split in range(self.n_splits_)]
                if self.budget is not None or np.isfinite(scores(rest)).all():
                    return result
                failed = set(result.best)
            if failed:
                if not (candidates := candidates - len(failed)):
                    return None
                study.drop(failed)

    def _entry(self, fit: dict[str, float] | str, name: str) -> float:
        if isinstance(fit, str):
            return np.nan if name in ("fit_time", "score_time") else float(self.error_score)
        if name not in fit:
            raise cpe.InputError(f"refit must name the metric to race on; a fit gave {list(fit)}")
        return fit[name]

    def _report_failures(self, fits: _Fits) -> None:
        failures = [fit for fit in fits.values() if isinstance(fit, str)]
        text = f"{len(failures)} of {len(fits)} fits failed. The first:\n{''.join(failures[:1])}"
        if len(failures) == len(fits):
            raise ValueError(text)
        if failures:
            warnings.warn(text, FitFailedWarning, stacklevel=3)
        if self.result_ is None:
            raise ValueError("every candidate has a score that is not finite; check `scoring`")

    def _results(self, candidates: list[dict[str, Any]], fits: _Fits) -> dict[str, Any]:
        assert self.result_ is not None and self.result_.best is not None
        size, cells = len(candidates), tuple(np.array(list(fits)).T)
        counts = np.bincount(cells[0], minlength=size)
        results: dict[str, Any] = {"params": candidates, "n_fitted_splits": counts}
        for at, candidate in enumerate(candidates):
            for name, value in candidate.items():
                if (key := f"param_{name}") not in results:
                    results[key] = np.ma.MaskedArray(np.empty(size, object), mask=True)
                results[key][at] = value
        for name in next(fit for fit in fits.values() if not isinstance(fit, str)):
            table: Any = np.ma.MaskedArray(np.zeros((size, self.n_splits_)), mask=True)
            table[cells] = [self._entry(fit, name) for fit in fits.values()]
            rows = [row.compressed() if row.count() else np.array([np.nan]) for row in table]
            with np.errstate(invalid="ignore"):
                means = results[f"mean_{name}"] = np.array([row.mean() for row in rows])
                results[f"std_{name}"] = np.array([row.std() for row in rows])
            if name not in ("fit_time", "score_time"):
                columns = enumerate(table.filled(np.nan).T)
                results |= {f"split{at}_{name}": column for at, column in columns}
            if name.startswith("test_"):
                merits = np.where(np.isnan(means), -np.inf, means)
                merits[list(self.result_.best) if name == self._raced else []] = np.inf
                results[f"rank_{name}"] = 1 + np.searchsorted(np.sort(-merits), -merits)
        return results


def _fitted(search: GridSearchCV, X: Any, y: Any, params: Any, raises: bool) -> Any:
    """Return the scores and times of a search of one fit, or the traceback of its failure."""
    try:
        results = search.fit(X, y, **params).cv_results_
    except Exception:
        if raises:
            raise
        return traceback.format_exc()
    means = (name for name in results if name.startswith("mean_"))
    return {name.removeprefix("mean_"): float(results[name][0]) for name in means}
