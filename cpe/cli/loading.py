"""From a file and the options to a space and the settings of a search."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from cpe.cli.options import Options, comma_separated, space_arguments
from cpe.cli.questions import question_of
from cpe.core.errors import Error, InputError
from cpe.core.labels import Arms, Spellings, as_label, name_some, reversed_edge, words
from cpe.data.datasets import NAMES, dataset_path
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions
from cpe.data.graphs import Graph, graph_format, read_graph
from cpe.data.sources import Replay, Source
from cpe.data.tables import arms_of, read_table, unwrapped
from cpe.spaces.base import DecisionSpace
from cpe.spaces.registry import DERIVED_SPACES, make_space, space_factory
from cpe.studies.cases import Cases
from cpe.studies.feedback import cases_of
from cpe.studies.feedback.columns import arm_columns

_NUMBER = re.compile(r"(?!\d+$)[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
"""Digits alone may name a column, such as that of a year."""

_MODEL = re.compile(r".*\.(mps|lp)(\.gz)?", re.IGNORECASE)


def match_labels(labels: Iterable[Any], arms: Iterable[Any], symmetric: bool) -> dict[Any, Any]:
    """Return a file's label for each arm that is spelt like one."""
    spellings, found = Spellings(labels), {}
    for arm in arms:
        turned = reversed_edge(words(arm))
        if alike := spellings.find(arm) or (symmetric and spellings.find(turned)):
            found[arm] = alike[0]
    return found


def read_options(options: Options) -> dict[str, Any]:
    """Return the `ReadOptions` that the command line gives."""
    where: dict[str, list[str]] = {}
    for column, value in options.where or ():
        where.setdefault(column, []).append(value)
    names = ("header", "decimal", "encoding", "sheet", "records")
    return {name: getattr(options, name) for name in names} | {"where": where}


def files_of(options: Options) -> Any:
    """Return the command's one file, or the list of them, or None."""
    return options.file if len(options.file) > 1 else next(iter(options.file), None)


def value_names(text: str | None) -> list[str]:
    """Return the columns that --value names."""
    if text is None:
        return []
    return comma_separated(text) if "," in text and text.strip(", ") else [text]


def read_log(path: Any, columns: Any, value: str | None, options: Options) -> Replay:
    """Read a table as the options describe it. A wide one has its own columns, and no value."""
    shape = {name: getattr(options, name) for name in ("wide", "case", "by", "symmetric")}
    if options.wide:
        columns, value = options.arms, None
    log: Replay = read_table(path, columns, value, **shape, **read_options(options))
    return log


def file_arguments(
    name: str, given: Mapping[str, Any], read_arms: Callable[[], list[Any]] | None, graph: Any
) -> dict[str, Any]:
    """Return the arguments for `make_space`: what was given, and what a file can add to that.

    A factory steers this by two optional attributes, which `DecisionSpace` describes. Its
    `from_arms` turns the file's arms into its first argument. Its `node_arguments` are looked
    up among the graph's nodes by their spelling, as is any argument that is text.

    Args:
        name: The registered space.
        given: Arguments from the user, which win over the file's.
        read_arms: Returns the file's arms, and is only called if they are needed. None says
            that there is no file.
        graph: The file's `cpe.Graph`, or None. Its `nodes` and `directed` go to a factory that
            takes arguments of those names.
    """
    factory, arguments = space_factory(name), dict(given)
    takes = list(inspect.signature(factory).parameters)
    if graph is not None:
        nodes = Spellings(graph.nodes)
        for key, value in given.items():
            if isinstance(value, str) or key in getattr(factory, "node_arguments", ()):
                arguments[key] = next(iter(nodes.find(as_label(value))), value)
        carried = {key: getattr(graph, key) for key in ("nodes", "directed") if key in takes}
        arguments = carried | arguments
    if takes and takes[0] not in arguments:
        from_arms = None if name in DERIVED_SPACES else getattr(factory, "from_arms", list)
        if read_arms is None or from_arms is None:
            or_file = "a FILE with the arms, or " if from_arms else ""
            raise InputError(f"space {name!r} needs {or_file}--set {takes[0]}=...")
        arguments[takes[0]] = from_arms(read_arms())
    return arguments


