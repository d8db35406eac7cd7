"""A space's linear constraints, which show when an exchange carries over to other decisions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.sat import new_model
from cpe.sat.relaxation import linear_rows
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True, eq=False)
class _Rule:
    """A weighted sum of arms that has a floor, a cap or both. An exclusive one allows one arm."""

    arms: Ints
    weights: Ints
    has_floor: bool
    has_cap: bool
    exclusive: bool


class Rules:
    """Linear constraints on the arms, whose solutions are exactly the decisions."""

    def __init__(self, size: int, rules: list[_Rule]) -> None:
        self._rules = rules
        self._by_arm: list[list[tuple[int, int]]] = [[] for _ in range(size)]
        for at, rule in enumerate(rules):
            for arm, weight in zip(rule.arms.tolist(), rule.weights.tolist(), strict=True):
                self._by_arm[arm].append((at, weight))
        exclusive = [rule.arms for rule in rules if rule.exclusive]
        self._members = np.concatenate([np.zeros(0, np.int64), *exclusive])
        self._groups = np.arange(len(exclusive)).repeat([len(arms) for arms in exclusive])
        self._listed_arms = np.concatenate([np.zeros(0, np.int64), *(rule.arms for rule in rules)])
        self._listing_rules = np.arange(len(rules)).repeat([len(rule.arms) for rule in rules])

    def parts(self, arms: Mask) -> tuple[Ints, Ints]:
        """Number the groups of `arms` that shared constraints link, by arm and by constraint.

        Any other arm, and any constraint on none of them, has a number of its own.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        held, nodes = arms[self._listed_arms], len(arms) + len(self._rules)
        ends = self._listed_arms[held], len(arms) + self._listing_rules[held]
        links = coo_array((np.ones(len(ends[0])), ends), shape=(nodes, nodes))
        numbers = connected_components(links, directed=False)[1]
        return numbers[: len(arms)], numbers[len(arms) :]

    def spread(self, by_rule: Floats) -> Floats:
        """Return the sum of a value over the constraints of each arm."""
        sums = np.bincount(self._listed_arms, by_rule[self._listing_rules], len(self._by_arm))
        return np.asarray(sums, float)

    def shut_out(self, held: Mask) -> Mask:
        """Return arms that no decision has together with all of `held`."""
        taken, shut_out = np.zeros(len(self._rules), bool), np.zeros_like(held)
        taken[self._groups[held[self._members]]] = True
        shut_out[self._members[taken[self._groups]]] = True
        return shut_out & ~held

    def enabling(self, decision: Mask, other: Mask) -> Mask:
        """Return the arms that allow the exchange from `decision` to `other`.

        Any decision that agrees with `decision` on them can make the same exchange. They
        are the exchanged arms, and those that could use up room that the exchange needs.
        """
        enabling: Mask = decision != other
        changes: dict[int, int] = defaultdict(int)
        for arm in enabling.nonzero()[0].tolist():
            sign = 1 if other[arm] else -1
            for at, weight in self._by_arm[arm]:
                changes[at] += sign * weight
        for at, change in changes.items():
            rule = self._rules[at]
            if (change > 0 and rule.has_cap) or (change < 0 and rule.has_floor):
                crowds = (rule.weights * np.sign(change) > 0) != decision[rule.arms]
                enabling[rule.arms[crowds]] = True
        return enabling


def read_rules(oracle: Oracle) -> Rules | None:
    """Return the constraints of the space's CP-SAT model, if all are linear in the arms alone."""
    if not oracle.provides("formulate"):
        return None
    model = new_model()
    positions = {variable.index: at for at, variable in enumerate(oracle.formulate(model))}
    if len(model.proto.variables) > len(oracle.space.arms):
        return None
    # A gap in a constraint's domain is no linear rule, though a relaxation may fill it.
    constraints, rules = model.proto.constraints, []
    if any(it.has_linear() and len(it.linear.domain) > 2 for it in constraints):
        return None
    if (rows := linear_rows(model)) is None:
        return None
    for variables, factors, floor, cap in rows:
        terms = list(zip(variables, factors, strict=True))
        least, most = (sum(end(weight, 0) for _, weight in terms) for end in (min, max))
        shown = [(positions[index], weight) for index, weight in terms if index in positions]
        arms, weights = np.array(shown, np.int64).reshape(-1, 2).T
        exclusive = cap <= 1 and all(weight > 0 for _, weight in terms)
        rules.append(_Rule(arms, weights, floor > least, cap < most, exclusive))
    return Rules(oracle.size, rules)
