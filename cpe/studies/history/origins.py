"""What goes with a value when it leaves a study, for another study or for an export."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError
from cpe.studies.engine.rows import Rows

_TEXT = re.compile(r"(study|import)-([0-7]?[\da-f]{1,15}):(\d{1,18})((?: [a-z]+=\d{1,9})*)")


class Origins(NamedTuple):
    """Columns with an entry for each row.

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
