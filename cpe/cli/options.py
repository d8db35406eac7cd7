"""The options that several commands share, and their translation to the library's arguments."""

from __future__ import annotations

import argparse
import csv
import inspect
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, NoReturn

from cpe.core.errors import InputError
from cpe.core.extras import require
from cpe.spaces.registry import available_spaces, space_factory
from cpe.studies.settings import SETTINGS, goal_of

Options = argparse.Namespace
_OF_A_SPACE = "space argument "


class Parser(argparse.ArgumentParser):
    """A parser with short errors, which takes -1e-3 for a number and no option by its prefix."""

    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"cpe: error: {message}; see {self.prog} --help\n")


class ByMetric(argparse.Action):
    """Gathers the mappings of an option that is given once for each metric."""

    def __call__(self, parser: Any, options: Options, value: Any, flag: Any = None) -> None:
        earlier = getattr(options, self.dest)
        if earlier is not None and isinstance(earlier, dict) != isinstance(value, dict):
            parser.error(f"give {flag} either once, or once for each metric as METRIC=...")
        setattr(options, self.dest, (earlier or {}) | value if isinstance(value, dict) else value)


def by_metric(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Return an argument type that also takes METRIC=TEXT, and then gives a mapping."""
    one = explained(parse)

    @wraps(parse, updated=())
    def convert(text: str) -> Any:
        metric, equals, rest = text.rpartition("=")
        return {metric: one(rest)} if equals else one(text)

    return convert


def add_command(
    commands: Any, name: str, action: Callable[[Options], int | None], example: str, **more: Any
) -> argparse.ArgumentParser:
    """Add a command, whose help is the docstring of its action."""
    text = re.sub(r"\n +", "\n", action.__doc__ or "").strip()
    summary = text.partition("\n")[0].rstrip(".")
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary[:1].lower() + summary[1:],
        description=text,
        epilog=f"example:\n  {example}",
        **more,
    )
    parser.add_argument("--json", action="store_true", help="print JSON with the Python names")
    parser.set_defaults(action=action, parser=parser)
    return parser


def add_table_options(parser: argparse.ArgumentParser, value: bool) -> Any:
    """Add the options for reading a table, with --value or without."""
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add_columns = partial(add, type=comma_separated, metavar="COLUMNS")
    add_columns("--arms", help="the label columns, such as source,target")
    either = group.add_mutually_exclusive_group().add_argument
    if value:
        either("--value", metavar="NAME", help="the column or attribute of values; a,b for metrics")
    either("--wide", action="store_true", help="a row for each case, and a column for each arm")
    add_columns("--case", help="the column that names each row's case")
    add_columns("--by", help="split the rows: the arms are GROUP,ARM")
    add("--symmetric", action="store_true", help="take u,v and v,u as one arm")
    where: dict[str, Any] = {"type": _pair, "action": "append", "metavar": "COLUMN=VALUE"}
    add("--where", help="keep only such rows; repeat it for more columns or values", **where)
    add("--records", metavar="NAME", help="the dotted name of the list of records in JSON")
    add_columns("--header", help="the names, if the file has no header")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark: '.' or ','")
    add("--encoding", metavar="NAME", help="if it is neither Unicode nor Windows-1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    return group


def add_problem_options(parser: argparse.ArgumentParser, value: bool) -> None:
    """Add FILE, and the options that make a space of it."""
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="+" if value else "*",
        help="tables, a graph, a model, or bundled data: flights_4x11, zoo_geant2012, TataNld",
    )
    add = add_table_options(parser, value).add_argument
    add("--format", metavar="NAME", help="table, matrix, gml, graphml, json, edgelist, mtx, dimacs")
    add("--node-label", metavar="NAME", help="the attribute that names a graph's nodes, or id")
    add("--directed", dest="one_way", action="store_true", default=None, help="links lead one way")
    add = parser.add_argument_group("the space").add_argument
    add("--space", metavar="NAME", help="one that cpe spaces lists; an MPS or LP file needs none")
    lowest = "look for the lowest total, not the highest"
    add("--minimize", action=argparse.BooleanOptionalAction, help=lowest)
    add("--weights", metavar="COLUMN", help="a factor for each arm's mean, or one number for all")
    add("--offsets", metavar="COLUMN", help="a known term for each arm, or one number for all")
    add("--arm-table", metavar="TABLE", help="read the columns by arm from here, and not from FILE")
    each: dict[str, Any] = {"action": "append", "default": []}
    add("--set", type=_setting, metavar="NAME=JSON", help="any other argument of the space", **each)
    add(
        "--per-arm", type=_pair, metavar="NAME=COLUMN", help="an argument by arm, from FILE", **each
    )
    add("--at-most", type=_limit, metavar="COLUMN=X", help="cap the column's total", **each)
    add("--at-least", type=_limit, metavar="COLUMN=X", help="and the reverse", **each)


def add_space_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each argument of a registered space, unless its name is taken."""
    users: dict[str, list[str]] = {}
    switches = set()
    for space in available_spaces():
        for name, parameter in list(inspect.signature(space_factory(space)).parameters.items())[1:]:
            users.setdefault(name, []).append(space)
            if "bool" in f"{parameter.annotation} {type(parameter.default)}":
                switches.add(name)
    add = parser.add_argument_group("arguments of the spaces (see cpe spaces)").add_argument
    for name, spaces in users.items():
        kind: dict[str, Any] = {"action": "store_true"} if name in switches else {"metavar": "X"}
        flag, used_by = f"--{name.replace('_', '-')}", f"for {', '.join(spaces)}".replace("%", "%%")
        with suppress(argparse.ArgumentError):
            add(flag, dest=_OF_A_SPACE + name, default=None, help=used_by, **kind)


def space_arguments(options: Options) -> dict[str, Any]:
    """Return the arguments that the options give the space. The name of a node stays text."""
    factory = space_factory(options.space)
    given = {
        name.removeprefix(_OF_A_SPACE): value
        for name, value in vars(options).items()
        if name.startswith(_OF_A_SPACE) and value is not None
    }
    for name in given.keys() - set(getattr(factory, "node_arguments", ())):
        with suppress(TypeError, ValueError, RecursionError):
            given[name] = json.loads(given[name])
    if options.one_way and "directed" in inspect.signature(factory).parameters:
        given["directed"] = True
    return given | dict(options.set)


def add_search_options(parser: argparse.ArgumentParser, stored: bool = False) -> None:
    """Add the settings of a search, and of a `stored` study."""
    add = parser.add_argument_group("the search").add_argument
    for name, each in SETTINGS.items():
        if each.option and (stored or each.scope != "study"):
            metavar, text, parse, several = each.option
            kind: dict[str, Any] = {"type": explained(parse), "help": text}
            if several:
                text += f"; or METRIC={metavar} for each metric"
                kind = {"type": by_metric(parse), "action": ByMetric, "help": text}
            flag = f"--{name.replace('_', '-')}"
            add(flag, default=each.default, metavar=metavar, **kind)
    add("--costs", metavar="COLUMN", help="the column of FILE with the price of a pull")
    add = parser.add_argument_group("shared cases").add_argument
    add("--cases", metavar="TABLE", help="the cases that the arms answer; seeds for 0, 1, 2, ...")
    add("--case-column", metavar="NAME", default="case", help="its column of cases (case)")
    add("--case-group", metavar="NAME", help="its column that matches the arms' first part")
    add("--sample", action="store_true", help="the cases are a random sample of a population")
    add(
        "--repeatable",
        action=argparse.BooleanOptionalAction,
        help="whether an arm always gives the same value on a case (found out by a few repeats)",
    )


def add_plot_option(parser: argparse.ArgumentParser) -> None:
    """Add --plot."""
    parser.add_argument("--plot", type=_image, metavar="IMAGE", help="also draw: .png, .svg, .pdf")


def add_concern_option(parser: argparse.ArgumentParser) -> None:
    """Add --fail-on-concern and --gate."""
    text = "exit with 8 if the answer is no, and with 6 if it is not certified"
    parser.add_argument("--gate", action="store_true", help=text)
    text = "exit with 7 if the data contradict an assumption"
    parser.add_argument("--fail-on-concern", action="store_true", help=text)


def search_settings(options: Options) -> dict[str, Any]:
    """Return the arguments of `Study` and `explore`, but for those that come from files."""
    given = {
        name: getattr(options, name)
        for name, each in SETTINGS.items()
        if each.option and hasattr(options, name)
    }
    if options.noise is None and goal_of(given) == "confidence":
        raise InputError(
            "a guarantee needs --noise: bounded:LOW:HIGH for a known range, gaussian:SIGMA for a "
            "known spread, or estimated for neither (the guarantee is then approximate). For the "
            "best answer with no guarantee, give --budget alone"
        )
    return given | {"minimize": options.minimize}


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """Return an argument type for finite numbers above 0."""

    def convert(text: str) -> float:
        try:
            if 0 < (number := kind(text)) < math.inf:
                return number
        except ValueError:
            pass
        noun = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"needs a {noun} above 0, not {text!r}")

    return convert


def explained(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Return an argument type that shows the message of an `InputError`."""

    @wraps(parse, updated=())
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _image(path: str) -> str:
    if not path.lower().endswith((".png", ".svg", ".pdf")):
        raise argparse.ArgumentTypeError(f"needs a .png, .svg or .pdf file, not {path!r}")
    require("matplotlib.figure", "plot")  # Before the work, not after it.
    return path


def comma_separated(text: str) -> list[str]:
    """Return names that have commas between. One that holds a comma goes in double quotes."""
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("needs column names, with commas between")
    return [name.strip() for name in next(csv.reader([" ".join(text.splitlines())]))]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"needs a name, = and a value, not {text!r}")
    return name, value


def _limit(text: str) -> tuple[str, float]:
    column, _, number = text.rpartition("=")
    with suppress(ValueError):
        if column and math.isfinite(bound := float(number)):
            return column, bound
    raise argparse.ArgumentTypeError(
        f"needs a column, = and a number, as in price=30; not {text!r}"
    )


def _setting(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError) as error:
        if value.lstrip().startswith(("[", "{", '"')):
            raise argparse.ArgumentTypeError(f"{name} is not valid JSON: {error}") from None
        return name, value
