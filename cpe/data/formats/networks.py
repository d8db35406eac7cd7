"""The nodes and links of graph files, in the file's order and orientation.

NetworkX's readers lose those, and refuse the undeclared parallel links of real files. The
GraphML reader of rustworkx refuses what yEd writes.
"""

from __future__ import annotations

import ast
import html
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from cpe.core.errors import DataWarning, InputError
from cpe.data.cells import find_names, is_text
from cpe.data.opening import as_input_error, check_size, parse_json

MAX_LINKS = 1_000_000
MAX_ATTRIBUTES = 100_000
"""The most characters in the `{...}` of an edge list's line."""

_GML_TOKEN = re.compile(r'#[^\n]*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
# What separates an edge list's cells, if all its lines have the shape: `u v<tab>1.5` has none.
_CUTS = {
    r"\t[\t ]*": re.compile(r"(?!\S+ +\S+\t *([-+.,\deE]+$|[{#]))[^\t]+\t(?!\S+ +[-+{\d])"),
    r"[,;] *": re.compile(r"[^\s,;]+[,;] *[^\s,;]+($|[,;])"),
}
_END_NAMES = ({"source", "target"}, {"from", "to"}, {"src", "dst"})
_LIKE_END_NAMES = re.compile(r"(source|from|src)(\S*) (target|to|dst)\2|((node|id)_?)[12] \4[12]")


@dataclass(frozen=True)
class Items:
    """The attributes of each node or link, their defaults, and each one's place in the file."""

    rows: list[dict[Any, Any]] = field(default_factory=list)
    place: Callable[[int], str] = str
    defaults: dict[Any, Any] = field(default_factory=dict)

    def column(self, *names: Any) -> list[Any]:
        """Return each item's first value under one of `names`, in any letter case, or None."""
        known = [*{key: None for row in (*self.rows, self.defaults) for key in row}]
        folded = [str(key).casefold() for key in known]
        places = (
            find_names(names, known),
            find_names([str(name).casefold() for name in names], folded),
        )
        keys = [known[at] for exact, alike in zip(*places, strict=True) for at in exact + alike]
        cells = [None] * len(self.rows)
        for key in reversed(dict.fromkeys(keys)):
            usual = self.defaults.get(key)
            found = (row.get(key, usual) for row in self.rows)
            cells = [
                old if new in (None, "") else new for old, new in zip(cells, found, strict=True)
            ]
        return cells


@dataclass(frozen=True)
class Parsed:
    """A file's nodes, each with an `id`, and its links, each with a `source` and a `target`.

    Attributes:
        directed: That of links that do not say so themselves.
        keyed: Whether the links have a `key`, which tells parallel ones apart.
        value: The attribute with the links' values, in a format that has no names for them.
    """

    links: Items
    nodes: Items = field(default_factory=Items)
    directed: bool = False
    keyed: bool = False
    value: str | None = None


def parse_node_link(name: str, text: str) -> Parsed:
    """Parse the JSON of NetworkX and D3."""
    top = parse_json(name, text)
    if not isinstance(top, dict) or ("edges" in top) == ("links" in top):
        raise InputError(f"{name} is not node-link JSON, which has one list of edges or links")

    def items(key: str) -> Items:
        listed = top.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
            raise InputError(f"{name}: {key!r} must be a list of objects")
        return Items(listed, lambda at: f"{name}, {key}[{at}]")

    links, nodes = items("edges" if "edges" in top else "links"), items("nodes")
    for at, node in enumerate(nodes.rows):
        node.setdefault("id", at)
    directed = read_directed(name, top.get("directed"))
    return Parsed(links, nodes, directed, bool(top.get("multigraph")))


def parse_gml(name: str, text: str) -> Parsed:
    """Parse GML: keys and values, where a value in brackets holds more of them."""
    graphs = [body for _, key, body in _gml_pairs(name, text) if key == "graph"]
    if len(graphs) != 1 or not isinstance(graphs[0], list):
        raise InputError(f"{name} must hold exactly one graph [ ... ]; it has {len(graphs)}")

    def items(tag: str) -> Items:
        found = [(place, body) for place, key, body in graphs[0] if key.lower() == tag]
        rows = [_gml_attributes(body) for _, body in found]
        return Items(
            [_gml_attributes(row.pop("graphics", None)) | row for row in rows],
            lambda at: found[at][0],
        )

    top = {key.lower(): value for key, value in _gml_attributes(graphs[0]).items()}
    directed = read_directed(name, top.get("directed"))
    return Parsed(items("edge"), items("node"), directed, bool(top.get("multigraph")))


def _gml_attributes(body: Any) -> dict[str, Any]:
    pairs = body if isinstance(body, list) else []
    return {
        key: value for _, key, value in pairs if key == "graphics" or not isinstance(value, list)
    }


def _gml_pairs(name: str, text: str) -> list[tuple[str, str, Any]]:
    levels: list[list[tuple[str, str, Any]]] = [[]]
    key, line, seen = None, 1, 0
    for match in _GML_TOKEN.finditer(text):
        line, seen = line + text.count("\n", seen, match.start()), match.start()
        token, place = match[0], f"{name}, line {line}"
        if token.startswith("#"):
            continue
        if key is None and token == "]" and len(levels) > 1:
            levels.pop()
        elif key is None and token[0].isidentifier():
            key = token
        elif key is None or token in ("]", '"'):
            needed = "a key" if key is None else f"a value for {key}"
            raise InputError(f"{place}: GML needs {needed} here, not {token[:40]!r}")
        elif token == "[":
            levels.append([])
            levels[-2].append((place, key, levels[-1]))
            key = None
        else:
            levels[-1].append((place, key, _gml_value(token)))
            key = None
    if key is not None or len(levels) > 1:
        raise InputError(f"{name}, line {line}: the file ends before its last ]; is it cut short?")
    return levels[0]


def _gml_value(token: str) -> Any:
    if token.startswith('"'):
        return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), token[1:-1])
    return int(token) if re.fullmatch(r"[+-]?\d{1,30}", token) else token


