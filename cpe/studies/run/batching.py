"""Measurement code that takes many requests in one call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cpe.core.arguments import checked_count
from cpe.core.errors import InputError
from cpe.studies.feedback import Request


@dataclass(frozen=True)
class Batched:
    """What `batched` returns. Calling it calls the function."""

    function: Callable[[list[Request]], Any]
    size: int

    def __call__(self, requests: list[Request]) -> Any:
        return self.function(requests)


def batched(function: Callable[[list[Request]], Any], size: int = 64) -> Batched:
    """Mark a function that measures many requests at once, for `explore` and `Study.run`.

    Args:
        function: Takes a list of `Request`s, and returns a value for each, in the same order. It
            may be a coroutine function.
        size: The most requests in one call. The last call of a round may get fewer.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["oak", "birch"], k=1)
        >>> lengths = batched(lambda requests: [len(each.arm) for each in requests], size=8)
        >>> cpe.explore(space, lengths, budget=20).best
        frozenset({'birch'})
    """
    if not callable(function):
        raise InputError(
            f"batched takes a function of a list of requests; got {type(function).__name__}"
        )
    return Batched(function, checked_count("size", size, 1, 10**9))
