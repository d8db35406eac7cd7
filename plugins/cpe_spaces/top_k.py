"""Any k of the arms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Mask
from cpe_spaces.common.arguments import check_count, check_list
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.flows import cheapest_flow
from cpe_spaces.common.precision import ranks


class TopK(BuiltInSpace, cpe.Matroid, same_decisions=True):
    """Every set of exactly `k` arms: the bases of a uniform matroid.

    Args:
        arms: The labels.
        k: How many to choose.
        backend: `"auto"` selects directly; `"ortools"` uses the flow solver.

    Examples:
        >>> space = TopK(["a", "b", "c"], k=2)
        >>> space.arms.pick(space.argmax([0.3, 0.1, 0.2]))
        ['a', 'c']
    """

    _name = "top_k"

    def __init__(self, arms: Iterable[Any], k: int, *, backend: str = "auto") -> None:
        super().__init__(check_list(arms, "arms", "range(10)"), backend)
        self.k = check_count(k, "k", 0)
        if self.k > len(self.arms):
            raise cpe.InputError(f"k must be from 0 to the {len(self.arms):,} arms; got {k!r}")

    def feasible(self, mask: Mask) -> bool:
        """Whether `mask` has at most `k` arms."""
        return bool(np.count_nonzero(mask) <= self.k)

    def decisions(self) -> Iterator[Mask]:
        """Yield every combination of `k` arms."""
        return (self._mask_at(list(arms)) for arms in combinations(range(len(self.arms)), self.k))

    def code_length(self, mask: Mask) -> float:
        """Return the logarithm of the binomial coefficient."""
        return math.log(math.comb(len(self.arms), self.k))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Require `k` arms."""
        model.add(sum(chosen[arm] for arm in self.arms) == self.k)

    def _arguments(self) -> dict[str, Any]:
        return {"arms": list(self.arms), "k": self.k}

    def _contains(self, mask: Mask) -> bool:
        return bool(np.count_nonzero(mask) == self.k)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        free = (include == exclude).nonzero()[0]
        wanted = self.k - np.count_nonzero(include)
        if not 0 <= wanted <= len(free):
            return None
        best = include.copy()
        if wanted:
            best[free[weights[free].argpartition(-wanted)[-wanted:]]] = True
        return best

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        free = include == exclude
        values = weights[free]
        left_out = len(values) - (self.k - np.count_nonzero(include))
        if not 0 < left_out < len(values):
            return None
        values.partition(left_out)
        best_out, worst_in = values[:left_out].max(), values[left_out]
        return np.where(free, np.maximum(weights - best_out, worst_in - weights), np.inf)

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        source = np.zeros(len(weights), np.int64)
        return cheapest_flow(source, source + 1, ranks(weights), np.array([self.k, -self.k]))
