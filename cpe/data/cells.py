"""What a cell means: labels, and numbers as people and spreadsheets write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import as_label, as_number

_WORDS = {
    **dict.fromkeys(("true", "yes"), 1.0),
    **dict.fromkeys(("false", "no"), 0.0),
    **dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null", "none"), math.nan),
}
_WORDS |= {spell(word): _WORDS[word] for word in _WORDS for spell in (str.upper, str.title)}
_GRADES = (
    {"pass": 1.0, "passed": 1.0, "fail": 0.0, "failed": 0.0},
    {"correct": 1.0, "incorrect": 0.0},
    {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0},  # Correct, partly correct, incorrect, no answer.
)
_SIGNS = str.maketrans("−－＋．，", "--+.,")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?"
        rf"|[1-9]\d{{0,2}}(?P<group>[{other}\s'’])\d{{3}}(?:(?P=group)\d{{3}})*(?:[{mark}]\d*)?)"
    )
    for mark, other in (".,", ",.")
}
_LONGEST_NUMBER = 400
_FORMULA = re.compile(r"'*[\s=+\-@]")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, or a reader trim."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def clean_label(cell: Any) -> Any:
    """Return a cell as a label: text loses its padding, and accents take one spelling."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip().strip("\0").strip())
    return as_label(cell)


def find_names(wanted: Iterable[Any], names: Iterable[Any]) -> list[list[int]]:
    """Return where each of `wanted` is among `names`: as written, or else in any letter case."""
    exact, folded = defaultdict(list), defaultdict(list)
    for at, name in enumerate(clean_label(str(name)) for name in names):
        exact[name].append(at)
        folded[name.casefold()].append(at)
    return [exact[name] or folded[name.casefold()] for name in map(str, map(clean_label, wanted))]


def read_numbers(
    cells: Sequence[Any],
    place: Callable[[int], str],
    decimal: str | None = None,
    usual_point: bool = True,
) -> Floats:
    """Return one column's cells as finite floats, and NaN for those that are empty.

    Args:
        cells: Text, numbers, or None.
        place: Names the file and line of the cell at a position, for messages.
        decimal: The decimal mark. By default the first cell that allows only one decides.
        usual_point: Whether `1.234` has a decimal point if no other cell tells.
    """
    mark = decimal
    with suppress(TypeError, ValueError):  # A column of plain text needs no look at each cell.
        joined = "\0".join(cells)
        if "," in joined or ("." in joined and not usual_point):
            mark = mark or _decimal_mark(cells, place, usual_point)
        if "_" not in joined and not (mark == "," and "." in joined):
            texts = joined.replace(",", ".").split("\0") if mark == "," else cells
            numbers = np.fromiter(map(float, map(_WORDS.get, texts, texts)), float)
            if len(numbers) == len(cells) and not np.isinf(numbers).any():
                return numbers
    mark = mark or _decimal_mark(cells, place, usual_point)
    numbers = np.empty(len(cells))
    for at, cell in enumerate(cells):
        if (number := _read(cell, mark)) is None or math.isinf(number):
            raise InputError(f"{place(at)}: {_why_unreadable(cell, mark, decimal is None)}")
        numbers[at] = number
    return numbers


def read_grades(cells: Sequence[Any]) -> Floats | None:
    """Return the scores of a column that holds only grades, or else None.

    Among numbers a grade is no score: a timing that says FAIL did not take 0 seconds.
    """
    for scale in _GRADES:
        scores = {word: score for word, score in _WORDS.items() if math.isnan(score)} | scale
        with suppress(KeyError, AttributeError):
            return np.array([scores[cell.strip().lower()] for cell in cells])
    return None


def matches(cell: Any, wanted: Any) -> bool:
    """Whether a cell holds a value: text as it is spelt, and a number however it is written."""
    if isinstance(wanted, str) and wanted.lower() not in ("true", "false"):
        return bool(clean_label(str(cell)) == clean_label(wanted))
    if wanted is None:
        return bool(cell == "")
    number = _read(wanted, ".")
    return str(cell) == str(wanted) if number is None else _read(cell, ".") == number


def is_text(cells: Iterable[Any]) -> bool:
    """Whether cells hold words, and not one number."""
    words = False
    for cell in dict.fromkeys(map(str, cells)):
        readings = [number for mark in ".," if (number := _read(cell, mark)) is not None]
        if any(map(math.isfinite, readings)):
            return False
        words |= not readings
    return words


def _read(cell: Any, mark: str) -> float | None:
    """Return a cell's number, NaN if it is empty, or None if it is something else."""
    if not isinstance(cell, str):
        if cell is None or isinstance(cell, float):
            return math.nan if cell is None else cell
        return None if math.isnan(number := as_number(cell)) else number
    if "_" not in cell and (mark == "." or "." not in cell):
        with suppress(ValueError):
            return float(cell.replace(mark, "."))
    text = clean_label(cell).lower().translate(_SIGNS)
    if text in _WORDS:
        return _WORDS[text]
    digits = text.removesuffix("%").rstrip()
    if not (match := len(digits) <= _LONGEST_NUMBER and _NUMBERS[mark].fullmatch(digits)):
        return None
    number = float(digits.replace(match["group"] or " ", "").replace(",", "."))
    return number if digits == text else number / 100


def _decimal_mark(cells: Iterable[Any], place: Callable[[int], str], usual_point: bool) -> str:
    doubt = None
    for at, cell in enumerate(cells):
        if not isinstance(cell, str) or cell.isalnum():
            continue
        point, comma = _read(cell, "."), _read(cell, ",")
        if point is None or comma is None:
            if point != comma:
                return "." if comma is None else ","
        elif not (doubt or point == comma or math.isnan(point) or (usual_point and "." in cell)):
            doubt = f"{place(at)}: {cell.strip()!r} may be {point:g} or {comma:g}"
    if doubt:
        raise InputError(f"{doubt}, and no other value tells; set decimal to '.' or ','")
    return "."


def _why_unreadable(cell: Any, mark: str, guessed: bool) -> str:
    shown = repr(cell.strip()[:60]) if isinstance(cell, str) else str(cell)[:60]
    if _read(cell, mark) is None and _read(cell, "," if mark == "." else ".") is not None:
        reason = "as in the values above it" if guessed else "as was asked"
        return f"{shown} does not have {mark!r} as its decimal mark, {reason}; use one throughout"
    return f"{shown} is not a finite number; correct it, or leave the cell empty"
