"""One study's values as the history of another, which may have other arms or cases."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import IMPORTED, Rows


@dataclass(frozen=True, eq=False)
class EarlierStudy:
    """A stored study, with all its rows: history first, and then in the order of the pulls."""

    engine: Engine
    rows: Rows
    path: Path

    def rows_for(self, new: Engine) -> Rows:
        """Return the values that another study can use, as its history."""
        old, rows = self.engine, self.rows
        if type(old.feedback) is not type(new.feedback):
            raise InputError(
                f"the earlier study measured {old.feedback.name!r}, and this one measures "
                f"{new.feedback.name!r}; give both the same feedback, and cases to both or neither"
            )
        theirs, ours = old.feedback.metrics, new.feedback.metrics
        if not (theirs.keys() >= ours.keys() and ours if theirs else len(ours) < 2):
            had, has = (name_some(each) or "one number" for each in (theirs, ours))
            raise InputError(
                f"the earlier study measured {had}, and this one measures {has}; give noise= only "
                "metrics of the earlier one, by the same names"
            )
        # Of a reissued pull's values, the first counts.
        rows = rows.only((rows.pulls == IMPORTED) | (np.diff(rows.pulls, prepend=0) > 0))
        if not old.log.by_cell:
            rows = rows.only(_before_any_gap(old, rows))
        rows = rows if old.log.repeatable else rows.every_try()
        return new.feedback.carry_over(new.log, old.feedback, old.log, rows)


def _before_any_gap(engine: Engine, rows: Rows) -> Mask:
    """Return the rows that have not overtaken a request of their arm, which would favour speed."""
    plan, last = engine.open_round.plan, int(rows.pulls.max(initial=0))
    asked = plan.requests(np.arange(max(last - plan.first, 0)))
    out = asked.only(engine.open_round.lacks(asked.pulls))
    gaps = np.full(engine.log.target_count, last + 1)
    np.minimum.at(gaps, out.targets, out.pulls)
    if engine.settings.dropped:  # Their requests were given up, and left holes among the pulls.
        hole = np.setdiff1d(np.arange(1, last + 2), rows.pulls)[0]
        gaps[engine.is_dropped(np.arange(len(gaps)))] = hole
    return np.asarray(rows.pulls < gaps[rows.targets])
