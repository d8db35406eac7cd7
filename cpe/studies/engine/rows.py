"""Requests and measurements as columns, which is how they pass between the parts of a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Floats, Ints, Mask

IMPORTED, SUPERSEDED = 0, -1
"""In place of a pull's number: history, and a value whose pull an earlier request has answered."""

NO_CASE, IN_ORDER, UNORDERED = -1, 0, 1
"""In place of a case, for history of single arms: whether it can be served as pulls."""


class Rows(NamedTuple):
    """One row for each request or measurement.

    Attributes:
        ids: The request's id, or 0 for history.
        pulls: The number of the pull that it stands for.
        targets: What is measured: an arm's position, or a whole decision's number.
        cases: The case's position in the arm's list, or `NO_CASE`.
        values: The value, or a decision's total. It is NaN for a request.
        parts: With `feedback="decision"`, an array of the arms' values for each row.
    """

    ids: Ints
    pulls: Ints
    targets: Ints
    cases: Ints
    values: Floats
    parts: NDArray[Any] | None = None

    @classmethod
    def history(
        cls, targets: Ints, cases: Ints, values: Floats, parts: NDArray[Any] | None = None
    ) -> Rows:
        """Return measurements that were not asked for."""
        unasked = np.full(len(targets), IMPORTED)
        return cls(unasked, unasked, targets, cases, values, parts)

    @classmethod
    def joined(cls, pieces: Sequence[Rows]) -> Rows:
        """Return the rows of all the pieces, which may be none."""
        pieces = [piece for piece in pieces if piece.size]
        if len(pieces) < 2:
            nothing = np.empty(0, np.int64)
            return pieces[0] if pieces else cls.history(nothing, nothing, np.empty(0))
        *plain, parts = zip(*pieces, strict=True)
        ids, pulls, targets, cases, values = map(np.concatenate, plain)
        whole = None if parts[0] is None else np.concatenate(parts)
        return cls(ids, pulls, targets, cases, values, whole)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.ids)

    def only(self, which: Any) -> Rows:
        """Return some of the rows, as a copy unless `which` is a slice."""
        ids, pulls, targets, cases, values, parts = self
        some = None if parts is None else parts[which]
        return Rows(ids[which], pulls[which], targets[which], cases[which], values[which], some)

    def differs(self, other: Rows) -> Mask:
        """Return which rows have another value than the same row of `other`, for any arm."""
        if self.parts is None or other.parts is None:
            return np.asarray(self.values != other.values)
        return ~np.fromiter(map(np.array_equal, self.parts, other.parts), bool, self.size)

    def flat_parts(self) -> Floats:
        """Return the first row's parts, then the second's, and on."""
        return np.concatenate([np.empty(0), *(() if self.parts is None else self.parts)])

    def snapshot(self) -> dict[str, Any]:
        """Return the rows, but for their ids, as plain data."""
        lengths = None if self.parts is None else np.array([len(each) for each in self.parts], int)
        return {
            "pulls": self.pulls,
            "targets": self.targets,
            "cases": self.cases,
            "values": self.values,
            "lengths": lengths,
            "parts": self.flat_parts(),
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Rows:
        """Return what `snapshot` described."""
        pulls, lengths = state["pulls"], state["lengths"]
        parts = None if lengths is None else ragged(np.split(state["parts"], lengths.cumsum())[:-1])
        return cls(pulls, pulls, state["targets"], state["cases"], state["values"], parts)


def ragged(arrays: Sequence[Floats]) -> NDArray[Any]:
    """Return a column that holds one array in each row."""
    return np.fromiter(arrays, object, len(arrays))
