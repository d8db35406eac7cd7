"""Reading a graph, with its links' values and its nodes' coordinates."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.data.cells import match_name, read_numbers, tidy
from cpe.data.graph_formats import PARSERS, Item, Parsed
from cpe.data.opening import PathLike, decode, extension, read_bytes
from cpe.data.records import read_records
from cpe.data.sheets import Layout
from cpe.errors import DataWarning, InputError, TooLargeError
from cpe.labels import Arms, ByArm, name_some

MAX_BYTES = 50_000_000
MAX_LINKS = 1_000_000
_AXES = (("longitude", "latitude"), ("lon", "lat"), ("x", "y"))


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph as its file gives it. `read_graph` makes one.

    Attributes:
        edges: The links, in the file's order and orientation: `(u, v)`, or `(u, v, key)`
            for parallel ones.
        nodes: All nodes, also those with no link.
        directed: Whether a link leads only from `u` to `v`.
        values: Each edge's value, or None if none was asked for.
        positions: The `(x, y)` or `(longitude, latitude)` of the nodes that have them.
    """

    edges: tuple[Any, ...]
    nodes: tuple[Any, ...]
    directed: bool
    values: Mapping[Any, float] | None
    positions: Mapping[Any, tuple[float, float]]

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"<Graph, {kind}, with {len(self.nodes):,} nodes and {len(self.edges):,} edges>"


