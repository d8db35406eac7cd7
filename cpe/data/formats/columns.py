"""A table's named columns as labels and numbers, with the checks that every reader shares."""

from __future__ import annotations

import math
import os
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import DataWarning, InputError
from cpe.core.labels import name_some, numbered
from cpe.data.cells import (
    clean_label,
    find_names,
    is_text,
    matches,
    read_grades,
    read_numbers,
    unescape_formula,
)
from cpe.data.formats.headers import COMMENT, ReadOptions, Sheet, check_shape
from cpe.data.formats.sheets import open_sheet
from cpe.data.opening import as_input_error, extension

_TOTAL = re.compile(r"(.* )?(sub)?totals?:?|sum:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(average|avg|mean|overall|all)[.:]?", re.IGNORECASE)
_ORIGIN = re.compile(r"(study|import)-[\da-f]+:")
_LAST_ROWS = 5
_PARAMETER = re.compile(r"params?[_.]")
"""Such a column of a search's log is empty where the parameter was None."""


class Columns:
    """The rows of a table that hold data, in file order. Columns go by their positions.

    Args:
        source: A file or a frame, a list of files, or a mapping of either by name.
        names: The columns that it must have.
        options: The options for reading it.
        rest: Columns to read too if it has them, or True for all.
        labels: How many of these columns come before those of numbers, if that is known.

    Attributes:
        name: The source's name, for messages.
        named: The positions of `names`.
        rest: The positions of the other columns that were read.
        guessed_header: Whether the header is merely the first full row, and so could be data.
        delimiter: That of text, and None for other formats.
    """

    def __init__(
        self,
        source: Any,
        names: Sequence[Any],
        options: ReadOptions,
        rest: Any = (),
        labels: int | None = None,
    ) -> None:
        where = options.where or {}
        if stacked := isinstance(source, list | tuple | Mapping | Iterator):
            sheet = _stacked_sheet(source, names, options, rest, labels)
        else:
            sheet = open_sheet(source, [*names, *where], options)
        self._sheet, self._decimal, self._typed = sheet, options.decimal, hasattr(source, "columns")
        self.name = "the DataFrame" if self._typed else "the list of files" if stacked else source
        self.guessed_header, self.delimiter = sheet.guessed, sheet.delimiter
        self.named = self._find(names)
        if len(set(self.named)) < len(names):
            raise InputError(f"each option must name different columns; got {name_some(names)}")
        spare = find_names(sheet.header if rest is True else rest or (), sheet.header)
        filters = self._find(where)
        others = sorted(set().union(*spare) - {*self.named, *filters})
        self.rest = [at for at in others if self.title(at) != ""]
        used = self.named + self.rest
        self._unnamed = [0] if self.title(0) == "" and 0 not in used else []  # pandas' index
        numeric = [] if labels is None else used[labels:]
        self._frame = frame = sheet.load([*{*used, *others, *filters, *self._unnamed}], numeric)
        for at in sorted({*others} - {0, *self.rest}):
            if any(str(cell).strip() for cell in self.cells(at)):
                self.warn(f"column {at + 1} has no name, and is left out")
        self._row_zero = frame.index.min() - sheet.empty_above
        self._skipped = frame.loc[
            self._rows_without_data(used), frame.columns.intersection([0, *used])
        ]
        if len(self._skipped):
            self._frame = frame.drop(self._skipped.index)
        if not len(self):
            raise InputError(f"{self.name} has a header but no rows")
        for at, wanted in zip(filters, where.values(), strict=True):
            self._keep_rows(at, wanted)
        if stacked:
            self.rest = [at for at in self.rest if self.title(at) != "file"]

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def header(self) -> Sequence[Any]:
        """The columns' names, as they are written."""
        return self._sheet.header

    @property
    def has_origins(self) -> bool:
        """Whether the last of `rest` is the column that a study's export ends in."""
        last = self.rest[-1] if self.rest else 0
        named = str(self.title(last)).rstrip("_") == "origin"
        return named and bool(self.rest) and bool(_ORIGIN.match(str(self._frame[last].iloc[0])))

    def text(self, cell: Any) -> str:
        """Return the text that `write_table` wrote as this cell."""
        return unescape_formula(str(cell)) if self.delimiter else str(cell)

    def place(self, row: Any) -> str:
        """Name the file and line of a row."""
        return self._sheet.place(int(self._frame.index[row]))

    def warn(self, message: str, row: Any = None) -> None:
        """Warn of something in the table, or in one of its rows."""
        place = self.name if row is None else self.place(row)
        warnings.warn(f"{place}: {message}", DataWarning, stacklevel=4)

    def row_names(self) -> list[Any]:
        """Return a DataFrame's index, also as a file has it, or else the rows' numbers from 0.

        A row of empty cells has a number, since it may be a case with no values. A blank line, a
        comment and a repeated header have none.
        """
        rows, skipped, sheet = self._frame.index, self._skipped, self._sheet
        if sheet.index is not None:
            return list(sheet.index[rows])
        if self._unnamed and all(names := [str(cell).strip() for cell in self.cells(0)]):
            if names == list(map(str, range(1, len(self) + 1))):
                self.warn("the first column numbers the cases from 1; remove it to start at 0")
            return list(map(int, names)) if all(map(str.isdecimal, names)) else names
        comments = skipped.index[skipped.notna().any(axis=1) & bool(sheet.delimiter)]
        unnumbered = np.union1d(comments, sheet.blank_lines() if len(skipped) else [])
        return list(rows - self._row_zero - np.searchsorted(unnumbered, rows))

    def title(self, column: int) -> Any:
        """Return a column's name as a label."""
        name = self._sheet.header[column]
        return clean_label(name) if isinstance(name, str) else self._label(name)

    def column(self, column: int) -> Any:
        """Return a column as a pandas Series, in which a merged cell fills each of its rows."""
        cells = self._frame[column]
        if merged := [span[1:] for span in self._sheet.merged if span[0] == column]:
            cells = cells.copy()
            for top, bottom in merged:
                cells.loc[top:bottom] = cells.get(top)
        return cells

    def present(self, title: Any) -> Any:
        """Mark the rows whose file has a column. Only in a list of files may some lack it."""
        absent = self._sheet.absent
        return ~absent(title)[self._frame.index] if absent else np.ones(len(self), bool)

    def spread_lists(self, columns: list[int]) -> None:
        """Give each item a row of its own, where the cells of some columns are lists."""
        if not self.delimiter and any(self._frame[at].dtype == object for at in columns):
            with as_input_error(f"{self.name} needs lists of one length in each row"):
                self._frame = self._frame.explode(columns)

    def cells(self, column: int) -> list[Any]:
        """Return a column's cells as they are, with "" for those that are missing."""
        cells: list[Any] = self._frame[column].astype(object).to_numpy(na_value="").tolist()
        return cells

    def numbers(self, column: int) -> Floats:
        """Return a column's values, with NaN for empty cells."""
        cells = self._frame[column]
        if cells.dtype.kind in "biuf":
            numbers: Floats = cells.to_numpy(float, na_value=np.nan)
            if not np.isinf(numbers).any():
                return numbers
        if (grades := read_grades(texts := self.cells(column))) is not None:
            return grades
        return read_numbers(
            texts,
            lambda row: f"{self.place(row)}, column {self.title(column)!r}",
            self._decimal,
            usual_point=self.delimiter != ";",
        )

    def labels(self, columns: Sequence[int], alike: bool = True) -> tuple[list[Any], Ints]:
        """Return the distinct tuples of labels in file order, and each row's position in them.

        With `alike`, warn of labels that look the same.
        """
        import pandas as pd

        parts, codes = [self._column_labels(at) for at in columns], np.zeros(len(self), np.int64)
        for labels, positions in parts:
            codes = pd.factorize(codes * len(labels) + positions)[0]
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        picked = [[labels[at] for at in positions[firsts].tolist()] for labels, positions in parts]
        if alike:
            self._warn_of_lookalikes(parts)
        return list(zip(*picked, strict=True)) if parts else [()], codes

    def check_totals(self, labels: Sequence[Any], codes: Ints, values: Floats) -> None:
        """Refuse a last row that sums the others, and point out rows that are named as totals."""
        words = {part for label in labels for part in label if isinstance(part, str)}
        if not (totals := set(filter(_TOTAL.fullmatch, words))):
            return
        named = np.array([not totals.isdisjoint(label) for label in labels])[codes]
        rows = f"{self.place(np.argmax(named))}: the rows named {name_some(sorted(totals))}"
        with np.errstate(over="ignore", invalid="ignore"):
            total = np.nansum(values[~named])
        if named[-1] and (~named).sum() > 1 and math.isclose(total, values[-1], rel_tol=1e-3):
            raise InputError(f"{rows} hold totals of the others, not measurements; remove them")
        warnings.warn(f"{rows} count as measurements; remove any totals", DataWarning, stacklevel=4)

    def check_last_rows(self, grid: Floats) -> None:
        """Refuse a table that ends in a row that is named as a summary, and is one."""
        for row in range(max(len(self) - _LAST_ROWS, 2), len(self)):
            label = None if self._sheet.index is None else self._sheet.index[self._frame.index[row]]
            words = [cell for cell in (label, *self._frame.iloc[row]) if isinstance(cell, str)]
            for name in filter(_SUMMARY.fullmatch, map(str.strip, words)):
                sums, counts = np.nansum(grid[:row], axis=0), np.isfinite(grid[:row]).sum(axis=0)
                close = np.isclose([sums, sums / np.maximum(counts, 1)], grid[row], 1e-3, 0.005)
                filled = (counts > 0) & np.isfinite(grid[row])
                if filled.any() and close[:, filled].all(axis=1).any():
                    raise InputError(
                        f"{self.place(row)}: the row named {name!r} holds totals or means of the "
                        "others, not measurements; remove it"
                    )

    def _find(self, names: Collection[Any]) -> list[int]:
        """Return the position of each name's column, of which there must be only one."""
        found = find_names(names, self.header)
        for name, (first, *others) in zip(names, found, strict=True):
            if others:
                raise InputError(
                    f"{self.name}: columns {first + 1} and {others[0] + 1} are both named "
                    f"{name!r}; rename one"
                )
        return [places[0] for places in found]

    def _keep_rows(self, column: int, wanted: Any) -> None:
        """Keep the rows in which a column has the wanted value, or one of a list of them."""
        choices = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        cells = self.column(column).astype(object).to_numpy(na_value="")
        texts, codes = numbered(map(str, cells))
        found = [self._label(text) for text in texts]
        kept = np.array([any(matches(cell, one) for one in choices) for cell in found])[codes]
        if not kept.any():
            raise InputError(
                f"{self.name} has no row where {self.title(column)!r} is {wanted!r}; that column "
                f"holds {name_some(found, 10)}"
            )
        self._frame = self._frame[kept]

    def _rows_without_data(self, used: list[int]) -> Any:
        """Return the empty rows, the comments, and the header again where two logs were joined."""
        frame, rows = self._frame, np.arange(len(self))
        for at in used:
            name = str(self._sheet.header[at]).strip()
            spare = ("", name) if is_text([name]) else ("",)
            cells = frame[at].iloc[rows]
            listed = cells.unique() if self.delimiter else cells.tolist()  # perhaps lists
            texts = {cell for cell in listed if isinstance(cell, str)}
            blank = cells.isin([text for text in texts if text.strip("\ufeff \t\xa0") in spare])
            rows = rows[blank | cells.isna()]
        if self.delimiter and used:
            long = frame.loc[:, len(self._sheet.header) :].notna().any(axis=1)
            marked = np.flatnonzero(long)[frame.iloc[:, 0][long] == "#"]
            odd = np.union1d(np.flatnonzero(frame[max(used)].isna()), marked)
            starts = frame.iloc[odd, 0]
            rows = np.union1d(rows, odd[np.array([*map(COMMENT.match, map(str, starts))], bool)])
        return frame.index[rows]

    def _label(self, cell: Any) -> Any:
        if not (self._typed or isinstance(cell, str)):  # Labels from a file are text, as in CSV.
            text = str(cell).removesuffix(" 00:00:00")
            cell = text.upper() if isinstance(cell, bool | np.bool_) else text
        return unescape_formula(clean_label(cell)) if self.delimiter else clean_label(cell)

    def _column_labels(self, column: int) -> tuple[list[Any], Ints]:
        import pandas as pd

        cells = self.column(column)
        if _PARAMETER.match(str(self.title(column))):
            cells = cells.astype(object).where(cells.notna(), "None")
        if cells.dtype == object and not self.delimiter:
            cells = cells.map(self._label, na_action="ignore")
        codes, spellings = pd.factorize(cells)
        labels: dict[Any, int] = {}
        order = [labels.setdefault(self._label(cell), len(labels)) for cell in spellings.tolist()]
        codes = np.array([*order, -1])[codes]
        if (empty := np.isin(codes, [-1, labels.get("", -1)])).any():
            raise InputError(
                f"{self.place(np.argmax(empty))}: column {self.title(column)!r} is empty, so the "
                "row has no label; fill it in, or remove the row if it holds units or totals"
            )
        return list(labels), codes

    def _warn_of_lookalikes(self, parts: list[tuple[list[Any], Ints]]) -> None:
        """Point out a label that differs from another only in case, width, spaces or a ".0"."""
        one_pool = len(parts) > 1 and not {*parts[0][0]}.isdisjoint(parts[1][0])  # a link's ends
        spellings: dict[tuple[int, str], str] = {}
        for column, (labels, codes) in enumerate(parts):
            for code, label in enumerate(labels):
                look = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
                key = (0 if one_pool and column < 2 else column, re.sub(r"\.+0*$", "", look))
                if (first := spellings.setdefault(key, label)) != label:
                    advice = "are kept apart; if they are one, spell them alike"
                    self.warn(f"{label!r} and {first!r} {advice}", np.argmax(codes == code))
                    return


