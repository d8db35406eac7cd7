"""One arm from each of several groups."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.common.arguments import check_list
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.flows import cheapest_flow
from cpe_spaces.common.precision import ranks


class MultiBandit(BuiltInSpace, cpe.Matroid, same_decisions=True):
    """One arm from each group: the bases of a partition matroid.

    This is the multi-bandit problem of Gabillon et al. (2016), Section 6.

    Args:
        groups: Lists of labels, or a mapping whose values they are. No label may be in two groups.
        backend: `"auto"` selects directly; `"ortools"` uses the flow solver.

    Examples:
        >>> space = MultiBandit([["a", "b"], ["x", "y", "z"]])
        >>> space.arms.pick(space.argmax([1, 2, -3, -1, -2]))
        ['b', 'y']
    """

    _name = "multi_bandit"

    def __init__(self, groups: Iterable[Iterable[Any]], *, backend: str = "auto") -> None:
        named = groups.values() if isinstance(groups, Mapping) else groups
        listed = check_list(named, "groups", "[['a', 'b'], ['x', 'y']]")
        members = [check_list(group, "a group", "['a', 'b']") for group in listed]
        if not members or not all(members):
            problem = f"group {members.index([])} is" if members else "groups is"
            raise cpe.InputError(f"{problem} empty; give groups of at least one arm each")
        super().__init__([arm for group in members for arm in group], backend)
        sizes = np.array([len(group) for group in members])
        self._starts = sizes.cumsum() - sizes
        self._group = np.repeat(np.arange(len(sizes)), sizes)
        self._spans = list(map(range, self._starts.tolist(), sizes.cumsum().tolist()))

    @staticmethod
    def from_arms(arms: list[Any]) -> list[list[Any]]:
        """Group a file's arms by their first column."""
        if not all(isinstance(arm, tuple) for arm in arms):
            raise cpe.InputError(
                "groups need two columns in --arms: the group, and the arm within it"
            )
        groups: dict[Any, list[Any]] = {}
        for arm in arms:
            groups.setdefault(arm[0], []).append(arm)
        return list(groups.values())

    @property
    def groups(self) -> list[list[Any]]:
        """The labels in each group."""
        return [list(self.arms[span.start : span.stop]) for span in self._spans]

    def feasible(self, mask: Mask) -> bool:
        """Whether `mask` has at most one arm of each group."""
        return bool(self._counts(mask).max() <= 1)

    def decisions(self) -> Iterator[Mask]:
        """Yield every choice of one arm a group."""
        return (self._mask_at(list(arms)) for arms in product(*self._spans))

    def code_length(self, mask: Mask) -> float:
        """Return the logarithm of the product of the groups' sizes."""
        return float(np.log(np.bincount(self._group)).sum())

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Require one arm of each group."""
        for group in self.groups:
            model.add_exactly_one([chosen[arm] for arm in group])

    def _arguments(self) -> dict[str, Any]:
        return {"groups": self.groups}

    def _contains(self, mask: Mask) -> np.bool_:
        return np.all(self._counts(mask) == 1)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        leaders = self._leaders(self._open_weights(weights, include, exclude))
        if leaders is None:
            return None
        best = self._mask_at(leaders)
        return None if np.count_nonzero(include > best) else best

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        values = self._open_weights(weights, include, exclude)
        leaders = self._leaders(values)
        if leaders is None or np.count_nonzero(include[leaders]) < np.count_nonzero(include):
            return None
        costs: Floats = values[leaders][self._group] - values
        costs[leaders] = np.inf
        costs[leaders] = np.minimum.reduceat(costs, self._starts)
        return costs

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        count = len(self._starts)
        supplies = np.append(np.ones(count, np.int64), -count)
        return cheapest_flow(self._group, np.full(len(weights), count), ranks(weights), supplies)

    def _counts(self, mask: Mask) -> Ints:
        return np.bincount(self._group[mask], minlength=len(self._starts))

    def _open_weights(self, weights: Floats, include: Mask, exclude: Mask) -> Floats:
        """Give -inf to the excluded arms, and to the rivals of included ones."""
        decided = np.logical_or.reduceat(include, self._starts)[self._group]
        return np.where(exclude | (decided > include), -np.inf, weights)

    def _leaders(self, values: Floats) -> Ints | None:
        tops = np.maximum.reduceat(values, self._starts)
        if tops.min() == -np.inf:
            return None
        tied = (values == tops[self._group]).nonzero()[0]
        return np.asarray(tied[tied.searchsorted(self._starts)])
