"""What a study needs of the place where it is kept. A store knows nothing of the engine."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from cpe.core.arrays import Ints
from cpe.core.errors import StorageError
from cpe.studies.engine.leases import Holder, Retry
from cpe.studies.engine.rows import Rows
from cpe.studies.settings import Settings

STOPS_WAITING: ContextVar[Callable[[], bool]] = ContextVar("stops_waiting", default=lambda: False)
"""A long wait for another process's lock raises `LockedError` once this condition holds."""


class LockedError(StorageError):
    """Another process held the study's file, and the caller stopped waiting for it."""


class ReadOnlyError(StorageError):
    """The study can be read, but not written."""


@contextmanager
def stop_waiting_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Set `STOPS_WAITING` for the block, as a run that is ending does."""
    token = STOPS_WAITING.set(condition)
    try:
        yield
    finally:
        STOPS_WAITING.reset(token)


def new_identity() -> int:
    """Return a random positive number of up to 63 bits."""
    return int.from_bytes(os.urandom(8)) >> 1 or 1


class Store(ABC):
    """Keeps a study's measurements, and what each reissued request stands for.

    Attributes:
        path: The file, if there is one.
        has_all_values: Whether no measurement has been forgotten.
    """

    path: Path | None = None
    has_all_values = True

    @abstractmethod
    def append(self, rows: Rows) -> None:
        """Keep new values."""

    @abstractmethod
    def overwrite(self, row: Rows) -> None:
        """Replace the value of one request."""

    @abstractmethod
    def count(self) -> int:
        """Return the number of measurements."""

    @abstractmethod
    def rows(self, start: int, stop: int) -> Rows:
        """Return a slice of them, in order of arrival."""

    @abstractmethod
    def told(self, requests: Ints) -> Rows:
        """Return the rows of those of the requests whose value is known, in any order."""

    @abstractmethod
    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        """Return a mapping that holds those of the requests that `add_retries` was given."""

    @abstractmethod
    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        """Keep requests that were reissued, and their reissues."""

    @abstractmethod
    def answered(self, pull: int | None = None) -> list[tuple[int, int]]:
        """Return the sorted pairs of pull and answered request, of one reissued pull or of all."""

    def start_run(self, holder: Holder) -> None:  # noqa: B027
        """Let others see that a run is under way, until `end_run` or the end of its process.

        It is called while writing, so that no other process sees it half done.
        """

    def end_run(self, holder: Holder) -> None:  # noqa: B027
        """Undo `start_run`."""

    def is_running(self, holder: Holder) -> bool:
        """Whether a run may still answer its requests."""
        return holder.alive

    def close(self) -> None:  # noqa: B027
        """Let go of what the store holds open."""


class SharedStore(Store):
    """A store that outlasts a process, and that several may use.

    It also keeps the rest of the study, as JSON text in tables: `settings` and `progress` by name,
    and `arms`, `decisions`, `cache` and `steps` by number. Rows and tables are only used inside
    `transaction` or `creation`.
    """

    @abstractmethod
    def creation(self) -> AbstractContextManager[bool]:
        """Make an empty study in a transaction and yield True, or yield False if there is one."""

    @abstractmethod
    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        """Show one state of the study, and keep the block's changes whole or not at all."""

    @abstractmethod
    def get(self, table: str, names: Iterable[str]) -> dict[str, str]:
        """Return the named entries, or raise `LookupError`."""

    @abstractmethod
    def since(self, table: str, number: int) -> list[str]:
        """Return the entries from a number on, in order."""

    @abstractmethod
    def put(self, table: str, entries: Mapping[Any, str]) -> None:
        """Add or replace entries."""

    @abstractmethod
    def clear(self, table: str) -> None:
        """Remove all entries."""

    @abstractmethod
    def unusable(self, cause: str) -> StorageError:
        """Return an error that names this store."""

    def upgrade(self, read_settings: Callable[[], Settings]) -> None:
        """Migrate an older format. `read_settings` works once the settings are converted."""
