"""The commands that work on a study's file. Each opens it, takes one step, and exits."""

from __future__ import annotations

import json
import math
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cpe.cli import options as shared
from cpe.cli.loading import ProblemFile, read_log, relabelled, words
from cpe.cli.options import Options, add_command, positive
from cpe.cli.output import show_result
from cpe.cli.program import Program
from cpe.data.cells import read_numbers
from cpe.errors import DataWarning, InputError, StorageError
from cpe.labels import name_some
from cpe.reports import plain
from cpe.studies.storage.exporting import arm_columns
from cpe.studies.study import Study

NOT_DONE = 6
_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def add_commands(commands: Any) -> None:
    """Add `study` and its steps."""
    summary = "take real measurements, kept in one file"
    group = commands.add_parser("study", help=summary, description=f"{summary.capitalize()}.")
    steps = group.add_subparsers(title="steps", metavar="STEP", required=True)

    def step(name: str, action: Any, example: str = "", **more: Any) -> Any:
        parser = add_command(steps, name, action, f"cpe study {name} links.cpe {example}", **more)
        parser.add_argument("study", metavar="STUDY", help="the study's file")
        return parser

    example = (
        "links.csv --space spanning_tree --minimize \\\n    --noise bounded:0:250 --tolerance 5"
    )
    parser = step("new", _new, example, usage="%(prog)s STUDY [FILE] --space NAME [options]")
    shared.add_problem_options(parser, value=False)
    shared.add_search_options(parser)
    add = parser.add_argument
    add("--expire-after", type=float, metavar="SECONDS", help="then reissue an open request")
    add("--resume", action="store_true", help="accept a STUDY that has the same settings")

    add = step("ask", _ask, "-n 10").add_argument
    add("-n", type=positive(int), default=1, help="the most requests to hand out (1)")
    add("--pending", action="store_true", help="list the unanswered requests instead")

    add = step("tell", _tell, "1 12.5 2 timeout 3 failed").add_argument
    add("answers", nargs="+", metavar="ID VALUE", help="the pairs, or - to read them from stdin")

    parser = step("status", _status, "--check")
    parser.add_argument("--check", action="store_true", help=f"exit with {NOT_DONE} unless done")
    shared.add_plot_option(parser)

    usage = "%(prog)s STUDY [options] -- PROGRAM [ARGUMENT ...]"
    add = step("run", _run, "--timeout 2 --seconds 600 -- ./probe", usage=usage).add_argument
    add("--pulls", type=positive(int), metavar="N", help="stop after this many measurements")
    add("--seconds", type=positive(float), metavar="S", help="begin none after this time")
    add("--timeout", type=positive(float), metavar="S", help="the time allowed to one call")
    add("--jobs", type=positive(int), default=1, metavar="N", help="calls at a time (1)")
    add("--retries", type=int, default=2, metavar="N", help="further tries of a failed call (2)")

    add = step("budget", _budget, "20000").add_argument
    add("budget", type=float, metavar="BUDGET", help="the new total")

    parser = step("import", _import, "old.csv --arms source,target --value ms")
    parser.add_argument("file", metavar="TABLE", help="one earlier measurement a row")
    parser.add_argument("--again", action="store_true", help="even if it equals an earlier import")
    shared.add_table_options(parser, value=False)

    add = step("export", _export, "values.csv").add_argument
    add("file", metavar="TABLE", help="a .csv, .tsv or .xlsx file")
    add("--overwrite", action="store_true", help="replace TABLE if it exists")


def _new(options: Options) -> None:
    """Create a study of the arms in FILE. It never overwrites one."""
    settings, file = shared.search_settings(options), ProblemFile(options)
    settings |= {"resume": options.resume, "expire_after": options.expire_after}
    with Study(file.space, costs=file.costs(), path=options.study, **settings) as study:
        _confirm(options, study, f"{options.study} is a study of {len(file.space.arms):,} arms.")


def _ask(options: Options) -> None:
    """Hand out requests.

    Each line has an id and the arm's parts, with tabs between. There is none when the
    study is done, or when all of a round is handed out.
    """
    with _open(options) as study:
        requests = study.pending() if options.pending else study.ask(options.n)
    if options.json:
        print(json.dumps(plain([request._asdict() for request in requests]), ensure_ascii=False))
        return
    for request in requests:
        print(request.id, *(word.translate(_ONE_LINE) for word in words(request.arm)), sep="\t")


