"""Each row gets one column."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe_spaces.common.alternation import alternation_bounds, widest_found
from cpe_spaces.common.arguments import check_count, check_flag, check_list
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges
from cpe_spaces.common.transport import Placement, Transport


class Assignment(BuiltInSpace):
    """Every way to give each row one column, within the columns' capacities.

    Rows and columns are separate: the same label may name one of each.

    Args:
        pairs: The allowed `(row, column)` pairs, which are the arms.
        capacity: How many rows a column can serve: one number, or a mapping by column.
        largest: Whether to serve as many rows as possible, if not all can be served.
        backend: Either way, `argmax` uses OR-Tools' assignment or flow solver.

    Examples:
        >>> space = Assignment([("ann", "x"), ("ann", "y"), ("bob", "x"), ("bob", "y")])
        >>> space.describe(space.arms.labels(space.argmax([-1, -3, -3, -9])))
        'ann → y, bob → x'
    """

    _name = "assignment"
    drawn_as = "grid"

    def __init__(
        self,
        pairs: Iterable[Any],
        capacity: int | Mapping[Any, int] = 1,
        *,
        largest: bool = False,
        backend: str = "auto",
    ) -> None:
        if hasattr(pairs, "is_multigraph"):
            raise cpe.InputError(
                "a graph does not say which nodes are rows; give (row, column) pairs, "
                "as in graph.edges(rows), or use the space 'matching'"
            )
        super().__init__(map(_pair, check_list(pairs, "pairs", "[('ann', 'x')]")), backend)
        if not self.arms:
            raise cpe.InputError("pairs is empty; give at least one, as in [('ann', 'x')]")
        self.rows, rows = _numbered([row for row, _ in self.arms])
        self.columns, columns = _numbered([column for _, column in self.arms])
        self.capacity, limits = _capacities(capacity, self.columns)
        # Room beyond a column's pairs is never used.
        room = np.array(list(map(min, limits, np.bincount(columns).tolist())), np.int64)
        self.largest = check_flag(largest, "largest")
        # `_table` has the pairs alone, and `_problem` also an arc for each row that may stay out.
        table = self._table = Transport(rows, columns, len(self.rows), room)
        every_pair = (np.bincount(columns)[room > 0] == len(self.rows)).all()
        self._complete = bool(every_pair and room.sum() >= len(self.rows))
        self._unserved, crowd = (0, self._nothing) if self._complete else table.shortfall()
        if self._unserved and not self.largest:
            raise self._crowded(crowd)
        self._placement = Placement.of(table, ~self._nothing, True) if self._unserved else None
        self._solver = self._placement or table
        self._problem = self._placement.problem if self._placement else table

    def varying(self) -> Mask:
        """Return the pairs that are in some assignments but not in all."""
        return self._solver.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every assignment once, lazily."""
        if self._complete:
            return map(self._mask_at, _solutions(self._problem))
        return super().decisions()

    def width(self) -> int | None:
        """Return the width if every pair is allowed: twice the rows, at capacity 1."""
        return self._longest_chain() if self._complete else None

    def width_bounds(self, time_limit: float) -> tuple[int, int]:
        """Bound the longest chain of moves, by search, and at capacity 1 by CP-SAT."""
        deadline = Deadline(time_limit)
        problem, high = self._table, self._longest_chain()
        if self._complete or high == 0:
            return high, high
        if problem.room.max() > 1:
            return widest_found(self, high, deadline), high
        heads = problem.height + problem.columns
        return alternation_bounds(self, problem.rows, heads, (0, high), deadline, sided=True)

    def split(self, first: Mask, second: Mask) -> Mask:
        """Follow one row's move to the moves that it makes necessary."""
        if self._placement:
            first, second = map(self._placement.completed, (first, second))
        chain = _swappable_chain(self._problem, first, second)
        return self._mask_at([arc for arc in chain if arc < len(self.arms)])

    def code_length(self, mask: Mask) -> float:
        """Count the columns that each row may take, less those that earlier rows have filled."""
        choices = np.bincount(self._table.rows) + bool(self._unserved)
        if self._complete and self._table.room.max() == 1:
            choices = len(self.columns) - np.arange(len(choices))
        return float(np.log(choices).sum())

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Require one pair in each row, and no more than its capacity in each column."""
        in_row: dict[Any, list[Any]] = {row: [] for row in self.rows}
        in_column: dict[Any, list[Any]] = {column: [] for column in self.columns}
        for pair in self.arms:
            in_row[pair[0]].append(chosen[pair])
            in_column[pair[1]].append(chosen[pair])
        for pairs in in_row.values():
            (model.add_at_most_one if self._unserved else model.add_exactly_one)(pairs)
        if self._unserved:
            model.add(sum(chosen[pair] for pair in self.arms) == len(self.rows) - self._unserved)
        for pairs, room in zip(in_column.values(), self._table.room.tolist(), strict=True):
            model.add(sum(pairs) <= room)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the pairs, as in `ann → y, bob → x`."""
        return describe_edges(self.arms.pick(self.arms.mask(decision)), "→")

    def _arguments(self) -> dict[str, Any]:
        largest = {"largest": True} if self.largest else {}
        return {"pairs": list(self.arms), "capacity": self.capacity, **largest}

    def _uses_ortools(self) -> bool:
        return True

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return self._solver.best_by_ortools(weights)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        return self._solver.best(weights, include, exclude)

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        return self._solver.flip_costs(weights, include, exclude)

    def _contains(self, mask: Mask) -> bool:
        served, used = self._table.loads(mask)
        fits = served.max() <= 1 and (used <= self._table.room).all()
        return bool(fits and served.sum() == len(served) - self._unserved)

    def _longest_chain(self) -> int:
        """Bound the width: a chain of n moves needs n - 1 full columns and one more row."""
        problem = self._problem
        varying, some = problem.varying(), problem.best_by_ortools(np.zeros(len(problem.rows)))
        assert some is not None
        rows, columns = problem.rows[varying], problem.columns[varying]
        room = problem.room - problem.loads(some & ~varying)[1]
        part = components(problem.height + len(room), rows, problem.height + columns)
        heights = np.bincount(part[np.unique(rows)])
        rooms: dict[int, list[int]] = {}
        for column in np.unique(columns).tolist():
            rooms.setdefault(part[problem.height + column], []).append(room[column])
        fillable = (np.cumsum(sorted(sizes)[:-1]) < heights[at] for at, sizes in rooms.items())
        return max((2 * (int(full.sum()) + 1) for full in fillable), default=0)

    def _crowded(self, crowd: Mask) -> cpe.InputError:
        table = self._table
        wanted = table.loads(crowd[table.rows])[1] > 0
        return cpe.InputError(
            f"there is no assignment: the {crowd.sum():,} row(s) "
            f"{cpe.name_some(self.rows.pick(crowd))} allow only "
            f"{cpe.name_some(self.columns.pick(wanted))}, with room for "
            f"{table.room[wanted].sum():,}; allow more pairs, raise capacity, swap rows and "
            "columns, or pass largest=True to serve as many rows as possible"
        )


