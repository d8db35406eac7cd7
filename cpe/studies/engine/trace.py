"""The course of the gap bound, for a progress plot."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field

from cpe.learners.base import Learner
from cpe.stats import Stats
from cpe.studies.engine.adapter import Adapter

_GROWTH = 1.25
_MOST_KEPT = 200_000
"""The statistics of at most this many arms, over all points, wait to be turned into bounds."""


@dataclass
class Trace:
    """Pulls and gap bounds at geometrically spaced rounds. A bound is computed on first use."""

    points: list[tuple[int, float]] = field(default_factory=list)
    waiting: list[tuple[int, Stats, Learner]] = field(default_factory=list)
    last: int = 0

    def note(self, pulls: int, totals: Stats, adapter: Adapter | None) -> None:
        """Add a point if the pulls have grown enough since the last."""
        if pulls <= self.last * _GROWTH:
            return
        self.last = pulls
        if adapter is None or adapter.problem.noise is None or adapter.learner.certified:
            return
        seen = adapter.view(totals)
        if len(seen.counts) and seen.counts.all():
            self.waiting.append((pulls, seen, copy.copy(adapter.learner)))
        if len(self.waiting) * len(seen.counts) > _MOST_KEPT:
            self.settled()

    def settled(self) -> list[tuple[int, float]]:
        """Return all points."""
        # The learner has moved on, so only its radii are used: they hold at all times.
        self.points += [
            (pulls, float(Learner.gap_bound(learner, Learner.best(learner, seen), seen)))
            for pulls, seen, learner in self.waiting
        ]
        self.waiting = []
        return self.points

    def copy(self) -> Trace:
        """Return the trace as it stands."""
        return Trace(list(self.points), list(self.waiting), self.last)
