"""The links of a graph that is given as a matrix."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from cpe.core.errors import InputError
from cpe.data.cells import is_text
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions
from cpe.data.formats.networks import MAX_LINKS, Items, Parsed
from cpe.data.opening import as_input_error, check_size
from cpe.data.wide import check_header


def parse_matrix(source: Any, directed: bool | None, options: ReadOptions) -> Parsed:
    """Parse a table with a link from its row to its column in each cell that is not empty."""
    table = Columns(source, [], options, rest=True)
    columns = table.rest
    if columns[:1] == [0] and (is_text(table.cells(0)) or table.guessed_header):
        labels, codes = table.labels([0])
        rows, columns = [labels[code][0] for code in codes], columns[1:]
    else:
        rows = table.row_names()
    if not columns:
        raise InputError(f"{table.name} is no matrix; it needs a column for each node")
    heads = [table.title(at) for at in columns]
    grid = np.column_stack([table.numbers(at) for at in columns])
    check_header(table, [table.title(0), *heads], grid)
    table.check_last_rows(grid)
    if table.guessed_header:
        rows = list(map(str, rows))
        if table.title(0) != "" and not is_text(rows) and {*rows} != {*heads}:
            raise InputError(
                f"{table.name}: the first column, {table.title(0)!r}, holds numbers; put the rows' "
                "names there, under an empty header cell"
            )
    if len({*rows}) < len(rows) or len({*heads}) < len(heads):
        raise InputError(f"{table.name} has two rows, or two columns, with one name; rename them")
    if square := {*rows} == {*heads}:
        grid, heads = grid[:, [heads.index(row) for row in rows]], rows
    one_way = square
    if square and not np.nan_to_num(grid.diagonal()).any():  # Distances, and not an assignment.
        np.fill_diagonal(grid, np.nan)
        if (grid == 0).any():
            table.warn("a cell of 0 is a link of value 0; leave it empty where there is no link")
        if np.array_equal(grid, grid.T, equal_nan=True) and not directed:
            grid[np.tril_indices(len(grid))] = np.nan
        filled = ~np.isnan(grid)
        one_way = bool(np.triu(filled).any() and np.tril(filled).any())
    check_size(table.name, len(cells := np.argwhere(~np.isnan(grid))), MAX_LINKS, "links")
    links = [{"source": rows[u], "target": heads[v], "weight": grid[u, v]} for u, v in cells]
    nodes = Items([{"id": node} for node in dict.fromkeys([*rows, *heads])])
    return Parsed(
        Items(links, lambda at: table.place(cells[at, 0])), nodes, one_way, value="weight"
    )


def parse_matrix_market(name: str, text: str) -> Parsed:
    """Parse Matrix Market. Nodes count from 1, on two sides if the matrix is not square."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    data = f"{text.strip()}\n".encode()
    with as_input_error(f"{name} is not a sound Matrix Market file"):
        height, width, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        check_size(name, max(height, width, entries), MAX_LINKS, "nodes or links")
        matrix = coo_array(mmread(io.BytesIO(data)))
    sides = ("", "") if height == width else ("left ", "right ")
    tails = [f"{sides[0]}{node + 1}" for node in range(height)]
    heads = [f"{sides[1]}{node + 1}" for node in range(width)]
    cells = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    links = [
        {"source": tails[u], "target": heads[v]} | ({} if field == "pattern" else {"weight": value})
        for u, v, value in cells
        if u >= v or symmetry != "symmetric"
    ]
    return Parsed(
        Items(links, lambda at: f"{name}, entry {at + 1}"),
        Items([{"id": node} for node in dict.fromkeys([*tails, *heads])]),
        directed=symmetry != "symmetric" and height == width,
        value=None if field == "pattern" else "weight",
    )
