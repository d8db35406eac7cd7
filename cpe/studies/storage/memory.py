"""Where a study keeps its engine and its values: the interface, and the store in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.errors import InputError
from cpe.studies.dispatch.leases import Retry
from cpe.studies.engine.machine import Engine

ROW = np.dtype([("request", np.int64), ("arm", np.int64), ("value", float)])

_RECENT = 1 << 16
_NOT_KEPT = (
    "a study in memory keeps running statistics only; pass path= to keep every measurement, "
    "or see result().to_frame() for each arm's count and mean"
)


class Store(ABC):
    """All methods but `close` are called inside a transaction.

    Attributes:
        engine: The study's state. It is current inside a transaction.
        path: The file, if there is one.
    """

    engine: Engine
    path: Path | None = None

    @abstractmethod
    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        """Bring `engine` up to date, and keep what happens to it in the block."""

    @abstractmethod
    def append(self, requests: Ints, arms: Ints, values: Floats) -> None:
        """Keep new values. An imported one has the request 0."""

    @abstractmethod
    def told(self, requests: Ints) -> tuple[Ints, Floats]:
        """Return the arm and the value of each request, or -1 and NaN if no value is known."""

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
    def rows(self, start: int, stop: int) -> list[tuple[int | None, int, float]]:
        """Return the request, arm and value of a slice of them, in order of arrival."""

    def advance(self) -> None:
        """Go to the next round."""
        self.engine.advance()

    @abstractmethod
    def close(self) -> None:
        """Let go of what the store holds open."""


class MemoryStore(Store):
    """Keeps no measurements, but for the most recent, against which it checks a repeat."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._retries: dict[int, Retry] = {}
        self._retried: dict[int, tuple[int, float]] = {}
        self._recent = np.zeros(1, ROW)

    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        return nullcontext()

    def append(self, requests: Ints, arms: Ints, values: Floats) -> None:
        if len(self._recent) < _RECENT:
            self._recent = np.zeros(_RECENT, ROW)
        places = requests % _RECENT
        for name, column in (("request", requests), ("arm", arms), ("value", values)):
            self._recent[name][places] = column
        if self._retries:
            for request, value in zip(requests.tolist(), values.tolist(), strict=True):
                if request in self._retries:
                    self._retried[request] = self._retries[request].arm, value

    def told(self, requests: Ints) -> tuple[Ints, Floats]:
        rows = self._recent[requests % len(self._recent)]
        for at in np.flatnonzero(rows["request"] != requests).tolist():
            rows[at] = (0, *self._retried.get(int(requests[at]), (-1, np.nan)))
        return rows["arm"], rows["value"]

    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        return self._retries

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        self._retries.update(retries)

    def stored(self) -> int:
        raise InputError(_NOT_KEPT)

    def rows(self, start: int, stop: int) -> list[tuple[int | None, int, float]]:
        raise InputError(_NOT_KEPT)

    def close(self) -> None:
        pass
