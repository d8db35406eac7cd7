"""Drawing arms that are the edges of a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.extras import require
from cpe.plot.canvas import INK, MOST_NAMES, caption, pull_shades

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAND = "#fdae61"
_STEPS = np.linspace(0, 1, 17)[:, None]


def draw_network(
    ax: Axes,
    edges: Sequence[Any],
    counts: Ints,
    chosen: Mask,
    positions: Mapping[Any, Any] | None,
    directed: bool,
) -> None:
    """Shade each edge by its pulls, and put a band under the chosen ones."""
    from matplotlib.collections import LineCollection

    spots = _layout(edges, positions or {})
    points = np.array(list(spots.values()))
    curves = _curves(edges, spots, float(np.ptp(points, axis=0).max()) or 1.0)
    colours = pull_shades(ax, counts).to_rgba(np.maximum(counts, 1))
    width = float(np.clip(22 / np.sqrt(len(edges)), 0.5, 3))
    band = LineCollection(
        list(curves[chosen]), colors=_BAND, linewidths=3 * width, capstyle="round", gid="answer"
    )
    ax.add_collection(band)
    ax.add_collection(LineCollection(list(curves), colors=colours, linewidths=width, gid="arms"))
    if directed:
        for curve, colour in zip(curves, colours, strict=True):
            arrow = {"arrowstyle": "-|>", "color": colour, "mutation_scale": 7 * width}
            ax.annotate("", tuple(curve[10]), tuple(curve[9]), arrowprops=arrow)
    if len(spots) <= MOST_NAMES:
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK, "lw": 0.5}
        size = 9 if len(spots) <= 20 else 7
        for node, (x, y) in spots.items():
            ax.text(x, y, caption(node), size=size, ha="center", va="center", bbox=box, zorder=4)
    else:
        ax.scatter(points[:, 0], points[:, 1], s=2.5 * width**2, color=INK, lw=0, zorder=3)
    ax.autoscale_view()
    if positions:
        ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()


def _layout(edges: Sequence[Any], given: Mapping[Any, Any]) -> dict[Any, Floats]:
    networkx = require("networkx", "plot")
    graph = networkx.Graph([edge[:2] for edge in edges])
    spots = {node: np.array(given[node], float) for node in graph if node in given}
    if not spots:
        if 10 < len(graph) <= 300 and networkx.is_connected(graph):
            return dict(networkx.kamada_kawai_layout(graph))
        return dict(networkx.spring_layout(graph, seed=0))
    # A node with no coordinates settles among its neighbours, a little to one side.
    known = np.array(list(spots.values()))
    loose = [node for node in graph if node not in spots]
    span = np.ptp(known, axis=0).max() or 1
    nudges = np.random.default_rng(0).normal(0, 0.01 * span, (len(loose), 2))
    spots |= dict.fromkeys(loose, known.mean(axis=0))
    for _ in range(20):
        for node in loose:
            spots[node] = np.mean([spots[other] for other in graph[node]], axis=0)
    return spots | {node: spots[node] + nudge for node, nudge in zip(loose, nudges, strict=True)}


def _curves(edges: Sequence[Any], spots: Mapping[Any, Floats], span: float) -> Floats:
    """Return points along each edge. Links between the same two nodes fan out."""
    total, seen = Counter(frozenset(edge[:2]) for edge in edges), Counter[Any]()
    curves = []
    for edge in edges:
        ends, start, end = frozenset(edge[:2]), spots[edge[0]], spots[edge[1]]
        if len(ends) == 1:
            turn = 2 * np.pi * _STEPS
            offset = 0.04 * span * (1 + seen[ends]) * np.hstack([np.sin(turn), 1 - np.cos(turn)])
        else:
            bend = (seen[ends] - (total[ends] - 1) / 2) * (1 if tuple(start) < tuple(end) else -1)
            offset = 0.6 * bend * _STEPS * (1 - _STEPS) * ((end - start)[::-1] * [-1, 1])
        seen[ends] += 1
        curves.append(start + _STEPS * (end - start) + offset)
    return np.array(curves)
