"""Sources of measurements whose true means are known: simulated, or resampled from a log."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from cpe.core.arguments import as_numbers, checked_count, checked_seed, listed
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms, ByArm, name_some

_PAGE = 1 << 13
"""The pulls that share one child stream. Changing it changes every seeded result."""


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
        n = checked_count("n", n, 0)
        return self._values(np.full(n, self.arms.position(arm)), self._shocks(self._rng, n))

    def __call__(self, arm: Any) -> float:
        """Return one fresh value of `arm`."""
        return float(self.sample(arm, 1)[0])

    def parts(self, decision: Iterable[Any]) -> dict[Any, float]:
        """Return one fresh value of each arm of a decision, for `feedback="decision"`."""
        arms = np.flatnonzero(self.arms.mask(decision))
        values = self._parts(arms, 1, self._rng)[0].tolist()
        return dict(zip(map(self.arms.__getitem__, arms.tolist()), values, strict=True))

    def total(self, decision: Iterable[Any]) -> float:
        """Return one fresh total of a decision, for `feedback="total"`.

        A normal simulator with one sigma adds that noise once, to the total. Any other source
        adds up a fresh value of each arm.
        """
        return float(self._totals(np.flatnonzero(self.arms.mask(decision)), 1, self._rng)[0])

    def reseeded(self, seed: Sequence[int]) -> Self:
        """Return a copy that draws from the stream that `seed` names."""
        twin = copy.copy(self)
        twin._rng = np.random.default_rng(list(seed))
        return twin

    def stream(
        self, arms: Arms, needed: Iterable[Any], seed: int | None, metrics: Sequence[Any] = ()
    ) -> Stream:
        """Return the draws of a study of `arms`, after checking that the `needed` ones exist.

        If the study names `metrics`, each value is a row with one number for each.
        """
        if missing := [arm for arm in needed if arm not in self.arms.positions]:
            raise InputError(
                f"the {type(self).__name__} has no values for {name_some(missing)}; its arms are "
                f"{name_some(self.arms)}. Use the same labels as the space, in the same orientation"
            )
        positions = np.array([self.arms.positions.get(arm, 0) for arm in arms], np.int64)
        seed = int(self._rng.integers(2**63)) if seed is None else seed
        return Stream(self._for_study(metrics), positions, seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rng": self._rng.spawn(1)[0]}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.arms):,} arms>"

    def _for_study(self, metrics: Sequence[Any]) -> Source:
        """Return the source from which a study of some metrics, or of one number, draws."""
        if metrics:
            raise InputError(
                f"a {type(self).__name__} gives one number a pull; for {name_some(metrics)}, use "
                "cpe.data.JointSource, or read_table with a list as its value"
            )
        return self

    def _parts(self, arms: Ints, n: int, rng: np.random.Generator) -> Floats:
        values = self._values(np.tile(arms, n), self._shocks(rng, n * len(arms)))
        return values.reshape(n, len(arms), *values.shape[1:])

    def _totals(self, arms: Ints, n: int, rng: np.random.Generator) -> Floats:
        totals: Floats = self._parts(arms, n, rng).sum(axis=1)
        return totals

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

    def draw_whole(self, first: int, arms: Ints, n: int, totals: bool) -> Floats:
        """Return `n` pulls of one decision from pull number `first`: totals, or a row for each."""
        draw = self._source._totals if totals else self._source._parts
        return draw(self._positions[arms], n, np.random.default_rng([self.seed, first]))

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

    def _totals(self, arms: Ints, n: int, rng: np.random.Generator) -> Floats:
        if self.sigma is None or np.ptp(self.sigma.array):
            return super()._totals(arms, n, rng)
        return np.asarray(rng.normal(self.means.array[arms].sum(), self.sigma.array[0], n))

    def _shocks(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.random(n) if self.sigma is None else rng.standard_normal(n)

    def _values(self, arms: Ints, shocks: Floats) -> Floats:
        means: Floats = self.means.array[arms]
        if self.sigma is None:
            return (shocks < means).astype(float)
        return np.asarray(means + self.sigma.array[arms] * shocks)


def _require(values: ByArm, most: float, rule: str) -> None:
    wrong = (values.array < 0) | (values.array > most)
    if wrong.any():
        at = int(np.argmax(wrong))
        raise InputError(f"{rule}; got {values.array[at]:g} for arm {values.arms[at]!r}")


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
