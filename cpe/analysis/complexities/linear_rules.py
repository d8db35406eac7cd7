"""A space's linear constraints, which show when an exchange carries over to other decisions."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.sat import new_model
from cpe.sat.relaxation import linear_rows
from cpe.spaces.oracle import Oracle


class Rules:
    """Linear constraints on the arms, whose solutions are exactly the decisions.

    Args:
        size: The number of arms.
        terms: The matrix of the constraints, as a row (constraint, arm, factor) for each entry.
        kinds: A row for each constraint: whether it has a floor, whether it has a cap, and
            whether it allows only one of its arms.
    """

    def __init__(self, size: int, terms: Ints, kinds: Mask) -> None:
        self._size, self._count = size, len(kinds)
        self._rules, self._arms, self._factors = terms.T.copy()
        self._has_floor, self._has_cap, self._exclusive = kinds.T

    def linked_groups(self, arms: Mask) -> tuple[Ints, Ints]:
        """Number the groups of `arms` that shared constraints link, by arm and by constraint.

        Any other arm, and any constraint on none of them, has a number of its own.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        held, nodes = arms[self._arms], self._size + self._count
        ends = self._arms[held], self._size + self._rules[held]
        links = coo_array((np.ones(len(ends[0])), ends), shape=(nodes, nodes))
        numbers = connected_components(links, directed=False)[1]
        return numbers[: self._size], numbers[self._size :]

    def sum_by_arm(self, by_rule: Floats) -> Floats:
        """Return the sum of a value over the constraints of each arm."""
        return np.asarray(np.bincount(self._arms, by_rule[self._rules], self._size), float)

    def shut_out(self, held: Mask) -> Mask:
        """Return arms that no decision has together with all of `held`."""
        taken = np.bincount(self._rules, held[self._arms], self._count) * self._exclusive
        return (self.sum_by_arm(taken) > 0) & ~held

    def enabling(self, decision: Mask, other: Mask) -> Mask:
        """Return the arms that allow the exchange from `decision` to `other`.

        Any decision that agrees with `decision` on them can make the same exchange. They
        are the exchanged arms, and those that could use up room that the exchange needs.
        """
        changes = np.zeros(self._count, np.int64)
        np.add.at(changes, self._rules, self._factors * (1 * other - decision)[self._arms])
        needs_room = ((changes > 0) & self._has_cap) | ((changes < 0) & self._has_floor)
        crowds = (self._factors * np.sign(changes)[self._rules] > 0) != decision[self._arms]
        enabling: Mask = decision != other
        enabling[self._arms[crowds & needs_room[self._rules]]] = True
        return enabling


def read_rules(oracle: Oracle) -> Rules | None:
    """Return the constraints of the space's CP-SAT model, if all are linear in the arms alone."""
    if not oracle.provides("formulate"):
        return None
    model = new_model()
    shown = {variable.index: at for at, variable in enumerate(oracle.formulate(model))}
    if len(model.proto.variables) > len(oracle.space.arms):
        return None
    # A gap in a constraint's domain is no linear rule, though a relaxation may fill it.
    gapped = any(it.has_linear() and len(it.linear.domain) > 2 for it in model.proto.constraints)
    if gapped or (rows := linear_rows(model)) is None:
        return None
    terms, kinds = [], np.zeros((len(rows), 3), bool)
    for rule, (variables, factors, floor, cap) in enumerate(rows):
        pairs = zip(variables, factors, strict=True)
        terms += [(rule, shown[index], factor) for index, factor in pairs if index in shown]
        least, most = (sum(end(factor, 0) for factor in factors) for end in (min, max))
        kinds[rule] = floor > least, cap < most, cap <= 1 and min(factors, default=1) > 0
    return Rules(oracle.size, np.array(terms, np.int64).reshape(-1, 3), kinds)
