"""One call of the user's code, in whatever thread or process it is made."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Awaitable, Iterator
from contextvars import Context, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cpe.studies.interrupts import outlast_interrupt

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_LOOP_THREAD = "cpe-coroutines"


class Call:
    """A function and its arguments. It is no tuple, so that Dask does not look inside.

    Args:
        function: The user's code.
        arguments: What it is given.
        many: Whether it answers many requests.

    Attributes:
        context: The caller's context variables, for another thread. They cannot be pickled.
    """

    __slots__ = ("arguments", "context", "function", "many")

    def __init__(self, function: Any, arguments: tuple[Any, ...], many: bool) -> None:
        self.function, self.arguments, self.many = function, arguments, many
        self.context: Context | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.function, self.arguments, self.many)

    def answer(self, loop: AbstractEventLoop | None = None) -> Any:
        """Make the call. If it gives a coroutine, wait while `loop` or the shared one runs that."""
        answer = self.function(*self.arguments)
        if hasattr(answer, "__await__"):
            answer = _waited_for(answer, loop or shared_loop())
        return _drained(answer) if self.many else answer

    async def awaited(self) -> Any:
        """Make the call of a coroutine function."""
        answer = await self.function(*self.arguments)
        return _drained(answer) if self.many else answer


class Timed(NamedTuple):
    """An answer, and the seconds that the call took."""

    answer: Any
    seconds: float


def timed(call: Call, until: float, token: str, loop: AbstractEventLoop | None) -> Timed | None:
    """Make a call on an executor, unless it is past `until` by the wall clock.

    `token` keeps Dask from merging calls that look the same.
    """
    began = time.monotonic()
    if time.time() > until:
        return None
    answer = (call.context or copy_context()).run(call.answer, loop)
    return Timed(answer, time.monotonic() - began)


def timed_in_worker(call: Call, until: float, token: str, _: object) -> Timed | None:
    """As `timed`, in a process of a pool."""
    outlast_interrupt()
    return timed(call, until, token, None)


def shared_loop() -> AbstractEventLoop:
    """Return the event loop for callers that cannot await.

    It outlasts a run, because clients and locks belong to the loop that first used them.
    """
    thread = threading.current_thread()
    # A coroutine that starts a run of its own blocks its loop, so that run needs another.
    return _started_loop(os.getpid(), thread.ident if thread.name == _LOOP_THREAD else None)


@cache
def _started_loop(process: int, blocked: int | None) -> AbstractEventLoop:
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop


def _waited_for(awaitable: Awaitable[Any], loop: AbstractEventLoop) -> Any:
    import asyncio

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except (KeyboardInterrupt, SystemExit) as error:  # These would end the loop itself.
            return None, error

    future = asyncio.run_coroutine_threadsafe(outcome(), loop)
    try:
        answer, error = future.result()
    finally:
        future.cancel()
    if error:
        raise error
    return answer


def _drained(answer: Any) -> Any:
    """Run a generator to its end, since that is where its measuring is done."""
    return list(answer) if isinstance(answer, Iterator) else answer
