"""Time limits."""

from __future__ import annotations

import math
from time import monotonic

from cpe.errors import InputError
from cpe.labels import as_number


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

    def share(self, part: float) -> Deadline:
        """Return an earlier deadline, after that part of the time that remains."""
        return Deadline(self.left * part)

    def at_least(self, seconds: float) -> Deadline:
        """Return this deadline, or a later one if the whole limit is below `seconds`."""
        return self if self.seconds >= seconds else Deadline(seconds)
