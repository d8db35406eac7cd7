"""A study as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np

from cpe.core.reports import format_cell, html_table
from cpe.plot.answers import decision
from cpe.plot.canvas import MOST_NAMES, expect
from cpe.plot.certificates import progress
from cpe.plot.estimates import means
from cpe.studies.engine.edits import Change
from cpe.studies.result import Result, tables, wording
from cpe.studies.study import Study

_MOST_ROWS = 200
_PLOT_INCHES, _DPI = 8.0, 150
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #252525; background: white;
       max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #ddd }
.answer { font-size: 1.25rem; font-weight: 600 }
.proven, .open, .concern { padding: .6rem 1rem; border-left: 5px solid }
.proven { border-color: #2166ac; background: #eef4fa }
.open { border-color: #969696; background: #f4f4f4 }
.concern { border-color: #e66101; background: #fdf1e7 }
table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { text-align: left; padding: .2rem .6rem; border-bottom: 1px solid #eee }
.numbers :is(th, td):nth-child(n+3) { text-align: right; white-space: nowrap }
figure { margin: 1.5rem 0; break-inside: avoid } img { max-width: 100% }
figcaption { font-size: .9rem; color: #555 }
"""
_CHANGES = {
    "tolerance": "The tolerance went from {old:g} to {new:g}.",
    "correct": "The value of request {id} was corrected from {old} to {new}.",
    "drop": "The study went on without {arms}.",
    "late": "A value turned up after its reissue had been used.",
    "restart": "The stored learner could not be restored, and a fresh one took over.",
}
_PULLS = {
    "arm": "An arm is one part of a decision, and a pull is one measurement of an arm.",
    "decision": "An arm is one part of a decision, and a pull measures each arm of one decision.",
    "total": "An arm is one part of a decision, and a pull measures one decision's total.",
}


def page(
    study: Study | Result,
    *,
    title: str | None = None,
    positions: Mapping[Any, Any] | None = None,
) -> str:
    """Return one HTML page with the answer, its guarantee, the runner-up, the cost and the plots.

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
    heading = escape(title or (f"Study report: {path.name}" if path else "Study report"))
    changes = result.study.changes() if result.study else ()
    sections = {
        "The answer": _answer(result),
        "Concerns and notes" if result.concerns else "Notes": _items(result.notes),
        "What the guarantee assumes": _assumptions(result),
        "The runner-up": _runner_up(result),
        "The cost": _cost(result),
        "Changes during the study": _changes(result, changes) if changes else "",
        "Plots": _plots(result, positions),
        "The arms": f'<div class="numbers">{tables.arms(result, _MOST_ROWS)}</div>',
    }
    body = "\n".join(f"<h2>{name}</h2>\n{text}" for name, text in sections.items() if text)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{heading}</title>\n<style>{_STYLE}</style>\n<h1>{heading}</h1>\n{body}\n</html>\n"
    )


def _paragraph(text: str, look: str = "", lead: str = "") -> str:
    opening = f'<p class="{look}">' if look else "<p>"
    return f"{opening}{lead}{escape(text)}</p>" if text else ""


def _items(sentences: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)
    return items and f"<ul>{items}</ul>"


def _answer(result: Result) -> str:
    proven = result.status == "certified" and not result.approximate
    look = "concern" if result.concerns else "proven" if proven else "open"
    answer = wording.answer(result, whole=True)
    return (
        _paragraph(answer, "answer" if answer == wording.answer(result) else "")
        + _paragraph(wording.total(result), lead="Estimated total: ")
        + _paragraph(wording.guarantee(result), look)
        + _paragraph(wording.doubts(result), lead="In doubt: ")
    )


def _assumptions(result: Result) -> str:
    if not result.assumptions:
        return ""
    checks = "The data contradict none of those that can be tested, which is no proof of them."
    return _items(result.assumptions) + _paragraph("" if result.concerns else checks)


def _runner_up(result: Result) -> str:
    if (rival := result.runner_up) is None:
        return ""
    value = "" if rival.value is None else f"Its estimated total is {format_cell(rival.value)}. "
    swap = _paragraph(wording.runner_up(result, whole=True), lead="The nearest other decision: ")
    return swap + _paragraph(f"{value}The guarantee does not cover this comparison.")


def _cost(result: Result) -> str:
    budget = "" if result.budget is None else f"The budget is {format_cell(result.budget)}."
    sentences = (wording.effort(result), budget, wording.forecast(result))
    return _paragraph(" ".join(filter(None, sentences))) + _paragraph(_PULLS[result.feedback])


def _changes(result: Result, changes: Iterable[Change]) -> str:
    rows = []
    for time, kind, detail in changes:
        shown = dict(detail)
        if "arms" in shown:
            shown["arms"] = ", ".join(wording.arm_name(result, arm) for arm in shown["arms"])
        rows.append((time.replace("T", " ").removesuffix("+00:00"), _CHANGES[kind].format(**shown)))
    return html_table(("time (UTC)", "change"), rows)


def _plots(result: Result, positions: Mapping[Any, Any] | None) -> str:
    if not (find_spec("matplotlib") and find_spec("networkx")):
        return _paragraph("There are no plots, since they need cpe's plot extra, with Matplotlib.")
    return "\n".join(_figure(*plot) for plot in _drawable(result, positions))


def _drawable(
    result: Result, positions: Mapping[Any, Any] | None
) -> Iterator[tuple[Callable[..., Any], float, str]]:
    """Yield each plot that has something to show, with its height in inches and its caption."""

    def height(rows: int) -> float:
        return 1.8 + 0.2 * rows if rows <= MOST_NAMES else 5.5

    if known := int(np.isfinite(result.means.array).sum()):
        lines = " Each line holds the arm's true mean." if result.intervals is not None else ""
        yield partial(means, result), height(known), f"The arms' estimated means.{lines}"
    if result.counts.array.any():
        draw = partial(decision, result.space, result, positions=positions)
        tall = 5.5 if result.space.drawn_as else height(min(len(result.counts), MOST_NAMES))
        yield draw, tall, "The answer, and how often each arm was measured."
    if sum(pulls > 0 for pulls, _ in result.trace) > 1:
        yield partial(progress, result), 4.0, "How the guarantee tightened as pulls were added."


def _figure(draw: Callable[..., Any], height: float, caption: str) -> str:
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=(_PLOT_INCHES, height), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
    source, text = base64.b64encode(image.getvalue()).decode(), escape(caption)
    return (
        f'<figure><img alt="{text}" src="data:image/png;base64,{source}">'
        f"<figcaption>{text}</figcaption></figure>"
    )
