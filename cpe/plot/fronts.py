"""Decisions by their totals of two metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.plot.canvas import BLUE, GREY, ORANGE, TINTS, axes, caption, expect, head
from cpe.spaces.oracle import Oracle
from cpe.studies.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 15


def front(
    result: Result, x: str | None = None, y: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw decisions by their estimated totals of two metrics, with the answer's in orange.

    Lines show the answer's intervals, and dashes any limits. Others are drawn if they are few.

    Args:
        result: A result with two or more metrics, usually of a `Front`.
        x: The metric across. The default is the result's second.
        y: The metric upward. The default is its first.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import cpe
        >>> log = {"a": [{"score": 0.9, "usd": 2}], "b": [{"score": 0.7, "usd": 1}]}
        >>> question = cpe.questions.Front(score="max", usd="min")
        >>> result = cpe.assess(list(log), log, question=question)
        >>> [text.get_text() for text in cpe.plot.front(result).texts]
        ['a', 'b']
    """
    expect(result, Result, "cpe.explore or study.result()")
    spare = [name for name in result.metrics if name not in (x, y)]
    names = [name or (spare.pop(0) if spare else "") for name in (y, x)][::-1]
    if not result.metrics.keys() >= set(names):
        has = name_some(result.metrics) or "one"
        raise InputError(f"this plot needs two of the result's metrics, and it has {has}")
    metrics, oracle, ax = [result.metrics[name] for name in names], Oracle(result.space), axes(ax)
    chosen = list(result.totals or ())
    rows = result.question.listed(oracle)
    listed = map(oracle.arms.labels, () if rows is None else rows)
    others = [each for each in listed if each not in (result.totals or ())]
    for label, colour, some in (
        ("other decisions", TINTS[BLUE], others),
        ("the answer", ORANGE, chosen),
    ):
        points = np.array([[one.total(each).value for each in some] for one in metrics], float)
        if some:
            ax.plot(*points, "o", color=colour, mew=0, label=label, gid=label, zorder=3)
    ends = [[one.total(each).interval or (np.nan,) * 2 for each in chosen] for one in metrics]
    if chosen and not result.concerns:
        # Wide intervals run off the edge, so that the points keep their room.
        look: dict[str, Any] = {"color": ORANGE, "alpha": 0.35, "linewidth": 1}
        ax.margins(0.15)
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        ax.hlines(points[1], *np.clip(ends[0], *ax.get_xlim()).T, **look)
        ax.vlines(points[0], *np.clip(ends[1], *ax.get_ylim()).T, **look)
    for at, decision in enumerate(chosen * (len(chosen) <= _MOST_NAMED)):
        name, offset = caption(result.space.describe(decision)), (5, -11 if at % 2 else 4)
        ax.annotate(name, tuple(points[:, at]), offset, textcoords="offset points", fontsize=9)
    for metric, line in zip(metrics, (ax.axvline, ax.axhline), strict=True):
        for end in (metric.limit.at_least, metric.limit.at_most) if metric.limit else ():
            if end is not None:
                line(end, color=GREY, linestyle="--", linewidth=1, gid="limit")
    ways = {
        name: f" ({'less' if low else 'more'} is better)"
        for name, low in (result.question.scores() or {}).items()
    }
    ax.set_xlabel(caption(names[0]) + ways.get(names[0], ""))
    ax.set_ylabel(caption(names[1]) + ways.get(names[1], ""))
    head(ax, "The decisions' estimated totals")
    return ax
