"""Any space that CP-SAT constraints can describe."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Mask, sat
from cpe_spaces.common.arguments import check_list
from cpe_spaces.common.base import BuiltInSpace

_FIRST_BATCH = 64
# Probing and the search for symmetry seldom repay their time on one of many short queries.
_PARAMETERS: dict[str, Any] = {
    "linearization_level": 2,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}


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
        model, _ = self._model()
        if model.has_objective():
            raise cpe.InputError("constrain set an objective; drop it, as the weights give one")
        if sat.solve(model)[0] == "INFEASIBLE":
            raise cpe.InputError("no set of arms satisfies the constraints; relax one of them")
        self._idle_models: list[tuple[Any, list[Any]]] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_models": []}

    def provides(self, shortcut: str) -> bool:
        """As for any space, but flip costs take one solve for each arm."""
        return shortcut != "flip_costs" and super().provides(shortcut)

    def decisions(self) -> Iterator[Mask]:
        """Yield every decision once, from ever larger batches of the solver's solutions."""
        model, chosen = self._model()
        batch = _FIRST_BATCH
        while found := _some_solutions(model, chosen, batch):
            for values in found:
                yield np.array(values, bool)
                model.add_bool_or([~x if on else x for x, on in zip(chosen, values, strict=True)])
            batch = max(_FIRST_BATCH, 4 * len(found))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add the user's constraints."""
        self.constrain(model, dict(chosen))

    def _arguments(self) -> None:
        """Return None, because a function cannot be stored as data."""

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Borrow a model, so that no two threads share one. A query that raises drops it."""
        try:
            model, chosen = self._idle_models.pop()
        except IndexError:
            model, chosen = self._model()
            model.add_bool_and([])
        # The last constraint holds the forcing. Arm i is variable i, and its negation is ~i.
        forced = model.proto.constraints[len(model.proto.constraints) - 1].bool_and.literals
        forced.clear()
        forced.extend(np.concatenate([include.nonzero()[0], ~exclude.nonzero()[0]]).tolist())
        free = np.where(include | exclude, 0.0, weights)
        best = sat.maximize(model, chosen, free, **_PARAMETERS)
        self._idle_models.append((model, chosen))
        return best

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return self._best(weights, self._nothing, self._nothing)


def _some_solutions(model: Any, chosen: list[Any], limit: int) -> list[tuple[bool, ...]]:
    """Return the distinct values of `chosen` among the first `limit` solutions."""
    from ortools.sat.python import cp_model

    found: list[tuple[bool, ...]] = []

    class Collector(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            found.append(tuple(map(self.boolean_value, chosen)))
            if len(found) >= limit:
                self.stop_search()

    sat.solve(model, callback=Collector(), enumerate_all_solutions=True)
    return list(dict.fromkeys(found))
