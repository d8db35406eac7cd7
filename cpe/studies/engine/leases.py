"""Who holds which requests, kept as ranges of ids."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Ints

FIRST_RETRY = 10**12
"""A pull's first request has the pull's number as its id. Reissues are numbered from here."""

_LONGEST_JOINED = 1 << 15


class Holder(NamedTuple):
    """Who took some requests.

    Attributes:
        process: The process id.
        born: When that process started, where the system tells, since ids are reused.
        run: Names a call of `Study.run`, or is empty for `Study.ask`.
    """

    process: int
    born: str
    run: str = ""

    @classmethod
    def here(cls, run: str = "") -> Holder:
        """Return this process as a holder."""
        return cls(os.getpid(), _own_birth(os.getpid()), run)

    @property
    def alive(self) -> bool:
        """Whether the process may still exist."""
        if self.born:
            return _birth(self.process) == self.born
        if os.name == "posix":
            try:
                os.kill(self.process, 0)
            except OSError as error:
                return not isinstance(error, ProcessLookupError)
        return True


class Lease(NamedTuple):
    """The request ids from `start` to before `stop`. With no holder, they wait to go out."""

    start: int
    stop: int
    holder: Holder | None = None
    expires: float | None = None


class Retry(NamedTuple):
    """A request that was reissued, or a reissue: what it is for, and the failures before it."""

    pull: int
    target: int
    failures: int
    case: int


class Leases:
    """The requests of the open round that have left the plan.

    Attributes:
        cursor: How many of the round's pulls have gone out.
        items: They cover every such request that may still be open, oldest first.
        next_retry: The id of the next reissue.
    """

    def __init__(self) -> None:
        self.next_retry = FIRST_RETRY
        self.clear()

    def clear(self) -> None:
        """Begin a round."""
        self.cursor = 0
        self.items: list[Lease] = []
        self.tidy_at = 8

    def lend(self, ids: Ints, holder: Holder | None, expires: float | None) -> None:
        """Add leases. The first joins the last if it can, so that asking one by one stays cheap."""
        if not len(ids):
            return
        breaks = (np.flatnonzero(ids[1:] != ids[:-1] + 1) + 1).tolist() if len(ids) > 1 else []
        for start, stop in zip([0, *breaks], [*breaks, len(ids)], strict=True):
            lease = Lease(int(ids[start]), int(ids[stop - 1]) + 1, holder, expires)
            last = self.items[-1] if self.items else None
            joins = last and (last.stop, *last[2:]) == (lease.start, *lease[2:])
            if last and joins and lease.stop - last.start <= _LONGEST_JOINED:
                self.items[-1] = last._replace(stop=lease.stop)
            else:
                self.items.append(lease)

    def tidy(self, unanswered: Ints) -> None:
        """Drop the leases that hold none of those ids."""
        ends = np.searchsorted(np.sort(unanswered), [lease[:2] for lease in self.items])
        self.items = [lease for lease, (a, b) in zip(self.items, ends, strict=True) if a < b]
        self.tidy_at = 2 * len(self.items) + 8

    def snapshot(self) -> dict[str, Any]:
        """Return the leases as plain data. The keys are part of the file format."""
        return {"cursor": self.cursor, "next_retry": self.next_retry, "leases": tuple(self.items)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Become what `snapshot` described."""
        self.cursor, self.next_retry = state["cursor"], state["next_retry"]
        self.items = [
            Lease(start, stop, holder and Holder(*holder), expires)
            for start, stop, holder, expires in state["leases"]
        ]

    def withdraw(self, request: int) -> bool:
        """Take a request from its holder for good, and return whether it had one."""
        for at, lease in enumerate(self.items):
            if lease.holder and lease.start <= request < lease.stop:
                parts = lease._replace(stop=request), lease._replace(start=request + 1)
                self.items[at : at + 1] = [part for part in parts if part.start < part.stop]
                return True
        return False

    def release(self, holder: Holder) -> None:
        """Let the requests of a holder who will not answer go out again, under the same ids."""
        self.items = [
            Lease(lease.start, lease.stop) if lease.holder == holder else lease
            for lease in self.items
        ]


@cache
def _own_birth(process: int) -> str:
    return _birth(process)


def _birth(process: int) -> str:
    """Return a running process's start time on Linux, and otherwise nothing."""
    try:
        fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == b"Z" else fields[19].decode()
