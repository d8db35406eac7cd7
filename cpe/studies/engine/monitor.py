"""Running checks that each arm's values look independent and identically distributed.

An arm's first values fix a cut, and each later value becomes a bit: beyond the cut or not.
If the values are i.i.d., so are the bits, whatever their law. Two rival models code them: one
whose rate depends on the previous bit, and one whose rate changes between epochs of doubling
length. The ratio of a rival's Krichevsky-Trofimov probability to the best i.i.d. likelihood is
below a martingale of mean 1, so by Ville's inequality it ever reaches 1/a with probability at
most a.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask

_FIRST = 15
"""The values that fix the cut."""

_FIRST_EPOCH = 32
_FALSE_ALARM = 1e-6
"""The most that each check may raise, over all arms and the whole study."""

_STRONG = 0.03
"""The least gain, in nats a value, that is worth a warning: a correlation of about 0.25."""

_BUFFER = 4096


class Monitor:
    """Watches each arm's values in the order in which they were requested."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._buffer: list[tuple[Ints, Floats]] = []
        self._buffered = 0
        self._tables: dict[str, Any] = {}

    def watch(self, arms: Ints, values: Floats) -> None:
        """Take the next values, given each one's arm."""
        self._buffer.append((arms, values))
        self._buffered += len(values)
        if self._buffered >= max(_BUFFER, _FIRST * self._size):
            self.state()

    def state(self) -> dict[str, Any]:
        """Return the running statistics, as arrays by name."""
        if self._buffer:
            arms, values = (np.concatenate(part) for part in zip(*self._buffer, strict=True))
            self._tables = _counted(self._tables or _blank(self._size), arms, values)
            self._buffer, self._buffered = [], 0
        return self._tables

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from what `state` returned."""
        self._tables = state

    def alarms(self, arms: Ints, values: Floats) -> tuple[Mask, Mask]:
        """Return the arms that drift, and those that are autocorrelated.

        Args:
            arms: The arms of some further values, which count for this call only.
            values: Those values.
        """
        tables = self.state()
        if len(values):
            tables = _counted(tables or _blank(self._size), arms, values)
        if not tables:
            return np.zeros(self._size, bool), np.zeros(self._size, bool)
        return _beats_iid(tables["by_epoch"]), _beats_iid(tables["by_previous"])


def _blank(size: int) -> dict[str, Any]:
    return {
        "seen": np.zeros(size, np.int64),
        "first": np.zeros((size, _FIRST)),
        "previous": np.zeros(size, bool),
        "by_previous": np.zeros((size, 2, 2), np.int64),
        "by_epoch": np.zeros((size, 1, 2), np.int64),
    }


def _counted(tables: dict[str, Any], arms: Ints, values: Floats) -> dict[str, Any]:
    """Return new tables, with the values counted in."""
    size = len(tables["seen"])
    order = np.argsort(arms.astype(np.min_scalar_type(size)), kind="stable")
    arms, values, counts = arms[order], values[order], np.bincount(arms, minlength=size)
    ranks = np.arange(len(arms)) + (tables["seen"] - np.cumsum(counts) + counts)[arms]
    first, previous, early = tables["first"].copy(), tables["previous"].copy(), ranks < _FIRST
    first[arms[early], ranks[early]] = values[early]
    arms, values, ranks = arms[~early], values[~early], ranks[~early] - _FIRST

    bits = _bits(np.sort(first, axis=1), arms, values)
    opens = np.diff(arms, prepend=-1) != 0
    before = np.where(opens, previous[arms], np.roll(bits, 1))
    closes = np.roll(opens, -1)
    previous[arms[closes]] = bits[closes]
    epochs = np.frexp(ranks // _FIRST_EPOCH)[1]
    return {
        "seen": tables["seen"] + counts,
        "first": first,
        "previous": previous,
        "by_previous": _tallied(tables["by_previous"], arms, before, bits),
        "by_epoch": _tallied(tables["by_epoch"], arms, epochs, bits),
    }


def _bits(first: Floats, arms: Ints, values: Floats) -> Mask:
    """Cut at the median of the sorted first values, on a side where they vary, if they do."""
    median = first[:, _FIRST // 2]
    above, below = first[:, -1] > median, first[:, 0] < median
    high, low = np.where(above | ~below, median, np.inf), np.where(above, -np.inf, median)
    return np.asarray((values > high[arms]) | (values < low[arms]))


def _tallied(table: Ints, arms: Ints, contexts: Any, bits: Mask) -> Ints:
    """Add bits to a table by arm, context and bit, which grows to hold new contexts."""
    width = max(table.shape[1], int(contexts.max(initial=0)) + 1)
    cells = (arms * width + contexts) * 2 + bits
    grown = np.bincount(cells, minlength=len(table) * width * 2).reshape(-1, width, 2)
    grown[:, : table.shape[1]] += table
    return grown


def _beats_iid(table: Ints) -> Mask:
    """Return the arms whose bits depend on their context, surely and strongly."""
    sizes = table.sum(axis=2)
    gain = _log_likelihood(table).sum(axis=1) - _log_likelihood(table.sum(axis=1))
    # The Krichevsky-Trofimov probability of n bits is at least the best likelihood over 2√n.
    regret = np.log(np.maximum(2 * np.sqrt(sizes), 1)).sum(axis=1)
    sure = gain - regret > np.log(max(len(table), 1) / _FALSE_ALARM)
    return np.asarray(sure & (gain > _STRONG * sizes.sum(axis=1)))


def _log_likelihood(counts: Ints) -> Floats:
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return np.asarray((counts * np.log(shares)).sum(axis=-1))
