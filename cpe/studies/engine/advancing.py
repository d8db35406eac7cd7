"""Closing a round, and planning the next with the learner."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cpe.learners.lost import SPREADS
from cpe.studies.engine.adapter import Adapter, Step
from cpe.studies.engine.certifying import certify, certify_by_bound, current_bound, plan_ending
from cpe.studies.engine.edits import TOKEN_SHARE
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.overtaking import is_overtaken
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.starting import fixed_arm_pulls

_MOST_RESTARTS = 5
"""If so many learners in a row end on an answer that is overtaken, with no pull, none is given."""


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
    engine.trace = engine.trace.noted(
        first - 1, lambda: None if engine.finished else current_bound(engine)[1]
    )


def _plan(engine: Engine, adapter: Adapter | None, step: Step, first: int) -> RoundPlan:
    """Step the learner, and serve it from history, until it needs fresh pulls or ends."""
    (told, absorbed), asked, restarts = step, None, 0
    adapter = None if engine.revised() else adapter
    if adapter is not None and _lost_too_much_since_its_answer(engine, adapter):
        adapter = None
        _set_the_evidence_aside(engine)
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
        if asked is None and engine.revised(True, adapter.learner.certified):
            adapter = None
        elif asked is None and _ends_overtaken(engine, adapter):
            if (restarts := restarts + 1) > _MOST_RESTARTS:
                adapter.learner.certified = False
                break
            adapter = None
            _set_the_evidence_aside(engine)
        elif asked is None or plan.size:
            break
        else:
            asked = adapter.step(*_close(engine, True, adapter))
    if asked is None and (check := plan_ending(engine, adapter)).size:
        # Any check of the data may delay the end. That costs pulls, and no part of delta.
        engine.adapter, engine.finished = adapter, False
        return check
    if asked is None and adapter.learner.certified:
        certify(engine, adapter.proven(engine.totals().trusted))
    engine.adapter, engine.asked, engine.finished = adapter, asked is not None, asked is None
    return plan


def _set_the_evidence_aside(engine: Engine) -> None:
    """Let the next learner only plan and bound with the values so far."""
    engine.edits = replace(engine.edits, restart="absorb")
    engine.delta_spent = max(engine.delta_spent, TOKEN_SHARE)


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


def _ends_overtaken(engine: Engine, adapter: Adapter) -> bool:
    certified = bool(adapter.learner.certified)
    return certified and is_overtaken(engine, adapter.proven(engine.totals().trusted), adapter)


def _with_fixed_arms(engine: Engine, asked: Any, adapter: Adapter) -> Any:
    """Add pulls of the arms that are in every decision, until they have a value."""
    if not engine.unseen_fixed_arms().any():
        return asked
    left = engine.budget_left
    set_aside = adapter.steps == 1 and (adapter.problem.budget or 0) < left
    if not (set_aside or engine.settings.goal == "confidence"):
        return asked
    pulls = fixed_arm_pulls(engine.settings, engine.unseen_fixed_arms(), left)
    return pulls if asked is None else asked + pulls


def _awaits_fixed_arms(engine: Engine) -> bool:
    unseen = engine.unseen_fixed_arms()
    return bool(unseen.any() and engine.limit and engine.open_round.plan.counts[unseen].any())
