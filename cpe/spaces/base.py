"""The abstract decision space: the one interface between plugins and the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Decision
from cpe.sat.formulation import Formulation
from cpe.spaces import derived, inheritance

_MAX_TOTAL = 1e307


@dataclass(frozen=True)
class PriceTotal:
    """A decision's total of the prices that a space limits.

    Attributes:
        total: The decision's total.
        at_most: The highest total that the space allows, or None.
        at_least: The lowest, or None.
        part: The name of the part of a product that the limit is on, or its place from 1. None
            says that the limit is on the whole decision.
    """

    total: float
    at_most: float | None
    at_least: float | None
    part: str | None = None


class DecisionSpace(ABC):
    """A family of feasible sets of arms, known through its optimiser.

    `argmax` is the only required method, and `formulate` may stand in for it. Every other one
    is a shortcut with a derived default. Methods take and return arrays in the order of
    `arms`, except `describe`, `price_totals`, `in` and iteration, which use labels.

    A subclass or instance that replaces `argmax` loses the shortcuts and the recipe that it
    would inherit. `class Faster(Parent, same_decisions=True)` keeps the shortcuts.

    Args:
        arms: Hashable labels. Lists count as tuples.

    Attributes:
        arms: The labels, with methods that translate them to and from arrays.
        drawn_as: What the arms are, for plots: `"grid"` for `(row, column)` pairs, `"graph"`
            for edges, `"digraph"` for directed edges, or None to judge by the labels.
        states_costs: Whether it comes from a model that minimises a total of its arms. A study
            must then be told its direction.
        node_arguments: The constructor's arguments that name a node. The command line looks
            them up among the nodes of a graph file.
        from_arms: A static function that turns the arms of a file into the constructor's first
            argument, or None if a file cannot give that.

    Examples:
        >>> class AtMostOne(DecisionSpace):
        ...     def argmax(self, weights):
        ...         return (np.arange(len(weights)) == weights.argmax()) & (weights > 0)
        >>> space = AtMostOne(["a", "b"])
        >>> sorted(map(sorted, space))
        [[], ['a'], ['b']]
        >>> {"a", "b"} in space
        False
    """

    drawn_as: str | None = None
    states_costs: bool = False
    node_arguments: ClassVar[tuple[str, ...]] = ()
    from_arms: ClassVar[Any] = list
    _made_by: tuple[str, dict[str, Any]] | None = None

    _limited: ClassVar[Callable[..., DecisionSpace]]
    # The method from which `argmax` follows, if any, and the class that derives all from it.
    _defined_by: ClassVar[tuple[str, type] | None] = None
    _declared_argmax: ClassVar[list[Any]] = []

    def __init__(self, arms: Iterable[Any]) -> None:
        self.arms = Arms(arms)

    def __init_subclass__(cls, same_decisions: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.argmax is DecisionSpace.argmax and cls.formulate is not DecisionSpace.formulate:
            cls._defined_by = "formulate", _Formulated
            for name in inheritance.QUERIES:
                if name in vars(_Formulated) and getattr(cls, name) is getattr(DecisionSpace, name):
                    setattr(cls, name, getattr(_Formulated, name))
        elif not same_decisions:
            if inheritance.retire_in_class(cls, "argmax", DecisionSpace):
                cls._defined_by = None
            elif cls._defined_by:
                inheritance.retire_in_class(cls, *cls._defined_by)
        cls._declared_argmax = [cls.argmax]

    def __setattr__(self, name: str, value: Any) -> None:
        definer, defaults = self._defined_by or ("", DecisionSpace)
        if name not in ("argmax", definer):
            super().__setattr__(name, value)
        elif value == getattr(type(self), name).__get__(self):
            self.__delattr__(name)
        else:
            defaults = DecisionSpace if name == "argmax" else defaults
            inheritance.retire_in_instance(self, name, value, defaults)
            vars(self).pop("_cpe_formulation", None)
            self._made_by = None

    def __delattr__(self, name: str) -> None:
        if name in ("argmax", (self._defined_by or ("",))[0]):
            vars(self).pop(name, None)
            vars(self).pop("_cpe_formulation", None)
            inheritance.restore_instance(self)
        else:
            super().__delattr__(name)

    @abstractmethod
    def argmax(self, weights: Floats) -> Mask:
        """Return the mask of a decision of the largest total, for weights of either sign."""

    def provides(self, shortcut: str) -> bool:
        """Whether this space has its own version of the method named `shortcut`.

        A space whose shortcut only applies to some of its instances overrides this.
        """
        own, replaced = getattr(type(self), shortcut), vars(self).get(shortcut)
        own = inheritance.in_effect(replaced if hasattr(replaced, "stands_for") else own)
        if type(self).argmax not in self._declared_argmax:  # replaced on the finished class
            return False
        if own is _Formulated.value_bounds:
            return Formulation.of(self).relaxation is not None
        return callable(own) and own is not getattr(DecisionSpace, shortcut)

    def subject_to(
        self, prices: Any, *, at_most: Any = None, at_least: Any = None, backend: str = "auto"
    ) -> DecisionSpace:
        """Return the space of those decisions whose total price is within limits.

        It has the same arms in the same order, and can be limited again. Totals are exact, with
        each number taken as it prints, so 0.1 and 0.2 are within a limit of 0.3.

        Args:
            prices: A number of any sign for each arm, by label or in order, or one for all.
            at_most: The highest total that is allowed.
            at_least: The lowest.
            backend: `"auto"` searches with this space's own solver first; `"ortools"` answers
                `argmax` by CP-SAT.

        Examples:
            >>> import cpe
            >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=2)
            >>> sorted(map(sorted, space.subject_to([0.1, 0.2, 0.25], at_most=0.3)))
            [['a', 'b']]
        """
        return DecisionSpace._limited(self, prices, at_most, at_least, backend)

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best decision with all of `include` and none of `exclude`, or None."""
        forcing = derived.forcing(len(self.arms), include, exclude)
        return derived.argmax_forced(self.argmax, np.asarray(weights, float), *forcing)

    def flip_costs(
        self, weights: Floats, include: Mask | None = None, exclude: Mask | None = None
    ) -> Floats:
        """Return what the best decision loses when each arm must change sides.

        Only decisions that respect the forcing count. The cost is infinite for an arm
        that cannot change sides, and for every arm if no decision respects the forcing.
        """
        forcing = derived.forcing(len(self.arms), include, exclude)
        return derived.flip_costs(self.argmax_forced, np.asarray(weights, float), *forcing)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each arm, and without it.

        Only decisions that respect the forcing count, and -inf says that there is none.
        The default is exact. Override it with a relaxation where flip costs are expensive.
        """
        best = self.argmax_forced(weights, include, exclude)
        return derived.value_bounds(weights, best, self.flip_costs(weights, include, exclude))

    def good_decision(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return quickly a decision of a large total that respects the forcing.

        None says that none was found, and is not allowed when no arm is forced. Override this,
        and `value_bounds`, where `argmax_forced` can take very long. The default learners then
        plan with this, prove with the bounds, and ask for a best decision only as a last resort.
        """
        return self.argmax_forced(weights, include, exclude)

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is a decision."""
        return bool(np.array_equal(self.argmax(np.where(mask, 1.0, -1.0)), mask))

    def varying(self) -> Mask:
        """Return the arms that are in some decisions but not in all."""
        if self.provides("flip_costs"):
            return np.isfinite(self.flip_costs(np.zeros(len(self.arms))))
        return derived.varying(self.argmax, len(self.arms))

    def may_vary(self) -> Mask:
        """Return the arms of `varying`, and any others that would take long to rule out."""
        return self.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield the mask of every decision once, lazily."""
        return derived.decisions(self.argmax_forced, len(self.arms))

    def code_length(self, mask: Mask) -> float:
        """Return a number for a decision, such that exp(-number) sums to at most 1 over them all.

        The logarithm of their number will do. The less it is, the narrower a result's `interval`.
        """
        return np.inf

    def width(self) -> int | None:
        """Return the width (Definition 2) in closed form, or None if there is none."""
        return None

    def width_bounds(self, time_limit: float) -> tuple[int, int] | None:
        """Return proven bounds on the width within `time_limit` seconds, or None."""
        return None

    def simplicities(self, weights: Floats) -> Floats | None:
        """Return every arm's simplicity G_i in closed form, or None if there is none.

        It is infinite for an arm that cannot change sides, and 0 for an arm on which
        tied best decisions differ.
        """
        return None

    def split(self, first: Mask, second: Mask) -> Mask | None:
        """Find arms that two different decisions can swap, so that both stay decisions.

        Returns:
            A non-empty part of `first ^ second`, which is all of it only if no smaller
            part will do; or None, to leave the search to the engine.
        """
        return None

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Constrain `chosen`, a CP-SAT Boolean for each label, to be exactly the decisions.

        The default lists them in a table, so the engine only calls an override. A space with
        no `argmax` is solved from this model, which it keeps between queries.
        """
        table = [decision.astype(int).tolist() for decision in self.decisions()]
        model.add_allowed_assignments([chosen[arm] for arm in self.arms], table)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return a decision, given by its labels, as one line for people."""
        return ", ".join(map(str, self.arms.pick(self.arms.mask(decision)))) or "no arm"

    def price_totals(self, decision: Iterable[Any]) -> list[PriceTotal]:
        """Return each limit that `subject_to` has set, with a decision's total of its prices."""
        return []

    def recipe(self) -> tuple[str, dict[str, Any]] | None:
        """Return the name and arguments from which `make_space` rebuilds this space, or None."""
        return self._made_by

    def __contains__(self, decision: Iterable[Any]) -> bool:
        return self.contains(self.arms.mask(decision))

    def __iter__(self) -> Iterator[Decision]:
        return map(self.arms.labels, self.decisions())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.arms):,} arms>"

    def _checked_query(
        self, weights: Floats, include: Mask | None, exclude: Mask | None
    ) -> tuple[Floats, Mask, Mask]:
        return (
            self._checked_weights(weights),
            self._checked_mask(include),
            self._checked_mask(exclude),
        )

    def _checked_weights(self, weights: Any) -> Floats:
        """Return a finite float for each arm. Anything else crashes or misleads the solvers."""
        if isinstance(weights, Mapping):
            raise InputError("weights must be an array in the order of space.arms, not a mapping")
        vector, size = np.asarray(weights, float), len(self.arms)
        if vector.shape != (size,):
            raise InputError(f"weights has shape {vector.shape}, but there are {size:,} arms")
        sizes = np.abs(vector)
        # argmax also finds a nan, and is quicker than max on few arms.
        if size and not sizes[at := sizes.argmax()] <= _MAX_TOTAL / size:
            raise InputError(
                f"weights must be finite, and at most {_MAX_TOTAL / size:.0e} in size so that "
                f"their totals are too; got {vector[at]} at position {at}"
            )
        return vector

    def _checked_mask(self, mask: Mask | None) -> Mask:
        """Return a Boolean for each arm. None stands for no arm."""
        mask = np.zeros(len(self.arms), bool) if mask is None else np.asarray(mask, bool)
        if mask.shape != (len(self.arms),):
            raise InputError(
                f"a mask has shape {mask.shape}, but there are {len(self.arms):,} arms; "
                "space.arms.mask(labels) makes one"
            )
        return mask


