"""Many seeded runs of several learners on one problem, here or on other processes."""

from __future__ import annotations

import inspect
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cpe.arguments import checked_seed
from cpe.data.sources import Source
from cpe.errors import DataWarning, InputError
from cpe.extras import require
from cpe.labels import name_some
from cpe.learners.base import Goal, Learner
from cpe.space import DecisionSpace
from cpe.studies.comparison.truth import Truth
from cpe.studies.comparison_report import SWEPT, Comparison, Trial, summarise
from cpe.studies.exploring import explore
from cpe.studies.settings import choose_learner, configure, learner_name
from cpe.studies.study import Study

_SETTINGS = ("noise", "minimize", *SWEPT, "costs")
_MEASURED = ("status", "notes", "best", "pulls", "spent", "rounds", "oracle_calls")


@dataclass(frozen=True)
class _Entry:
    """One row to be: a learner, its arguments for `explore`, and the settings that name it."""

    label: str
    arguments: dict[str, Any]
    setting: dict[str, Any]


def compare(
    space: DecisionSpace,
    source: Any,
    algorithms: Any,
    *,
    runs: int = 100,
    seed: int | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Run each learner many times with `cpe.explore`, and judge the answers by the true means.

    Apart from the timings, the outcome depends only on the seed, for any number of workers.
    A run that raises an error counts as failed, and the others go on.

    Args:
        space: The feasible decisions.
        source: A `Simulator`, a `Replay`, or any measure with a mapping `means` by arm.
        algorithms: A list of learners' names, classes or instances, or a mapping of labels
            to them.
        runs: The number of runs of each learner at each setting.
        seed: Seeds all runs. Each learner and setting gets the same seeds.
        jobs: The number of joblib workers, with -1 for all cores. The default follows an
            enclosing `joblib.parallel_config`, and otherwise runs in this process.
        progress: Whether to show a bar. The default is on a terminal only.
        **settings: `noise`, `minimize`, `delta`, `tolerance`, `budget` and `costs`, as in
            `cpe.Study`. A list of budgets, deltas or tolerances gives a row for each.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=1)
        >>> comparison = compare(space, source, ["uniform", "csar"], runs=10, seed=0, budget=300)
        >>> [(row.algorithm, row.errors) for row in comparison.rows]
        [('uniform', 0), ('csar', 0)]
    """
    if not (isinstance(runs, int | np.integer) and runs >= 1):
        raise InputError(f"runs must be a whole number of at least 1; got {runs!r}")
    seed = checked_seed(seed)
    seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
    # 53 bits survive a JSON reader or a spreadsheet that only has floats.
    seeds = (np.random.SeedSequence(seed).generate_state(runs, np.uint64) >> 11).tolist()
    points = _sweep(settings)
    entries = _entries(space, algorithms, points)
    truth = Truth(configure(space, **entries[0].arguments), source)

    tasks = list(product(entries, seeds))
    calls = [partial(_run, space, source, entry.arguments, each) for entry, each in tasks]
    # The data's warnings come back in each run's notes.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        outcomes = _shown(_execute(calls, jobs, hasattr(source, "reseeded")), len(calls), progress)
        trials = [
            _judge(entry, each, outcome, truth)
            for (entry, each), outcome in zip(tasks, outcomes, strict=True)
        ]

    rows = []
    for at, entry in enumerate(entries):
        floor = entry.setting["delta"] and truth.least_pulls(entry.setting["delta"])
        rows.append(summarise(trials[at * runs : (at + 1) * runs], floor))
    notes = [*truth.notes, *_examples(trials)]
    if any(row.ratio is not None and row.tolerance for row in rows):
        notes.append("The lower bound is for a tolerance of 0, so a ratio may be below 1.")
    return Comparison(tuple(rows), tuple(trials), seed, tuple(notes))


def _sweep(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the settings for each combination of the listed values."""
    if unknown := [name for name in settings if name not in _SETTINGS]:
        raise InputError(f"compare has no setting {name_some(unknown)}; use {', '.join(_SETTINGS)}")
    axes = {}
    for name in SWEPT:
        given = settings.get(name)
        axes[name] = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if not axes[name] or (len(axes[name]) > 1 and any(value is None for value in axes[name])):
            raise InputError(f"{name} must be a number or a list of numbers; got {given!r}")
    return [{**settings, **dict(zip(axes, at, strict=True))} for at in product(*axes.values())]


