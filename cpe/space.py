"""The abstract decision space: the one interface between plugins and the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from cpe import derived
from cpe.arrays import Floats, Mask
from cpe.labels import Arms, Decision


class DecisionSpace(ABC):
    """A family of feasible sets of arms, known through its optimiser.

    `argmax` is the only required method. Every other one is a shortcut with a derived
    default. Methods take and return arrays in the order of `arms`, except `describe`,
    `in` and iteration, which speak in labels.

    Args:
        arms: Hashable labels. Lists count as tuples.

    Attributes:
        arms: The labels, with methods that translate them to and from arrays.
        drawn_as: What the arms are, for plots: `"grid"` for `(row, column)` pairs, `"graph"`
            for edges, `"digraph"` for directed edges, or None to judge by the labels.
        node_arguments: The constructor's arguments that name a node. The command line looks
            them up among the nodes of a graph file.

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
    node_arguments: ClassVar[tuple[str, ...]] = ()
    _made_by: tuple[str, dict[str, Any]] | None = None

    def __init__(self, arms: Iterable[Any]) -> None:
        self.arms = Arms(arms)

    @abstractmethod
    def argmax(self, weights: Floats) -> Mask:
        """Return the mask of a decision of the largest total, for weights of either sign."""

    def provides(self, shortcut: str) -> bool:
        """Whether this space has its own version of the method named `shortcut`.

        A space whose shortcut only applies to some of its instances overrides this.
        """
        own = getattr(type(self), shortcut)
        return callable(own) and own is not getattr(DecisionSpace, shortcut)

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
        The default is exact. Override it with a relaxation where flip costs are dear.
        """
        best = self.argmax_forced(weights, include, exclude)
        return derived.value_bounds(weights, best, self.flip_costs(weights, include, exclude))

    def contains(self, mask: Mask) -> bool:
        """Whether `mask` is a decision."""
        return bool(np.array_equal(self.argmax(np.where(mask, 1.0, -1.0)), mask))

    def varying(self) -> Mask:
        """Return the arms that are in some decisions but not in all."""
        if self.provides("flip_costs"):
            return np.isfinite(self.flip_costs(np.zeros(len(self.arms))))
        return derived.varying(self.argmax, len(self.arms))

    def decisions(self) -> Iterator[Mask]:
        """Yield the mask of every decision once, lazily."""
        return derived.decisions(self.argmax_forced, len(self.arms))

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

        The default lists them in a table, so the engine only calls an override.
        """
        table = [decision.astype(int).tolist() for decision in self.decisions()]
        model.add_allowed_assignments([chosen[arm] for arm in self.arms], table)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return a decision, given by its labels, as one line for people."""
        return ", ".join(map(str, self.arms.pick(self.arms.mask(decision)))) or "no arm"

    def recipe(self) -> tuple[str, dict[str, Any]] | None:
        """Return the name and arguments from which `make_space` rebuilds this space, or None."""
        return self._made_by

    def __contains__(self, decision: Iterable[Any]) -> bool:
        return self.contains(self.arms.mask(decision))

    def __iter__(self) -> Iterator[Decision]:
        return map(self.arms.labels, self.decisions())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.arms):,} arms>"
