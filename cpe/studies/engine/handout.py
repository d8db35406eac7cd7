"""Handing out requests, and reissuing those that are lost."""

from __future__ import annotations

import math
import time

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError, MeasurementError
from cpe.studies.engine.leases import FIRST_RETRY, Holder, Lease, Retry
from cpe.studies.engine.rows import NO_CASE, Rows
from cpe.studies.state import State

MOST_FAILURES = 20
"""A pull that fails this often in a row ends the run."""

_LIFETIME_GROWTH = 4
"""Each late value that voids the evidence makes a request last this many times longer."""

UNKNOWN = -1
"""The target of a first request of a closed round."""


def hand_out(state: State, most: int, holder: Holder, arms: Mask | None) -> Rows | MeasurementError:
    """Lease up to `most` requests, reissues first, and only for `arms` if they are given.

    Returns:
        The requests, or the error for an arm that keeps failing, to raise after the commit.
    """
    engine, leases, now = state.engine, state.leases, time.time()
    if engine.done:
        return Rows.joined([])
    _reclaim(state, now, take_over=bool(holder.run) and leases.cursor >= engine.limit)
    taken, passed = [], []
    if waiting := [lease for lease in leases.items if lease.holder is None]:
        waiting.sort(key=lambda lease: (lease.start < FIRST_RETRY, lease.start))
        rows = open_requests(state, waiting)
        chosen = _first(_wanted(state, rows, arms), most)
        if error := _repeated_failure(state, rows.only(chosen)):
            return error
        leases.items = [lease for lease in leases.items if lease.holder]
        taken, passed, most = [rows.only(chosen)], [rows.ids[~chosen]], most - int(chosen.sum())
    reach = most
    while most and leases.cursor < engine.limit:
        places = np.arange(leases.cursor, min(leases.cursor + reach, engine.limit))
        rows = engine.open_round.plan.requests(places)
        if arms is not None or engine.settings.dropped:
            lacking = engine.open_round.lacks(rows.pulls)
            chosen = _first(_wanted(state, rows, arms) & lacking, most)
            if chosen.sum() == most:
                places = places[: np.flatnonzero(chosen)[-1] + 1]
            passed.append(rows.ids[: len(places)][(lacking & ~chosen)[: len(places)]])
            rows = rows.only(chosen)
        leases.cursor += len(places)
        taken.append(rows)
        most, reach = most - rows.size, 4 * reach
    rows = Rows.joined(taken)
    for ids in passed:
        leases.lend(ids, None, None)
    leases.lend(rows.ids, holder, _expiry(now, _lifetime(state)))
    return rows


def open_requests(state: State, leases: list[Lease]) -> Rows:
    """Return the requests of some leases whose pulls have no value yet."""
    ranges = [np.arange(lease.start, lease.stop) for lease in leases]
    rows = resolve(state, np.concatenate([np.empty(0, np.int64), *ranges]))
    return rows.only(state.engine.open_round.lacks(rows.pulls))


def pending(state: State, arms: Mask | None = None) -> Rows:
    """Return the requests that are handed out and unanswered, only for `arms` if they are given."""
    rows = open_requests(state, [lease for lease in state.leases.items if lease.holder])
    return rows.only(_wanted(state, rows, arms))


def fail(state: State, rows: Rows, empty: bool = False) -> Ints:
    """Reissue those of the requests that are still wanted. Return the ones that have a value.

    Args:
        state: The study.
        rows: The requests.
        empty: Whether they were answered with no value, which a gap in a table also is.
    """
    rows = rows.only(np.sort(np.unique(rows.ids, return_index=True)[1]))
    lacking = state.engine.open_round.lacks(rows.pulls)
    wanted = rows.only(lacking)
    _reissue(state, wanted.only(state.leases.withdraw(wanted.ids)), failed=True, empty=empty)
    return state.store.told(rows.ids[~lacking]).ids


def note_failure(state: State, rows: Rows) -> None:
    """Count a failed try of requests that stay with their holder."""
    known = _retries(state, rows.only(state.engine.open_round.lacks(rows.pulls)))
    state.store.add_retries({id: r._replace(failures=r.failures + 1) for id, r in known.items()})
    state.leases.failed = True


def with_losses(state: State, rows: Rows) -> Rows:
    """Return requests with the number of failed tries that came before each."""
    earlier = state.store.retries(rows.ids)
    lost = np.array([earlier[id].failures if id in earlier else 0 for id in rows.ids.tolist()])
    return rows.losing(lost)


def remember(state: State, rows: Rows) -> None:
    """Keep what some requests are for, so that their values can be told after the round."""
    state.store.add_retries(_retries(state, rows))


def resolve(state: State, ids: Ints) -> Rows:
    """Find what each request is for. The target of one of a closed round may be `UNKNOWN`."""
    leases, plan = state.leases, state.engine.open_round.plan
    places = ids - plan.first
    current = (places >= 0) & (places < leases.cursor)
    if current.all():
        return plan.requests(places)
    reissued = (ids >= FIRST_RETRY) & (ids < leases.next_retry)
    for request in ids[~(reissued | ((ids > 0) & (places < leases.cursor)))][:1].tolist():
        raise InputError(f"this study has handed out no request {request}; use an id from ask()")
    pulls, targets, cases = ids.copy(), np.full(len(ids), UNKNOWN), np.full(len(ids), NO_CASE)
    _, _, targets[current], cases[current], *_ = plan.requests(places[current])
    retries = state.store.retries(ids[~current])
    for at in np.flatnonzero(~current).tolist():
        if retry := retries.get(int(ids[at])):
            pulls[at], targets[at], _, cases[at] = retry
    return Rows(ids, pulls, targets, cases, np.full(len(ids), np.nan))


