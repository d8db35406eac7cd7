"""Requests and measurements as columns, which is how they pass between the parts of a study."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats

IMPORTED, SUPERSEDED = 0, -1
"""In place of a pull's number: history, and a value whose pull an earlier request has answered."""

NO_CASE = -1
"""In place of a case, if the study has none."""

EVIDENCE, GUIDE, UNORDERED_GUIDE = 0, 1, 2
"""How a learner may use an imported value. It may bet on evidence, as on a pull of its own. A guide
only enters estimates and confidence intervals. An unordered one is not checked for drift either."""


class Sources(NamedTuple):
    """What the log knows of imported rows. All columns are 0 for a row that was asked for.

    Attributes:
        uses: `EVIDENCE`, `GUIDE` or `UNORDERED_GUIDE`.
        origins: The identity of the study that measured the value. If that is not known, a
            negative number names the import that first brought it into a study.
        origin_ids: The number of the pull in that study, or of the row in that import.
        counts: If the row is a summary, how many values it stands for. Its value is their sum.
        squares: A summary's sum of squared distances from its mean.
    """

    uses: Ints
    origins: Ints
    origin_ids: Ints
    counts: Ints
    squares: Floats

    @classmethod
    def blank(cls, size: int) -> Sources:
        """Return columns of zeros, to be filled in."""
        uses, origins, origin_ids, counts = np.zeros((4, size), np.int64)
        return cls(uses, origins, origin_ids, counts, np.zeros(size))


