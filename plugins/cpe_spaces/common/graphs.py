"""Edge lists and NetworkX graphs, as numbered nodes and arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

import cpe
from cpe_spaces.common.arguments import check_flag, check_list


@dataclass(frozen=True, eq=False)
class NumberedGraph:
    """A graph whose nodes are numbered from 0.

    Attributes:
        edges: The labels, `(u, v)` or `(u, v, key)`, in their given order and orientation.
        nodes: The node labels, by number. `nodes.positions` maps them back.
        tails: The number of each edge's first node.
        heads: The number of each edge's second node.
        directed: Whether an edge only leads from its tail to its head.
    """

    edges: cpe.Arms
    nodes: cpe.Arms
    tails: cpe.Ints
    heads: cpe.Ints
    directed: bool

    def number(self, node: Any, what: str) -> int:
        """Return the number of `node`, or raise an error that calls it `what`."""
        label = cpe.as_label(node)
        if label not in self.nodes.positions:
            raise cpe.InputError(
                f"{what} {label!r} is on no edge; the nodes are {cpe.name_some(self.nodes)}"
            )
        return self.nodes.positions[label]

    def incident(self) -> list[list[int]]:
        """Return the edges at each node. A self-loop is listed twice."""
        edges: list[list[int]] = [[] for _ in self.nodes]
        for ends in (self.tails, self.heads):
            for edge, node in enumerate(ends.tolist()):
                edges[node].append(edge)
        return edges


def parse_graph(edges: Any, nodes: Any = None, directed: bool = False) -> NumberedGraph:
    """Check and number a graph.

    Args:
        edges: Pairs `(u, v)`, triples `(u, v, key)` for parallel links, or a graph from NetworkX
            or `cpe.read_graph`, whose nodes and direction carry over.
        nodes: All the nodes. By default those of the edges, in order of first appearance.
        directed: Whether `(u, v)` and `(v, u)` are different edges.

    Examples:
        >>> graph = parse_graph([("a", "b"), ["c", "a", 0]])
        >>> graph.edges, graph.tails.tolist()
        ((('a', 'b'), ('c', 'a', 0)), [0, 2])
    """
    directed = check_flag(directed, "directed")
    if hasattr(edges, "is_multigraph"):
        directed = directed or edges.is_directed()
        nodes = list(edges.nodes) if nodes is None else nodes
        edges = edges.edges(keys=True) if edges.is_multigraph() else edges.edges()
    elif all(hasattr(edges, part) for part in ("edges", "nodes", "directed")):
        directed = directed or edges.directed
        edges, nodes = edges.edges, edges.nodes if nodes is None else nodes
    labels = _labels(check_list(edges, "edges", "[('a', 'b'), ('b', 'c')]"))
    ends = list(chain.from_iterable(map(itemgetter(0, 1), labels)))
    listed = ends if nodes is None else map(cpe.as_label, check_list(nodes, "nodes", "['a', 'b']"))
    known = cpe.Arms(dict.fromkeys(listed))
    try:
        numbers = np.fromiter(map(known.positions.__getitem__, ends), np.int64, len(ends))
    except KeyError:
        unknown = [node for node in dict.fromkeys(ends) if node not in known.positions]
        raise cpe.InputError(
            f"the edges use {cpe.name_some(unknown)}, which nodes lacks; list every node or none"
        ) from None
    tails, heads = numbers[::2].copy(), numbers[1::2].copy()
    _refuse_repeats(labels, tails, heads, directed)
    return NumberedGraph(cpe.Arms(labels), known, tails, heads, directed)


def components(size: int, tails: cpe.Ints, heads: cpe.Ints, directed: bool = False) -> cpe.Ints:
    """Number the connected components, the strong ones if `directed`, and return each node's."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(tails)), (tails, heads)), shape=(size, size))
    return np.asarray(connected_components(links, directed, connection="strong")[1], np.int64)


def neighbour_lists(size: int, tails: cpe.Ints, heads: cpe.Ints) -> list[list[int]]:
    """Return each node's neighbours in an undirected graph, in the order of the edges."""
    neighbours: list[list[int]] = [[] for _ in range(size)]
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        neighbours[tail].append(head)
        neighbours[head].append(tail)
    return neighbours


def describe_edges(edges: list[tuple[Any, ...]], link: str) -> str:
    """Return edges as one line, with `link` between the ends and any key in brackets."""
    shown = (f"{u} {link} {v}" + "".join(f" [{key}]" for key in keys) for u, v, *keys in edges)
    return ", ".join(shown) or "no edge"


def _labels(edges: list[Any]) -> list[tuple[Any, ...]]:
    """Check the edges. Tuples of plain text and whole numbers are labels as they stand."""
    shaped = set(map(type, edges)) == {tuple} and set(map(len, edges)) <= {2, 3}
    if shaped and set(map(type, chain.from_iterable(edges))) <= {str, int}:
        return edges
    return [_edge(edge) for edge in edges]


def _edge(edge: Any) -> tuple[Any, ...]:
    if not isinstance(edge, tuple | list | np.ndarray) or len(edge) not in (2, 3):
        raise cpe.InputError(f"an edge is (u, v), or (u, v, key) for parallel links; got {edge!r}")
    if isinstance(edge[-1], Mapping):
        raise cpe.InputError(f"edge {edge!r} carries data; give the graph itself, or only (u, v)")
    return tuple(map(cpe.as_label, edge))


def _refuse_repeats(
    edges: list[tuple[Any, ...]], tails: cpe.Ints, heads: cpe.Ints, directed: bool
) -> None:
    if not directed:
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
    pairs = tails * (heads.max(initial=0) + 1) + heads
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    seen: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for at in np.flatnonzero(counts[pair] > 1).tolist():
        edge = edges[at]
        link = (pair[at], *edge[2:])
        if link in seen:
            first = seen[link]
            also = "" if first == edge else f", also as {edge!r}"
            raise cpe.InputError(
                f"edge {first!r} appears twice{also}; give parallel links a key each, "
                f"as in {(*first[:2], 0)!r} and {(*first[:2], 1)!r}"
            )
        seen[link] = edge
