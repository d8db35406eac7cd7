"""The columns of an exported table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms, name_some

ORIGIN = "origin"


class ExportedTable:
    """A table that `Study.export` wrote. Its labels are taken letter for letter.

    Attributes:
        titles: The names of its columns.
        origins: The cells of the last.
    """

    def __init__(self, path: Path) -> None:
        from cpe.data.formats.columns import Columns
        from cpe.data.formats.headers import ReadOptions

        self.path, self._table = path, Columns(path, [], ReadOptions(), rest=True)
        self.titles = [str(self._table.header[at]) for at in self._table.rest]
        if not self._table.has_origins:
            raise InputError(
                f"{path} has no last column {ORIGIN!r}, as a study's export does; read any other "
                "table with cpe.read_table"
            )
        self.origins = self.texts(self.titles[-1])

    def texts(self, title: str) -> list[str]:
        """Return a column of labels."""
        return list(map(self._table.text, self._table.cells(self._column(title))))

    def numbers(self, title: str) -> Floats:
        """Return a column of numbers."""
        return self._table.numbers(self._column(title))

    def positions(self, arms: Arms) -> Ints:
        """Return the position of each line's arm among `arms`, or -1."""
        titles = [title for title in self.titles if re.fullmatch(r"arm\d+", title)]
        labels = list(zip(*map(self.texts, titles or ["arm"]), strict=True))
        cells = (arm if titles and isinstance(arm, tuple) else (arm,) for arm in arms)
        found = matches(labels, [tuple(map(str, parts)) for parts in cells])
        if (found < 0).all():
            named = name_some(dict.fromkeys(map(",".join, labels)))
            raise InputError(f"{self.path} has the arms {named}, and the study {name_some(arms)}")
        return found

    def _column(self, title: str) -> int:
        if title not in self.titles:
            raise InputError(
                f"{self.path} has no column {title!r}; give both studies the same feedback, and "
                "cases to both or neither"
            )
        return self._table.rest[self.titles.index(title)]


def matches(labels: Sequence[tuple[str, ...]], known: Sequence[tuple[str, ...]]) -> Ints:
    """Return each label's position among the `known`, or -1. An editor may recompose accents."""

    def composed(label: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(normalize("NFC", part) for part in label)

    exact = {label: at for at, label in enumerate(known)}
    loose = {composed(label): at for label, at in exact.items()}
    found = {label: exact.get(label, loose.get(composed(label), -1)) for label in set(labels)}
    return np.array([found[label] for label in labels], np.int64)


def arm_columns(arms: Arms) -> list[str]:
    """Name the columns of the labels: one for each part, if all are tuples of one length."""
    lengths = {len(arm) if isinstance(arm, tuple) else 0 for arm in arms}
    parts = lengths.pop() if len(lengths) == 1 else 0
    return [f"arm{part + 1}" for part in range(parts)] or ["arm"]


def arm_cells(arms: Arms) -> dict[object, tuple[object, ...]]:
    """Return each arm's cells in those columns."""
    whole = arm_columns(arms) == ["arm"]
    return {arm: (arm,) if whole else arm for arm in arms}


def own_column(name: str, others: Iterable[object]) -> str:
    """Name a column that stands beside others, so that it is none of those."""
    taken = set(map(str, others))
    while name in taken:
        name += "_"
    return name
