"""How hard two decisions are to tell apart, and the complement of a decision."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from cpe.analysis.common.inputs import read_decision, read_means, read_pair
from cpe.analysis.common.timing import or_refuse
from cpe.analysis.complexities.bracket import to_complexities
from cpe.analysis.complexities.ratios import (
    Rival,
    measure_rival,
    nearest_steepest_rival,
    steepest_rival,
)
from cpe.analysis.exchange.pair_search import cheapest_first, swappable_part
from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Decision, name_set
from cpe.core.objective import Objective
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle


def pair_simplicity(
    space: DecisionSpace, means: Any, U: Iterable[Any], V: Iterable[Any], minimize: bool = False
) -> float:
    """Return G_{U,V} = (μ_U − μ_V)/|U⊕V|, which is positive when U is the better decision.

    See Section 3 of Gabillon et al. (2016).

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        U: A decision, by its labels.
        V: Another decision.
        minimize: Whether a smaller total is better.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms="a b c".split(), k=1)
        >>> cpe.pair_simplicity(space, [1.0, 0.5, 0.0], {"a"}, {"b"})
        0.25
    """
    oracle = Oracle(space)
    first, second = read_pair(oracle, U, V)
    return measure_rival(_scores(oracle, means, minimize), second, first).simplicity


def pair_complexity(
    space: DecisionSpace, means: Any, U: Iterable[Any], V: Iterable[Any], minimize: bool = False
) -> float:
    """Return H_{U,V} = |U⊕V|²/(μ_U − μ_V)², which is infinite for a tie.

    See Lemma 1 of Gabillon et al. (2016). The arguments are those of `pair_simplicity`.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms="a b c".split(), k=1)
        >>> cpe.pair_complexity(space, [1.0, 0.5, 0.0], {"a"}, {"b"})
        16.0
    """
    return float(to_complexities(np.array(pair_simplicity(space, means, U, V, minimize))))


def complement(
    space: DecisionSpace,
    means: Any,
    U: Iterable[Any],
    minimize: bool = False,
    time_limit: float | None = 10,
    *,
    star: bool = False,
) -> Decision:
    """Return C_U: the better decision V with the least H_{U,V}, and the nearest among ties.

    See Definition 4 of Gabillon et al. (2016). The space is not listed.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        U: A decision that is not a best one, by its labels.
        minimize: Whether a smaller total is better.
        time_limit: The seconds to spend, or None for no limit.
        star: Give the *-complement of Definition 8. It is chosen among the decisions that are
            independent of U, and that a valid exchange with the best decision leads to.

    Raises:
        InputError: U is not a decision, or no decision is better. With `star`, also if no
            better decision meets both conditions, which some spaces allow.
        TooLargeError: The time ran out.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=range(4), k=2)
        >>> sorted(cpe.complement(space, [0.9, 0.8, 0.2, 0.1], {2, 3}))
        [0, 2]
    """
    oracle = Oracle(space)
    with or_refuse(Deadline(time_limit), "which decision is the complement"):
        decision, scores = read_decision(oracle, U), _scores(oracle, means, minimize)
        rival = (_star_complement if star else nearest_steepest_rival)(oracle, scores, decision)
        if rival and rival.simplicity > 0:
            return oracle.arms.labels(rival.mask)
        if star and (rival := steepest_rival(oracle, scores, decision)) and rival.simplicity > 0:
            raise InputError(
                f"{name_set(oracle.arms, decision)} has no *-complement: no valid exchange with "
                "the best decision leads to a better one that is independent of it; leave out "
                "star=True for its complement"
            )
    raise InputError(
        f"{name_set(oracle.arms, decision)} is a best decision, so it has no complement; "
        "give one that another decision beats"
    )


def _scores(oracle: Oracle, means: Any, minimize: bool) -> Floats:
    return read_means(oracle, means, Objective.of(oracle.arms, None, None, minimize))


def _star_complement(oracle: Oracle, means: Floats, decision: Mask) -> Rival | None:
    """Return the steepest independent step toward a best decision (Definition 8).

    None says that there is no such step: `decision` is the best one, or every exchange that is
    valid between the two leads to a decision that is not independent of it.
    """
    best = oracle.argmax(means)
    if (best == decision).all():
        return None

    def steepest(include: Mask, exclude: Mask) -> tuple[float, Mask] | None:
        rival = steepest_rival(oracle, means, decision, include, exclude)
        return None if rival is None else (-rival.simplicity, rival.mask)

    for found in cheapest_first(steepest, decision & best, ~(decision | best)):
        step = _independent_part(oracle, means, decision, found)
        if oracle.contains(best ^ decision ^ step.mask):
            return step
    return None


def _independent_part(oracle: Oracle, means: Floats, decision: Mask, other: Mask) -> Rival:
    """Split the step to `other` until it is independent. One part is always at least as steep."""
    while ((part := swappable_part(oracle, decision, other)) != (decision ^ other)).any():
        halves = (measure_rival(means, decision, end ^ part) for end in (decision, other))
        other = max(halves, key=lambda half: half.simplicity).mask
    return measure_rival(means, decision, other)