def _tell(options: Options) -> None:
    """Record the values of requests: all of them, or on an error none.

    A VALUE is a number; or "timeout", which counts as the worst value; or "failed",
    which has the request reissued and is only for a failure unrelated to the value.
    """
    given = options.answers
    if given == ["-"]:
        given = sys.stdin.buffer.read().decode("utf-8-sig", "replace").split()
    if len(given) % 2:
        raise InputError(f"ids and values come in pairs, but {given[-1]!r} is left over")
    answers = [(_id(id), word) for id, word in zip(given[::2], given[1::2], strict=True)]
    told = [(id, word) for id, word in answers if word != "failed"]
    with _open(options) as study:
        study.tell_many([id for id, _ in told], [_value(study, *answer) for answer in told])
        for id, word in answers:
            if word == "failed":
                study.fail(id)
        _confirm(options, study, None)


def _status(options: Options) -> int:
    """Show the answer so far, and what is guaranteed."""
    with _open(options) as study:
        result = study.result()
    show_result(options, result)
    return NOT_DONE if options.check and result.status == "running" else 0


def _run(options: Options) -> None:
    """Measure by calling a program, until the study is done or a limit is reached.

    The program gets the arm's parts as its last arguments, with no shell, and prints
    the value as its last line. A call that runs past --timeout is killed and counts as
    the worst value, which needs bounded noise. Several runs may share a study.
    """
    with _open(options) as study:
        program = Program(options.program, options.timeout, study.worst_value, options.retries)
        if options.timeout and study.space.arms:
            study.worst_value(study.space.arms[0])  # Refuse now, not at the first time-out.
        with ThreadPoolExecutor(options.jobs) as pool:
            try:
                executor = pool if options.jobs > 1 else None
                result = study.run(program, options.pulls, options.seconds, executor=executor)
            finally:
                program.stop()
    show_result(options, result)


def _budget(options: Options) -> None:
    """Raise the total budget, so that a study that has spent it can go on."""
    with _open(options) as study:
        study.raise_budget(options.budget)
        _confirm(options, study, f"The budget is now {options.budget:,.15g}.")


def _import(options: Options) -> None:
    """Add earlier measurements, which cost no budget.

    By default the columns are those that export writes. A repeat of an earlier import
    is skipped. Tables must not overlap: values that count twice void the guarantee.
    """
    with _open(options) as study:
        arms = study.space.arms
        columns = options.arms or arm_columns(arms)
        log = read_log(options.file, columns, options.value or "value", options)
        history = relabelled(log.values, arms, options.symmetric)
        if not history:
            raise InputError(
                f"{options.file} has the arms {name_some(log.arms)}, but the study has "
                f"{name_some(arms)}; check --arms"
            )
        imported = study.add_history(history, again=options.again)
        count = sum(map(len, history.values()))
        if left_out := sum(log.counts.values()) - count:
            message = f"{options.file}: left out {left_out:,} values of arms that the study lacks"
            warnings.warn(message, DataWarning, stacklevel=1)
        _confirm(options, study, f"Imported {imported:,} values of {len(history):,} arms.")


def _export(options: Options) -> None:
    """Write every measurement to a table."""
    with _open(options) as study:
        study.export(options.file, overwrite=options.overwrite)
        _confirm(options, study, f"Wrote {options.file}.")


def _open(options: Options) -> Study:
    if not Path(options.study).exists():
        raise StorageError(f"there is no study {options.study}; cpe study new creates one")
    return Study.open(options.study)


def _confirm(options: Options, study: Study, sentence: str | None) -> None:
    if options.json:
        print(study.result().to_json())
    elif sentence:
        print(sentence)


def _id(word: str) -> int:
    if not (word.isdecimal() and len(word) < 19):
        raise InputError(f"a request's id is the whole number that ask printed; got {word!r}")
    return int(word)


def _value(study: Study, id: int, word: str) -> float:
    if word == "timeout":
        worst = set(map(study.worst_value, study.space.arms))
        if len(worst) > 1:
            worst = {study.worst_value(arm) for open_id, arm in study.pending() if open_id == id}
        if not worst:
            raise InputError(f"request {id} is not open, so tell its worst value as a number")
        return worst.pop()
    try:
        if not math.isnan(value := read_numbers([word], str)[0]):
            return float(value)
    except InputError:
        pass
    raise InputError(f"request {id} needs a plain number, timeout or failed; got {word!r}")
