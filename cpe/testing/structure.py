"""Checks of the methods that take no weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, pairwise, permutations
from numbers import Integral

import numpy as np

from cpe.core.arrays import Mask
from cpe.spaces import derived
from cpe.testing.probe import Probe

_PAIRS = 12  # about how many decisions, or pairs of them, a check tries
_SECONDS = 0.5  # the time limit for `width_bounds`


def decisions(probe: Probe) -> None:
    """Every decision comes once, and nothing else comes."""
    seen: set[bytes] = set()
    with probe.guard("decisions"):
        for answer in islice(probe.space.decisions(), probe.limit + 1):
            mask = probe.decision("decisions", answer)
            if mask.tobytes() in seen:
                raise probe.fault("decisions", f"yields {probe.show(mask)} twice")
            seen.add(mask.tobytes())
    for key, mask in probe.known.items():
        if len(seen) <= probe.limit and key not in seen:
            raise probe.fault("decisions", f"leaves out {probe.show(mask)}, which argmax returns")


def contains(probe: Probe) -> None:
    """It accepts the decisions, and none of the other sets near them."""
    masks = [probe.nothing, ~probe.nothing]
    for first, second in pairwise([*probe.some(2 * _PAIRS), probe.nothing]):
        nudge = probe.rng.random(probe.size) < 1.5 / max(probe.size, 1)
        masks += [first, first ^ nudge, first | second, first & second]
        masks.append(probe.rng.permutation(first))
    for mask in masks:
        with probe.guard("contains"):
            answer = bool(probe.space.contains(mask.copy()))
        if answer != probe.is_decision(mask):
            problem = f"says {answer} for {probe.show(mask)}, but argmax shows the opposite"
            raise probe.fault("contains", problem, np.where(mask, 1.0, -1.0))


def varying(probe: Probe) -> None:
    """It marks exactly the arms on which decisions differ."""
    answer = probe.mask("varying", probe.ask("varying"))
    right = derived.varying(probe.argmax, probe.size)
    if (missed := right & ~answer).any():
        raise probe.fault("varying", f"leaves out {probe.show(missed)}, on which decisions differ")
    if (extra := answer & ~right).any():
        raise probe.fault("varying", f"marks {probe.show(extra)}, on which all decisions agree")


def may_vary(probe: Probe) -> None:
    """It marks every arm on which decisions differ."""
    answer = probe.mask("may_vary", probe.ask("may_vary"))
    if (missed := derived.varying(probe.argmax, probe.size) & ~answer).any():
        raise probe.fault("may_vary", f"leaves out {probe.show(missed)}, on which decisions differ")


def split(probe: Probe) -> None:
    """The part can be swapped, and is the whole difference only if no smaller part can."""
    for first, second in pairwise(probe.some(_PAIRS)):
        with probe.guard("split"):
            answer = probe.space.split(first.copy(), second.copy())
        if answer is None:
            continue
        part, whole = probe.mask("split", answer), first ^ second
        said = f"of {probe.show(first)} and {probe.show(second)} gave {probe.show(part)}"
        if not part.any() or (part & ~whole).any():
            raise probe.fault("split", f"{said}, not a non-empty part of their difference")
        if not (probe.is_decision(first ^ part) and probe.is_decision(second ^ part)):
            raise probe.fault("split", f"{said}, but swapping that does not leave two decisions")
        if (part == whole).all():
            for other in probe.between(first & second, ~(first | second))[0]:
                smaller = first ^ other
                if 0 < smaller.sum() < whole.sum() and probe.is_decision(second ^ smaller):
                    raise probe.fault("split", f"{said}, but {probe.show(smaller)} is enough")


def width(probe: Probe) -> None:
    """It is the width of Definition 2."""
    if (answer := probe.ask("width")) is not None:
        _bracket(probe, "width", answer, answer, answer)


def width_bounds(probe: Probe) -> None:
    """The width of Definition 2 lies between the bounds."""
    with probe.guard("width_bounds"):
        if (answer := probe.space.width_bounds(_SECONDS)) is not None:
            low, high = answer
            _bracket(probe, "width_bounds", answer, low, high)


def code_length(probe: Probe) -> None:
    """exp(-length) sums to at most 1 over the decisions."""
    total = sum(np.exp(-probe.ask("code_length", decision)) for decision in probe.rows())
    if not total <= 1 + 1e-9:
        raise probe.fault("code_length", f"makes exp(-length) sum to {total:.3g}, which is over 1")


def describe(probe: Probe) -> None:
    """Every decision gets a text."""
    for decision in probe.some(_PAIRS):
        with probe.guard("describe"):
            text: object = probe.space.describe(probe.space.arms.labels(decision))
        if not isinstance(text, str):
            raise probe.fault("describe", f"gave {text!r} for {probe.show(decision)}, not a str")


def _bracket(probe: Probe, method: str, answer: object, low: int, high: int) -> None:
    if not (isinstance(low, Integral) and isinstance(high, Integral)) or low > high:
        raise probe.fault(method, f"gave {answer!r}, but needs whole numbers, the lower one first")
    if probe.complete:
        least = most = _width(probe.rows())
    else:
        least, most = _least_width(probe), probe.size
    if high < least or low > most:
        right = least if least == most else f"between {least} and {most}"
        raise probe.fault(method, f"gave {answer!r}, but by Definition 2 the width is {right}")


def _least_width(probe: Probe) -> int:
    """Return the largest width among the decisions that lie between two neighbours.

    Such a family holds every swap of each of its pairs, so the space is at least as wide.
    """
    least, rows = 0, probe.rows()
    for first in probe.some(_PAIRS // 2):
        second = rows[np.argsort((rows ^ first).sum(axis=1))[1]]
        family, complete = probe.between(first & second, ~(first | second))
        if complete:
            least = max(least, _width(family))
    return least


def _width(family: Iterable[Mask]) -> int:
    """Compute Definition 2. Pairs are a swap apart when their unions and intersections agree."""
    sets = {int.from_bytes(np.packbits(mask).tobytes()) for mask in family}
    groups = defaultdict(list)
    for first, second in permutations(sets, 2):
        groups[first & second, first | second].append(first)
    widest = 0
    for members in groups.values():
        for first in members:
            moved = 0
            for part in sorted((first ^ other for other in members), key=int.bit_count):
                if part & ~moved:
                    widest, moved = max(widest, part.bit_count()), moved | part
    return widest
