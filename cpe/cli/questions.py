"""The options that say what is asked: the objective, the limits and the question."""

from __future__ import annotations

import argparse
from contextlib import suppress
from typing import Any

from cpe.cli.options import ByMetric, Options, explained
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Spellings, name_some, words
from cpe.questions import AllGood, Best, Bottleneck, Front, Limit, NoWorse, Question, Ranking

_LIMITS = "at-most:X, at-least:X or between:LOW:HIGH, each with an optional :SLACK"
_QUESTIONS = (
    "best, ranking:PLACES, no-worse[:MARGIN], bottleneck, all-good:MARGIN or "
    "front:METRIC=max,METRIC=min"
)


def add_question_options(parser: argparse.ArgumentParser) -> None:
    """Add --objective, --limit and --question."""
    add = parser.add_argument_group("the question").add_argument
    add("--objective", metavar="NAME", help="the metric to optimise, or a column of known values")
    limit: dict[str, Any] = {"dest": "limits", "type": explained(_limit), "action": ByMetric}
    add("--limit", metavar="METRIC=FORM", help=f"{_LIMITS}; repeatable", **limit)
    add("--question", metavar="FORM", default="best", help=_QUESTIONS)
    for name in "candidate", "baseline":
        text = f"for no-worse: an arm of the {name}; repeatable"
        add(f"--{name}", metavar="ARM", action="append", default=[], help=text)


def question_of(options: Options, arms: Arms) -> Question:
    """Return the question that the options ask."""
    kind, _, rest = options.question.partition(":")
    if {bool(options.candidate), bool(options.baseline)} != {kind == "no-worse"}:
        raise InputError("--question no-worse, --candidate and --baseline go together")
    try:
        match kind:
            case "best" | "bottleneck" if not rest:
                return Best() if kind == "best" else Bottleneck()
            case "ranking":
                return Ranking(int(rest))
            case "all-good":
                return AllGood(float(rest))
            case "front":
                return Front(**dict(pair.rsplit("=", 1) for pair in rest.split(",")))
            case "no-worse":
                new, old = (named_arms(arms, it) for it in (options.candidate, options.baseline))
                return NoWorse(new, than=old, margin=float(rest or 0))
    except InputError:
        raise
    except ValueError:
        pass
    raise InputError(f"--question needs {_QUESTIONS}, not {options.question!r}")


def named_arms(arms: Arms, names: list[str]) -> list[Any]:
    """Return the arms that are spelt so, with commas between their parts."""
    spellings = Spellings(arms)
    found = {name: spellings.find(name) for name in names}
    for name, alike in found.items():
        if not alike:
            spelt = (",".join(words(arm)) for arm in arms)
            raise InputError(f"{name!r} is not an arm; the arms are {name_some(spelt)}")
        if len(alike) > 1:
            raise InputError(f"{name!r} may be {name_some(alike)}; name the arm from Python")
    return [alike[0] for alike in found.values()]


def _limit(text: str) -> dict[str, Limit]:
    metric, _, form = text.rpartition("=")
    kind, *given = form.split(":")
    ends = {"at-most": ["at_most"], "at-least": ["at_least"], "between": ["at_least", "at_most"]}
    numbers = []
    with suppress(ValueError):
        numbers = [float(each) for each in given]
    if not metric or kind not in ends or len(numbers) - len(ends[kind]) not in (0, 1):
        raise InputError(f"needs METRIC= and {_LIMITS}, not {text!r}")
    return {metric: Limit(**dict(zip([*ends[kind], "slack"], numbers, strict=False)))}
