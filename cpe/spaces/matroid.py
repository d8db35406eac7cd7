"""Spaces whose decisions are the bases of a matroid."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.deadlines import check_time
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace


class Matroid(DecisionSpace):
    """A space whose decisions are the bases of a matroid: its largest feasible sets.

    A subclass gives `feasible`, the matroid's independence test. The optimiser, flip costs,
    width and simplicities follow from the greedy algorithm and the exchange of single arms.

    Examples:
        >>> class Pairs(Matroid):
        ...     def feasible(self, mask):
        ...         return mask.sum() <= 2
        >>> space = Pairs(["a", "b", "c"])
        >>> space.argmax(np.array([3.0, -2.0, -1.0])).tolist()
        [True, False, True]
        >>> space.simplicities(np.array([3.0, -2.0, -1.0])).tolist()
        [2.5, 0.5, 0.5]
    """

    @abstractmethod
    def feasible(self, mask: Mask) -> bool:
        """Whether `mask` is independent in the matroid, that is, part of some decision."""

    def argmax(self, weights: Floats) -> Mask:
        """Return a best basis, by the greedy algorithm."""
        return self._extend(np.zeros(len(self.arms), bool), _best_first(weights))

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Extend `include` greedily, and fail if that leaves room for an excluded arm."""
        include, exclude = derived.forcing(len(self.arms), include, exclude)
        if (include & exclude).any() or not self.feasible(include.copy()):
            return None
        best = self._extend(include, [arm for arm in _best_first(weights) if not exclude[arm]])
        return best if self._is_full(best, exclude) else None

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        """Return each arm's cheapest single exchange with the best basis."""
        include, exclude = derived.forcing(len(self.arms), include, exclude)
        costs = np.full(len(self.arms), np.inf)
        best = self.argmax_forced(weights, include, exclude)
        if best is None:
            return costs
        order = [arm for arm in _best_first(weights) if not (include[arm] or exclude[arm])]
        inside = [arm for arm in reversed(order) if best[arm]]
        outside = [arm for arm in order if not best[arm]]
        for arm in order:
            check_time()
            for partner in outside if best[arm] else inside:
                if self.feasible(_toggled(best, arm, partner)):
                    costs[arm] = abs(weights[arm] - weights[partner])
                    break
        return costs

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is feasible and no arm can be added."""
        mask = np.array(mask, bool)
        return bool(self.feasible(mask.copy())) and self._is_full(mask, ~mask)

    def width(self) -> int:
        """Return 2, by the symmetric exchange property, or 0 if there is only one basis."""
        return 2 if self.varying().any() else 0

    def simplicities(self, weights: Floats) -> Floats:
        """Return half of each arm's flip cost."""
        return self.flip_costs(weights) / 2

    def split(self, first: Mask, second: Mask) -> Mask | None:
        """Return one arm of each basis, such that the bases can swap them."""
        arm = int(np.argmax(first & ~second))
        for partner in np.flatnonzero(second & ~first).tolist():
            if all(self.feasible(_toggled(basis, arm, partner)) for basis in (first, second)):
                return _toggled(np.zeros(len(self.arms), bool), arm, partner)
        return None

    def _extend(self, start: Mask, order: list[int]) -> Mask:
        chosen = start.copy()
        for arm in order:
            if not chosen[arm]:
                chosen[arm] = self.feasible(_toggled(chosen, arm))
        return chosen

    def _is_full(self, chosen: Mask, others: Mask) -> bool:
        return not any(self.feasible(_toggled(chosen, arm)) for arm in np.flatnonzero(others))


Matroid._defined_by = "feasible", Matroid


def _best_first(weights: Floats) -> list[int]:
    order: list[int] = np.argsort(-np.asarray(weights, float), kind="stable").tolist()
    return order


def _toggled(mask: Mask, *arms: int | np.integer) -> Mask:
    toggled = mask.copy()
    for arm in arms:
        toggled[arm] = not toggled[arm]
    return toggled
