"""Handing out requests and taking their values, over any store."""

from __future__ import annotations

import math
import os
import time
from typing import Any, NamedTuple

import numpy as np

from cpe.arrays import Floats, Ints
from cpe.errors import InputError, MeasurementError
from cpe.studies.dispatch.leases import FIRST_RETRY, Holder, Lease, Retry
from cpe.studies.storage.memory import Store

MOST_FAILURES = 20
"""A pull that fails this often in a row ends the run."""

running: set[str] = set()
"""The calls of `Study.run` that are under way in this process."""


class Batch(NamedTuple):
    """Requests as arrays: their ids, the numbers of their pulls, and their arms' positions."""

    ids: Ints
    pulls: Ints
    arms: Ints

    def only(self, which: Any) -> Batch:
        """Return some of the requests."""
        return Batch(self.ids[which], self.pulls[which], self.arms[which])


def hand_out(store: Store, most: int, holder: Holder) -> Batch | MeasurementError:
    """Lease up to `most` requests, reissues first.

    Returns:
        The requests, or the error for an arm that keeps failing, to raise after the commit.
    """
    engine, now = store.engine, time.time()
    desk, plan = engine.desk, engine.inbox.round
    _reclaim(store, now, take_over=bool(holder.run) and desk.cursor >= engine.limit)
    parts: list[Batch] = []
    for lease in [lease for lease in desk.leases if lease.holder is None]:
        if not most:
            break
        waiting = open_requests(store, lease)
        batch = waiting.only(slice(most))
        if error := _worn_out(store, batch.ids):
            for part in parts:
                desk.leases.append(Lease(int(part.ids[0]), int(part.ids[-1]) + 1))
            return error
        desk.leases.remove(lease)
        if len(waiting.ids) > most:
            desk.leases.insert(0, Lease(int(waiting.ids[most]), lease.stop))
        if len(batch.ids):
            parts.append(batch)
            most -= len(batch.ids)
    places = np.arange(desk.cursor, min(desk.cursor + most, engine.limit))
    desk.cursor += len(places)
    parts.append(Batch(places + plan.first, places + plan.first, plan.arms(places)))
    due = _due(now, engine.settings.expire_after)
    for part in parts:
        if len(part.ids):
            desk.lend(Lease(int(part.ids[0]), int(part.ids[-1]) + 1, holder, due))
    return parts[0] if len(parts) == 1 else Batch(*map(np.concatenate, zip(*parts, strict=True)))


def open_requests(store: Store, lease: Lease) -> Batch:
    """Return the requests of a lease whose pulls have no value yet."""
    batch = _resolve(store, np.arange(lease.start, lease.stop))
    return batch.only(store.engine.inbox.lacks(batch.pulls))


def fail(store: Store, ids: Ints) -> None:
    """Reissue a request, unless it has a value or was reissued already."""
    batch = _resolve(store, ids)
    if store.engine.inbox.lacks(batch.pulls)[0] and store.engine.desk.withdraw(int(ids[0])):
        _reissue(store, batch)


def take_values(store: Store, ids: Ints, values: Floats, given: Any) -> MeasurementError | None:
    """Record all the values or none. `given` holds them as the user gave them.

    Returns:
        None, or the error for a refused value, to raise after the commit.
    """
    engine = store.engine
    batch = _resolve(store, ids)
    known = np.full(len(ids), np.nan)
    new = engine.inbox.lacks(batch.pulls)
    if not new.all():
        # A pull with a value: either a repeat, or the slower of a request and its reissue.
        arms, known[~new] = store.told(ids[~new])
        batch.arms[~new] = np.maximum(batch.arms[~new], arms)
        retries = store.retries(ids[~new])
        for at in np.flatnonzero(~new & np.isnan(known)).tolist():
            if retry := retries.get(int(ids[at])):
                new[at], batch.arms[at] = True, retry.arm
    checked = np.flatnonzero(batch.arms >= 0)
    raw, values = values[checked], values.copy()
    values[checked] = engine.settings.admit(batch.arms[checked], raw)
    for at in checked[np.isnan(values[checked])][:1].tolist():
        arm = int(batch.arms[at])
        engine.note_refusals(batch.arms[checked], raw)
        return MeasurementError(engine.settings.refusal(arm, given[at]), engine.settings.arms[arm])
    if len(ids) > 1 and not (ids[1:] > ids[:-1]).all():
        _, earliest, group = np.unique(ids, return_index=True, return_inverse=True)
        again = earliest[group] != np.arange(len(ids))
        known[again], new[again] = values[earliest[group]][again], False
    for at in np.flatnonzero(~np.isnan(known) & (known != values))[:1].tolist():
        raise InputError(
            f"request {ids[at]} already has the value {float(known[at])!r}, and cannot take "
            f"{float(values[at])!r} too; measure each request once"
        )
    store.append(ids[new], batch.arms[new], values[new])
    engine.record(batch.pulls[new], batch.arms[new], values[new])
    return None


