"""From a file and the options to a space, for any registered space, by its arguments' names."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from cpe.cli.options import Options
from cpe.data.cells import tidy
from cpe.data.datasets import NAMES, dataset_path
from cpe.data.formats.columns import Columns
from cpe.data.formats.layout import Layout
from cpe.data.graphs import Graph, graph_format, read_graph
from cpe.data.scores import Scores
from cpe.data.sources import Replay
from cpe.data.tables import arms_of, plain, read_table
from cpe.errors import Error, InputError
from cpe.labels import name_some
from cpe.registry import make_space, space_factory
from cpe.space import DecisionSpace

_SHORTCUTS = ("source", "target", "directed", "perfect", "k", "capacity")
_NOT_ARMS = ("decisions", "branching")


def words(arm: Any) -> tuple[str, ...]:
    """Return a label as it stands in a table's cells or a command's arguments."""
    if isinstance(arm, tuple):
        return tuple(word for part in arm for word in words(part))
    return (str(arm),)


def relabelled(values: Mapping[Any, Any], arms: Iterable[Any], symmetric: bool) -> dict[Any, Any]:
    """Return a file's values under those `arms` that are spelt like their labels."""
    by_words = {words(label): value for label, value in values.items()}
    found = {}
    for arm in arms:
        spelt = tuple(map(tidy, words(arm)))
        spellings = [spelt, (str(arm),), *[(*spelt[1::-1], *spelt[2:])] * symmetric]
        if arm in values:
            found[arm] = values[arm]
        elif known := [spelling for spelling in spellings if spelling in by_words]:
            found[arm] = by_words[known[0]]
    return found


def layout_options(options: Options) -> dict[str, Any]:
    """Return what the options say of a table's layout."""
    return {name: getattr(options, name) for name in ("header", "decimal", "encoding", "sheet")}


def read_log(path: Any, columns: Any, value: str | None, options: Options) -> Replay:
    """Read a table as the options describe it. A wide one has its own columns, and no value."""
    shape = {name: getattr(options, name) for name in ("wide", "case", "by", "symmetric")}
    if options.wide:
        columns, value = options.arms, None
    return read_table(path, columns, value, **shape, **layout_options(options))


class ProblemFile:
    """The FILE of a command, read as far as the command needs it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._value = getattr(options, "value", None)
        self._columns = options.arms or ["source", "target"]
        self._path = options.file
        self._logs: dict[str | None, Replay] = {}
        if self._path in NAMES and not Path(self._path).exists():
            self._path = dataset_path(self._path)

    @cached_property
    def graph(self) -> Graph | None:
        """The graph, unless the file is a table."""
        if self._path is None or (self._options.format or graph_format(self._path)) == "table":
            return None
        if self._options.wide or self._options.case or self._options.by:
            raise InputError(f"--wide, --case and --by are for tables, and {self._path} is a graph")
        return self._read_graph(self._value)

    @cached_property
    def space(self) -> DecisionSpace:
        """The space. The file's arms are its first argument, unless --set gives that."""
        options = self._options
        takes = list(inspect.signature(space_factory(options.space)).parameters)
        given = {
            name: value for name in _SHORTCUTS if (value := getattr(options, name)) is not None
        }
        if self.graph is not None:
            carried = {"nodes": self.graph.nodes, "directed": self.graph.directed}
            given |= {name: value for name, value in carried.items() if name in takes}
            nodes = {str(node): node for node in self.graph.nodes}
            given |= {
                end: nodes.get(given[end], given[end]) for end in {"source", "target"} & {*given}
            }
        given |= {name: dict(self._log(column).means) for name, column in options.per_arm}
        given |= dict(options.set)
        if takes and takes[0] not in given:
            given[takes[0]] = self._first_argument(takes[0])
        try:
            return make_space(options.space, **given)
        except Error:
            raise
        except (TypeError, ValueError, LookupError) as error:  # A plugin may not check its input.
            raise InputError(
                f"space {options.space!r} cannot use its arguments: {error}"
            ) from error

    def replay(self, column: str | None) -> Replay:
        """Return a column's values for exactly the space's arms: `Scores`, if cases are named."""
        arms, log, symmetric = self.space.arms, self._log(column), self._options.symmetric
        names = relabelled({arm: arm for arm in log.arms}, arms, symmetric)
        if lacking := [arm for arm in arms if arm not in names]:
            raise InputError(f"{self._path} has no {column or 'value'!r} for {name_some(lacking)}")
        if log.arms == arms:
            return log
        values = log.values
        if not isinstance(log, Scores):
            return Replay({arm: values[name] for arm, name in names.items()})
        pairs = {
            arm: zip(log.cases[name], values[name], strict=True) for arm, name in names.items()
        }
        return Scores({(arm, case): value for arm in arms for case, value in pairs[arm]})

    def costs(self) -> Mapping[Any, float] | None:
        """Return the prices that --costs names."""
        return self.replay(self._options.costs).means if self._options.costs else None

    def _log(self, column: str | None) -> Replay:
        if self._path is None:
            raise InputError(f"the column {column!r} needs a FILE to be read from")
        if self._options.wide and column is not None:
            raise InputError(f"a wide table has no column {column!r} by arm; use a long table")
        if column not in self._logs:
            if self.graph is None:
                self._logs[column] = read_log(self._path, self._columns, column, self._options)
            else:
                values = (self.graph if column == self._value else self._read_graph(column)).values
                self._logs[column] = Replay({edge: [at] for edge, at in (values or {}).items()})
        return self._logs[column]

    def _read_graph(self, value: str | None) -> Graph:
        names = ("directed", "node_label", "format", "decimal", "encoding")
        return read_graph(
            self._path, value, **{name: getattr(self._options, name) for name in names}
        )

    def _first_argument(self, name: str) -> list[Any]:
        if self._path is None or name in _NOT_ARMS:
            or_file = "" if self._path else "a FILE with the arms, or "
            raise InputError(f"space {self._options.space!r} needs {or_file}--set {name}=...")
        if self.graph is not None:
            arms = list(self.graph.edges)
        elif self._value is not None or self._options.wide:
            arms = list(self._log(self._value).arms)
        else:
            layout = Layout(**layout_options(self._options))
            table = Columns(self._path, [*(self._options.by or ()), *self._columns], layout)
            arms = plain(arms_of(table, table.named, self._options.symmetric)[0])
        if name != "groups":
            return arms
        if not isinstance(arms[0], tuple):
            raise InputError("groups need two columns in --arms: the group, and the arm within it")
        groups: dict[Any, list[Any]] = {}
        for arm in arms:
            groups.setdefault(arm[0], []).append(arm)
        return list(groups.values())
