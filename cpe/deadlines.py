"""Time limits, and the way by which they reach a solver deep inside a space."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import as_number

__all__ = ["Deadline", "OutOfTimeError", "check_time", "time_left"]

_END: ContextVar[float] = ContextVar("end", default=math.inf)


class OutOfTimeError(TooLargeError):
    """A solve was cut by the deadline in force. Whoever set that deadline catches this."""


def time_left() -> float:
    """Return the seconds that a solve may take, which is infinite if no deadline is in force."""
    end = _END.get()
    return end if end == math.inf else max(end - monotonic(), 0.0)


def check_time() -> None:
    """Raise `OutOfTimeError` if the deadline in force has passed."""
    if not time_left():
        raise OutOfTimeError("the time ran out during a solve")


class Deadline:
    """The moment at which work stops. A limit of None or infinity never passes."""

    def __init__(self, time_limit: float | None) -> None:
        self.seconds = math.inf if time_limit is None else as_number(time_limit)
        if not self.seconds >= 0:
            raise InputError(
                f"time_limit must be 0 or more seconds, or None for no limit; got {time_limit!r}"
            )
        self._end = monotonic() + self.seconds

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return max(self._end - monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return monotonic() >= self._end

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make this the deadline of every solve in the block, unless an earlier one is in force."""
        token = _END.set(min(self._end, _END.get()))
        try:
            yield
        finally:
            _END.reset(token)

    def share(self, part: float) -> Deadline:
        """Return an earlier deadline, after that part of the time that remains."""
        return Deadline(self.left * part)

    def at_least(self, seconds: float) -> Deadline:
        """Return this deadline, or a later one if the whole limit is below `seconds`."""
        return self if self.seconds >= seconds else Deadline(seconds)