def parse_graphml(name: str, text: str) -> Parsed:
    """Parse GraphML, with the defaults that its keys declare."""
    from xml.etree import ElementTree

    if "<!ENTITY" in text:
        raise InputError(f"{name} declares an XML entity, which could expand without limit")
    with as_input_error(f"{name} is not valid XML"):
        root = ElementTree.fromstring(text.lstrip())
    if len(graphs := root.findall("{*}graph")) != 1 or root.findall(".//{*}hyperedge"):
        raise InputError(f"{name} must be GraphML with exactly one <graph>, and no hyperedges")
    titles = {key.get("id"): key.get("attr.name", key.get("id")) for key in root.findall("{*}key")}

    def attributes(element: Any) -> dict[Any, Any]:
        entries = element.findall("{*}data")
        drawn = element.findtext("{*}data//{*}NodeLabel")  # as yEd writes names
        data = {
            titles.get(key := entry.get("key"), key): entry.text
            for entry in entries
            if not len(entry)
        }
        return ({"label": drawn} if drawn else {}) | data | dict(element.attrib)

    def items(tag: str) -> Items:
        keys = [key for key in root.findall("{*}key") if key.get("for", "all") in (tag, "all")]
        defaults = {titles[key.get("id")]: key.findtext("{*}default") for key in keys}
        rows = [attributes(element) for element in graphs[0].findall(f".//{{*}}{tag}")]
        return Items(rows, lambda at: f"{name}, <{tag}> number {at + 1}", defaults)

    links = items("edge")
    ids = [link.get("id", "") for link in links.rows]
    if keyed := all(ids) and len(set(ids)) < len(ids):  # NetworkX writes keys in place of ids.
        for link, key in zip(links.rows, ids, strict=True):
            link["key"] = _gml_value(key.lstrip('"'))
    directed = graphs[0].get("edgedefault", "").strip().lower() == "directed"
    return Parsed(links, items("node"), directed, keyed)


def parse_edge_list(name: str, text: str) -> Parsed:
    """Parse lines of `u v`, `u v weight` or `u v {'key': value}`, as NetworkX writes them."""
    numbered = enumerate(map(str.strip, io.StringIO(text)), 1)
    lines = [*islice(((at, line) for at, line in numbered if line[:1] not in "#%"), MAX_LINKS + 1)]
    check_size(name, len(lines), MAX_LINKS, "links")
    cuts = (cut for cut, shape in _CUTS.items() if all(shape.match(line) for _, line in lines))
    cut = next(cuts, r"\s+")
    links: list[dict[Any, Any]] = []
    for at, line in lines:
        words = [*re.split(cut, line, maxsplit=2), ""]
        data: Any = None
        if len(words) > 2 and words[2].startswith("{"):
            check_size(f"{name}, line {at},", len(words[2]), MAX_ATTRIBUTES, "characters")
            with as_input_error(f"{name}, line {at}: the attributes are no Python dict"):
                data = ast.literal_eval(words[2])
        elif len(words) > 2 and len(weight := words[2].partition("#")[0].split()) < 2:
            data = dict(zip(["weight"], weight, strict=False))
        elif len(words) > 2 and not links and {word.lower() for word in words[:2]} in _END_NAMES:
            data = {"weight": words[2]}  # A header's title for the values may have several words.
        if not isinstance(data, dict):
            raise InputError(
                f"{name}, line {at}: {line[:60]!r} is not two nodes and a weight; for other "
                "layouts, use a .csv file with a header"
            )
        links.append(data | {"source": words[0], "target": words[1].partition(" #")[0]})
    if _has_header(name, links):
        title = links.pop(0).get("weight", "weight")
        links = [{title: link.get("weight")} | link for link in links]
        del lines[0]
    directed = text.lstrip().startswith(("# Directed", "% asym"))  # as SNAP and KONECT say it
    for link in links if text.lstrip().startswith("% bip") else ():  # Each side counts from 1.
        link |= {"source": f"left {link['source']}", "target": f"right {link['target']}"}
    return Parsed(Items(links, lambda at: f"{name}, line {lines[at][0]}"), directed=directed)


