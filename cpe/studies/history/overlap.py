"""Finding the values of a history that a study has already, so that none counts twice.

A study's values are known by their origin. A plain log has none, so it is compared with the values
that the study holds: by their order, and by how many coincide. Those tests are heuristics.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask, occurrences
from cpe.core.errors import InputError
from cpe.studies.engine.rows import Rows

_SURPRISE = 14
"""A likeness is no coincidence if chance would give it once in exp(this) times."""

_FEW = 0.1
"""Up to this part of two logs' common values may be edits, or may be common by chance."""

_DIGITS = 7
"""A number with so many decimals is long."""

_TRIALS = 1000
"""A ratio with no larger denominator than this is no long number."""

_COARSE = 14
"""A log with no more distinct values than this may be discrete, and not merely rounded."""

_HASH_BASE = 0x9E3779B97F4A7C15

_SAME_COUNTS = (
    "this history has the values of an earlier one in another order. It may be that log again, or "
    "a new one with the same counts by chance. Nothing was imported. If it is new, pass again=True "
    "(--again on the command line)"
)
_TOO_ALIKE = (
    "this history repeats part of an earlier one in another order, and so many of its values are "
    "equal that the new ones cannot be told apart. Nothing was imported. Pass the log in its first "
    "order, or only its new lines with again=True (--again on the command line)"
)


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
    origins, found = rows.source.origins, np.zeros(rows.size, bool)
    held = held.only(~np.isin(held.source.origins, origins))
    kinds = rows.source.counts > 0, held.source.counts > 0
    for summaries in False, True:
        mine, others = np.flatnonzero(kinds[0] == summaries), held.only(kinds[1] == summaries)
        pairs = [(mine[origins[mine] <= 0], others)]
        if (origins > 0).any():
            pairs.append((mine, others.only(others.source.origins < 0)))
        for ours, theirs in pairs:
            if len(ours) and theirs.size:
                found[ours] |= _repeated(rows.only(ours), theirs)
    return found


def _repeated(rows: Rows, held: Rows) -> Mask:
    """Recognise a log that has grown or moved on, and may be shuffled, edited or rounded too."""
    _, firsts, numbers = np.unique(held.source.origins, return_index=True, return_inverse=True)
    held = held.only(np.argsort(firsts[numbers], kind="stable"))
    new, old = _lines(rows), _lines(held)
    batches = np.split(old, np.flatnonzero(np.diff(held.source.origins)) + 1, axis=1)
    for batch in [*batches, old]:
        if batch.shape == new.shape and (_sorted(batch) == _sorted(new)).all():
            _refuse_a_likely_coincidence(new, batch)
            return np.ones(rows.size, bool)
    forward = max(_at_the_start(new, batches), _at_the_start(new, [old]), key=np.count_nonzero)
    backward = _at_the_start(new[:, ::-1], [batch[:, ::-1] for batch in batches])[::-1]

    every = _equally_rounded(rows, held)
    targets, is_new = every.targets, np.arange(every.size) < rows.size
    marks = np.unique(_lines(every)[1], return_inverse=True)[1]
    kinds = np.unique(targets * every.size + marks, return_inverse=True)[1]
    found = max(forward, backward, _in_shared_runs(targets, kinds, is_new), key=np.count_nonzero)
    rest = np.append(~found, np.ones(held.size, bool))
    left = targets[rest], kinds[rest], is_new[rest]
    if _too_many_coincide(*left) or _share_long_numbers(every.values[rest], *left[1:]):
        return _in_any_order(targets, kinds, is_new)
    return found


def _refuse_a_likely_coincidence(new: Ints, old: Ints) -> None:
    """Refuse the same values in another order, if independent logs could well have had them."""

    def log_even_splits(counts: Ints) -> float:
        return float(_log_choose(2 * counts, counts).sum())

    ours, theirs = (lines[:, np.argsort(lines[0], kind="stable")] for lines in (new, old))
    of_kinds = np.unique(new, axis=1, return_counts=True)[1]
    surprise = log_even_splits(np.bincount(new[0])) - log_even_splits(of_kinds)
    # Values that are all different are not from a few levels, however short the log.
    if (ours != theirs).any() and surprise < _SURPRISE and of_kinds.max() > 1:
        raise InputError(_SAME_COUNTS)


