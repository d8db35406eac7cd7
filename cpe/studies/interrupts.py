"""Holding Ctrl-C and SIGTERM back while values change hands."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TERMINATION_SECONDS = 10.0
"""How long SIGTERM waits for the calls under way. A container is killed after this long."""


class DeferInterrupt:
    """In a `with` block, a first Ctrl-C waits for the block's end. A second one does not.

    Attributes:
        pending: Whether one is waiting.
    """

    def __init__(self) -> None:
        self.pending = False
        self._deferring = False

    def __enter__(self) -> None:
        self._deferring = True

    def __exit__(self, *_: object) -> None:
        self._deferring = False
        if self.pending:
            self.pending = False
            raise KeyboardInterrupt

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Handle Ctrl-C in the block, unless the program has a handler of its own."""
        # Every tell in memory comes here, and the wrappers in `signal` take twenty times as long.
        ours = _is_unhandled(signal.SIGINT)
        if ours:
            _signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            if ours:
                _signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, *_: object) -> None:
        self.pending = self._deferring and not self.pending
        if not self.pending:
            raise KeyboardInterrupt


@contextmanager
def deferring_termination(stop: Callable[[], None]) -> Iterator[None]:
    """On SIGTERM call `stop`, and end the process after the block, or a few seconds at most."""
    if not _is_unhandled(signal.SIGTERM):
        yield
        return
    process, timer = os.getpid(), threading.Timer(_TERMINATION_SECONDS, _terminate)

    def handle(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if os.getpid() != process:  # A forked worker has inherited the handler.
            _terminate()
        timer.start()
        stop()

    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if timer.is_alive():
            _terminate()


@contextmanager
def starting_workers() -> Iterator[None]:
    """Let processes that start in the block not hear Ctrl-C before `outlast_interrupt`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def outlast_interrupt() -> None:
    """Let a pool's worker live through one Ctrl-C, which a terminal sends to every process.

    That lasts after its call, since an idle worker that dies breaks the pool for the busy ones.
    """
    handler = signal.getsignal(signal.SIGINT)
    inherited = isinstance(getattr(handler, "__self__", None), DeferInterrupt)
    if inherited or _is_unhandled(signal.SIGINT):
        deferral = DeferInterrupt()
        deferral.__enter__()
        signal.signal(signal.SIGINT, deferral._handle)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _is_unhandled(number: signal.Signals) -> bool:
    """Whether this thread may handle a signal, and the program has no handler of its own."""
    default = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and bool(_signal.getsignal(number) == default)


def _terminate() -> None:
    signal.raise_signal(signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)  # A container's first process is immune to the signal.
