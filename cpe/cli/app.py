"""The entry point: it parses the arguments, and turns every ending into an exit code."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cpe.cli import demo, offline, study
from cpe.cli.options import Parser
from cpe.core.errors import (
    DataWarning,
    Error,
    InputError,
    MeasurementError,
    StorageError,
    TooLargeError,
)

_CODES = ((MeasurementError, 5), (InputError, 2), (TooLargeError, 3), (StorageError, 4))
_EXIT_CODES = """exit codes:
  0    success, whether or not the answer is certified
  1    another fault, such as a missing extra or a broken plugin
  2    bad arguments or a bad input file
  3    too large
  4    a study or an output file cannot be read or written
  5    a measurement failed or was refused
  6    the study is not done (only from study status --check), or not certified (--gate)
  7    the data contradict an assumption (not from study status without --check)
  8    the answer is no: worse than the baseline, or nothing meets the limits (--gate)
  130  stopped by Ctrl-C, SIGTERM or SIGHUP; a study keeps its values
  141  the reader of the output went away"""


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. Each sets `action`, the function that runs it."""
    parser = Parser(
        prog="cpe",
        description="Find the best matching, spanning tree, path or other feasible set from\n"
        "noisy measurements. Start with: cpe demo",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.set_defaults(action=_about, parser=parser, json=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for part in (demo, offline, study):
        part.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    try:
        with warnings.catch_warnings(), _terminate_as_interrupt():
            warnings.simplefilter("default", DataWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            code = _dispatch(list(sys.argv[1:] if argv is None else argv))
            print(end="", flush=True)
            return code
    except Error as error:
        _say(f"error: {error}")
        return next((code for kind, code in _CODES if isinstance(error, kind)), 1)
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        _drop_output()
        return 141
    except OSError as error:
        _drop_output()
        _say(f"error: {error}")
        return 4
    except MemoryError:
        _say("error: out of memory; try a smaller problem")
        return 3


def _dispatch(words: list[str]) -> int:
    program: list[str] = []
    runs = words[:2] == ["study", "run"]
    # argparse would drop a second "--", and that one belongs to the user's program.
    if runs and "--" in words:
        words, program = words[: words.index("--")], words[words.index("--") + 1 :]
    try:
        options, unknown = build_parser().parse_known_args(words)
        if unknown:
            hint = "; put -- before the program" if runs and not program else ""
            options.parser.error(f"unknown arguments: {' '.join(unknown)}{hint}")
    except SystemExit as stop:
        return int(stop.code or 0)
    options.program = program
    if isinstance(sys.stdout, io.TextIOWrapper):
        unicode = options.json or sys.stdout.encoding == "ascii"
        sys.stdout.reconfigure(encoding="utf-8" if unicode else None, errors="backslashreplace")
    return options.action(options) or 0


def _about(options: argparse.Namespace) -> int:
    if not options.version:
        options.parser.print_help(sys.stderr)
        return 2
    from importlib.metadata import version

    print(f"cpe {version('cpe-bandits')}")
    return 0


def _say(message: str) -> None:
    print(f"cpe: {message}", file=sys.stderr)


def _drop_output() -> None:
    """Keep Python from complaining, as it exits, of output that cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    def interrupt(_: int, frame: Any) -> None:
        handler = signal.getsignal(signal.SIGINT)  # A study's own waits for a write to end.
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # A hang-up that is ignored, as under nohup, stays so.
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
