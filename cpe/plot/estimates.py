"""Each arm's estimated mean, with its interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.plot.canvas import BLUE, MOST_NAMES, ORANGE, TINTS, axes, caption, expect, head, is_narrow
from cpe.studies.feedback import KINDS
from cpe.studies.result import Result
from cpe.studies.result.wording import arm_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_NAME = 40
_MARGIN = 0.05
_POINTS_AN_INCH = 72

_WIDEST_SHOWN = 90
"""Of many arms, intervals that reach beyond this percentile run off the edge."""


def means(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draw each arm's mean as measured, with its interval, and the answer's arms in orange.

    The arms are sorted by their means. Those without one are counted in the axis label.

    Args:
        result: The result, which need not be final. Without a noise model it has no intervals.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 3, "c": 1}, sigma=1)
        >>> result = cpe.explore(space, source, noise=cpe.Gaussian(1), seed=0)
        >>> cpe.plot.means(result).get_yticklabels()[0].get_text()
        'b'
    """
    expect(result, Result, "cpe.explore or study.result()")
    arms, estimates = result.means.arms, result.means.array
    order = np.argsort(estimates if result.minimize else -estimates, kind="stable")
    order = order[np.isfinite(estimates[order])]
    if not len(order) and not KINDS[result.feedback].reveals_arms and result.best is not None:
        raise InputError("these totals tell no arm's mean by itself; cpe.plot.decision draws them")
    named, ranks = len(order) <= MOST_NAMES, np.arange(1, len(order) + 1)
    ax = axes(ax, (7.5, 1.6 + 0.22 * max(len(order), 3) if named else 5.5))
    points, chosen = estimates[order], arms.mask(result.chosen)[order]
    ends = None if result.intervals is None else result.intervals.array[order]
    limits = _limits(points, ends, whole=named)
    # On small axes the names shrink, and the lines of thousands of arms merge into a band.
    row = _POINTS_AN_INCH * ax.bbox.height / ax.figure.dpi / max(len(order), 1)
    width, size = float(np.clip(0.7 * row, 0.3, 2.5)), float(np.clip(row, 2.5, 6))
    kinds = (
        ("other arms" if chosen.any() else "arms", BLUE, ~chosen),
        ("in the answer", ORANGE, chosen),
    )
    for name, colour, some in sorted(kinds, key=lambda kind: -kind[2].sum()):
        if not some.any():
            continue
        if ends is not None:
            low, high = np.clip(ends[some], *limits).T
            ax.hlines(ranks[some], low, high, colors=TINTS[colour], linewidth=width, gid=name)
        ax.plot(points[some], ranks[some], "o", color=colour, ms=size, mew=0, label=name)
    if named:
        longest = 28 if is_narrow(ax) else _LONGEST_NAME
        names = [caption(arm_name(result, arms[at]), longest) for at in order.tolist()]
        ax.set_yticks(ranks, names, size=min(9, row))
    else:
        ax.set_ylabel(f"{len(order):,} arms, by rank")
    margin = 0.6 if named else 0.01 * len(order)
    ax.set(xlim=limits, ylim=(len(order) + margin, 1 - margin))
    word, missing = result.statistic, len(arms) - len(order)
    unknown = f" (not shown: {missing:,} with no {word})" if missing else ""
    ax.set_xlabel((word if ends is None else f"{word}, with its interval") + unknown, wrap=True)
    title = " of ".join([f"Each arm's {word}", *map(caption, [*result.metrics][:1])])
    head(ax, title, markerscale=6 / size)
    return ax


def _limits(points: Floats, ends: Floats | None, whole: bool) -> tuple[float, float]:
    """Return a range that holds every mean, and the finite intervals: all if `whole`, or most."""
    reach = points
    if ends is not None:
        for side, percentile in zip(ends.T, (100 - _WIDEST_SHOWN, _WIDEST_SHOWN), strict=True):
            finite = side[np.isfinite(side)]
            if not whole and len(finite):
                finite = np.percentile(finite, [percentile])
            reach = np.concatenate([reach, finite])
    low, high = (float(reach.min()), float(reach.max())) if len(reach) else (0.0, 1.0)
    margin = _MARGIN * (high - low or abs(high) or 1.0)
    return low - margin, high + margin
