"""Finished values that a locked file could not take. They wait in a folder beside it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.studies.engine import answers, handout
from cpe.studies.engine.leases import Holder
from cpe.studies.engine.requests import labels_of
from cpe.studies.storage.protocol import Store


class Parking:
    """One file for each run that ended with such values. The next write takes them in."""

    def __init__(self, study: Path) -> None:
        self.folder = study.with_name(f"{study.name}-waiting")

    def files(self) -> list[Path]:
        """Return the files that wait."""
        return sorted(self.folder.glob("*.json")) if os.access(self.folder, os.R_OK) else []

    def put(self, holder: Holder, ids: Ints, given: Any) -> None:
        """Keep values. A decision's are a mapping, which must be in the order of its arms."""
        values = [list(each.values()) if isinstance(each, dict) else each for each in given]
        self.folder.mkdir(exist_ok=True)
        draft = self.folder / holder.run
        with draft.open("w", encoding="utf-8") as file:
            json.dump({"requests": ids.tolist(), "values": values}, file, default=float)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(draft.with_suffix(".json"))

    def take_in(self, store: Store, files: list[Path]) -> None:
        """Record the values of runs that the study still waits for, while writing."""
        runs = {lease.holder.run for lease in store.leases.items if lease.holder}
        for file in files:
            if file.stem not in runs:  # It is in already, or of an earlier study of this name.
                continue
            with suppress(FileNotFoundError):  # Another process has just taken it in.
                parked = json.loads(file.read_text(encoding="utf-8"))
                ids = np.array(parked["requests"], np.int64)
                answers.take_values(store, ids, list(_answers(store, ids, parked["values"])))

    def clear(self, files: list[Path]) -> None:
        """Remove files that have been taken in."""
        for file in files:
            with suppress(OSError):
                file.unlink()
                self.folder.rmdir()


def _answers(store: Store, ids: Ints, values: list[Any]) -> Iterator[Any]:
    for target, value in zip(handout.resolve(store, ids).targets.tolist(), values, strict=True):
        parts = isinstance(value, list)
        yield dict(zip(labels_of(store.engine, target), value, strict=True)) if parts else value
