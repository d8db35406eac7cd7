"""Answers that are a mapping with a number for each metric."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.lost import is_empty

UNNAMED = ""
"""The name of the one metric of a study that names none."""


def columns_of(answers: Any, metrics: Sequence[str]) -> list[Any]:
    """Return each metric's entries of the answers, with None where an answer has none.

    A lone metric may come as a bare number. Keys that are no metric's are ignored.
    """
    if len(metrics) == 1 and isinstance(answers, np.ndarray) and answers.dtype != object:
        return [answers]
    lone = len(metrics) == 1
    return [
        [one.get(name) if hasattr(one, "keys") else one if lone else None for one in answers]
        for name in metrics
    ]


def as_answers(values: Floats, metrics: Sequence[str]) -> Any:
    """Return an array of mappings, given a row of values for each."""
    by_name = (dict(zip(metrics, row, strict=True)) for row in values.tolist())
    return np.fromiter(by_name, object, len(values))


def lacking(answer: Any, metrics: Sequence[str]) -> str | None:
    """Say which metrics an answer does not have, if there are any."""
    if not metrics or is_empty(answer):
        return None
    if not hasattr(answer, "keys"):
        wanted = f"gave {answer!r:.80}; expected a dict with the metrics {name_some(metrics)}"
        return wanted if len(metrics) > 1 else None
    missing = [name for name in metrics if name not in answer]
    has = name_some(answer.keys()) or "no key"
    return f"gave no {name_some(missing)}; its answer has {has}" if missing else None


def side_by_side(each: Sequence[Rows], deciding: int) -> Rows:
    """Return one set of rows, given the same history for each metric alone."""
    if len({(rows.targets.tobytes(), rows.cases.tobytes()) for rows in each}) > 1:
        raise InputError("some rows of the history lack a metric; fill them in, or leave them out")
    values = np.column_stack([rows.values for rows in each])
    lost = np.asarray(np.isnan(values[:, :deciding]).any(axis=1))
    values[lost] = np.nan
    uses = np.max([rows.source.uses for rows in each], axis=0)
    return each[0]._replace(lost=None).losing(lost).valued(values).used_as(uses)
