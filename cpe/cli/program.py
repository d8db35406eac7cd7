"""Measuring by running the user's program."""

from __future__ import annotations

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from cpe.cli.loading import words
from cpe.data.cells import read_numbers
from cpe.errors import InputError, MeasurementError

_TAIL = 4096


class Program:
    """A measuring function that runs a command, with no shell, and reads its last line.

    Args:
        command: The program and its own arguments. The arm's parts follow them.
        timeout: The seconds after which the program is killed, or None.
        worst_value: Gives an arm's value for a time-out.
        retries: How often to try again when the program fails or prints no number.
    """

    def __init__(
        self,
        command: Sequence[str],
        timeout: float | None,
        worst_value: Callable[[Any], float],
        retries: int,
    ) -> None:
        if not command:
            raise InputError("name the program after --, as in: cpe study run a.cpe -- ./probe")
        if shutil.which(command[0]) is None:
            raise InputError(
                f"the program {command[0]!r} is missing or not executable; give its path, and "
                "its arguments as separate words"
            )
        if retries < 0:
            raise InputError(f"--retries must be at least 0; got {retries}")
        self._command = command
        self._timeout = timeout
        self._worst_value = worst_value
        self._retries = retries
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False
        self._lock = threading.Lock()

    def __call__(self, arm: Any) -> float:
        for _ in range(self._retries):
            with suppress(MeasurementError):
                return self._measure(arm)
        return self._measure(arm)

    def stop(self) -> None:
        """Kill the calls that are under way, and begin no other."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill(process)

    def _measure(self, arm: Any) -> float:
        # A file, unlike a pipe, cannot be held open by a child that the program leaves behind.
        with tempfile.TemporaryFile() as output:
            code = self._wait([*self._command, *map(_argument, words(arm))], output)
            if code is None:
                return self._worst_value(arm)
            output.seek(max(output.seek(0, os.SEEK_END) - _TAIL, 0))
            lines = output.read().decode("utf-8-sig", "replace").strip().splitlines() or [""]
        if code:
            ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
            raise MeasurementError(f"{self._command[0]} {ending}", arm)
        with suppress(InputError):
            if not math.isnan(value := read_numbers(lines[-1:], str)[0]):
                return float(value)
        raise MeasurementError(
            f"the last line from {self._command[0]} must be one number; got {lines[-1][:60]!r}", arm
        )

    def _wait(self, command: list[str], output: Any) -> int | None:
        """Run the command, and return its exit code, or None after a time-out."""
        with self._lock:
            if self._stopped:
                raise MeasurementError("the run was stopped")
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, start_new_session=True
            )
            self._running.add(process)
        try:
            return process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with self._lock:
                _kill(process)
                self._running.discard(process)
            process.wait()


def _argument(word: str) -> str:
    """Return a word that reaches the program as UTF-8, even from an ASCII locale."""
    return os.fsdecode(word.encode()) if sys.getfilesystemencoding() == "ascii" else word


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a program that is still running, together with its children."""
    if process.returncode is None:
        with suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
