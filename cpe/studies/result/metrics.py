"""Estimates with their intervals: of each arm, of a total, and of one metric."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.labels import ByArm, Decision, as_label
from cpe.questions import Limit


class Intervals(ByArm):
    """A read-only mapping from each arm to its (low, high). `array` has these as two columns."""

    def __getitem__(self, arm: Any) -> tuple[float, float]:
        low, high = self.array[self.arms.positions[as_label(arm)]].tolist()
        return low, high


class Total(NamedTuple):
    """An estimate, and the low and high end for the truth. Either is None if it is not known."""

    value: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    """One entry of `Result.metrics`.

    Attributes:
        means: Each arm's mean as measured, or NaN.
        intervals: The low and high end for each arm's true mean. None without a noise model.
        limit: The metric's limit, or None.
    """

    means: ByArm
    intervals: Intervals | None
    limit: Limit | None
    _weights: Floats = field(repr=False)
    _best: Decision | None = field(repr=False)
    _within_limit: Collection[Decision] = field(repr=False)

    @property
    def value(self) -> float | None:
        """The estimated total of `Result.best`, under the study's weights."""
        return None if self._best is None else self.total(self._best).value

    @property
    def interval(self) -> tuple[float, float] | None:
        """The low and high end for that total."""
        return None if self._best is None else self.total(self._best).interval

    def of_arm(self, arm: Any) -> Total:
        """Return an arm's mean as measured, with its interval."""
        mean = self.means[arm]
        interval = None if self.intervals is None else self.intervals[arm]
        return Total(None if math.isnan(mean) else mean, interval)

    def total(self, decision: Any) -> Total:
        """Return the estimate and the interval of any decision's total."""
        chosen = self.means.arms.mask(decision)
        arms = chosen & (self._weights != 0)
        weights = self._weights[arms]
        value, interval = float(weights @ self.means.array[arms]), None
        if self.intervals is not None:
            ends = np.sort(weights[:, None] * self.intervals.array[arms], axis=1).sum(axis=0)
            if self.limit and self.means.arms.labels(chosen) in self._within_limit:
                # The proof that a limit is met has sharper bounds than the arms' intervals.
                ends = np.clip(ends, *self.limit.allowed)
            interval = min(float(ends[0]), value), max(float(ends[1]), value)
        return Total(None if math.isnan(value) else value, interval)