def read_graph(
    path_or_frame: Any,
    value: Any = None,
    *,
    arms: Sequence[Any] = ("source", "target"),
    directed: bool | None = None,
    node_label: str | None = None,
    format: str | None = None,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Graph:
    """Read a graph from GML, GraphML, node-link JSON, an edge list or a table of links.

    Args:
        path_or_frame: A file, which may be in gzip, or a DataFrame.
        value: The attribute or column with each link's number. Every link must have one.
        arms: In a table, the columns of the two ends, and perhaps a third with a key.
        directed: Overrides the file. Tables and edge lists are undirected by default.
        node_label: The attribute that names the nodes, or `"id"`. The default is `label`,
            then `name`, then the id. Nodes that share a name get their id: `"Athens (12)"`.
        format: `"gml"`, `"graphml"`, `"json"`, `"edgelist"` or `"table"`, where the file's
            extension does not say.
        header: As in `read_table`.
        decimal: As in `read_table`.
        encoding: As in `read_table`.
        sheet: As in `read_table`.

    Raises:
        InputError: The file cannot be read, or a link lacks its value.
        TooLargeError: It has over a million links, or 50 MB (a table: as in `read_table`).

    Examples:
        >>> import cpe
        >>> graph = cpe.read_graph(cpe.dataset_path("TataNld"), value="dist")
        >>> graph
        <Graph, undirected, with 143 nodes and 181 edges>
        >>> space = cpe.make_space("spanning_tree", edges=graph.edges, nodes=graph.nodes)
        >>> cpe.complexity(space, graph.values, minimize=True).width
        2
    """
    if format not in (None, "table", *PARSERS):
        raise InputError(f"format must be gml, graphml, json, edgelist or table; got {format!r}")
    kind = format or graph_format(path_or_frame)
    if kind == "table":
        parsed = _parse_table(path_or_frame, arms, value, Layout(header, decimal, encoding, sheet))
    else:
        text = _read_text(path_or_frame, encoding)
        parsed = PARSERS[kind](os.fspath(path_or_frame), text)
    if not parsed.links:
        raise InputError(f"{path_or_frame} has no links")
    _check_count(str(path_or_frame), len(parsed.links))
    if directed is None and (directed := parsed.directed) is None:
        raise InputError(f"{path_or_frame} mixes directed and undirected links; set directed")
    names = _node_names(parsed, node_label)
    edges = Arms(_edges(parsed.links, names, directed, warn=kind in ("table", "edgelist", "edges")))
    spots = {names[_identity(node.ids[0])]: _position(node.data) for node in parsed.nodes}
    return Graph(
        edges=edges,
        nodes=tuple(names.values()),
        directed=directed,
        values=None if value is None else _values(parsed.links, edges, value, decimal),
        positions={node: spot for node, spot in spots.items() if spot},
    )


def graph_format(source: Any) -> str:
    """Return the format that a file's extension shows."""
    kind = extension(source) if isinstance(source, str | os.PathLike) else None
    return kind if kind in PARSERS else "table"


def _check_count(name: str, links: int) -> None:
    if links > MAX_LINKS:
        raise TooLargeError(
            f"{name} has more than {MAX_LINKS:,} links, which is the limit; if its rows are "
            "repeated measurements, read it as a table"
        )


def _read_text(path: PathLike, encoding: str | None) -> str:
    data = read_bytes(path, MAX_BYTES)
    declared = re.match(rb"<\?xml[^>]*encoding=[\"']((?!utf)[\w.-]+)", data[:200], re.IGNORECASE)
    text = decode(os.fspath(path), data, encoding or (declared[1].decode() if declared else None))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_table(source: Any, arms: Sequence[Any], value: Any, layout: Layout) -> Parsed:
    if isinstance(arms, str) or len(arms) not in (2, 3):
        raise InputError(f"arms must name two columns of ends, and perhaps a key; got {arms!r}")
    records = read_records(source, arms, value, layout)
    _check_count(records.sheet.name, len(records.codes))
    rows = zip(records.lines.tolist(), records.codes.tolist(), records.values.tolist(), strict=True)
    links = [
        Item(records.sheet.place(line), records.labels[code], {value: number})
        for line, code, number in rows
    ]
    return Parsed(links=links)


def _identity(node: Any) -> Any:
    """Return what tells nodes apart: JSON's 1 and 1.0 are one node."""
    node = tidy(node)
    return int(node) if isinstance(node, float) and node.is_integer() else node


def _attribute(data: Mapping[str, Any], *names: str) -> Any:
    """Return the first of the named attributes that has a value, or None."""
    for name in names:
        if data.get(name) not in (None, ""):
            return data[name]
        keys = list(data)
        for at in match_name(name, keys):
            if data[keys[at]] not in (None, ""):
                return data[keys[at]]
    return None


def _node_names(parsed: Parsed, node_label: str | None) -> dict[Any, Any]:
    """Return each node's name by its id."""
    for item in (*parsed.nodes, *parsed.links):
        if any(part is None or part == "" or isinstance(part, dict) for part in item.ids):
            needs = "a node needs an id" if len(item.ids) == 1 else "a link needs source and target"
            raise InputError(f"{item.place}: {needs}")
    if not parsed.nodes:
        return {end: end for link in parsed.links for end in map(_identity, link.ids[:2])}
    attributes = ("label", "name") if node_label is None else (node_label,)
    given: dict[Any, Any] = {}
    for node in parsed.nodes:
        if (key := _identity(node.ids[0])) in given:
            raise InputError(f"{node.place}: two nodes have the id {key!r}; give each its own")
        given[key] = None if node_label == "id" else _attribute(node.data, *attributes)
    if node_label not in (None, "id") and all(name is None for name in given.values()):
        first = parsed.nodes[0]
        raise InputError(
            f"{first.place}: no node has {node_label!r}; this one has {name_some(first.data, 20)}"
        )
    names = {key: key if name is None else tidy(str(name)) for key, name in given.items()}
    while len(uses := Counter(names.values())) < len(names):
        names = {
            key: f"{name} ({key!r})" if uses[name] > 1 else name for key, name in names.items()
        }
    return names


def _edges(
    links: Sequence[Item], names: Mapping[Any, Any], directed: bool, warn: bool
) -> list[Any]:
    """Return the links by their nodes' names, with a key for those that are parallel."""
    spelt = {str(key): name for key, name in names.items()}
    edges = []
    for link in links:
        ends = [names.get(end, spelt.get(str(end))) for end in map(_identity, link.ids[:2])]
        if None in ends:
            stranger = link.ids[ends.index(None)]
            raise InputError(f"{link.place}: no node has the id {stranger!r}; add it or correct it")
        edges.append((*ends, *link.ids[2:]))
    routes = [(edge[:2] if directed else frozenset(edge[:2]), edge[2:]) for edge in edges]
    uses, seen = Counter(routes), Counter[Any]()
    for at, route in enumerate(routes):
        if seen[route] and (route[1] or warn):
            again = f"{links[at].place}: the link {edges[at][:2]!r} appears again"
            if route[1]:
                raise InputError(f"{again} with the key {route[1][0]!r}; give each its own key")
            warnings.warn(
                f"{again}; repeats are taken as parallel links, with keys 0, 1, and so on. If "
                "they are repeated measurements, read the file as a table",
                DataWarning,
                stacklevel=3,
            )
            warn = False
        if uses[route] > 1 and not route[1]:
            edges[at] += (seen[route],)
        seen[route] += 1
    return edges


def _values(links: Sequence[Item], edges: Arms, value: Any, decimal: str | None) -> ByArm:
    cells = [_attribute(link.data, value) for link in links]
    numbers = read_numbers(cells, lambda at: f"{links[at].place}, {value!r}", decimal)
    if len(lacking := np.flatnonzero(np.isnan(numbers))):
        link = links[lacking[0]]
        others = name_some((key for key in link.data if key not in (value, "source", "target")), 20)
        raise InputError(
            f"{link.place}: the link {edges[lacking[0]]!r} has no {value!r} "
            f"({len(lacking):,} of {len(links):,} have none), and no value is ever assumed"
            + (f"; it has {others}" if others else "")
        )
    return ByArm(edges, numbers)


def _position(data: Mapping[str, Any]) -> tuple[float, float] | None:
    lowered = {key.lower(): item for key, item in data.items() if isinstance(key, str)}
    pairs: Iterable[Any] = [lowered.get("pos"), *([*map(lowered.get, axes)] for axes in _AXES)]
    for pair in pairs:
        try:
            x, y = map(float, pair.split(",") if isinstance(pair, str) else pair)
        except (TypeError, ValueError, OverflowError):
            continue
        if math.isfinite(x) and math.isfinite(y):
            return x, y
    return None
