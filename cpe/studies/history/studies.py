"""One study's values as the history of another, which may have other arms or cases."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.requests import as_measurements, require_cases
from cpe.studies.engine.rows import IMPORTED, IN_ORDER, NO_CASE, UNORDERED, Rows
from cpe.studies.history.forms import History, admitted, read_history, unknown_cells


def carried(new: Engine, old: Engine, rows: Rows) -> History:
    """Return what `new` can use of `old`, given all its rows in the order of their pulls."""
    settings = new.settings
    if old.settings.feedback != settings.feedback:
        raise InputError(
            f"the earlier study measured {old.settings.feedback!r}, and this one measures "
            f"{settings.feedback!r}; give both the same feedback, and cases to both or neither"
        )
    rows = rows.only((rows.pulls == IMPORTED) | (np.diff(rows.pulls, prepend=0) > 0))
    rows = rows if settings.lists else rows.only(_before_any_gap(old, rows))
    ours = settings.arms.positions
    if settings.whole:
        pairs = [each[1:] for each in as_measurements(old, rows) if ours.keys() >= each.arm]
        return read_history(new, pairs)
    arm_of = np.array([ours.get(arm, -1) for arm in old.settings.arms])
    rows = rows.only(arm_of[rows.targets] >= 0)
    arms = arm_of[rows.targets]
    if settings.lists:
        return History(_of_cases(new, old, rows, arms))
    usual = IN_ORDER if settings.learner.serves_history else NO_CASE
    orders = np.where(rows.cases == UNORDERED, UNORDERED, usual)
    summary = Stats.empty(len(ours))
    for entry in old.edits.summaries:
        places = arm_of[entry["arms"]]
        summary += Stats.restored(entry)[places >= 0].spread(places[places >= 0], len(ours))
    return History(admitted(new, arms, orders, rows.values), summary if summary.pulls else None)


def _of_cases(new: Engine, old: Engine, rows: Rows, arms: Ints) -> Rows:
    require_cases(old)
    require_cases(new)
    lists, theirs = new.settings.lists, old.settings.lists
    assert lists is not None and theirs is not None
    cases = np.full(rows.size, -1)
    pairs = theirs.of_arm[rows.targets] * len(lists.items) + lists.of_arm[arms]
    for pair in np.unique(pairs).tolist():
        source, number = divmod(pair, len(lists.items))
        cases[pairs == pair] = lists.matched(
            number, theirs.items[source], rows.cases[pairs == pair]
        )
    if rows.size and (cases < 0).all():
        raise InputError("the earlier study has none of this one's cases; give both the same list")
    # Of two values of a cell, the one that was asked for comes later, and wins.
    latest = np.flatnonzero(cases >= 0)[::-1]
    kept = np.sort(latest[np.unique([arms[latest], cases[latest]], True, axis=1)[1]])
    return unknown_cells(new, admitted(new, arms[kept], cases[kept], rows.values[kept]))


def _before_any_gap(engine: Engine, rows: Rows) -> Mask:
    """Return the rows that have not overtaken a request of their arm, which would favour speed."""
    plan, last = engine.open_round.plan, int(rows.pulls.max(initial=0))
    asked = plan.requests(np.arange(max(last - plan.first, 0)))
    out = asked.only(engine.open_round.lacks(asked.pulls))
    gaps = np.full(len(engine.log.prices), last + 1)
    np.minimum.at(gaps, out.targets, out.pulls)
    if engine.settings.dropped:  # Their requests were given up, and left holes among the pulls.
        hole = np.setdiff1d(np.arange(1, last + 2), rows.pulls)[0]
        gaps[engine.is_dropped(np.arange(len(gaps)))] = hole
    return np.asarray(rows.pulls < gaps[rows.targets])
