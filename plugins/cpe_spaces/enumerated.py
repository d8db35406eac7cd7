"""A space given by the list of its decisions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Mask
from cpe_spaces.common.arguments import check_list
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.precision import two_parts

_DENSE_CELLS = 100_000  # a larger table of decisions by arms is sparse, unless it is a quarter full


class Enumerated(BuiltInSpace):
    """The given sets of arms. The arms are their labels, in order of first appearance.

    Args:
        decisions: Collections of labels. One may be empty, and repeats count once.
        backend: `"auto"` adds up every decision; `"ortools"` uses CP-SAT.

    Examples:
        >>> space = Enumerated([["a"], ["b", "c"]])
        >>> space.arms.pick(space.argmax([3, 2, 2]))
        ['b', 'c']
    """

    _name = "enumerated"
    from_arms = None

    def __init__(self, decisions: Iterable[Iterable[Any]], *, backend: str = "auto") -> None:
        listed = [
            [cpe.as_label(arm) for arm in check_list(decision, "a decision", "['a', 'b']")]
            for decision in check_list(decisions, "decisions", "[['a'], ['b', 'c']]")
        ]
        if not listed:
            raise cpe.InputError("decisions is empty; give at least one, as in [['a'], ['b']]")
        super().__init__(dict.fromkeys(chain.from_iterable(listed)), backend)
        positions = self.arms.positions
        self._members = dict.fromkeys(
            tuple(sorted({positions[arm] for arm in decision})) for decision in listed
        )
        sizes = np.array([len(members) for members in self._members])
        self._longest = int(sizes.max())
        self._ends = np.append(0, sizes.cumsum())
        self._arm = np.fromiter(chain.from_iterable(self._members), np.int64)
        self._owner = np.repeat(np.arange(len(sizes)), sizes)
        self._matrix = self._incidence((len(sizes), len(self.arms)))

    def varying(self) -> Mask:
        """Return the arms that some decision lacks."""
        return np.bincount(self._arm, minlength=len(self.arms)) < len(self._members)

    def decisions(self) -> Iterator[Mask]:
        """Yield the decisions in their given order."""
        return map(self._row, range(len(self._members)))

    def split(self, first: Mask, second: Mask) -> Mask:
        """Look through the listed decisions that lie between the two."""
        between = self._respecting(first & second, ~(first | second))
        for row in between.nonzero()[0].tolist():
            part = self._row(row) ^ first
            if part.any() and (part != first ^ second).any() and self._contains(second ^ part):
                return part
        return first ^ second

    def code_length(self, mask: Mask) -> float:
        """Return the logarithm of the number of listed decisions."""
        return float(np.log(len(self._members)))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Select one decision, and tie each arm to the decisions that hold it."""
        selectors = [model.new_bool_var("") for _ in self._members]
        model.add_exactly_one(selectors)
        holders: list[list[Any]] = [[] for _ in self.arms]
        for selector, members in zip(selectors, self._members, strict=True):
            for arm in members:
                holders[arm].append(selector)
        for label, holding in zip(self.arms, holders, strict=True):
            model.add_exactly_one([~chosen[label], *holding])

    def _arguments(self) -> dict[str, Any]:
        return {"decisions": [[self.arms[arm] for arm in members] for members in self._members]}

    def _contains(self, mask: Mask) -> bool:
        return tuple(mask.nonzero()[0].tolist()) in self._members

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        totals = self._totals(weights, include, exclude)
        return None if totals is None else self._row(int(totals.argmax()))

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        totals = self._totals(weights, include, exclude)
        if totals is None:
            return None
        losses = totals.max() - totals
        costs = np.full(len(weights), np.inf)
        np.minimum.at(costs, self._arm, losses[self._owner])
        inside = self._row(int(totals.argmax())).nonzero()[0]
        held = self._matrix[:, inside]
        lacks = (held if isinstance(held, np.ndarray) else held.toarray()) == 0
        costs[inside] = np.where(lacks, losses[:, None], np.inf).min(axis=0)
        return costs

    def _totals(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return each decision's total less a constant, and -inf where it breaks the forcing."""
        coarse, fine = two_parts(weights, self._longest)
        totals = self._matrix @ coarse
        if np.count_nonzero(include | exclude):
            totals[~self._respecting(include, exclude)] = -np.inf
        top = totals.max()
        return None if top == -np.inf else totals - top + self._matrix @ fine

    def _respecting(self, include: Mask, exclude: Mask) -> Mask:
        signs = np.subtract(include, exclude, dtype=float)
        return np.asarray(self._matrix @ signs == np.count_nonzero(include))

    def _row(self, row: int) -> Mask:
        return self._mask_at(self._arm[self._ends[row] : self._ends[row + 1]])

    def _incidence(self, shape: tuple[int, int]) -> Any:
        if shape[0] * shape[1] > max(_DENSE_CELLS, 4 * len(self._arm)):
            from scipy.sparse import csr_array

            return csr_array((np.ones(len(self._arm)), self._arm, self._ends), shape=shape)
        matrix = np.zeros(shape)
        matrix[self._owner, self._arm] = 1
        return matrix