class Rows(NamedTuple):
    """One row for each request or measurement. A cell that was measured again has several.

    The last four columns are None unless a row needs them, which keeps plain pulls fast.

    Attributes:
        ids: The request's id, or 0 for history.
        pulls: The number of the pull that it stands for.
        targets: What is measured: an arm's position, or a whole decision's number.
        cases: The case's position in the arm's list, or `NO_CASE`.
        values: The value, or a decision's total. It is NaN for a request, and in the log for a
            value that was lost.
        parts: With `feedback="decision"`, an array of the arms' values for each row.
        metrics: With several metrics, a column for each but the first, which is in `values`.
        sources: Where imported rows came from, and how they may be used.
        lost: How many tries of the pull lost their value, counting the row itself if it is NaN.
            In a log, after `Log.admitted`, it marks the values that bounds must not rely on.
    """

    ids: Ints
    pulls: Ints
    targets: Ints
    cases: Ints
    values: Floats
    parts: NDArray[Any] | None = None
    metrics: Floats | None = None
    sources: Sources | None = None
    lost: Ints | None = None

    @classmethod
    def history(cls, targets: Ints, cases: Ints, values: Floats) -> Rows:
        """Return measurements that were not asked for."""
        unasked = np.full(len(targets), IMPORTED)
        return cls(unasked, unasked, targets, cases, values)

    @classmethod
    def summary(cls, arm: int, count: int, total: float, squares: float) -> Rows:
        """Return history of which only the statistics are known: one row, or none for no value."""
        row = cls.history(np.array([arm]), np.array([NO_CASE]), np.array([total])).used_as(GUIDE)
        row.source.counts[0], row.source.squares[0] = count, squares
        return row.only(row.source.counts > 0)

    @classmethod
    def joined(cls, pieces: Sequence[Rows]) -> Rows:
        """Return the rows of all the pieces, which may be none."""
        pieces = [piece for piece in pieces if piece.size]
        if len(pieces) < 2:
            nothing = np.empty(0, np.int64)
            return pieces[0] if pieces else cls.history(nothing, nothing, np.empty(0))
        *columns, sources, lost = zip(*pieces, strict=True)
        joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in columns]
        if any(sources):
            by_column = zip(*(piece.source for piece in pieces), strict=True)
            joined.append(Sources(*map(np.concatenate, by_column)))
        if all(each is None for each in lost):
            return cls(*joined)
        return cls(*joined)._replace(lost=np.concatenate([piece.losses for piece in pieces]))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.ids)

    @property
    def source(self) -> Sources:
        """`sources`, or zeros if there are none."""
        return self.sources or Sources.blank(self.size)

    @property
    def losses(self) -> Ints:
        """`lost`, or zeros if there is none."""
        return np.zeros(self.size, np.int64) if self.lost is None else self.lost

    def losing(self, lost: Ints | Mask) -> Rows:
        """Return the rows with that column `lost`, or as they are if it is all 0."""
        return self._replace(lost=lost.astype(np.int64)) if lost.any() else self

    def every_try(self) -> Rows:
        """Return the rows, each after one of NaN and no id for every try that failed."""
        if self.lost is None:
            return self
        tries = self.lost + ~np.isnan(self.values)
        rows, failed = self.only(np.repeat(np.arange(self.size), tries)), np.ones(tries.sum(), bool)
        failed[tries.cumsum() - 1] = False
        rows.ids[failed], rows.values[failed] = 0, np.nan
        if rows.metrics is not None:
            rows.metrics[failed] = np.nan
        if rows.parts is not None:
            rows.parts[failed] = ragged([part * np.nan for part in rows.parts[failed]])
        return rows._replace(lost=np.isnan(rows.values).astype(np.int64))

    def only(self, which: Any) -> Rows:
        """Return some of the rows, as a copy unless `which` is a slice."""
        ids, pulls, targets, cases, values, parts, metrics, sources, lost = self
        return Rows(
            ids[which],
            pulls[which],
            targets[which],
            cases[which],
            values[which],
            None if parts is None else parts[which],
            None if metrics is None else metrics[which],
            sources and Sources(*(column[which] for column in sources)),
            None if lost is None else lost[which],
        )

    def by_metric(self) -> list[Rows]:
        """Return the rows of each metric alone."""
        if self.metrics is None:
            return [self]
        columns = self.values, *self.metrics.T
        return [self._replace(values=column, metrics=None) for column in columns]

    def valued(self, values: Floats) -> Rows:
        """Return the rows with a number each, or with a row of numbers by metric."""
        if values.ndim == 1:
            return self._replace(values=values)
        others = values[:, 1:] if values.shape[1] > 1 else None
        return self._replace(values=values[:, 0], metrics=others)

    @property
    def by_row(self) -> Floats:
        """The values, with a column for each metric."""
        return np.column_stack([each.values for each in self.by_metric()])

    def singles(self) -> Rows:
        """Return the rows that are no summaries."""
        return self if self.sources is None else self.only(self.sources.counts == 0)

    def used_as(self, use: Any) -> Rows:
        """Return history with one use for all rows, or one for each."""
        return self._replace(sources=self.source._replace(uses=np.full(self.size, use, np.int64)))

    def traced_to(self, origins: Any, numbers: Ints) -> Rows:
        """Return the rows with one origin for all or one for each, and their numbers there."""
        origins = np.full(self.size, origins, np.int64)
        return self._replace(sources=self.source._replace(origins=origins, origin_ids=numbers))

    def groups(self) -> Iterator[Ints]:
        """Yield the places of each target that occurs."""
        if self.size:
            order = np.argsort(self.targets, kind="stable")
            yield from np.split(order, np.flatnonzero(np.diff(self.targets[order])) + 1)

    def stats(self, size: int) -> Stats:
        """Return the statistics of `size` arms. A summary counts as all its values."""
        arms, each = self.targets, np.maximum(self.source.counts, 1)
        counts = np.bincount(arms, each, size).astype(np.int64)
        sums = np.bincount(arms, self.values, size).astype(float)
        between = each * (self.values / each - sums[arms] / counts[arms]) ** 2
        squares = np.bincount(arms, self.source.squares + between, size).astype(float)
        return Stats(counts, sums, squares)

    def differs(self, other: Rows) -> Mask:
        """Return which rows have another value than those of `other`, for any arm or metric."""
        if self.parts is None or other.parts is None:
            ours, theirs = self.by_row, other.by_row
            same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            return np.asarray(~same.all(axis=1))
        return ~np.fromiter(map(np.array_equal, self.parts, other.parts), bool, self.size)

    def flat_parts(self) -> Floats:
        """Return the first row's parts, then the second's, and on."""
        return np.concatenate([np.empty(0), *(() if self.parts is None else self.parts)])

    @staticmethod
    def packed(state: dict[str, Any]) -> dict[str, Any]:
        """Return the plain data to store: without the ids, and with the parts in one array."""
        del state["ids"]
        if (parts := state["parts"]) is not None:
            lengths = np.array([len(each) for each in parts], np.int64)
            state["parts"] = np.concatenate([np.empty(0), *parts]), lengths
        return state

    @staticmethod
    def unpacked(state: Mapping[str, Any]) -> dict[str, Any]:
        """Undo `packed`."""
        parts = state["parts"]
        parts = parts and ragged(np.split(parts[0], parts[1].cumsum())[:-1])
        return {"lost": None, **state, "ids": state["pulls"], "parts": parts}


def ragged(arrays: Sequence[Floats]) -> NDArray[Any]:
    """Return a column that holds one array in each row."""
    return np.fromiter(arrays, object, len(arrays))
