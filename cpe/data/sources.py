"""Sources of measurements whose true means are known: simulated, or resampled from a log."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.errors import InputError
from cpe.labels import Arms, ByArm, as_number, name_some

_PAGE = 1 << 13
"""The pulls that share one child stream. Changing it changes every seeded result."""


def checked_seed(seed: Any) -> int | None:
    """Return `seed` as a plain int or None, or raise an error that gives the valid range."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number of at least 0, or None; got {seed!r}")
    return None if seed is None else int(seed)


def as_numbers(values: Any) -> Floats:
    """Return a sequence as a flat array of floats, with NaN for whatever is no real number."""
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    try:
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return array.astype(float)
    except ValueError:
        pass
    return np.array([as_number(value) for value in values], float)


class Source(ABC):
    """Independent draws around known means.

    A pickled copy gets a child stream, so copies in other processes never repeat a draw.

    Attributes:
        arms: The labels.
        means: Each arm's true mean, by label.
    """

    def __init__(self, arms: Arms, means: Floats, seed: int | None) -> None:
        self.arms = arms
        self.means = ByArm(arms, means)
        self._rng = np.random.default_rng(checked_seed(seed))

    def sample(self, arm: Any, n: int) -> Floats:
        """Return `n` fresh values of `arm`."""
        if not (isinstance(n, int | np.integer) and n >= 0):
            raise InputError(f"n must be a whole number of at least 0; got {n!r}")
        return self._values(np.full(n, self.arms.position(arm)), self._shocks(self._rng, n))

    def __call__(self, arm: Any) -> float:
        """Return one fresh value of `arm`."""
        return float(self.sample(arm, 1)[0])

    def reseeded(self, seed: Sequence[int]) -> Self:
        """Return a copy that draws from the stream that `seed` names."""
        twin = copy.copy(self)
        twin._rng = np.random.default_rng(list(seed))
        return twin

    def stream(self, arms: Arms, needed: Iterable[Any], seed: int | None) -> Stream:
        """Return the draws of a study of `arms`, after checking that the `needed` ones exist."""
        if missing := [arm for arm in needed if arm not in self.arms.positions]:
            raise InputError(
                f"the {type(self).__name__} has no values for {name_some(missing)}; its arms are "
                f"{name_some(self.arms)}. Use the same labels as the space, in the same orientation"
            )
        positions = np.array([self.arms.positions.get(arm, 0) for arm in arms], np.int64)
        return Stream(self, positions, int(self._rng.integers(2**63)) if seed is None else seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rng": self._rng.spawn(1)[0]}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.arms):,} arms>"

    def _shocks(self, rng: np.random.Generator, n: int) -> Floats:
        """Draw the randomness of `n` pulls, whatever their arms."""
        return rng.random(n)

    @abstractmethod
    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        """Turn each shock into a value of the arm at that position."""


class Stream:
    """A source's draws as a pure function of the seed and each pull's number.

    So they do not depend on who measures a pull, when, or together with which others.
    """

    def __init__(self, source: Source, positions: Ints, seed: int) -> None:
        self.seed = seed
        self._source = source
        self._positions = positions
        self._number = -1
        self._shocks = np.empty(0)

    def draw(self, first: int, arms: Ints) -> Floats:
        """Return the values of consecutive pulls from number `first`, given each one's arm."""
        stop = first + len(arms)
        parts = [
            self._page(number)[max(first - number * _PAGE, 0) : stop - number * _PAGE]
            for number in range(first // _PAGE, (stop - 1) // _PAGE + 1)
        ]
        shocks = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return self._source._values(self._positions[arms], shocks)

    def _page(self, number: int) -> Floats:
        if number != self._number:
            rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[number]))
            self._shocks, self._number = self._source._shocks(rng, _PAGE), number
        return self._shocks


class Simulator(Source):
    """Draws around known means. Build one with `gaussian` or `bernoulli`.

    Attributes:
        sigma: Each arm's standard deviation by label, or None for draws of 0 and 1.

    Examples:
        >>> coins = Simulator.bernoulli({"fair": 0.5, "trick": 1.0}, seed=0)
        >>> coins.sample("trick", 3)
        array([1., 1., 1.])
    """

    def __init__(self, means: Any, sigma: Any, seed: int | None = None) -> None:
        if hasattr(means, "items"):
            arms = Arms(arm for arm, _ in means.items())
        else:
            arms = Arms(range(len(means) if hasattr(means, "__len__") else 0))
        super().__init__(arms, arms.vector(means, "means"), seed)
        self.sigma = None if sigma is None else ByArm(arms, arms.spread(sigma, "sigma"))
        if self.sigma is None:
            _require(self.means, 1, "a Bernoulli mean must be from 0 to 1")
        else:
            _require(self.sigma, np.inf, "sigma must be at least 0")

    @classmethod
    def gaussian(cls, means: Any, sigma: Any, seed: int | None = None) -> Self:
        """Return a source of normal values.

        Args:
            means: A mapping by label. A sequence stands for the arms 0, 1, 2 and so on.
            sigma: The standard deviation, or a mapping with one for each arm.
            seed: Makes the draws repeatable. The `seed` of a study takes its place.
        """
        if sigma is None:
            raise InputError("sigma must be a finite number, or one per arm; got None")
        return cls(means, sigma, seed)

    @classmethod
    def bernoulli(cls, means: Any, seed: int | None = None) -> Self:
        """Return a source of zeros and ones. The arguments are those of `gaussian`."""
        return cls(means, None, seed)

    def _shocks(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.random(n) if self.sigma is None else rng.standard_normal(n)

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        means: Floats = self.means.array[arms]
        if self.sigma is None:
            return (shocks < means).astype(float)
        return np.asarray(means + self.sigma.array[arms] * shocks)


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


def listed(arm: Any, log: Any) -> Any:
    """Return one arm's values as a list or an array."""
    if isinstance(log, str | bytes | Mapping) or not np.iterable(log):
        raise InputError(f"arm {arm!r} needs a list of values; got {log!r}")
    if np.ma.isMaskedArray(log):
        return log.tolist()
    return log if isinstance(log, np.ndarray) else list(log)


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


def _require(values: ByArm, most: float, rule: str) -> None:
    wrong = (values.array < 0) | (values.array > most)
    if wrong.any():
        at = int(np.argmax(wrong))
        raise InputError(f"{rule}; got {values.array[at]:g} for arm {values.arms[at]!r}")
