"""Requests and measurements in the user's labels."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

from cpe.core.errors import InputError
from cpe.core.labels import Decision
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.rows import Rows


class _Request(NamedTuple):
    id: int
    arm: Any


class _Measurement(NamedTuple):
    id: int | None
    arm: Any
    value: Any


class Request(_Request):
    """One measurement to take. It unpacks as `(id, arm)`.

    Attributes:
        id: The id to tell its value under.
        arm: The arm's label, or the decision if a whole one is to be measured.
        case: The case to measure the arm on, or None.
        decision: The frozenset of labels to measure together, or None.
    """

    case: Any = None
    decision: Decision | None = None

    def __repr__(self) -> str:
        case = f", case={self.case!r}" if "case" in vars(self) else ""
        what = "arm" if self.decision is None else "decision"
        return f"Request(id={self.id}, {what}={self.arm!r}{case})"


class Measurement(_Measurement):
    """A stored value. It unpacks as `(id, arm, value)`, and has a `Request`'s attributes.

    Its id is None if it was imported. With `feedback="decision"`, the value is a dict by arm.
    """

    case: Any = None
    decision: Decision | None = None


_Labelled = TypeVar("_Labelled", Request, Measurement)


def subjects(engine: Engine, rows: Rows) -> list[Any]:
    """Return the label of each row's arm, or the labels of its decision."""
    arms, targets = engine.settings.arms, rows.targets.tolist()
    if not engine.settings.whole:
        return list(map(arms.__getitem__, targets))
    decisions = {at: frozenset(labels_of(engine, at)) for at in set(targets)}
    return list(map(decisions.__getitem__, targets))


def labels_of(engine: Engine, decision: int) -> list[Any]:
    """Return the labels of a numbered decision, in the arms' order."""
    return list(map(engine.settings.arms.__getitem__, engine.decisions[decision].tolist()))


def as_requests(engine: Engine, rows: Rows) -> list[Request]:
    """Return rows as requests."""
    return _detailed(engine, rows, list(map(Request, rows.ids.tolist(), subjects(engine, rows))))


def as_measurements(engine: Engine, rows: Rows) -> list[Measurement]:
    """Return rows as measurements."""
    values: list[Any] = rows.values.tolist()
    if rows.parts is not None:
        values = [
            dict(zip(labels_of(engine, target), parts.tolist(), strict=True))
            for target, parts in zip(rows.targets.tolist(), rows.parts, strict=True)
        ]
    ids = [request or None for request in rows.ids.tolist()]
    return _detailed(engine, rows, list(map(Measurement, ids, subjects(engine, rows), values)))


def require_cases(engine: Engine) -> None:
    """Refuse to hand out requests, or to match history, with cases known only by position."""
    if engine.settings.lists and not engine.settings.lists.known:
        raise InputError(
            "a file cannot hold this study's cases; pass the same ones to Study.open, as cases="
        )


def _detailed(engine: Engine, rows: Rows, labelled: list[_Labelled]) -> list[_Labelled]:
    if lists := engine.settings.lists:
        for each, arm, at in zip(labelled, rows.targets.tolist(), rows.cases.tolist(), strict=True):
            each.case = lists.case(arm, at)
    elif engine.settings.whole:
        for each in labelled:
            each.decision = each.arm
    return labelled
