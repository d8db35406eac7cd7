"""The decisions of a space whose total prices are within limits: `space.subject_to`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.sat.formulation import Formulation
from cpe.sat.relaxation import Relaxation
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace, PriceTotal, in_bulk
from cpe.spaces.limits.caps import PriceCap, exact, exact_prices, simplest
from cpe.spaces.limits.search import SOLVER_ERROR, LagrangianSearch
from cpe.spaces.oracle import FEW_ARMS


class Limited(DecisionSpace):
    """What `DecisionSpace.subject_to` returns, which describes the arguments.

    Attributes:
        base: The space before any limit.
        backend: What answers `argmax`.
    """

    base: DecisionSpace
    _limits: list[PriceCap]

    def __init__(
        self, space: DecisionSpace, prices: Any, at_most: Any, at_least: Any, backend: str
    ) -> None:
        super().__init__(space.arms)
        if backend not in ("auto", "ortools"):
            raise InputError(f"backend must be 'auto' or 'ortools'; got {backend!r}")
        if backend == "ortools" and not space.provides("formulate"):
            raise InputError(f"{space!r} has no formulate for CP-SAT; use backend='auto'")
        self._space, self.backend, self.drawn_as = space, backend, space.drawn_as
        self.states_costs = space.states_costs
        self._prices = exact_prices(self.arms, prices)
        given = {"at_most": at_most, "at_least": at_least}
        self._ends = {name: exact(end, name) for name, end in given.items() if end is not None}
        if not self._ends:
            raise InputError("give at_most, at_least or both, as in subject_to(prices, at_most=30)")
        if len(self._ends) == 2 and self._ends["at_least"] > self._ends["at_most"]:
            raise InputError(f"at_least={at_least!r} is above at_most={at_most!r}; swap them")
        self.base, self._limits = space, []
        if isinstance(space, Limited) and type(space) is Limited and "argmax" not in vars(space):
            self.base, self._limits = space.base, list(space._limits)
        own = {name: self._limit(name) for name in self._ends}
        self._limits += own.values()
        self._nothing = np.zeros(len(self.arms), bool)
        some = self.argmax_forced(np.zeros(len(self.arms)), self._nothing, self._nothing)
        if some is None:
            raise InputError(f"no decision is within the limit: {self._cause(own)}")
        self._some = some

    def provides(self, shortcut: str) -> bool:
        """As for any space, but some shortcuts need those of the base, or many arms."""
        if shortcut == "value_bounds" and not (in_bulk(self.base) or self._relaxation()):
            return False
        if shortcut == "good_decision" and len(self.arms) <= FEW_ARMS:
            return self.base.provides(shortcut) and super().provides(shortcut)
        if shortcut in ("formulate", "may_vary") and not self.base.provides(shortcut):
            return False
        return super().provides(shortcut)

    def argmax(self, weights: Floats) -> Mask:
        """Return a best decision within the limits."""
        if self.backend == "ortools":
            query = self._checked_weights(weights), self._nothing, self._nothing
            best = Formulation.of(self).best(*query)
        else:
            best = Limited.argmax_forced(self, weights, self._nothing, self._nothing)
        assert best is not None, "a space with no decision is refused when it is built"
        return best

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision with all of `include` and none of `exclude`, or None."""
        weights, include, exclude = self._checked_query(weights, include, exclude)
        weights = weights * ~(include | exclude)
        if self._relaxation():
            return Formulation.of(self).best(weights, include, exclude)
        search, _ = self._search(weights)
        solver = Formulation.of(self) if self.base.provides("formulate") else None
        return search.best(include, exclude, solver)

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best decision of a short search: a heuristic."""
        weights, include, exclude = self._checked_query(weights, include, exclude)
        weights = weights * ~(include | exclude)
        spare = self._some.copy() if derived.respects(self._some, include, exclude) else None
        if spare is not None and not weights.any():
            return spare
        found = self._search(weights)[0].good(include, exclude)
        return spare if found is None else found

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Bound every arm through the base, with the prices taken off the weights."""
        weights, include, exclude = self._checked_query(weights, include, exclude)
        if relaxation := self._relaxation():
            return relaxation.bounds(weights, include, exclude)
        search, shift = self._search(weights)
        inside, outside = search.bounds(include, exclude)
        with np.errstate(over="ignore"):
            return np.ldexp(inside, shift), np.ldexp(outside, shift)

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is a decision of the base, and within every limit."""
        mask = self._checked_mask(mask)
        return all(limit.holds(mask) for limit in self._limits) and self.base.contains(mask)

    def varying(self) -> Mask:
        """Return the arms that can change sides. With one limit, the cheapest way will tell."""
        if self._relaxation():
            return Formulation.of(self).varying()
        if len(self._limits) > 1 or not self.base.provides("flip_costs"):
            return derived.varying(self.argmax, len(self.arms))
        (limit,) = self._limits
        cheapest = self.base.argmax(-limit.prices)
        spare = limit.cap - limit.prices[cheapest].sum() - self.base.flip_costs(-limit.prices)
        doubt = SOLVER_ERROR * (np.abs(limit.prices).sum() + abs(limit.cap))
        varying = spare > doubt
        known = self._some
        for arm in np.flatnonzero(np.abs(spare) <= doubt).tolist():
            forcing = derived.flip(known, arm, self._nothing, self._nothing)
            if not varying[arm]:
                other = self.argmax_forced(np.zeros(len(spare)), *forcing)
                varying |= self._nothing if other is None else other != known
        return np.asarray(varying)

    def may_vary(self) -> Mask:
        """Return the arms that may vary in the base."""
        return self.base.may_vary()

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Add the base's constraints, and the limits with no rounding."""
        self.base.formulate(model, chosen)
        for limit in self._limits:
            limit.formulate(model, [chosen[arm] for arm in self.arms])

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the base's description."""
        return self.base.describe(decision)

    def code_length(self, mask: Mask) -> float:
        """Return that of the space which was limited."""
        return self._space.code_length(mask)

    def price_totals(self, decision: Iterable[Any]) -> list[PriceTotal]:
        """Return the limits of the space that was limited, and then this one."""
        mask = self.arms.mask(decision)
        ends = {name: _number(end) for name, end in self._ends.items()}
        own = PriceTotal(self._total(mask), ends.get("at_most"), ends.get("at_least"))
        return [*self._space.price_totals(self.arms.pick(mask)), own]

    def recipe(self) -> tuple[str, dict[str, Any]] | None:
        """Return the recipe of the space that was limited, if it has one, with the limit."""
        if (inner := self._space.recipe()) is None:
            return None
        ends = {name: simplest(end) for name, end in self._ends.items()}
        backend = {} if self.backend == "auto" else {"backend": self.backend}
        prices = [simplest(price) for price in self._prices]
        return "subject_to", {"space": inner, "prices": prices, **ends, **backend}

    def _limit(self, name: str) -> PriceCap:
        """Return one end as a cap. A floor is a cap on the negated prices."""
        if name == "at_most":
            return PriceCap(self._prices, self._ends[name])
        return PriceCap([-price for price in self._prices], -self._ends[name])

    def _relaxation(self) -> Relaxation | None:
        """Return the model's linear relaxation, if the base has one but no flip costs."""
        by_model = not self.base.provides("flip_costs") and self.base.provides("formulate")
        return Formulation.of(self).relaxation if by_model else None

    def _search(self, weights: Floats) -> tuple[LagrangianSearch, int]:
        shift = math.frexp(np.abs(weights).max(initial=0.0))[1]
        return LagrangianSearch(self.base, self._limits, np.ldexp(weights, -shift)), shift

    def _total(self, decision: Mask) -> float:
        return _number(sum(compress(self._prices, decision), Fraction()))

    def _cause(self, limits: dict[str, PriceCap]) -> str:
        """Say which limit is out of reach, and by how much."""
        for name, limit in limits.items():
            if not limit.holds(nearest := self._space.argmax(-limit.prices)):
                side, cure = ("lowest", "raise") if name == "at_most" else ("highest", "lower")
                return f"the {side} total price is {self._total(nearest)}; {cure} {name}"
        return "no total price lies between the two; lower at_least or raise at_most"


def _number(value: Fraction) -> float:
    return value.numerator if value.denominator == 1 else float(value)


# The base class cannot import its own subclass.
DecisionSpace._limited = Limited
