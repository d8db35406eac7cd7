"""Plain values to JSON text and back. Reading never runs or imports anything that a file names.

A tuple is a JSON array, and a mapping with text keys an object. Any other type is an object
with one key, `$` and the type's name.
"""

from __future__ import annotations

import base64
import datetime
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from cpe.core.state import snapshot
from cpe.core.stats import Sample, Stats

_ENCODER = json.JSONEncoder(separators=(",", ":"))
_SCALARS = {str, int, float, bool, type(None)}

_LARGEST_PLAIN = 1 << 17
"""The bytes of an array beyond which it is compressed."""

_AS_TEXT: dict[type, Callable[[str], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    Decimal: Decimal,
    Fraction: Fraction,
    UUID: UUID,
    complex: complex,
}


def dumps(value: Any) -> str:
    """Return `value` as JSON text, or raise `TypeError` if it is not plain data."""
    return _ENCODER.encode(_encoded(value))


def loads(text: str) -> Any:
    """Return the value that `dumps` was given."""
    return _decoded(json.loads(text))


def if_plain(value: Any) -> Any:
    """Return `value` if it is plain data, and otherwise None."""
    try:
        dumps(value)
    except TypeError:
        return None
    return value


def pack(stats: Stats | None) -> dict[str, Any] | None:
    """Return the statistics of the arms that have values, as plain data."""
    if stats is None:
        return None
    arms = np.flatnonzero(stats.counts)
    # These two also say something of the arms that have no value, so they are kept whole.
    whole = {"inflation": stats.inflation, "sample": snapshot(stats.sample)}
    sums = snapshot(replace(stats, inflation=None, sample=None)[arms])
    kept = {name: part for name, part in whole.items() if part is not None}
    return {"size": len(stats.counts), "arms": arms, **sums, **kept}


def unpack(packed: Mapping[str, Any] | None) -> Stats | None:
    """Return the statistics that `pack` was given."""
    if packed is None:
        return None
    stats = Stats(packed["counts"], packed["sums"], packed["squares"], lost=packed.get("lost"))
    stats = stats.spread(packed["arms"], packed["size"])
    sample = Sample(**packed["sample"]) if "sample" in packed else None
    return replace(stats, inflation=packed.get("inflation"), sample=sample)


def _encoded(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple):
        return list(value if set(map(type, value)) <= _SCALARS else map(_encoded, value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        kind, data = "$array", value.tobytes()
        if len(data) > _LARGEST_PLAIN:
            kind, data = "$zlib", zlib.compress(data, level=1)
        return {kind: [value.dtype.str, value.shape, base64.b64encode(data).decode()]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufUO":
        return _encoded(value.tolist())
    if isinstance(value, list):
        return {"$list": _encoded(tuple(value))}
    if isinstance(value, set | frozenset):
        kind = "$set" if isinstance(value, set) else "$frozenset"
        return {kind: sorted(map(_encoded, value), key=json.dumps)}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _encoded(item) for key, item in value.items()}
        return {"$dict": _encoded(tuple(value.items()))}
    if isinstance(value, range):
        return {"$range": [value.start, value.stop, value.step]}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if type(value) in _AS_TEXT:
        return {f"${type(value).__name__}": str(value)}
    raise TypeError(f"{type(value).__name__} is not plain data")


def _array(parts: Any, unpacked: Callable[[bytes], bytes] = bytes) -> Any:
    kind, shape, data = parts
    try:
        return np.frombuffer(unpacked(base64.b64decode(data)), kind).reshape(shape).copy()
    except zlib.error as error:
        raise ValueError(error) from None


_READERS: dict[str, Callable[[Any], Any]] = {
    "$array": _array,
    "$zlib": partial(_array, unpacked=zlib.decompress),
    "$list": list,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$range": lambda parts: range(*parts),
    "$bytes": base64.b64decode,
    **{f"${kind.__name__}": read for kind, read in _AS_TEXT.items()},
}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value if set(map(type, value)) <= _SCALARS else map(_decoded, value))
    if not isinstance(value, dict):
        return value
    key = next(iter(value), "")
    if key.startswith("$"):
        return _READERS[key](_decoded(value[key]))
    return {key: _decoded(item) for key, item in value.items()}
