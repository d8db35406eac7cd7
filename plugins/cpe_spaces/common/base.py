"""What the built-in spaces share: checked queries, the back end and the recipe."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

import cpe
from cpe import Floats, Mask
from cpe.sat.formulation import Formulation


class BuiltInSpace(cpe.DecisionSpace):
    """A space that checks each query once, and hands it to the method of a subclass.

    Attributes:
        backend: What answers `argmax`. Shortcuts always use the fastest exact method.
    """

    _name: ClassVar[str]

    def __init__(self, arms: Iterable[Any], backend: str) -> None:
        super().__init__(arms)
        if not isinstance(backend, str) or backend not in ("auto", "ortools"):
            raise cpe.InputError(f"backend must be 'auto' or 'ortools'; got {backend!r}")
        self.backend = backend
        self._nothing = np.zeros(len(self.arms), bool)

    def argmax(self, weights: Floats) -> Mask:
        """Return the mask of a decision of the largest total."""
        weights = self._checked_weights(weights)
        if self.arms and self._uses_ortools():
            best = self._best_by_ortools(weights)
        else:
            best = self._best(weights, self._nothing, self._nothing)
        if best is None:
            raise cpe.SpaceError(f"the solver found no decision in {self!r}, which had one")
        return best

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision with all of `include` and none of `exclude`, or None."""
        query = self._query(weights, include, exclude)
        return None if query is None else self._best(*query)

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        """Return what the best decision loses when each arm must change sides."""
        query = self._query(weights, include, exclude)
        costs = None if query is None else self._flip_costs(*query)
        return np.full(len(self.arms), np.inf) if costs is None else costs

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is a decision."""
        return bool(self._contains(self._checked_mask(mask)))

    def recipe(self) -> tuple[str, dict[str, Any]] | None:
        """Return the name and plain arguments from which `make_space` rebuilds this space."""
        if "_name" not in vars(type(self)):  # a user's subclass, which that name does not build
            return super().recipe()
        backend = {} if self.backend == "auto" else {"backend": self.backend}
        arguments = self._arguments()
        return None if arguments is None else (self._name, arguments | backend)

    @abstractmethod
    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Answer `argmax_forced` for checked weights and masks that share no arm."""

    @abstractmethod
    def _arguments(self) -> dict[str, Any] | None:
        """Return the constructor's arguments but the back end, if they are plain data."""

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Answer a checked `flip_costs`. None says that no decision respects the forcing."""
        return super().flip_costs(weights, include, exclude)

    def _contains(self, mask: Mask) -> bool | np.bool_:
        return self._best(np.zeros(len(mask)), mask, ~mask) is not None

    def _uses_ortools(self) -> bool:
        return self.backend == "ortools"

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return Formulation.of(self).best(weights, self._nothing, self._nothing)

    def _query(
        self, weights: Floats, include: Mask | None, exclude: Mask | None
    ) -> tuple[Floats, Mask, Mask] | None:
        weights, include, exclude = self._checked_query(weights, include, exclude)
        return None if np.count_nonzero(include & exclude) else (weights, include, exclude)

    def _mask_at(self, positions: Any) -> Mask:
        mask = self._nothing.copy()
        mask[positions] = True
        return mask