def _at_the_start(new: Ints, batches: list[Ints]) -> Mask:
    """Take off each batch with which the rest of `new` begins, for all targets that both have."""
    targets, marks = new[:, np.argsort(new[0], kind="stable")]
    taken = np.zeros(max(batch[0].max() for batch in [new, *batches]) + 1, np.int64)
    for theirs, their_marks in batches:
        places = np.searchsorted(targets, theirs) + taken[theirs] + occurrences(theirs)
        shared = places < np.searchsorted(targets, theirs, "right")
        if _nearly_equal(marks[places[shared]], their_marks[shared], theirs[shared]):
            np.add.at(taken, theirs[shared], 1)
    return np.asarray(occurrences(new[0]) < taken[new[0]])


def _nearly_equal(new: Ints, old: Ints, targets: Ints) -> bool:
    """Whether aligned values differ nowhere, or far less often than they do one place apart."""
    order = np.argsort(targets, kind="stable")
    new, old, same_target = new[order], old[order], np.diff(targets[order]) == 0
    differ, by_chance = int((new != old).sum()), int(((new[1:] != old[:-1]) & same_target).sum())
    surprising = (by_chance - differ) ** 2 > 2 * _SURPRISE * (by_chance + differ)
    return not differ or (surprising and differ <= by_chance / 3)


def _in_shared_runs(targets: Ints, kinds: Ints, is_new: Mask) -> Mask:
    """Return each target's new values from the first to the last run that its old ones have too.

    Here and below, the new values come first, and equal values of a target are of one *kind*.
    """
    found, order = np.zeros(is_new.sum(), bool), np.argsort(targets, kind="stable")
    targets, kinds, is_new = targets[order], kinds[order], is_new[order]
    starts, hashes = _rare_runs(targets, kinds, is_new)
    ours, theirs = is_new[starts], ~is_new[starts]
    _, here, there = np.intersect1d(hashes[ours], hashes[theirs], return_indices=True)
    pairs = _sorted(np.array([starts[theirs][there], starts[ours][here]]))
    for in_old, in_new in np.split(pairs, np.flatnonzero(np.diff(targets[pairs[1]])) + 1, axis=1):
        if not len(in_new):
            continue
        begin, end = np.searchsorted(targets, targets[in_new[0]] + np.arange(2))
        middle = begin + is_new[begin:end].sum()
        new, old = kinds[begin:middle], kinds[middle:end]
        in_new, in_old = in_new - begin, in_old - middle
        first = in_new[0] + 1 - _agreeing(new[in_new[0] :: -1], old[in_old[0] :: -1])
        stop = in_new[-1] + _agreeing(new[in_new[-1] :], old[in_old[-1] :])
        span = np.arange(first, stop)
        if np.ptp(in_new) > np.ptp(in_old) and len(np.unique(old)) > (1 - _FEW) * len(old):
            span = span[np.isin(new[span], old)]  # Their values tell the inserted lines.
        found[order[begin + span]] = True
    return found


def _rare_runs(targets: Ints, kinds: Ints, is_new: Mask) -> tuple[Ints, Ints]:
    """Return the start and a hash of each shortest run that chance would not repeat in a target."""
    sizes, steps = np.bincount(targets)[targets], np.diff(kinds, prepend=0)
    # Sorted or correlated values are likelier by their step from the one before than by frequency.
    steps = np.unique(steps * (targets.max() + 1) + targets, return_inverse=True)[1]
    counts = np.maximum(np.bincount(kinds)[kinds], np.bincount(steps)[steps])
    # Whole thousandths add up alike, wherever a run begins.
    surprise = (1000 * np.log(sizes / counts)).astype(np.int64).cumsum()
    needed = 1000 * (_SURPRISE + np.log(sizes * float(len(kinds))))
    lasts = np.searchsorted(surprise, surprise + needed.astype(np.int64))
    logs = np.append(2 * targets + is_new, -1)
    starts = np.flatnonzero(logs[lasts] == logs[:-1])
    codes = np.random.default_rng(0).integers(2**64, size=len(kinds), dtype=np.uint64)[kinds]
    powers, inverses = (
        np.full(len(kinds), pow(_HASH_BASE, sign, 2**64), np.uint64).cumprod() for sign in (1, -1)
    )
    sums = np.append(np.uint64(0), (codes * powers).cumsum())
    return starts, ((sums[lasts[starts] + 1] - sums[starts]) * inverses[starts]).view(np.int64)


def _agreeing(new: Ints, old: Ints) -> int:
    """Return how far two lists agree: to the end of one, if they differ far less than by chance."""
    size = min(len(new), len(old))
    differ = np.flatnonzero(new[:size] != old[:size])
    by_chance = size * (1 - ((np.unique(old, return_counts=True)[1] / len(old)) ** 2).sum())
    return size if len(differ) <= 1 + by_chance / 3 else int(differ[0])


