"""What all sources share, and their draws as a function of the seed and the pull."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from cpe.core.arguments import checked_count, checked_seed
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
