"""Users' labels, and their translation to and from arrays."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError

Decision: TypeAlias = frozenset[Any]
"""A feasible set of arms, by label."""


def as_label(value: Any) -> Any:
    """Return `value` as a label: lists become tuples, and NumPy scalars plain ones."""
    if type(value) in (str, int):
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list) or type(value) is tuple:
        return tuple([as_label(part) for part in value])
    try:
        hash(value)
    except TypeError:
        raise InputError(
            f"{value!r} cannot be a label; use a string, a number or a tuple of them"
        ) from None
    if isinstance(value, float) and math.isnan(value):
        raise InputError("nan cannot be a label; drop or name the missing entry")
    return value


def name_some(labels: Iterable[Any], limit: int = 5) -> str:
    """List the first few labels for a message, and count the rest."""
    labels = list(labels)
    shown = ", ".join(repr(label) for label in labels[:limit])
    return shown if len(labels) <= limit else f"{shown} and {len(labels) - limit:,} more"


def as_number(value: Any) -> float:
    """Return `value` as a float, or NaN if it is text or no real number."""
    if isinstance(value, str | bytes | complex | np.complexfloating):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class Arms(tuple[Any, ...]):
    """The labels of a space's arms: a tuple that translates to and from arrays."""

    def __new__(cls, labels: Iterable[Any]) -> Arms:
        if isinstance(labels, Arms):
            return labels
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise InputError(f"arms must be a list of labels, such as range(10); got {labels!r}")
        labels = list(labels)
        kinds = set(map(type, labels))
        if kinds == {tuple}:
            kinds = set(map(type, chain.from_iterable(labels)))
        arms = super().__new__(cls, labels if kinds <= {str, int} else map(as_label, labels))
        if len(set(arms)) < len(arms):
            twice = next(arm for at, arm in enumerate(arms) if arms.positions[arm] != at)
            raise InputError(f"arm {twice!r} appears twice; give each arm its own label")
        return arms

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """Each label's position."""
        return dict(zip(self, range(len(self)), strict=True))

    def position(self, arm: Any) -> int:
        """Return the position of `arm`, or raise an error that names it."""
        label = as_label(arm)
        if label in self.positions:
            return self.positions[label]
        if isinstance(label, tuple) and len(label) in (2, 3):
            turned = reversed_edge(label)
            if turned in self.positions:
                raise InputError(f"{label!r} is not an arm, but {turned!r} is; keep that order")
        raise InputError(f"{label!r} is not an arm; the arms are {name_some(self)}")

    def mask(self, labels: Iterable[Any]) -> Mask:
        """Return the mask of the given labels."""
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise InputError(f"a decision is a collection of arms, as in [{labels!r}]")
        mask = np.zeros(len(self), bool)
        mask[[self.position(label) for label in labels]] = True
        return mask

    def labels(self, mask: Mask) -> Decision:
        """Return the labels of a mask."""
        return frozenset(self.pick(mask))

    def pick(self, mask: Mask) -> list[Any]:
        """Return the labels of a mask, in the arms' order."""
        return [self[at] for at in np.flatnonzero(mask).tolist()]

    def vector(self, values: Any, what: str) -> Floats:
        """Return one finite float per arm, from a mapping by label or a sequence in order.

        Args:
            values: The mapping or sequence.
            what: The argument's name, for messages.
        """
        if hasattr(values, "items"):
            values = self._in_order(values, what)
        elif isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
            raise InputError(f"{what} must be a mapping by arm or a sequence; got {values!r}")
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            vector = values.astype(float)
        else:
            values = list(values)
            vector = np.array([as_number(value) for value in values], float)
        if vector.shape != (len(self),):
            given = f"{len(vector):,} values" if vector.ndim == 1 else f"shape {vector.shape}"
            raise InputError(f"{what} has {given}, but there are {len(self):,} arms")
        if not np.isfinite(vector).all():
            at = int(np.argmin(np.isfinite(vector)))
            value = values[at].item() if isinstance(values[at], np.generic) else values[at]
            raise InputError(f"{what} has {value!r} for arm {self[at]!r}; give a finite number")
        return vector

    def spread(self, values: Any, what: str) -> Floats:
        """As `vector`, but one number stands for every arm."""
        if isinstance(values, Iterable) and not isinstance(values, str | bytes):
            return self.vector(values, what)
        if not math.isfinite(as_number(values)):
            raise InputError(f"{what} must be a finite number, or one per arm; got {values!r}")
        return np.full(len(self), float(values))

    def _in_order(self, values: Any, what: str) -> list[Any]:
        given = dict(values.items())
        problems = ["a label twice"] * (len(given) < len(values))
        if missing := [arm for arm in self if arm not in given]:
            problems.append(f"no value for {name_some(missing)}")
        if extra := [key for key in given if key not in self.positions]:
            problems.append(f"a value for {name_some(extra)}, not among the arms")
        if problems:
            raise InputError(f"{what} has {'; and '.join(problems)}")
        return [given[arm] for arm in self]


