"""Any set of the arms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from cpe import Floats, Mask
from cpe_spaces.common.arguments import check_list
from cpe_spaces.common.base import BuiltInSpace


class Subsets(BuiltInSpace):
    """Every set of the arms. The best one holds the arms of positive weight.

    With `offsets=-t` a run finds every arm whose mean is above t. With `subject_to` this is
    a knapsack.

    Args:
        arms: The labels.
        backend: `"auto"` compares each weight with 0; `"ortools"` uses CP-SAT.

    Examples:
        >>> space = Subsets(["a", "b", "c"])
        >>> space.arms.pick(space.argmax([0.3, -0.1, 0.2]))
        ['a', 'c']
    """

    _name = "subsets"

    def __init__(self, arms: Iterable[Any], *, backend: str = "auto") -> None:
        super().__init__(check_list(arms, "arms", "range(10)"), backend)

    def varying(self) -> Mask:
        """Return every arm."""
        return ~self._nothing

    def decisions(self) -> Iterator[Mask]:
        """Yield every set once, lazily."""
        return (np.array(sides, bool) for sides in product((False, True), repeat=len(self.arms)))

    def width(self) -> int:
        """Return 1, since any arm can change sides alone."""
        return min(len(self.arms), 1)

    def simplicities(self, weights: Floats) -> Floats:
        """Return the size of each weight."""
        return self.flip_costs(weights)

    def split(self, first: Mask, second: Mask) -> Mask:
        """Return one arm on which the two differ."""
        return self._mask_at(np.argmax(first ^ second))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Require nothing."""

    def _arguments(self) -> dict[str, Any]:
        return {"arms": list(self.arms)}

    def _contains(self, mask: Mask) -> bool:
        return True

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask:
        return include | ((weights > 0) & ~exclude)

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats:
        return np.where(include | exclude, np.inf, np.abs(weights))

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return super()._best_by_ortools(np.where(weights > 0, 1.0, -1.0))