class Solver(Protocol):
    """The queries of a space, or of its oracle, that a search needs."""

    def provides(self, shortcut: str) -> bool:
        """As for `DecisionSpace`."""

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """As for `DecisionSpace`."""

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """As for `DecisionSpace`."""


def in_bulk(space: Solver) -> bool:
    """Whether a space's `value_bounds` is much cheaper than a forced call for each arm."""
    return space.provides("flip_costs") or space.provides("value_bounds")


class _Formulated(DecisionSpace):
    """The methods that a class gets if it has `formulate` and no `argmax`."""

    def argmax(self, weights: Floats) -> Mask:
        """Return a best solution of the model."""
        nothing = np.zeros(len(self.arms), bool)
        best = _Formulated.argmax_forced(self, weights, nothing, nothing)
        if best is None:
            raise InputError(
                f"no set of arms satisfies {type(self).__name__}.formulate; relax a constraint"
            )
        return best

    def argmax_forced(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best solution of the model under a forcing, or None."""
        return Formulation.of(self).best(*self._checked_query(weights, include, exclude))

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Bound every arm by its reduced cost, if the model is linear."""
        if (relaxation := Formulation.of(self).relaxation) is None:
            return DecisionSpace.value_bounds(self, weights, include, exclude)
        return relaxation.bounds(*self._checked_query(weights, include, exclude))

    def varying(self) -> Mask:
        """Return the arms on which the model's solutions differ."""
        return Formulation.of(self).varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every solution of the model once, lazily."""
        return Formulation.of(self).decisions()
