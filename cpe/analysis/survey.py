"""What is worth knowing about a space once, whatever the means."""

from __future__ import annotations

from functools import cached_property
from itertools import islice

import numpy as np

from cpe.analysis.clock import Deadline
from cpe.analysis.rules import Rules, read_rules
from cpe.analysis.table import Table
from cpe.arrays import Mask
from cpe.oracle import Oracle

FEW = 6_000
"""Up to this many decisions, a listing beats any search."""

MANY = 200_000
"""No more decisions than this are listed."""

CELLS = 8_000_000
"""The most that a listing's decisions times its arms may come to."""


class Survey:
    """A space's listing and linear constraints, each found on first use.

    It is only a cache: exact results are the same with a fresh one.
    """

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self._table: Table | None = None
        self._given_up_at = 0

    @cached_property
    def rules(self) -> Rules | None:
        """The space's linear constraints, if it has such a model."""
        return read_rules(self.oracle)

    def table(self, deadline: Deadline, limit: int = MANY) -> Table | None:
        """Return the listing, unless it has more than `limit` decisions or takes too long."""
        limit = min(limit, CELLS // max(self.oracle.size, 1))
        if self._table is None and limit > self._given_up_at and not deadline.passed:
            rows = self._list(limit, deadline)
            if rows is None:
                self._given_up_at = limit
            else:
                self._table = Table(rows)
        return self._table

    def table_if_better(self, deadline: Deadline) -> Table | None:
        """Return the listing where it beats a search, spending half of the time at most."""
        deadline = deadline.share(1 / 2)
        table = self.table(deadline.share(1 / 2), FEW)
        if table is None and not deadline.passed and self.rules is None:
            return self.table(deadline)
        return table

    def _list(self, limit: int, deadline: Deadline) -> Mask | None:
        rows: list[Mask] = []
        for decision in islice(self.oracle.decisions(), limit + 1):
            if len(rows) == limit or deadline.passed:
                return None
            rows.append(decision)
        return np.array(rows, bool).reshape(len(rows), self.oracle.size)
