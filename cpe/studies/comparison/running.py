"""Many seeded runs of several learners and problems, here or on other processes."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cpe.core.arguments import checked_count, checked_seed
from cpe.core.errors import DataWarning, InputError
from cpe.core.extras import require
from cpe.core.labels import name_some
from cpe.data.sources import Source
from cpe.spaces.base import DecisionSpace
from cpe.studies.comparison.entries import Entry, plan
from cpe.studies.comparison.report import Comparison, Trial, summarise
from cpe.studies.exploring import explore
from cpe.studies.run.progress import shows_bar

_MEASURED = ("status", "notes", "best", "_claimed", "pulls", "spent", "rounds", "oracle_calls")


def compare(
    space: Any,
    source: Any = None,
    algorithms: Any = None,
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
        space: The feasible decisions, or a problem of `cpe.problems`, or a mapping of names to
            problems. There, a problem may also be a dict with its own "space", "source" and
            settings.
        source: A `Simulator`, a `Replay`, a table of scores, or any measure with a mapping
            `means` by arm. For `cpe.problems`, a function from the means to one. Left out, it
            draws by the Gaussian `noise`, and the algorithms may come second.
        algorithms: A list of learners' names, classes or instances, or a mapping of labels
            to them.
        runs: The number of runs of each learner at each setting.
        seed: Seeds all runs. Each learner and setting gets the same seeds.
        jobs: The number of joblib workers, with -1 for all cores. The default follows an
            enclosing `joblib.parallel_config`, and otherwise runs in this process.
        progress: Whether to show a bar. The default is on a terminal only.
        **settings: The settings of a search, as in `cpe.explore`: `noise`, `delta`, `question`,
            `limits` and the others. A list of budgets, deltas or tolerances gives a row for each.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=1)
        >>> comparison = compare(space, source, ["uniform", "csar"], runs=10, seed=0, budget=300)
        >>> [(row.algorithm, row.errors) for row in comparison.rows]
        [('uniform', 0), ('csar', 0)]
        >>> named = {"small": cpe.problems.multi_bandit(1), "large": cpe.problems.multi_bandit(3)}
        >>> comparison = compare(named, ["verify"], runs=3, seed=0, noise=cpe.Gaussian(0.1))
        >>> [(row.problem, row.errors) for row in comparison.rows]
        [('small', 0), ('large', 0)]
    """
    runs = checked_count("runs", runs, 1)
    seed = checked_seed(seed)
    seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
    # 53 bits survive a JSON reader or a spreadsheet that only has floats.
    seeds = (np.random.SeedSequence(seed).generate_state(runs, np.uint64) >> 11).tolist()
    entries = plan(space, source, algorithms, settings)

    tasks = list(product(entries, seeds))
    calls = [partial(_run, one.space, one.source, one.arguments, each) for one, each in tasks]
    may_copy = all(hasattr(entry.source, "reseeded") for entry in entries)
    # The data's warnings come back in each run's notes.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        outcomes = _execute(calls, jobs, may_copy)
        if shows_bar(progress):
            from tqdm.auto import tqdm

            outcomes = tqdm(outcomes, total=len(calls), unit=" runs", leave=False)
        trials = [_judge(one, each, end) for (one, each), end in zip(tasks, outcomes, strict=True)]

    rows = []
    for at, entry in enumerate(entries):
        delta, tolerance = entry.names["delta"], entry.names["tolerance"]
        floor = delta and entry.truth.least_pulls(delta, tolerance)
        rows.append(summarise(trials[at * runs : (at + 1) * runs], floor))
    notes = [*_caveats(entries), *_examples(trials)]
    return Comparison(tuple(rows), tuple(trials), seed, tuple(notes))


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


def _execute(calls: list[Any], jobs: int | None, may_copy: bool) -> Iterable[dict[str, Any]]:
    """Return the outcomes in order, and as they come if the back end can do that."""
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
    lazy = joblib.parallel.get_active_backend()[0].supports_return_generator
    workers = joblib.Parallel(jobs, return_as="generator" if lazy else "list", max_nbytes=None)
    outcomes: Iterable[dict[str, Any]] = workers(joblib.delayed(call)() for call in calls)
    return outcomes


def _judge(entry: Entry, seed: int, outcome: dict[str, Any]) -> Trial:
    if outcome["status"] != "failed":
        best, claimed, truth = outcome.pop("best"), outcome.pop("_claimed"), entry.truth
        if entry.settings.plain:
            outcome.update(gap=truth.gap(best), wrong=truth.wrong(best, entry.settings.tolerance))
        else:
            outcome["wrong"] = not truth.keeps_promise(claimed, entry.settings)
    return Trial(seed=seed, **entry.names, **outcome)


def _caveats(entries: list[Entry]) -> Iterator[str]:
    """Yield each note on the truth once, with its problems, and name the approximate learners."""
    problems: dict[str, dict[str | None, None]] = {}
    for entry in entries:
        for note in entry.truth.notes:
            problems.setdefault(note, {})[entry.names["problem"]] = None
    for note, names in problems.items():
        yield note if None in names else f"{name_some(names)}: {note}"
    approximate = (entry for entry in entries if entry.arguments["algorithm"].approximate)
    for label in dict.fromkeys(entry.names["algorithm"] for entry in approximate):
        yield f"{label} is approximate: its errors may exceed delta."


def _examples(trials: list[Trial]) -> Iterator[str]:
    """Yield a sentence on each learner's failed runs, and one on its other notes."""
    noted: dict[tuple[str, str], list[Trial]] = {}
    for trial in (trial for trial in trials if trial.notes):
        what = "failed" if trial.status == "failed" else "had a note"
        where = "" if trial.problem is None else f" on {trial.problem}"
        noted.setdefault((trial.algorithm + where, what), []).append(trial)
    for (label, what), (first, *others) in noted.items():
        count = f"{1 + len(others):,} runs" if others else "1 run"
        yield f"{label}: {count} {what}, first at seed {first.seed}: {first.notes[0]}"
