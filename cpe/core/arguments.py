"""Checks of the seeds, counts, ids and sequences of values that users pass."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import as_number


def checked_seed(seed: Any) -> int | None:
    """Return `seed` as a plain int or None, or raise an error that gives the valid range."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number of at least 0, or None; got {seed!r}")
    return None if seed is None else int(seed)


def checked_count(name: str, count: Any, least: int, most: int | None = None) -> int:
    """Return an argument that must be a whole number in a range."""
    whole = isinstance(count, int | np.integer) and not isinstance(count, bool)
    if not whole or count < least or (most is not None and count > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {allowed}; got {count!r}")
    return int(count)


def as_numbers(values: Any) -> Floats:
    """Return a sequence as a flat array of floats, with NaN for whatever is no real number."""
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    try:
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return array.astype(float)
    except ValueError:
        pass
    return np.array([as_number(value) for value in values], float)


def listed(arm: Any, log: Any) -> Any:
    """Return one arm's values as a list or an array."""
    if isinstance(log, str | bytes | Mapping) or not np.iterable(log):
        raise InputError(f"arm {arm!r} needs a list of values; got {log!r}")
    if np.ma.isMaskedArray(log):
        return log.tolist()
    return log if isinstance(log, np.ndarray) else list(log)


def as_sequence(values: Any, what: str) -> Any:
    """Return the argument named `what` as a list or an array."""
    if isinstance(values, str | bytes | set | dict) or not np.iterable(values):
        raise InputError(f"{what} must be a sequence; got {values!r}")
    return values if isinstance(values, np.ndarray | list) else list(values)


def as_ids(ids: Iterable[int]) -> Ints:
    """Return requests' ids as an array."""
    given = as_sequence(ids, "ids")
    with suppress(ValueError):
        array = np.asarray(given)
        if array.ndim == 1 and (array.dtype.kind in "iu" or not len(array)):
            return array.astype(np.int64)
    wrong = next((id for id in given if type(id) is not int or abs(id) >= 2**63), given[0])
    raise InputError(f"a request's id is the whole number in request.id; got {wrong!r}")
