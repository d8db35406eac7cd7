"""Each arm's confidence interval, by label."""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.labels import ByArm, as_label


class Intervals(ByArm):
    """A read-only mapping from each arm to its (low, high). `array` has these as two columns."""

    def __getitem__(self, arm: Any) -> tuple[float, float]:
        low, high = self.array[self.arms.positions[as_label(arm)]].tolist()
        return low, high


def around(ends: Floats, estimates: Floats) -> Floats:
    """Widen intervals to hold their estimates, which also count values that no bound may use."""
    return np.column_stack([np.fmin(ends[:, 0], estimates), np.fmax(ends[:, 1], estimates)])
