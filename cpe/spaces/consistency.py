"""Comparing a space's answers with each other, which shows an `argmax` that is not optimal."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.labels import name_set
from cpe.spaces.base import DecisionSpace

SLACK = 1e-9
"""The lead that rounding may explain, as a share of the weights' summed sizes."""

_MOST_KEPT, _CELLS = 64, 2**14  # the answers that are kept, and their number times the arms
_ALL_AT_FIRST, _THEN_ONE_IN = 4, 16  # how many answers are compared for each one kept; and later


class KeptAnswers:
    """Some of a space's answers, each with its query, to be compared in pairs.

    An answer is a decision, so it must not beat the answer to any query whose forcing it respects.
    For speed, they are compared in growing batches, and after the first few hundred only a sample.
    """

    def __init__(self, space: DecisionSpace) -> None:
        self._space, size = space, len(space.arms)
        rows = min(max(_CELLS // max(size, 1), 3), _MOST_KEPT)
        self._weights, self._found = np.zeros((rows, size)), np.zeros(rows, bool)
        self._decisions, self._include, self._exclude = np.zeros((3, rows, size), bool)
        self._count, self._kept, self._next_batch = 0, 0, 2

    def is_due(self) -> bool:
        """Count an answer, and say whether it is one to keep."""
        self._count += 1
        return self._count <= _ALL_AT_FIRST * len(self._found) or not self._count % _THEN_ONE_IN

    def keep(self, answer: Mask | None, weights: Floats, *forcing: Mask) -> None:
        """Add an answer, in the place of an older one if there is no room."""
        rows, row = len(self._found), self._kept
        if row >= rows:
            # The first quarter stays, since the answers that find the varying arms differ widely.
            stay = -(-rows // 4)
            row = stay + (row - rows) % (rows - stay)
        self._found[row], self._weights[row] = answer is not None, weights
        self._decisions[row] = False if answer is None else answer
        self._include[row], self._exclude[row] = forcing or (False, False)
        self._kept += 1
        if self._kept >= self._next_batch:
            self.compare()
            self._next_batch += min(max(self._kept // 2, 1), rows // 2)

    def compare(self) -> None:
        """Raise `SpaceError` if the decision of one row is a better answer to another's query."""
        kept = slice(self._kept)
        decisions, weights = self._decisions[kept].astype(float), self._weights[kept]
        include, exclude, found = self._include[kept], self._exclude[kept], self._found[kept]
        allowed = decisions @ np.subtract(include, exclude, dtype=float).T == include.sum(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            totals = decisions @ weights.T
            leads = totals - np.where(found, totals.diagonal(), -np.inf)
            wrong = found[:, None] & allowed & (leads > SLACK * np.abs(weights).sum(axis=1))
        if not wrong.any():
            return
        row, at = np.argwhere(wrong)[0]
        rival, answer = (name_set(self._space.arms, self._decisions[each]) for each in (row, at))
        if not found[at]:
            problem = f"contradicts argmax: it overlooks the decision {rival}"
            raise contradiction(self._space, "argmax_forced", problem)
        forced = self._space.provides("argmax_forced") and (include[at] | exclude[at]).any()
        raise contradiction(
            self._space,
            "argmax_forced" if forced else "argmax",
            f"is not optimal: it gave {answer}, but {rival}, another of the space's answers, is "
            f"better by {leads[row, at]:.6g} under the same weights",
        )


def contradiction(space: DecisionSpace, method: str, problem: str) -> SpaceError:
    """Return the error for a method whose answer cannot be true beside the space's others."""
    return SpaceError(
        f"{type(space).__name__}.{method} {problem}. Nothing is certified; "
        "cpe.testing.check_space(space) gives a call that shows the fault"
    )