def _too_many_coincide(targets: Ints, kinds: Ints, is_new: Mask) -> bool:
    """Whether equal values are shared between the two logs more evenly than a random split would.

    A kind's number of new values would be hypergeometric. This is Chernoff's bound on the sum of
    `evenness`, with the kinds taken as independent, and so without each target's commonest.
    """
    counts, owners = np.bincount(kinds), np.zeros(kinds.max() + 1, np.int64)
    owners[kinds] = targets
    tied = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    tied = tied[occurrences(owners[tied]) > 0]
    which = np.repeat(np.arange(len(tied)), counts[tied] + 1)
    kind, drawn = tied[which], occurrences(which)
    count, seen = counts[kind], np.bincount(kinds, is_new)[kind]
    new, old = (np.bincount(targets, side)[owners[kind]] for side in (is_new, ~is_new))
    ways = _log_choose(new, drawn) + _log_choose(old, count - drawn)
    chances = ways - _log_choose(new + old, count)
    expected = count * new / (new + old)
    fewer = np.minimum(expected, count - expected)

    def evenness(taken: Ints | Floats) -> Floats:
        in_both = (taken > 0) & (taken < count)
        return np.where(fewer < 1, in_both, -np.abs(taken - expected) / np.sqrt(fewer.clip(1)))

    excess, starts = evenness(drawn) - evenness(seen), np.flatnonzero(drawn == 0)
    return any(
        np.logaddexp.reduceat(chances + rate * excess, starts).sum() < -_SURPRISE
        for rate in np.geomspace(0.03, 10, 8)
    )


def _share_long_numbers(values: Floats, kinds: Ints, is_new: Mask) -> bool:
    """Whether short logs share several numbers of many digits, though neither has one twice.

    A ratio such as 25/30 has many digits too, but comes again by chance.
    """
    long = np.abs(values - values.round(_DIGITS - 1)) > 0
    new, old = long & is_new, long & ~is_new
    if any(len(np.unique(values[side])) < side.sum() for side in (new, old)):
        return False
    shared = values[new][np.isin(kinds[new], kinds[old])].tolist()
    odd = sum(abs(x - Fraction(x).limit_denominator(_TRIALS)) > 10**-_DIGITS for x in shared)
    return bool(odd > 2 + _FEW * min(new.sum(), old.sum()))


def _in_any_order(targets: Ints, kinds: Ints, is_new: Mask) -> Mask:
    """Pair new values off with equal old ones, unless that would pick the rest by their values."""
    new, old = (np.bincount(kinds, side)[kinds] for side in (is_new, ~is_new))
    # Which of several equal values go must not depend on their places.
    order, ranks = np.random.default_rng(0).permutation(len(kinds)), np.empty_like(kinds)
    ranks[order] = occurrences(kinds[order], 1 * is_new[order])
    paired = ranks < np.minimum(new, old)
    # All is well if one log holds nearly all of the other, or if equal values are rare.
    unpaired = np.minimum(*(np.bincount(targets, side & ~paired) for side in (is_new, ~is_new)))
    tied = np.bincount(targets, is_new & paired & (new + old > 2))
    if np.minimum(unpaired, tied).sum() > _FEW * paired[is_new].sum():
        raise InputError(_TOO_ALIKE)
    return np.asarray(paired[is_new])


def _equally_rounded(rows: Rows, held: Rows) -> Rows:
    """Join two logs, with as few decimals as one of them has."""
    every = Rows.joined([rows, held])
    for digits in range(2 * _DIGITS):
        for values in (each.values[~np.isnan(each.values)] for each in (rows, held)):
            if (values.round(digits) == values).all() and len(np.unique(values)) > _COARSE:
                return every._replace(values=every.values.round(digits))
    return every


def _log_choose(n: Ints | Floats, k: Ints) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _sorted(lines: Ints) -> Ints:
    return lines[:, np.lexsort(lines)]


def _lines(rows: Rows) -> Ints:
    """Return the targets, and below them a number that rows with the same values share."""
    marks = (np.nan_to_num(rows.values, nan=np.inf) + 0.0).view(np.int64) + rows.source.counts
    for column in rows.parts, rows.metrics:
        if column is not None:
            marks ^= np.array([hash((each + 0.0).tobytes()) for each in column], np.int64)
    return np.array([rows.targets, marks])
