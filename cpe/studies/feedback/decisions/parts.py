"""A pull gives a value for each arm of one decision."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arguments import as_numbers
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import MeasurementError
from cpe.core.labels import name_some
from cpe.core.stats import Stats
from cpe.data.scores import Scores
from cpe.data.sources import Replay, Simulator
from cpe.learners.feedback import Readings
from cpe.studies.engine.rows import Rows, ragged
from cpe.studies.feedback.base import STEADY, Carried
from cpe.studies.feedback.columns import ExportedTable, arm_cells, arm_columns
from cpe.studies.feedback.decisions.feedback import DecisionFeedback, DecisionTranslation
from cpe.studies.feedback.log import Log
from cpe.studies.feedback.lost import is_empty
from cpe.studies.feedback.values import Admitted


class PartsTranslation(DecisionTranslation):
    """Each arm's value becomes a score, and those of hidden arms are left out."""

    def batch(self, values: Readings) -> Stats:
        assert values.parts is not None
        shown, arms = self.oracle.shown, values.places[1]
        scores = self.objective[arms].scores(values.parts)[shown[arms]]
        readings = Readings.of_parts(values.decisions[:, shown], values.rows, scores)
        return replace(readings, random=values.random).marked(values.missing)


class PartsFeedback(DecisionFeedback):
    """An answer is a mapping by arm. In history, such a mapping also names its decision."""

    name = argument = "decision"
    gives = "the values of all arms of a decision at once"
    pull = "A pull measures each arm of one decision."
    single_value = False
    group_column = "pull"
    translation = PartsTranslation

    def admit(self, log: Log, rows: Rows, answers: Any) -> Admitted:
        targets = rows.targets.tolist()
        labels = {target: self._members(log, target) for target in set(targets)}
        given: list[Any] = []
        faults: dict[int, str] = {}
        for at, (target, answer) in enumerate(zip(targets, answers, strict=True)):
            answer = dict.fromkeys(labels[target]) if is_empty(answer) else answer
            if fault := _misshapen(answer, labels[target]):
                faults[at] = fault
            given += [None if fault else answer[label] for label in labels[target]]
        members = [log.decisions[target] for target in targets]
        arms, numbers = np.concatenate([rows.targets[:0], *members]), as_numbers(given)
        ends = np.cumsum([*map(len, members)], dtype=int)
        values, error = self.range.admit(arms, numbers), None
        parts = np.split(values, ends)[:-1]
        totals = np.array([np.nan if at in faults else part.sum() for at, part in enumerate(parts)])
        for wrong in np.flatnonzero(np.isnan(values)).tolist():
            if not is_empty(given[wrong]):
                fault = self.range.refusal(int(arms[wrong]), given[wrong])
                faults.setdefault(int(ends.searchsorted(wrong, "right")), fault)
        for at in sorted(faults)[:1]:
            subject, words = self.named(log, rows.only([at]))
            error = MeasurementError(f"in {words}, {faults[at]}", subject)
        lost = np.isnan(totals)  # A pull that lacks one arm's value is lost as a whole.
        lost[list(faults)] = False
        rows = rows.losing(lost)._replace(values=totals, parts=ragged(parts))
        return Admitted(rows, error, (arms, numbers))

    def answers(self, log: Log, rows: Rows) -> Any:
        parts = () if rows.parts is None else rows.parts
        by_arm = (
            dict(zip(self._members(log, target), values.tolist(), strict=True))
            for target, values in zip(rows.targets.tolist(), parts, strict=True)
        )
        return np.fromiter(by_arm, object, rows.size)

    def entries(self, log: Log, rows: Rows) -> tuple[Ints, Ints, Floats]:
        members = [log.decisions[target] for target in rows.targets.tolist()]
        places = np.repeat(np.arange(rows.size), np.array([*map(len, members)], np.int64))
        return places, np.concatenate([rows.targets[:0], *members]), rows.flat_parts()

    def worst_value(self, subject: Any) -> Any:
        return {arm: self.range.worst(self.arms.position(arm)) for arm in subject}

    def table(self, log: Log, rows: Rows) -> tuple[list[str], Iterable[tuple[Any, ...]]]:
        cells = arm_cells(self.arms)
        lines = (
            (id, pull, *cells[arm], value)
            for pull, (id, _, parts) in enumerate(self._paged(log, rows), 1)
            for arm, value in parts.items()
        )
        return ["id", "pull", *arm_columns(self.arms), "value"], lines

    def read_export(self, log: Log, table: ExportedTable) -> Carried:
        labels, values = [*self.arms, object()], table.numbers("value").tolist()
        pulls: dict[str, dict[Any, float]] = {}
        lines: dict[str, int] = {}
        arms = table.positions(self.arms).tolist()
        for line, (pull, arm) in enumerate(zip(table.texts("pull"), arms, strict=True)):
            pulls.setdefault(pull, {})[labels[arm]], lines[pull] = values[line], line
        pairs = [(frozenset(parts), parts) for parts in pulls.values()]
        return self._carried(log, pairs, [*lines.values()])

    def from_table(self, table: Replay) -> Any:
        if not isinstance(table, Scores):
            return table
        pulls: dict[Any, dict[Any, float]] = {}
        for arm, pull, value in table.triples():
            pulls.setdefault(pull, {})[arm] = value
        return [pulls[pull] for pull in sorted(pulls, key=lambda pull: (len(pull), pull))]

    def assumptions(self) -> list[str]:
        found = [
            "Different pulls are independent. An arm has the same mean in every decision that has "
            "it.",
            STEADY,
        ]
        if self.range.noise.independent:
            found.append("The values that one pull gives for its arms are independent.")
        return [*found, self.sum_assumption()]

    def bound_sigmas(self, source: Any, sigmas: Floats) -> Floats | None:
        independent = isinstance(source, Simulator | Replay) or self.range.noise.independent
        return sigmas if independent else None

    def _pair(self, entry: Any) -> tuple[Any, Any]:
        return (entry.keys(), entry) if isinstance(entry, Mapping) else super()._pair(entry)


def _misshapen(answer: Any, labels: list[Any]) -> str | None:
    if not hasattr(answer, "keys"):
        return (
            f"the measurement gave {answer!r:.80}; expected a mapping with a value for each arm. "
            'For one number a decision, use feedback="total"'
        )
    if missing := [label for label in labels if label not in answer]:
        return f"the measurement has no value for {name_some(missing)}"
    if len(answer) > len(labels):
        return f"the measurement has a value for {name_some(set(answer.keys()) - set(labels))} too"
    return None
