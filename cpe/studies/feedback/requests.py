"""Requests and measurements in the user's labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cpe.core.labels import Decision


@dataclass(slots=True, order=True, unsafe_hash=True, repr=False)
class Request:
    """One measurement to take. It unpacks as `(id, arm)`.

    Attributes:
        id: The id to tell its value under.
        arm: The arm's label, or the decision if a whole one is to be measured.
        case: The case to measure the arm on, or None.
        decision: The frozenset of labels to measure together, or None.
    """

    id: int
    arm: Any
    case: Any = field(default=None, compare=False)
    decision: Decision | None = field(default=None, compare=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.id, self.arm))

    def __repr__(self) -> str:
        return f"Request(id={self.id}, {_subject(self)})"


@dataclass(slots=True, order=True, unsafe_hash=True, repr=False)
class Measurement:
    """A stored value. It unpacks as `(id, arm, value)`, and has a `Request`'s attributes.

    Its id is None if it was imported. With `feedback="decision"`, the value is a dict by arm.
    """

    id: int | None
    arm: Any
    value: Any
    case: Any = field(default=None, compare=False)
    decision: Decision | None = field(default=None, compare=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.id, self.arm, self.value))

    def __repr__(self) -> str:
        return f"Measurement(id={self.id}, {_subject(self)}, value={self.value!r})"


def _subject(request: Request | Measurement) -> str:
    if request.decision is not None:
        return f"decision={request.decision!r}"
    return f"arm={request.arm!r}" + ("" if request.case is None else f", case={request.case!r}")
