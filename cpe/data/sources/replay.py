"""Draws from a log of values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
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

    None and NaN are lost values. They are drawn, as NaN, as often as the log has them.

    Args:
        values: Each arm's logged values, by label. A space may use only some of the arms.
        seed: Makes the draws repeatable. The `seed` of a study takes its place.
        skipped: How many further empty values the log had, which belong to none of these arms.

    Examples:
        >>> log = Replay({"a": [1, 2, 3], "b": [True, False, None]})
        >>> log.means, log.lost
        ({'a': 2.0, 'b': 0.5}, {'a': 0, 'b': 1})
    """

    def __init__(
        self, values: Mapping[Any, Iterable[Any]], seed: int | None = None, *, skipped: int = 0
    ) -> None:
        if not hasattr(values, "items"):
            raise InputError(
                f"Replay needs a mapping of arms to lists of values; got {type(values).__name__}"
            )
        arms = Arms(arm for arm, _ in values.items())
        self._logs = [checked_log(arm, log) for arm, log in values.items()]
        super().__init__(arms, np.array([_known(log).mean() for log in self._logs]), seed)
        self._left_out = skipped

    @property
    def values(self) -> Mapping[Any, Floats]:
        """Each arm's known values by label, in the order given."""
        return MappingProxyType(dict(zip(self.arms, map(_known, self._logs), strict=True)))

    @property
    def logged(self) -> Mapping[Any, Floats]:
        """As `values`, with NaN in the place of each lost value."""
        return MappingProxyType(dict(zip(self.arms, self._logs, strict=True)))

    @property
    def counts(self) -> ByArm:
        """The number of each arm's known values, by label."""
        return ByArm(self.arms, np.array([len(log) for log in self.values.values()], np.int64))

    @property
    def lost(self) -> ByArm:
        """The number of each arm's lost values, by label."""
        return ByArm(self.arms, np.array([np.isnan(log).sum() for log in self._logs], np.int64))

    @property
    def skipped(self) -> int:
        """The number of empty values in all, which `values` and `means` leave out."""
        return self._left_out + int(self.lost.array.sum())

    def renamed(self, names: Mapping[Any, Any]) -> Replay:
        """Return a log of just some arms, given the label that each has here."""
        logged = self.logged
        return Replay({arm: logged[name] for arm, name in names.items()})

    @cached_property
    def _pool(self) -> tuple[Floats, Ints, Ints]:
        """All logs in one array, with the start and the size of each."""
        logs = list(self.logged.values())
        sizes = np.array([len(log) for log in logs], np.int64)
        return np.concatenate([np.empty(0), *logs]), np.cumsum(sizes) - sizes, sizes

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        pool, starts, sizes = self._pool
        picks: Ints = starts[arms] + (shocks * sizes[arms]).astype(np.int64)
        return pool[picks]


def checked_log(arm: Any, log: Any) -> Floats:
    """Return an arm's values as a read-only array, with NaN for those that are lost."""
    log = listed(arm, log)
    numbers = as_numbers(log)
    floats = isinstance(log, np.ndarray) and log.ndim == 1 and log.dtype.kind == "f"
    for at in np.flatnonzero(np.isinf(numbers) if floats else ~np.isfinite(numbers)).tolist():
        value = log[at].item() if isinstance(log[at], np.generic) else log[at]
        if not (value is None or (isinstance(value, float) and np.isnan(value))):
            raise InputError(f"arm {arm!r} has the value {value!r}; give finite numbers, or None")
    if np.isnan(numbers).all():
        raise InputError(f"arm {arm!r} has no values; give it some, or leave it out")
    numbers.flags.writeable = False
    return numbers


def _known(log: Floats) -> Floats:
    return log[~lost] if (lost := np.isnan(log)).any() else log