def _resolve(store: Store, ids: Ints) -> Batch:
    """Find each request's pull and arm. The arm is -1 for a first request of a closed round."""
    desk, plan = store.engine.desk, store.engine.inbox.round
    places = ids - plan.first
    current = (places >= 0) & (places < desk.cursor)
    if current.all():
        return Batch(ids, ids, plan.arms(places))
    reissued = (ids >= FIRST_RETRY) & (ids < desk.next_retry)
    for request in ids[~(reissued | ((ids > 0) & (places < desk.cursor)))][:1].tolist():
        raise InputError(f"this study has handed out no request {request}; use an id from ask()")
    pulls, arms = ids.copy(), np.full(len(ids), -1)
    arms[current] = plan.arms(places[current])
    retries = store.retries(ids[reissued])
    for at in np.flatnonzero(reissued).tolist():
        pulls[at], arms[at], _ = retries[int(ids[at])]
    return Batch(ids, pulls, arms)


def _reclaim(store: Store, now: float, take_over: bool) -> None:
    """Reissue the requests that have expired or whose holder is gone, and drop finished leases.

    Args:
        store: The store.
        now: The time.
        take_over: A run has nothing else to do. It must not wait for ever for what `ask`
            handed to this process, or to one that has ended.
    """
    desk, expire_after = store.engine.desk, store.engine.settings.expire_after
    tidy = len(desk.leases) >= desk.tidy_at
    gone = {
        holder: _is_gone(holder, take_over and expire_after is None)
        for holder in {lease.holder for lease in desk.leases}
        if holder
    }
    kept, lost = [], []
    for lease in desk.leases:
        expired = lease.expires is not None and now >= lease.expires
        # A run never races its own slow measurements: that would favour the quick values.
        if lease.holder and (gone[lease.holder] or (expired and lease.holder.run not in running)):
            lost.append(lease)
        elif not tidy or len(open_requests(store, lease).ids):
            kept.append(lease)
    desk.leases = kept
    for lease in lost:
        _reissue(store, open_requests(store, lease))
    if tidy:
        desk.tidy_at = 2 * len(desk.leases) + 8


def _due(now: float, expire_after: float | None) -> float | None:
    """Return when a lease expires, at most 1% late, so that neighbours in time can merge."""
    if expire_after is None:
        return None
    step = expire_after / 100
    return (math.ceil(now / step) + 100) * step if step > 1e-6 else now + expire_after


def _is_gone(holder: Holder, take_over: bool) -> bool:
    if not (holder.run or take_over):
        return False
    return holder.run not in running if holder.process == os.getpid() else not holder.alive


def _reissue(store: Store, batch: Batch) -> None:
    desk, earlier = store.engine.desk, store.retries(batch.ids)
    start, retries = desk.next_retry, {}
    for request, pull, arm in zip(*(part.tolist() for part in batch), strict=True):
        retries[request] = earlier.get(request, Retry(pull, arm, 0))
        retries[desk.next_retry] = Retry(pull, arm, retries[request].failures + 1)
        desk.next_retry += 1
    if retries:
        store.add_retries(retries)
        desk.leases.append(Lease(start, desk.next_retry))


def _worn_out(store: Store, ids: Ints) -> MeasurementError | None:
    """Return the error for a pull that keeps failing, and give every such pull a fresh start."""
    retries = store.retries(ids[ids >= FIRST_RETRY])
    worn = {
        request: retries[request]._replace(failures=0)
        for request in ids[ids >= FIRST_RETRY].tolist()
        if retries[request].failures >= MOST_FAILURES
    }
    if not worn:
        return None
    store.add_retries(worn)
    arm = store.engine.settings.arms[next(iter(worn.values())).arm]
    return MeasurementError(
        f"arm {arm!r} keeps failing: one of its requests has failed or expired {MOST_FAILURES} "
        f"times in a row. Fix the cause and ask again, or tell the arm's worst value",
        arm,
    )