def _pair(pair: Any) -> tuple[Any, ...]:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise cpe.InputError(f"a pair is (row, column); got {pair!r}")
    return tuple(pair)


def _numbered(labels: list[Any]) -> tuple[cpe.Arms, Ints]:
    distinct = cpe.Arms(dict.fromkeys(labels))
    return distinct, np.array([distinct.positions[label] for label in labels], np.int64)


def _capacities(capacity: Any, columns: cpe.Arms) -> tuple[int | dict[Any, int], list[int]]:
    """Return the argument as plain data, and each column's capacity."""
    if not hasattr(capacity, "items"):
        number = check_count(capacity, "capacity", 1)
        return number, [number] * len(columns)
    given = {cpe.as_label(column): limit for column, limit in capacity.items()}
    # JSON turns the keys of a mapping into text.
    keys = [column if column in given else str(column) for column in columns]
    if missing := [column for column, key in zip(columns, keys, strict=True) if key not in given]:
        raise cpe.InputError(f"capacity lacks {cpe.name_some(missing)}; give one for every column")
    if extra := given.keys() - keys:
        raise cpe.InputError(
            f"capacity names {cpe.name_some(sorted(extra, key=repr))}, "
            f"but the columns are {cpe.name_some(columns)}"
        )
    limits = [check_count(given[key], f"the capacity of {key!r}", 0) for key in keys]
    return dict(zip(columns, limits, strict=True)), limits


def _solutions(problem: Transport) -> Iterator[list[int]]:
    """Yield the arcs of every solution. If all pairs are allowed, no branch is a dead end."""
    room, columns = problem.room.tolist(), problem.columns.tolist()
    options: list[list[int]] = [[] for _ in range(problem.height)]
    for arc, row in enumerate(problem.rows.tolist()):
        options[row].append(arc)
    chosen: list[int] = []
    untried = [iter(options[0])]
    while untried:
        arc = next((arc for arc in untried[-1] if room[columns[arc]]), -1)
        if arc < 0:
            untried.pop()
            if chosen:
                room[columns[chosen.pop()]] += 1
        elif len(untried) == problem.height:
            yield [*chosen, arc]
        else:
            chosen.append(arc)
            room[columns[arc]] -= 1
            untried.append(iter(options[len(chosen)]))


def _swappable_chain(problem: Transport, first: Mask, second: Mask) -> list[int]:
    """Return the arcs of a chain of rows that two solutions can swap.

    A row that differs is a move from its column in `first` to its column in `second`. The
    chain grows at its end while that column is full in `first`, and at its start while that
    is full in `second`. If it meets itself, the cycle alone will do.
    """
    before, after = (
        dict(zip(problem.rows[arcs].tolist(), arcs.tolist(), strict=True))
        for arcs in (np.flatnonzero(first & ~second), np.flatnonzero(second & ~first))
    )
    row = next(iter(before))
    chain, columns = [row], [int(problem.columns[arcs[row]]) for arcs in (before, after)]
    for solution, here, there in ((first, before, after), (second, after, before)):
        full = problem.loads(solution)[1] == problem.room
        mover = {int(problem.columns[arc]): row for row, arc in here.items()}
        places = {column: at for at, column in enumerate(columns)}
        while full[columns[-1]]:
            chain.append(mover[columns[-1]])
            column = int(problem.columns[there[chain[-1]]])
            if column in places:
                return [arcs[row] for row in chain[places[column] :] for arcs in (before, after)]
            places[column] = len(columns)
            columns.append(column)
        chain.reverse()
        columns.reverse()
    return [arcs[row] for row in chain for arcs in (before, after)]
