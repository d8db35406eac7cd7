"""What dispatch needs of the place where a study is kept."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import StorageError
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Leases, Retry
from cpe.studies.engine.rows import Rows


class ReadOnlyError(StorageError):
    """The study's file can be read, but not written."""


def new_identity() -> int:
    """Return a random positive number of up to 63 bits."""
    return int.from_bytes(os.urandom(8)) >> 1 or 1


class Store(ABC):
    """All methods but `close` are called inside a transaction.

    Attributes:
        engine: The study's state. It is current inside a transaction.
        leases: Who holds which requests of the open round.
        path: The file, if there is one.
        identity: Tells this study's values from those of others, wherever they are carried.
    """

    engine: Engine
    leases: Leases
    path: Path | None = None
    identity: int

    @abstractmethod
    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        """Bring `engine` up to date, and keep what happens to it in the block."""

    @abstractmethod
    def append(self, rows: Rows) -> None:
        """Keep new values."""

    @abstractmethod
    def overwrite(self, row: Rows) -> None:
        """Replace the value of one request."""

    @abstractmethod
    def told(self, requests: Ints) -> Rows:
        """Return the rows of those of the requests whose value is known, in any order."""

    @abstractmethod
    def answered(self, pull: int) -> list[int]:
        """Return the requests of a reissued pull that have a value, the earliest first."""

    @abstractmethod
    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        """Return a mapping that holds those of the requests that `add_retries` was given."""

    @abstractmethod
    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        """Keep requests that were reissued, and their reissues."""

    @abstractmethod
    def stored(self) -> int:
        """Return the number of measurements."""

    @abstractmethod
    def rows(self, start: int, stop: int) -> Rows:
        """Return a slice of them, in order of arrival."""

    @property
    def has_all_values(self) -> bool:
        """Whether `recount` is possible."""
        return True

    @abstractmethod
    def recount(self) -> None:
        """Build the engine anew from the values, after its learner was told to restart."""

    def advance(self) -> None:
        """Go to the next round."""
        first = self.engine.open_round.plan
        try:
            self.engine.advance()
        finally:
            if self.engine.open_round.plan is not first:
                self.leases.clear()

    def preview(self) -> None:
        """Go to the next round without keeping that, for a reader who may not write."""
        Store.advance(self)

    def sweep(self, draw: Callable[[int, Ints], Floats], most: float) -> int:
        """Fill the next block from a simulation, if it can be done whole. Return its pulls."""
        rows = self.engine.sweep(draw, self.leases.cursor, most)
        if rows is None:
            return 0
        self.append(rows)
        self.leases.cursor += rows.size
        return rows.size

    @abstractmethod
    def close(self) -> None:
        """Let go of what the store holds open."""
