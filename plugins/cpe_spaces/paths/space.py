"""The space of simple paths, and the choice of a method for each query."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Mask
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import parse_graph
from cpe_spaces.paths import solvers, widths
from cpe_spaces.paths.acyclic import Acyclic
from cpe_spaces.paths.frontier import Diagram, build_diagram
from cpe_spaces.paths.network import Network, prune
from cpe_spaces.paths.relaxation import Turns, WalkRelaxation
from cpe_spaces.paths.shortest import shortest, shortest_through
from cpe_spaces.paths.usable import path_through, usable_edges

_FLOW_NODES = 100  # up to here, `argmax` tries the flow solver first
_WIDTH_NODES = 10_000  # the width of an acyclic graph takes a table of nodes by nodes
_HEAVY_STATES = 200_000
"""A diagram of more states takes longer than the relaxation, which is then tried first."""

_SOLVER_EDGES, _MOST_PRICED = 400, 0.25
"""CP-SAT is quick on so many edges. It is needed where this share of the nodes have a price."""


class Paths(BuiltInSpace):
    """The paths from a source to a target that visit no node twice. The arms are the edges.

    The graph may have cycles, parallel links and self-loops, and weights may have any sign.

    Args:
        edges: Pairs `(u, v)`, triples `(u, v, key)` for parallel links, or a NetworkX graph.
        source: The first node.
        target: The last node.
        directed: Whether an edge only leads from `u` to `v`. A directed NetworkX graph does.
        backend: `"auto"`, or `"ortools"` to answer `argmax` through OR-Tools in every case.

    Examples:
        >>> space = Paths([("s", "t"), ("s", "a"), ("a", "t")], "s", "t")
        >>> costs = np.array([1.0, 2.0, -3.0])
        >>> space.describe(space.arms.labels(space.argmax(-costs)))
        's → a → t'
    """

    _name = "path"
    node_arguments = ("source", "target")

    def __init__(
        self, edges: Any, source: Any, target: Any, directed: bool = False, *, backend: str = "auto"
    ) -> None:
        graph = parse_graph(edges, directed=directed)
        super().__init__(graph.edges, backend)
        self.nodes, self.directed = graph.nodes, graph.directed
        self.drawn_as = "digraph" if self.directed else "graph"
        start, end = graph.number(source, "source"), graph.number(target, "target")
        self.source, self.target = self.nodes[start], self.nodes[end]
        if start == end:
            raise cpe.InputError(f"source and target are both {self.source!r}; give two nodes")
        whole = Network(len(self.nodes), graph.tails, graph.heads, start, end, self.directed)
        if whole.route(start, end) is None:
            hint = ", or pass directed=False if they work both ways" if self.directed else ""
            raise cpe.InputError(
                f"target {self.target!r} is out of reach from {self.source!r}; "
                f"add the edges that join them{hint}"
            )
        self._network, self._kept, self._acyclic = prune(whole)
        self._always = self._network.unavoidable()

    @cached_property
    def _dynamic_program(self) -> Acyclic | Diagram | None:
        """The dynamic program that answers any query, unless the graph is too wide for one."""
        return Acyclic(self._network) if self._acyclic else build_diagram(self._network)

    @cached_property
    def _turns(self) -> Turns:
        return Turns.of(self._network)

    def provides(self, shortcut: str) -> bool:
        """A wide graph has no cheap flip costs, and is the only one that needs a heuristic."""
        if shortcut in ("flip_costs", "good_decision"):
            wide = self._dynamic_program is None
            return wide == (shortcut == "good_decision") and super().provides(shortcut)
        return super().provides(shortcut)

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a path that respects the forcing, and is a best one if few cycles gain."""
        query = self._query(weights, include, exclude)
        if query is None or (narrowed := self._narrow(*query)) is None:
            return None
        path = self._solve(*narrowed, exact=False)
        return None if path is None else self._widen(path)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each edge, and without it."""
        inside, outside = np.full((2, len(self.arms)), -np.inf)
        query = self._query(weights, include, exclude)
        if query is None or (narrowed := self._narrow(*query)) is None:
            return inside, outside
        if self._dynamic_program is None:
            sides = WalkRelaxation(self._turns, *narrowed).value_bounds()
        else:
            sides = self._dynamic_program.values(*narrowed)
        fixed = query[0][query[1] | self._widen(self._always)].sum()
        outside[:] = sides[0].max()
        inside[self._kept], outside[self._kept] = sides
        return inside + fixed, outside + fixed

    def varying(self) -> Mask:
        """Return the edges that are on some paths but not on all."""
        return self._widen(self._usable & ~self._always)

    def may_vary(self) -> Mask:
        """As `varying`, but in a large, wide, directed graph only as far as pruning shows."""
        if self.directed and self._network.size > _SOLVER_EDGES and self._dynamic_program is None:
            return self._widen(~self._always)
        return self.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every path once, lazily."""
        return map(self._widen, self._paths())

    def code_length(self, mask: Mask) -> float:
        """Return minus the log of the chance that a random walk which never turns back takes it."""
        network, edges = self._network, self._checked_mask(mask)[self._kept]
        exits = np.bincount(network.arcs[1], minlength=network.nodes)
        if not self.directed:
            # No step leads to the source, so its neighbours may have no way back.
            back = np.arange(network.nodes) != network.source
            back[network.arcs[2][network.arcs[1] == network.source]] = False
            exits -= back
        visited = np.union1d(network.tails[edges], network.heads[edges])
        return float(np.log(np.maximum(exits[visited], 1)).sum())

    def split(self, first: Mask, second: Mask) -> Mask | None:
        """Find edges that two different paths can swap, so that both stay paths."""
        first, second = (
            self._checked_mask(first)[self._kept],
            self._checked_mask(second)[self._kept],
        )
        part = widths.split(self._network, first, second)
        return None if part is None else self._widen(part)

    def width(self) -> int | None:
        """Return the width of an acyclic graph. For others, `width_bounds` searches."""
        if self._always.all():
            return 0
        if self._acyclic and self._network.nodes <= _WIDTH_NODES:
            return Acyclic(self._network).width()
        return None

    def width_bounds(self, time_limit: float) -> tuple[int, int]:
        """Return proven bounds on the width, after a search of about `time_limit` seconds."""
        if (width := self.width()) is not None:
            return width, width
        return widths.bounds(self._network, self._paths(), self._good_path, time_limit)

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Constrain `chosen` to be a simple path."""
        kept = [chosen[self.arms[arm]] for arm in self._kept]
        solvers.formulate(self._network, model, kept, self._acyclic)
        model.add_bool_and([~chosen[arm] for arm in self.arms.pick(~self._mask_at(self._kept))])

    def describe(self, decision: Iterable[Any]) -> str:
        """Return a path as its nodes, with the key of each link that has a parallel one."""
        mask = self.arms.mask(decision)
        steps = self._trace(mask)
        if steps is None:
            raise cpe.InputError(
                f"the edges [{cpe.name_some(self.arms.pick(mask))}] are not a path "
                f"from {self.source!r} to {self.target!r}"
            )
        node, words = self.source, [str(self.source)]
        for edge in steps:
            tail, head, *key = self.arms[self._kept[edge]]
            node = head if tail == node else tail
            shown = key and self._network.has_parallel(edge)
            words.append(f"{node} [{key[0]}]" if shown else str(node))
        return " → ".join(words)

    def _arguments(self) -> dict[str, Any]:
        ends = {"source": self.source, "target": self.target}
        return {"edges": list(self.arms), **ends, "directed": self.directed}

    def _contains(self, mask: Mask) -> bool:
        return self._trace(mask) is not None

    def _uses_ortools(self) -> bool:
        return self.backend == "ortools" or self._network.nodes <= _FLOW_NODES

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        gains, nothing = weights[self._kept] * ~self._always, np.zeros(len(self._kept), bool)
        if self._acyclic or gains.max() <= 0:
            path, precise = solvers.best_flow(self._network, gains, self._acyclic)
            direct = None if precise else self._solve(gains, nothing, nothing)
            better = direct is not None and gains @ (direct.astype(float) - path) > 0
            best = direct if better else path
        elif self.backend == "ortools":
            best = solvers.best_circuit(self._network, gains, nothing, nothing)
        else:
            best = self._solve(gains, nothing, nothing)
        return None if best is None else self._widen(best)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        narrowed = self._narrow(weights, include, exclude)
        path = None if narrowed is None else self._solve(*narrowed)
        return None if path is None else self._widen(path)

    def _solve(
        self, gains: Floats, include: Mask, exclude: Mask, exact: bool = True
    ) -> Mask | None:
        """Answer a narrowed query by the cheapest exact method, or else by a heuristic if asked."""
        network, only_costs = self._network, not self._acyclic and gains.max() <= 0
        if only_costs and not include.any():
            return shortest(network, np.where(exclude, np.inf, -gains))
        program = self._dynamic_program
        if isinstance(program, Acyclic) or (program and program.states <= _HEAVY_STATES):
            return program.best(gains, include, exclude)
        if only_costs and include.sum() == 1 and not self.directed:
            costs = np.where(include | exclude, np.inf, -gains)
            return shortest_through(network, costs, int(include.argmax()))
        if exact and self.directed and include.sum() == 1 and not (gains.any() or exclude.any()):
            return path_through(network, int(include.argmax()))
        relaxed = WalkRelaxation(self._turns, gains, include, exclude)
        use_heuristic = network.size > _SOLVER_EDGES or relaxed.priced < _MOST_PRICED
        if use_heuristic and not (exact or program):
            return relaxed.good_path()
        if (path := relaxed.proven_path()) is not None or not len(relaxed.walk):
            return path
        if program is not None:
            return program.best(gains, include, exclude)
        return solvers.best_circuit(network, gains, include, exclude)

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        if self._dynamic_program is None:
            return super()._flip_costs(weights, include, exclude)
        if (narrowed := self._narrow(weights, include, exclude)) is None:
            return None
        sides = self._dynamic_program.values(*narrowed)
        better, worse = np.maximum(*sides), np.minimum(*sides)
        if better[0] == -math.inf:
            return None
        costs = np.full(len(self.arms), np.inf)
        costs[self._kept] = better - worse
        return costs

    def _narrow(
        self, weights: Floats, include: Mask, exclude: Mask
    ) -> tuple[Floats, Mask, Mask] | None:
        """Restate a query on the pruned network, or return None if it needs a pruned edge.

        Edges that are fixed weigh nothing, so that they cost the others no digits.
        """
        needed, barred, gains = include[self._kept], exclude[self._kept], weights[self._kept]
        if np.count_nonzero(needed) < np.count_nonzero(include):
            return None
        gains[needed | barred | self._always] = 0
        return gains, needed & ~self._always, barred

    def _widen(self, path: Mask) -> Mask:
        return self._mask_at(self._kept[path])

    def _trace(self, mask: Mask) -> list[int] | None:
        edges = np.flatnonzero(mask[self._kept]).tolist()
        return self._network.trace(edges) if len(edges) == np.count_nonzero(mask) else None

    def _paths(self) -> Iterator[Mask]:
        if isinstance(self._dynamic_program, Diagram):
            return self._dynamic_program.paths()
        return self._network.paths(self._acyclic)

    def _good_path(self, gains: Floats) -> Mask:
        """Return a path with a large total, and never wait for a solver."""
        nothing = np.zeros_like(self._always)
        path = self._solve(gains if self._dynamic_program else -np.exp(-gains), nothing, nothing)
        assert path is not None
        return path

    @cached_property
    def _usable(self) -> Mask:
        """The edges on some path. Pruning has settled that, but for directed cycles."""
        network = self._network
        zeros, nothing = np.zeros(network.size), np.zeros_like(self._always)
        if self._acyclic or not self.directed:
            return ~nothing
        if self._dynamic_program is not None:
            return np.isfinite(self._dynamic_program.values(zeros, nothing, nothing)[0])
        return usable_edges(network)
