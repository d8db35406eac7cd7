"""The decisions of a space that do without some of its arms."""

from __future__ import annotations

from cpe.core.arrays import Floats, Mask
from cpe.spaces.base import DecisionSpace
from cpe.spaces.derived import forcing
from cpe.spaces.oracle import Oracle


class Without(DecisionSpace):
    """It has the same arms as `space`, and forces `dropped` out of every query."""

    def __init__(self, space: DecisionSpace, dropped: Mask) -> None:
        super().__init__(space.arms)
        self._oracle, self._dropped = Oracle(space), dropped

    def provides(self, shortcut: str) -> bool:
        if shortcut in ("flip_costs", "value_bounds", "good_decision"):
            return self._oracle.provides(shortcut)
        if shortcut == "may_vary":
            return self._oracle.exact_is_slow
        return shortcut == "argmax_forced"

    def argmax(self, weights: Floats) -> Mask:
        best = self.argmax_forced(weights, *forcing(len(weights), None, None))
        assert best is not None, "a study only drops arms that some decision does without"
        return best

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        return self._oracle.argmax_forced(weights, include, exclude | self._dropped)

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        found = self._oracle.good_decision(weights, include, exclude | self._dropped)
        return self.argmax(weights) if found is None and not (include | exclude).any() else found

    def may_vary(self) -> Mask:
        return self._oracle.may_vary() & ~self._dropped

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        include, exclude = forcing(len(weights), include, exclude)
        return self._oracle.flip_costs(weights, include, exclude | self._dropped)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        return self._oracle.value_bounds(weights, include, exclude | self._dropped)
