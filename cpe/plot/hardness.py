"""Each arm's complexity, beside that of Chen et al."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cpe.analysis.complexities.report import Complexity
from cpe.core.reports import format_cell
from cpe.plot.canvas import BLUE, GREY, MOST_NAMES, ORANGE, axes, caption, expect, plain_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def complexities(report: Complexity, *, ax: Axes | None = None) -> Axes:
    """Draw H_i beside Chen's H_i, from the hardest arm to the easiest.

    Arms whose H_i is 0 or infinite have no place on the logarithmic scale, and are counted
    below it. Chen's values are left out when the width is unknown.

    Args:
        report: What `cpe.complexity` returned.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> cpe.plot.complexities(cpe.complexity(space, [1.0, 0.5, 0.0])).get_yscale()
        'log'
    """
    expect(report, Complexity, "cpe.complexity")
    ax = axes(ax, (8, 4))
    ours = report.per_arm.array
    order = np.argsort(-ours, kind="stable")
    order = order[(ours[order] > 0) & np.isfinite(ours[order])]
    ranks, named = np.arange(1, len(order) + 1), len(order) <= MOST_NAMES
    style, size = ("o", 5) if named else ("-", 3)
    if report.chen_per_arm is not None:
        chen = report.chen_per_arm.array[order]
        if named:
            ax.vlines(ranks, ours[order], chen, color=GREY, linewidth=1)
        name = f"Chen et al.: H = {format_cell(report.chen_total)}"
        ax.plot(ranks, chen, "o", color=ORANGE, markersize=size + 2, mew=0, label=name)
    name = f"Gabillon et al.: H {'=' if report.exact else '≤'} {format_cell(report.total)}"
    ax.plot(ranks, ours[order], style, color=BLUE, markersize=size, mew=0, label=name)
    if len(order):
        ax.set_yscale("log")
        plain_ticks(ax.yaxis)
    if named:
        names = [caption(report.per_arm.arms[at]) for at in order]
        ax.set_xticks(ranks, names, rotation=90, size=9 if len(order) <= 25 else 7)
    hidden = {"0": int((ours == 0).sum()), "∞": int(np.isinf(ours).sum())}
    notes = [f"{count:,} with $H_i$ = {value}" for value, count in hidden.items() if count]
    ax.set_xlabel("arms, hardest first" + (f" (not shown: {', '.join(notes)})" if notes else ""))
    ax.set_ylabel("$H_i$" if report.exact else "$H_i$ (upper bound)")
    ax.set_title("How hard each arm is to decide", loc="left")
    ax.legend(frameon=False, loc="upper right")
    return ax
