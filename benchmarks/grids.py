"""`RaceSearchCV` against two other ways to save fits, on the data sets that scikit-learn bundles.

Each grid has 24 candidates, and is scored on 6 repeats of 5 folds: 720 fits in all. That table is
computed once. A search's loss is the best mean score of the table, less that of its answer.

Optuna tries the candidates in random order, each on the splits in random order, and its
`WilcoxonPruner` has the default settings. cpe then gets the number of fits that Optuna took in
that run as its budget. Both replay the table; cpe does so with the study that `RaceSearchCV` makes.
`HalvingGridSearchCV` fits anew, on as many splits as give it about the same number of fits. Most
of its fits are on a part of the rows, and so are cheaper. No constant was tuned on these grids.
"""

import warnings
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import optuna
from scipy import stats
from sklearn import datasets
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RepeatedKFold,
    ShuffleSplit,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cpe
from benchmarks.harness import table

TITLE = "Grid searches"

RUNS, HALVING_RUNS = 15, 3
MOST_PERMUTED = 13
HALVING_FITS_A_SPLIT = 24 + 8 + 3
SVM = {"C": [0.1, 1, 10, 100], "gamma": [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]}
NEIGHBOURS = {"n_neighbors": [1, 2, 3, 5, 7, 9], "p": [1, 2], "weights": ["uniform", "distance"]}
TREE = {"max_depth": [4, 6, 9, None], "max_features": [4, 8, 16], "min_samples_leaf": [1, 5]}
NET = {"alpha": [0.01, 0.03, 0.1, 0.3, 1, 3], "l1_ratio": [0.1, 0.5, 0.9, 1]}
GRIDS = [
    ("diabetes, elastic net (R²)", datasets.load_diabetes, ElasticNet(), NET),
    ("breast cancer, SVM", datasets.load_breast_cancer, SVC(), SVM),
    ("wine, nearest neighbours", datasets.load_wine, KNeighborsClassifier(), NEIGHBOURS),
    ("digits, decision tree", datasets.load_digits, DecisionTreeClassifier(random_state=0), TREE),
]


def signed_rank_test(differences, **options):
    """Return what SciPy does. On a few tied values it is slow, so those are done at once here."""
    if len(differences) > MOST_PERMUTED:
        return stats.wilcoxon(differences, **options)
    moved = differences != 0
    ranks = stats.rankdata(np.abs(differences))[moved]
    signs = np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1
    return SimpleNamespace(pvalue=np.mean(signs @ ranks <= ranks @ (differences[moved] > 0)))


@patch("optuna.pruners._wilcoxon.ss", SimpleNamespace(wilcoxon=signed_rank_test))
def wilcoxon(scores, seed):
    """Return Optuna's answer, and the number of its fits."""
    rng, fits = np.random.default_rng(seed), 0
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.WilcoxonPruner())
    order = rng.permutation(len(scores))
    for candidate in order:
        trial, seen = study.ask(), []
        for split in rng.permutation(scores.shape[1]).tolist():
            seen.append(scores[candidate, split])
            trial.report(seen[-1], split)
            if trial.should_prune():
                break
        study.tell(trial, np.mean(seen))
        fits += len(seen)
    return order[study.best_trial.number], fits


def race(scores, budget, seed):
    measure = cpe.batched(lambda asked: [scores[each.arm, each.case] for each in asked], budget)
    cases = cpe.Cases(range(scores.shape[1]), repeatable=True)
    space = cpe.make_space("top_k", arms=range(len(scores)), k=1)
    (best,) = cpe.explore(space, measure, cases=cases, budget=budget, seed=seed).best
    return best


def halving(model, grid, data, fits, seed):
    cv = ShuffleSplit(max(round(fits / HALVING_FITS_A_SPLIT), 1), test_size=0.2, random_state=seed)
    search = HalvingGridSearchCV(
        model, grid, cv=cv, refit=False, return_train_score=False, random_state=seed
    )
    search.set_params(min_resources=len(data[1]) // 9).fit(*data)
    return search.cv_results_["params"].index(search.best_params_)


def compared(run, load, model, grid):
    """Return Optuna's mean number of fits, and the losses of each method's runs."""
    rows, targets = load(return_X_y=True)
    data = scale(rows), targets
    cv = RepeatedKFold(
        n_splits=3 if run.quick else 5, n_repeats=1 if run.quick else 6, random_state=0
    )
    results = GridSearchCV(model, grid, cv=cv, refit=False).fit(*data).cv_results_
    scores = np.array([results[f"split{at}_test_score"] for at in range(cv.get_n_splits())]).T
    losses = scores.mean(axis=1).max() - scores.mean(axis=1)
    theirs, fits = np.array([wilcoxon(scores, seed) for seed in range(1 if run.quick else RUNS)]).T
    ours = [race(scores, budget, seed) for seed, budget in enumerate(fits.tolist())]
    half = [race(scores, budget // 2, seed) for seed, budget in enumerate(fits.tolist())]
    seeds = range(1 if run.quick else HALVING_RUNS)
    halved = [halving(model, grid, data, fits.mean(), seed) for seed in seeds]
    return round(fits.mean()), [losses[answers] for answers in (ours, theirs, halved, half)]


def sections(run):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for tied in np.random.default_rng(0).integers(-2, 3, (5, 6)):
        exact = stats.wilcoxon(tied, alternative="less", zero_method="zsplit").pvalue
        run.check(np.isclose(signed_rank_test(tied).pvalue, exact), "the quick test is SciPy's")
    rows, means = [], []
    for name, *problem in GRIDS[: 1 if run.quick else None]:
        with warnings.catch_warnings(action="ignore"):
            fits, losses = compared(run, *problem)
        means.append([each.mean() for each in losses])
        rows.append([name, fits, *(f"{mean:.4f}" for mean in means[-1])])
        run.check(
            means[-1][0] <= means[-1][1] + 0.0002, f"cpe is within 0.0002 of Optuna on {name}"
        )
    rows.append(["mean", "", *(f"{mean:.4f}" for mean in np.mean(means, axis=0))])
    methods = [
        "`RaceSearchCV`",
        "`WilcoxonPruner`",
        "`HalvingGridSearchCV`",
        "cpe at half the fits",
    ]
    note = (
        f"Mean losses of {RUNS} runs, and of {HALVING_RUNS} for halving. The score is accuracy, "
        "unless another is named."
    )
    yield table("Score lost at the same number of fits", ["grid", "fits", *methods], rows, note)
