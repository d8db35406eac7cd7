"""Turning an engine's state into a `Result`, in the user's labels and units."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from cpe.arrays import Mask
from cpe.labels import ByArm, Decision
from cpe.stats import Stats
from cpe.studies.engine.adapter import Adapter
from cpe.studies.engine.concerns import remarks
from cpe.studies.engine.machine import Engine
from cpe.studies.result import Points, Result, Status
from cpe.studies.settings import learner_name


def report(engine: Engine, study: Any, warnings: list[str]) -> Result:
    """Describe an engine on which nothing is due."""
    settings, oracle = engine.settings, engine.settings.oracle
    adapter = engine.adapter or _stand_in(engine)
    earlier = engine.totals + engine.extra.stats
    every, unbroken = (earlier + part for part in engine.inbox.summary())
    seen, unbroken = adapter.view(every), adapter.view(unbroken)
    # The lazy parts are computed later, when the study's learner may have moved on.
    learner, trace = copy.copy(adapter.learner), engine.trace.copy()
    decision = engine.answer
    if decision is None and seen.counts.all():
        decision = learner.best(seen)
    certified = engine.answer is not None

    gap_bound = None if settings.noise is None else math.inf
    if not oracle.size:
        gap_bound = 0.0
    elif decision is not None and settings.noise is not None:
        gap_bound = float(learner.gap_bound(decision, unbroken))

    def doubts() -> Decision | None:
        if certified or gap_bound is None:
            return frozenset() if certified else None
        if decision is None:
            return frozenset(oracle.arms)
        return oracle.arms.labels(learner.in_doubt(decision, unbroken))

    def points() -> Points:
        before = [point for point in trace.settled() if point[0] < pulls]
        last = [] if gap_bound is None else [(pulls, gap_bound)]
        return tuple(point for point in before + last if math.isfinite(point[1]))

    measured = every.counts - engine.imported
    pulls = int(measured.sum())
    whole = None if decision is None else oracle.whole(decision)
    status: Status = "running" if not engine.done else "certified" if certified else "budget_spent"
    forecast = None if engine.finished or engine.adapter is None else learner.forecast()
    estimated = settings.noise is not None and settings.noise.approximate
    return Result(
        space=oracle.space,
        best=None if whole is None else settings.arms.labels(whole),
        value=_total(whole, every),
        status=status,
        gap_bound=gap_bound,
        pulls=pulls,
        imported=int(engine.imported.sum()),
        spent=float(measured @ settings.costs) if settings.priced else pulls,
        budget=engine.budget,
        counts=ByArm(settings.arms, every.counts),
        means=ByArm(settings.arms, np.where(every.counts > 0, every.means, np.nan)),
        rounds=engine.rounds + (engine.asked and engine.inbox.told > 0),
        oracle_calls=engine.oracle_calls,
        forecast=None if forecast is None else int(forecast),
        approximate=bool(oracle.size) and (estimated or settings.learner.approximate),
        notes=(*learner.notes(), *remarks(settings, every, certified), *warnings),
        algorithm=learner_name(settings.learner),
        goal=settings.goal,
        delta=settings.delta,
        tolerance=settings.tolerance,
        minimize=settings.minimize,
        study=study,
        _find_doubts=doubts,
        _find_trace=points,
    )


def _stand_in(engine: Engine) -> Adapter:
    """Return a learner that knows the values, while the study is between two learners."""
    adapter = engine.fresh_adapter()
    adapter.learner.absorb(adapter.view(engine.totals + engine.extra.stats))
    adapter.learner.certified = engine.answer is not None
    return adapter


def _total(decision: Mask | None, stats: Stats) -> float | None:
    if decision is None or not stats.counts[decision].all():
        return None
    return float(stats.means[decision].sum())
