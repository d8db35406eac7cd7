"""Linear inequalities in exact fractions: how to take variables out, and to test for a solution."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple, TypeAlias

import cpe
from cpe.deadlines import check_time

_SIMPLE = 1000  # the largest denominator of a fraction that a file may have rounded

Ranges: TypeAlias = dict[int, tuple[Any, Any]]
"""The lowest and the highest value of each variable: a fraction, or an infinite float."""


class Inequality(NamedTuple):
    """The sum of the variables times their factors is at most `most`. No factor is 0."""

    factors: dict[int, Fraction]
    most: Fraction


@lru_cache(maxsize=4096)
def exact(number: float) -> Fraction:
    """Return a number as it prints, or the simple fraction that it equals to eleven digits.

    Examples:
        >>> [str(exact(number)) for number in (0.1 + 0.2, 0.333333333333, 0.3333)]
        ['3/10', '1/3', '3333/10000']
    """
    if not math.isfinite(number):
        raise cpe.InputError(f"the model has the number {number} where a finite one is needed")
    printed = Fraction(str(number))
    simple = printed.limit_denominator(_SIMPLE)
    return simple if abs(simple - printed) < 1e-11 * min(abs(number), 100) else printed


def combine(parts: Iterable[tuple[Fraction, Inequality]]) -> Inequality:
    """Add up positive multiples of inequalities."""
    factors: dict[int, Fraction] = defaultdict(Fraction)
    most = Fraction()
    for multiple, row in parts:
        most += multiple * row.most
        for variable, factor in row.factors.items():
            factors[variable] += multiple * factor
    return Inequality({variable: factor for variable, factor in factors.items() if factor}, most)


def substitute(row: Inequality, values: Mapping[int, Any]) -> Inequality:
    """Give values to some of an inequality's variables."""
    given = sum(factor * values[at] for at, factor in row.factors.items() if at in values)
    rest = {at: factor for at, factor in row.factors.items() if at not in values}
    return Inequality(rest, row.most - given)


def eliminate(
    rows: list[Inequality], ranges: Ranges, real: Iterable[int], whole: Iterable[int]
) -> list[Inequality]:
    """Remove variables by Fourier–Motzkin elimination, wherever that adds no inequality.

    The other variables keep exactly their feasible values. A `whole` variable only goes if
    nothing limits it on one side, since it can then be as large or as small as its rows need.
    """
    kept, numbers = dict(enumerate(rows)), count(len(rows))
    holders = defaultdict(list)
    for number, row in kept.items():
        for variable in row.factors:
            holders[variable].append(number)
    for variable, is_real in (dict.fromkeys(real, True) | dict.fromkeys(whole, False)).items():
        own = [number for number in holders[variable] if number in kept]
        low, high = ranges[variable]
        ends = [(Fraction(-1), -low), (Fraction(1), high)]
        limits = [kept[number] for number in own]
        limits += [Inequality({variable: sign}, end) for sign, end in ends if end < math.inf]
        above = [row for row in limits if row.factors[variable] > 0]
        below = [row for row in limits if row.factors[variable] < 0]
        if len(above) * len(below) > (len(limits) if is_real else 0):
            continue
        for number in own:
            del kept[number]
        for pair in product(above, below):
            row = combine((1 / abs(row.factors[variable]), row) for row in pair)
            if row.factors or row.most < 0:
                kept[number := next(numbers)] = row
                for other in row.factors:
                    holders[other].append(number)
    return list(kept.values())


def implied_ranges(rows: list[Inequality], ranges: Ranges) -> Ranges:
    """Return `ranges` with infinite ends replaced by those that single inequalities imply."""
    ranges, changed = dict(ranges), True
    while changed:
        changed = False
        for factors, most in rows:
            least = {at: factor * ranges[at][factor < 0] for at, factor in factors.items()}
            endless = [at for at, term in least.items() if term == -math.inf]
            if len(endless) > 1:
                continue
            least |= dict.fromkeys(endless, 0)
            room = most - sum(least.values())
            for at in endless or factors:
                if abs(ranges[at][factors[at] > 0]) == math.inf:
                    (low, high), end = ranges[at], (room + least[at]) / factors[at]
                    ranges[at] = (low, end) if factors[at] > 0 else (end, high)
                    changed = True
    return ranges


def contradictions(rows: list[Inequality], ranges: Ranges) -> list[dict[int, Fraction]]:
    """Return proofs that no values within `ranges` satisfy `rows`, or none if some values do.

    A proof gives positive multiples of some rows, by position. No such values satisfy their sum.

    This is the simplex method of Dutertre and de Moura, "A Fast Linear-Arithmetic Solver for
    DPLL(T)" (2006). The variable `~r`, which is negative, stands for the left side of row r.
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
