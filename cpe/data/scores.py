"""A table of scores whose cases have names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms, ByArm, as_label, name_some, numbered
from cpe.data.sources import Replay, checked_log

_ANY_CASE: Any = object()

Grouping: TypeAlias = Callable[[Any], Any]


class Scores(Replay):
    """Each arm's values on its cases, such as each model's score on each question.

    `scores(arm, case)` looks a value up, and `scores(arm)` resamples, as a `Replay` does. Arms
    share one list of cases, and where an arm has no value for one, that value is lost. A cell may
    have several values. In `values`, `logged`, `counts` and `means` it counts once, by its mean.

    Args:
        values: The value of each `(arm, case)`, or a list of its values. None is a lost value.
        seed: As in `Replay`.
        group: Gives an arm's group, where each group has its own list of cases. By default there
            is one group, unless a part of the labels, such as a subject, splits the cases.

    Examples:
        >>> scores = Scores({("a", "q1"): 1, ("a", "q2"): 0, ("b", "q2"): 1})
        >>> scores.cases["b"], scores.lists["b"], scores("b", "q1"), scores.complete().means
        (('q2',), ('q1', 'q2'), nan, {'a': 0.0, 'b': 1.0})
    """

    def __init__(
        self,
        values: Mapping[tuple[Any, Any], Any],
        seed: int | None = None,
        *,
        group: Grouping | None = None,
    ) -> None:
        if not hasattr(values, "items"):
            raise InputError(f"Scores needs a mapping by (arm, case); got {type(values).__name__}")
        cells: dict[Any, dict[int, Any]] = {}
        order: dict[Any, int] = {}
        for key, value in values.items():
            if not (isinstance(key, tuple) and len(key) == 2):
                raise InputError(f"each key of Scores must be (arm, case); got {key!r}")
            row = cells.setdefault(as_label(key[0]), {})
            if (at := order.setdefault(as_label(key[1]), len(order))) in row:
                raise InputError(f"arm {key[0]!r} has the case {key[1]!r} twice; give it a list")
            row[at] = value if np.iterable(value) and not isinstance(value, str) else [value]
        rows = {
            arm: (
                np.array([at for at in sorted(row) for _ in row[at]], np.int64),
                [value for at in sorted(row) for value in row[at]],
            )
            for arm, row in cells.items()
        }
        self._fill(rows, [*order], seed, group)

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
        rows = {arm: (np.arange(height), grid[:, at]) for at, arm in enumerate(arms)}
        return cls.from_rows(rows, cases, seed)

    @classmethod
    def from_rows(
        cls,
        rows: Mapping[Any, tuple[Ints, Any]],
        cases: list[Any],
        seed: int | None = None,
        group: Grouping | None = None,
    ) -> Self:
        """Return scores from each arm's sorted positions in `cases`, and its values at those."""
        scores = cls.__new__(cls)
        scores._fill(rows, cases, seed, group)
        return scores

    def _fill(self, rows: Any, cases: list[Any], seed: int | None, group: Grouping | None) -> None:
        self._rows = {arm: (at, checked_log(arm, log)) for arm, (at, log) in rows.items()}
        known = ((at[~np.isnan(log)], log[~np.isnan(log)]) for at, log in self._rows.values())
        cells = [_cell_means(*row) for row in known]
        super().__init__(dict(zip(rows, (means for _, means in cells), strict=True)), seed)
        self._names, self._known = cases, [positions for positions, _ in cells]
        groups = map(group or _find_grouping(self.arms, self._known), self.arms)
        self._groups = dict(zip(self.arms, numbered(groups)[1].tolist(), strict=True))
        members: dict[int, list[Ints]] = {}
        for arm, (positions, _) in self._rows.items():
            members.setdefault(self._groups[arm], []).append(positions)
        self._lists = [np.unique(np.concatenate(each)) for each in members.values()]

    @cached_property
    def repeatable(self) -> bool:
        """Whether no cell has more than one row."""
        return all(np.diff(positions).all() for positions, _ in self._rows.values())

    @property
    def cases(self) -> Mapping[Any, tuple[Any, ...]]:
        """The cases of each arm's known `values`. Arms with equal cases share a tuple."""
        return MappingProxyType(self._tuples[0])

    @property
    def lists(self) -> Mapping[Any, tuple[Any, ...]]:
        """Each arm's whole list of cases, with its gaps. The arms of a group share a tuple."""
        return MappingProxyType(self._tuples[1])

    @cached_property
    def _tuples(self) -> tuple[dict[Any, tuple[Any, ...]], dict[Any, tuple[Any, ...]]]:
        @cache
        def named(positions: bytes) -> tuple[Any, ...]:
            return tuple(map(self._names.__getitem__, np.frombuffer(positions, np.int64).tolist()))

        lists = [named(positions.tobytes()) for positions in self._lists]
        known = {arm: named(at.tobytes()) for arm, at in zip(self.arms, self._known, strict=True)}
        return known, {arm: lists[group] for arm, group in self._groups.items()}

    def rows(self, arm: Any) -> tuple[Ints, Floats]:
        """Return every value of an arm, NaN if it is lost, and first its position in `lists[arm]`.

        The positions are sorted, and each occurs at least once.
        """
        (positions, log), listed = self._rows[arm], self._lists[self._groups[arm]]
        gaps = np.setdiff1d(listed, positions)
        order = np.argsort(positions := np.r_[positions, gaps], kind="stable")
        values = np.r_[log, np.full(len(gaps), np.nan)]
        return np.searchsorted(listed, positions[order]), values[order]

    def triples(self) -> Iterator[tuple[Any, Any, float]]:
        """Yield the arm, the case and the value of each row that was given, NaN if it is empty."""
        for arm, (positions, log) in self._rows.items():
            for at, value in zip(positions.tolist(), log.tolist(), strict=True):
                yield arm, self._names[at], value

    @property
    def logged(self) -> Mapping[Any, Floats]:
        """Each arm's value on each case of its list, with NaN for the gaps."""
        logs = {}
        for arm, positions, means in zip(self.arms, self._known, self._logs, strict=True):
            logs[arm] = np.full(len(listed := self._lists[self._groups[arm]]), np.nan)
            logs[arm][np.searchsorted(listed, positions)] = means
        return MappingProxyType(logs)

    @property
    def lost(self) -> ByArm:
        """The number of each arm's gaps and empty values, by label."""
        counts = [np.isnan(self.rows(arm)[1]).sum() for arm in self.arms]
        return ByArm(self.arms, np.array(counts, np.int64))

    def __call__(self, arm: Any, case: Any = _ANY_CASE) -> float:
        """Return a value of `arm` on `case`, or its mean on a random one of its cases."""
        if case is _ANY_CASE:
            return super().__call__(arm)
        return self.value_on(arm, case, 0.0 if self.repeatable else self._rng.random())

    def value_on(self, arm: Any, case: Any, share: float) -> float:
        """Return the value that stands at a share, from 0 to 1, of a cell's values."""
        arm = self.arms[self.arms.position(arm)]
        (positions, log), at = self._rows[arm], self._positions.get(as_label(case), -1)
        first, stop = positions.searchsorted((at, at + 1)).tolist()
        if first < stop:
            return float(log[first + int(share * (stop - first))])
        if at not in self._lists[self._groups[arm]]:
            known = name_some(self.lists[arm])
            raise InputError(f"arm {arm!r} has no case {case!r}; it has {known}")
        return np.nan

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {case: at for at, case in enumerate(self._names)}

    def renamed(self, names: Mapping[Any, Any]) -> Self:
        """Return a table of just some arms, given the label that each has here."""
        rows = {arm: self._rows[name] for arm, name in names.items()}
        return self._derived(rows, lambda arm: self._groups[names[arm]])

    def averaged(self) -> Self:
        """Return the table of each cell's mean. That of a cell with a lost value is lost."""
        rows = {arm: _cell_means(*row) for arm, row in self._rows.items()}
        return self._derived(rows, self._groups.get)

    def complete(self, group: Grouping | None = None) -> Self:
        """Return the scores on those cases that all the arms of a group have.

        Args:
            group: Gives an arm's group. By default that is all but the last part of a tuple,
                so the subject of `(subject, model)`, and other arms are all one group.
        """
        group = group or (lambda arm: arm[:-1] if isinstance(arm, tuple) else ())
        common: dict[Any, Ints] = {}
        for arm, known in zip(self.arms, self._known, strict=True):
            key = group(arm)
            common[key] = np.intersect1d(common.get(key, known), known)
            if not len(common[key]):
                raise InputError(
                    f"arm {arm!r} has none of the cases that the rest of its group share; "
                    "leave it out, or give a group function"
                )
        rows = {}
        for arm, (positions, log) in self._rows.items():
            kept = np.isin(positions, common[group(arm)])
            rows[arm] = positions[kept], log[kept]
        return self._derived(rows, group)

    def _derived(self, rows: Any, group: Grouping) -> Self:
        seed = int(self._rng.spawn(1)[0].integers(2**63))
        return self.from_rows(rows, self._names, seed, group)


def _cell_means(positions: Ints, log: Floats) -> tuple[Ints, Floats]:
    """Return the distinct positions, and the mean of the values at each."""
    cases, codes, counts = np.unique(positions, return_inverse=True, return_counts=True)
    return cases, np.bincount(codes, log) / counts


def _find_grouping(arms: Arms, cases: list[Ints]) -> Grouping:
    """Group arms by the parts of their labels that the case decides, as it does a subject."""
    parts = []
    for part in range(min((len(arm) if isinstance(arm, tuple) else 0 for arm in arms), default=0)):
        labels, codes = numbered(arm[part] for arm in arms)
        every, owners = np.concatenate(cases), np.repeat(codes, [len(own) for own in cases])
        last_owner = np.empty(every.max() + 1, np.int64)
        last_owner[every] = owners
        if len(labels) < len(arms) and (last_owner[every] == owners).all():
            parts.append(part)
    return lambda arm: tuple(arm[part] for part in parts)
