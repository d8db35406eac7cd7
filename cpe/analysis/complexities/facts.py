"""A cache of the facts about a space that do not depend on the means."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cpe.analysis.common.timing import until
from cpe.analysis.complexities.linear_rules import Rules, read_rules
from cpe.analysis.complexities.listing import Listing
from cpe.core.arrays import Mask
from cpe.deadlines import Deadline
from cpe.spaces.oracle import Oracle

FEW = 6_000
"""Up to this many decisions, a listing beats any search."""

MANY = 200_000
"""No more decisions than this are listed."""

CELLS = 16_000_000
"""The most that a listing's decisions times its arms may come to."""

_BEFORE_ESTIMATE = 200
"""The decisions that are listed before any is drawn at random."""

_ENOUGH_REPEATS = 12
"""The estimate of the size draws no more once it has seen this many repeats."""


class SpaceFacts:
    """A space's listing and linear constraints, each found on first use.

    It is only a cache: exact results are the same with a fresh one.
    """

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self._listing: Listing | None = None
        self._given_up_at = 0

    @cached_property
    def rules(self) -> Rules | None:
        """The space's linear constraints, if it has such a model."""
        return read_rules(self.oracle)

    def listing(self, deadline: Deadline, limit: int = MANY) -> Listing | None:
        """Return the listing, unless making it takes more than `limit` decisions or too long."""
        limit = min(limit, CELLS // max(self.oracle.size, 1))
        if self._listing is None and limit > self._given_up_at and not deadline.passed:
            rows = None
            with until(deadline):
                rows = self._list(limit, deadline)
            if rows is None:
                self._given_up_at = limit
            else:
                self._listing = Listing(rows)
        return self._listing

    def listing_if_better(self, deadline: Deadline) -> Listing | None:
        """Return the listing where it beats a search, spending half of the time at most."""
        deadline = deadline.share(1 / 2)
        if self.oracle.provides("formulate"):
            listing = self.listing(deadline.share(1 / 2), FEW)
            if listing or deadline.passed or self.rules:
                return listing
        return self.listing(deadline)

    def _list(self, limit: int, deadline: Deadline) -> Mask | None:
        rows: list[Mask] = []
        sizes = iter(()) if self.oracle.provides("decisions") else _least_sizes(self.oracle)
        allowed = deadline.left
        for decision in self.oracle.decisions():
            if len(rows) == limit or deadline.passed:
                return None
            rows.append(decision)
            if len(rows) > _BEFORE_ESTIMATE and len(rows) % 2:
                spent = 1 - deadline.left / allowed if allowed < math.inf else 0.0
                if next(sizes, 0) > len(rows) / max(spent, len(rows) / limit):
                    return None
        return np.array(rows, bool).reshape(len(rows), self.oracle.size)


def _least_sizes(oracle: Oracle) -> Iterator[float]:
    """Draw random decisions, and yield sizes that the space almost surely has, by the repeats.

    They tell early that a slow listing is hopeless. A wrong one is very unlikely, and could only
    cost time or exactness, never validity.
    """
    seen, draws, repeats = Counter[bytes](), 0, 0
    while repeats < _ENOUGH_REPEATS:
        weights = np.random.default_rng(draws).normal(size=oracle.size)
        key = np.packbits(oracle.argmax(weights)).tobytes()
        draws, repeats = draws + 1, repeats + seen[key]
        seen[key] += 1
        # Among N decisions, each pair of draws is a repeat with a chance of 1/N or more.
        yield math.comb(draws, 2) / (12 + 2 * repeats)
