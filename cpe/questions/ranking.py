"""The best few decisions, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from cpe.core.arguments import checked_count
from cpe.core.arrays import Floats, Mask
from cpe.core.labels import Decision
from cpe.questions.base import Answer, Claim, Estimates, Lead, Question, to_within
from cpe.spaces.oracle import Oracle

MOST_PLACES = 1000

_FEW_DECISIONS, _MOST_CANDIDATES = 128, 4000
"""Any space is listed up to the first size, and one of single arms up to the second."""

_SLACK_USED = 0.5
"""A decision is chosen if it seems to miss a limit by no more than this part of the slack. Its own
proof and those against the rivals beyond it then have as much room."""

_HOPE = 1.5
"""Or by so many standard errors. If it then meets the limit, no worse one needs measuring."""


@dataclass(frozen=True)
class Ranking(Question):
    """The best `places` decisions that meet the limits, best first.

    No decision that meets them, and is not placed earlier, beats one in the answer by more than
    the tolerance. The answer is shorter only if no other decision meets them.
    """

    places: int
    takes_limits = True

    def __post_init__(self) -> None:
        places = checked_count("Ranking's places", self.places, 1, MOST_PLACES)
        object.__setattr__(self, "places", places)

    def listed(self, oracle: Oracle) -> Mask | None:
        single = oracle.good_leader(-np.ones(oracle.size)).sum() <= 1
        most = max(min(oracle.size + 1, _MOST_CANDIDATES) * single, _FEW_DECISIONS)
        rows = list(islice(oracle.decisions(), most + 1))
        return np.array(rows) if len(rows) <= most else None

    def answer(self, estimates: Estimates) -> Answer:
        nothing, floors = np.zeros(estimates.oracle.size, bool), estimates.floors

        meets_limits = [
            Lead(nothing, f.level, f.score, tolerant=False, or_ties=True) for f in floors
        ]
        eligible = estimates.decisions
        for floor, condition in zip(floors, meets_limits, strict=True):
            room: Floats | float = _SLACK_USED * floor.slack
            if estimates.variances is not None:
                room = np.maximum(
                    room, _HOPE * np.sqrt(eligible @ estimates.variances[floor.score])
                )
            eligible = eligible[
                eligible @ estimates.means[floor.score] + room > estimates.bar(condition)
            ]
        top = eligible[np.argsort(-(eligible @ estimates.means[0]), kind="stable")[: self.places]]
        claims = [
            Claim((Lead(decision), *meets_limits), besides=top[: place + 1])
            for place, decision in enumerate(top)
        ]
        if len(top) < self.places:
            claims.append(Claim((Lead(nothing, -np.inf), *meets_limits), besides=top))
        # A total is short of a level if the empty set leads it by more than minus that level.
        claims += [
            Claim((Lead(decision, f.slack - f.level, f.score, tolerant=False),), nothing[None])
            for decision in top
            for f in floors
        ]
        return Answer(top, tuple(claims))

    def witnesses(self) -> int:
        return self.places

    def sentences(self, labelled: Any, name: Callable[[Decision], str]) -> list[str]:
        lines = [f"{place}. {name(decision)}" for place, decision in enumerate(labelled, 1)]
        return lines or ["No decision meets the limits."]

    def promise(self, tolerance: Any) -> str:
        return f"Each is the best of the decisions not placed before it{to_within(tolerance)}."
