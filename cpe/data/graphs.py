"""Reading a graph, with its links' values and its nodes' coordinates."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.errors import DataWarning, InputError
from cpe.core.labels import Arms, ByArm, name_some
from cpe.data.cells import clean_label, is_text, read_numbers
from cpe.data.formats import networks
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions
from cpe.data.formats.networks import MAX_LINKS, Items, Parsed, read_directed
from cpe.data.opening import check_size, decode, extension, plain_line_ends, read_bytes
from cpe.data.wide import check_header

MAX_BYTES = 50_000_000
_ENDS = ("source", "target")
_DIRECTIONS = {"directed": True, "arc": True, "undirected": False}
_AXES = (("longitude", "latitude"), ("lon", "lat"), ("x", "y"))

PARSERS = {
    "json": networks.parse_node_link,
    **dict.fromkeys(("graphml", "xml"), networks.parse_graphml),
    "gml": networks.parse_gml,
    **dict.fromkeys(("edgelist", "edges"), networks.parse_edge_list),
    **dict.fromkeys(("dimacs", "gr"), networks.parse_dimacs),
    "mtx": networks.parse_matrix_market,
}
"""The parser for each file extension. A file with any other is a table."""


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph as its file gives it. `read_graph` makes one.

    Attributes:
        edges: The links, in the file's order and orientation: `(u, v)`, or `(u, v, key)`
            for parallel ones.
        nodes: All nodes, also those with no link.
        directed: Whether a link leads only from `u` to `v`.
        values: Each edge's value, or None if none was asked for and the format has no one value.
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
    **options: Any,
) -> Graph:
    """Read a graph from GML, GraphML, node-link JSON, a list or table of links, or a matrix.

    Args:
        path_or_frame: A file, which may be compressed, or a DataFrame.
        value: The attribute or column with each link's number. Every link must have one.
        arms: In a table, the columns of the two ends, and perhaps a third with a key.
        directed: Overrides the file. Tables and edge lists are undirected by default.
        node_label: The attribute that names the nodes, or `"id"`. The default is `label`,
            then `name`, then the id. Nodes that share a name get their id: `"Athens (12)"`.
        format: `"gml"`, `"graphml"`, `"json"`, `"edgelist"`, `"mtx"`, `"dimacs"` or `"table"`,
            where the file's extension does not say. `"matrix"` is a table whose rows and
            columns are nodes, and whose cells are the links' values.
        **options: `where`, `records`, `header`, `decimal`, `encoding` and `sheet`, as in
            `read_table`.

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
    if format not in (None, *(kinds := ("table", "matrix", *PARSERS))):
        raise InputError(f"format must be one of {name_some(kinds, 20)}; got {format!r}")
    reading = ReadOptions(**options)
    kind = format or ("table" if reading.records else graph_format(path_or_frame))
    name = "the DataFrame" if hasattr(path_or_frame, "columns") else str(path_or_frame)
    if kind == "table":
        parsed = _parse_table(path_or_frame, arms, value, reading)
    elif kind == "matrix":
        parsed = _parse_matrix(path_or_frame, directed, reading)
    elif reading.where:
        raise InputError(f"where selects the rows of a table, and {name} is read as {kind}")
    else:
        data = read_bytes(path_or_frame, MAX_BYTES)
        declared = re.match(rb"(?i)<\?xml[^>]*encoding=[\"']((?!utf)[\w.-]+)", data[:200])
        text = decode(name, data, reading.encoding or (declared[1].decode() if declared else None))
        parsed = PARSERS[kind](name, plain_line_ends(text))
    value = parsed.value if value is None else value
    if not (links := parsed.links).rows:
        raise InputError(f"{name} has no links")
    check_size(name, len(links.rows), MAX_LINKS, "links")
    if directed is None:
        ways = {str(link.get("directed", parsed.directed)) for link in links.rows}
        directed, *others = {read_directed(name, way) for way in ways}
        if others:
            raise InputError(f"{name} mixes directed and undirected links; set directed")
    ends = list(zip(*(_identities(links, end) for end in _ENDS), strict=True))
    names = _node_names(parsed.nodes, ends, node_label)
    edges = Arms(_edges(parsed, ends, names, directed, kind))
    spots = zip(names.values(), _positions(parsed.nodes), strict=False)
    return Graph(
        edges=edges,
        nodes=tuple(names.values()),
        directed=directed,
        values=None if value is None else _values(links, edges, value, reading.decimal),
        positions={node: spot for node, spot in spots if spot},
    )


