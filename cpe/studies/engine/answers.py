"""Taking values, so that none enters a certificate because of how soon it arrived.

A pull's value is that of its earliest request that is ever answered. A reissue's value only stands
in for it. If the earlier value turns up after a learner has used the stand-in, that learner's
evidence is void.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError, MeasurementError
from cpe.studies.engine import editing
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.handout import UNKNOWN, fail, resolve, with_losses
from cpe.studies.engine.leases import FIRST_RETRY
from cpe.studies.engine.rows import SUPERSEDED, Rows
from cpe.studies.state import State

_FORGOTTEN = (
    "a study in memory can only correct request {} while it has all its values, and this one has "
    "grown past that; a study with path= keeps them all"
)


def take_values(state: State, ids: Ints, answers: Any) -> MeasurementError | None:
    """Record all the values or none. A request whose answer is empty has failed.

    Returns:
        None, or the error for a refused value, to raise after the commit.
    """
    engine, rows = state.engine, resolve(state, ids)
    lacking = engine.open_round.lacks(rows.pulls)
    told = Rows.joined([]) if lacking.all() else state.store.told(ids[~lacking])
    if told.size:
        order = np.argsort(told.ids)
        repeats = np.isin(ids, told.ids)
        same = told.only(order[np.searchsorted(told.ids[order], ids[repeats])])
        rows.targets[repeats], rows.cases[repeats] = same.targets, same.cases
    if (rows.targets == UNKNOWN).any():  # A repeat of a value that a study in memory has let go.
        known = np.flatnonzero(rows.targets != UNKNOWN)
        rows, lacking, answers = rows.only(known), lacking[known], [answers[at] for at in known]
    rows, error, raw = engine.feedback.admit(engine.log, rows, answers)
    if error:
        engine.note_refusals(*raw)
        return error
    empty = rows.only(rows.losses > 0) if rows.lost is not None else None
    if empty is not None:
        rows, lacking = rows.only(rows.losses == 0)._replace(lost=None), lacking[rows.losses == 0]
    if state.leases.failed or not lacking.all():
        rows = with_losses(state, rows)
    if told.size or (rows.size > 1 and not (rows.ids[1:] > rows.ids[:-1]).all()):
        new = _first_of_each(engine, told, rows)
        rows, lacking = rows.only(new), lacking[new]
    if rows.size > 1 and rows.ids.max() >= FIRST_RETRY:
        order = np.argsort(rows.ids)
        rows, lacking = rows.only(order), lacking[order]
    state.keep(rows if lacking.all() else rows.only(lacking))
    for at in np.flatnonzero(~lacking).tolist():
        _take_late(state, rows.only([at]))
    if empty is not None:
        fail(state, empty, empty=True)
    return None


def correct(state: State, ids: Ints, answer: Any) -> None:
    """Replace one request's value. A learner that was told the wrong one starts again."""
    engine, request, old = state.engine, int(ids[0]), state.store.told(ids)
    asked = resolve(state, ids)
    if not old.size and (asked.targets[0] != UNKNOWN or state.store.has_all_values):
        raise InputError(f"request {request} has no value to correct; tell it one")
    is_closed = asked.pulls[0] < engine.open_round.plan.first
    if not old.size or (is_closed and not state.store.has_all_values):
        raise InputError(_FORGOTTEN.format(request))
    old = old._replace(pulls=asked.pulls)
    new, error, _ = engine.feedback.admit(engine.log, old, [answer])
    if error:
        raise error
    if np.isnan(new.values).any():
        raise InputError(f"request {request} can only be corrected to a value; got {answer!r:.80}")
    if not new.differs(old)[0]:
        return
    counted = state.answered(int(asked.pulls[0]))[:1] in ([], [request])
    amended = counted and editing.amend(engine, new)
    if not (amended or state.store.has_all_values):
        raise InputError(_FORGOTTEN.format(request))
    state.store.overwrite(new)
    before, after = (engine.feedback.answers(engine.log, row).item() for row in (old, new))
    if not engine.feedback.single_value:
        before, after = tuple(before.values()), tuple(after.values())
    editing.note(engine, "correct", id=request, old=before, new=after)
    if not amended:
        editing.restart(engine, "replay")
        state.recount()


def _first_of_each(engine: Engine, told: Rows, rows: Rows) -> Any:
    """Return which of `rows` are no repeat, or raise an error for a repeat with another value."""
    every = Rows.joined([told, rows])
    _, earliest, group = np.unique(every.ids, return_index=True, return_inverse=True)
    first = earliest[group]
    for at in np.flatnonzero(every.differs(every.only(first)))[:1].tolist():
        old, new = engine.feedback.answers(engine.log, every.only([first[at], at])).tolist()
        raise InputError(
            f"request {every.ids[at]} already has the value {old!r}, and cannot take {new!r} too; "
            "measure each request once, or call correct"
        )
    return (first == np.arange(every.size))[told.size :]


def _take_late(state: State, row: Rows) -> None:
    """Take the value of a request whose pull has one already, or is no longer wanted."""
    engine, request = state.engine, int(row.ids[0])
    others = state.answered(int(row.pulls[0]))
    state.store.append(row)
    if not others and engine.open_round.is_cancelled(row.pulls)[0]:
        return engine.record(row)
    if others and request < others[0]:
        used = state.store.told(np.array(others[:1]))
        if row.differs(used)[0]:
            if editing.amend(engine, row):
                row = used._replace(lost=row.lost)  # Its own losses have been counted.
            else:
                editing.note(engine, "late", id=request)
                if engine.settings.goal == "confidence":
                    editing.restart(engine, "absorb")
                    if state.store.has_all_values:
                        return state.recount()
                    for log in engine.logs.each:
                        log.exclude_from_bounds()
    return engine.record(row._replace(pulls=np.array([SUPERSEDED])))
