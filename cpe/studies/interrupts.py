"""Holding Ctrl-C back while a study's state is changing."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class DeferInterrupt:
    """In a `with` block, a first Ctrl-C waits for the block's end. A second one does not.

    Attributes:
        pending: Whether one is waiting.
    """

    def __init__(self) -> None:
        self.pending = False
        self._up = False

    def __enter__(self) -> None:
        self._up = True

    def __exit__(self, *_: object) -> None:
        self._up = False
        if self.pending:
            self.pending = False
            raise KeyboardInterrupt

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Handle Ctrl-C in the block, unless the program has a handler of its own."""
        ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if ours:
            signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, *_: object) -> None:
        self.pending = self._up and not self.pending
        if not self.pending:
            raise KeyboardInterrupt
