"""The space of a mixed-integer model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import cpe
from cpe import Floats, Mask
from cpe.sat.formulation import Formulation
from cpe_spaces.common.arguments import check_list
from cpe_spaces.constraints import ConstraintSpace
from cpe_spaces.mip.model import LinearModel
from cpe_spaces.mip.program import IntegerProgram, is_unbounded
from cpe_spaces.mip.reading import read_model

_FEW_ARMS = 48  # up to here, an exact solve takes hardly longer than a heuristic one


class MixedInteger(ConstraintSpace):
    """The sets of binary variables that are 1 in some solution of a mixed-integer linear model.

    The other variables only take part in the constraints, which hold exactly, with no tolerance.

    Args:
        model: The path of an MPS or LP file, which may be compressed, or a MathOpt model.
        arms: The names of the binary variables that are arms. By default, all are.
        backend: Either way, CP-SAT answers.

    Attributes:
        coefficients: Each arm's coefficient in the model's own objective.
        minimize: Whether the model minimises that objective.

    Examples:
        >>> from ortools.math_opt.python import mathopt
        >>> model = mathopt.Model()
        >>> a, b, c = (model.add_binary_variable(name=name) for name in "abc")
        >>> _ = model.add_linear_constraint(0.3 * a + 0.2 * b + 0.1 * c <= 0.3)
        >>> space = MixedInteger(model)
        >>> space.arms.pick(space.argmax([3, 2, 2]))
        ['b', 'c']
    """

    _name = "mip"
    _INFEASIBLE = "the model is infeasible: no values satisfy its constraints; relax one of them"
    from_arms = None

    def __init__(
        self, model: Any, arms: Iterable[str] | None = None, *, backend: str = "auto"
    ) -> None:
        self._model = read_model(model)
        positions = _arm_positions(self._model, arms)
        variables = [self._model.variables[at] for at in positions]
        self.coefficients = {variable.name: variable.coefficient for variable in variables}
        self.minimize = self._model.minimize
        self.states_costs = self.minimize and any(self.coefficients.values())
        if is_unbounded(self._model):
            raise cpe.InputError(
                "the model is unbounded: if it has a solution, its objective can improve without "
                "end; check the objective's direction, or add the missing constraint or bound"
            )
        self._program = IntegerProgram(self._model, positions)
        self._with_cuts = Formulation(self._program, self._program.add_cuts)
        super().__init__(self.coefficients, self._program.formulate, backend=backend)

    def provides(self, shortcut: str) -> bool:
        """As for `cp_sat`, but CP-SAT alone cannot state constraints on real variables."""
        if shortcut in ("formulate", "decisions") and self._program.mixed:
            return False
        if shortcut == "good_decision" and len(self.arms) <= _FEW_ARMS:
            return False
        return super().provides(shortcut)

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best decision that a short search finds: a heuristic."""
        query = self._query(weights, include, exclude)
        return None if query is None else self._formulation.good(*query)

    def decisions(self) -> Iterator[Mask]:
        """Yield every decision once, lazily."""
        return cpe.DecisionSpace.decisions(self) if self._program.mixed else super().decisions()

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add the constraints, or a table of the decisions if CP-SAT cannot state them all."""
        owner = cpe.DecisionSpace if self._program.mixed else ConstraintSpace
        owner.formulate(self, model, chosen)

    @property
    def _formulation(self) -> Formulation:
        return self._with_cuts if self._program.mixed else super()._formulation

    def _arguments(self) -> dict[str, Any]:
        """Return the model itself, so that a stored study does not need the file."""
        variables, constraints, minimize = self._model
        model = {
            "variables": list(map(list, variables)),
            "constraints": list(map(list, constraints)),
            "minimize": minimize,
        }
        return {"model": model, "arms": list(self.arms)}


def _arm_positions(model: LinearModel, arms: Iterable[str] | None) -> list[int]:
    binary = [(variable.name, at) for at, variable in enumerate(model.variables) if variable.binary]
    if not binary:
        raise cpe.InputError(
            "the model has no binary variables, and a mip space's arms are those; declare each "
            "yes-or-no choice as binary"
        )
    positions, uses = dict(binary), Counter(name for name, _ in binary)
    names = cpe.Arms(positions if arms is None else check_list(arms, "arms", '["x_1", "x_2"]'))
    for name in names:
        if uses[name] > 1:
            raise cpe.InputError(f"the model has several variables named {name!r}; rename them")
        if not uses[name]:
            raise cpe.InputError(
                f"{name!r} is not a binary variable of the model; those are "
                f"{cpe.name_some(positions)}"
            )
    return [positions[name] for name in names]
