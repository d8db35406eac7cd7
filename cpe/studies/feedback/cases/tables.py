"""Matching a user's table of values to a study's arms and lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.data.scores import Scores
from cpe.data.sources import Stream
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.log import Log


def cells_of(history: Any, arms: Arms, lists: Lists) -> Iterator[tuple[int, Ints, Any]]:
    """Yield each arm's position, the positions of its cases in `history`, and their values."""
    found: dict[tuple[int, int], Ints] = {}
    for arm, cases, answers in _by_arm(history, arms):
        number = int(lists.of_arm[arm])
        if (number, id(cases)) not in found:
            found[number, id(cases)] = lists.positions(number, cases)
        positions = found[number, id(cases)]
        if isinstance(history, Scores) and (positions >= 0).any():
            # A table may cover more than the lists, but one that misses a list is a mistake.
            positions, answers = positions[positions >= 0], answers[positions >= 0]
        for at in np.flatnonzero(positions < 0)[:1].tolist():
            raise InputError(
                f"history has the case {cases[at]!r:.80}, which is not in the list of arm "
                f"{arms[arm]!r}; that begins with {lists.case(arm, 0)!r:.80}"
            )
        yield arm, lists.spread(np.full(len(positions), arm), positions), answers


class TableLookup:
    """Answers requests from a table of scores. Of a cell's several values, it draws one."""

    def __init__(self, table: Scores, arms: Arms, lists: Lists, stream: Stream) -> None:
        self._table, self._seed = table, stream.seed
        self._cases, self._values, self._arms, self._lists = table.lists, table.logged, arms, lists
        self._places: dict[tuple[int, int], tuple[Ints, Ints]] = {}

    def __call__(self, _: Log, rows: Rows) -> Floats:
        answers = np.empty(rows.size)
        if not self._table.repeatable:
            for row, (pull, arm, case) in enumerate(zip(*rows[1:4], strict=True)):
                share = np.random.default_rng([self._seed, pull]).random()
                answers[row] = self._table.value_on(
                    self._arms[arm], self._lists.case(arm, case), share
                )
            return answers
        for at in rows.groups():
            answers[at] = self._of_arm(int(rows.targets[at[0]]), rows.cases[at])
        return answers

    def _of_arm(self, arm: int, cases: Ints) -> Floats:
        lists, label = self._lists, self._arms[arm]
        number, named = int(lists.of_arm[arm]), self._cases[label]
        if lists.items[number] is named:
            return self._values[label][cases]
        if (number, id(named)) not in self._places:
            positions = lists.positions(number, named)
            self._places[number, id(named)] = np.sort(positions), np.argsort(positions)
        positions, order = self._places[number, id(named)]
        at = np.minimum(np.searchsorted(positions, cases), len(positions) - 1)
        for case in cases[positions[at] != cases][:1].tolist():
            raise InputError(
                f"the table has no value of arm {label!r} on case {lists.case(arm, case)!r:.80}; "
                "leave cases= out, to use the table's own"
            )
        return self._values[label][order[at]]


def _by_arm(history: Any, arms: Arms) -> list[tuple[int, Any, Any]]:
    if isinstance(history, Scores):
        ours = [arm for arm in history.arms if arm in arms.positions] or history.arms
        return [(arms.position(arm), *_with_gaps(history, arm)) for arm in ours]
    grouped: dict[int, tuple[list[Any], list[Any]]] = {}
    for arm, case, value in _triples(history):
        its_cases, its_values = grouped.setdefault(arms.position(arm), ([], []))
        its_cases.append(case)
        its_values.append(value)
    return [(arm, *columns) for arm, columns in grouped.items()]


def _with_gaps(table: Scores, arm: Any) -> tuple[Any, Floats]:
    """Return the case of each of an arm's values in a table, and the values, NaN for a gap."""
    (positions, values), cases = table.rows(arm), table.lists[arm]
    return cases if table.repeatable else [cases[at] for at in positions.tolist()], values


def _triples(history: Any) -> Iterator[tuple[Any, Any, Any]]:
    entries = history.items() if hasattr(history, "items") else history
    for entry in entries if np.iterable(entries) else [entries]:
        if hasattr(history, "items") and isinstance(entry[0], tuple):
            entry = (*entry[0], entry[1])
        if not (isinstance(entry, tuple | list) and len(entry) == 3) or _is_a_list(entry[2]):
            raise InputError(
                "with cases, history must be {(arm, case): value}, a list of (arm, case, value), "
                f"or a table from cpe.read_table with case= or wide=True; got {entry!r:.120}"
            )
        yield entry[0], entry[1], entry[2]


def _is_a_list(answer: Any) -> bool:
    return np.iterable(answer) and not hasattr(answer, "keys")
