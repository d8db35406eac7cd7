"""The gap bound over time, for a progress plot."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

_GROWTH = 1.25


class Trace(NamedTuple):
    """Pulls and gap bounds at geometrically spaced rounds, and the pulls at the last of those."""

    points: tuple[tuple[int, float], ...] = ()
    last: int = 0

    def noted(self, pulls: int, bound: Callable[[], float | None]) -> Trace:
        """Return the trace with one more point, if the pulls have grown enough since the last."""
        if pulls <= self.last * _GROWTH:
            return self
        found = bound()
        return Trace(self.points if found is None else (*self.points, (pulls, found)), pulls)
