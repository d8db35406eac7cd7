"""A mixed-integer model as plain data, which is also how a stored study keeps it."""

from __future__ import annotations

from typing import NamedTuple

import cpe

_INFINITY = 1e20  # solvers and their files take a bound of this size for none


class Variable(NamedTuple):
    """A variable, with its coefficient in the objective. None stands for no bound."""

    name: str
    low: float | None
    high: float | None
    integer: bool
    coefficient: float

    @property
    def binary(self) -> bool:
        """Whether it can only be 0 or 1."""
        if self.low is None or self.high is None:
            return False
        return self.integer and self.low > -1 and self.high < 2


class Constraint(NamedTuple):
    """Bounds on the sum of `factors` times the variables at the positions `columns`."""

    low: float | None
    high: float | None
    columns: list[int]
    factors: list[float]


class LinearModel(NamedTuple):
    """Variables, linear constraints on them, and the direction of the objective."""

    variables: list[Variable]
    constraints: list[Constraint]
    minimize: bool


def bounds(low: float, high: float) -> tuple[float | None, float | None]:
    """Return two bounds, with None for an infinite one."""
    return None if low <= -_INFINITY else low, None if high >= _INFINITY else high


def nonlinear(part: str) -> cpe.InputError:
    """Return the error for a model that has this unsupported part."""
    return cpe.InputError(
        f"the model is nonlinear: it has {part}. A mip space takes a linear objective and linear "
        "constraints; rewrite that part with binary variables, or use a cp_sat space"
    )
