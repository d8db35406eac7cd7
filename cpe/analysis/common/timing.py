"""Work that stops at a deadline, even in the middle of a solve."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cpe.core.errors import TooLargeError
from cpe.deadlines import Deadline, OutOfTimeError, check_time

GRACE = 1.0
"""The first steps of an analysis may always take this many seconds, since all bounds need them."""


@contextmanager
def until(deadline: Deadline) -> Iterator[None]:
    """Put a deadline in force, and leave the block quietly when it cuts the work short.

    Raises:
        OutOfTimeError: A deadline around this one has passed too.
    """
    try:
        with deadline.in_force():
            yield
    except OutOfTimeError:
        check_time()


@contextmanager
def or_refuse(deadline: Deadline, question: str, cure: str = "") -> Iterator[None]:
    """Put a deadline in force on work that has no partial answer, with the grace.

    Raises:
        TooLargeError: It passed. The message names the question.
    """
    with until(deadline.at_least(GRACE)):
        yield
        return
    seconds = max(deadline.seconds, GRACE)
    raise TooLargeError(f"{seconds:g} s did not settle {question}; raise time_limit{cure}")
