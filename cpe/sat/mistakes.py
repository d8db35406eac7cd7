"""Clear errors for the usual mistakes in the CP-SAT constraints that users write.

OR-Tools refuses a float, but truncates any other number, such as a `Decimal`, wherever its native
code wants an integer. No trace of that is left in the model. So while constraints are being added,
its native methods are wrapped in a check of their arguments, and then they are put back.
"""

from __future__ import annotations

import inspect
import math
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np

from cpe.core.errors import InputError

# How OR-Tools words its refusal of a float, or of a division.
_REFUSED = re.compile(
    r"Float|floating point|convert 'float|integer values|Invoked with.*\d\.\d|calling //"
)
_WHOLE_NUMBERS = (
    "CP-SAT takes only integers, but a constraint has {}; "
    "multiply it through and use int(), or use subject_to or a mip space, which take any number"
)

_WRAPPING = threading.Lock()
_CALLS: set[object] = set()  # those in any thread that need the methods wrapped
_CHECKING = ContextVar("checking", default=False)


def add_constraints(
    constrain: Callable[[Any, Any], object], model: Any, chosen: Mapping[Any, Any]
) -> None:
    """Call `constrain(model, chosen)`, and refuse fractions and constraints that it returns."""
    from ortools.sat.python.cp_model import BoundedLinearExpression

    try:
        with _refusing_fractions():
            returned = constrain(model, dict(chosen))
    except (TypeError, ValueError, NotImplementedError) as error:
        if _REFUSED.search(str(error)):
            cause = "a fractional or float coefficient or bound"
            raise InputError(_WHOLE_NUMBERS.format(cause)) from error
        raise
    items = returned if isinstance(returned, list | tuple) else [returned]
    if any(isinstance(item, BoundedLinearExpression) for item in items):
        raise InputError(
            "a constraint was returned, which has no effect; call model.add(...) on it"
        )


@contextmanager
def _refusing_fractions() -> Iterator[None]:
    call, token = object(), _CHECKING.set(True)
    try:
        with _WRAPPING:
            _CALLS.add(call)
            for owner, name, _, checked in _native_methods():
                setattr(owner, name, checked)
        yield
    finally:
        _CHECKING.reset(token)
        with _WRAPPING:
            _CALLS.discard(call)
            if not _CALLS:
                for owner, name, native, _ in _native_methods():
                    setattr(owner, name, native)


@cache
def _native_methods() -> list[tuple[type, str, Any, Any]]:
    """Return each method that may take a number: its class, its name, itself and a checked one."""
    from ortools.sat.python.cp_model import Domain
    from ortools.sat.python.cp_model_helper import CpBaseModel, LinearExpr, SumArray

    def checked(method: Any) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            if _CHECKING.get():
                arguments = tuple(map(_untruncated, arguments))
                options = {name: _untruncated(value) for name, value in options.items()}
            # A sum's `+` works in place if its reference count says that nothing else holds it. A
            # second tuple gives the count of a native call. With a lower one, `+` would change a
            # named sum; with a higher one, a long sum would nest and overflow the stack.
            return method(*iter(arguments), **options)

        return call

    methods = []
    for owner in (LinearExpr, SumArray, Domain, CpBaseModel):
        for name, native in vars(owner).items():
            if inspect.isbuiltin(method := getattr(native, "__func__", None)):
                static = isinstance(native, staticmethod)
                wrapped = staticmethod(checked(method)) if static else checked(method)
                methods.append((owner, name, native, wrapped))
    return methods


def _untruncated(value: Any) -> Any:
    """Return an argument, unless OR-Tools would truncate a number in it."""
    if isinstance(value, int | float | str | bytes):
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        _untruncated(value[()])
    elif isinstance(value, Iterator):
        return list(map(_untruncated, value))
    elif isinstance(value, Collection):
        for item in value:
            _untruncated(item)
    elif hasattr(value, "__float__") and not (math.isfinite(value) and value == int(value)):
        raise InputError(_WHOLE_NUMBERS.format(f"the number {value}"))
    return value