def awaits_the_caller(state: State) -> bool:
    """Whether all that is open was handed out by `ask`, and a run may not take it over."""
    if not state.engine.edits.late or _lifetime(state) is not None:
        return False
    held = [lease for lease in state.leases.items if open_requests(state, [lease]).size]
    return all(lease.holder and _is_gone(state, lease.holder, take_over=True) for lease in held)


def _wanted(state: State, rows: Rows, arms: Mask | None) -> Mask:
    if arms is None:
        return np.ones(rows.size, bool)
    return ~state.engine.log.involves(rows.targets, ~arms)


def _first(wanted: Mask, most: int) -> Mask:
    return wanted & (np.cumsum(wanted) <= most)


def _reclaim(state: State, now: float, take_over: bool) -> None:
    """Reissue the requests that have expired or whose holder is gone, and drop finished leases.

    Args:
        state: The study.
        now: The time.
        take_over: A run has nothing else to do. It must not wait for ever for what `ask`
            handed to this process, or to one that has ended, unless such values have turned up.
    """
    leases = state.leases
    take_over = take_over and _lifetime(state) is None and not state.engine.edits.late
    holders = {lease.holder for lease in leases.items if lease.holder}
    gone = {holder: _is_gone(state, holder, take_over) for holder in holders}
    kept: list[Lease] = []
    orphaned: list[Lease] = []
    expired: list[Lease] = []
    for lease in leases.items:
        # A run never races its own slow measurements: that would favour the quick values.
        ours = lease.holder and lease.holder.run and lease.holder.is_here
        if lease.holder and gone[lease.holder]:
            orphaned.append(lease)
        elif lease.holder and not ours and lease.expires is not None and now >= lease.expires:
            expired.append(lease)
        else:
            kept.append(lease)
    leases.items = kept
    if len(kept) >= leases.tidy_at:
        leases.tidy(open_requests(state, kept).ids)
    if orphaned:  # That a worker was killed says nothing of its measurements.
        _reissue(state, open_requests(state, orphaned), failed=False)
    if expired:
        _reissue(state, open_requests(state, expired), failed=True)


def _lifetime(state: State) -> float | None:
    expire_after, late = state.engine.settings.expire_after, state.engine.edits.late
    return None if expire_after is None else expire_after * _LIFETIME_GROWTH ** min(late, 20)


def _expiry(now: float, lifetime: float | None) -> float | None:
    """Return when a lease expires, at most 1% late, so that neighbours in time can merge."""
    if lifetime is None:
        return None
    step = lifetime / 100
    return (math.ceil(now / step) + 100) * step if step > 1e-6 else now + lifetime


def _is_gone(state: State, holder: Holder, take_over: bool) -> bool:
    if holder.run:
        return not state.store.is_running(holder)
    return take_over and (holder.is_here or not holder.alive)


def _retries(state: State, rows: Rows) -> dict[int, Retry]:
    """Return what each request is for, and how often its pull has failed."""
    earlier = state.store.retries(rows.ids)
    columns = zip(*(column.tolist() for column in rows[:4]), strict=True)
    return {id: earlier.get(id, Retry(pull, target, 0, case)) for id, pull, target, case in columns}


def _reissue(state: State, rows: Rows, failed: bool, empty: bool = False) -> None:
    """Give each pull a new request. If the study gives the pull up, it answers that with NaN."""
    if not rows.size:
        return
    engine, leases, old = state.engine, state.leases, _retries(state, rows)
    ids = np.arange(leases.next_retry, leases.next_retry + rows.size)
    new = [old[id]._replace(failures=old[id].failures + failed) for id in rows.ids.tolist()]
    state.store.add_retries(old | dict(zip(ids.tolist(), new, strict=True)))
    leases.items.append(Lease(leases.next_retry, leases.next_retry + rows.size))
    leases.next_retry += rows.size
    leases.failed |= failed
    rule, empty_cell = engine.log.losses, empty and engine.log.by_cell
    final = np.array([failed and rule.gives_up(retry.failures, empty_cell) for retry in new])
    if final.any():
        gaps = rows._replace(ids=ids).only(final)
        gaps = with_losses(state, engine.feedback.admit(engine.log, gaps, [None] * gaps.size).rows)
        state.keep(gaps)


def _repeated_failure(state: State, rows: Rows) -> MeasurementError | None:
    """Return the error for a pull that keeps failing, and give every such pull a fresh start."""
    reissues = rows.ids[rows.ids >= FIRST_RETRY]
    retries = state.store.retries(reissues)
    failing = [id for id in reissues.tolist() if retries[id].failures >= MOST_FAILURES]
    if not failing:
        return None
    state.store.add_retries({id: retries[id]._replace(failures=1) for id in failing})
    subject, words = state.engine.feedback.named(
        state.engine.log, rows.only(rows.ids == failing[0])
    )
    return MeasurementError(
        f"{words} keeps failing: one of its requests has failed or expired {MOST_FAILURES} times "
        'in a row. Fix the cause and ask again, call study.set_failures("worst"), or go on '
        "without the arm by study.drop([arm])",
        subject,
    )
