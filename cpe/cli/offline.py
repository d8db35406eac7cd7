"""The commands that take no real measurement: spaces, complexity and replay."""

from __future__ import annotations

import inspect
import json
from functools import partial
from typing import Any

from cpe import plot
from cpe.analysis.complexities.report import complexity
from cpe.cli import options as shared
from cpe.cli.loading import ProblemFile
from cpe.cli.options import Options, add_command, positive
from cpe.cli.output import draw, show_result
from cpe.cli.questions import add_question_options
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.core.reports import format_cell
from cpe.data.joint import JointSource
from cpe.data.sources import Replay, Simulator, Source
from cpe.spaces.registry import available_spaces, space_factory
from cpe.studies.comparison.truth import Truth
from cpe.studies.exploring import explore
from cpe.studies.settings import configure

_USAGE = "%(prog)s FILE --space NAME [--arms COLUMNS] --value NAME [options]"


def add_commands(commands: Any) -> None:
    """Add this module's commands."""
    add_command(commands, "spaces", _spaces, "cpe spaces")

    example = "cpe complexity zoo_geant2012 --space spanning_tree --value km --minimize"
    parser = add_command(commands, "complexity", _complexity, example, usage=_USAGE)
    shared.add_problem_options(parser, value=True)
    shared.add_plot_option(parser)
    parser.add_argument(
        "--time-limit", type=float, default=10, metavar="SECONDS", help="then give bounds (10)"
    )
    shared.add_space_arguments(parser)

    example = (
        "cpe replay flights_4x11 --space assignment --arms carrier,dest --value on_time \\\n"
        "    --noise bounded:0:1 --tolerance 0.1 --seed 0"
    )
    parser = add_command(commands, "replay", _replay, example, usage=_USAGE)
    shared.add_problem_options(parser, value=True)
    shared.add_search_options(parser)
    add_question_options(parser)
    shared.add_plot_option(parser)
    parser.add_argument(
        "--simulate",
        type=positive(float),
        metavar="SIGMA",
        help="draw normal noise around the file's means, in place of resampling",
    )
    shared.add_concern_option(parser)
    shared.add_space_arguments(parser)


def _spaces(options: Options) -> None:
    """List the decision spaces, also those of plugins, with their arguments."""
    entries = []
    for name in available_spaces():
        factory = space_factory(name)
        arguments = [
            str(parameter.replace(annotation=parameter.empty))
            for parameter in inspect.signature(factory).parameters.values()
        ]
        summary = (inspect.getdoc(factory) or "").partition("\n")[0]
        entries.append({"name": name, "arguments": arguments, "summary": summary})
        if not options.json:
            print(f"{name}({', '.join(arguments)})\n    {summary}")
    if options.json:
        print(json.dumps(entries))


def _logs(file: ProblemFile, options: Options) -> list[Replay]:
    """Return the values of each metric."""
    if not (file.metrics or options.wide):
        other = "; give the model by --set model=PATH, beside a table" * file.is_model
        raise InputError(f"--value or --wide is required, to say where the values are{other}")
    logs = [file.replay(name) for name in file.metrics] or [file.replay(None)]
    if not options.json:
        print(f"Read {sum(logs[0].counts.values()):,} values of {len(logs[0].arms):,} arms.")
    return logs


def _complexity(options: Options) -> None:
    """Say how hard a problem is: H, Chen's H and the width.

    Each arm's mean is the mean of its rows in a table, or its value in a graph file. An MPS or
    LP file is taken with the coefficients and the direction of its own objective.
    """
    file = ProblemFile(options)
    if len(file.metrics) > 1:
        raise InputError(f"complexity takes one column as --value; got {name_some(file.metrics)}")
    if file.is_model:
        model: Any = file.space
        means = model.coefficients
        minimize = model.minimize if options.minimize is None else options.minimize
    else:
        means, minimize = _logs(file, options)[0].means, bool(options.minimize)
    report = complexity(file.space, means, minimize, options.time_limit, **file.objective())
    print(report.to_json() if options.json else report)
    if options.plot:
        draw(options.plot, partial(plot.complexities, report))


def _replay(options: Options) -> int:
    """Run a search on logged values, to see what it would find and cost.

    Each pull resamples one of the arm's rows, so the file's means are the truth. With
    --wide or --case, each pull looks up one cell of the table.
    """
    settings, file = shared.search_settings(options), ProblemFile(options)
    each = [
        Simulator.gaussian(log.means, options.simulate) if options.simulate else log
        for log in _logs(file, options)
    ]
    source: Source = (
        JointSource(dict(zip(file.metrics, each, strict=True))) if each[1:] else each[0]
    )
    settings |= file.settings(source)
    result = explore(file.space, source, **settings)
    code = show_result(options, result, file.graph and file.graph.positions)
    if options.json or result.totals is None:
        return code
    truth = Truth(checked := configure(file.space, **settings), source)
    by_file = f"By the file's {result.statistic}s"
    if result.plain:
        found, optimum = (format_cell(truth.value(one)) for one in (result.answer, truth.best))
        print(f"{by_file}, the answer totals {found} and the best decision {optimum}.")
    else:
        right = truth.keeps_promise(result._claimed, checked)
        print(f"{by_file}, the answer is {'right' if right else 'wrong'}.")
    for note in truth.notes:
        print(note)
    if result.status == "budget_spent" and result.goal == "confidence":
        options_that_help = "--tolerance" if result.exhausted else "--budget or --tolerance"
        print(f"To certify an answer, give a larger {options_that_help}.")
    return code
