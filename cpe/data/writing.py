"""Writing a table that is safe to open in a spreadsheet, and that `read_table` reads back."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cpe.core.errors import InputError, StorageError, TooLargeError
from cpe.core.extras import require
from cpe.data.cells import shield
from cpe.data.opening import PathLike, extension

XLSX_ROWS = 1_048_576
_XLSX_CELL = 32_767
_DELIMITERS = {"csv": ",", "tsv": "\t"}


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as CSV, TSV (either may end in .gz) or xlsx, by the path's extension.

    Numbers stay numbers, None and NaN are empty, and all else is text. Text that starts with
    =, +, - or @ is never a formula. A file already at `path` is replaced whole or not at all.
    """
    target, kind = Path(path), extension(path)
    if not target.name.lower().endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")):
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz, .tsv.gz or .xlsx")
    cells = ([_cell(value) for value in row] for row in chain([header], rows))
    try:
        with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder, target.name.lower())
            if kind == "xlsx":
                _write_workbook(draft, cells)
            else:
                _write_text(draft, cells, _DELIMITERS[kind])
            draft.replace(target)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror or error}") from None


def _cell(value: Any) -> str | int | float | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or type(value) in (int, float) else str(value)


def _write_text(path: Path, rows: Iterator[list[Any]], delimiter: str) -> None:
    from xopen import xopen

    with xopen(path, "wt", 3, threads=0, errors="backslashreplace", newline="") as text:
        csv.writer(text, delimiter=delimiter).writerows(
            [shield(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def _write_workbook(path: Path, rows: Iterator[list[Any]]) -> None:
    openpyxl = require("openpyxl", "files")
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("table")

    def typed(value: Any) -> Any:
        if value is None:
            return None
        # Numbers go in as their digits, since openpyxl would round away the last one.
        text = str(value)
        if len(text) > _XLSX_CELL or openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.search(text):
            raise InputError(f"a cell of an xlsx file cannot hold {text[:60]!r}; write CSV")
        cell = openpyxl.cell.WriteOnlyCell(page, text)
        cell.data_type = "s" if isinstance(value, str) else "n"
        if isinstance(value, str) and shield(value) != value:
            cell.quotePrefix = True
        return cell

    try:
        for count, row in enumerate(rows, 1):
            if count > XLSX_ROWS:
                raise TooLargeError(f"an xlsx sheet holds at most {XLSX_ROWS:,} rows; write CSV")
            page.append([typed(value) for value in row])
    finally:
        book.save(path)  # Also on failure: only this removes openpyxl's own scratch file.
