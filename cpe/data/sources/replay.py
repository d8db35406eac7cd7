"""Draws from a log of values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from cpe.core.arguments import as_numbers, listed
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms, ByArm
from cpe.data.sources.base import Source


class Replay(Source):
    """Resamples logged values with replacement, so each arm's true mean is that of its log.

    Args:
        values: Each arm's logged values, by label. A space may use only some of the arms.
        seed: Makes the draws repeatable. The `seed` of a study takes its place.
        skipped: How many empty values were left out when the log was read.

    Examples:
        >>> log = Replay({"a": [1, 2, 3], "b": [True, False]})
        >>> log.means
        {'a': 2.0, 'b': 0.5}
    """

    def __init__(
        self, values: Mapping[Any, Iterable[Any]], seed: int | None = None, *, skipped: int = 0
    ) -> None:
        if not hasattr(values, "items"):
            raise InputError(
                f"Replay needs a mapping of arms to lists of values; got {type(values).__name__}"
            )
        arms = Arms(arm for arm, _ in values.items())
        logs = [_log(arm, log) for arm, log in values.items()]
        super().__init__(arms, np.array([log.mean() for log in logs]), seed)
        self.skipped = skipped
        self._sizes = np.array([len(log) for log in logs], np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._pool = np.concatenate([np.empty(0), *logs])

    @property
    def values(self) -> Mapping[Any, Floats]:
        """Each arm's logged values by label, in the order given."""
        pool = self._pool.view()
        pool.flags.writeable = False
        return MappingProxyType(
            dict(zip(self.arms, np.split(pool, self._starts[1:]), strict=False))
        )

    @property
    def counts(self) -> ByArm:
        """The number of each arm's logged values, by label."""
        return ByArm(self.arms, self._sizes)

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        picks: Ints = self._starts[arms] + (shocks * self._sizes[arms]).astype(np.int64)
        return self._pool[picks]


def _log(arm: Any, log: Any) -> Floats:
    log = listed(arm, log)
    numbers = as_numbers(log)
    if not len(numbers):
        raise InputError(f"arm {arm!r} has no values; give it some, or leave it out")
    if not np.isfinite(numbers).all():
        value = log[int(np.argmin(np.isfinite(numbers)))]
        shown = value.item() if isinstance(value, np.generic) else value
        raise InputError(f"arm {arm!r} has the value {shown!r}; give finite numbers only")
    return numbers
