"""Giving a certificate, and the pulls that the checks and `precision` want before it."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints
from cpe.questions import Answer
from cpe.spaces.crosscheck import cross_check
from cpe.studies.engine.adapter import Adapter, answer_of
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.overtaking import is_overtaken
from cpe.studies.engine.rounds import RoundPlan


def certify_by_bound(engine: Engine) -> None:
    """Certify the answer if its gap bound, which holds at all times, is small enough."""
    best, bound = current_bound(engine) if engine.settings.goal == "confidence" else (None, None)
    enough = best is not None and bound is not None and bound <= engine.settings.tolerance
    if best is None or not enough or is_overtaken(engine, best):
        return
    if engine.plan_check(certified=True).size:
        return
    if not _narrowing(engine, engine.adapter or engine.stand_in(), best).any():
        certify(engine, best)


def certify(engine: Engine, answer: Answer) -> None:
    """Check the space's shortcuts, and take the answer. Every certificate ends here."""
    settings, oracle = engine.settings, engine.settings.oracle
    means = settings.objective.scores(engine.totals().every.means)[oracle.shown]
    for best in answer.decisions[:1]:
        cross_check(oracle, means, best)
    engine.answer = answer_of(
        map(oracle.whole, answer.decisions), len(oracle.shown), answer.verdict
    )


def current_bound(engine: Engine) -> tuple[Answer | None, float | None]:
    """Return the learner's answer as things stand, and its gap bound, if there are any."""
    if engine.settings.noise is None or not engine.settings.oracle.size:
        return None, None
    return (engine.adapter or engine.stand_in()).bound(engine.totals().trusted)


def plan_ending(engine: Engine, adapter: Adapter) -> RoundPlan:
    """Return the pulls that must come before the end: the checks', and then `precision`'s."""
    plan = engine.plan_check(certified := adapter.learner.certified)
    if plan.size or not certified or engine.settings.precision is None:
        return plan
    answer = adapter.proven(engine.totals().trusted)
    pulls, arms = _narrowing(engine, adapter, answer), engine.settings.oracle.whole
    return engine.logs.plan_more(arms(answer.decisions[0]), pulls) if pulls.any() else plan


def _narrowing(engine: Engine, adapter: Adapter, answer: Answer) -> Ints:
    """Return the pulls of each arm that `precision` wants next."""
    settings = engine.settings
    alarms = engine.log.alarms(engine.open_round).values() if settings.precision else ()
    if settings.precision is None or any(arms[settings.oracle.shown].any() for arms in alarms):
        return np.zeros(len(settings.arms), np.int64)
    estimates = engine.estimates(adapter)
    return estimates.narrowing(answer.decisions[0], settings.precision, settings.costs)
