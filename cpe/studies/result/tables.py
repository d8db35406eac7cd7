"""A result as HTML tables, for a notebook or a page."""

from __future__ import annotations

import math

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
        ("Guarantee", wording.guarantee(result)),
        ("Cost", wording.effort(result)),
        ("Runner-up", wording.runner_up(result)),
        ("In doubt", wording.doubts(result)),
        ("Forecast", wording.forecast(result)),
        *(("Note", note) for note in result.notes),
        *(("Advice", line) for line in wording.advice(result)),
    ]
    return html_table((), [row for row in rows if row[1]])


def arms(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each arm, or for the `most` that matter most."""
    labels, rival = result.counts.arms, result.runner_up
    roles = dict.fromkeys(result.best or (), "answer")
    if rival is not None:
        roles |= dict.fromkeys(rival.added, "runner-up")
        roles |= dict.fromkeys(rival.removed, "answer, not runner-up")
    rows: list[tuple[object, ...]] = []
    for at in by_interest(result)[:most].tolist():
        arm, mean = labels[at], result.means.array[at]
        ends = () if result.intervals is None else format_ends(*result.intervals.array[at])
        known = (result.counts.array[at], None if math.isnan(mean) else mean, *ends)
        rows.append((wording.arm_name(result, arm), roles.get(arm, ""), *known))
    header = ("arm", "in", "count", "mean", *(() if result.intervals is None else ("low", "high")))
    if len(labels) > most:
        rows.append((f"and {len(labels) - most:,} more", *[""] * (len(header) - 1)))
    return html_table(header, rows)


def by_interest(result: Findings) -> Ints:
    """Return the arms' positions: the runner-up's swap, the answer, and the most measured first."""
    labels, rival = result.counts.arms, result.runner_up
    swapped = labels.mask(rival.added | rival.removed if rival else ())
    return np.lexsort((-result.counts.array, ~labels.mask(result.best or ()), ~swapped))