def graph_format(source: Any) -> str:
    """Return the format that a file's extension shows."""
    kind = extension(source) if isinstance(source, str | os.PathLike) else None
    return kind if kind in PARSERS else "table"


def _parse_table(source: Any, arms: Sequence[Any], value: Any, options: ReadOptions) -> Parsed:
    if isinstance(arms, str) or len(arms) not in (2, 3):
        raise InputError(f"arms must name two columns of ends, and perhaps a key; got {arms!r}")
    names = [*arms] if value is None else [*arms, value]
    table = Columns(source, names, options, ["type", "directed"])
    check_size(table.name, len(table), MAX_LINKS, "links")
    labels, codes = table.labels(table.named[: len(arms)])
    links = [dict(zip(("source", "target", "key"), labels[at], strict=False)) for at in codes]
    if value is not None:
        table.check_totals(labels, codes, numbers := table.numbers(table.named[-1]))
        for link, number in zip(links, numbers.tolist(), strict=True):
            link[value] = number
    for at in table.rest:  # A link may say whether it is directed, as in Gephi's column Type.
        own = str(table.title(at)).casefold() == "directed"
        for link, cell in zip(links, table.cells(at), strict=True):
            if (word := str(cell).strip().lower()) and (own or word in _DIRECTIONS):
                link["directed"] = _DIRECTIONS.get(word, word)
    return Parsed(Items(links, table.place), keyed=len(arms) == 3)


def _parse_matrix(source: Any, directed: bool | None, options: ReadOptions) -> Parsed:
    """Parse a table with a link from its row to its column in each cell that is not empty."""
    table = Columns(source, [], options, rest=True)
    columns = table.rest
    if columns[:1] == [0] and (is_text(table.cells(0)) or table.guessed_header):
        labels, codes = table.labels([0])
        rows, columns = [labels[code][0] for code in codes], columns[1:]
    else:
        rows = table.row_names()
    if not columns:
        raise InputError(f"{table.name} is no matrix; it needs a column for each node")
    heads = [table.title(at) for at in columns]
    grid = np.column_stack([table.numbers(at) for at in columns])
    check_header(table, [table.title(0), *heads], grid)
    table.check_last_rows(grid)
    if table.guessed_header:
        rows = list(map(str, rows))
        if table.title(0) != "" and not is_text(rows) and {*rows} != {*heads}:
            raise InputError(
                f"{table.name}: the first column, {table.title(0)!r}, holds numbers; put the rows' "
                "names there, under an empty header cell"
            )
    if len({*rows}) < len(rows) or len({*heads}) < len(heads):
        raise InputError(f"{table.name} has two rows, or two columns, with one name; rename them")
    if square := {*rows} == {*heads}:
        grid, heads = grid[:, [heads.index(row) for row in rows]], rows
    one_way = square
    if square and not np.nan_to_num(grid.diagonal()).any():  # Distances, and not an assignment.
        np.fill_diagonal(grid, np.nan)
        if (grid == 0).any():
            table.warn("a cell of 0 is a link of value 0; leave it empty where there is no link")
        if np.array_equal(grid, grid.T, equal_nan=True) and not directed:
            grid[np.tril_indices(len(grid))] = np.nan
        filled = ~np.isnan(grid)
        one_way = bool(np.triu(filled).any() and np.tril(filled).any())
    check_size(table.name, len(cells := np.argwhere(~np.isnan(grid))), MAX_LINKS, "links")
    links = [{"source": rows[u], "target": heads[v], "weight": grid[u, v]} for u, v in cells]
    nodes = Items([{"id": node} for node in dict.fromkeys([*rows, *heads])])
    return Parsed(
        Items(links, lambda at: table.place(cells[at, 0])), nodes, one_way, value="weight"
    )


