"""The structure of assignments: how to list them, and what two can swap."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cpe import Mask
from cpe_spaces.common.transport import Transport


def solutions(problem: Transport) -> Iterator[list[int]]:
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


def swappable_chain(problem: Transport, first: Mask, second: Mask) -> list[int]:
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
