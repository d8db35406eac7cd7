"""Exchange sets (Definition 1) and independence (Definition 3)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cpe.analysis.common.inputs import read_pair
from cpe.analysis.common.timing import or_refuse
from cpe.analysis.exchange.pair_search import swappable_part
from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Decision, as_label, name_some
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True, init=False)
class ExchangeSet:
    """A patch b = (b₊, b₋) of two disjoint sets of arms: Definition 1 of Gabillon et al. (2016).

    Attributes:
        add: The arms b₊ that it brings in.
        remove: The arms b₋ that it takes out.

    Examples:
        >>> swap = ExchangeSet(add=[3], remove=[1])
        >>> sorted(swap.apply({1, 2})), sorted(swap.revert({2, 3})), swap.width
        ([2, 3], [1, 2], 2)
    """

    add: Decision
    remove: Decision

    def __init__(self, add: Iterable[Any], remove: Iterable[Any]) -> None:
        object.__setattr__(self, "add", _labels(add))
        object.__setattr__(self, "remove", _labels(remove))
        if both := self.add & self.remove:
            raise InputError(f"add and remove must be disjoint, but both hold {name_some(both)}")

    @property
    def width(self) -> int:
        """The number of arms that it touches."""
        return len(self.add) + len(self.remove)

    def apply(self, U: Iterable[Any]) -> Decision:
        """Return U ± b = (U∖b₋) ∪ b₊."""
        return (_labels(U) - self.remove) | self.add

    def revert(self, V: Iterable[Any]) -> Decision:
        """Return V ∓ b = (V∖b₊) ∪ b₋."""
        return (_labels(V) - self.add) | self.remove

    def __repr__(self) -> str:
        add, remove = sorted(self.add, key=repr), sorted(self.remove, key=repr)
        return f"ExchangeSet(add={add}, remove={remove})"


def exchange_between(arms: Arms, source: Mask, target: Mask) -> ExchangeSet:
    """Return the exchange set that turns one mask into the other."""
    return ExchangeSet(arms.pick(target & ~source), arms.pick(source & ~target))


def independent(
    space: DecisionSpace, U: Iterable[Any], V: Iterable[Any], time_limit: float | None = 10
) -> bool:
    """Whether two decisions can swap all the arms on which they differ, but no part of them.

    See Definition 3 of Gabillon et al. (2016). `partial_exchange` gives the witness for a no.

    Args:
        space: The space.
        U: A decision, by its labels.
        V: Another decision.
        time_limit: The seconds to search a space that has no `split`, or None for no limit.

    Raises:
        InputError: U or V is not a decision, or they are the same.
        TooLargeError: The time ran out.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=range(4), k=2)
        >>> cpe.independent(space, {0, 1}, {0, 2}), cpe.independent(space, {0, 1}, {2, 3})
        (True, False)
    """
    return partial_exchange(space, U, V, time_limit) is None


def partial_exchange(
    space: DecisionSpace, U: Iterable[Any], V: Iterable[Any], time_limit: float | None = 10
) -> ExchangeSet | None:
    """Return the witness that U and V are not independent, or None if they are.

    It is an exchange set b that takes U only part of the way to V, such that U ± b and V ∓ b
    are both decisions. The arguments and errors are those of `independent`.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("multi_bandit", groups=[["a", "b"], ["c", "d"]])
        >>> cpe.partial_exchange(space, {"a", "c"}, {"b", "d"}).width
        2
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    question = "whether the decisions are independent"
    with or_refuse(deadline, question, cure=", or give the space a split"):
        first, second = read_pair(oracle, U, V)
        between = first ^ swappable_part(oracle, first, second)
    return None if (between == second).all() else exchange_between(oracle.arms, first, between)


def _labels(labels: Iterable[Any]) -> Decision:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(f"expected a collection of arms, as in [{labels!r}]; got {labels!r}")
    return frozenset(map(as_label, labels))
