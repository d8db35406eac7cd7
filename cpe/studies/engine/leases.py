"""Who holds which requests, kept as ranges of ids."""

from __future__ import annotations

import math
import os
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Ints, Mask

FIRST_RETRY = 10**12
"""A pull's first request has the pull's number as its id. Reissues are numbered from here."""

_LONGEST_JOINED = 1 << 15

_CLOCK_DRIFT = 5.0
"""The seconds by which two readings of a process's start may differ, if the clock was set."""


class Holder(NamedTuple):
    """Who took some requests.

    Attributes:
        process: The process id.
        born: When that process started, in seconds since 1970, since ids are reused.
        run: Names a call of `Study.run`, or is empty for `Study.ask`.
    """

    process: int
    born: float
    run: str = ""

    @classmethod
    def here(cls, run: str = "") -> Holder:
        """Return this process as a holder."""
        return cls(os.getpid(), _own_birth(os.getpid()), run)

    @property
    def is_here(self) -> bool:
        """Whether it is this process."""
        return self[:2] == Holder.here()[:2]

    @property
    def alive(self) -> bool:
        """Whether the process exists. One in another container is not seen."""
        return self.is_here or abs(_birth(self.process) - self.born) < _CLOCK_DRIFT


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
        failed: Whether a request of this round has failed.
    """

    def __init__(self) -> None:
        self.next_retry = FIRST_RETRY
        self.clear()

    def clear(self) -> None:
        """Begin a round."""
        self.cursor, self.failed = 0, False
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
        state = {"cursor": self.cursor, "next_retry": self.next_retry, "leases": tuple(self.items)}
        return state | {"failed": True} if self.failed else state

    def restore(self, state: Mapping[str, Any]) -> None:
        """Become what `snapshot` described."""
        self.cursor, self.next_retry = state["cursor"], state["next_retry"]
        self.failed = state.get("failed", False)
        self.items = [
            Lease(start, stop, holder and Holder(*holder), expires)
            for start, stop, holder, expires in state["leases"]
        ]

    def withdraw(self, requests: Ints) -> Mask:
        """Take distinct requests from their holders for good, and return which of them had one."""
        ordered, taken, kept = sorted(requests.tolist()), [], []
        for lease in self.items:
            own = ordered[bisect_left(ordered, lease.start) : bisect_left(ordered, lease.stop)]
            if not (own and lease.holder):
                kept.append(lease)
                continue
            taken += own
            around = pairwise([lease.start - 1, *own, lease.stop])
            kept += [Lease(before + 1, at, *lease[2:]) for before, at in around if before + 1 < at]
        self.items = kept
        return np.isin(requests, taken)

    def release(self, holder: Holder) -> None:
        """Let the requests of a holder who will not answer go out again, under the same ids."""
        self.items = [
            Lease(lease.start, lease.stop) if lease.holder == holder else lease
            for lease in self.items
        ]


@cache
def _own_birth(process: int) -> float:
    return max(_birth(process), 0.0)


def _birth(process: int) -> float:
    """Return when a running process started, or else minus infinity."""
    import psutil

    try:
        found = psutil.Process(process)
        return -math.inf if found.status() == psutil.STATUS_ZOMBIE else float(found.create_time())
    except psutil.Error:
        return -math.inf