class ProblemFile:
    """The FILE of a command, read as far as the command needs it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.metrics = value_names(getattr(options, "value", None))
        self._value = next(iter(self.metrics), None)
        self._columns = options.arms or ["source", "target"]
        self._path = files_of(options)
        self._logs: dict[str | None, Replay] = {}
        if self._path in NAMES and not Path(self._path).exists():
            self._path = dataset_path(self._path)
        self.is_model = bool(_MODEL.fullmatch(str(self._path)))
        if self.is_model:
            if options.space not in (None, "mip") or self.metrics:
                raise InputError(
                    f"{self._path} is a model, which takes no other --space or --value"
                )
            options.space, options.set = "mip", [("model", self._path), *options.set]
            self._path = None
        elif options.space is None:
            raise InputError("--space is required, with a name that cpe spaces lists")

    @cached_property
    def graph(self) -> Graph | None:
        """The graph, unless the file is a table."""
        options, kind = self._options, graph_format(self._path)
        columns = options.wide or options.case or self._columns != ["source", "target"]
        if options.records or (kind == "json" and columns):  # JSON holds tables too.
            kind = "table"
        if self._path is None or (options.format or kind) == "table":
            return None
        if options.wide or options.case or options.by:
            raise InputError(f"--wide, --case and --by are for tables, and {self._path} is a graph")
        return self._read_graph(self._value)

    @cached_property
    def space(self) -> DecisionSpace:
        """The space. The file's arms are its first argument, unless --set gives that."""
        options = self._options
        given = {name: dict(self._column(column).means) for name, column in options.per_arm}
        read_arms = None if self._path is None else self._arms
        given = file_arguments(
            options.space, given | space_arguments(options), read_arms, self.graph
        )
        try:
            space = make_space(options.space, **given)
        except Error:
            raise
        except (TypeError, ValueError, LookupError) as error:  # A plugin may not check its input.
            raise InputError(
                f"space {options.space!r} cannot use its arguments: {error}"
            ) from error
        for side, limits in (("at_most", options.at_most), ("at_least", options.at_least)):
            for column, bound in limits:
                space = space.subject_to(self._by_arm(column, space.arms), **{side: bound})
        return space

    def objective(self) -> dict[str, Any]:
        """Return the arguments `weights` and `offsets`: each is one number, or a column."""
        given = {"weights": self._options.weights, "offsets": self._options.offsets}
        return {
            name: float(word) if _NUMBER.fullmatch(word) else self._by_arm(word, self.space.arms)
            for name, word in given.items()
            if word
        }

    def settings(self, table: Source | None = None) -> dict[str, Any]:
        """Return the arguments of a search that come from files. A `table` may bring cases."""
        options, arms = self._options, self.space.arms
        costs = self._by_arm(options.costs, arms) if options.costs else None
        objective, noise = options.objective, options.noise
        if len(self.metrics) > 1 and not isinstance(noise, dict):
            noise = dict.fromkeys(self.metrics, noise)
        metrics = noise if isinstance(noise, dict) else self.metrics
        if objective and metrics and objective not in metrics:
            objective = self._by_arm(objective, arms)
        asked = {"objective": objective, "limits": options.limits, "noise": noise}
        asked["question"] = question_of(options, arms)
        return {"costs": costs, "cases": _cases(options, arms, table), **asked, **self.objective()}

    def replay(self, column: str | None) -> Replay:
        """Return a column's values for exactly the space's arms: `Scores`, if cases are named."""
        log = self._log(column)
        return log.renamed(self._names(log, column, self.space.arms))

    def _names(self, log: Replay, column: str | None, arms: Arms) -> dict[Any, Any]:
        """Return each arm's label in a log."""
        names = match_labels(log.arms, arms, self._options.symmetric)
        if lacking := [arm for arm in arms if arm not in names]:
            raise InputError(f"the file has no {column or 'value'!r} for {name_some(lacking)}")
        return names

    def _by_arm(self, column: str, arms: Arms) -> dict[Any, float]:
        log = self._column(column, arms)
        return {arm: log.means[name] for arm, name in self._names(log, column, arms).items()}

    def _column(self, column: str, arms: Arms | None = None) -> Replay:
        """Return a column that describes the arms, from --arm-table or else from FILE."""
        options = self._options
        if options.arm_table is None:
            return self._log(column)
        own = options.arms and not options.wide and [*(options.by or ()), *options.arms]
        columns = own or arm_columns(arms or Arms(self._arms()))
        log: Replay = read_table(options.arm_table, columns, column, symmetric=options.symmetric)
        return log

    def _log(self, column: str | None) -> Replay:
        if self._path is None:
            raise InputError(f"the column {column!r} needs a FILE to be read from")
        if self._options.wide and column is not None:
            raise InputError(f"a wide table has no column {column!r} by arm; give --arm-table")
        if column not in self._logs:
            if self.graph is None:
                self._logs[column] = read_log(self._path, self._columns, column, self._options)
            else:
                values = (self.graph if column == self._value else self._read_graph(column)).values
                self._logs[column] = Replay({edge: [at] for edge, at in (values or {}).items()})
        return self._logs[column]

    def _read_graph(self, value: str | None) -> Graph:
        options = self._options
        given = read_options(options) | {"node_label": options.node_label, "format": options.format}
        return read_graph(self._path, value, directed=options.one_way, **given)

    def _arms(self) -> list[Any]:
        if self.graph is not None:
            return list(self.graph.edges)
        if self._value is not None or self._options.wide:
            return list(self._log(self._value).arms)
        names = [*(self._options.by or ()), *self._columns]
        table = Columns(self._path, names, ReadOptions(**read_options(self._options)))
        return unwrapped(arms_of(table, table.named, self._options.symmetric)[0])


def _cases(options: Options, arms: Arms, table: Source | None) -> Cases | None:
    if options.cases == "seeds" and not Path("seeds").is_file():
        return Cases.seeds()
    flags = options.sample, options.repeatable
    if options.cases is None:
        if (own := cases_of(None, options.feedback, table)) is not None:
            return Cases(own.items, *flags)
        if options.sample or options.case_group or options.repeatable is not None:
            raise InputError(
                "--sample, --repeatable and --case-group describe cases; name their file by --cases"
            )
        return None
    names = [name for name in (options.case_group, options.case_column) if name]
    columns = Columns(options.cases, names, ReadOptions())
    labels = columns.labels(columns.named, alike=False)[0]
    if not options.case_group:
        return Cases(unwrapped(labels), *flags)
    groups: dict[str, list[Any]] = {}
    for group, case in labels:
        groups.setdefault(group, []).append(case)
    lists = {arm: groups[words(arm)[0]] for arm in arms if words(arm)[0] in groups}
    return Cases(lists, *flags)
