"""The answer of a run, and where its pulls went."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import numbered
from cpe.plot.canvas import (
    BLUE,
    INK,
    MOST_NAMES,
    ORANGE,
    axes,
    caption,
    expect,
    is_narrow,
    pull_shades,
)
from cpe.plot.networks import draw_network
from cpe.spaces.base import DecisionSpace
from cpe.studies.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NUMBERS = 200  # a grid of more cells has no room for the means
_DIGITS = ((0.01, 0.2, ".3f"), (0.2, 10, ".2f"), (10, 100, ".1f"), (100, 1e5, ".0f"))


def decision(
    space: DecisionSpace,
    result: Result,
    *,
    kind: Literal["grid", "graph", "bars"] | None = None,
    positions: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the answer in orange, and each arm's pulls in blue.

    Args:
        space: The space that was explored.
        result: The result, which need not be final.
        kind: `"grid"` for `(row, column)` arms, with each mean in its cell; `"graph"` for
            edges; `"bars"` for any arms. By default `space.drawn_as` or the labels decide.
        positions: The `(x, y)` of some or all nodes, such as `Graph.positions`.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 3}, sigma=1)
        >>> result = cpe.explore(space, source, budget=60, seed=0)
        >>> cpe.plot.decision(space, result).get_xlabel()
        'pulls'
    """
    expect(result, Result, "cpe.explore or study.result()")
    arms = space.arms
    counts = arms.vector(result.counts, "the result").astype(np.int64)
    chosen = arms.mask(result.chosen)
    lengths = {len(arm) if isinstance(arm, tuple) else 0 for arm in arms}
    fits = {"grid": lengths == {2}, "graph": bool(lengths) and lengths <= {2, 3}, "bars": True}
    if kind is None:
        apart = fits["grid"] and not {arm[0] for arm in arms} & {arm[1] for arm in arms}
        as_grid = space.drawn_as == "grid" or (apart and not space.drawn_as and not positions)
        kind = "grid" if as_grid and fits["grid"] else "graph" if fits["graph"] else "bars"
    if not fits.get(kind):
        possible = " or ".join(repr(name) for name in fits if fits[name])
        raise InputError(f"these arms cannot be drawn as {kind!r}; kind may be {possible}")
    if kind == "grid":
        means = np.array([result.means[arm] for arm in arms], float)
        ax = _draw_grid(ax, arms, counts, chosen, means)
    elif kind == "graph":
        ax = axes(ax, (8, 6))
        draw_network(ax, arms, counts, chosen, positions, space.drawn_as == "digraph")
    else:
        ax = _draw_bars(ax, arms, counts, chosen)
    answer = "The answer (orange)" if chosen.any() else "No arm is chosen"
    if result.totals is None:
        answer = "No answer yet"
    ax.set_title(f"{answer} after {result.pulls:,} pulls", loc="left", wrap=True)
    return ax


def _draw_grid(
    ax: Axes | None, pairs: Sequence[Any], counts: Ints, chosen: Mask, means: Floats
) -> Axes:
    rows, ys = numbered([row for row, _ in pairs])
    columns, xs = numbered([column for _, column in pairs])
    ax = axes(ax, (min(2.5 + 0.6 * len(columns), 12), min(1.5 + 0.5 * len(rows), 9)))
    from matplotlib.patches import Rectangle

    shades = pull_shades(ax, counts)
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[ys, xs] = np.maximum(counts, 1)
    roomy = grid.size <= _MOST_NUMBERS and not (is_narrow(ax) and len(columns) > 8)
    borders = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    look: dict[str, Any] = {"edgecolors": "white", "linewidth": 1.5 * roomy}
    ax.pcolormesh(*borders, grid, cmap=shades.cmap, norm=shades.norm, **look)
    for x, y in zip(xs[chosen], ys[chosen], strict=True):
        frame = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=ORANGE, lw=3 if roomy else 1.5)
        ax.add_patch(frame).set_clip_on(False)
    largest = np.abs(means[counts > 0]).max(initial=0)
    digits = next((form for low, high, form in _DIGITS if low <= largest < high), ".3g")
    for at in np.flatnonzero(roomy & (counts > 0)):
        text, colour = f"{means[at]:{digits}}", "white" if shades.norm(counts[at]) > 0.5 else INK
        ax.text(xs[at], ys[at], text, ha="center", va="center", size=8, color=colour)
    _label_grid(ax, rows, columns)
    return ax


def _label_grid(ax: Axes, rows: list[Any], columns: list[Any]) -> None:
    for axis, names in ((ax.xaxis, columns), (ax.yaxis, rows)):
        shown = range(0, len(names), -(-len(names) // MOST_NAMES))
        size = 9 if len(names) <= 20 else 6
        axis.set_ticks(shown, [caption(names[at]) for at in shown], size=size)
    if sum(len(caption(name)) + 1 for name in columns) > (22 if is_narrow(ax) else 50):
        for name in ax.get_xticklabels():
            name.set(rotation=45 if len(columns) <= 20 else 90, ha="right", rotation_mode="anchor")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(length=0, pad=5)
    ax.spines[:].set_visible(False)


def _draw_bars(ax: Axes | None, arms: Sequence[Any], counts: Ints, chosen: Mask) -> Axes:
    # Of many arms, those of the answer and then the most pulled are shown.
    shown = np.sort(np.lexsort((-counts, ~chosen))[:MOST_NAMES])
    ax = axes(ax, (7, 1.5 + 0.18 * len(shown)))
    ax.barh(range(len(shown)), counts[shown], color=np.where(chosen[shown], ORANGE, BLUE))
    ax.set_yticks(range(len(shown)), [caption(arms[at]) for at in shown], size=9)
    ax.set(xlabel="pulls", ylim=(len(shown) - 0.4, -0.6))
    if len(shown) < len(arms):
        ax.set_ylabel(f"{len(shown)} of {len(arms):,} arms")
    return ax
