"""What all reports share: their JSON, their printed tables and their HTML."""

from __future__ import annotations

import json
import locale
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cpe.core.labels import ByArm

if TYPE_CHECKING:
    from jinja2 import Environment

_IN_ASCII = str.maketrans({"→": "->", "–": "-", "≤": "<=", "≥": ">=", "×": "x", "±": "+-"})
_LEAST_DIGITS, _MOST_DIGITS, _MOST_PLACES = 3, 15, 10


def json_ready(value: Any) -> Any:
    """Return `value` in JSON's types.

    A mapping by arm becomes a list of `[arm, value]` pairs, since a label need not be text.
    Infinity becomes "inf", and NaN becomes null.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, ByArm):
        return json_ready(list(zip(value.arms, value.array.tolist(), strict=True)))
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return json_ready(sorted(value, key=repr))
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def dump_json(fields: Mapping[str, Any]) -> str:
    """Return a report's fields as JSON text."""
    data = json_ready(fields)
    text = json.dumps(data, ensure_ascii=False, allow_nan=False)
    return text if printable(text) == text else json.dumps(data)


def printable(text: str) -> str:
    """Return text that standard output can encode: as it is, or with plain signs and escapes.

    Signs are also plain if a new file could not take them, as on Windows, whose console can.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def escaped(some: str, encoding: str) -> str:
        return some.encode(encoding, "backslashreplace").decode(encoding)

    if all(escaped(text, each) == text for each in (encoding, locale.getpreferredencoding(False))):
        return text
    return escaped(text.translate(_IN_ASCII), encoding)


def rounded_up(bound: float, digits: int) -> float:
    """Round a bound to some significant digits, never down."""
    return float(Context(digits, ROUND_CEILING).plus(Decimal(repr(float(bound)))))


def format_ends(low: float, high: float) -> tuple[str, str]:
    """Return an interval's ends, rounded outward to the second digit of its width."""
    return _to_width(low, low, high, ROUND_FLOOR), _to_width(high, low, high, ROUND_CEILING)


def format_estimate(value: float, ends: tuple[float, float] | None) -> str:
    """Return an estimate with the digits of its interval's ends, if it has an interval."""
    return format_cell(value) if ends is None else _to_width(value, *ends, ROUND_HALF_EVEN)


def _to_width(value: float, low: float, high: float, rounding: str) -> str:
    size, width = max(abs(low), abs(high)), high - low
    if not math.isfinite(value):
        return format_cell(value)
    if width <= size * 10.0**-_MOST_DIGITS < math.inf:
        return format_cell(low)
    exact = Decimal(repr(float(value)))
    if not math.isfinite(width):
        return f"{float(Context(_LEAST_DIGITS, rounding).plus(exact)) + 0.0:,.15g}"
    place = math.floor(math.log10(width) + 1e-9) - 1
    rounded = float(exact.scaleb(-place).to_integral_value(rounding).scaleb(place)) + 0.0
    return f"{rounded:,.{max(-place, 0)}f}" if abs(place) < _MOST_PLACES else f"{rounded:,.15g}"


def format_cell(value: Any) -> str:
    """Return a value for a table: four significant digits, and a dash for None or NaN."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return aligned columns, the first to the left and the others to the right."""
    cells = [[printable(format_cell(value)) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a table for a notebook or a page."""
    return render("table.html", header=header, rows=[map(format_cell, row) for row in rows])


def render(template: str, **context: Any) -> str:
    """Fill a file of `cpe/templates`. Every value is escaped, so labels stay text."""
    return _templates().get_template(template).render(context)


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("cpe"), autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
