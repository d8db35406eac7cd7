"""The array types that the engine works in. Each has one entry per arm."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]
"""A set of arms."""

Floats: TypeAlias = NDArray[np.float64]
"""Weights, means or costs."""

Ints: TypeAlias = NDArray[np.int64]
"""Counts or positions."""

FLOAT_ERROR = 2.0**-50
"""A bound on the relative error of a few float operations: 4 to 8 units in the last place."""

ROUNDING = 1e-14
"""Numbers that differ by less than this part of their size may differ by rounding alone."""


def occurrences(*columns: Ints | Floats) -> Ints:
    """Return for each row how many earlier rows equal it in all the columns."""
    order = np.lexsort(columns)
    same = np.logical_and.reduce([column[order][1:] == column[order][:-1] for column in columns])
    places, found = np.arange(len(order)), np.empty(len(order), np.int64)
    found[order] = places - np.maximum.accumulate(places * np.append(False, ~same)[: len(order)])
    return found
