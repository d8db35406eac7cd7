"""A working set of rivals, and the weights on them that solve the dual of the allocation."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cpe.analysis.complexities.ratios import measure_rival
from cpe.analysis.lower_bounds.designs import ArmSets, PullShares
from cpe.core.arrays import Floats, Ints, Mask
from cpe.deadlines import Deadline

STEPS = 20
"""The updates of the weights between two searches for a decision to pull."""

ROUNDS = 15
"""Such searches between two searches for rivals."""

_FAR = 1e30
"""A rival with a gap over this many times the least is left out, since it could overflow."""

_NEGLIGIBLE = 1e-9
"""No weight falls below this part of its first value, so that it can recover."""


class WeightedRivals:
    """The rivals that a design must tell from the best decision.

    Args:
        design: The design, which `balance` improves.
        means: The means.
        best: A best decision.
        tolerance: Added to every gap.
        movable: The arms whose means may change to make a rival lead.

    Attributes:
        unit: The first gap, in which all others are kept.
        tied: The arms on which a rival without a gap differs.
        flipped: The arms on which any rival differs.
    """

    def __init__(
        self, design: PullShares, means: Floats, best: Mask, tolerance: float, movable: Mask
    ) -> None:
        self.design, self.means, self.best = design, means, best
        self.tolerance, self.movable = tolerance, movable
        self.unit = 1.0
        self.tied = np.zeros_like(best)
        self.flipped = np.zeros_like(best)
        self._known: set[bytes] = set()
        self._arms: list[Ints] = []
        self._gaps: list[float] = []
        self._weights = np.zeros(0)

    def add(self, rival: Mask | None) -> bool:
        """Add a rival, and return whether it is new and needs any pulls."""
        if rival is None or (arms := np.flatnonzero(rival != self.best)).tobytes() in self._known:
            return False
        self._known.add(arms.tobytes())
        self.flipped[arms] = True
        gap = max(measure_rival(self.means, rival, self.best).simplicity, 0.0) * len(arms)
        if gap + self.tolerance == 0:
            self.tied[arms] = True
            return False
        return self.require(arms[self.movable[arms]], gap + self.tolerance, rival)

    def require(self, arms: Ints, gap: float, rival: Mask | None) -> bool:
        """Demand that the pulls detect a change of `gap`, spread over `arms` as suits `rival`."""
        if not len(arms) or rival is None or (self._gaps and gap / _FAR > self.unit):
            return False
        self.design.offer(rival)
        self.unit = self.unit if self._gaps else gap
        self._arms.append(arms)
        self._gaps.append(max(gap / self.unit, 1 / _FAR))
        return True

    def add_needy(self, candidates: Iterable[Mask]) -> int:
        """Add the candidates that need more pulls than the design gives, and count them."""
        enough = 1 + self.design.slack
        return sum(self.add(rival) for rival in candidates if self._needs(rival[None])[0] > enough)

    def neediest(self, rows: Mask) -> Mask:
        """Return the listed decisions that are shortest of pulls."""
        return rows[np.argsort(-self._needs(rows))[: len(self.means)]]

    def heaviest(self, count: int) -> list[tuple[Ints, float]]:
        """Return the arms and the gap of the rivals that carry the most weight."""
        order = np.argsort(-self._weights)[:count].tolist()
        return [(self._arms[at], self._gaps[at] * self.unit) for at in order]

    def balance(self, deadline: Deadline) -> bool:
        """Move weight to the rivals that need it, and return whether the design is final."""
        if not self._gaps:
            return True
        flips = ArmSets(self._arms, len(self.best))
        scales = 2 / np.array(self._gaps) ** 2
        fresh = scales[len(self._weights) :] / scales.sum()
        weights, design = np.concatenate([self._weights, fresh / 10]), self.design
        for step in range(1, STEPS * ROUNDS + 1):
            self._weights = weights = np.maximum(weights, _NEGLIGIBLE * scales / scales.sum())
            weights /= weights.sum()
            needs = scales * design.improve(flips, weights * scales)
            enough, late = needs.max() <= 1 + design.slack, deadline.passed
            extended = (enough or late or step % STEPS == 1) and design.extend()
            if late or (enough and not extended):
                return not late
            weights = weights * needs**design.step_power
        return False

    def _needs(self, rivals: Mask) -> Floats:
        """Return the factor by which each rival needs the pulls to grow."""
        flips = rivals != self.best
        with np.errstate(over="ignore"):
            gaps = flips @ np.where(self.best, self.means, -self.means) + self.tolerance
            gaps /= self.unit
            gaps[gaps <= 1 / _FAR] = np.inf
            return np.asarray(2 * self.design.spreads(flips & self.movable) / gaps**2)
