"""A graph in integers with a source and a target, and the searches that need no weights."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from cpe import Ints, Mask

Exits: TypeAlias = list[list[tuple[int, int]]]
"""For each node, the edges that leave it, each with the node that it leads to."""


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes 0 to `nodes` - 1, and an edge from each tail to its head."""

    nodes: int
    tails: Ints
    heads: Ints
    source: int
    target: int
    directed: bool

    @property
    def size(self) -> int:
        """The number of edges."""
        return len(self.tails)

    @cached_property
    def ends(self) -> list[tuple[int, int]]:
        """Each edge's tail and head."""
        return list(zip(self.tails.tolist(), self.heads.tolist(), strict=True))

    @cached_property
    def arcs(self) -> tuple[Ints, Ints, Ints]:
        """The edge, the tail and the head of every step that a path may take."""
        edges, tails, heads = np.arange(self.size), self.tails, self.heads
        if not self.directed:
            edges, tails, heads = np.r_[edges, edges], np.r_[tails, heads], np.r_[heads, tails]
        useful = (heads != self.source) & (tails != self.target) & (tails != heads)
        return edges[useful], tails[useful], heads[useful]

    @cached_property
    def exits(self) -> Exits:
        """The steps out of each node."""
        return self._adjacency(*self.arcs)

    @cached_property
    def entries(self) -> Exits:
        """The steps into each node, backwards."""
        edges, tails, heads = self.arcs
        return self._adjacency(edges, heads, tails)

    def _adjacency(self, edges: Ints, tails: Ints, heads: Ints) -> Exits:
        exits: Exits = [[] for _ in range(self.nodes)]
        for edge, tail, head in zip(edges.tolist(), tails.tolist(), heads.tolist(), strict=True):
            exits[tail].append((edge, head))
        return exits

    def mask(self, edges: Iterable[int]) -> Mask:
        """Return the mask of the given edges."""
        mask = np.zeros(self.size, bool)
        mask[list(edges)] = True
        return mask

    def part(self, edges: Mask) -> Network:
        """Return the network of some edges, without the nodes that they leave alone."""
        ends = np.r_[self.source, self.target, self.tails[edges], self.heads[edges]]
        nodes, numbers = np.unique(ends, return_inverse=True)
        tails, heads = numbers[2:].reshape(2, -1)
        return Network(len(nodes), tails, heads, int(numbers[0]), int(numbers[1]), self.directed)

    def route(self, start: int, end: int, avoid: Container[int] = ()) -> dict[int, int] | None:
        """Return a path of the fewest edges, as each node after `start` and the edge into it."""
        came = search(self.exits, start, avoid)
        if end not in came:
            return None
        steps = []
        while end != start:
            edge, before = came[end]
            steps.append((end, edge))
            end = before
        return dict(reversed(steps))

    def path_within(self, allowed: Mask) -> Mask:
        """Return a path among edges that hold one, and so drop their cycles."""
        edges, part = np.flatnonzero(allowed), self.part(allowed)
        return self.mask(edges[list((part.route(part.source, part.target) or {}).values())])

    def trace(self, edges: Iterable[int]) -> list[int] | None:
        """Return `edges` in order if they are exactly a simple path, else None."""
        left, node = set(edges), self.source
        taken = {node: -1}
        while node != self.target:
            steps = [step for step in self.exits[node] if step[0] in left]
            if len(steps) != 1 or steps[0][1] in taken:
                return None
            edge, node = steps[0]
            left.remove(edge)
            taken[node] = edge
        return None if left else list(taken.values())[1:]

    def has_parallel(self, edge: int) -> bool:
        """Whether another edge makes the same step."""
        ends = self.ends[edge]
        ways = [ends] if self.directed else [ends, ends[::-1]]
        return any(
            one != edge and to == head for tail, head in ways for one, to in self.exits[tail]
        )

    def unavoidable(self) -> Mask:
        """Return the edges that are on every path."""
        route = self.route(self.source, self.target) or {}
        leg = {self.source: -1, **route}
        reaches = self.detours(leg)
        return self.mask(edge for at, edge in enumerate(route.values()) if reaches[at] <= at)

    def detours(self, leg: dict[int, int], avoid: Iterable[int] = ()) -> list[int]:
        """For each node of a path, return the farthest place on it that a detour has reached.

        A detour leaves the path at that node or an earlier one, and takes none of its edges.

        Args:
            leg: The path, as each of its nodes and the edge into it.
            avoid: Nodes that a detour must not visit.
        """
        places = {node: at for at, node in enumerate(leg)}
        seen, farthest, reaches = {*leg, *avoid}, 0, []
        for start in leg:
            stack = [start]
            while stack:
                for edge, node in self.exits[stack.pop()]:
                    if node in leg and edge != leg[node]:
                        farthest = max(farthest, places[node])
                    elif node not in seen:
                        seen.add(node)
                        stack.append(node)
            reaches.append(farthest)
        return reaches

    def paths(self, acyclic: bool) -> Iterator[Mask]:
        """Yield every path once, never entering a node from which the target is cut off.

        In a pruned acyclic network there is no such node, so nothing need be checked.
        """

        def onward(node: int, taken: dict[int, int]) -> list[tuple[int, int]]:
            steps = [step for step in self.exits[node] if step[1] not in taken]
            if len(steps) > 1 and not acyclic:
                open_nodes = search(self.entries, self.target, taken)
                steps = [step for step in steps if step[1] in open_nodes]
            return steps

        return map(self.mask, filter(None, self.depth_first(onward)))

    def depth_first(
        self, onward: Callable[[int, dict[int, int]], list[tuple[int, int]]]
    ) -> Iterator[list[int]]:
        """Yield once for each step of a search: a path's edges if it ends one, and otherwise none.

        Args:
            onward: Gives the steps to try from a node, given the nodes so far and their edges.
        """
        taken = {self.source: -1}
        stack = [iter(onward(self.source, taken))]
        while stack:
            edge, node = next(stack[-1], (-1, -1))
            yield [*taken.values(), edge][1:] if node == self.target else []
            if edge < 0:
                stack.pop()
                taken.popitem()
            elif node != self.target:
                taken[node] = edge
                stack.append(iter(onward(node, taken)))


