"""The paper's definitions, slowly and in exact fractions. Nothing here uses the package.

A family is a list of frozensets. `means[arm]` is a number; a float counts as the
exact value that it holds, so pass Fractions or ints where decimals must tie.
"""

from fractions import Fraction
from itertools import combinations
from math import inf


def subsets(items):
    items = list(items)
    return [frozenset(c) for size in range(len(items) + 1) for c in combinations(items, size)]


def value(means, decision):
    return sum((Fraction(means[arm]) for arm in decision), Fraction(0))


def forced(family, include=(), exclude=()):
    """The decisions with all of `include` and none of `exclude`."""
    return [u for u in family if u.issuperset(include) and u.isdisjoint(exclude)]


def best_value(family, means):
    return max(value(means, u) for u in family)


def best(family, means):
    """Every best decision."""
    top = best_value(family, means)
    return [u for u in family if value(means, u) == top]


def varying(family):
    return frozenset.union(*family) - frozenset.intersection(*family)


def flip_costs(family, means, arms):
    """What the best decision loses when each arm must change sides."""
    costs = dict.fromkeys(arms, inf)
    for arm in varying(family) if family else ():
        inside, outside = forced(family, include=[arm]), forced(family, exclude=[arm])
        costs[arm] = abs(best_value(inside, means) - best_value(outside, means))
    return costs


chen_gaps = flip_costs


def valid_exchanges(family, u, v):
    """Every non-empty (add, remove) that meets (b) to (e) of Definition 2."""
    candidates = [(w - u, u - w) for w in family if w != u]
    return [
        (add, remove)
        for add, remove in candidates
        if add <= v - u and remove <= u - v and (v - add) | remove in family
    ]


def independent(family, u, v):
    """Definition 3."""
    return valid_exchanges(family, u, v) == [(v - u, u - v)]


def _demands(family):
    """For each U, V and arm of U - V, the exchanges that meet (a) to (e)."""
    for u in family:
        for v in family:
            valid = valid_exchanges(family, u, v)
            for arm in u - v:
                yield [(add, remove) for add, remove in valid if arm in remove]


def is_exchange_class(family, exchanges):
    """Definition 2, for a collection of (add, remove)."""
    exchanges = set(exchanges)
    return all(exchanges.intersection(options) for options in _demands(family))


def width(family):
    """The least width of an exchange class."""
    narrowest = (min(len(add | remove) for add, remove in options) for options in _demands(family))
    return max(narrowest, default=0)


def pair_simplicity(means, u, v):
    """G_{U,V}."""
    return (value(means, u - v) - value(means, v - u)) / len(u ^ v)


def pair_complexity(means, u, v):
    """H_{U,V}."""
    return to_complexity(pair_simplicity(means, u, v))


def to_complexity(simplicity):
    return inf if simplicity == 0 else 0 if simplicity == inf else 1 / simplicity**2


def steepest(family, means, u):
    """g(U): the largest G_{V,U} over V other than U, or None if there is no such V."""
    return max((pair_simplicity(means, v, u) for v in family if v != u), default=None)


def complements(family, means, u):
    """Every decision that Definition 4 allows as C_U; none for a best U."""
    own = value(means, u)
    ranks = {v: (pair_complexity(means, u, v), len(u ^ v)) for v in family if value(means, v) > own}
    least = min(ranks.values(), default=None)
    return [v for v in ranks if ranks[v] == least]


def simplicities(family, means, arms):
    """G_i by Definition 5: 0 where best decisions differ, and inf where no decisions do."""
    found = dict.fromkeys(arms, inf)
    for u in family:
        for v in complements(family, means, u)[:1]:
            for arm in u ^ v:
                found[arm] = min(found[arm], pair_simplicity(means, v, u))
    return found | dict.fromkeys(varying(best(family, means)), Fraction(0))


def complexities(family, means, arms):
    """H_i."""
    return {arm: to_complexity(g) for arm, g in simplicities(family, means, arms).items()}


def chen_complexities(family, means, arms):
    """The squared width over each squared gap."""
    scale = width(family)
    gaps = chen_gaps(family, means, arms)
    return {arm: 0 if gap == inf else to_complexity(gap / scale) for arm, gap in gaps.items()}


def h_bar(per_arm):
    """Theorem 1's H-bar, from the values H_i."""
    ranked = enumerate(sorted(per_arm, reverse=True), start=1)
    return max((rank * complexity for rank, complexity in ranked), default=0)
