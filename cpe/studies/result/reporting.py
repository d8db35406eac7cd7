"""Turning an engine's state into a `Result`, in the user's labels and units."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from cpe.arrays import Floats, Mask
from cpe.labels import ByArm, Decision
from cpe.learners.base import Learner
from cpe.stats import Stats
from cpe.studies.engine.concerns import remarks
from cpe.studies.engine.machine import Engine
from cpe.studies.result import Points, Result, Status
from cpe.studies.settings import Settings, learner_name


def report(engine: Engine, study: Any, concerns: dict[str, str]) -> Result:
    """Describe an engine on which nothing is due."""
    settings, oracle, account = engine.settings, engine.settings.oracle, engine.account()
    adapter, every, pulls = engine.adapter or engine.stand_in(), account.every, account.pulls
    seen, trusted = adapter.view(every), adapter.view(account.trusted)
    # The lazy parts are computed later, when the study's learner may have moved on.
    learner, earlier = copy.copy(adapter.learner), engine.trace.points
    decision = engine.answer
    if decision is None and (seen.counts.any() if settings.whole else seen.counts.all()):
        decision = learner.best(seen)
    certified = engine.answer is not None

    gap_bound = None if settings.noise is None else math.inf
    if not oracle.size:
        decision, gap_bound = np.zeros(0, bool), 0.0
    elif decision is not None and settings.noise is not None:
        gap_bound = float(learner.gap_bound(decision, trusted))
        gap_bound = min(gap_bound, settings.tolerance) if certified else gap_bound

    def doubts() -> Decision | None:
        if certified or gap_bound is None:
            return frozenset() if certified else None
        if decision is None:
            return frozenset(oracle.arms)
        return oracle.arms.labels(learner.in_doubt(decision, trusted))

    def points() -> Points:
        before = [point for point in earlier if point[0] < pulls]
        last = [] if gap_bound is None else [(pulls, gap_bound)]
        return tuple(point for point in before + last if math.isfinite(point[1]))

    status: Status = "running" if not engine.done else "certified" if certified else "budget_spent"
    ended = certified or engine.finished or engine.adapter is None
    forecast = None if ended else learner.forecast()
    estimated = settings.noise is not None and settings.noise.approximate
    lists = settings.lists
    return Result(
        space=settings.space,
        best=None if decision is None else settings.arms.labels(oracle.whole(decision)),
        value=None if decision is None else _value(settings, learner, decision, every, seen),
        status=status,
        gap_bound=gap_bound,
        pulls=pulls,
        imported=account.imported,
        spent=account.spent if settings.priced else pulls,
        budget=engine.budget,
        counts=ByArm(settings.arms, every.counts),
        means=ByArm(settings.arms, _means(settings, learner, every, seen)),
        rounds=engine.rounds + (engine.asked and engine.inbox.told > 0),
        oracle_calls=engine.oracle_calls,
        forecast=None if forecast is None else int(forecast),
        approximate=bool(oracle.size) and (estimated or settings.learner.approximate),
        notes=(*learner.notes(), *remarks(engine, every), *concerns.values()),
        algorithm=learner_name(settings.learner),
        goal=settings.goal,
        delta=settings.delta,
        tolerance=settings.tolerance,
        minimize=settings.minimize,
        study=study,
        _find_doubts=doubts,
        _find_trace=points,
        concerns=tuple(concerns),
        feedback="arm" if lists else settings.feedback,
        scope=None if lists is None else "population" if lists.sample else "list",
        table_size=None if lists is None else _finite(float(lists.sizes[lists.of_arm].sum())),
    )


def _finite(size: float) -> int | None:
    return int(size) if math.isfinite(size) else None


def _means(settings: Settings, learner: Learner, every: Stats, seen: Stats) -> Floats:
    """Return each arm's mean as measured, or for totals as far as they identify it."""
    if settings.feedback != "total":
        return np.where(every.counts > 0, every.means, np.nan)
    means, shown = np.full(len(settings.arms), np.nan), settings.oracle.shown
    if seen.counts.any():
        scores = np.where(learner.identified(seen), learner.estimates(seen), np.nan)
        means[shown] = settings.objective[shown].means(scores)
    return means


def _value(
    settings: Settings, learner: Learner, decision: Mask, every: Stats, seen: Stats
) -> float | None:
    whole = settings.oracle.whole(decision)
    if settings.feedback == "total":
        value = learner.value(decision, seen) if seen.counts.any() else math.nan
        return settings.objective.sign * value if math.isfinite(value) else None
    return settings.objective.value(whole, every.means) if every.counts[whole].all() else None
