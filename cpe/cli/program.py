"""Measuring by running the user's program."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

from cpe.cli.values import feedback_of, read_value, request_words
from cpe.core.errors import InputError, MeasurementError
from cpe.studies.feedback import Request
from cpe.studies.study import Study

_TAIL = 1 << 16
_MOST_OUTPUT = 1 << 30
_OUTPUT_WAIT = 2.0
"""The seconds to wait for output after the program has ended."""


class Program:
    """A measuring function that runs a command, with no shell, and reads its last line.

    Args:
        command: The program and its own arguments. The arm's parts follow them, then the case.
        timeout: The seconds after which the program is killed and its value is lost, or None.
        study: The study, which knows the form of a value.
    """

    takes_names = True
    """It gets a candidate's name, and not its object."""

    def __init__(self, command: Sequence[str], timeout: float | None, study: Study) -> None:
        if not command:
            raise InputError("name the program after --, as in: cpe study run a.cpe -- ./probe")
        if shutil.which(command[0]) is None:
            raise InputError(
                f"the program {command[0]!r} is missing or not executable; give its path, and "
                "its arguments as separate words"
            )
        self._command = command
        self._timeout = timeout
        self._study = study
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False
        self._lock = threading.Lock()

    def stop(self) -> None:
        """Kill the calls that are under way, and begin no other."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill(process)

    def __call__(self, subject: Any, *case: Any) -> Any:
        study, name = self._study, self._command[0]
        parts = request_words(study, Request(0, subject, *case))
        code, output = self._wait([*self._command, *map(_argument, parts)])
        if output.too_long:
            raise MeasurementError(f"{name} printed more than {_MOST_OUTPUT:,} bytes", subject)
        if code is None:
            return None
        if code:
            ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
            raise MeasurementError(f"{name} {ending}", subject)
        line = (output.tail.decode("utf-8-sig", "replace").strip().splitlines() or [""])[-1]
        by_arm = not feedback_of(study).single_value
        value = read_value(study, subject, line.split() if by_arm else [line])
        if value is None:
            wanted = f"{len(subject)} numbers, one for each arm" if by_arm else "one number"
            wanted = "a JSON object of metrics" if feedback_of(study).metrics else wanted
            message = f"the last line from {name} must be {wanted}; got {line[:60]!r}"
            raise MeasurementError(message, subject)
        return value

    def _wait(self, command: list[str]) -> tuple[int | None, _Output]:
        """Run the command. Return its exit code, or None after a time-out, and its output."""
        with self._lock:
            if self._stopped:
                raise MeasurementError("the run was stopped")
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
            )
            self._running.add(process)
        output = _Output(process)
        try:
            output.start()
            return process.wait(self._timeout), output
        except subprocess.TimeoutExpired:
            return None, output
        finally:
            with self._lock:
                _kill(process)
                self._running.discard(process)
            process.wait()
            output.finish()


class _Output(threading.Thread):
    """Reads a program's output as it comes, and keeps only its end."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        super().__init__(daemon=True)
        self.tail, self.too_long = b"", False
        self._process = process

    def run(self) -> None:
        assert self._process.stdout is not None
        size = 0
        with self._process.stdout as pipe:
            while not self.too_long and (chunk := os.read(pipe.fileno(), _TAIL)):
                self.tail, size = (self.tail + chunk)[-_TAIL:], size + len(chunk)
                self.too_long = size > _MOST_OUTPUT
            if self.too_long:
                _kill(self._process)

    def finish(self) -> None:
        """Wait for the rest, but not for a child that has left the program's group."""
        if self.is_alive():
            self.join(_OUTPUT_WAIT)


def _argument(word: str) -> str:
    """Return a word that reaches the program as UTF-8, even from an ASCII locale."""
    return os.fsdecode(word.encode()) if sys.getfilesystemencoding() == "ascii" else word


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a program, and any children that it has left behind."""
    if process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            for each in (parent, *parent.children(recursive=True)):
                with suppress(psutil.Error):
                    each.kill()
    if sys.platform != "win32":  # Its group also holds the children whose parent has ended.
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
