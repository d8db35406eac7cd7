"""The commands that work on a study's file. Each opens it, takes one step, and exits."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce, wraps
from operator import or_
from pathlib import Path
from typing import Any

from cpe import plot
from cpe.cli import options as shared
from cpe.cli.importing import read_history
from cpe.cli.loading import ProblemFile
from cpe.cli.options import Options, add_command, positive
from cpe.cli.output import NOT_DONE, show_result
from cpe.cli.program import Program
from cpe.cli.questions import add_question_options, named_arms
from cpe.cli.values import as_word, feedback_of, request_words, told_value
from cpe.core.errors import InputError, MeasurementError, StorageError
from cpe.core.labels import name_some
from cpe.core.reports import json_ready
from cpe.studies.run.loop import MOST_RETRIES
from cpe.studies.study import Study

_LOST = "failed", "timeout"
_NEW_ONE = "the new one, or METRIC=X for each metric of a front"
_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def add_commands(commands: Any) -> None:
    """Add `study` and its steps."""
    summary = "take real measurements, kept in one file"
    group = commands.add_parser("study", help=summary, description=f"{summary.capitalize()}.")
    steps = group.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(name: str, action: Any, example: str = "", **more: Any) -> Any:
        action = action if action is _new else _on_open_study(action)
        parser = add_command(steps, name, action, f"cpe study {name} links.cpe {example}", **more)
        parser.add_argument("study", metavar="STUDY", help="the study's file")
        return parser

    example = (
        "links.csv --space spanning_tree --minimize \\\n    --noise bounded:0:250 --tolerance 5"
    )
    parser = step("new", _new, example, usage="%(prog)s STUDY [FILE] --space NAME [options]")
    shared.add_problem_options(parser, value=False)
    shared.add_search_options(parser, stored=True)
    add_question_options(parser)
    add = parser.add_argument
    add("--resume", action="store_true", help="accept a STUDY that has the same settings")
    shared.add_space_arguments(parser)

    add = step("ask", _ask, "-n 10").add_argument
    add("-n", type=positive(int), default=1, help="the most requests to hand out (1)")
    add("--pending", action="store_true", help="list the unanswered requests instead")
    add("--arm", action="append", help="only this arm, its parts with commas between; repeatable")

    add = step("tell", _tell, "1 12.5 2 timeout 3 failed").add_argument
    add("answers", nargs="+", metavar="ID VALUE", help="the pairs, or - to read them from stdin")

    parser = step("status", _status, "--check")
    parser.add_argument("--check", action="store_true", help=f"exit with {NOT_DONE} unless done")
    shared.add_plot_option(parser)
    shared.add_concern_option(parser)

    usage = "%(prog)s STUDY [options] -- PROGRAM [ARGUMENT ...]"
    parser = step("run", _run, "--timeout 2 --seconds 600 -- ./probe", usage=usage)
    shared.add_concern_option(parser)
    add = parser.add_argument
    add("--pulls", type=positive(int), metavar="N", help="stop after this many measurements")
    add("--seconds", type=positive(float), metavar="S", help="begin none after this time")
    add("--timeout", type=positive(float), metavar="S", help="the time allowed to one call")
    add("--jobs", type=positive(int), default=1, metavar="N", help="calls at a time (1)")
    add("--retries", type=int, default=2, metavar="N", help="further tries of a failed call (2)")
    add("--failures", metavar="KIND", help="first do what the step failures does")

    add = step("failures", _failures, "unrelated").add_argument
    add("failures", metavar="KIND", help="unknown, unrelated or worst")

    add = step("budget", _budget, "20000").add_argument
    add("budget", type=float, metavar="BUDGET", help="the new total")

    add = step("tolerance", _tolerance, "10").add_argument
    add("tolerance", nargs="+", type=shared.by_metric(float), metavar="TOLERANCE", help=_NEW_ONE)

    add = step("correct", _correct, "17 12.5").add_argument
    add("id", metavar="ID", help="the request")
    add("value", metavar="VALUE", help="its right value")

    add = step("drop", _drop, "NL,BE").add_argument
    add("arms", nargs="+", metavar="ARM", help="an arm, its parts with commas between")

    parser = step("import", _import, "old.csv --arms source,target --value ms")
    parser.add_argument("file", metavar="TABLE", nargs="+", help="one earlier measurement a row")
    parser.add_argument("--again", action="store_true", help="even if it equals an earlier import")
    parser.add_argument(
        "--random", action="store_true", help="its cases or decisions were picked at random"
    )
    for name, text in (("counts", "trials, if VALUE has successes"), ("deviations", "deviations")):
        parser.add_argument(f"--{name}", metavar="COLUMN", help=f"one row an arm: its {text}")
    shared.add_table_options(parser, value=True)

    add = step("export", _export, "values.csv").add_argument
    add("file", metavar="TABLE", help="a .csv, .tsv or .xlsx file")
    add("--overwrite", action="store_true", help="replace TABLE if it exists")

    add = step("report", _report, "links.html").add_argument
    add("file", metavar="PAGE", help="an .html file")
    add("--overwrite", action="store_true", help="replace PAGE if it exists")


def _new(options: Options) -> None:
    """Create a study of the arms in FILE. It never overwrites one."""
    settings, file = shared.search_settings(options), ProblemFile(options)
    settings |= file.settings()
    with Study(file.space, path=options.study, resume=options.resume, **settings) as study:
        _confirm(options, study, f"{options.study} is a study of {len(file.space.arms):,} arms.")


def _ask(study: Study, options: Options) -> None:
    """Hand out requests.

    Each line has an id and the arm's parts, then any case, with tabs between. For a whole
    decision it has each arm's parts. There is no line when the study is done, or when all
    of a round is handed out.
    """
    arms = None if options.arm is None else named_arms(study.space.arms, options.arm)
    requests = study.pending(arms=arms) if options.pending else study.ask(options.n, arms=arms)
    if options.json:
        fields = [feedback_of(study).fields(each) for each in requests]
        print(json.dumps(json_ready(fields), ensure_ascii=False))
        return
    for request in requests:
        parts = request_words(study, request)
        print(request.id, *(word.translate(_ONE_LINE) for word in parts), sep="\t")


def _tell(study: Study, options: Options) -> None:
    """Record the values of requests: all of them, or on an error none.

    A VALUE is a number; or "failed" or "timeout", if the value is lost; or "worst",
    which counts as the worse end of the range.
    With --feedback decision, it is one number for each arm, with colons between. With
    several metrics, it is a JSON object, or as in score=1,usd=0.2.
    """
    given = options.answers
    if given == ["-"]:
        given = sys.stdin.buffer.read().decode("utf-8-sig", "replace").split()
    if len(given) % 2:
        raise InputError(f"ids and values come in pairs, but {given[-1]!r} is left over")
    answers = [(_id(id), word) for id, word in zip(given[::2], given[1::2], strict=True)]
    told = [(id, word) for id, word in answers if word not in _LOST]
    failed = [id for id, word in answers if word in _LOST]
    study.tell_many([id for id, _ in told], _values(study, told), failed=failed)
    _confirm(options, study, None)


def _status(study: Study, options: Options) -> int:
    """Show the answer so far, and what is guaranteed."""
    result = study.result()
    code = show_result(options, result)
    return NOT_DONE if options.check and result.status == "running" else code


def _run(study: Study, options: Options) -> int:
    """Measure by calling a program, until the study is done or a limit is reached.

    The program gets the words that ask prints as its last arguments, with no shell, and
    prints the value as its last line: a number, or a JSON object of metrics. A call that runs past
    --timeout is killed. Its value is lost, as is that of a call that fails. Several runs may share
    a study.
    """
    program = Program(options.program, options.timeout, study)
    if options.failures:
        study.set_failures(options.failures)
    limits, retries = (options.pulls, options.seconds), min(options.retries, MOST_RETRIES)
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            executor = pool if options.jobs > 1 else None
            result = study.run(program, *limits, executor=executor, retries=retries)
        except MeasurementError as error:
            way_on = (
                "To go on past such failures: --failures unrelated, or --failures worst. To go "
                f"on without an arm: cpe study drop {options.study} ARM"
            )
            if isinstance(error.__cause__, OSError):
                way_on = "A script needs a first line such as #!/bin/sh, and Unix line ends."
            raise MeasurementError(f"{error}. {way_on}", error.arm) from None
        finally:
            program.stop()
            _print_unwritten(study, options)
    return show_result(options, result)


def _print_unwritten(study: Study, options: Options) -> None:
    """Show the values that no disk could take, since they would end with this process."""
    pairs = [
        f"{id} {shlex.quote(as_word(value))}"
        for values in study._session.spill.in_memory.values()
        for id, value in values.items()
    ]
    if pairs:
        command = f"cpe study tell {shlex.quote(options.study)} {' '.join(pairs)}"
        print(f"cpe: some values could not be written. Keep them by: {command}", file=sys.stderr)


def _budget(study: Study, options: Options) -> None:
    """Raise the total budget, so that a study that has spent it can go on."""
    study.raise_budget(options.budget)
    _confirm(options, study, f"The budget is now {options.budget:,.15g}.")


def _import(study: Study, options: Options) -> None:
    """Add earlier measurements, which cost no budget.

    By default the columns are those that export writes. Values that the study has
    already are skipped, so a log that has grown can be imported again.
    """
    history, arms = read_history(study, options)
    imported = study.add_history(history, again=options.again, random=options.random)
    whose = "" if arms is None else f" of {arms:,} arms"
    _confirm(options, study, f"Imported {imported:,} values{whose}.")


def _tolerance(study: Study, options: Options) -> None:
    """Aim at another tolerance. One that the answer already meets certifies it at once."""
    tolerance, *more = options.tolerance
    if more and not all(isinstance(each, dict) for each in options.tolerance):
        raise InputError("give one tolerance, or METRIC=X for each metric")
    study.set_tolerance(tolerance := reduce(or_, more, tolerance))
    shown = as_word(tolerance) if more else f"{tolerance:.15g}"
    _confirm(options, study, f"The tolerance is now {shown}.")


def _failures(study: Study, options: Options) -> None:
    """Say what lost values may have been, the earlier ones too."""
    study.set_failures(options.failures)
    _confirm(options, study, f"Failures now count as {options.failures}.")


def _correct(study: Study, options: Options) -> None:
    """Replace a value that was written down wrongly."""
    id = _id(options.id)
    study.correct(id, *_values(study, [(id, options.value)]))
    _confirm(options, study, f"Request {id} now has the value {options.value}.")


def _drop(study: Study, options: Options) -> None:
    """Go on without some arms, such as one whose program always fails."""
    study.drop(arms := named_arms(study.space.arms, options.arms))
    _confirm(options, study, f"Dropped {name_some(arms)}.")


def _report(study: Study, options: Options) -> None:
    """Write one HTML page that explains the answer, to hand to a colleague."""
    target = Path(options.file)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the page's name must end in .html; got {options.file}")
    if target.exists() and not options.overwrite:
        raise InputError(f"{target} exists already; choose another name, or give --overwrite")
    target.write_text(plot.page(study), encoding="utf-8")
    _confirm(options, study, f"Wrote {options.file}.")


def _export(study: Study, options: Options) -> None:
    """Write every measurement to a table."""
    study.export(options.file, overwrite=options.overwrite)
    _confirm(options, study, f"Wrote {options.file}.")


def _on_open_study(action: Callable[[Study, Options], Any]) -> Callable[[Options], Any]:
    @wraps(action)
    def run(options: Options) -> Any:
        if not Path(options.study).exists():
            raise StorageError(f"there is no study {options.study}; cpe study new creates one")
        with Study.open(options.study) as study:
            return action(study, options)

    return run


def _confirm(options: Options, study: Study, sentence: str | None) -> None:
    if options.json:
        print(study.result().to_json())
    elif sentence:
        print(sentence)


def _id(word: str) -> int:
    if not (word.isdecimal() and len(word) < 19):
        raise InputError(f"a request's id is the whole number that ask printed; got {word!r}")
    return int(word)


def _values(study: Study, told: list[tuple[int, str]]) -> list[Any]:
    """Return the value of each word, after looking up the requests whose arms it depends on."""
    by_arm = not feedback_of(study).single_value
    wanted = {id for id, word in told if word == "worst" or by_arm}
    subjects: dict[int | None, Any] = {}
    subjects.update((each.id, each.arm) for each in (study.pending() if wanted else ()))
    if wanted - subjects.keys():
        subjects |= {id: subject for id, subject, _ in study.measurements() if id in wanted}
    return [told_value(study, id, subjects.get(id), word) for id, word in told]
