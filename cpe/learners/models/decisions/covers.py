"""Decisions that together hold given arms, and rounds that are planned by them.

With many open arms, a round is planned as for single arms. Then few decisions are found that
give each arm about the values that it needs. All of this only steers.
"""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import TooLargeError
from cpe.spaces.oracle import FEW_ARMS, Oracle

MOST_CELLS = 10_000_000
"""The most that the arms, times the decisions that it takes to hold them all, may come to."""

_DETOUR = 0.02
"""What the worthiest arm still costs, as a part of what a worthless one does."""


def richest(oracle: Oracle, worth: Floats) -> Mask | None:
    """Return a decision whose arms have much `worth`, which is at least 0, or None.

    Where exact solves are slow, it is a cheap decision through the worthiest arm, for costs that
    fall with the worth. On a road network, a route with the most worth would be a longest path.
    """
    if not _solves_slowly(oracle):
        return oracle.argmax(worth)
    arm, nothing = np.arange(oracle.size) == worth.argmax(), np.zeros(oracle.size, bool)
    found = oracle.good_decision(worth / worth.max() - 1 - _DETOUR, arm, nothing)
    if found is not None and found.sum() == 1:
        larger = oracle.good_decision(worth, arm, nothing)
        return found if larger is None else larger
    return found


def cover(oracle: Oracle, arms: Mask, known: Mask) -> Mask:
    """Return a few decisions that hold each of `arms` that is in any, preferring those `known`."""
    found = list(known[covering(known, arms)])
    wanted, nothing = arms & ~known.any(axis=0), np.zeros(oracle.size, bool)
    ranks = np.zeros(oracle.size)
    if wanted.any() and _solves_slowly(oracle):
        # The decisions through the most remote arms hold the most others, so those go first.
        sizes = -oracle.value_bounds(-np.ones(oracle.size), nothing, nothing)[0]
        wanted &= np.isfinite(sizes)
        ranks[wanted] = 1e-6 * sizes[wanted]
    while wanted.any():
        worth = wanted * (1 + ranks)
        decision = richest(oracle, worth)
        if decision is None:
            arm = np.arange(oracle.size) == worth.argmax()
            decision = oracle.argmax_forced(np.zeros(oracle.size), arm, nothing)
            if decision is None:
                wanted &= ~arm
                continue
        if not (decision & wanted).any():
            break
        found.append(decision)
        wanted &= ~decision
        if len(found) * oracle.size > MOST_CELLS:
            raise TooLargeError(
                f"it takes over {len(found) - 1:,} decisions to hold each of these {oracle.size:,} "
                f'arms once, and feedback="decision" allows {MOST_CELLS:,} for the two multiplied. '
                "Leave out arms that no good decision uses, or measure single arms"
            )
    return np.array(found, bool).reshape(len(found), oracle.size)


def covering(decisions: Mask, arms: Mask) -> Mask:
    """Choose a few rows, greedily, that hold all of `arms` that any row does."""
    held = np.ascontiguousarray(decisions[:, arms].T)
    chosen, gains, left = np.zeros(len(decisions), bool), held.sum(axis=0), np.ones(len(held), bool)
    while gains.any():
        chosen[row := gains.argmax()] = True
        gains -= held[newly := left & held[:, row]].sum(axis=0)
        left &= ~newly
    return chosen


def sums_by_row(decisions: Mask, values: Floats) -> Floats:
    """Return `decisions @ values`, without a copy of the matrix as numbers."""
    sums: Floats = np.einsum("ij,j->i", decisions, values)
    return sums


def sums_by_arm(decisions: Mask, values: Floats) -> Floats:
    """Return `values @ decisions`, in the same way."""
    sums: Floats = np.einsum("ij,i->j", decisions, values)
    return sums


def _solves_slowly(oracle: Oracle) -> bool:
    """Whether a query may take very long, unless all its weights are costs."""
    return oracle.exact_is_slow and oracle.size > FEW_ARMS
