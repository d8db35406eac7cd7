"""Definition 2 on a listed space: which exchanges lead from one decision toward the others."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Ints, Mask
from cpe.deadlines import check_time

Words: TypeAlias = NDArray[np.uint64]
"""Sets of arms, one to a row, with 64 arms to a word."""

BLOCK = 500_000
"""The words that are compared at once."""


class Covers:
    """Finds the valid exchanges between listed decisions.

    An exchange that is valid for (U, V) leads from U to some decision W, so it is known by W.
    It is valid when U⊕W lies within U⊕V, and swapping those arms in V gives a decision too.
    """

    def __init__(self, rows: Mask) -> None:
        self.rows = rows
        self._words = _pack(rows)
        self._sorted = np.sort(_keys(self._words))

    def distances(self, origin: int) -> Ints:
        """Return how far each decision is from row `origin`."""
        return np.asarray(np.bitwise_count(self._words ^ self._words[origin]).sum(axis=1), np.int64)

    def narrowest(self, origin: int, targets: Ints) -> Iterator[Ints]:
        """Yield the rows W whose exchanges Definition 2 needs from `origin` toward `targets`.

        They come in batches of one width, narrowest first. An exchange is needed when it is
        valid for some target, and removes an arm that no narrower one removes there.
        """
        distances = self.distances(origin)
        pending = self._words[origin] & ~self._words[targets]
        for width in np.unique(distances)[1:]:
            unfinished = pending.any(axis=1)
            if not unfinished.any():
                return
            targets, pending = targets[unfinished], pending[unfinished]
            steps = np.flatnonzero(distances == width)
            needed = self._cover(origin, steps, targets, pending)
            if needed.size:
                yield needed

    def width_from(self, origin: int, least: int = 0) -> int:
        """Return the widest exchange that Definition 2 needs from a row, or `least` if more."""
        distances = self.distances(origin)
        batches = self.narrowest(origin, np.flatnonzero(distances > least))
        return max([least, *(int(distances[steps[0]]) for steps in batches)])

    def uncovered(self, origin: int, steps: Ints) -> tuple[int, int] | None:
        """Return a row V and an arm of U∖V that no valid exchange toward `steps` removes."""
        pending = self._words[origin] & ~self._words
        self._cover(origin, steps, np.arange(len(pending)), pending)
        if not pending.any():
            return None
        target = int(pending.any(axis=1).argmax())
        return target, int(np.unpackbits(pending[target].view(np.uint8)).argmax())

    def _cover(self, origin: int, steps: Ints, targets: Ints, pending: Words) -> Ints:
        """Clear from `pending` the arms that the steps remove; return the steps that clear any."""
        words, before = self._words, pending.copy()
        outside = np.ascontiguousarray(~(words[targets] ^ words[origin]).T)
        needed = np.zeros(len(words), bool)
        stride = max(BLOCK // outside.size, 1)
        for start in range(0, len(steps), stride):
            check_time()
            some = steps[start : start + stride]
            parts = words[some] ^ words[origin]
            stray = parts[:, :1] & outside[0]
            for word in range(1, len(outside)):
                stray |= parts[:, word, None] & outside[word]
            step, target = np.nonzero(stray == 0)
            valid = (parts[step] & before[target]).any(axis=1)
            step, target = step[valid], target[valid]
            valid = self._listed(words[targets[target]] ^ parts[step])
            np.bitwise_and.at(pending, target[valid], ~parts[step[valid]])
            needed[some[step[valid]]] = True
        return np.flatnonzero(needed)

    def _listed(self, words: Words) -> Mask:
        keys = _keys(words)
        found = self._sorted.take(np.searchsorted(self._sorted, keys), mode="clip")
        return np.asarray(found == keys)


def exchange_keys(source: Mask, targets: Mask) -> list[Hashable]:
    """Return a hashable form of the exchange from `source` to one target, or to each of many."""
    targets = np.atleast_2d(targets)
    return list(_keys(_pack(np.hstack([targets & ~source, source & ~targets]))).tolist())


def _pack(rows: Mask) -> Words:
    """Return the rows as bits."""
    padded = np.zeros((len(rows), 64 * max(-(-rows.shape[1] // 64), 1)), bool)
    padded[:, : rows.shape[1]] = rows
    return np.packbits(padded, axis=1).view(np.uint64)


def _keys(words: Words) -> NDArray[np.generic]:
    """Return one sortable value for each row."""
    return words[:, 0] if words.shape[1] == 1 else words.view(f"V{8 * words.shape[1]}")[:, 0]
