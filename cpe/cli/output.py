"""Printing and drawing reports."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from cpe import plot
from cpe.cli.options import Options
from cpe.core.extras import require
from cpe.studies.result import Result

NOT_DONE, CONCERN, REFUSED = 6, 7, 8


def show_result(options: Options, result: Result, positions: Any = None) -> int:
    """Print a result, draw it if --plot asks, and return the exit code."""
    print(result.to_json() if options.json else result.summary(advice=False))
    if getattr(options, "plot", None):
        answer = partial(plot.decision, result.space, result, positions=positions)
        panels = [partial(plot.front, result) if result.question.scores() else answer]
        if result.trace:
            panels.append(partial(plot.progress, result))
        draw(options.plot, *panels)
    if options.gate:
        return _verdict(result)
    if result.status == "in_question" and getattr(options, "check", True):
        return CONCERN  # Only `study status` can do without --check, to show and not to judge.
    return CONCERN if options.fail_on_concern and result.concerns else 0


def _verdict(result: Result) -> int:
    """Return 0 only if the answer is yes, or names a decision, and that has been shown."""
    if result.concerns:
        return CONCERN
    if not (result.reached_tolerance or (result.gap_bound == 0 and result.precision is None)):
        return NOT_DONE
    return REFUSED if result.answer is False or not result.totals else 0


def draw(path: str, *panels: Callable[..., Any]) -> None:
    """Save plots side by side in one image."""
    size = (7.5 * len(panels), 5.5)
    figure = require("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    for panel, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(ax=ax)
    figure.savefig(path, dpi=120)
