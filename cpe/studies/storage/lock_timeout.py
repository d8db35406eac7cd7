"""How a run that is ending tells a store to stop waiting for another process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cpe.core.errors import StorageError

_HURRIED: ContextVar[Callable[[], bool]] = ContextVar("hurried", default=lambda: False)


class LockedError(StorageError):
    """Another process held the study's file, and the caller was in a hurry."""


@contextmanager
def hurried_once(condition: Callable[[], bool]) -> Iterator[None]:
    """In the block, a long wait for a lock raises `LockedError` once `condition` holds."""
    token = _HURRIED.set(condition)
    try:
        yield
    finally:
        _HURRIED.reset(token)


def hurried() -> bool:
    """Return whether the caller would rather not wait."""
    return _HURRIED.get()()
