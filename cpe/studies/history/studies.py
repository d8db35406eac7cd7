"""One study's values as the history of another, which may have other arms or cases."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.base import Carried

_TEXT = re.compile(r"(study|import)-([0-7]?[\da-f]{1,15}):(\d{1,18})((?: [a-z]+=\d{1,9})*)")


class Origins(NamedTuple):
    """What goes with each value when it leaves a study, for another study or for an export.

    Attributes:
        origins: As in `Sources`.
        origin_ids: As in `Sources`.
        use: As in `Sources`.
        arms: How many arms had values that the user may have compared with this one.
        capped: How many of the row's numbers lie at an end of a range with `clip=True`.
        refused: 1 if a value of one of its arms was refused for lying outside the range.
        spare: 1 if the value may have got in by its speed, so that no bound may use it.
    """

    origins: Ints
    origin_ids: Ints
    use: Ints
    arms: Ints
    capped: Ints
    refused: Ints
    spare: Ints

    @classmethod
    def parsed(cls, texts: Iterable[str]) -> Origins:
        """Undo `texts`."""
        lines = []
        for text in texts:
            if not (match := _TEXT.fullmatch(text)):
                raise InputError(
                    f"the column of origins has {text!r:.80}, which no export writes; put values "
                    "of your own in a table without that column"
                )
            kind, origin, number, rest = match.groups()
            notes = dict(note.split("=") for note in rest.split())
            head = int(origin, 16) * (1 if kind == "study" else -1), int(number)
            lines.append([*head, *(int(notes.get(name, 0)) for name in cls._fields[2:])])
        return cls(*np.array(lines, np.int64).T)

    def texts(self) -> Iterator[str]:
        """Yield each row's cell in an export, such as `study-3fa9:12 arms=4`."""
        for origin, number, *notes in zip(*(column.tolist() for column in self), strict=True):
            named = zip(self._fields[2:], notes, strict=True)
            rest = "".join(f" {name}={note}" for name, note in named if note)
            yield f"{'study' if origin > 0 else 'import'}-{abs(origin):x}:{number}{rest}"

    def only(self, which: Ints) -> Origins:
        """Return the entries of some rows."""
        return Origins(*(column[which] for column in self))

    def attached(self, rows: Rows) -> Rows:
        """Return history that remembers these origins, and is trusted no further than it was."""
        uses = np.maximum(rows.source.uses, self.use)
        traced = rows.source._replace(uses=uses, origins=self.origins, origin_ids=self.origin_ids)
        return rows._replace(sources=traced)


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