def _entries(space: DecisionSpace, algorithms: Any, points: list[dict[str, Any]]) -> list[_Entry]:
    """Pair the learners with the settings, and raise now what every run of a pair would."""
    checked = [configure(space, **point) for point in points]
    entries = []
    for label, learner in _labelled(algorithms, checked[0].goal).items():
        for point, settings in zip(points, checked, strict=True):
            Study(space, algorithm=learner, **point)
            delta = settings.delta if settings.goal == "confidence" else None
            setting = {"budget": settings.budget, "delta": delta, "tolerance": settings.tolerance}
            entries.append(_Entry(label, {**point, "algorithm": learner}, setting))
    return entries


def _labelled(algorithms: Any, goal: Goal) -> dict[str, Learner]:
    """Build the learners here, since a worker may not know a name that was registered by hand."""
    if isinstance(algorithms, Mapping):
        learners = {str(label): choose_learner(each, goal) for label, each in algorithms.items()}
    else:
        several = isinstance(algorithms, Iterable) and not isinstance(algorithms, str)
        learners = {}
        for algorithm in algorithms if several else [algorithms]:
            learner = choose_learner(algorithm, goal)
            label = algorithm if isinstance(algorithm, str) else _label(learner)
            if label in learners:
                raise InputError(
                    f"two algorithms are named {label!r}; label them, as in "
                    "{'first': ..., 'second': ...}"
                )
            learners[label] = learner
    if not learners:
        raise InputError("algorithms is empty; give at least one, as in ['verify', 'clucb']")
    return learners


def _label(learner: Learner) -> str:
    """Return a learner's name, with the options that are not at their defaults."""
    parameters = inspect.signature(type(learner)).parameters
    changed = [
        f"{name}={value!r}"
        for name, value in learner.options().items()
        if not np.array_equal(value, parameters[name].default)
    ]
    return learner_name(learner) + (f"({', '.join(changed)})" if changed else "")


def _run(space: DecisionSpace, source: Any, arguments: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return what is measured of one run. It is plain data, since it leaves a worker."""
    began = time.perf_counter()
    try:
        if not isinstance(source, Source) and hasattr(source, "reseeded"):
            source = source.reseeded(seed)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            result = explore(space, source, seed=seed, progress=False, **arguments)
    except Exception as error:
        return {"status": "failed", "notes": (f"{type(error).__name__}: {error}",)}
    seconds = time.perf_counter() - began
    return {"seconds": seconds, **{name: getattr(result, name) for name in _MEASURED}}


def _execute(calls: list[Any], jobs: int | None, may_copy: bool) -> Iterator[dict[str, Any]]:
    """Return the outcomes lazily, in order."""
    if jobs is not None and not (isinstance(jobs, int | np.integer) and jobs != 0):
        raise InputError(f"jobs must be a number of workers, or -1 for all cores; got {jobs!r}")
    # Only a caller who has imported joblib can have chosen a back end.
    configured = "joblib" in sys.modules and may_copy
    if jobs == 1 or (jobs is None and not configured):
        return (call() for call in calls)
    if not may_copy:
        raise InputError(
            "copies of this source on several workers could repeat the same draws; give it a "
            "method reseeded(seed) that returns a fresh copy, or pass jobs=1"
        )
    joblib = require("joblib", "parallel")
    workers = joblib.Parallel(n_jobs=jobs, return_as="generator", max_nbytes=None)
    outcomes: Iterator[dict[str, Any]] = workers(joblib.delayed(call)() for call in calls)
    return outcomes


def _shown(outcomes: Iterable[Any], total: int, wanted: bool | None) -> Iterable[Any]:
    if wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty()):
        from tqdm.auto import tqdm

        outcomes = tqdm(outcomes, total=total, unit=" runs", leave=False)
    return outcomes


def _judge(entry: _Entry, seed: int, outcome: dict[str, Any], truth: Truth) -> Trial:
    if outcome["status"] != "failed":
        best = outcome.pop("best")
        outcome |= {"gap": truth.gap(best), "wrong": truth.wrong(best, entry.setting["tolerance"])}
    return Trial(algorithm=entry.label, seed=seed, **entry.setting, **outcome)


def _examples(trials: list[Trial]) -> Iterator[str]:
    """Yield a sentence on each learner's failed runs, and one on its runs with notes."""
    noted: dict[tuple[str, str], list[Trial]] = {}
    for trial in (trial for trial in trials if trial.notes):
        what = "failed" if trial.status == "failed" else "had a note"
        noted.setdefault((trial.algorithm, what), []).append(trial)
    for (label, what), (first, *others) in noted.items():
        count = f"{1 + len(others):,} runs" if others else "1 run"
        yield f"{label}: {count} {what}, first at seed {first.seed}: {first.notes[0]}"
