"""Compare a space's answers with each other, to catch an optimiser that is not exact."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.labels import name_set
from cpe.spaces.base import DecisionSpace

SLACK = 1e-9
"""The lead that rounding may explain, as a share of the weights' summed sizes."""

_MOST_KEPT, _CELLS = 32, 2**14  # the answers that are kept, and their number times the arms
_ALL_AT_FIRST, _THEN_ONE_IN = 8, 64  # how many answers are compared for each one kept; and later


class AnswerMemory:
    """A few of a space's answers, each with the latest query to which it was the answer.

    An answer is a decision, so it must not beat the answer to any query whose forcing it respects.
    The first few hundred answers are all compared, and then a sample, so that long runs stay fast.
    """

    def __init__(self, space: DecisionSpace) -> None:
        self._space, size = space, len(space.arms)
        slots = min(max(_CELLS // max(size, 1), 2), _MOST_KEPT)
        # Each slot has a decision, its weights, and the arms that were forced.
        self._kept = np.zeros((slots, 3, size))
        self._answers = self._stored = 0

    def is_due(self) -> bool:
        """Count an answer, and say whether it is one to compare."""
        self._answers += 1
        return self._answers <= _ALL_AT_FIRST * len(self._kept) or not self._answers % _THEN_ONE_IN

    def compare(self, answer: Mask, weights: Floats, *forcing: Mask) -> None:
        """Keep an answer, and raise `SpaceError` if it and an earlier one cannot both be best."""
        slots, new = len(self._kept), np.zeros(self._kept.shape[1:])
        new[0], new[1] = answer, weights
        if forcing:
            new[2] = forcing[0] | forcing[1]
        kept = self._kept[: self._stored]
        changes = kept[:, 0] - new[0]
        with np.errstate(over="ignore", invalid="ignore"):
            self._check(kept, new[None], changes)
            self._check(new[None], kept, -changes)
        same = np.flatnonzero(~changes.any(axis=1))
        if len(same):
            self._kept[same[0]] = new
        else:
            # The first half stays, since the answers that find the varying arms differ widely.
            recent = slots // 2 + self._stored % (slots - slots // 2)
            self._kept[self._stored if self._stored < slots else recent] = new
            self._stored += 1

    def _check(self, rivals: Floats, answers: Floats, changes: Floats) -> None:
        """Raise if a rival beats the answer that it is paired with, under that answer's query."""
        leads = (changes * answers[:, 1]).sum(axis=1)
        if not leads.max(initial=0.0) > 0:
            return
        allowed = ~(changes * answers[:, 2]).any(axis=1)
        wrong = allowed & (leads > SLACK * np.abs(answers[:, 1]).sum(axis=1))
        for at in np.flatnonzero(wrong)[:1].tolist():
            rival, answer = rivals[at % len(rivals)], answers[at % len(answers)]
            forced = self._space.provides("argmax_forced") and answer[2].any()
            raise SpaceError(
                f"{type(self._space).__name__}.{'argmax_forced' if forced else 'argmax'} is not "
                f"optimal: it gave {self._show(answer)}, but {self._show(rival)}, another of the "
                f"space's answers, is better by {leads[at]:.6g} under the same weights. Nothing "
                "is certified; cpe.testing.check_space(space) gives a call that shows the fault"
            )

    def _show(self, slot: Floats) -> str:
        return name_set(self._space.arms, slot[0] > 0)
