"""Progress toward the certificate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cpe.core.errors import InputError
from cpe.plot.canvas import COLOURS, GREY, axes, caption, expect, plain_ticks
from cpe.studies.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def progress(result: Result, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the gap bound against the pulls, as it falls toward the tolerance.

    A star marks the certificate. Drawing several results on one `ax` compares them.

    Args:
        result: The result of a run with a noise model.
        label: Its name in the legend. The default is the learner's.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1}, sigma=1)
        >>> result = cpe.explore(space, source, noise=cpe.Gaussian(1), tolerance=0.1, seed=0)
        >>> cpe.plot.progress(result).get_xscale()
        'log'
    """
    expect(result, Result, "cpe.explore or study.result()")
    if result.concerns:
        raise InputError("this result has no gap bound to draw, since it is in question")
    if result.gap_bound is None:
        raise InputError("this result has no gap bound to draw; explore with noise= to get one")
    ax = axes(ax)
    pulls, bounds = np.array([point for point in result.trace if point[0]], float).reshape(-1, 2).T
    colour = COLOURS[sum(line.get_gid() == "trace" for line in ax.lines) % len(COLOURS)]
    name = f"{caption(label or result.algorithm, 60)}: {result.pulls:,} pulls"
    ax.plot(pulls, bounds, ".-", color=colour, markersize=4, label=name, gid="trace")
    if result.reached_tolerance:
        ax.plot(pulls[-1:], bounds[-1:], "*", color=colour, markersize=14, zorder=3, clip_on=False)
    tolerance = result.tolerance
    tolerance = max(tolerance.values()) if isinstance(tolerance, dict) else tolerance
    level = f"tolerance {tolerance:g}"
    if tolerance and all(text.get_text() != level for text in ax.texts):
        ax.axhline(tolerance, color=GREY, linestyle="--", linewidth=1, zorder=1)
        spot, frame = (0, tolerance), ax.get_yaxis_transform()
        ax.annotate(level, spot, (6, 4), xycoords=frame, textcoords="offset points")
    _scale(ax)
    ax.set(xlabel="pulls", ylabel="gap bound")
    ax.set_title("How far from the best the answer can be", loc="left", wrap=True)
    ax.legend(frameon=False, loc="upper right")
    return ax


def _scale(ax: Axes) -> None:
    """Make both axes logarithmic, with room for a bound of 0 if there is one."""
    if not any(len(np.asarray(line.get_xdata())) for line in ax.lines if line.get_gid()):
        return
    heights = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    ax.set_xscale("log")
    if heights.all():
        ax.set_yscale("log")
        ax.set_ylim(heights.min() / 1.5, heights.max() * 1.5)
        plain_ticks(ax.yaxis)
    elif heights.any():
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(heights[heights > 0].min())))
        ax.set_ylim(0, heights.max() * 1.5)
        ax.yaxis.set_major_formatter("{x:,g}")
    ax.autoscale(axis="x")
    plain_ticks(ax.xaxis)
