"""A result as HTML tables, for a notebook or a page."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.reports import format_ends, html_table
from cpe.studies.result import wording
from cpe.studies.result.findings import Findings

_MOST_ROWS = 30


def overview(result: Findings) -> str:
    """Return what the printed lines say, but for the arms' means."""
    rows = [
        ("Best", wording.answer(result)),
        ("Estimated total", wording.total(result)),
        *(("Limit", text) for text in wording.limits(result)),
        ("Guarantee", wording.guarantee(result)),
        ("Cost", wording.effort(result)),
        ("Runner-up", wording.runner_up(result)),
        ("In doubt", wording.doubts(result)),
        ("Forecast", wording.forecast(result)),
        *(("Note", note) for note in wording.notes(result)),
        *(("Advice", line) for line in wording.advice(result)),
    ]
    return html_table((), [row for row in rows if row[1]])


def answer(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each arm of the answer, or for the first `most`."""
    chosen = np.flatnonzero(result.counts.arms.mask(result.best or ()))
    return _table(result, chosen, most, {}) if len(chosen) else ""


def arms(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each arm, or for the `most` that matter most."""
    roles = dict.fromkeys(result.best or (), "answer")
    if (rival := result.runner_up) is not None:
        roles |= dict.fromkeys(rival.added, "runner-up")
        roles |= dict.fromkeys(rival.removed, "answer, not runner-up")
    return _table(result, by_interest(result), most, roles)


def by_interest(result: Findings) -> Ints:
    """Return the arms' positions: the runner-up's swap, the answer, and the most measured first."""
    labels, rival = result.counts.arms, result.runner_up
    swapped = labels.mask(rival.added | rival.removed if rival else ())
    return np.lexsort((-result.counts.array, ~labels.mask(result.best or ()), ~swapped))


def _table(result: Findings, positions: Ints, most: int, roles: Mapping[Any, str]) -> str:
    shown = positions[:most].tolist()
    labels = [result.counts.arms[at] for at in shown]
    columns: dict[str, list[Any]] = {"arm": [wording.arm_name(result, arm) for arm in labels]}
    if roles:
        columns["in"] = [roles.get(arm, "") for arm in labels]
    columns["values"] = result.counts.array[shown].tolist()
    columns["mean"] = [None if math.isnan(mean) else mean for mean in result.means.array[shown]]
    if result.intervals is not None:
        ends = result.intervals.array[shown]
        columns["true mean"] = [" to ".join(format_ends(low, high)) for low, high in ends]
    rows = list(zip(*columns.values(), strict=True))
    if len(positions) > most:
        rows.append((f"and {len(positions) - most:,} more", *[""] * (len(columns) - 1)))
    return html_table(list(columns), rows)
