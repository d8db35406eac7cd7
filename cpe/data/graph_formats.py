"""Parsers of graph files. Each keeps the links' order, orientation and lines.

NetworkX's readers lose those, and refuse the undeclared parallel links of real files.
"""

from __future__ import annotations

import ast
import html
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cpe.errors import InputError


@dataclass(frozen=True)
class Item:
    """A node or a link as the file gives it.

    Attributes:
        place: The file and line, for messages.
        ids: A node's id, or a link's two ends. None stands for one that is missing.
        data: Its attributes.
    """

    place: str
    ids: tuple[Any, ...]
    data: dict[str, Any]


@dataclass(frozen=True)
class Parsed:
    """A file's nodes and links. `directed` is None if it mixes both kinds of link."""

    nodes: list[Item] = field(default_factory=list)
    links: list[Item] = field(default_factory=list)
    directed: bool | None = False


def parse_node_link(name: str, text: str) -> Parsed:
    """Parse the JSON of NetworkX and D3."""
    try:
        top = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} has too deep a nesting or too long a number") from None
    if not isinstance(top, dict) or ("edges" in top) == ("links" in top):
        raise InputError(f"{name} is not node-link JSON, which has one list of edges or links")

    def entries(key: str) -> Iterator[tuple[str, dict[str, Any]]]:
        listed = top.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
            raise InputError(f"{name}: {key!r} must be a list of objects")
        return ((f"{name}, {key}[{at}]", item) for at, item in enumerate(listed))

    nodes = [Item(at, (data.get("id", n),), data) for n, (at, data) in enumerate(entries("nodes"))]
    links = [_link(at, data) for at, data in entries("edges" if "edges" in top else "links")]
    return Parsed(nodes, links, _flag(name, top.get("directed")))


_GML_TOKEN = re.compile(r'#[^\n]*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')


def parse_gml(name: str, text: str) -> Parsed:
    """Parse GML: keys and values, where a value in brackets holds more of them."""
    graphs = [(at, body) for at, key, body in _gml_pairs(name, text) if key == "graph"]
    if len(graphs) != 1 or not isinstance(graphs[0][1], list):
        raise InputError(f"{name} must hold exactly one graph [ ... ]; it has {len(graphs)}")
    nodes, links, directed = [], [], False
    for place, key, body in graphs[0][1]:
        if key.lower() == "directed":
            directed = _flag(place, body)
        elif key.lower() in ("node", "edge"):
            if not isinstance(body, list):
                raise InputError(f"{place}: {key} must be followed by [ ... ]")
            data = {inner: value for _, inner, value in body if not isinstance(value, list)}
            for _, inner, value in body:
                if inner == "graphics" and isinstance(value, list):
                    data = {axis: at for _, axis, at in value if axis in ("x", "y")} | data
            if key.lower() == "node":
                nodes.append(Item(place, (data.get("id"),), data))
            else:
                links.append(_link(place, data))
    return Parsed(nodes, links, directed)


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
    root, places = _xml_tree(name, text)
    graphs = root.findall("graph")
    if len(graphs) != 1 or root.find(".//hyperedge") is not None:
        raise InputError(f"{name} must be GraphML with exactly one <graph>, and no hyperedges")
    titles = {key.get("id"): key.get("attr.name", key.get("id")) for key in root.iter("key")}

    def items(tag: str, ids: tuple[str, ...]) -> Iterator[Item]:
        defaults = {
            titles[key.get("id")]: key.findtext("default")
            for key in root.iter("key")
            if key.get("for", "all") in (tag, "all") and key.find("default") is not None
        }
        for element in graphs[0].iter(tag):
            data = dict(defaults)
            for entry in element.findall("data"):
                if len(entry) == 0:
                    data[titles.get(entry.get("key"), entry.get("key"))] = entry.text or ""
                elif (drawn := entry.find(".//NodeLabel")) is not None:  # as yEd writes names
                    data.setdefault("label", drawn.text)
            yield Item(places[element], tuple(map(element.get, ids)), data)

    usual = graphs[0].get("edgedefault", "").strip().lower() == "directed"
    kinds = {_flag(places[edge], edge.get("directed", usual)) for edge in root.iter("edge")}
    nodes, links = list(items("node", ("id",))), list(items("edge", ("source", "target")))
    return Parsed(nodes, links, any(kinds) if len(kinds) < 2 else None)


def _xml_tree(name: str, text: str) -> tuple[Any, dict[Any, str]]:
    """Return the root, with tags that have no namespace, and each element's place."""
    from xml.etree.ElementTree import TreeBuilder
    from xml.parsers import expat

    parser, builder = expat.ParserCreate(), TreeBuilder()
    places: dict[Any, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = builder.start(tag.rpartition(":")[2], attributes)
        places[element] = f"{name}, line {parser.CurrentLineNumber + skipped}"

    def refuse(*_: Any) -> None:
        raise InputError(f"{name} declares an XML entity, which could expand without limit")

    skipped = text.count("\n", 0, len(text) - len(text.lstrip()))
    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{name}, line {error.lineno + skipped}: not valid XML: {cause}") from None
    return builder.close(), places


def parse_edge_list(name: str, text: str) -> Parsed:
    """Parse lines of `u v`, `u v weight` or `u v {'key': value}`, as NetworkX writes them."""
    links = []
    for line, content in enumerate(text.split("\n"), 1):
        words, place = content.split(maxsplit=2), f"{name}, line {line}"
        if not words or words[0].startswith(("#", "%")):
            continue
        rest = words[2].strip() if len(words) > 2 else ""
        data: Any = None
        if rest.startswith("{"):
            try:
                data = ast.literal_eval(rest)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                data = None
        elif len(weight := rest.partition("#")[0].split()) < 2:
            data = {"weight": weight[0]} if weight else {}
        if len(words) < 2 or not isinstance(data, dict):
            raise InputError(
                f"{place}: {content.strip()[:60]!r} is not two nodes and a weight, apart by "
                "spaces; for other layouts, use a .csv file with a header"
            )
        links.append(Item(place, (words[0], words[1]), data))
    return Parsed(links=links)


def _link(place: str, data: dict[str, Any]) -> Item:
    return Item(place, (data.get("source"), data.get("target")), data)


def _flag(place: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "false", "0", "none"):
        raise InputError(f"{place}: directed must be true, false, 1 or 0; got {value!r}")
    return word in ("true", "1")


PARSERS: dict[str, Callable[[str, str], Parsed]] = {
    "json": parse_node_link,
    "gml": parse_gml,
    "graphml": parse_graphml,
    "xml": parse_graphml,
    "edgelist": parse_edge_list,
    "edges": parse_edge_list,
}
"""The parser for each file extension. A file with any other is a table."""
