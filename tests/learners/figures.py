"""The papers' algorithms, copied naively from their figures. It shares no code with cpe.

A family is a list of frozensets of the arms 0 to K - 1. Each function takes its measurements
from a `Bandit`, whose log is then the list of pulls.
"""

import math
from fractions import Fraction
from itertools import count

import numpy as np


class Bandit:
    """Arms whose n-th value depends only on the seed, so that two learners see the same ones."""

    def __init__(self, means, sigma, seed=0):
        self.truth = list(means)
        self.sigma = np.broadcast_to(sigma, len(self.truth)).tolist()
        self.arms = range(len(self.truth))
        self.streams = [np.random.default_rng([seed, arm]) for arm in self.arms]
        self.sums = [0.0 for _ in self.arms]
        self.counts = [0 for _ in self.arms]
        self.log = []

    def pull(self, arm, times=1):
        values = self.streams[arm].normal(self.truth[arm], self.sigma[arm], times)
        self.sums[arm] += values.sum()
        self.counts[arm] += times
        self.log += [arm] * times
        return values

    def means(self):
        return [self.sums[arm] / self.counts[arm] for arm in self.arms]

    def radii(self, delta, power=2):
        odds = 4 * len(self.arms) * len(self.log) ** power / delta
        return [self.sigma[i] * math.sqrt(2 * math.log(odds) / self.counts[i]) for i in self.arms]


def total(values, arms):
    return math.fsum(values[arm] for arm in arms)


def best(family, values):
    return max(family, key=lambda decision: total(values, decision))


def first_largest(arms, values):
    return max(sorted(arms), key=lambda arm: values[arm])


def upper_gaps(family, bandit, delta):
    """Δ⁺ of every ordered pair of different decisions."""
    means, radii = bandit.means(), bandit.radii(delta)
    return {
        (u, v): total(means, u - v) - total(means, v - u) + total(radii, u ^ v)
        for u in family
        for v in family
        if u != v
    }


def literal_pair(family, upper, rival_of, reach, cautious, leader):
    u = max(cautious, key=reach.get)
    return u, rival_of[u]


def local_pair(family, upper, rival_of, reach, cautious, leader):
    u = leader
    while reach[rival_of[u]] > 2 * reach[u] and rival_of[u] in cautious:
        u = rival_of[u]
    return u, rival_of[u]


def figure_2(family, bandit, delta, tolerance=0, pair=literal_pair):
    for arm in bandit.arms:
        bandit.pull(arm)
    while True:
        upper = upper_gaps(family, bandit, delta)
        others = {u: [v for v in family if v != u] for u in family}
        leader = best(family, bandit.means())
        candidates = [u for u in family if all(upper[u, v] > 0 for v in others[u])]
        if len(candidates) == 1:
            return candidates[0]
        if tolerance and all(upper[v, leader] <= tolerance for v in others[leader]):
            return leader
        simplicity = {(v, u): gap / len(u ^ v) for (v, u), gap in upper.items()}
        rival_of = {u: max(others[u], key=lambda v: simplicity[v, u]) for u in family}
        reach = {u: simplicity[rival_of[u], u] for u in family}
        cautious = [
            u for u in family if all(upper[u, v] > -len(u ^ v) * reach[u] / 2 for v in others[u])
        ]
        u, v = pair(family, upper, rival_of, reach, cautious, leader)
        radii = bandit.radii(delta)
        side = max([u - v, v - u], key=lambda arms: total(radii, arms))
        bandit.pull(first_largest(side, radii))


def clucb(family, bandit, delta, tolerance=0):
    for arm in bandit.arms:
        bandit.pull(arm)
    while True:
        means, radii = bandit.means(), bandit.radii(delta, power=3)
        leader = best(family, means)
        adjusted = [means[i] + (-radii[i] if i in leader else radii[i]) for i in bandit.arms]
        rival = best(family, adjusted)
        if total(adjusted, rival) - total(adjusted, leader) <= tolerance:
            return leader
        bandit.pull(first_largest(leader ^ rival, radii))


def race(family, bandit, delta, tolerance=0):
    for step in count():
        bandit.pull(step % len(bandit.arms))
        if min(bandit.counts):
            means, radii = bandit.means(), bandit.radii(delta)
            for u, v in (family, family[::-1]):
                if total(means, v) - total(means, u) - total(radii, u ^ v) > -tolerance:
                    return v


def phases(size, budget):
    """n_k - n_(k-1) for each phase."""
    log_bar = sum(Fraction(1, i) for i in range(1, size + 1))
    ends = [math.ceil((budget - size) / (log_bar * (size + 1 - k))) for k in range(1, size + 1)]
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]


def simplicities(family, means):
    """Equations (6) and (7), in exact fractions."""
    value = {u: sum(Fraction(means[arm]) for arm in u) for u in family}
    found = [math.inf for _ in means]
    for u in family:
        if better := [v for v in family if value[v] > value[u]]:
            ratio = {v: (value[v] - value[u]) / len(u ^ v) for v in better}
            complement = max(better, key=lambda v: (ratio[v], -len(u ^ v)))
            for arm in u ^ complement:
                found[arm] = min(found[arm], ratio[complement])
    return found


def figure_1(family, bandit, budget):
    """Return the answers of Figure 1 and of Figure 5."""
    active, accepted = set(bandit.arms), set()
    for pulls in phases(len(bandit.arms), budget):
        for arm in sorted(active):
            bandit.pull(arm, pulls)
        leader = best(family, bandit.means())
        simplest = first_largest(active, simplicities(family, bandit.means()))
        active.remove(simplest)
        accepted |= leader & {simplest}
    return best(family, bandit.means()), accepted


def csar(family, bandit, budget):
    accepted, rejected = set(), set()
    for pulls in phases(len(bandit.arms), budget):
        undecided = set(bandit.arms) - accepted - rejected
        for arm in sorted(undecided):
            bandit.pull(arm, pulls)
        means = [Fraction(mean) for mean in bandit.means()]
        allowed = [u for u in family if accepted <= u and not rejected & u]
        value = {u: sum(means[arm] for arm in u) for u in allowed}
        leader = max(allowed, key=value.get)
        gaps = {
            arm: min((value[leader] - value[u] for u in allowed if arm in u ^ leader), default=1e99)
            for arm in undecided
        }
        arm = first_largest(undecided, gaps)
        (accepted if arm in leader else rejected).add(arm)
    return accepted
