"""Plots of a comparison that swept the budget or delta."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING

from cpe.core.errors import InputError
from cpe.plot.canvas import COLOURS, GREY, INK, axes, caption, expect, plain_ticks
from cpe.studies.comparison.report import Comparison, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^Dv"


def error_against_budget(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each learner's error rate, with its 95% interval, against the budget.

    Args:
        comparison: What `cpe.compare(..., budget=[...])` returned.
        ax: The axes to draw on. The default is those of a new figure.
    """
    ax = _curves(
        comparison, ax, "budget", "error_rate", lambda row: (row.error_low, row.error_high)
    )
    ax.set(xlabel="budget", ylabel="error rate, with its 95% interval", ylim=(0, None))
    plain_ticks(ax.xaxis)
    ax.legend(frameon=False)
    return ax


def pulls_against_delta(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each learner's mean pulls against delta, with error bars, above the lower bound.

    A cross marks a mean that is too low, because some of its runs hit the cap.

    Args:
        comparison: What `cpe.compare(..., delta=[...])` returned.
        ax: The axes to draw on. The default is those of a new figure.
    """
    ax = _curves(comparison, ax, "delta", "pulls", _pulls_interval)
    rows = comparison.rows
    bounded = [row for row in rows if 0 < (row.lower_bound or 0) < math.inf]
    for tolerance, marker in zip(sorted({row.tolerance or 0 for row in bounded}), cycle(".|12")):
        floors = {
            (row.delta, row.lower_bound) for row in bounded if (row.tolerance or 0) == tolerance
        }
        name = "lower bound" + f", tolerance {tolerance:g}" * ("tolerance" in comparison.swept)
        ax.plot(*zip(*sorted(floors), strict=True), "--", marker=marker, color=GREY, label=name)
    if capped := [(row.delta, row.pulls) for row in rows if row.capped]:
        ax.plot(*zip(*capped, strict=True), "x", color=INK, ms=11, label="some runs hit the cap")
    ax.set(xlabel="delta", ylabel="mean pulls, ± 2 standard errors", yscale="log")
    ax.xaxis.set_inverted(True)
    plain_ticks(ax.yaxis)
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _curves(
    comparison: Comparison,
    ax: Axes | None,
    x: str,
    y: str,
    ends: Callable[[Summary], tuple[float, float]],
) -> Axes:
    """Draw a line with error bars for each learner and each value of any other swept setting."""
    expect(comparison, Comparison, "cpe.compare")
    if len(comparison.problems) > 1:
        raise InputError(
            f"this comparison has {len(comparison.problems):,} problems, and a plot shows one; "
            f"pass comparison.only(name), such as comparison.only({comparison.problems[0]!r})"
        )
    rows = comparison.rows
    if getattr(rows[0], x) is None:
        raise InputError(f"this comparison has no {x}; run cpe.compare with {x}=[...]")
    others = [name for name in comparison.swept if name != x]
    lines: dict[str, list[Summary]] = {}
    for row in sorted(rows, key=lambda row: getattr(row, x)):
        setting = [f"{name} {getattr(row, name):g}" for name in others]
        lines.setdefault(", ".join([caption(row.algorithm, 60), *setting]), []).append(row)

    ax = axes(ax)
    for (label, line), colour, marker in zip(lines.items(), cycle(COLOURS), cycle(_MARKERS)):
        across, up = ([getattr(row, name) for row in line] for name in (x, y))
        ax.plot(across, up, marker=marker, ms=4, color=colour, label=label)
        low, high = zip(*map(ends, line), strict=True)
        ax.vlines(across, low, high, color=colour, linewidth=3, alpha=0.4)
    ax.set_xscale("log")
    return ax


def _pulls_interval(row: Summary) -> tuple[float, float]:
    return max(row.pulls - 2 * row.pulls_se, 1), row.pulls + 2 * row.pulls_se