def _identities(items: Items, part: str) -> list[Any]:
    """Return what tells nodes apart, for each item's id or end: JSON's 1 and 1.0 are one node."""
    ids = []
    for at, row in enumerate(items.rows):
        if (node := row.get(part)) in (None, "") or isinstance(node, dict):
            needs = "a link needs source and target" if part in _ENDS else f"it needs its {part}"
            raise InputError(f"{items.place(at)}: {needs}")
        try:
            whole = isinstance(node, float) and node.is_integer()
            ids.append(int(node) if whole else clean_label(node))
        except (RecursionError, InputError):
            raise InputError(f"{items.place(at)}: the {part} must be text or a number") from None
    return ids


def _node_names(
    nodes: Items, ends: list[tuple[Any, Any]], node_label: str | None
) -> dict[Any, Any]:
    """Return each node's name by its id."""
    if not nodes.rows:
        return {end: end for pair in ends for end in pair}
    attributes = {None: ["label", "name"], "id": []}.get(node_label, [node_label])
    labels, names = nodes.column(*attributes), {}
    if node_label not in (None, "id") and all(label is None for label in labels):
        known = name_some(nodes.rows[0], 20)
        raise InputError(f"{nodes.place(0)}: no node has {node_label!r}; this one has {known}")
    for at, (key, label) in enumerate(zip(_identities(nodes, "id"), labels, strict=True)):
        if key in names:
            raise InputError(f"{nodes.place(at)}: two nodes have the id {key!r}; give each its own")
        names[key] = key if label is None else clean_label(str(label))
    while len(uses := Counter(names.values())) < len(names):
        names = {
            key: f"{name} ({key!r})" if uses[name] > 1 else name for key, name in names.items()
        }
    return names


def _edges(
    parsed: Parsed, ends: list[tuple[Any, Any]], names: Mapping[Any, Any], directed: bool, kind: str
) -> list[Any]:
    """Return the links by their nodes' names, with a key for those that are parallel."""
    known, place = {str(key): name for key, name in names.items()} | {**names}, parsed.links.place
    edges = [tuple(known.get(end, known.get(str(end))) for end in pair) for pair in ends]
    routes = [edge if directed else frozenset(edge) for edge in edges]
    uses, seen, taken = Counter(routes), Counter[Any](), set()
    keyed = parsed.keyed and all("key" in link for link in parsed.links.rows)
    keys = _identities(parsed.links, "key") if keyed else None
    warn = kind in ("table", "edgelist", "edges") and not keys
    for at, (edge, route) in enumerate(zip(edges, routes, strict=True)):
        if None in edge:
            stranger = ends[at][edge.index(None)]
            raise InputError(f"{place(at)}: no node has the id {stranger!r}; add it or correct it")
        if (route, key := keys[at] if keys else seen[route]) in taken:
            raise InputError(
                f"{place(at)}: the link {edge!r} appears again with the key {key!r}; give each "
                "its own key"
            )
        if warn and seen[route]:
            warn = False
            message = (
                f"{place(at)}: the link {edge!r} appears again; repeats are taken as parallel "
                "links, with keys 0, 1, and so on. If they are repeated measurements, read the "
                "file as a table"
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        if uses[route] > 1 or key != 0 or (keys and kind == "table"):
            edges[at] += (key,)
        taken.add((route, key))
        seen[route] += 1
    return edges


def _values(links: Items, edges: Arms, value: Any, decimal: str | None) -> ByArm:
    numbers = read_numbers(links.column(value), lambda at: f"{links.place(at)}, {value!r}", decimal)
    if len(lacking := np.flatnonzero(np.isnan(numbers))):
        at = int(lacking[0])
        others = name_some((key for key in links.rows[at] if key not in (value, *_ENDS)), 20)
        raise InputError(
            f"{links.place(at)}: the link {edges[at]!r} has no {value!r} "
            f"({len(lacking):,} of {len(edges):,} have none), and no value is ever assumed"
            + (f"; it has {others}" if others else "")
        )
    return ByArm(edges, numbers)


def _positions(nodes: Items) -> Iterator[tuple[float, float] | None]:
    axes = [zip(*map(nodes.column, names), strict=True) for names in _AXES]
    for pairs in zip(nodes.column("pos"), *axes, strict=True):
        yield next(filter(None, map(_point, pairs)), None)


def _point(pair: Any) -> tuple[float, float] | None:
    with suppress(TypeError, ValueError, OverflowError):
        x, y = map(float, pair.split(",") if isinstance(pair, str) else pair)
        return (x, y) if math.isfinite(x) and math.isfinite(y) else None
    return None
