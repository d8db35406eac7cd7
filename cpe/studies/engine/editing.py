"""Changing a study that is under way, without breaking its guarantee."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.studies.engine import handout
from cpe.studies.engine.certifying import certify_by_bound, is_overtaken
from cpe.studies.engine.edits import Restart
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback import Opening
from cpe.studies.settings import check_inquiry
from cpe.studies.state import State

_TOO_LATE = (
    "a study in memory can only change failures while it has all its values, and this one has "
    "grown past that; give failures= from the start, or path= to keep every value"
)


def set_tolerance(engine: Engine, tolerance: float | dict[str, float]) -> None:
    """Aim at another tolerance, from the next round on, or certify at once if a bound can."""
    before, settings = engine.settings.tolerances, replace(engine.settings, tolerances=tolerance)
    check_inquiry(settings)
    tighter = any(
        settings.tolerance_of(m) < engine.settings.tolerance_of(m) for m in settings.deciding
    )
    engine.settings = settings
    note(engine, "tolerance", old=before, new=tolerance)
    _edit(engine, tolerance=tolerance, restart=engine.edits.restart and "absorb")
    # Lost values may have ended the search, and may not stand in the way of this tolerance.
    stuck = engine.log.lost and engine.answer is None
    if (tighter or stuck) and engine.settings.oracle.size:
        engine.answer, engine.finished = None, False
    if engine.answer is None:
        certify_by_bound(engine)


def set_failures(state: State, failures: str) -> None:
    """Treat lost values in another way. If there are some, all values are counted again."""
    engine = state.engine
    if failures == engine.settings.failures:
        return
    if engine.log.lost and not state.store.has_all_values:
        raise InputError(_TOO_LATE)
    note(engine, "failures", old=engine.settings.failures, new=failures)
    _edit(engine, failures=failures)
    engine.apply_edits()
    if engine.log.lost:
        restart(engine, "replay")
        state.recount()


def raise_budget(state: State, budget: float) -> None:
    """Set a larger budget, unless a fixed-budget learner could not use the difference."""
    engine, handed_out = state.engine, state.leases.cursor
    settings, floor, plan = engine.settings, engine.budget, engine.open_round.plan
    if floor is None:
        handed = plan.before(handed_out) if handed_out < plan.size else plan.counts
        floor = engine.charged + float(handed @ engine.prices)
    if budget < floor:
        raise InputError(f"the budget can only rise, from {floor:.15g}; got {budget:.15g}")
    # A learner that gets the earlier values one by one may need less than it would alone.
    starts_alone = settings.goal == "budget" and engine.feedback.summable
    if starts_alone and engine.allotted is not None and budget > floor:
        used = engine.charged if engine.finished or not engine.revision else engine.allotted
        try:
            engine.start_learner(budget - used, Opening())
        except InputError as error:
            raise InputError(
                f"a budget of {budget:.15g} leaves {budget - used:.15g} for a fresh learner, "
                f"which is too little: {error}"
            ) from None
    engine.set_budget(budget)


def drop(state: State, arms: Ints) -> None:
    """Go on among the decisions without some arms. A certified answer that has none stays."""
    engine, out = state.engine, handout.pending(state)
    settings, oracle = engine.settings, engine.settings.oracle
    dropped = tuple(sorted({*settings.dropped, *arms.tolist()}))
    if dropped == settings.dropped:
        return
    gone = settings.mask(dropped)
    weights, forcing = np.zeros(oracle.size), (np.zeros(oracle.size, bool), gone[oracle.shown])
    if (gone & oracle.always).any() or oracle.argmax_forced(weights, *forcing) is None:
        labels = name_some(settings.arms[arm] for arm in arms.tolist())
        raise InputError(f"no decision does without {labels}; nothing was dropped")
    if not settings.plain:
        check_inquiry(settings.without(dropped))
    answer = engine.answer
    note(engine, "drop", arms=tuple(arms.tolist()))
    _edit(engine, dropped=dropped)
    engine.apply_edits()
    restart(engine, "absorb")
    if engine.totals().every.pulls:  # They may have chosen the drop.
        stop_betting_on_the_past(engine)
    if answer is not None and not (answer.decisions & gone).any():
        engine.answer = answer
    engine.cancel_dropped()
    handout.remember(state, out.only(~engine.open_round.lacks(out.pulls)))


def leave_out(engine: Engine, count: int) -> None:
    """Allow for arms that history had and the study lacks, as if they had been dropped."""
    if count > engine.edits.left_out:
        _edit(engine, left_out=count)
        restart(engine, "absorb")
        stop_betting_on_the_past(engine)


def amend(engine: Engine, row: Rows) -> bool:
    """Give a pull another value, and return True, if no learner has been told the first."""
    _edit(engine)
    return engine.answer is None and engine.logs.amend(row)


def note(engine: Engine, kind: str, **detail: Any) -> None:
    """Add to the record of changes."""
    engine.edits = engine.edits.noted(kind, **detail)
    _edit(engine, late=engine.edits.late + (kind == "late"))


def restart(engine: Engine, how: Restart) -> None:
    """As `Engine.restart`, and count it as an edit.

    A replay is only valid for a search whose aim was fixed before its values were seen.
    """
    engine.restart(how if engine.log.can_replay and engine.edits.allow_replay else "absorb")
    _edit(engine)


def stop_betting_on_the_past(engine: Engine) -> None:
    """Let no learner take the values so far for fresh ones, since a choice has depended on them."""
    if engine.settings.goal == "confidence":
        engine.set_evidence_aside()
        _edit(engine)


def rewind(engine: Engine) -> None:
    """Forget a first round that was planned with no value in sight and has not gone out."""
    engine.adapter, engine.asked, engine.delta_spent = None, False, 0.0
    engine.open(engine.log.empty_round(1))
    for log in engine.logs.each:
        log.rewind()
    _edit(engine, restart="absorb")


def mark_random(engine: Engine, random: bool) -> None:
    """Hear whether what the next history measured was picked at random."""
    if engine.log.mark_random(random, engine.open_round):
        engine.logs.share_ordering()
        _edit(engine)


def revise(engine: Engine) -> None:
    """Withdraw any certificate if new history contradicts it, or the learner's reading of it."""
    if engine.revised():
        _edit(engine)
    elif (answer := engine.answer) is not None:
        answer = replace(answer, decisions=answer.decisions[:, engine.settings.oracle.shown])
        if not engine.settings.plain and engine.finished and engine.adapter:
            answer = engine.adapter.proven(engine.totals().trusted)  # It has the claims.
        if is_overtaken(engine, engine.stand_in(), answer):
            stop_betting_on_the_past(engine)


def _edit(engine: Engine, **changes: Any) -> None:
    engine.edits = replace(engine.edits, count=engine.edits.count + 1, **changes)