def _stacked_sheet(
    source: Any, names: Sequence[Any], options: ReadOptions, rest: Any, labels: int | None
) -> Sheet:
    """Return several files as one table, in which the column `file` tells them apart."""
    import pandas as pd

    files = source if isinstance(source, Mapping) else _by_name(list(source))
    if not files:
        raise InputError("the list of files is empty; check the folder and the pattern")
    # Each file is read with the filters' columns first, since they hold no measurements.
    filters = [name for name in options.where or () if not any(find_names([name], names))]
    own = [name for name in (*filters, *names) if str(name).casefold() != "file"]
    count = None if labels is None else len(own) - len(names[labels:])
    parts, frames = [], []
    for name, file in files.items():
        parts.append(part := Columns(file, own, replace(options, where=None), rest, count))
        titles = [*own, *map(part.title, part.rest)]
        if len(set(titles)) < len(titles):
            raise InputError(f"{part.name}: several columns have one name; rename them")
        cells = zip(titles, map(part.column, part.named + part.rest), strict=True)
        frames.append(pd.DataFrame(dict(cells)).assign(file=str(name)).reset_index(drop=True))
        check_shape("the list of files", sum(map(len, parts)), len(titles))
    if not all(part.delimiter for part in parts):  # Or else pandas makes floats of whole numbers.
        frames = [frame.astype(object) for frame in frames]
    whole = pd.concat(frames, keys=range(len(frames)))
    stack = whole.set_axis(range(whole.shape[1]), axis=1).reset_index(drop=True)
    marks = {part.delimiter for part in parts}
    return Sheet(
        [*whole.columns],
        lambda *_: stack,
        lambda row: parts[whole.index[row][0]].place(whole.index[row][1]),
        None if None in marks else ";" if ";" in marks else ",",
        guessed=any(part.guessed_header for part in parts),
        absent=lambda title: np.repeat([title not in each for each in frames], [*map(len, frames)]),
    )


def _by_name(paths: list[Any]) -> dict[str, Any]:
    """Name files without their extensions, and with as many folders as tell them apart."""
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("a list must hold paths; give DataFrames in a dict, by their names")
    places = [Path(path).absolute() for path in paths]
    places = [place.with_name(_stem(place)) for place in places]
    for depth in range(1, max((len(place.parts) for place in places), default=1) + 1):
        names = ["/".join(place.parts[-depth:]) for place in places]
        if len(set(names)) == len(names):
            return dict(zip(names, paths, strict=True))
    twice = next(place for place in places if places.count(place) > 1)
    raise InputError(f"the list has {twice} twice; keep one, or name the files in a dict")


def _stem(path: Path) -> str:
    kind = extension(path)
    return path.name[: path.name.lower().rindex(f".{kind}")] if kind else path.stem