def parse_dimacs(name: str, text: str) -> Parsed:
    """Parse DIMACS: `p sp NODES LINKS`, then arcs as `a u v 1.5` or edges as `e u v`."""
    if not (sizes := re.search(r"(?m)^ *p\s+\w+\s+(\d{1,18})\s+(\d{1,18})", text)):
        raise InputError(f"{name} is not DIMACS, which has a line such as 'p sp 3 2'")
    check_size(name, int(sizes[1]), MAX_LINKS, "nodes")
    bare, arcs = re.subn(r"(?m)^[ \t]*a[ \t]+", "", re.sub(r"(?m)^[ \t]*[cpn]\b", "#", text))
    links = parse_edge_list(name, re.sub(r"(?m)^[ \t]*e[ \t]+", "", bare)).links
    # Some files of edges count each of them twice.
    if int(sizes[2]) not in (len(links.rows), len(links.rows) * (1 if arcs else 2)):
        raise InputError(f"{name} announces {sizes[2]} links, but has {len(links.rows)}")
    nodes = Items([{"id": str(node + 1)} for node in range(int(sizes[1]))])
    value = "weight" if any("weight" in link for link in links.rows) else None
    return Parsed(links, nodes, directed=arcs > 0, value=value)


def parse_matrix_market(name: str, text: str) -> Parsed:
    """Parse Matrix Market. Nodes count from 1, on two sides if the matrix is not square."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    data = f"{text.strip()}\n".encode()
    with as_input_error(f"{name} is not a sound Matrix Market file"):
        height, width, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        check_size(name, max(height, width, entries), MAX_LINKS, "nodes or links")
        matrix = coo_array(mmread(io.BytesIO(data)))
    sides = ("", "") if height == width else ("left ", "right ")
    tails = [f"{sides[0]}{node + 1}" for node in range(height)]
    heads = [f"{sides[1]}{node + 1}" for node in range(width)]
    cells = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    links = [
        {"source": tails[u], "target": heads[v]} | ({} if field == "pattern" else {"weight": value})
        for u, v, value in cells
        if u >= v or symmetry != "symmetric"
    ]
    return Parsed(
        Items(links, lambda at: f"{name}, entry {at + 1}"),
        Items([{"id": node} for node in dict.fromkeys([*tails, *heads])]),
        directed=symmetry != "symmetric" and height == width,
        value=None if field == "pattern" else "weight",
    )


def _has_header(name: str, links: list[dict[Any, Any]]) -> bool:
    """Whether an edge list's first line names its columns. If that is in doubt, warn."""
    first = [links[0]["source"].lower(), links[0]["target"].lower()] if links else []
    if not is_text(first) or ("weight" in links[0] and not is_text([links[0]["weight"]])):
        return False
    later = {link[end].lower() for link in links[1:] for end in ("source", "target")}
    plain, lone = {*first} in _END_NAMES, later and later.isdisjoint(first)
    above_numbers = later and all(map(str.isdecimal, later))
    named = plain or _LIKE_END_NAMES.fullmatch(" ".join(first))
    if named and ("weight" in links[0] or above_numbers or (plain and lone)):
        return True
    if plain or above_numbers:
        shown = f"{links[0]['source']} {links[0]['target']}"
        message = f"{name}: {shown!r} is read as a link; if it is a header, put # before it"
        warnings.warn(message, DataWarning, stacklevel=4)
    return False


def read_directed(place: str, value: Any) -> bool:
    """Return what a file's `directed` says."""
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "false", "0", "no", "none"):
        raise InputError(f"{place}: directed must be true, false, 1 or 0; got {value!r}")
    return word in ("true", "1", "yes")
