"""The forms in which a list of cases may come, and when two of its items are the same case."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError
from cpe.core.labels import as_label
from cpe.studies.cases import Cases


class UnknownList(Sequence[Any]):
    """Stands for a list whose items a file could not hold. A case is then its position."""

    def __init__(self, size: int, digest: str, originals: Sequence[int] | None = None) -> None:
        self._size, self.digest, self.originals = size, digest, originals

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, position: Any) -> Any:
        return range(self._size)[position]


class FrameRows(tuple[Any, ...]):
    """A data frame's rows as dicts, and the frame, whose index names them."""

    frame: Any


def as_list(items: Any, whose: str) -> Any:
    """Return a user's cases as a sequence, or refuse them."""
    is_list = hasattr(items, "__iter__") or hasattr(items, "__getitem__")
    if not is_list or isinstance(items, str | bytes | Set | Mapping | Cases):
        raise InputError(
            f"the cases{whose} must be a list, such as range(100); got {items!r:.80}. For a "
            "sample with a list for each arm, pass cpe.Cases({arm: list}, sample=True)"
        )
    if hasattr(items, "iloc") and items.ndim == 2:
        frame, items = items, FrameRows(items.to_dict("records"))
        items.frame = frame
    elif isinstance(items, np.ndarray):
        # NumPy hands out a time in nanoseconds as a bare integer.
        if "[ns]" in items.dtype.str and not (items.view(np.int64) % 1000).any():
            items = items.astype(items.dtype.str.replace("[ns]", "[us]"))
    elif hasattr(items, "tolist") and hasattr(items, "isna"):  # of pandas
        items = tuple(items.tolist())
    elif isinstance(items, list) or not (
        hasattr(items, "__getitem__") and hasattr(items, "__len__")
    ):
        items = tuple(items)
    if not len(items):
        raise InputError(f"the list of cases{whose} is empty; give at least one")
    return items


def first_listings(items: Any) -> Ints | None:
    """Return the position at which each item is first listed, or None if no item is listed twice.

    A sequence that makes its items on demand is not read through.
    """
    if isinstance(items, UnknownList):
        return None if items.originals is None else np.array(items.originals, np.int64)
    if not isinstance(items, tuple | np.ndarray):
        return None
    firsts: dict[Any, int] = {}
    listed = items.tolist() if isinstance(items, np.ndarray) else items
    with suppress(TypeError):
        if len(set(listed)) == len(listed):
            return None
    if isinstance(items, FrameRows) and list(items.frame.index) != list(range(len(items))):
        listed = list(zip(items.frame.index, items, strict=True))  # The index names the rows.
    found = [firsts.setdefault(content_key(item), at) for at, item in enumerate(listed)]
    return None if len(firsts) == len(found) else np.array(found, np.int64)


def content_key(item: Any) -> Any:
    """Return a key that equal cases share. An object that is no plain data only equals itself."""
    if isinstance(item, Mapping):
        return frozenset((name, content_key(part)) for name, part in item.items())
    if isinstance(item, list | tuple):
        return tuple(map(content_key, item))
    if isinstance(item, np.ndarray):
        return item.shape, item.dtype.str, hashlib.sha256(item.tobytes()).digest()
    try:
        hash(item)
    except TypeError:
        return UnknownList, id(item)
    return type(item), None if isinstance(item, float) and np.isnan(item) else item


def row_names(items: Any) -> Sequence[Any]:
    """Return the name by which history knows each item that is no label."""
    if not isinstance(items, FrameRows):
        return range(len(items))
    if not items.frame.index.is_unique:
        raise InputError("the index of the cases has a label twice, so history cannot name a row")
    return list(items.frame.index)


def refuse_two_meanings(rows: Any, numbers: list[int], index: Mapping[Any, int]) -> None:
    """Refuse whole numbers that name some rows, if they are also the ids of others."""
    for field in [field for field, value in rows[0].items() if whole_number(value) is not None]:
        ids = {whole_number(row.get(field)): at for at, row in enumerate(rows)}
        if len(ids) == len(rows) and all(number in ids for number in numbers):
            for number in (number for number in numbers if ids[number] != index.get(number)):
                raise InputError(
                    f"the case {number} may be the row at that place, or the one whose {field!r} "
                    f"it is; give cases as a data frame with {field!r} as its index, or as the ids"
                )


def label_key(item: Any, identity: int | None = None) -> Any:
    """Return what finds an item in a dict: its label, or else its identity, if one is given."""
    with suppress(InputError):
        return as_label(item)
    return identity and (UnknownList, identity)


def equal_lists(first: Any, second: Any) -> bool:
    """Whether two lists have the same items in the same order."""
    if isinstance(first, FrameRows) and isinstance(second, FrameRows):
        return bool(first.frame.equals(second.frame)) or first == second
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    with suppress(ValueError):
        if type(first) is not type(second):
            first, second = tuple(first), tuple(second)
        return (first == second) is True
    return False


def whole_number(case: Any) -> int | None:
    """Return the integer that a case is or spells, if there is one."""
    return int(case) if str(case).removeprefix("-").isdecimal() else None
