"""One study's values as the history of another, which may have other arms."""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.data.sources import Replay
from cpe.errors import InputError
from cpe.studies.dispatch.labelled import as_measurements, require_cases
from cpe.studies.engine.machine import Engine
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.settings import Settings


def carried(old: Engine, rows: Rows, new: Settings) -> Any:
    """Return what `read_history` takes, given all of a study's values in the order of its pulls."""
    if old.settings.feedback != new.feedback:
        raise InputError(
            f"the earlier study measured {old.settings.feedback!r}, and this one measures "
            f"{new.feedback!r}; give both the same feedback, and cases to both or neither"
        )
    require_cases(old)
    rows = rows.only((rows.pulls == IMPORTED) | (np.diff(rows.pulls, prepend=0) > 0))
    rows = rows if new.lists else rows.only(_before_any_gap(old, rows))
    values, ours = as_measurements(old, rows), new.arms.positions
    if new.whole:
        return [(each.arm, each.value) for each in values if ours.keys() >= each.arm]
    if new.lists:
        # Of two values of a cell, the one that was asked for comes later, and wins.
        keys = zip(rows.targets.tolist(), rows.cases.tolist(), strict=True)
        return [
            (each.arm, new.lists.own(ours[each.arm], at, each.case), each.value)
            for (_, at), each in dict(zip(keys, values, strict=True)).items()
            if each.arm in ours
        ]
    logs: dict[Any, list[float]] = {}
    for _, arm, value in values:
        logs.setdefault(arm, []).append(value)
    return Replay(logs)


def _before_any_gap(engine: Engine, rows: Rows) -> Any:
    """Return the rows that have not overtaken a request of their arm, which would favour speed."""
    plan = engine.inbox.round
    asked = plan.requests(np.arange(max(rows.pulls.max(initial=0) - plan.first, 0)))
    out = asked.only(engine.inbox.lacks(asked.pulls))
    gaps = np.full(max(len(plan.counts), rows.targets.max(initial=0) + 1), np.iinfo(np.int64).max)
    np.minimum.at(gaps, out.targets, out.pulls)
    return rows.pulls < gaps[rows.targets]
