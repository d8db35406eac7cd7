"""Retire the shortcuts that were written for another definition of a space.

A space is defined by one method, usually `argmax`. When a subclass or an instance replaces it,
each inherited shortcut gives way to its default. Only the replacing method itself still gets
the inherited ones, so that it can build on the space that it narrows.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from inspect import getattr_static
from typing import Any

QUERIES = (
    *("argmax", "argmax_forced", "flip_costs", "value_bounds", "simplicities", "formulate"),
    *("contains", "varying", "decisions", "split", "width", "width_bounds", "code_length"),
    *("good_decision", "may_vary", "recipe", "provides", "__contains__", "__iter__"),
)

_Method = Callable[..., Any]
_DEFINING: ContextVar[tuple[int, ...]] = ContextVar("defining", default=())


def in_effect(method: Any) -> Any:
    """Return the default that has taken a method's place, or else the method."""
    return getattr(method, "stands_for", method)


def is_abstract(cls: type, name: str) -> bool:
    """Whether `cls` lacks a usable method of that name."""
    method = getattr(cls, name, None)
    return method is None or getattr(method, "__isabstractmethod__", False)


def retire_in_class(cls: type, definer: str, defaults: type) -> bool:
    """Retire what `cls` inherits from bases with another `definer`, and say if it has any."""
    own = getattr_static(cls, definer)
    others = [
        base
        for base in cls.__bases__
        if not is_abstract(base, definer) and getattr_static(base, definer) is not own
    ]
    for name in _stale(cls, definer, defaults) if others else ():
        method = getattr_static(cls, name)
        if name not in vars(cls) and any(
            getattr_static(base, name, None) is method for base in others
        ):
            setattr(cls, name, _retired(method, getattr(defaults, name)))
    if others:
        setattr(cls, definer, _defining(own))
    return bool(others)


def retire_in_instance(space: Any, definer: str, method: _Method, defaults: type) -> None:
    """Give one space its own `definer`, and retire the shortcuts of its class."""
    own = vars(space)
    for name in _stale(type(space), definer, defaults):
        if name not in own or hasattr(own[name], "stands_for"):
            own[name] = partial(_either, space, name, getattr(defaults, name))
            own[name].stands_for = getattr(defaults, name)
    own[definer] = partial(_within, space, method)


def restore_instance(space: Any) -> None:
    """Give a space the shortcuts of its class again."""
    for name in QUERIES:
        if hasattr(vars(space).get(name), "stands_for"):
            del vars(space)[name]


def _stale(cls: type, definer: str, defaults: type) -> list[str]:
    return [
        name
        for name in QUERIES
        if name != definer and in_effect(getattr(cls, name)) is not getattr(defaults, name)
    ]


def _bound(method: Any, space: Any) -> Any:
    return method.__get__(space, type(space)) if hasattr(method, "__get__") else method


def _retired(inherited: Any, default: _Method) -> _Method:
    @wraps(default)
    def retired(self: Any, *arguments: Any, **options: Any) -> Any:
        method = inherited if id(self) in _DEFINING.get() else default
        return _bound(method, self)(*arguments, **options)

    vars(retired)["stands_for"] = default
    return retired


def _either(space: Any, name: str, default: _Method, /, *arguments: Any, **options: Any) -> Any:
    method = getattr_static(type(space), name) if id(space) in _DEFINING.get() else default
    return _bound(method, space)(*arguments, **options)


def _defining(method: Any) -> _Method:
    @wraps(method)
    def defining(self: Any, *arguments: Any, **options: Any) -> Any:
        return _within(self, _bound(method, self), *arguments, **options)

    return defining


def _within(space: Any, method: _Method, /, *arguments: Any, **options: Any) -> Any:
    token = _DEFINING.set((*_DEFINING.get(), id(space)))
    try:
        return method(*arguments, **options)
    finally:
        _DEFINING.reset(token)
