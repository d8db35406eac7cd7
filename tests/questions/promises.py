"""What each question promises, straight from the manual. It shares no code with the package.

Means are exact fractions by metric, decisions are frozensets, and more is better.
"""

from tests.brute import value


def meets(means, limits, decision, slackly):
    for metric, limit in limits.items():
        total, slack = value(means[metric], decision), limit.slack * slackly
        if limit.at_most is not None and total > limit.at_most + slack:
            return False
        if limit.at_least is not None and total < limit.at_least - slack:
            return False
    return True


def ranking(question, family, means, limits, tolerance, answer):
    feasible = [u for u in family if meets(means, limits, u, False)]
    places = getattr(question, "places", 1)
    if len(set(answer)) < len(answer) or len(answer) > places:
        return False
    if len(answer) < places and set(feasible) - set(answer):
        return False
    return all(
        meets(means, limits, u, True)
        and all(
            value(means["a"], v) <= value(means["a"], u) + tolerance
            for v in feasible
            if v not in answer[:place]
        )
        for place, u in enumerate(answer)
    )


def best(question, family, means, limits, tolerance, answer):
    return ranking(question, family, means, limits, tolerance, () if answer is None else (answer,))


def no_worse(question, family, means, limits, tolerance, answer):
    room = value(means["a"], question.candidate) - value(means["a"], question.than)
    room += question.margin
    return room >= -tolerance if answer else room < tolerance


def bottleneck(question, family, means, limits, tolerance, answer):
    def worst(decision):
        return min((means["a"][arm] for arm in decision), default=float("inf"))

    return worst(answer) + tolerance >= max(map(worst, family))


def all_good(question, family, means, limits, tolerance, answer):
    top = max(value(means["a"], u) for u in family)
    gaps = {u: top - value(means["a"], u) for u in family}
    complete = all(u in answer for u in family if gaps[u] <= question.margin)
    return complete and all(gaps[u] <= question.margin + tolerance for u in answer)


def front(question, family, means, limits, tolerance, answer):
    def ahead(v, u):
        signs = {"max": 1, "min": -1}
        return [
            signs[way] * (value(means[metric], v) - value(means[metric], u)) > tolerance
            for metric, way in question.directions
        ]

    unbeaten = not any(all(ahead(v, u)) for u in answer for v in family)
    return unbeaten and all(any(not any(ahead(v, u)) for u in answer) for v in family)


_PROMISES = {
    "Best": best,
    "Ranking": ranking,
    "NoWorse": no_worse,
    "Bottleneck": bottleneck,
    "AllGood": all_good,
    "Front": front,
}


def kept(question, family, means, limits, tolerance, answer):
    """Whether an answer, as a result gives it, keeps the question's promise."""
    return _PROMISES[type(question).__name__](question, family, means, limits, tolerance, answer)
