"""How a run that is ending tells a store to stop waiting for another process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cpe.core.errors import StorageError

_CONDITION: ContextVar[Callable[[], bool]] = ContextVar("stop_waiting", default=lambda: False)


class LockedError(StorageError):
    """Another process held the study's file, and the caller stopped waiting for it."""


@contextmanager
def stop_waiting_when(condition: Callable[[], bool]) -> Iterator[None]:
    """In the block, a long wait for a lock raises `LockedError` once `condition` holds."""
    token = _CONDITION.set(condition)
    try:
        yield
    finally:
        _CONDITION.reset(token)


def should_stop_waiting() -> bool:
    """Return whether the condition of `stop_waiting_when` holds."""
    return _CONDITION.get()()
