"""One study's values as the history of another, which may have other arms or cases."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.base import Carried
from cpe.studies.history.origins import Origins


@dataclass(frozen=True, eq=False)
class EarlierStudy:
    """A study with all its rows, as `State.traced_rows` gives them."""

    engine: Engine
    rows: Rows

    def rows_for(self, new: Engine) -> tuple[Carried, Origins]:
        """Return the values that fit another study, and the origins of all."""
        old = self.engine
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
        return new.feedback.carry_over(new.log, old.feedback, old.log, self.rows), self.origins()

    def origins(self) -> Origins:
        """Return what another study must know of each row."""
        engine, rows, source = self.engine, self.rows, self.rows.source
        feedback, log = engine.feedback, engine.log
        # Of a reissued pull's values, the first counts.
        answered = np.maximum.accumulate(np.append(0, rows.pulls * (rows.ids > 0)))[:-1]
        counted = (rows.pulls == IMPORTED) | (rows.pulls > answered)
        places, arms, _ = feedback.entries(log, rows)
        return Origins(
            source.origins,
            source.origin_ids,
            source.uses,
            arms=np.full(rows.size, feedback.count_arms(log, rows) + engine.edits.left_out),
            capped=feedback.at_ends(log, rows, capped=True),
            refused=1 * np.isin(np.arange(rows.size), places[np.isin(arms, engine.refused)]),
            spare=1 - (counted if log.by_cell else counted & _before_any_gap(engine, rows)),
        )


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
