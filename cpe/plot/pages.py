"""A study as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from cpe.core.reports import format_cell, html_table, render
from cpe.plot.answers import decision
from cpe.plot.canvas import MOST_NAMES, expect
from cpe.plot.certificates import progress
from cpe.plot.estimates import means
from cpe.plot.fronts import front
from cpe.studies.engine.edits import Change
from cpe.studies.feedback import KINDS
from cpe.studies.result import Result, tables, wording
from cpe.studies.study import Study

_MOST_ROWS = 200
_DPI = 150
_WIDE_INCHES, _NARROW_INCHES = 8.0, 4.0
"""Each plot is drawn at both widths, since text that is scaled down to a telephone is too small."""

_HEADLINE_LETTERS = 120
_CHANGES = {
    "tolerance": "The tolerance went from {old} to {new}.",
    "failures": "The setting for lost values went from {old} to {new}.",
    "correct": "The value of request {id} was corrected from {old} to {new}.",
    "drop": "The study went on without {arms}.",
    "late": "A value turned up after its reissue had been used.",
    "restart": "The stored learner could not be restored, and a fresh one took over.",
}


class _Picture(NamedTuple):
    wide: str
    narrow: str
    caption: str


def page(
    study: Study | Result,
    *,
    title: str | None = None,
    positions: Mapping[Any, Any] | None = None,
) -> str:
    """Return one HTML page with the answer, its guarantee, its cost and the measurements.

    The page has no script and loads nothing. Without the `plot` extra, it has no plots.

    Args:
        study: A study, which need not be done, or a result.
        title: The heading. The default has the name of the study's file.
        positions: The `(x, y)` of a graph's nodes, as for `decision`.

    Examples:
        >>> import cpe
        >>> study = cpe.Study(cpe.make_space("top_k", arms=["a", "b"], k=1), budget=10)
        >>> "No answer yet" in cpe.plot.page(study)
        True
    """
    result = study.result() if isinstance(study, Study) else study
    expect(result, Result, "cpe.explore, or a cpe.Study")
    path = result.study and result.study.path
    can_plot = bool(find_spec("matplotlib") and find_spec("networkx"))
    answer = wording.answer(result, whole=True) or " ".join(tables.verdict(result))
    proven = result.status == "certified"
    return render(
        "page.html",
        title=title or (f"Study report: {path.name}" if path else "Study report"),
        headline=answer if len(answer) <= _HEADLINE_LETTERS or tables.verdict(result) else "",
        answer_figures=list(_answer_pictures(result, positions)) if can_plot else [],
        answer_table=tables.answer(result, _MOST_ROWS),
        whole_answer=answer if len(result.best or ()) > _MOST_ROWS else "",
        total=wording.total(result),
        worth=wording.worth(result),
        difference=wording.difference(result),
        recorded=wording.recorded(result),
        look="concern" if result.concerns else "proven" if proven else "open",
        guarantee=wording.guarantee(result),
        doubts=wording.doubts(result),
        limits=wording.limits(result),
        notes=wording.notes(result),
        assumptions=result.assumptions,
        cost=list(_cost(result)),
        pull=KINDS[result.feedback].pull,
        runner_up=wording.runner_up(result, whole=True),
        changes=_changes(result, result.study.changes() if result.study else ()),
        can_plot=can_plot,
        figures=list(_measurement_pictures(result, positions)) if can_plot else [],
        arms=tables.arms(result, _MOST_ROWS),
    )


def _cost(result: Result) -> Iterator[str]:
    """Yield sentences on what the result cost, and on what that saved."""
    yield wording.effort(result)
    counts = result.counts.array
    values, even = int(counts.sum()), int(counts.max(initial=0)) * len(counts)
    if result.table_size and values < result.table_size:
        yield f"The other {result.table_size - values:,} cells have not been measured."
    elif not result.table_size and values == result.pulls < even:
        yield f"Measuring every arm as often as the most measured one would take {even:,} pulls."
    if result.budget is not None:
        yield f"The budget is {format_cell(result.budget)}."
    yield wording.forecast(result)


def _changes(result: Result, changes: Iterable[Change]) -> str:
    rows = []
    for time, kind, detail in changes:
        shown = dict(detail)
        if kind == "tolerance":
            shown = {key: format_cell(value) for key, value in shown.items()}
        if "arms" in shown:
            shown["arms"] = ", ".join(wording.arm_name(result, arm) for arm in shown["arms"])
        rows.append((time.replace("T", " ").removesuffix("+00:00"), _CHANGES[kind].format(**shown)))
    return html_table(("time (UTC)", "change"), rows) if rows else ""


def _answer_pictures(result: Result, positions: Mapping[Any, Any] | None) -> Iterator[_Picture]:
    """Yield the answer as a picture, if its space is a grid or a graph, or it is a front."""
    limited = not result.space.drawn_as and any(one.limit for one in result.metrics.values())
    if result.totals and len(result.metrics) > 1 and (limited or result.question.scores()):
        lines = " The bars hold the answer's true totals." * (result.gap_bound is not None)
        yield _picture(partial(front, result), 5.0, f"The decisions by two metrics.{lines}")
    if result.space.drawn_as and result.counts.array.any():
        draw = partial(decision, result.space, result, positions=positions)
        yield _picture(draw, 5.5, "The answer, and how often each arm was measured.")


def _measurement_pictures(
    result: Result, positions: Mapping[Any, Any] | None
) -> Iterator[_Picture]:
    """Yield each other plot that has something to show."""

    def height(rows: int) -> float:
        return 1.8 + 0.2 * rows if rows <= MOST_NAMES else 5.5

    if known := int(np.isfinite(result.means.array).sum()):
        caption = f"The arms' estimated {result.statistic}s."
        if result.intervals is not None:
            caption += f" Each line holds the arm's true {result.statistic}."
        yield _picture(partial(means, result), height(known), caption)
    if not result.space.drawn_as and result.counts.array.any():
        rows = min(len(result.counts), MOST_NAMES)
        draw = partial(decision, result.space, result, positions=positions)
        yield _picture(draw, height(rows), "How often each arm was measured.")
    if sum(pulls > 0 for pulls, _ in result.trace) > 1:
        caption = "How the guarantee tightened as pulls were added."
        yield _picture(partial(progress, result), 4.0, caption)


def _picture(draw: Callable[..., Any], height: float, caption: str) -> _Picture:
    from matplotlib.figure import Figure

    def png(width: float) -> str:
        figure, image = Figure(figsize=(width, height), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
        return base64.b64encode(image.getvalue()).decode()

    return _Picture(png(_WIDE_INCHES), png(_NARROW_INCHES), caption)