def name_set(arms: Arms, mask: Mask, limit: int = 10) -> str:
    """Return a set of arms in braces, for a message."""
    return f"{{{name_some(arms.pick(mask), limit)}}}"


class ByArm(Mapping[Any, Any]):
    """A read-only mapping by label over an array.

    Attributes:
        arms: The labels.
        array: The values, in the same order.
    """

    def __init__(self, arms: Arms, array: NDArray[Any]) -> None:
        self.arms = arms
        self.array = array

    def __getitem__(self, arm: Any) -> Any:
        return self.array[self.arms.positions[as_label(arm)]].item()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.arms)

    def __len__(self) -> int:
        return len(self.arms)

    def __repr__(self) -> str:
        shown = repr(dict(islice(self.items(), 20)))
        return shown if len(self) <= 20 else f"{shown[:-1]}, ... {len(self) - 20:,} more}}"


def numbered(labels: Iterable[Any]) -> tuple[list[Any], Ints]:
    """Return the distinct labels in order, and each label's place among them."""
    places: dict[Any, int] = {}
    codes = [places.setdefault(label, len(places)) for label in labels]
    return list(places), np.array(codes)


def reversed_edge(label: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return `(v, u, key)` for `(u, v, key)`. A tuple of one part stays as it is."""
    return (*label[1::-1], *label[2:])


def words(label: Any) -> tuple[str, ...]:
    """Return a label as it stands in a table's cells or a command's arguments."""
    if isinstance(label, tuple):
        return tuple(word for part in label for word in words(part))
    return (str(label),)


class Spellings:
    """Finds labels by how a file or a command line writes them, which is as text.

    The label `("a", 1)` is found by itself, by `("a", "1")`, by `"a,1"` and by `"('a', 1)"`.
    Padding and the Unicode form of accents do not matter.
    """

    def __init__(self, labels: Iterable[Any]) -> None:
        self._labels = {label: label for label in labels}

    def find(self, given: Any) -> list[Any]:
        """Return the label that equals `given`, or else all that are spelt like it."""
        if given in self._labels:
            return [self._labels[given]]
        found = (self._by_text.get(text) for text in _texts(given))
        return next(filter(None, found), [])

    @cached_property
    def _by_text(self) -> dict[str, list[Any]]:
        index: dict[str, list[Any]] = {}
        for label in self._labels:
            for text in _texts(label):
                index.setdefault(text, []).append(label)
        return index


def look_alike(theirs: Arms, ours: Arms) -> tuple[Any, Any] | None:
    """Return a label that only `theirs` has and one that only `ours` has, if they look alike.

    They then differ only in case, punctuation or type. That is enough to warn, but not to match.
    """
    extra = {_letters(label): label for label in theirs if label not in ours.positions}
    lacking = (label for label in ours if label not in theirs.positions) if extra else ()
    return next(((extra[_letters(one)], one) for one in lacking if _letters(one) in extra), None)


def _texts(label: Any) -> dict[str, None]:
    joined = ",".join(word.strip() for word in words(label))
    return dict.fromkeys(
        unicodedata.normalize("NFC", text) for text in (joined, str(label).strip())
    )


def _letters(label: Any) -> tuple[str, ...]:
    return tuple(re.findall(r"(?<!\w)-\d+|\d+|[^\W\d_]+", str(label).casefold()))
