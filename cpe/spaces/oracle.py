"""Checked, counted queries to a decision space. The engine never calls a space directly."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError, SpaceError, TooLargeError
from cpe.core.labels import Arms
from cpe.deadlines import check_time
from cpe.sat import add_constraints
from cpe.spaces import derived
from cpe.spaces.base import DecisionSpace, in_bulk
from cpe.spaces.consistency import KeptAnswers

FEW_ARMS = 200
"""With at most this many arms left free, even an expensive exact query is worth its time."""


class Oracle:
    """Answers queries about a space, and derives what the space does not provide.

    The methods mean what those of `DecisionSpace` do. Two answers that cannot both be best
    raise a `SpaceError`.

    Attributes:
        space: The space.
        arms: The labels of the arms that this oracle shows.
        size: Their number, K.
        shown: Which of the space's arms those are.
        always: The space's hidden arms that are in every decision.
        calls: The queries that the space has answered so far.
    """

    def __init__(self, space: DecisionSpace) -> None:
        if not isinstance(space, DecisionSpace):
            raise InputError(
                f"space must be a cpe.DecisionSpace, such as cpe.make_space returns; got {space!r}"
            )
        if not isinstance(getattr(space, "arms", None), Arms):
            raise SpaceError(f"{type(space).__name__}.__init__ must call super().__init__(arms)")
        self.space = space
        self.arms = Arms(space.arms)
        self.size = len(self.arms)
        self.shown = np.ones(self.size, bool)
        self.always = np.zeros(self.size, bool)
        self.calls = 0
        self._answers = KeptAnswers(space)

    def reduced(self, exactly: bool = False) -> Oracle:
        """Return an oracle that hides arms on which all decisions agree.

        Args:
            exactly: Also hide those that `may_vary` keeps, however long it takes.
        """
        reduced = Oracle(self.space)
        varying = reduced.varying() if exactly else reduced.may_vary()
        if not varying.all():
            reduced.always = reduced.good_leader(np.zeros(reduced.size)) & ~varying
            reduced.shown = varying
            reduced.arms = Arms(reduced.arms.pick(varying))
            reduced.size = len(reduced.arms)
        return reduced

    def usable(self) -> Oracle:
        """Return an oracle that hides only the arms that are in no decision."""
        usable = self.reduced()
        usable.shown, usable.always = usable.shown | usable.always, np.zeros_like(usable.always)
        usable.arms = Arms(Arms(self.space.arms).pick(usable.shown))
        usable.size = len(usable.arms)
        return usable

    def whole(self, decision: Mask) -> Mask:
        """Return a decision as a mask over all the space's arms."""
        return np.asarray(self._widen(decision) | self.always)

    def provides(self, shortcut: str) -> bool:
        """Whether the space has its own version of `shortcut`."""
        return self.space.provides(shortcut)

    @property
    def bounds_in_bulk(self) -> bool:
        """Whether `value_bounds` is much cheaper than a forced call for each arm."""
        return in_bulk(self.space)

    @cached_property
    def exact_is_slow(self) -> bool:
        """Whether `argmax` can take very long, so that `good_decision` may not be a best one."""
        return self.provides("good_decision")

    @property
    def varies_loosely(self) -> bool:
        """Whether `may_vary` can keep arms that do not vary, which needs `good_decision`."""
        return self.exact_is_slow and self.provides("may_vary")

    def argmax(self, weights: Floats) -> Mask:
        """Return a best decision."""
        best = self._mask("argmax", self._ask("argmax", self._weights(weights)))
        self._keep(best, weights)
        return best

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision with all of `include` and none of `exclude`, or None."""
        if (include & exclude).any():
            return None
        if not self.provides("argmax_forced"):
            return derived.argmax_forced(self.argmax, weights, include, exclude)
        best = self._forced("argmax_forced", weights, include, exclude)
        self._keep(best, weights, include, exclude)
        return best

    def argmax_flipping(
        self,
        weights: Floats,
        reference: Mask,
        arm: int,
        include: Mask | None = None,
        exclude: Mask | None = None,
    ) -> Mask | None:
        """Return a best decision that differs from `reference` on `arm`, or None."""
        forcing = derived.forcing(self.size, include, exclude)
        return self.argmax_forced(weights, *derived.flip(reference, arm, *forcing))

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Answer `argmax_forced`, by a heuristic if that is expensive. None then proves nothing."""
        if not self.exact_is_slow or (include & exclude).any():
            return self.argmax_forced(weights, include, exclude)
        return self._forced("good_decision", weights, include, exclude)

    def good_leader(self, weights: Floats) -> Mask:
        """Answer `argmax`, but by a heuristic if that is expensive."""
        nothing = np.zeros(self.size, bool)
        found = self.good_decision(weights, nothing, nothing) if self.exact_is_slow else None
        return self.argmax(weights) if found is None else found

    def lead_bound(
        self,
        weights: Floats,
        decision: Mask,
        include: Mask | None = None,
        exclude: Mask | None = None,
        roughly: bool = False,
    ) -> float:
        """Return a proven bound on how far a decision that respects the forcing beats this one.

        `decision` respects the forcing. The bound is exact, unless many arms are free and either
        that is expensive, or the space has a relaxation and `roughly` will do.
        """
        forcing = derived.forcing(self.size, include, exclude)
        free = np.count_nonzero(forcing[0] == forcing[1])
        relaxed = self.exact_is_slow or (roughly and self.provides("value_bounds"))
        if relaxed and self.bounds_in_bulk and free > FEW_ARMS:
            top = np.maximum(*self.value_bounds(weights, *forcing)).min()
            return max(float(top - weights[decision].sum()), 0.0)
        best = self.argmax(weights) if free == self.size else self.argmax_forced(weights, *forcing)
        return 0.0 if best is None else max(derived.lead(weights, best, decision), 0.0)

    def costly_flips(
        self,
        weights: Floats,
        best: Mask,
        levels: Floats,
        include: Mask | None = None,
        exclude: Mask | None = None,
        most_calls: int | None = None,
    ) -> tuple[Mask, list[Mask]]:
        """Prove for many arms, in few solves, that each costs at least its level to flip.

        Args:
            weights: The weights.
            best: A best decision for them, among those that respect the forcing.
            levels: What to prove of each arm, or 0 to leave it out.
            include: The arms that are forced in.
            exclude: The arms that are forced out.
            most_calls: Give up after this many solves, with no arm proven.

        Returns:
            The arms that are proven, which may not be all that could be, and the decisions that
            the solves gave on the way. A second call on the other arms often proves more.
        """
        forcing = derived.forcing(self.size, include, exclude)
        return derived.costly_flips(
            lambda tilted: self.argmax_forced(tilted, *forcing), weights, best, levels, most_calls
        )

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        """Return what the best decision loses when each arm must change sides."""
        forcing = derived.forcing(self.size, include, exclude)
        if not self.provides("flip_costs"):
            return derived.flip_costs(self.argmax_forced, weights, *forcing)
        answer = self._ask("flip_costs", *self._query(weights, *forcing))
        return np.maximum(self._floats("flip_costs", answer), 0.0)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each arm, and without it."""
        if not self.provides("value_bounds"):
            best = self.argmax_forced(weights, include, exclude)
            return derived.value_bounds(weights, best, self.flip_costs(weights, include, exclude))
        inside, outside = self._ask("value_bounds", *self._query(weights, include, exclude))
        return self._floats("value_bounds", inside), self._floats("value_bounds", outside)

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is a decision."""
        if self.provides("contains"):
            return bool(self._ask("contains", self.whole(mask)))
        return bool((self.argmax(np.where(mask, 1.0, -1.0)) == mask).all())

    def varying(self) -> Mask:
        """Return the arms that are in some decisions but not in all."""
        if self.provides("varying"):
            return self._mask("varying", self._ask("varying"))
        if self.provides("flip_costs"):
            return np.isfinite(self.flip_costs(np.zeros(self.size)))
        return derived.varying(self.argmax, self.size)

    def may_vary(self) -> Mask:
        """Return the arms of `varying`, and any others that would take long to rule out."""
        if self.varies_loosely:
            return self._mask("may_vary", self._ask("may_vary"))
        return self.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every decision once, lazily."""
        if self.provides("decisions"):
            return (self._mask("decisions", mask) for mask in self._ask("decisions"))
        return derived.decisions(self.argmax_forced, self.size)

    def listed(self, limit: int, alternative: str) -> Mask:
        """Return all decisions as the rows of a matrix.

        Raises:
            TooLargeError: There are more than `limit`. The message ends with `alternative`.
        """
        rows = list(islice(self.decisions(), limit + 1))
        if len(rows) > limit:
            raise TooLargeError(f"the space has more than {limit:,} decisions; {alternative}")
        return np.array(rows, bool).reshape(len(rows), self.size)

    def width(self) -> int | None:
        """Return the width if the space has a closed form."""
        return self._ask("width") if self.provides("width") else None

    def width_bounds(self, time_limit: float) -> tuple[int, int] | None:
        """Return the space's own bounds on the width, if it has any."""
        return self._ask("width_bounds", time_limit) if self.provides("width_bounds") else None

    def simplicities(self, weights: Floats) -> Floats | None:
        """Return every G_i if the space has a closed form."""
        if not self.provides("simplicities"):
            return None
        answer = self._ask("simplicities", self._weights(weights))
        return None if answer is None else self._floats("simplicities", answer)

    def split(self, first: Mask, second: Mask) -> Mask | None:
        """Return arms that the two decisions can swap, if the space has a shortcut."""
        if not self.provides("split"):
            return None
        answer = self._ask("split", self.whole(first), self.whole(second))
        return None if answer is None else self._mask("split", answer)

    def formulate(self, model: Any) -> list[Any]:
        """Add the space to a CP-SAT model, and return a Boolean for each shown arm."""
        chosen = {arm: model.new_bool_var(f"arm{at}") for at, arm in enumerate(self.space.arms)}
        add_constraints(self.space.formulate, model, chosen)
        return [chosen[arm] for arm in self.arms]

    def compare_answers(self) -> None:
        """Raise `SpaceError` if two answers so far cannot both be right. Some may be waiting."""
        self._answers.compare()

    def _ask(self, method: str, *arguments: Any) -> Any:
        check_time()
        self.calls += 1
        return getattr(self.space, method)(*arguments)

    def _keep(self, best: Mask | None, weights: Floats, *forcing: Mask) -> None:
        if self._answers.is_due():
            query = map(self._widen, (np.asarray(weights, float), *forcing))
            self._answers.keep(None if best is None else self.whole(best), *query)

    def _forced(self, method: str, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        answer = self._ask(method, *self._query(weights, include, exclude))
        if answer is None:
            return None
        decision = self._mask(method, answer)
        if not derived.respects(decision, include, exclude):
            raise self._broken(method, "a decision that ignores the forced arms")
        return decision

    def _query(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Mask, Mask]:
        return self._weights(weights), self._widen(include), self._widen(exclude)

    def _weights(self, weights: Floats) -> Floats:
        if not np.isfinite(weights).all():
            raise InputError("a weight is not finite; rescale values that are near 1e308")
        return self._widen(np.asarray(weights, float))

    def _widen(self, values: NDArray[Any]) -> NDArray[Any]:
        """Copy `values` to the space's arms, so that a space may write to what it gets."""
        if self.size == len(self.shown):
            return values.copy()
        wide = np.zeros(len(self.shown), values.dtype)
        wide[self.shown] = values
        return wide

    def _narrow(self, method: str, answer: NDArray[Any]) -> NDArray[Any]:
        if answer.shape != self.shown.shape:
            raise self._broken(method, f"shape {answer.shape}, not one entry per arm")
        return answer if self.size == len(self.shown) else answer[self.shown]

    def _mask(self, method: str, answer: Any) -> Mask:
        mask = np.array(answer)
        if mask.dtype != bool and mask.size:
            raise self._broken(method, f"{answer!r}, not a bool mask over the arms")
        return self._narrow(method, mask.astype(bool, copy=False))

    def _floats(self, method: str, answer: Any) -> Floats:
        values = self._narrow(method, np.array(answer, float))
        if np.isnan(values).any():
            raise self._broken(method, "nan")
        return values

    def _broken(self, method: str, answer: str) -> SpaceError:
        return SpaceError(
            f"{type(self.space).__name__}.{method} returned {answer}; the space has "
            f"{len(self.shown):,} arms. cpe.testing.check_space(space) tests it in full"
        )
