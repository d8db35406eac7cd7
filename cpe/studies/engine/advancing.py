"""Closing a round, and planning the next with the learner."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cpe.learners.lost import SPREADS
from cpe.studies.engine.adapter import Adapter, Step
from cpe.studies.engine.certifying import (
    certify,
    certify_by_bound,
    current_bound,
    is_overtaken,
    plan_ending,
)
from cpe.studies.engine.engine import Engine, Trace
from cpe.studies.engine.rounds import RoundPlan

_MOST_RESTARTS = 5
"""If so many learners in a row end on an answer that is overtaken, with no pull, none is given."""

_TRACE_GROWTH = 1.25


def advance(engine: Engine) -> None:
    """Close the complete round, and open the next."""
    plan, calls = engine.open_round.plan, engine.settings.oracle.calls
    first = plan.first + plan.size
    # A learner that raises or is interrupted is in no known state, so it is not kept.
    adapter, engine.adapter = engine.adapter, None
    step = _close(engine, engine.asked and adapter is not None, adapter)
    engine.charged += float(engine.open_round.stats.counts @ engine.prices)
    engine.rounds += engine.asked
    engine.revision += 1
    engine.asked = False
    engine.open(engine.log.empty_round(first))
    plan = _plan(engine, adapter, step, first)
    engine.edits = replace(engine.edits, restart=None)
    engine.open(plan)
    engine.oracle_calls += engine.settings.oracle.calls - calls
    if plan.size and engine.log.unserved and not _awaits_fixed_arms(engine):
        certify_by_bound(engine)
    if (pulls := first - 1) > engine.trace.last * _TRACE_GROWTH:
        points, bound = engine.trace.points, None if engine.finished else current_bound(engine)[1]
        engine.trace = Trace(points if bound is None else (*points, (pulls, bound)), pulls)


def _plan(engine: Engine, adapter: Adapter | None, step: Step, first: int) -> RoundPlan:
    """Step the learner, and serve it from history, until it needs fresh pulls or ends."""
    (told, absorbed), asked, restarts = step, None, 0
    adapter = None if engine.revised() else adapter
    if adapter is not None and _lost_too_much_since_its_answer(engine, adapter):
        adapter = None
        engine.set_evidence_aside()
    if adapter is not None and adapter.tolerances != engine.settings.tolerances:
        adapter = adapter if adapter.retarget(told, engine.settings) else None
        told = None
    if adapter is not None and not engine.finished and (adapter.steps or not engine.has_new_budget):
        asked = adapter.step(told, absorbed)
    while True:
        if adapter is None or (asked is None and engine.has_new_budget):
            untouched = first == 1 and not engine.delta_spent and not engine.rounds
            replay = untouched or engine.edits.restart == "replay"
            opening = engine.logs.begin(absorbed, replay, engine.delta_spent > 0)
            adapter, engine.allotted = engine.fresh_adapter(opening), engine.budget
            asked = adapter.step(None, opening.absorbed)
        engine.delta_spent = max(engine.delta_spent, float(adapter.learner.delta_spent))
        wanted = _with_fixed_arms(engine, asked, adapter)
        plan = engine.log.empty_round(first) if wanted is None else engine.logs.plan(first, wanted)
        if asked is not None:
            if plan.size:
                engine.adapter, engine.asked, engine.finished = adapter, True, False
                return plan
            asked = adapter.step(*_close(engine, True, adapter))
            continue
        if engine.revised(True, adapter.learner.certified):
            adapter = None
            continue
        answer = adapter.proven(engine.totals().trusted) if adapter.learner.certified else None
        if answer is None or not is_overtaken(engine, adapter, answer):
            break
        if (restarts := restarts + 1) > _MOST_RESTARTS:
            adapter.learner.certified, answer = False, None
            break
        adapter = None
        engine.set_evidence_aside()
    # Any check of the data may delay the end. That costs pulls, and no part of delta.
    check = plan_ending(engine, adapter, answer)
    if answer is not None and not check.size:
        certify(engine, answer)
    engine.adapter, engine.finished = adapter, not check.size
    return check if check.size else plan


def _close(engine: Engine, asked: bool, adapter: Adapter | None) -> Step:
    if asked and adapter is not None and engine.log.refund:
        adapter.learner.refund(engine.log.refund)
    return engine.logs.close(asked)


def _lost_too_much_since_its_answer(engine: Engine, adapter: Adapter) -> bool:
    """Whether the pulls of a check have shown frequent losses of values that have no range."""
    settings, checked = engine.settings, adapter.learner.certified and not engine.finished
    if not (checked and engine.log.lost and settings.failures == "unknown"):
        return False
    rules, seen = map(settings.losses_of, settings.deciding), engine.totals().trusted
    if seen.lost is None or all(rule.middle is not None or rule.noise.quantile for rule in rules):
        return False
    return bool((SPREADS * seen.lost > seen.counts)[settings.oracle.shown].any())


def _with_fixed_arms(engine: Engine, asked: Any, adapter: Adapter) -> Any:
    """Add pulls of the arms that are in every decision, until they have a value."""
    if not engine.unseen_fixed_arms().any():
        return asked
    left = engine.budget_left
    set_aside = adapter.steps == 1 and (adapter.problem.budget or 0) < left
    if not (set_aside or engine.settings.goal == "confidence"):
        return asked
    pulls = engine.fixed_arm_pulls(left)
    return pulls if asked is None else asked + pulls


def _awaits_fixed_arms(engine: Engine) -> bool:
    unseen = engine.unseen_fixed_arms()
    return bool(unseen.any() and engine.limit and engine.open_round.plan.counts[unseen].any())
