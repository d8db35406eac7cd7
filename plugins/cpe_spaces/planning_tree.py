"""Sequences of actions: the paths from the root of a complete tree to its leaves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.common.arguments import check_count
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.flows import cheapest_flow, cost_bits
from cpe_spaces.common.precision import best_one_of_each, two_parts

_MAX_ARMS = 3_000_000
_MAX_DEPTH = 1_000


class PlanningTree(BuiltInSpace):
    """Every sequence of `depth` actions, each one of `branching`.

    An arm is a prefix of a sequence, such as `(0, 1)`, and a decision holds all the prefixes
    of one sequence (Gabillon et al., 2016, Section 6). The arms are listed level by level.

    Args:
        branching: The number of actions at each step.
        depth: The number of steps.
        backend: `"auto"` adds up every sequence; `"ortools"` uses the flow solver.

    Examples:
        >>> space = PlanningTree(branching=2, depth=2)
        >>> space.arms
        ((0,), (1,), (0, 0), (0, 1), (1, 0), (1, 1))
        >>> space.arms.pick(space.argmax([1, 0, 0, 0, 0, 2]))
        [(1,), (1, 1)]
    """

    _name = "planning_tree"
    from_arms = None

    def __init__(self, branching: int, depth: int, *, backend: str = "auto") -> None:
        self.branching = check_count(branching, "branching", 1)
        self.depth = check_count(depth, "depth", 1)
        steps = range(1, self.depth + 1)
        running = accumulate(self.branching**step for step in steps)
        if self.depth > _MAX_DEPTH or any(count > _MAX_ARMS for count in running):
            raise cpe.TooLargeError(
                f"a planning tree can have {_MAX_ARMS:,} arms and depth {_MAX_DEPTH:,}; "
                f"branching {branching:,} and depth {depth:,} exceed that, so lower one of them"
            )
        actions = range(self.branching)
        super().__init__((arm for step in steps for arm in product(actions, repeat=step)), backend)
        self._sizes = [self.branching**step for step in steps]
        self._levels = [slice(*ends) for ends in pairwise(accumulate(self._sizes, initial=0))]

    def varying(self) -> Mask:
        """Return every arm, unless there is only one action."""
        return np.full(len(self.arms), self.branching > 1)

    def decisions(self) -> Iterator[Mask]:
        """Yield the sequences in lexicographic order."""
        return (self._mask_at(self._path(leaf)) for leaf in range(self._sizes[-1]))

    def width(self) -> int:
        """Return twice the depth: sequences that part at the first step share no arm."""
        return 2 * self.depth if self.branching > 1 else 0

    def split(self, first: Mask, second: Mask) -> Mask:
        """Return the whole difference: any two sequences are independent."""
        return first ^ second

    def simplicities(self, weights: Floats) -> Floats:
        """Compare each sequence with the best one below each of its prefixes, in O(K·depth)."""
        losses = self._losses(self._checked_weights(weights), self._nothing, self._nothing)
        assert losses is not None
        least = self._least_below(losses)
        slopes = losses / (2 * self.depth)
        for steps_left, level in enumerate(reversed(self._levels[:-1]), 1):
            behind = losses - least[level].repeat(self.branching**steps_left)
            np.maximum(slopes, behind / (2 * steps_left), out=slopes)
        return self._least_flipping(slopes, int(losses.argmin()))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Require one first action, and one next action after each chosen prefix."""
        arms = [chosen[arm] for arm in self.arms]
        for parent, start in enumerate(range(0, len(arms), self.branching), -1):
            unreached = [~arms[parent]] if parent >= 0 else []
            model.add_exactly_one(unreached + arms[start : start + self.branching])

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the actions in order, as in `0 → 1 → 1`."""
        mask = self.arms.mask(decision)
        if not self._contains(mask):
            return super().describe(self.arms.pick(mask))
        return " → ".join(map(str, self.arms.pick(mask)[-1]))

    def _arguments(self) -> dict[str, Any]:
        return {"branching": self.branching, "depth": self.depth}

    def _contains(self, mask: Mask) -> bool:
        leaf = int(mask[self._levels[-1]].argmax())
        return bool(mask.nonzero()[0].tolist() == self._path(leaf))

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        losses = self._losses(weights, include, exclude)
        return None if losses is None else self._mask_at(self._path(int(losses.argmin())))

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        losses = self._losses(weights, include, exclude)
        return None if losses is None else self._least_flipping(losses, int(losses.argmin()))

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        # The root is node 0, arm i leads to node i + 1, and the leaves lead to the last node.
        sink = self._levels[-1].start + 1
        supplies = np.zeros(sink + 1, np.int64)
        supplies[[0, sink]] = 1, -1

        def solve(arms: Ints, costs: Ints) -> Mask | None:
            tails, heads = arms // self.branching, np.minimum(arms + 1, sink)
            return cheapest_flow(tails, heads, costs, supplies)

        steps = np.repeat(np.arange(self.depth), self._sizes)
        return best_one_of_each(weights, steps, cost_bits(sink + 1), solve)

    def _path(self, leaf: int) -> list[int]:
        leaves = self._sizes[-1]
        return [
            level.start + leaf * size // leaves
            for level, size in zip(self._levels, self._sizes, strict=True)
        ]

    def _losses(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return how far each sequence is behind the best, and inf where it breaks the forcing."""
        coarse, fine = two_parts(weights, self.depth)
        coarse[exclude] = -np.inf
        included = include.nonzero()[0].tolist()
        for level in self._levels if included else ():
            if here := [arm for arm in included if level.start <= arm < level.stop]:
                kept = coarse[here[0]] if len(here) == 1 else -np.inf
                coarse[level] = -np.inf
                coarse[here[0]] = kept
        for above, level in pairwise(self._levels):
            coarse[level] += coarse[above].repeat(self.branching)
            fine[level] += fine[above].repeat(self.branching)
        losses = coarse[self._levels[-1]]
        top = losses.max()
        if top == -np.inf:
            return None
        np.subtract(top, losses, out=losses)
        losses -= fine[self._levels[-1]]
        losses -= losses.min()
        return losses

    def _least_below(self, values: Floats) -> Floats:
        """Return, for each arm, the least value of a sequence through it."""
        least = np.empty(len(self.arms))
        least[self._levels[-1]] = values
        for below, level in pairwise(reversed(self._levels)):
            starts = np.arange(0, below.stop - below.start, self.branching)
            least[level] = np.minimum.reduceat(least[below], starts)
        return least

    def _least_flipping(self, values: Floats, best: int) -> Floats:
        """Return, for each arm, the least value of a sequence that differs there from `best`."""
        least = self._least_below(values)
        path = np.array(self._path(best))
        least[path] = np.inf
        siblings = least.reshape(-1, self.branching)[path // self.branching]
        least[path] = np.minimum.accumulate(siblings.min(axis=1))
        return least
