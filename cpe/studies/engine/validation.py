"""Turning what a measurement gave into the values that a study keeps, or into an error."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cpe.core.arguments import as_numbers
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import MeasurementError
from cpe.core.labels import name_some
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.requests import labels_of, subjects
from cpe.studies.engine.rows import Rows, ragged


class Admitted(NamedTuple):
    """The outcome of `admit`.

    Attributes:
        rows: The rows with their values, which are NaN where they were refused.
        error: The error for the first of those.
        raw: The arm and the number as given of each single value, for `Engine.note_refusals`.
    """

    rows: Rows
    error: MeasurementError | None
    raw: tuple[Ints, Floats]


def admit(engine: Engine, rows: Rows, answers: Any) -> Admitted:
    """Check one answer for each row: a number, or with `feedback="decision"` a mapping by arm."""
    settings = engine.settings
    if settings.feedback == "decision":
        return _admit_parts(engine, rows, answers)
    arms = np.zeros(rows.size, np.int64) if settings.whole else rows.targets
    numbers = as_numbers(answers)
    values, error = settings.admit(arms, numbers), None
    for at in np.flatnonzero(np.isnan(values))[:1].tolist():
        subject, words = named(engine, rows.only([at]))
        error = MeasurementError(settings.refusal(int(arms[at]), answers[at], words), subject)
    return Admitted(rows._replace(values=values), error, (arms, numbers))


def named(engine: Engine, row: Rows) -> tuple[Any, str]:
    """Return the first row's arm or decision, and the words for it in a message."""
    subject, target = subjects(engine, row)[0], int(row.targets[0])
    if engine.settings.whole:
        return subject, f"the decision {{{name_some(labels_of(engine, target), 8)}}}"
    lists = engine.settings.lists
    case = f" on case {lists.case(target, int(row.cases[0]))!r:.80}" if lists else ""
    return subject, f"arm {subject!r}{case}"


def _admit_parts(engine: Engine, rows: Rows, answers: Any) -> Admitted:
    settings, targets = engine.settings, rows.targets.tolist()
    labels = {target: labels_of(engine, target) for target in set(targets)}
    given: list[Any] = []
    faults: dict[int, str] = {}
    for at, (target, answer) in enumerate(zip(targets, answers, strict=True)):
        if fault := _misshapen(answer, labels[target]):
            faults[at] = fault
        given += [None if fault else answer[label] for label in labels[target]]
    members = [engine.decisions[target] for target in targets]
    arms, numbers = np.concatenate([rows.targets[:0], *members]), as_numbers(given)
    ends = np.cumsum([*map(len, members)], dtype=int)
    values, error = settings.admit(arms, numbers), None
    parts = np.split(values, ends)[:-1]
    totals = np.array([np.nan if at in faults else part.sum() for at, part in enumerate(parts)])
    for at in np.flatnonzero(np.isnan(totals))[:1].tolist():
        subject, words = named(engine, rows.only([at]))
        wrong = int(np.isnan(values).argmax()) if len(values) else 0
        fault = faults.get(at) or settings.refusal(int(arms[wrong]), given[wrong])
        error = MeasurementError(f"in {words}, {fault}", subject)
    return Admitted(rows._replace(values=totals, parts=ragged(parts)), error, (arms, numbers))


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
