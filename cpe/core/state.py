"""Saving an object's state as plain data, and restoring it.

A dataclass saves all its fields, except those marked `Unsaved[...]`. Any other class saves the
attributes that it marks `Saved[...]`. The names are part of the file format, and a test holds them.
A keyword-only field whose default is None is left out while it is None, so adding one needs no
migration.

A class whose fields would waste space can define the static methods `packed` and `unpacked`,
which convert its plain data to the stored form and back.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

T = TypeVar("T")

Saved: TypeAlias = Annotated[T, "saved"]
"""An attribute that is part of the state of a class that is no dataclass."""

Unsaved: TypeAlias = Annotated[T, "unsaved"]
"""A dataclass field that follows from the settings. `restore` leaves it as it is."""


class Stateful:
    """A base for classes that are saved as objects, even if they mark nothing as `Saved`."""


@cache
def saved_fields(kind: type) -> dict[str, Any]:
    """Return the name and the type of each part of a class's state."""
    if not any(getattr(base, "__annotations__", None) for base in kind.__mro__):
        return {}
    hints = get_type_hints(kind, include_extras=True)
    marks = {name: getattr(hint, "__metadata__", ()) for name, hint in hints.items()}
    if dataclasses.is_dataclass(kind):
        names = [each.name for each in dataclasses.fields(kind)]
    else:
        names = list(getattr(kind, "_fields", ()))
    return {
        name: get_args(hint)[0] if marks[name] else hint
        for name, hint in hints.items()
        if "saved" in marks[name] or (name in names and "unsaved" not in marks[name])
    }


@cache
def _optional_fields(kind: type) -> frozenset[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return frozenset(each.name for each in fields if each.kw_only and each.default is None)


def snapshot(value: Any) -> Any:
    """Return `value` as arrays, numbers, strings, None, tuples and dicts. Arrays are not copied."""
    if isinstance(value, np.generic):
        return value.item()
    if _has_state(value):
        state = {name: snapshot(getattr(value, name)) for name in saved_fields(value.__class__)}
        for name in _optional_fields(value.__class__):
            if name in state and state[name] is None:
                del state[name]
        return value.packed(state) if hasattr(value, "packed") else state
    if isinstance(value, tuple | list):
        return tuple(map(snapshot, value))
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    return value


def restore(target: T | type[T], state: Mapping[str, Any]) -> T:
    """Return the object that `snapshot` described, or raise `ValueError` if the names differ.

    Args:
        target: A dataclass or named tuple to build, or an object that supplies what is not
            saved. An object is updated in place, unless it is frozen. So are those that it holds.
        state: The snapshot.
    """
    kind: Any = target if isinstance(target, type) else type(target)
    fields = saved_fields(kind)
    if hasattr(kind, "unpacked"):
        state = kind.unpacked(state)
    state = {**dict.fromkeys(_optional_fields(kind) & fields.keys()), **state}
    if state.keys() != fields.keys():
        names = ", ".join(sorted(state.keys() ^ fields.keys()))
        raise ValueError(f"the stored state of {kind.__name__} does not match it in: {names}")
    values = {
        name: _restored(hint, state[name], None if target is kind else getattr(target, name, None))
        for name, hint in fields.items()
    }
    restored: Any = target
    if target is kind or isinstance(target, tuple):
        restored = kind(**values)
    elif dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore[union-attr]
        restored = dataclasses.replace(restored, **values)
    else:
        vars(target).update(values)
    return restored  # type: ignore[no-any-return]


def _has_state(value: Any) -> bool:
    return isinstance(value, Stateful) or bool(saved_fields(value.__class__))


def _restored(hint: Any, state: Any, present: Any) -> Any:
    """Return one value of the type `hint`, in place of the value `present`."""
    origin, parts = get_origin(hint), get_args(hint)
    if state is None:
        return None
    if _has_state(present):
        return restore(present, state)
    if origin in (Union, UnionType):
        options = [part for part in parts if part is not NoneType]
        return _restored(options[0], state, None) if len(options) == 1 else state
    if origin is tuple and Ellipsis not in parts:
        return tuple(_restored(part, item, None) for part, item in zip(parts, state, strict=True))
    if origin in (tuple, list):
        return origin(_restored(parts[0], item, None) for item in state)
    if origin is dict:
        return {key: _restored(parts[1], item, None) for key, item in state.items()}
    if origin is None and isinstance(hint, type) and saved_fields(hint):
        return restore(hint, state)
    return state
