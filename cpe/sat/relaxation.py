"""Bounds on every arm from one solve of a CP-SAT model's linear relaxation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import FLOAT_ERROR, Floats, Mask
from cpe.deadlines import time_left

_UNBOUNDED = 2**62

_Row = tuple[list[int], list[int], float, float]


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The points x with `least <= x <= most` and `lows <= matrix @ x <= highs`.

    The first variables are the arms.
    """

    matrix: Any
    lows: Floats
    highs: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, model: Any) -> Relaxation | None:
        """Read a `CpModel`, or return None if one of its constraints is not linear."""
        from scipy.sparse import csr_matrix

        if (rows := linear_rows(model)) is None:
            return None
        domains = [list(variable.domain) for variable in model.proto.variables]
        cells = (
            np.array([factor for row in rows for factor in row[1]], float),
            np.array([variable for row in rows for variable in row[0]], np.int64),
            np.cumsum([0, *(len(row[0]) for row in rows)]),
        )
        matrix = csr_matrix(cells, shape=(len(rows), len(domains)))
        matrix.sum_duplicates()
        lows, highs = (np.array([row[side] for row in rows], float) for side in (2, 3))
        least, most = (np.array([domain[end] for domain in domains], float) for end in (0, -1))
        return cls(matrix, lows, highs, least, most)

    def bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each arm, and without it.

        They hold for any multipliers of the rows, so the solver's tolerances play no part.
        """
        size, forced = len(weights), include | exclude
        least, most, gains = self.least.copy(), self.most.copy(), np.zeros(len(self.least))
        least[:size], most[:size] = include, ~exclude
        shift = math.frexp(np.abs(weights[~forced]).max(initial=0.0))[1]
        gains[:size] = np.ldexp(np.where(forced, 0.0, weights), -shift)
        duals = self._duals(gains, least, most)
        sides = np.where(duals > 0, self.highs, self.lows)
        duals[np.isinf(sides)] = sides[np.isinf(sides)] = 0
        reduced = gains - duals @ self.matrix
        top = duals @ sides + np.maximum(reduced * least, reduced * most).sum()
        sizes = (np.abs(gains) + np.abs(duals) @ abs(self.matrix)) @ np.maximum(-least, most)
        top += FLOAT_ERROR * (len(gains) + len(duals)) * (sizes + np.abs(duals * sides).sum())
        held = weights[include]
        base = held.sum() + FLOAT_ERROR * len(held) * np.abs(held).sum()
        with np.errstate(over="ignore"):
            inside = base + np.ldexp(top + np.minimum(reduced[:size], 0) * ~forced, shift)
            outside = base + np.ldexp(top - np.maximum(reduced[:size], 0) * ~forced, shift)
        return np.where(exclude, -np.inf, inside), np.where(include, -np.inf, outside)

    def _duals(self, gains: Floats, least: Floats, most: Floats) -> Floats:
        """Return the rows' best multipliers, or zeros if GLOP does not find them."""
        from ortools.linear_solver.python import model_builder_helper

        program: Any = model_builder_helper.ModelBuilderHelper()
        program.fill_model_from_sparse_data(least, most, gains, self.lows, self.highs, self.matrix)
        program.set_maximize(True)
        solver = model_builder_helper.ModelSolverHelper("glop")
        solver.set_solver_specific_parameters("use_dual_simplex: true use_preprocessing: false")
        if time_left() < math.inf:
            solver.set_time_limit_in_seconds(time_left())
        solver.solve(program)
        if solver.status() != model_builder_helper.SolveStatus.OPTIMAL:
            return np.zeros(len(self.lows))
        return np.array(solver.dual_values(), float)


def linear_rows(model: Any) -> list[_Row] | None:
    """Return a `CpModel`'s constraints as rows, or None if one of them is not linear."""
    rows = []
    for constraint in model.proto.constraints:
        for row in _rows(constraint):
            if row is None:
                return None
            rows.append(row)
    return rows


def _rows(constraint: Any) -> Iterator[_Row | None]:
    """Yield a constraint as rows of variables, factors and two bounds, or else None."""
    unless = [~literal for literal in constraint.enforcement_literal]
    if constraint.has_bool_or():
        yield _count([*unless, *constraint.bool_or.literals], 1, math.inf)
    elif constraint.has_bool_and():
        for literal in constraint.bool_and.literals:
            yield _count([*unless, literal], 1, math.inf)
    elif unless:
        yield None
    elif constraint.has_at_most_one():
        yield _count(list(constraint.at_most_one.literals), -math.inf, 1)
    elif constraint.has_exactly_one():
        yield _count(list(constraint.exactly_one.literals), 1, 1)
    elif constraint.has_linear() and (domain := list(constraint.linear.domain)):
        low = domain[0] if domain[0] > -_UNBOUNDED else -math.inf
        high = domain[-1] if domain[-1] < _UNBOUNDED else math.inf
        variables = list(constraint.linear.vars)
        row = variables, list(constraint.linear.coeffs), low, high
        yield row if min(variables, default=0) >= 0 else None
    else:
        yield None


def _count(literals: list[int], low: float, high: float) -> _Row:
    """Bound how many literals are true. The negation of variable i is ~i, and counts 1 - x."""
    factors = [1 if literal >= 0 else -1 for literal in literals]
    negated = factors.count(-1)
    return [max(literal, ~literal) for literal in literals], factors, low - negated, high - negated
