"""Requests as words, and values from words."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.core.labels import words
from cpe.data.cells import read_numbers
from cpe.studies.feedback import Feedback, Request
from cpe.studies.study import Study

_TWO_NUMBERS = re.compile(r"\d[ \t]+\d")
"""In a table, a space may group digits. From a program, it parts two numbers."""


def feedback_of(study: Study) -> Feedback:
    """Return the object behind `study.feedback`."""
    return study._session.settings.feedback


def request_words(study: Study, request: Request) -> list[str]:
    """Return the parts of an arm and its case, or those of each arm of a decision."""
    return list(words(tuple(feedback_of(study).labels_in(request))))


def read_value(study: Study, subject: Any, cells: list[str]) -> Any:
    """Return the number in `cells`, or one for each metric or arm, or None if they are not."""
    if feedback_of(study).metrics and (by_name := _by_metric(cells[0])):
        return by_name
    if any(_TWO_NUMBERS.search(cell) for cell in cells):
        return None
    try:
        numbers = read_numbers(cells, str)
    except InputError:
        return None
    by_arm = not feedback_of(study).single_value
    if np.isnan(numbers).any() or len(numbers) != (len(subject) if by_arm else 1):
        return None
    if by_arm:
        return dict(zip(feedback_of(study).arms_of(subject), numbers.tolist(), strict=True))
    return float(numbers[0])


def told_value(study: Study, id: int, subject: Any, word: str) -> Any:
    """Return the value that a word on the command line stands for.

    Args:
        study: The study.
        id: The request.
        subject: Its arm or decision, or None if that is not known.
        word: A number, numbers with colons between, or "worst".
    """
    by_arm = not feedback_of(study).single_value
    if word == "worst" and not by_arm:
        worst = [*map(study.worst_value, study.space.arms if subject is None else [subject])]
        if any(each != worst[0] for each in worst):
            raise InputError(f"request {id} is not open, so tell its worst value as a number")
        return worst.pop()
    if by_arm and subject is None:
        raise InputError(f"request {id} is neither open nor told; use an id from cpe study ask")
    if word == "worst":
        return study.worst_value(subject)
    value = read_value(study, subject, word.split(":") if by_arm and word else [word][by_arm:])
    if value is None:
        wanted = f"{len(subject)} numbers with colons between" if by_arm else "a plain number"
        wanted = "a value for each metric, as in a=1,b=2" if feedback_of(study).metrics else wanted
        raise InputError(f"request {id} needs {wanted}, failed, timeout or worst; got {word!r}")
    return value


def as_word(value: Any) -> str:
    """Return a value as `cpe study tell` reads it."""
    if isinstance(value, dict):
        return ",".join(f"{metric}={number!r}" for metric, number in value.items())
    if np.isnan(value).any():
        return "failed"
    return ":".join(map(repr, value)) if isinstance(value, list) else repr(value)


def _by_metric(text: str) -> dict[str, Any] | None:
    """Return a JSON object, or the pairs of a text such as a=1,b=2."""
    try:
        if text.lstrip().startswith("{"):
            return dict(json.loads(text))
        pairs = (pair.rsplit("=", 1) for pair in text.split(","))
        return {metric.strip(): float(number) for metric, number in pairs}
    except (ValueError, RecursionError):
        return None
