"""Rows that each take one column of limited room: assignments and bipartite matchings."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpe import Floats, Ints, Mask
from cpe_spaces.common.flows import cheapest_flow, cheapest_mates, cost_bits, largest_flow
from cpe_spaces.common.moves import Moves
from cpe_spaces.common.precision import best_one_of_each, integer_regrets

_DENSE_CELLS = 10_000  # a table of up to this many cells is solved as a matrix
_CELLS_PER_ARC = 50  # so is a larger one, with up to this many for each arc
_SMALL_BITS = 16  # a flip cost this many bits below the largest regret may be found again


@dataclass(frozen=True, eq=False)
class Transport:
    """A problem in which every row takes one of its arcs. Arcs may be parallel.

    Attributes:
        rows: Each arc's row.
        columns: Each arc's column.
        height: The number of rows.
        room: How many rows each column can serve.
    """

    rows: Ints
    columns: Ints
    height: int
    room: Ints

    def best_by_ortools(self, weights: Floats) -> Mask | None:
        """Return the best arcs of a problem that is known to have a solution."""

        def solve(arcs: Ints, costs: Ints) -> Mask | None:
            part = self._only(arcs)
            # The assignment solver is the faster one, but is slow to prove infeasibility.
            mates = cheapest_mates(part.rows, part.columns, costs) if self._square else None
            return part._by_flow(costs) if mates is None else part._arcs_to(mates, costs)

        return best_one_of_each(weights, self.rows, self._bits(), solve)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best arcs under a forcing, or None if no solution respects it."""
        left = self._left_by(include, exclude)
        if left is None:
            return None
        rest, arcs = left
        best = include.copy()
        if rest.height:
            chosen = rest._solve(weights[arcs])
            if chosen is None:
                return None
            best[arcs[chosen]] = True
        return best

    def flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return each arc's flip cost under a forcing, or None if none can flip."""
        left = self._left_by(include, exclude)
        if left is None or not len(left[1]):
            return None
        rest, arcs = left
        # With whole numbers, no rounding can make a cycle of the residual graph negative.
        bits = 51 - (rest.height + 1).bit_length()
        if not rest._is_dense():
            bits = min(bits, rest._bits() - 1)
        regrets, shift = integer_regrets(weights[arcs], rest.rows, bits)
        chosen = rest._solve(-regrets)
        if chosen is None:
            return None
        moves, present = rest._moves(chosen)
        steps = regrets - regrets[present]
        cycles = moves.cheapest_cycles(steps)
        cycles[chosen] = np.inf
        np.minimum.at(cycles, present, cycles.copy())
        costs = np.full(len(weights), np.inf)
        costs[arcs] = np.ldexp(cycles, -shift)
        # Far-off weights leave small costs few digits. Arcs that are expensive to flip play no part
        # in those costs, so they are fixed, and the rest is solved on a finer grid.
        small = 2.0 ** (bits - _SMALL_BITS)
        if cycles.min() < small:
            expensive = cycles > 2 * small
            if expensive.any() and np.abs(steps[~expensive]).max() < 2 * small:
                finer = rest.flip_costs(weights[arcs], expensive & chosen, expensive & ~chosen)
                if finer is not None:
                    costs[arcs[cycles < small]] = finer[cycles < small]
        return costs

    def varying(self) -> Mask:
        """Return the arcs that are in some solutions but not in all."""
        arcs = (self.room > 0)[self.columns].nonzero()[0]
        usable = self._only(arcs)
        chosen = usable._solve(np.zeros(len(arcs)))
        assert chosen is not None
        moves, present = usable._moves(chosen)
        possible = moves.on_cycles() & ~chosen
        varying = np.zeros(len(self.rows), bool)
        varying[arcs[possible]] = varying[arcs[present[possible]]] = True
        return varying

    def shortfall(self) -> tuple[int, Mask]:
        """Return how many rows must go without a column, and rows that outnumber their room."""
        height, width = self.height, len(self.room)
        source, sink = height + width, height + width + 1
        tails = np.concatenate([np.full(height, source), self.rows, height + np.arange(width)])
        heads = np.concatenate([np.arange(height), height + self.columns, np.full(width, sink)])
        room = np.append(np.repeat([1, height + 1], [height, len(self.rows)]), self.room)
        solver = largest_flow(tails, heads, room, source, sink)
        stranded = np.zeros(sink + 1, bool)
        stranded[solver.get_source_side_min_cut()] = True
        return height - solver.optimal_flow(), stranded[:height]

    def loads(self, mask: Mask) -> tuple[Ints, Ints]:
        """Count the marked arcs at each row and at each column."""
        return (
            np.bincount(self.rows[mask], minlength=self.height),
            np.bincount(self.columns[mask], minlength=len(self.room)),
        )

    def _left_by(self, include: Mask, exclude: Mask) -> tuple[Transport, Ints] | None:
        """Return the problem that a forcing leaves, and which arcs are in it."""
        served, used = self.loads(include)
        waiting, room = served == 0, self.room - used
        height = int(np.count_nonzero(waiting))
        if self.height - height < np.count_nonzero(include) or room.min() < 0:
            return None
        arcs = (~exclude).nonzero()[0]
        rows, columns = self.rows[arcs], self.columns[arcs]
        if height < self.height or not room.all():
            live = (waiting[rows] & (room > 0)[columns]).nonzero()[0]
            arcs, rows, columns = arcs[live], (waiting.cumsum() - 1)[rows[live]], columns[live]
        return Transport(rows, columns, height, room), arcs

    @cached_property
    def _square(self) -> bool:
        return len(self.room) == self.height and bool((self.room == 1).all())

    def _only(self, arcs: Ints) -> Transport:
        if len(arcs) == len(self.rows):
            return self
        return Transport(self.rows[arcs], self.columns[arcs], self.height, self.room)

    def _bits(self) -> int:
        return cost_bits(self.height + len(self.room) + 1)

    def _is_dense(self) -> bool:
        width = max(int(self.room.sum()), len(self.room))
        return self.height * width <= max(_DENSE_CELLS, _CELLS_PER_ARC * len(self.rows))

    def _solve(self, weights: Floats) -> Mask | None:
        if len(weights) < self.height:
            return None
        if self._is_dense():
            return self._by_matrix(weights)
        return best_one_of_each(
            weights, self.rows, self._bits(), lambda arcs, costs: self._only(arcs)._by_flow(costs)
        )

    def _by_matrix(self, weights: Floats) -> Mask | None:
        from scipy.optimize import linear_sum_assignment

        width = len(self.room)
        matrix = np.full(self.height * width, -np.inf)
        np.maximum.at(matrix, self.rows * width + self.columns, weights)
        places = np.arange(width).repeat(self.room)
        if len(places) < self.height:
            return None
        table = matrix.reshape(self.height, width).take(places, axis=1)
        tops = table.max(axis=1, keepdims=True)
        if tops.min() == -np.inf:
            return None
        try:
            _, taken = linear_sum_assignment(tops - table)
        except ValueError:  # how SciPy says that there is no assignment
            return None
        return self._arcs_to(places[taken], -weights)

    def _by_flow(self, costs: Ints) -> Mask | None:
        tails, heads, supplies, capacities = self._network
        padded = np.zeros(len(tails), np.int64)
        padded[: len(costs)] = costs
        used = cheapest_flow(tails, heads, padded, supplies, capacities)
        return None if used is None else used[: len(costs)]

    @cached_property
    def _network(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Tails, heads, supplies and capacities: the arcs, then one from each column to a sink."""
        sink = self.height + len(self.room)
        supplies = np.zeros(sink + 1, np.int64)
        supplies[: self.height], supplies[sink] = 1, -self.height
        return (
            np.append(self.rows, np.arange(self.height, sink)),
            np.append(self.height + self.columns, np.full(len(self.room), sink)),
            supplies,
            np.append(np.ones(len(self.rows), np.int64), self.room),
        )

    def _arcs_to(self, mates: Ints, costs: Floats | Ints) -> Mask:
        """Mark each row's cheapest arc to its column."""
        chosen: Mask = mates.take(self.rows) == self.columns
        if np.count_nonzero(chosen) > self.height:
            arcs = chosen.nonzero()[0]
            arcs = arcs[np.lexsort((costs[arcs], self.rows[arcs]))]
            chosen[arcs[1:][np.diff(self.rows[arcs]) == 0]] = False
        return chosen

    def _moves(self, chosen: Mask) -> tuple[Moves, Ints]:
        """Return the moves from a solution, and for each arc the chosen one in its row."""
        picked = chosen.nonzero()[0]
        own = np.empty(self.height, np.int64)
        own[self.rows[picked]] = picked
        load = np.bincount(self.columns[picked], minlength=len(self.room))
        used = load.nonzero()[0]
        node = np.zeros(len(load), np.int64)
        node[used] = np.arange(1, len(used) + 1)
        present, heads = own[self.rows], node[self.columns]
        return Moves(len(used) + 1, heads[present], heads, node[load < self.room]), present


@dataclass(frozen=True, eq=False)
class Placement:
    """Answers a space's queries through a `Transport`.

    Attributes:
        problem: Its first arcs are the arms of `links`. If rows may stay out, one more arc
            leads from each row to a last column, which has room for that many.
        links: The arms that have an arc. The others are in no decision.
        exact: Whether every solution leaves out the same number of rows.
    """

    problem: Transport
    links: Mask
    exact: bool

    @classmethod
    def of(cls, problem: Transport, links: Mask, largest: bool) -> Placement:
        """Let rows stay out: as few as possible if `largest`, and otherwise any number."""
        height = problem.height
        if out := problem.shortfall()[0] if largest else height:
            rows = np.append(problem.rows, np.arange(height))
            columns = np.append(problem.columns, np.full(height, len(problem.room)))
            problem = Transport(rows, columns, height, np.append(problem.room, out))
        return cls(problem, links, largest)

    def best_by_ortools(self, weights: Floats) -> Mask | None:
        """Return a best decision."""
        return self._on_arms(self.problem.best_by_ortools(self._gains(weights)), False)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision under a forcing, or None."""
        if np.count_nonzero(include > self.links):
            return None
        best = self.problem.best(self._gains(weights), *map(self._on_arcs, (include, exclude)))
        return self._on_arms(best, False)

    def flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return every arm's flip cost under a forcing, or None if none can flip."""
        if np.count_nonzero(include > self.links):
            return None
        forcing = map(self._on_arcs, (include, exclude))
        return self._on_arms(self.problem.flip_costs(self._gains(weights), *forcing), np.inf)

    def varying(self) -> Mask:
        """Return the arms that are in some decisions but not in all."""
        return np.asarray(self._on_arms(self.problem.varying(), False))

    def completed(self, mask: Mask) -> Mask:
        """Return the arcs of a set of arms, with those of the rows that it leaves out."""
        arcs, count = self._on_arcs(mask), np.count_nonzero(self.links)
        if count < len(arcs):
            arcs[count:] = self.problem.loads(arcs)[0] == 0
        return arcs

    def _on_arms(self, values: NDArray[Any] | None, for_others: float) -> NDArray[Any] | None:
        """Return the values of the arcs that are arms."""
        if values is None or len(values) == len(self.links) == np.count_nonzero(self.links):
            return values
        spread = np.full(len(self.links), for_others)
        spread[self.links] = values[: np.count_nonzero(self.links)]
        return spread

    def _gains(self, weights: Floats) -> Floats:
        """Return the arcs' weights. Staying out gets 0, or any constant if its count is fixed."""
        gains, count = self._on_arcs(weights), np.count_nonzero(self.links)
        if self.exact and count < len(gains):
            gains[count:] = gains[:count].max()
        return gains

    def _on_arcs(self, values: NDArray[Any]) -> NDArray[Any]:
        kept = values[self.links]
        return np.concatenate([kept, np.zeros(len(self.problem.rows) - len(kept), kept.dtype)])
