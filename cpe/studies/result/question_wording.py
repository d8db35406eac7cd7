"""The sentences of a result with several metrics, or with a question of its own."""

from __future__ import annotations

import math
from typing import Any

from cpe.core.labels import Decision
from cpe.core.reports import format_ends, format_estimate
from cpe.studies.result.findings import Findings
from cpe.studies.result.metrics import Total

_MOST_LINES = 30


def estimate(result: Findings, total: Total) -> str:
    """Return an estimate, with its interval if that says anything."""
    text = "unknown" if total.value is None else format_estimate(total.value, total.interval)
    if result.concerns or total.interval is None or not all(map(math.isfinite, total.interval)):
        return text
    low, high = format_ends(*total.interval)
    return text if low == high else f"{text} ({low} to {high})"


def worth(result: Findings) -> str:
    """Return the word for what a decision is worth."""
    return "total" if result.question.sums else "value"


def columns(result: Findings) -> dict[str, list[Total]]:
    """Return the totals of the answer's decisions: the objective's, and then each metric's."""
    totals = result.totals or {}
    found = {} if result.question.scores() else {result.objective or "total": [*totals.values()]}
    for name, metric in result.metrics.items():
        if name != result.objective:
            found[name + "_" * (name in found)] = [*map(metric.total, totals)]
    return found


def sentences(result: Findings, with_totals: bool = True) -> list[str]:
    """Return the answer as its question words it, unless it is just the best decision."""
    if result.totals is None or isinstance(result.answer, frozenset):
        return []
    table = columns(result) if with_totals and isinstance(result.answer, tuple) else {}
    places = {decision: at for at, decision in enumerate(result.totals)}

    def name(decision: Decision) -> str:
        cells = (f"{key} {estimate(result, each[places[decision]])}" for key, each in table.items())
        return result.space.describe(decision) + (f": {', '.join(cells)}" if table else "")

    lines = result.question.sentences(result.answer, name)
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return lines[:_MOST_LINES] + more


def difference(result: Findings) -> str:
    """Return the difference behind a verdict."""
    if result.difference is None or result.totals is None:
        return ""
    first, second, *_ = (estimate(result, total) for total in result.totals.values())
    return f"{estimate(result, result.difference)}, which is {first} less {second}"


def limits(result: Findings) -> list[str]:
    """Return each limit on a metric, beside the answer's total of it if it has just one."""
    found = []
    for name, metric in result.metrics.items():
        if metric.limit:
            own = estimate(result, Total(metric.value, metric.interval))
            beside = f"; the answer's is {own}" if isinstance(result.answer, frozenset) else ""
            found.append(f"{name} {metric.limit}{beside}.")
    return found


def recorded(result: Findings) -> str:
    """Return the best decision's totals of the metrics that no other line has."""
    if not isinstance(result.answer, frozenset):
        return ""
    return ", ".join(
        f"{name} {estimate(result, Total(metric.value, metric.interval))}"
        for name, metric in result.metrics.items()
        if name != result.objective and not metric.limit
    )


def promise(result: Findings, tolerance: Any) -> str:
    """Return what holds of the answer, with that tolerance, in one or two sentences."""
    if not result.totals and result.answer in (None, ()):
        return "Every decision misses a limit."
    slacks = [metric.limit.slack for metric in result.metrics.values() if metric.limit]
    met = "The limits are met" + ", to within their slack" * any(slacks)
    return f"{met}. " * bool(slacks) + result.question.promise(tolerance)
