"""A model restated exactly for CP-SAT, which knows only whole numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import cpe
from cpe import sat
from cpe_spaces.mip.inequalities import (
    Inequality,
    Ranges,
    combine,
    contradictions,
    eliminate,
    exact,
    implied_ranges,
    substitute,
)
from cpe_spaces.mip.model import LinearModel, Variable

_LARGEST_INTEGER = 10**12
_MOST_CACHED = 10_000


class IntegerProgram:
    """The constraints on a model's integer variables, and a check of those with real variables.

    Args:
        model: The model.
        arms: The positions of the binary variables that are the arms.

    Attributes:
        arms: Their names.
        mixed: The inequalities that still have a real variable. `add_cuts` enforces them.
    """

    def __init__(self, model: LinearModel, arms: list[int]) -> None:
        self.arms = [model.variables[at].name for at in arms]
        self._ranges = ranges = dict(enumerate(map(_range, model.variables)))
        others = sorted(set(ranges) - set(arms))
        fixed = {at: ranges[at][0] for at in others if ranges[at][0] == ranges[at][1]}
        real = {at for at in others if not model.variables[at].integer}
        rows = [substitute(row, fixed) for row in _inequalities(model)]
        rows = eliminate(rows, ranges, sorted(real), [at for at in others if at not in real])
        used = {at for row in rows for at in row.factors}
        self._integers = [*arms, *(at for at in others if at in used and at not in real)]
        endless = any(math.inf in map(abs, ranges[at]) for at in self._integers)
        implied = implied_ranges(rows, ranges) if endless else ranges
        for at in self._integers:
            ranges[at] = _whole_range(model.variables[at].name, *implied[at])
        self.mixed = [row for row in rows if not real.isdisjoint(row.factors)]
        self._rows = [row for row in rows if real.isdisjoint(row.factors)]
        self._cuts: dict[tuple[int, ...], list[Inequality]] = {}

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add the integer variables that are no arms, and the inequalities but for `mixed`."""
        variables = {at: chosen[arm] for at, arm in zip(self._integers, self.arms, strict=False)}
        for at, variable in variables.items():
            if self._ranges[at] != (0, 1):
                model.add(variable == self._ranges[at][0])
        for at in self._integers[len(self.arms) :]:
            variables[at] = model.new_int_var(*self._ranges[at], "")
        self._add(model, variables, self._rows)

    def add_cuts(self, model: Any, solution: Sequence[int]) -> bool:
        """Rule out a solution that no real values complete, and say whether this is one.

        The model's first variables must be the arms, and then those that `formulate` added.
        """
        key = tuple(solution)[: len(self._integers)]
        if (cuts := self._cuts.get(key)) is None:
            values = dict(zip(self._integers, key, strict=True))
            proofs = contradictions([substitute(row, values) for row in self.mixed], self._ranges)
            cuts = [self._cut(proof, values) for proof in proofs]
            if len(self._cuts) >= _MOST_CACHED:
                self._cuts.clear()
            self._cuts[key] = cuts
        if cuts:
            variables = map(model.get_int_var_from_proto_index, range(len(key)))
            self._add(model, dict(zip(self._integers, variables, strict=True)), cuts)
        return bool(cuts)

    def _cut(self, proof: dict[int, Fraction], integers: Mapping[int, int]) -> Inequality:
        """Sum the rows of a proof, and put each real variable at its most favourable end."""
        row = combine((multiple, self.mixed[at]) for at, multiple in proof.items())
        ends = {at: self._ranges[at][f < 0] for at, f in row.factors.items() if at not in integers}
        return substitute(row, ends)

    def _add(self, model: Any, variables: Mapping[int, Any], rows: list[Inequality]) -> None:
        for factors, most in rows:
            whole, cap = sat.whole_inequality(list(factors.values()), most)
            ranges = [self._ranges[at] for at in factors]
            sat.add_at_most(model, [variables[at] for at in factors], whole, cap, ranges)


def is_unbounded(model: LinearModel) -> bool:
    """Whether some direction improves the objective for ever, given that there is a solution."""
    directions: Ranges = {
        at: (-math.inf if variable.low is None else 0, math.inf if variable.high is None else 0)
        for at, variable in enumerate(model.variables)
    }
    sign = 1 if model.minimize else -1
    costs = {
        at: sign * exact(v.coefficient) for at, v in enumerate(model.variables) if v.coefficient
    }
    rows = [Inequality(row.factors, Fraction()) for row in _inequalities(model)]
    rows.append(Inequality(costs, Fraction(-1)))
    bounded = {at: 0 for at, ends in directions.items() if not any(ends)}
    return not contradictions([substitute(row, bounded) for row in rows], directions)


def _inequalities(model: LinearModel) -> list[Inequality]:
    rows = []
    for low, high, columns, factors in model.constraints:
        terms = {at: exact(factor) for at, factor in zip(columns, factors, strict=True) if factor}
        if high is not None:
            rows.append(Inequality(terms, exact(high)))
        if low is not None:
            rows.append(Inequality({at: -factor for at, factor in terms.items()}, -exact(low)))
    return rows


def _range(variable: Variable) -> tuple[Any, Any]:
    low: Any = -math.inf if variable.low is None else exact(variable.low)
    high: Any = math.inf if variable.high is None else exact(variable.high)
    if variable.integer:
        low = low if variable.low is None else math.ceil(low)
        high = high if variable.high is None else math.floor(high)
    if low > high:
        raise _no_value(variable.name)
    return low, high


def _whole_range(name: str, low: Any, high: Any) -> tuple[int, int]:
    if max(-low, high) > _LARGEST_INTEGER:
        raise cpe.InputError(
            f"the integer variable {name!r} is unbounded; give it a lower and an upper bound, "
            f"of a size up to {_LARGEST_INTEGER:.0e}"
        )
    if math.ceil(low) > math.floor(high):
        raise _no_value(name)
    return math.ceil(low), math.floor(high)


def _no_value(name: str) -> cpe.InputError:
    return cpe.InputError(f"the model is infeasible: no value is left for the variable {name!r}")
