"""The Pareto front of several metrics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.questions.base import Answer, Claim, Estimates, Lead, Question, to_within


@dataclass(frozen=True, init=False, repr=False)
class Front(Question):
    """The decisions that no other beats on all of some metrics, best on the first metric first.

    No decision beats one in the answer by more than the tolerance on every metric. Each that is
    left out is matched on every metric, to within the tolerance, by one in the answer. The space
    may have at most 1,000 decisions.

    Args:
        **directions: For two or more metrics, `"max"` or `"min"`.

    Examples:
        >>> Front(score="max", usd="min")
        Front(score='max', usd='min')
    """

    directions: tuple[tuple[str, str], ...]

    def __init__(self, /, **directions: str) -> None:
        if len(directions) < 2 or any(way not in ("max", "min") for way in directions.values()):
            raise InputError(
                "Front needs 'max' or 'min' for two or more metrics, as in "
                f"Front(score='max', usd='min'); got {directions!r}"
            )
        object.__setattr__(self, "directions", tuple(directions.items()))

    def __repr__(self) -> str:
        return f"Front({', '.join(f'{metric}={way!r}' for metric, way in self.directions)})"

    def scores(self) -> dict[str, bool]:
        return {metric: way == "min" for metric, way in self.directions}

    def answer(self, estimates: Estimates) -> Answer:
        known = estimates.decisions
        known = known[np.argsort(-(known @ estimates.means[0]), kind="stable")]
        totals = estimates.means @ known.T
        leads = totals[:, :, None] - totals[:, None]
        beaten = ((leads >= 0).all(axis=0) & (leads > 0).any(axis=0)).any(axis=0)
        front, others = known[~beaten], known[beaten]
        # Each decision that is left out is compared with the member that beats it most clearly.
        spreads = np.maximum(totals.std(axis=1), 1e-300)[:, None, None]
        clearness = (
            leads[:, ~beaten][:, :, beaten] + estimates.tolerances[:, None, None]
        ) / spreads
        match = clearness.min(axis=0).argmax(axis=0)
        claims = []
        for at, member in enumerate(front):
            ahead = self._ahead(member)
            claims.append(Claim(ahead))
            claims += [Claim((lead,), others[match == at]) for lead in ahead if at in match]
        return Answer(front, tuple(claims))

    def is_right(self, answer: Answer, truth: Estimates) -> bool:
        ahead = np.array(
            [
                [truth.meet([lead], truth.decisions) for lead in self._ahead(member)]
                for member in answer.decisions
            ]
        )
        return not (ahead.all(axis=1).any() or ahead.any(axis=1).all(axis=0).any())

    def promise(self, tolerance: Any) -> str:
        return (
            "No decision beats one of these on every metric, and each other decision is matched "
            f"by one of these on every metric{to_within(tolerance)}."
        )

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"options": dict(self.directions)}

    def _ahead(self, member: Mask) -> tuple[Lead, ...]:
        return tuple(Lead(member, score=score) for score in range(len(self.directions)))
