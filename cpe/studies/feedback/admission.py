"""Checking the answers to some requests: each is admitted, lost or refused."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cpe.core.arguments import as_numbers
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import MeasurementError
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.lost import is_empty
from cpe.studies.feedback.metrics import columns_of, lacking
from cpe.studies.feedback.values import ValueRange

Namer: TypeAlias = Callable[[int], tuple[Any, str]]
"""Gives a row's subject, and the words for it in a message."""


class Admitted(NamedTuple):
    """The outcome of `Feedback.admit`.

    Attributes:
        rows: The rows with their values, which are NaN where they were refused or empty. `lost`
            marks the empty ones.
        error: The error for the first that was refused.
        raw: The arm and the number as given of each single value, for `Engine.note_refusals`.
    """

    rows: Rows
    error: MeasurementError | None
    raw: tuple[Ints, Floats]


def admit_numbers(
    accepted: ValueRange, arms: Ints, rows: Rows, answers: Any, named: Namer
) -> Admitted:
    """Check one number for each row, given the row's entry of the range."""
    numbers = as_numbers(answers)
    values, error = accepted.admit(arms, numbers), None
    lost = np.zeros(rows.size, bool)
    for at in np.flatnonzero(np.isnan(values)).tolist():
        lost[at] = is_empty(answers[at])
        if not (lost[at] or error):
            subject, words = named(at)
            error = MeasurementError(accepted.refusal(int(arms[at]), answers[at], words), subject)
    return Admitted(rows.losing(lost).valued(values), error, (arms, numbers))


def admit_metrics(
    ranges: Mapping[str, ValueRange], deciding: int, rows: Rows, answers: Any, named: Namer
) -> Admitted:
    """Check each metric's numbers. A row is lost if one of the first `deciding` is empty."""
    names, arms = [*ranges], rows.targets
    columns = columns_of(answers, names)
    numbers = np.column_stack([as_numbers(column) for column in columns])
    pairs = zip(ranges.values(), numbers.T, strict=True)
    values = np.column_stack([accepted.admit(arms, column) for accepted, column in pairs])
    lost, error = np.zeros(rows.size, bool), None
    for at in np.flatnonzero(np.isnan(values).any(axis=1)).tolist():
        empty = [is_empty(column[at]) for column in columns]
        wrong = np.isnan(values[at]) & ~np.array(empty)
        lack = None if is_empty(answers[at]) else lacking(answers[at], names)
        refused = bool(lack or wrong.any())
        lost[at] = not refused and any(empty[:deciding])
        if refused or lost[at]:
            values[at] = np.nan
        if error or not refused:
            continue
        (subject, words), metric = named(at), int(wrong.argmax())
        refusal = ranges[names[metric]].refusal(
            int(arms[at]), columns[metric][at], f"for {names[metric]!r}, {words}"
        )
        error = MeasurementError(f"{words} {lack}" if lack else refusal, subject)
    return Admitted(rows.losing(lost).valued(values), error, (arms, numbers))
