"""A table of scores whose cases have names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_label, name_some
from cpe.data.sources import Replay

_ANY_CASE: Any = object()


class Scores(Replay):
    """Each arm's value on each of its cases, such as each model's score on each question.

    `scores(arm, case)` looks a value up, and `scores(arm)` resamples, as a `Replay` does.

    Args:
        values: The value of each `(arm, case)`.
        seed: As in `Replay`.

    Examples:
        >>> scores = Scores({("a", "q1"): 1, ("a", "q2"): 0, ("b", "q2"): 1})
        >>> scores.cases["a"], scores("a", "q2"), scores.complete().means
        (('q1', 'q2'), 0.0, {'a': 0.0, 'b': 1.0})
    """

    def __init__(self, values: Mapping[tuple[Any, Any], Any], seed: int | None = None) -> None:
        if not hasattr(values, "items"):
            raise InputError(f"Scores needs a mapping by (arm, case); got {type(values).__name__}")
        rows: dict[Any, dict[int, Any]] = {}
        order: dict[Any, int] = {}
        for key, value in values.items():
            if not (isinstance(key, tuple) and len(key) == 2):
                raise InputError(f"each key of Scores must be (arm, case); got {key!r}")
            row = rows.setdefault(as_label(key[0]), {})
            if (at := order.setdefault(as_label(key[1]), len(order))) in row:
                raise InputError(f"arm {key[0]!r} has the case {key[1]!r} twice; keep one value")
            row[at] = value
        super().__init__({arm: [row[at] for at in sorted(row)] for arm, row in rows.items()}, seed)
        self._name_cases([*order], map(sorted, rows.values()))

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        arms: Iterable[Any] | None = None,
        cases: Iterable[Any] | None = None,
        seed: int | None = None,
    ) -> Self:
        """Return the scores of a matrix with a row for each case and a column for each arm.

        NaN is a gap. `arms` and `cases` are the labels, which are 0, 1, 2, … by default.
        """
        try:
            height, width = (grid := np.asarray(matrix, float)).shape
        except (TypeError, ValueError):
            raise InputError("matrix must be rows of numbers, with NaN for gaps") from None
        arms = Arms(range(width) if arms is None else arms)
        cases = [as_label(case) for case in (range(height) if cases is None else cases)]
        if (len(cases), len(set(cases)), len(arms)) != (height, height, width):
            raise InputError(
                f"the matrix needs {height:,} cases and {width:,} arms, none of them twice; got "
                f"{len(set(cases)):,} distinct cases of {len(cases):,}, and {len(arms):,} arms"
            )
        rows = [np.flatnonzero(~np.isnan(column)) for column in grid.T]
        logs = {arm: grid[rows[at], at] for at, arm in enumerate(arms)}
        return cls.from_positions(logs, cases, rows, seed)

    @classmethod
    def from_positions(
        cls, logs: Mapping[Any, Any], cases: list[Any], positions: Iterable[Any], seed: int | None
    ) -> Self:
        """Return scores from each arm's values, and their rising positions in `cases`."""
        scores = cls.__new__(cls)
        Replay.__init__(scores, logs, seed)
        scores._name_cases(cases, positions)
        return scores

    def _name_cases(self, cases: list[Any], positions: Iterable[Any]) -> None:
        lists = [np.asarray(listed, np.int64).tobytes() for listed in positions]
        named = {
            listed: tuple(map(cases.__getitem__, np.frombuffer(listed, np.int64).tolist()))
            for listed in set(lists)
        }
        self._cases = {arm: named[listed] for arm, listed in zip(self.arms, lists, strict=True)}

    @property
    def cases(self) -> Mapping[Any, tuple[Any, ...]]:
        """Each arm's cases, in the order of its `values`. Arms with equal cases share a tuple."""
        return MappingProxyType(self._cases)

    @cached_property
    def _lookup(self) -> dict[Any, tuple[dict[Any, int], Any]]:
        lists = {id(cases): cases for cases in self._cases.values()}
        places = {key: {case: at for at, case in enumerate(cases)} for key, cases in lists.items()}
        return {arm: (places[id(self._cases[arm])], log) for arm, log in self.values.items()}

    def __call__(self, arm: Any, case: Any = _ANY_CASE) -> float:
        """Return the value of `arm` on `case`, or on a random one of its cases."""
        if case is _ANY_CASE:
            return super().__call__(arm)
        places, log = self._lookup[self.arms[self.arms.position(arm)]]
        if (at := places.get(as_label(case))) is None:
            raise InputError(f"arm {arm!r} has no case {case!r}; it has {name_some(places)}")
        return float(log[at])

    def complete(self, group: Callable[[Any], Any] | None = None) -> Self:
        """Return the scores on those cases that all the arms of a group have.

        Args:
            group: Gives an arm's group. By default that is all but the last part of a tuple,
                so the subject of `(subject, model)`, and other arms are all one group.
        """
        group = group or group_of
        common: dict[Any, set[Any]] = {}
        for arm, cases in self._cases.items():
            key = group(arm)
            common[key] = common.get(key, {*cases}).intersection(cases)
            if not common[key]:
                raise InputError(
                    f"arm {arm!r} has none of the cases that the rest of its group share; "
                    "leave it out, or give a group function"
                )
        kept = {
            (arm, case): value
            for arm, log in self.values.items()
            for shared in [common[group(arm)]]
            for case, value in zip(self._cases[arm], log.tolist(), strict=True)
            if case in shared
        }
        return type(self)(kept, int(self._rng.spawn(1)[0].integers(2**63)))


def group_of(arm: Any) -> tuple[Any, ...]:
    """Return what arms that should share their cases have in common: all but their last part."""
    return arm[:-1] if isinstance(arm, tuple) else ()
