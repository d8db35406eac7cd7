"""Running checks that values are independent draws from fixed distributions.

A check has two thresholds. Past the lower one it *suspects* some arms, which delays a certificate
and buys more of their values. Past the higher one it is sure, and raises a concern. So a false
suspicion costs a few pulls, and never the answer. docs/explanation/checks.md has the method.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import restore, snapshot
from cpe.noise.serial import Series

_FALSE_SUSPICION, _FALSE_ALARM = 0.03, 1e-4
"""About the most often that sound data pass each threshold, at one look."""

_STRONG_CORRELATION, _STRONG_SHARING = 0.2, 0.5
"""Weaker effects are let pass. Each of these adds a half to the variance of a total."""

_SLOW_LEVEL = 2
"""A correlation between batches of this level, of 16 values, counts as drift."""

_BUFFER, _BUFFER_FOR_AN_ARM = 4096, 16


class Alarms(NamedTuple):
    """The arms that each check is sure of, and those that one only suspects."""

    correlated: Mask
    drift: Mask
    shared_noise: Mask
    suspected: Mask
    suspected_sharing: Mask


class Monitor:
    """Watches the values in the order in which they were requested."""

    def __init__(self, size: int) -> None:
        self._series = Series(size)
        self._buffer: list[tuple[Ints, Floats]] = []
        self._buffered = 0

    def watch(self, arms: Ints, values: Floats) -> None:
        """Take the next values, given each one's arm."""
        self._buffer.append((arms, values))
        self._buffered += len(values)
        if self._buffered >= max(_BUFFER, _BUFFER_FOR_AN_ARM * self._series.size):
            self._flush()

    def state(self) -> dict[str, Any]:
        """Return the running sums as plain data."""
        return dict(snapshot(self._flush()))

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from what `state` returned. With an empty one, begin anew."""
        if state:
            self._series = restore(Series(0), state)

    def inflation(self, together: Callable[[], int], *more: Any) -> Floats:
        """Return `Series.inflation`, to two decimals, so that rounding errors cannot steer a run.

        Args:
            together: Finds the most arms of one decision.
            more: The arms and the values of some further pulls, which count for this call only.
        """
        return np.round(_with(self._flush(), *more).inflation(together), 2)

    def alarms(self, *more: Any, final: bool = False, paired: bool = False) -> Alarms:
        """Return what the checks find.

        Args:
            more: As for `inflation`.
            final: Whether no further value can clear a suspicion, which must then be rarer.
            paired: Whether arms answer the same cases, so that one's luck is also the others'.
        """
        suspicion = _FALSE_SUSPICION / (10 if final else 1)
        series = _with(self._flush(), *more)
        correlated, drift, suspected = np.zeros((3, series.size), bool)
        for depth, level in enumerate(series.correlations()):
            # The levels share the chance of a false finding, and so do the arms.
            alone, together = (level, 0.2 / series.size), (level.pooled(), 0.8)
            for found, share in [alone] if paired else [alone, together]:
                strong = (found.robust > _STRONG_CORRELATION) & (level.estimates > 0)
                share *= 0.7 * 0.3**depth
                suspected |= strong & (found.scores > _errors(suspicion * share))
                surely = found.robust * np.sqrt(found.counts) > _errors(_FALSE_ALARM * share)
                (drift if depth >= _SLOW_LEVEL else correlated)[strong & surely] = True
        excess, score = series.sharing()
        sharing = np.full(series.size, excess > _STRONG_SHARING)
        return Alarms(
            correlated,
            drift,
            sharing & (score > _errors(_FALSE_ALARM / 10)),
            suspected,
            sharing & (score > _errors(suspicion / 5)),
        )

    def _flush(self) -> Series:
        if self._buffer:
            columns = map(np.concatenate, zip(*self._buffer, strict=True))
            self._series, self._buffer, self._buffered = _with(self._series, *columns), [], 0
        return self._series


def further_pulls(counts: Ints) -> Ints:
    """Return how many more values to take of suspects that have these many."""
    return np.asarray(counts // 4 + 1)


def _with(series: Series, arms: Ints | None = None, values: Floats | None = None) -> Series:
    """Return `series` with more values, and leave the original as it is."""
    if arms is None or values is None or not len(arms):
        return series
    series = copy.deepcopy(series)
    series.add(arms, values)
    return series


def _errors(chance: float) -> float:
    """Return the number of standard errors that a normal value exceeds with that chance."""
    return -NormalDist().inv_cdf(chance)
