"""Writing a table that is safe to open in a spreadsheet, and that `read_table` reads back."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cpe.core.errors import InputError, StorageError, TooLargeError
from cpe.core.extras import require
from cpe.data.cells import escape_formula
from cpe.data.opening import PathLike, extension

XLSX_ROWS = 1_048_576
_XLSX_CELL = 32_767
_ROWS_AT_ONCE = 10_000
_DELIMITERS = {"csv": ",", "tsv": "\t"}


def write_table(
    path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]], count: int = 0
) -> None:
    """Write rows as CSV, TSV (either may end in .gz) or xlsx, by the path's extension.

    Numbers stay numbers, None and NaN are empty, and all else is text. Text that starts with
    =, +, - or @ is never a formula. A file already at `path` is replaced whole or not at all.
    If the caller knows the `count` of the rows, too many are refused before any is made.
    """
    target, kind = Path(path), extension(path)
    if not target.name.lower().endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")):
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz, .tsv.gz or .xlsx")
    cells = ([_cell(value) for value in row] for row in chain([header], rows))
    try:
        with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder, target.name.lower())
            if kind != "xlsx":
                _write_text(draft, cells, _DELIMITERS[kind])
            elif count >= XLSX_ROWS or len(table := [*islice(cells, XLSX_ROWS + 1)]) > XLSX_ROWS:
                raise TooLargeError(f"an xlsx sheet holds at most {XLSX_ROWS:,} rows; write CSV")
            else:
                _write_workbook(draft, table)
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
    import pandas as pd

    def escaped(cell: Any) -> Any:
        return escape_formula(cell) if isinstance(cell, str) else cell

    safe = ([*map(escaped, row)] for row in rows)
    style = {"sep": delimiter, "lineterminator": "\r\n", "errors": "backslashreplace"}
    while chunk := list(islice(safe, _ROWS_AT_ONCE)):
        pd.DataFrame(chunk, dtype=object).to_csv(path, mode="a", header=False, index=False, **style)


def _write_workbook(path: Path, rows: list[list[Any]]) -> None:
    import pandas as pd

    illegal = require("openpyxl.cell.cell", "files").ILLEGAL_CHARACTERS_RE
    # Numbers go in as their digits, since openpyxl would round away the last one.
    texts = [
        [None if cell is None else str(cell).replace("\r", "_x000D_") for cell in row]
        for row in rows
    ]
    for text in filter(None, chain.from_iterable(texts)):
        if len(text) > _XLSX_CELL or illegal.search(text):
            raise InputError(f"a cell of an xlsx file cannot hold {text[:60]!r}; write CSV")
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame(texts).to_excel(book, sheet_name="table", header=False, index=False)
        for row, cells in zip(rows, book.sheets["table"].iter_rows(), strict=True):
            for value, cell in zip(row, cells, strict=False):
                cell.data_type = "s" if isinstance(value, str) else "n"
                if isinstance(value, str) and escape_formula(value) != value:
                    cell.quotePrefix = True
