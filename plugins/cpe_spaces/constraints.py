"""Any space that CP-SAT constraints can describe."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import cpe
from cpe import Floats, Mask, sat
from cpe.sat.formulation import Formulation
from cpe_spaces.common.arguments import check_list
from cpe_spaces.common.base import BuiltInSpace


class ConstraintSpace(BuiltInSpace):
    """The sets of arms that satisfy some CP-SAT constraints.

    Args:
        arms: The labels.
        constrain: `constrain(model, chosen)` adds constraints to a `CpModel`, where `chosen`
            maps each label to its Boolean. It may add variables, but no objective. It may be
            called again, and must then add the same. The space can be pickled if this function can.
        backend: Either way, CP-SAT answers.

    Examples:
        >>> def within_budget(model, chosen):
        ...     model.add(3 * chosen["a"] + 2 * chosen["b"] + 2 * chosen["c"] <= 4)
        >>> space = ConstraintSpace(["a", "b", "c"], within_budget)
        >>> space.arms.pick(space.argmax([3, 2, 2]))
        ['b', 'c']
    """

    _name = "cp_sat"
    _INFEASIBLE = "no set of arms satisfies the constraints; relax one of them"

    def __init__(
        self,
        arms: Iterable[Any],
        constrain: Callable[[Any, Mapping[Any, Any]], object],
        *,
        backend: str = "auto",
    ) -> None:
        super().__init__(check_list(arms, "arms", "range(10)"), backend)
        if not callable(constrain):
            raise cpe.InputError(
                f"constrain must be a function of (model, chosen); got {constrain!r}"
            )
        self.constrain = constrain
        if not self._formulation.has_solution():
            raise cpe.InputError(self._INFEASIBLE)

    def provides(self, shortcut: str) -> bool:
        """As for any space, but flip costs take a solve for each arm, and bounds a linear model."""
        if shortcut == "value_bounds" and self._formulation.relaxation is None:
            return False
        return shortcut != "flip_costs" and super().provides(shortcut)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Bound every arm by its reduced cost, if the model is linear."""
        relaxation, query = self._formulation.relaxation, self._query(weights, include, exclude)
        if relaxation is None or query is None:
            return super().value_bounds(weights, include, exclude)
        return relaxation.bounds(*query)

    def varying(self) -> Mask:
        """Return the arms on which the model's solutions differ."""
        return self._formulation.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every solution of the model once, lazily."""
        return self._formulation.decisions()

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add the user's constraints."""
        sat.add_constraints(self.constrain, model, chosen)

    @property
    def _formulation(self) -> Formulation:
        return Formulation.of(self)

    def _arguments(self) -> dict[str, Any] | None:
        """Return None, because a function cannot be stored as data."""
        return None

    def _uses_ortools(self) -> bool:
        return False  # `_best` is CP-SAT already

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        return self._formulation.best(weights, include, exclude)
