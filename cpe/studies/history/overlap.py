"""Finding the values of a history that a study has already, so that none counts twice."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints, Mask, occurrences
from cpe.studies.engine.rows import Rows

_SURPRISE = 30
"""A run of values is no coincidence if chance would give it once in exp(this) times."""


def same_origin(rows: Rows, held: Rows) -> Mask:
    """Return the rows whose origin and number there are among those `held`."""
    source = Rows.joined([held, rows]).source
    origins, numbers = source.origins, source.origin_ids
    # A pull that failed has several rows, which must not be taken for each other.
    before = occurrences(origins, numbers)[held.size :]
    return np.asarray(before > occurrences(origins[held.size :], numbers[held.size :]))


def same_gaps(rows: Rows, held: Rows) -> Mask:
    """Return the lost values of cells that `held` has as well. A log only has their stand-ins."""
    every = Rows.joined([held, rows])
    gaps = np.isnan(every.values)
    cells, new = (every.targets, every.cases, 1 * gaps), 1 * (np.arange(every.size) >= held.size)
    return np.asarray(gaps & (occurrences(*cells, occurrences(*cells, new)) > 0))[held.size :]


def same_values(rows: Rows, held: Rows) -> Mask:
    """Return the rows that repeat values of an earlier import, or of the study's own.

    Values that two studies measured are told apart by their origins, and are not compared.
    """
    marks, origins, found = _fingerprints(rows), rows.source.origins, np.zeros(rows.size, bool)
    held = held.only(~np.isin(held.source.origins, origins))
    kinds = rows.source.counts > 0, held.source.counts > 0
    for summaries in False, True:
        mine, others = np.flatnonzero(kinds[0] == summaries), held.only(kinds[1] == summaries)
        pairs = [(mine[origins[mine] <= 0], others)]
        if (origins > 0).any():
            pairs.append((mine, others.only(others.source.origins < 0)))
        for ours, theirs in pairs:
            if len(ours) and theirs.size:
                found[ours] |= _repeated(rows.targets[ours], marks[ours], theirs)
    return found


def _repeated(targets: Ints, marks: Ints, held: Rows) -> Mask:
    """Recognise a log that has grown at either end, has been reordered, or has been rotated."""
    origins = held.source.origins
    _, firsts, numbers = np.unique(origins, return_index=True, return_inverse=True)
    order = np.argsort(firsts[numbers], kind="stable")
    lines = np.array([held.targets, _fingerprints(held)])
    batches = np.split(lines[:, order], np.flatnonzero(np.diff(origins[order])) + 1, axis=1)
    new = np.array([targets, marks])
    for batch in [*batches, lines]:
        if batch.shape == new.shape and (_sorted(batch) == _sorted(new)).all():
            return np.ones(len(marks), bool)
    forward = _at_the_start(new, batches)
    backward = _at_the_start(new[:, ::-1], [batch[:, ::-1] for batch in batches])[::-1]
    return max(forward, backward, _in_a_sliding_window(new, lines), key=np.count_nonzero)


def _at_the_start(new: Ints, batches: list[Ints]) -> Mask:
    """Take off each batch with which the rest of `new` begins, for all targets that both have."""
    targets, marks = new[:, np.argsort(new[0], kind="stable")]
    taken = np.zeros(max(batch[0].max() for batch in [new, *batches]) + 1, np.int64)
    for theirs, their_marks in batches:
        places = np.searchsorted(targets, theirs) + taken[theirs] + occurrences(theirs)
        shared = places < np.searchsorted(targets, theirs, "right")
        if (marks[places[shared]] == their_marks[shared]).all():
            np.add.at(taken, theirs[shared], 1)
    return np.asarray(occurrences(new[0]) < taken[new[0]])


def _in_a_sliding_window(new: Ints, held: Ints) -> Mask:
    """Find where each target's new values begin in the middle of its old ones, as windows do."""
    found, (targets, marks) = np.zeros(new.shape[1], bool), np.hstack([new, held])
    order = np.argsort(targets, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(targets[order])) + 1):
        ours, old = places[places < len(found)], marks[places[places >= len(found)]]
        _, back, counts = np.unique(marks[places], return_inverse=True, return_counts=True)
        surprise = np.log(len(places) / counts[back[: len(ours)]]).cumsum()
        head = marks[ours[: np.searchsorted(surprise, _SURPRISE) + 1]]
        if surprise.max(initial=0) >= _SURPRISE and (at := old.tobytes().find(head.tobytes())) >= 0:
            rest = old[at // old.itemsize :][: len(ours)]
            found[ours[: len(rest)]] = (marks[ours[: len(rest)]] == rest).all()
    return found


def _sorted(lines: Ints) -> Ints:
    return lines[:, np.lexsort(lines)]


def _fingerprints(rows: Rows) -> Ints:
    """Return one number for each row, which rows with the same values share."""
    marks = (np.nan_to_num(rows.values, nan=np.inf) + 0.0).view(np.int64) + rows.source.counts
    for column in rows.parts, rows.metrics:
        if column is not None:
            marks ^= np.array([hash((each + 0.0).tobytes()) for each in column], np.int64)
    return np.asarray(marks)