def search(exits: Exits, start: int, avoid: Container[int] = ()) -> dict[int, tuple[int, int]]:
    """Return the nodes within reach, nearest first, each with the edge and node before it."""
    came = {start: (-1, start)}
    queue = [start]
    for node in queue:
        for edge, following in exits[node]:
            if following not in came and following not in avoid:
                came[following] = edge, node
                queue.append(following)
    return came


def prune(network: Network) -> tuple[Network, Ints, bool]:
    """Drop edges that are on no path. The target must be within reach.

    That is all such edges, unless the network is directed and has cycles.

    Returns:
        The rest, the old position of each of its edges, and whether it is acyclic. If so,
        its nodes are numbered in topological order, and its edges sorted by tail.
    """
    edges, tails, heads = network.arcs
    reached = np.isin(tails, list(search(network.exits, network.source)))
    leading = np.isin(heads, list(search(network.entries, network.target)))
    kept = np.unique(edges[reached & leading])
    order = _topological(network, kept)
    if order is None:
        kept = _in_block(network, kept)
        order = _topological(network, kept)
    nodes = np.union1d(network.tails[kept], network.heads[kept]) if order is None else order
    number = np.zeros(network.nodes, np.int64)
    number[nodes] = np.arange(len(nodes))
    kept = kept[np.argsort(number[network.tails[kept]], kind="stable")]
    tails, heads = number[network.tails[kept]], number[network.heads[kept]]
    source, target = number[[network.source, network.target]].tolist()
    rest = Network(len(nodes), tails, heads, source, target, network.directed)
    return rest, kept, order is not None


def _topological(network: Network, edges: Ints) -> list[int] | None:
    """Sort the ends of `edges`, which the source reaches, so that every edge leads forward."""
    if not network.directed:
        return None
    waiting = np.bincount(network.heads[edges], minlength=network.nodes).tolist()
    allowed = set(edges.tolist())
    order = [network.source]
    for node in order:
        for edge, following in network.exits[node]:
            if edge in allowed:
                waiting[following] -= 1
                if not waiting[following]:
                    order.append(following)
    return None if any(waiting) else order


def _in_block(network: Network, edges: Ints) -> Ints:
    """Keep the edges that share a cycle with an added link from the target to the source."""
    import rustworkx

    closing = network.source, network.target
    links = [network.ends[edge] for edge in edges.tolist()]
    graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph(multigraph=False)
    graph.extend_from_edge_list([closing, *links])
    blocks = {frozenset(link): at for link, at in rustworkx.biconnected_components(graph).items()}
    return edges[[blocks[frozenset(link)] == blocks[frozenset(closing)] for link in links]]
