"""Clear errors for the usual mistakes in the CP-SAT constraints that users write."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from cpe.core.errors import InputError

# How OR-Tools words its refusal of a float, or of a division.
_REFUSED = re.compile(r"Float|floating point|integer values|Invoked with.*\d\.\d|calling //")
_WHOLE_NUMBERS = (
    "CP-SAT takes only integers, but a constraint has a fractional or float coefficient or bound; "
    "multiply it through and use int(), or use subject_to or a mip space, which take any number"
)


def add_constraints(
    constrain: Callable[[Any, Any], object], model: Any, chosen: Mapping[Any, Any]
) -> None:
    """Call `constrain(model, chosen)`, and refuse fractions and constraints that it returns."""
    from ortools.sat.python.cp_model import BoundedLinearExpression, IntVar

    checked = _checked_variable()
    chosen = {
        arm: checked(model.proto, variable.index) if type(variable) is IntVar else variable
        for arm, variable in chosen.items()
    }
    try:
        returned = constrain(model, chosen)
    except (TypeError, ValueError, NotImplementedError) as error:
        if _REFUSED.search(str(error)):
            raise InputError(_WHOLE_NUMBERS) from error
        raise
    items = returned if isinstance(returned, list | tuple) else [returned]
    if any(isinstance(item, BoundedLinearExpression) for item in items):
        raise InputError(
            "a constraint was returned, which has no effect; call model.add(...) on it"
        )


@cache
def _checked_variable() -> Any:
    """Return a variable type that refuses a factor like `Decimal("0.5")`, which OR-Tools cuts."""
    from ortools.sat.python.cp_model import IntVar

    class CheckedVariable(IntVar):
        def __mul__(self, factor: Any) -> Any:
            if hasattr(factor, "as_integer_ratio") and factor % 1:
                raise InputError(_WHOLE_NUMBERS)
            return super().__mul__(factor)

        __rmul__ = __mul__

    return CheckedVariable
