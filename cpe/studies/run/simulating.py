"""Answering requests from a built-in source, in bulk and with no call of the user's code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.data.scores import Scores
from cpe.data.sources import Source
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.requests import labels_of
from cpe.studies.engine.rows import Rows
from cpe.studies.settings import Settings


class Simulation:
    """A source, as a study of some settings draws from it.

    Attributes:
        stream: Its draws, by the pulls' numbers.
        overridden: Whether a subclass has its own `sample`, which must then be called.
    """

    def __init__(self, source: Source, settings: Settings) -> None:
        needed = settings.arms.pick(settings.oracle.shown | settings.oracle.always)
        self.stream = source.stream(settings.arms, needed, settings.seed)
        own = getattr(source.sample, "__func__", None) is not Source.sample
        self.overridden = own and settings.feedback == "arm"
        self._table = source if isinstance(source, Scores) and settings.lists else None
        self._logs = self._table.values if self._table else {}
        self._places: dict[tuple[int, int], tuple[Ints, Ints]] = {}

    @classmethod
    def of(cls, measure: Any, settings: Settings) -> Simulation | None:
        """Return the simulation of `measure`, if it is a built-in source."""
        return cls(measure, settings) if isinstance(measure, Source) else None

    def answers(self, engine: Engine, rows: Rows) -> Any:
        """Return an answer for each request."""
        settings = engine.settings
        if self._table is None and not settings.whole:
            runs = np.split(np.arange(rows.size), np.flatnonzero(np.diff(rows.pulls) != 1) + 1)
            draws = [self.stream.draw(int(rows.pulls[at[0]]), rows.targets[at]) for at in runs]
            return np.concatenate(draws)
        totals = settings.feedback != "decision"
        answers = np.empty(rows.size, float if totals else object)
        for at in groups(rows.targets):
            target = int(rows.targets[at[0]])
            if self._table is not None:
                answers[at] = self._looked_up(self._table, settings, target, rows.cases[at])
                continue
            arms, first = engine.decisions[target], int(rows.pulls[at[0]])
            values: Any = self.stream.draw_whole(first, arms, len(at), totals)
            if not totals:
                labels = labels_of(engine, target)
                values = [dict(zip(labels, row, strict=True)) for row in values.tolist()]
            answers[at] = values
        return answers

    def _looked_up(self, table: Scores, settings: Settings, arm: int, cases: Ints) -> Floats:
        lists, label = settings.lists, settings.arms[arm]
        assert lists is not None
        number, named = int(lists.of_arm[arm]), table.cases[label]
        if lists.items[number] is named:
            return self._logs[label][cases]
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
        return self._logs[label][order[at]]


def groups(targets: Ints) -> Iterator[Ints]:
    """Yield the places of each target that occurs."""
    if len(targets):
        order = np.argsort(targets, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)
