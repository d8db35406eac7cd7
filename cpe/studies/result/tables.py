"""A result as HTML tables, for a notebook or a page."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.reports import format_ends, format_estimate, html_table
from cpe.studies.result import wording
from cpe.studies.result.findings import Findings

_MOST_ROWS = 30


def overview(result: Findings) -> str:
    """Return what the printed lines say, but for the arms' means."""
    elsewhere = {f"{result.statistic.capitalize()}s"} | (set() if verdict(result) else {"Answer"})
    return html_table((), [row for row in wording.rows(result) if row[0] not in elsewhere])


def verdict(result: Findings) -> list[str]:
    """Return the answer's sentences, unless it is a list that `decisions` shows."""
    listed = isinstance(result.answer, tuple) and result.totals
    return [] if listed else wording.sentences(result)


def decisions(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each of the answer's decisions, or for the first `most`, if it has many."""
    if not result.totals or isinstance(result.answer, frozenset):
        return ""
    named = [*result.totals][:most]
    listed = isinstance(result.answer, tuple)
    names = result.question.sentences(tuple(named), result.space.describe) if listed else ()
    columns = {"decision": names if len(names) == len(named) else map(result.space.describe, named)}
    for name, totals in wording.columns(result).items():
        cells = [wording.estimate(result, total) for total in totals[:most]]
        columns[name + "_" * (name in columns)] = cells
    return _first_rows(columns, len(result.totals))


def answer(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each arm of the answer, or for the first `most`."""
    if not isinstance(result.answer, frozenset):
        return decisions(result, most)
    chosen = np.flatnonzero(result.counts.arms.mask(result.answer))
    return _table(result, chosen, most, {}) if len(chosen) else ""


def arms(result: Findings, most: int = _MOST_ROWS) -> str:
    """Return a row for each arm, or for the `most` that matter most."""
    roles = dict.fromkeys(result.chosen, "answer")
    if (rival := result.runner_up) is not None:
        roles |= dict.fromkeys(rival.added, "runner-up")
        roles |= dict.fromkeys(rival.removed, "answer, not runner-up")
    return _table(result, by_interest(result), most, roles)


def by_interest(result: Findings) -> Ints:
    """Return the arms' positions: the runner-up's swap, the answer, and the most measured first."""
    labels, rival = result.counts.arms, result.runner_up
    swapped = labels.mask(rival.added | rival.removed if rival else ())
    return np.lexsort((-result.counts.array, ~labels.mask(result.chosen), ~swapped))


def _table(result: Findings, positions: Ints, most: int, roles: Mapping[Any, str]) -> str:
    shown = positions[:most].tolist()
    labels = [result.counts.arms[at] for at in shown]
    columns: dict[str, list[Any]] = {"arm": [wording.arm_name(result, arm) for arm in labels]}
    if roles:
        columns["in"] = [roles.get(arm, "") for arm in labels]
    columns["values"] = result.counts.array[shown].tolist()
    for name, metric in result.metrics.items():
        cells = [wording.estimate(result, metric.of_arm(arm)) for arm in labels]
        columns[name + "_" * (name in columns)] = cells
    if result.metrics:
        return _first_rows(columns, len(positions))
    means, intervals = result.means, result.intervals
    columns[result.statistic] = [
        None if math.isnan(mean) else format_estimate(mean, intervals[arm] if intervals else None)
        for arm, mean in zip(labels, means.array[shown].tolist(), strict=True)
    ]
    if result.intervals is not None:
        ends = result.intervals.array[shown]
        columns[f"true {result.statistic}"] = [
            "unknown" if np.isinf(pair).all() else " to ".join(format_ends(*pair)) for pair in ends
        ]
    return _first_rows(columns, len(positions))


def _first_rows(columns: Mapping[str, Iterable[Any]], count: int) -> str:
    """Return a table that says how many of `count` rows it leaves out."""
    rows = list(zip(*columns.values(), strict=True))
    if count > len(rows):
        rows.append((f"and {count - len(rows):,} more", *[""] * (len(columns) - 1)))
    return html_table(list(columns), rows)
