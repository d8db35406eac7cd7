"""The kinds of shared store. A new one is a subclass of `SharedStore`, and one line here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cpe.studies.storage.file import FileStore
from cpe.studies.storage.protocol import SharedStore

STORES: dict[str, Callable[[Any], SharedStore]] = {"": FileStore}
"""By how their `path` begins."""


def store_at(path: Any) -> SharedStore:
    """Return the store that a user's `path` names. Nothing is opened yet."""
    return STORES[max(filter(str(path).startswith, STORES), key=len)](path)
