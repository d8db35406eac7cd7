"""The two calls that need no `Study` in hand: search with a function, or judge old data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.data.joint import JointSource
from cpe.data.scores import Scores
from cpe.noise import Bounded, Estimated
from cpe.questions import Limit, Question
from cpe.spaces.base import DecisionSpace
from cpe.studies.engine.adapter import Idle
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback import cases_of
from cpe.studies.result import Result
from cpe.studies.session import Session
from cpe.studies.settings import NOISE_NEEDED, configure, require_noise, settings_among
from cpe.studies.settings.candidates import Candidates
from cpe.studies.settings.noises import Noises
from cpe.studies.state import State
from cpe.studies.study import Study


def explore(
    space: DecisionSpace | Candidates,
    measure: Any,
    *,
    noise: Noises = None,
    minimize: bool | None = None,
    delta: float | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    precision: float | None = None,
    budget: float | None = None,
    costs: Any = None,
    algorithm: Any = None,
    seed: int | None = None,
    executor: Any = None,
    concurrency: int | None = None,
    retries: int = 0,
    progress: bool | None = None,
    cases: Any = None,
    feedback: str = "arm",
    weights: Any = None,
    offsets: Any = None,
    failures: str = "unknown",
    objective: Any = None,
    limits: Mapping[str, Limit] | None = None,
    question: Question | None = None,
) -> Result:
    """Find the best decision of a space by measuring its arms.

    `budget` alone asks for the best answer at that price. Otherwise the search goes on until
    the answer is within `tolerance` of the best total with probability 1 - `delta`, and `budget`
    is a cap. So that ties end, with no budget it stops after 10^5 pulls of a function, or 10^8
    of a sampler (2,000 an arm, if that is more). `result.study` can go on from there.

    `Study` describes the settings of the search, from `noise` on. A table of scores brings its own
    `cases`.

    Args:
        space: The feasible decisions, such as `cpe.make_space` returns. Or candidates to pick one
            of: a list, or a dict by name whose objects `measure` gets.
        measure: `measure(arm)` gives one value; with cases it is `measure(arm, case)`, and for
            whole decisions `measure(decision)`. It may be a coroutine function, or `batched`. A
            `Simulator`, a `Replay`, a table of scores, or any object with `sample(arm, n)` will
            do too.
        executor: A `concurrent.futures.Executor` or a Dask client to measure on.
        concurrency: How many calls to keep in flight. A plain function then runs on threads.
        retries: How often to try a call again that raised, before the run stops.
        progress: Whether to show a bar. The default is on a terminal only.

    Raises:
        MeasurementError: `measure` raised or gave a bad value. Like a `KeyboardInterrupt`,
            it carries the study as `.study`, with every finished value.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=2)
        >>> clicks = cpe.Simulator.bernoulli({"a": 0.7, "b": 0.2, "c": 0.6})
        >>> result = explore(space, clicks, noise=cpe.Bounded(0, 1), delta=0.01, seed=0)
        >>> result.status, sorted(result.best)
        ('certified', ['a', 'c'])
    """
    cases = cases_of(cases, feedback, measure)
    study = Study(space, **settings_among(locals()))
    result = study.run(
        measure, executor=executor, concurrency=concurrency, retries=retries, progress=progress
    )
    return replace(result, status="budget_spent") if result.status == "running" else result


def assess(
    space: DecisionSpace | Candidates,
    history: Any,
    *,
    noise: Noises = None,
    minimize: bool | None = None,
    delta: float | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    cases: Any = None,
    feedback: str = "arm",
    weights: Any = None,
    offsets: Any = None,
    failures: str = "unknown",
    objective: Any = None,
    limits: Mapping[str, Limit] | None = None,
    question: Question | None = None,
    random: bool = False,
) -> Result:
    """Return the best decision and its gap bound from earlier measurements alone.

    The status is "certified" if the bound is within the tolerance, and otherwise
    "budget_spent". `Study` describes the settings, and `Study.add_history` the history and
    `random`. A table of scores that brings its own cases is complete, so it needs no `noise`.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> history = {"a": [9.8, 10.1, 10.0], "b": [7.2, 6.9]}
        >>> result = assess(space, history, noise=cpe.Gaussian(0.2))
        >>> result.best, result.gap_bound
        (frozenset({'a'}), 0.0)
    """
    given, cases = cases, cases_of(cases, feedback, history)
    if noise is None and given is None and cases is not None:
        noise = _range_of(history, failures)
    settings = configure(space, seed=0, **settings_among(locals()))
    if not settings.feedback.summable:
        require_noise(settings, NOISE_NEEDED.partition(". For the best")[0])
    elif settings.arm_noise.quantile is None or not settings.plain:
        settings = replace(settings, learner=Idle())  # Intervals by arm are all that it takes.
    engine = Engine(settings)
    engine.set_budget(0)
    session = Session(State(engine))
    session.add_history(history, random=random)
    return replace(session.result(None), algorithm="history", budget=None)


def _range_of(table: Scores | JointSource, failures: str) -> Any:
    """Return a range that holds all of a table. No case is unseen, so it bounds nothing else."""
    if isinstance(table, JointSource):
        return {name: _range_of(each, failures) for name, each in table.metrics.items()}
    if not table.repeatable or (failures != "unrelated" and table.lost.array.any()):
        return Estimated()
    values = np.concatenate(list(table.values.values()))
    low, high = float(values.min()), float(values.max())
    margin = high - low or abs(high) or 1.0
    return Bounded(low - margin, high + margin)
