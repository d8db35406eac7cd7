"""Checks of the arguments that several spaces share."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

import cpe


def check_flag(value: Any, what: str) -> bool:
    """Return `value` if it is true or false. Text such as "no" would count as true."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise cpe.InputError(f"{what} must be True or False; got {value!r}")
    return bool(value)


def check_count(value: Any, what: str, least: int) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`."""
    number: Any = value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not least <= number < np.inf or number % 1:
        raise cpe.InputError(f"{what} must be a whole number, {least} or more; got {value!r}")
    return int(number)


def check_list(values: Any, what: str, example: str) -> list[Any]:
    """Return the items of a collection that is not text. A table gives its rows.

    A set has no order of its own, so it is sorted: the same seed then gives the same run.
    """
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise cpe.InputError(f"{what} must be a list, such as {example}; got {values!r}")
    if hasattr(values, "itertuples"):
        return list(values.itertuples(index=False, name=None))
    if isinstance(values, set | frozenset):
        return sorted(values, key=_stable_key)
    return list(values)


def _stable_key(value: Any) -> tuple[str, Any]:
    if isinstance(value, set | frozenset):
        return "set", sorted(map(_stable_key, value))
    if isinstance(value, tuple):
        return "tuple", [_stable_key(part) for part in value]
    return ("number", value) if isinstance(value, Real) else ("text", repr(value))
