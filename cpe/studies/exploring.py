"""The two calls that need no `Study` in hand: search with a function, or judge old data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cpe.noise import Noise
from cpe.space import DecisionSpace
from cpe.studies.dispatch.session import Session
from cpe.studies.engine.adapter import Idle
from cpe.studies.engine.concerns import concerns
from cpe.studies.engine.machine import Engine
from cpe.studies.result import Result
from cpe.studies.result.reporting import report
from cpe.studies.settings import configure
from cpe.studies.storage.memory import MemoryStore
from cpe.studies.study import Study


def explore(
    space: DecisionSpace,
    measure: Any,
    *,
    noise: Noise | None = None,
    minimize: bool = False,
    delta: float | None = None,
    tolerance: float | None = None,
    budget: float | None = None,
    costs: Any = None,
    algorithm: Any = None,
    seed: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Result:
    """Find the best decision of a space by measuring its arms.

    `budget` alone asks for the best answer at that price. Otherwise the search goes on until
    the answer is within `tolerance` of the best total with probability 1 - `delta`, and `budget`
    is a cap. So that ties end, with no budget it stops after 10^5 pulls of a function, or 10^8
    of a sampler. `result.study` can go on from there.

    `Study` describes the settings, and `Study.run` the arguments `measure`, `executor` and
    `progress`.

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
    study = Study(
        space,
        noise=noise,
        minimize=minimize,
        delta=delta,
        tolerance=tolerance,
        budget=budget,
        costs=costs,
        algorithm=algorithm,
        seed=seed,
    )
    result = study.run(measure, executor=executor, progress=progress)
    return replace(result, status="budget_spent") if result.status == "running" else result


def assess(
    space: DecisionSpace,
    history: Any,
    *,
    noise: Noise | None = None,
    minimize: bool = False,
    delta: float = 0.05,
    tolerance: float = 0.0,
) -> Result:
    """Return the best decision and its gap bound from earlier measurements alone.

    The status is "certified" if the bound is within the tolerance, and otherwise
    "budget_spent". `Study` describes the settings, and `Study.add_history` the history.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> history = {"a": [9.8, 10.1, 10.0], "b": [7.2, 6.9]}
        >>> result = assess(space, history, noise=cpe.Gaussian(0.2))
        >>> result.best, result.gap_bound
        (frozenset({'a'}), 0.0)
    """
    settings = configure(
        space, noise=noise, minimize=minimize, delta=delta, tolerance=tolerance, algorithm=Idle
    )
    session = Session(MemoryStore(Engine(settings)))
    session.add_history(history)
    with session.reading() as engine:
        engine.set_budget(0)
        found = concerns(engine)
        result = report(engine, None, list(found.values()))
    session.warn(found)
    return replace(result, algorithm="history", budget=None)
