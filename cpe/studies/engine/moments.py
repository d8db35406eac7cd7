"""Statistics of so many arms that a block of values must not cost as much as all of them."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats


class Moments:
    """Each arm's sums of distances from one of its values, which keeps small differences."""

    def __init__(self, size: int) -> None:
        self._counts = np.zeros(size, np.int64)
        self._origins = np.full(size, np.nan)
        self._sums, self._squares = np.zeros((2, size))

    def add(self, arms: Ints, values: Floats) -> None:
        """Count values in, given each one's arm."""
        origins = self._origins[arms]
        if (new := np.isnan(origins)).any():
            self._origins[arms[new]] = values[new]
            origins = self._origins[arms]
        offsets = values - origins
        np.add.at(self._counts, arms, 1)
        np.add.at(self._sums, arms, offsets)
        np.add.at(self._squares, arms, offsets * offsets)

    @property
    def stats(self) -> Stats:
        """The statistics of all values so far."""
        counts, sums = self._counts.copy(), self._sums
        squares = np.maximum(self._squares - sums * (sums / np.maximum(counts, 1)), 0)
        return Stats(counts, sums + np.nan_to_num(self._origins) * counts, squares)
