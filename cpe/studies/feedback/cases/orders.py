"""The order in which a list's cases are dealt. Only as much of it exists as has been needed."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints

_FIRST_STAGE = 256


def extended(order: Ints, size: float, skipped: Ints, wanted: int, seed: list[int]) -> Ints:
    """Return `order` with further cases of a list, so that it has at least `wanted`.

    The order doubles in stages, each drawn evenly from the cases that are left, so it does not
    depend on how many were wanted when. Seeds, whose `size` is infinite, go in rising order.

    Args:
        order: The positions of the cases that have a place.
        size: The list's length.
        skipped: Cases that get no place.
        wanted: At most the list's length less the skipped cases.
        seed: Names the shuffle.
    """
    while len(order) < wanted:
        taken = np.union1d(order, skipped)
        more = int(min(max(len(order), _FIRST_STAGE), size - len(taken)))
        ranks = np.arange(more)
        if np.isfinite(size):
            rng = np.random.default_rng([*seed, len(order)])
            ranks = rng.choice(int(size) - len(taken), more, replace=False)
        free = ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, "right")
        order = np.concatenate([order, free])
    return order
