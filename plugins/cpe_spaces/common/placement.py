"""Arms as the arcs of a `Transport` in which some rows may go without a column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpe import Floats, Mask
from cpe_spaces.common.transport import Transport


@dataclass(frozen=True, eq=False)
class Placement:
    """Answers a space's queries through a `Transport`.

    Attributes:
        problem: Its first arcs are the arms of `links`. If rows may stay out, one more arc
            leads from each row to a last column, which has room for that many.
        links: The arms that have an arc. The others are in no decision.
        exact: Whether every solution leaves out the same number of rows.
    """

    problem: Transport
    links: Mask
    exact: bool

    @classmethod
    def of(cls, problem: Transport, links: Mask, largest: bool) -> Placement:
        """Let rows stay out: as few as possible if `largest`, and otherwise any number."""
        height = problem.height
        if out := problem.shortfall()[0] if largest else height:
            rows = np.append(problem.rows, np.arange(height))
            columns = np.append(problem.columns, np.full(height, len(problem.room)))
            problem = Transport(rows, columns, height, np.append(problem.room, out))
        return cls(problem, links, largest)

    def best_by_ortools(self, weights: Floats) -> Mask | None:
        """Return a best decision."""
        return self._on_arms(self.problem.best_by_ortools(self._gains(weights)), False)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision under a forcing, or None."""
        if np.count_nonzero(include > self.links):
            return None
        best = self.problem.best(self._gains(weights), *map(self._on_arcs, (include, exclude)))
        return self._on_arms(best, False)

    def flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return every arm's flip cost under a forcing, or None if none can flip."""
        if np.count_nonzero(include > self.links):
            return None
        forcing = map(self._on_arcs, (include, exclude))
        return self._on_arms(self.problem.flip_costs(self._gains(weights), *forcing), np.inf)

    def varying(self) -> Mask:
        """Return the arms that are in some decisions but not in all."""
        return np.asarray(self._on_arms(self.problem.varying(), False))

    def completed(self, mask: Mask) -> Mask:
        """Return the arcs of a set of arms, with those of the rows that it leaves out."""
        arcs, count = self._on_arcs(mask), np.count_nonzero(self.links)
        if count < len(arcs):
            arcs[count:] = self.problem.loads(arcs)[0] == 0
        return arcs

    def _on_arms(self, values: NDArray[Any] | None, for_others: float) -> NDArray[Any] | None:
        """Return the values of the arcs that are arms."""
        if values is None or len(values) == len(self.links) == np.count_nonzero(self.links):
            return values
        spread = np.full(len(self.links), for_others)
        spread[self.links] = values[: np.count_nonzero(self.links)]
        return spread

    def _gains(self, weights: Floats) -> Floats:
        """Return the arcs' weights. Staying out gets 0, or any constant if its count is fixed."""
        gains, count = self._on_arcs(weights), np.count_nonzero(self.links)
        if self.exact and count < len(gains):
            gains[count:] = gains[:count].max()
        return gains

    def _on_arcs(self, values: NDArray[Any]) -> NDArray[Any]:
        kept = values[self.links]
        return np.concatenate([kept, np.zeros(len(self.problem.rows) - len(kept), kept.dtype)])
