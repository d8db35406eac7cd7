"""Finished values that the store could not take, because it was locked or its disk was full."""

from __future__ import annotations

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

_ON_DISK = (
    "The study's file cannot be written, so finished values wait in {1} ({0:,} in all). Keep "
    "that folder beside the file: the next use of the study takes them in."
)


class Spill:
    """They wait in a folder beside the study, one file for each run, or else in memory.

    A value is a number, a dict by metric, or a list with one for each arm of a decision.

    Attributes:
        in_memory: The values by request of each run for which no file could be written.
    """

    def __init__(self, study: Path | None) -> None:
        self._folder = study and study.with_name(f"{study.name}-waiting")
        self.in_memory: dict[str, dict[int, Any]] = {}

    def put(self, run: str, values: dict[int, Any]) -> bool:
        """Keep a run's values, and return whether they would outlast this process."""
        self.in_memory[run] = values
        if self._folder is None:
            return False
        draft = self._folder / run
        try:
            self._folder.mkdir(exist_ok=True)
            with draft.open("w", encoding="utf-8") as file:
                json.dump({"requests": list(values), "values": list(values.values())}, file)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(draft.with_suffix(".json"))
        except OSError:
            self._remove(draft)
            return False
        del self.in_memory[run]
        logging.getLogger("cpe").warning(_ON_DISK.format(len(values), self._folder))
        return True

    def waiting(self) -> dict[str, dict[int, Any]]:
        """Return each run's values."""
        found = dict(self.in_memory)
        if self._folder and os.access(self._folder, os.R_OK):
            for file in sorted(self._folder.glob("*.json")):
                with suppress(FileNotFoundError):  # Another process has just taken it in.
                    held = json.loads(file.read_text(encoding="utf-8"))
                    found[file.stem] = dict(zip(held["requests"], held["values"], strict=True))
        return found

    def clear(self, run: str) -> None:
        """Forget a run's values, once the store has them."""
        if self.in_memory.pop(run, None) is None and self._folder:
            self._remove(self._folder / f"{run}.json")

    def _remove(self, file: Path) -> None:
        with suppress(OSError):
            file.unlink(missing_ok=True)
            file.parent.rmdir()
