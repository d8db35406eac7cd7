"""Decide in exact fractions whether inequalities over real variables have a solution.

This is the simplex method of Dutertre and de Moura, "A Fast Linear-Arithmetic Solver for DPLL(T)"
(2006). The variable `~r`, which is negative, stands for the left side of inequality r.
"""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import count
from typing import Any

from cpe.deadlines import check_time
from cpe_spaces.mip.inequalities import Inequality, Ranges


def contradictions(rows: list[Inequality], ranges: Ranges) -> list[dict[int, Fraction]]:
    """Return proofs that no values within `ranges` satisfy `rows`, or none if some values do.

    A proof gives positive multiples of some rows, by position. No such values satisfy their sum.
    """
    ranges = ranges | {~at: (-math.inf, row.most) for at, row in enumerate(rows)}
    values: dict[int, Any] = {
        at: min(max(ranges[at][0], 0), ranges[at][1]) for row in rows for at in row.factors
    }
    tableau = {~at: dict(row.factors) for at, row in enumerate(rows)}
    for basic, terms in tableau.items():
        values[basic] = sum(factor * values[at] for at, factor in terms.items())

    def misses(at: int) -> int:
        return int(values[at] > ranges[at][1]) - int(values[at] < ranges[at][0])

    def helpers(basic: int) -> list[int]:
        """Return the variables that have room to move `basic` toward its range."""
        over = misses(basic) > 0
        return [at for at, f in tableau[basic].items() if values[at] != ranges[at][(f > 0) != over]]

    for step in count():
        check_time()
        wrong = {basic: helpers(basic) for basic in tableau if misses(basic)}
        if not wrong or not all(wrong.values()):
            break
        # Short rows keep the tableau sparse. Bland's rule takes over, since it cannot cycle.
        sparse = step < len(rows)
        basic = min(wrong, key=lambda at: len(tableau[at])) if sparse else min(wrong)
        target = ranges[basic][misses(basic) > 0]
        _pivot(tableau, values, basic, max(wrong[basic]) if sparse else min(wrong[basic]), target)
    return [
        {
            ~at: abs(factor)
            for at, factor in (tableau[basic] | {basic: Fraction(1)}).items()
            if at < 0
        }
        for basic, movable in wrong.items()
        if not movable
    ]


def _pivot(
    tableau: dict[int, dict[int, Fraction]],
    values: dict[int, Fraction],
    leaving: int,
    entering: int,
    target: Fraction,
) -> None:
    """Move `entering` until `leaving` has the value `target`, and swap their roles."""
    terms = tableau.pop(leaving)
    pivot = terms.pop(entering)
    solved = {at: -factor / pivot for at, factor in terms.items()} | {leaving: 1 / pivot}
    move = (target - values[leaving]) / pivot
    values[leaving] = target
    values[entering] += move
    for basic, row in tableau.items():
        if multiple := row.pop(entering, None):
            values[basic] += multiple * move
            for at, factor in solved.items():
                row[at] = row.get(at, 0) + multiple * factor
                if not row[at]:
                    del row[at]
    tableau[entering] = solved
