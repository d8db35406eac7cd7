"""Edmonds' algorithm for the cheapest arborescence, in whole numbers, with its dual solution."""

from __future__ import annotations

import math
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

import numpy as np

from cpe import Floats, Ints
from cpe.deadlines import check_time

_BITS = 96  # of the largest cost, once it is a whole number
_STEPS_PER_CHECK = 4_096


@dataclass(frozen=True, eq=False)
class Contraction:
    """The nested groups of nodes that the algorithm merged. The first groups are the nodes.

    Attributes:
        above: The group that each one was merged into, or -1.
        entering: The cheapest arc into each group, or -1 for the root.
        duals: What that arc cost, beyond what the groups within had paid, times 2**shift.
        shift: The scale of the duals.
    """

    above: list[int]
    entering: list[int]
    duals: list[int]
    shift: int

    def arcs(self, heads: Ints) -> list[int]:
        """Return the arcs of a cheapest arborescence: an arc into a cycle displaces one of it."""
        displaced, arcs = [False] * len(self.above), []
        for group in reversed(range(len(self.above))):
            if (arc := self.entering[group]) >= 0 and not displaced[group]:
                arcs.append(arc)
                inner = int(heads[arc])
                while inner != group:
                    displaced[inner], inner = True, self.above[inner]
        return arcs

    def paid(self, tails: Ints, heads: Ints) -> Floats:
        """Return the sum of the duals of the groups that each arc enters."""
        top = len(self.above)
        totals, depths = [0] * (top + 1), [0] * (top + 1)
        for group in reversed(range(top)):
            above = self.above[group]
            totals[group], depths[group] = totals[above] + self.duals[group], depths[above] + 1
        sums = np.ldexp(np.array(totals, float), -self.shift)
        shared = _common_ancestors(np.array([*self.above, -1]), np.array(depths), tails, heads)
        return np.asarray(sums[heads] - sums[shared])


def contract(size: int, root: int, tails: Ints, heads: Ints, costs: Floats) -> Contraction | None:
    """Give each group its cheapest arc, and merge every cycle. None says a node is out of reach."""
    shift = _BITS - math.frexp(np.abs(costs).max(initial=0.0))[1]
    count, origins = len(costs), tails.tolist()
    # A heap entry is one integer, cost * count + arc, less its group's offset.
    heaps: list[list[int]] = [[] for _ in range(size)]
    scaled = np.ldexp(costs, shift).tolist()
    for arc, (head, cost) in enumerate(zip(heads.tolist(), scaled, strict=True)):
        heaps[head].append(int(cost) * count + arc)
    for heap in heaps:
        heapify(heap)
    offsets, duals, above, entering = [0] * size, [0] * size, [-1] * size, [-1] * size
    home, walks = list(range(size)), [-1] * size
    walks[root] = size

    def find(group: int) -> int:
        while home[group] != group:
            home[group] = home[home[group]]
            group = home[group]
        return group

    def merge(cycle: list[int]) -> int:
        merged, largest = len(home), max(cycle, key=lambda group: len(heaps[group]))
        for group in cycle:
            above[group] = home[group] = merged
            if group != largest:
                for entry in heaps[group]:
                    heappush(heaps[largest], entry + offsets[group] - offsets[largest])
                heaps[group] = []
        heaps.append(heaps[largest])
        offsets.append(offsets[largest])
        home.append(merged)
        for column in (duals, above, entering, walks):
            column.append(-1)
        return merged

    steps = 0
    for start in range(size):
        group, walk = find(start), []
        while walks[group] < 0:
            if not (steps := (steps + 1) % _STEPS_PER_CHECK):
                check_time()
            origin = group
            while origin == group:
                if not heaps[group]:
                    return None
                cheapest = heappop(heaps[group]) + offsets[group]
                duals[group], entering[group] = divmod(cheapest, count)
                origin = find(origins[entering[group]])
            offsets[group] -= duals[group] * count
            walks[group] = start
            walk.append(group)
            group = origin
            if walks[origin] == start:
                cycle = [walk.pop()]
                while cycle[-1] != origin:
                    cycle.append(walk.pop())
                group = merge(cycle)
    return Contraction(above, entering, duals, shift)


def _common_ancestors(parents: Ints, depths: Ints, ones: Ints, others: Ints) -> Ints:
    """Climb from both nodes of each pair, in jumps of 2**level, to where they meet."""
    jumps = [parents]
    for _ in range(int(depths.max()).bit_length()):
        jumps.append(jumps[-1][jumps[-1]])
    gaps = depths[ones] - depths[others]
    low, high = np.where(gaps > 0, ones, others), np.where(gaps > 0, others, ones)
    for level, jump in enumerate(jumps):
        low = np.where(np.abs(gaps) >> level & 1, jump[low], low)
    for jump in reversed(jumps):
        apart = jump[low] != jump[high]
        low, high = np.where(apart, jump[low], low), np.where(apart, jump[high], high)
    return np.where(low == high, low, parents[low])
