"""What the plots share: their axes, colours and labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError
from cpe.core.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue and orange stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREY, INK = "#2166ac", "#e66101", "#969696", "#252525"
COLOURS = (BLUE, ORANGE, "#1b9e77", "#984ea3", INK, "#a6761d")
TINTS = {BLUE: "#a6c2de", ORANGE: "#f5b483"}
MOST_NAMES = 60
"""Beyond this many arms or nodes, names would only hide the picture."""


def axes(ax: Axes | None, size: tuple[float, float] = (7, 4)) -> Axes:
    """Return `ax`, or the axes of a new figure, with no frame at the top and right."""
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def is_narrow(ax: Axes) -> bool:
    """Whether the figure is about as wide as a telephone's screen."""
    return bool(ax.figure.bbox.width < 5 * ax.figure.dpi)


def head(ax: Axes, title: str, markerscale: float = 1.0) -> None:
    """Put a title and a legend above `ax`: side by side, or on a narrow figure in two rows."""
    narrow = is_narrow(ax)
    ax.set_title(title, loc="left", wrap=True, pad=22 if narrow else None)
    if ax.get_legend_handles_labels()[0]:
        look = {"borderaxespad": 0, "handletextpad": 0, "ncols": 2, "markerscale": markerscale}
        ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), fontsize=9, **look)


def expect(given: Any, kind: type, source: str) -> None:
    """Refuse what a plot cannot draw, and say where the right thing comes from."""
    if not isinstance(given, kind):
        raise InputError(
            f"this plot draws a cpe.{kind.__name__}, from {source}; got a {type(given).__name__}"
        )


def caption(label: Any, longest: int = 28) -> str:
    """Return a label as short text, in which Matplotlib sees no mathematics."""
    text = "–".join(map(str, label)) if isinstance(label, tuple) else str(label)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    text = text.encode(errors="replace").decode()
    # A legend leaves out a label that starts with an underscore.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def plain_ticks(axis: Any) -> None:
    """Write a logarithmic axis' numbers as 1,000 and not as powers."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=tuple(steps)))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.0f}" if 1 <= x < 1e9 else f"{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def pull_shades(ax: Axes, counts: Ints) -> Any:
    """Return the logarithmic colour scale of the pulls, and draw its bar beside `ax`."""
    from matplotlib import cm, colormaps, colors

    least, most = max(int(counts.min()), 1), int(counts.max())
    blues = colors.ListedColormap(colormaps["Blues"](np.linspace(0.18, 1, 256)))
    shades = cm.ScalarMappable(colors.LogNorm(least, max(most, 2 * least), True), blues)
    bar = ax.figure.colorbar(shades, ax=ax, label="pulls", fraction=0.04, pad=0.02, shrink=0.85)
    bar.ax.spines["outline"].set_visible(False)
    plain_ticks(bar.ax.yaxis)
    return shades
