"""The residual graph of an assignment: every other one differs from it by cycles of moves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe import Floats, Ints, Mask
from cpe.deadlines import check_time
from cpe_spaces.common.graphs import components

_DENSE_NODES = 250  # up to here, all distances come from one dense table
_BLOCK_CELLS = 4_000_000  # the most distances that are held at once beyond that


@dataclass(frozen=True, eq=False)
class Moves:
    """A graph on the columns in use, and on node 0, which stands for all spare room.

    An arc moves a row from its column to another. Node 0 leads to every node at no cost,
    because a place may be left empty.

    Attributes:
        size: The number of nodes.
        tails: The node that each move leaves.
        heads: The node that it enters.
        roomy: The nodes with spare room. They lead to node 0 at no cost.
    """

    size: int
    tails: Ints
    heads: Ints
    roomy: Ints

    def on_cycles(self) -> Mask:
        """Mark the moves that are on some cycle."""
        tails, heads = np.divmod(self._cells(), self.size)
        part = components(self.size, tails, heads, directed=True)
        return np.asarray(part[self.tails] == part[self.heads])

    def cheapest_cycles(self, costs: Floats) -> Floats:
        """Return the cost of the cheapest cycle through each move, or inf.

        Args:
            costs: Whole numbers of either sign, such that no cycle is negative.
        """
        search = self._by_floyd_warshall if self.size <= _DENSE_NODES else self._by_johnson
        return costs + search(costs)

    def _cells(self) -> Ints:
        """Return all arcs, the moves first, as places in a flattened square matrix."""
        moves = self.tails * self.size + self.heads
        return np.concatenate([moves, self.roomy * self.size, np.arange(self.size)])

    def _by_floyd_warshall(self, costs: Floats) -> Floats:
        """Return the distance from each move's head back to its tail."""
        size = self.size
        table = np.full((size, size), np.inf)
        table[0] = table[self.roomy, 0] = 0
        cells = table.ravel()
        cells[:: size + 1] = 0
        np.minimum.at(cells, self.tails * size + self.heads, costs)
        for into, out_of in zip(table.T[:, :, None], table, strict=True):
            np.minimum(table, into + out_of, out=table)
        return cells.take(self.heads * size + self.tails)

    def _by_johnson(self, costs: Floats) -> Floats:
        """Return the same distances, from Dijkstra's search for a block of sources at a time."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        size, tails, heads = self.size, self.tails, self.heads
        cells, arc = np.unique(self._cells(), return_inverse=True)
        lengths = np.full(len(cells), np.inf)
        np.minimum.at(lengths, arc, np.append(costs, np.zeros(len(arc) - len(costs))))
        starts, ends = np.divmod(cells, size)
        potentials = np.zeros(size)
        while (reduced := lengths + potentials[starts] - potentials[ends]).min() < 0:
            np.minimum.at(potentials, ends, potentials[starts] + lengths)
        # Built from its own arrays, the matrix keeps the arcs of length zero.
        offsets = starts.searchsorted(np.arange(size + 1))
        graph = csr_array((reduced, ends.astype(np.int32), offsets.astype(np.int32)), (size, size))
        back = potentials[tails] - potentials[heads]
        block = max(_BLOCK_CELLS // size, 1)
        for first in range(0, size, block):
            check_time()
            table = dijkstra(graph, indices=np.arange(first, min(first + block, size)))
            here = heads // block == first // block
            back[here] += table[heads[here] - first, tails[here]]
        return back
