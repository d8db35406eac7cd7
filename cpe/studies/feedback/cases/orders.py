"""The order in which a list's cases are dealt. Only as much of it exists as has been needed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Ints, occurrences
from cpe.studies.feedback.cases.repeats import Reading

_FIRST_STAGE = 256


class ListStart(NamedTuple):
    """How the order of one list begins.

    Attributes:
        front: The cases that go first.
        given: How many of those were not drawn at random, and so allow no bet.
        skipped: The cases that get no place.
    """

    front: Ints
    given: int
    skipped: Ints


@dataclass(eq=False)
class CaseOrdering:
    """What fixes the lists' orders.

    Attributes:
        shuffle: Seeds them. A learner that may not reuse an order gets the next one.
        reading: How the learner reads the cells.
        at_random: Whether the user has promised that history's cases were picked at random.
        starts: For each list. There are none until a learner has begun.
        spent_pulls: The pulls up to this number may have steered the study, so they cannot serve as
            fresh draws.
        spent_imports: Nor can this many of the first imported values.
        reused: Whether a later learner has all of a sample, with the cases that were known.
        holes: The cells that were gaps in history, and are to be measured again.
    """

    shuffle: tuple[int, int]
    reading: Reading
    at_random: bool = False
    starts: tuple[ListStart, ...] = ()
    spent_pulls: int = 0
    spent_imports: int = 0
    reused: bool = False
    holes: Ints | None = field(default=None, kw_only=True)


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


def redrawn(size: int, wanted: int, seed: list[int]) -> tuple[Ints, Ints]:
    """Draw `wanted` times from a list with replacement. Further draws do not change these.

    Cases go by their places in the list's order, and turn up for the first time in that order. As
    it is random itself, the draws are still independent and even.

    Returns:
        Each draw's place, and how often that was drawn before.
    """
    draws = (np.random.default_rng(seed).random(wanted) * size).astype(np.int64)
    _, firsts, back = np.unique(draws, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[back], occurrences(draws)
