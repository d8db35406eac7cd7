"""Ways to share out pulls, for each kind of feedback.

docs/explanation/oracle-methods.md has the arguments.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.spaces.oracle import Oracle

LEAST_SHARE = 1e-12
"""No decision's share falls below this, so that it can recover."""

REMIXES = 6
"""With a value for each arm, the mixture takes this many steps for each step of the weights."""

MOST_ARMS = 2_000
"""Each step factors a matrix with a row for each arm, so larger spaces are refused."""

_RIDGE = 1e-9
"""Added to the diagonal of the information matrix, which may be singular."""

_NEGLIGIBLE = 1e-14
"""Smaller eigenvalues than this part of the largest are rounding error."""


class ArmSets:
    """Sets of arms, such as decisions, in no more memory than their members take."""

    def __init__(self, sets: list[Ints], size: int) -> None:
        self._owners = np.repeat(np.arange(len(sets)), [len(arms) for arms in sets])
        self._arms, self._shape = np.concatenate(sets), (len(sets), size)

    def by_arm(self, by_set: Floats) -> Floats:
        """Return the sum of a value over the sets that hold each arm."""
        return np.asarray(np.bincount(self._arms, by_set[self._owners], self._shape[1]), float)

    def by_set(self, by_arm: Floats) -> Floats:
        """Return the sum of a value over the arms of each set."""
        return np.asarray(np.bincount(self._owners, by_arm[self._arms], self._shape[0]), float)

    @cached_property
    def rows(self) -> Mask:
        """The sets, one to a row."""
        rows = np.zeros(self._shape, bool)
        rows[self._owners, self._arms] = True
        return rows


class PullShares(ABC):
    """Pulls that are shared out to suit weighted rivals, and the floor that this proves.

    Attributes:
        slack: The pulls are final when no rival needs more than this part added to them.
        step_power: The power of its need by which a rival's weight grows.
        floor: A proven lower bound on the pulls that tell every rival from the best decision.
        shares: The part of the pulls that measures each arm.
        variances: Of each arm's estimate, at the pulls that seem to be needed; 0 without pulls.
    """

    slack: float
    step_power: float

    def __init__(self, sigmas: Floats) -> None:
        self.sigmas = sigmas
        self.floor = 0.0
        self.shares = np.zeros(len(sigmas))
        self.variances = np.zeros(len(sigmas))

    @abstractmethod
    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        """Lower the weighted sum of the variances of the rivals' gaps, and return those.

        Args:
            flips: For each rival, the arms whose means may move in its favour.
            weights: The rivals' weights.
        """

    def spreads(self, flips: Mask) -> Floats:
        """Return the variance of the gap of each rival, given by the arms that it flips."""
        return np.asarray(flips @ self.variances)

    def offer(self, decision: Mask) -> None:  # noqa: B027
        """Take note of a decision that can be pulled."""

    def extend(self) -> bool:
        """Prove the floor against every decision, and say if a new one would inform more."""
        return False


class ArmPulls(PullShares):
    """A pull gives a value of one arm. The best shares then have a closed form."""

    slack, step_power = 1e-3, 2.0

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        loads = flips.by_arm(weights)
        roots = self.sigmas * np.sqrt(loads)
        self.floor, self.shares = float(roots.sum()) ** 2, roots / roots.sum()
        self.variances = self.sigmas**2 / np.where(roots > 0, roots * roots.sum(), np.inf)
        return flips.by_set(self.variances)


class WholePulls(PullShares):
    """A pull measures a whole decision, so the design is a mixture of decisions.

    Each step gives a number v and a worth for every decision, such that v² over the highest
    worth is a floor.

    Attributes:
        members: The arms of each decision in use.
        used: The same, ready for sums.
        mixture: The share of each.
        floor_so_far: What the floor would be if the space had no other decisions.
    """

    slack, step_power = 2e-3, 0.5

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask) -> None:
        super().__init__(sigmas)
        self.oracle, self.best = oracle, best
        self.members, self.mixture = [np.flatnonzero(best)], np.ones(1)
        self.used = ArmSets(self.members, len(best))
        self.floor_so_far = self._square = 0.0
        self._growth = np.ones(1)
        self._known = {self.members[0].tobytes()}

    @abstractmethod
    def most_informative(self) -> tuple[Mask, float, float]:
        """Return a decision of the highest worth found, its worth, and what any other may add."""

    def signed(self, flips: Mask) -> Floats:
        """Return U* − V for each rival V, given by the arms that it flips."""
        return np.where(flips, np.where(self.best, 1.0, -1.0), 0.0)

    def maximize(self, weights: Floats) -> tuple[Mask, float]:
        """Return, cheaply, a good decision and a bound on how far it is from the best."""
        decision = self.oracle.good_leader(weights)
        if not self.oracle.exact_is_slow:
            return decision, 0.0
        room = float(np.abs(weights)[decision != (weights > 0)].sum())
        return decision, min(room, self.oracle.lead_bound(weights, decision))

    def use(self, decision: Mask) -> bool:
        """Give a decision a share from the next step on, and say whether it had none."""
        arms = np.flatnonzero(decision)
        if new := arms.tobytes() not in self._known:
            self._known.add(arms.tobytes())
            self.members.append(arms)
        return new

    def rate(self, value: float, worths: Floats) -> None:
        """Take note of a step's number v, and of the worths of the decisions in use."""
        self._square, self._growth = value**2, np.sqrt(worths / worths.max())
        self.floor_so_far = self._square / float(worths.max())

    def remix(self) -> None:
        """Favour the decisions that were worth most in the last step, and admit the new ones."""
        mixture = self.mixture * self._growth
        if waiting := len(self.members) - len(mixture):
            self.used = ArmSets(self.members, len(self.best))
            mixture = np.append(mixture, np.full(waiting, mixture.sum() / len(self.members)))
        mixture = np.maximum(mixture / mixture.sum(), LEAST_SHARE)
        self.mixture = mixture / mixture.sum()
        self.shares = self.used.by_arm(self.mixture)

    def extend(self) -> bool:
        if not self.floor_so_far:
            return False
        decision, worth, doubt = self.most_informative()
        self.floor = max(self.floor, self._square / (worth + doubt))
        return self.floor_so_far * worth > self._square * (1 + self.slack) and self.use(decision)


class DecisionPulls(WholePulls):
    """A pull gives an independent value of each arm of a decision."""

    step_power = 1.0

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._covered, self._prices = best.copy(), np.zeros(len(sigmas))

    def offer(self, decision: Mask) -> None:
        if (new := decision > self._covered).any():
            uncovered = (~self._covered).astype(float)
            wider = self.oracle.good_decision(uncovered, new, np.zeros_like(new))
            decision = decision if wider is None else wider
            self._covered |= decision
            self.use(decision)

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        loads = flips.by_arm(weights)
        for _ in range(REMIXES):
            self.remix()
            shares = np.where(self.shares > 0, self.shares, np.inf)
            variances = self.sigmas**2 / shares
            self._prices = loads * variances / shares
            self.rate(float(loads @ variances), self.used.by_set(self._prices))
        self.variances = variances / self.floor_so_far
        return flips.by_set(self.variances)

    def most_informative(self) -> tuple[Mask, float, float]:
        decision, doubt = self.maximize(self._prices)
        return decision, float(self._prices[decision].sum()), doubt


class ListedTotals(WholePulls):
    """A pull gives a total, and the design is the best mixture of a listed space's decisions.

    A total is the sum of its arms' means and of an unknown constant, with noise of 1. An arm
    whose sigma is 0 has a known mean.
    """

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask, listed: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._listed = listed
        self._changes = np.zeros((0, len(best)))
        self._covariance = np.zeros((len(best), len(best)))

    def spreads(self, flips: Mask) -> Floats:
        signed = self.signed(flips)
        return np.asarray(((signed @ self._covariance) * signed).sum(axis=1))

    def offer(self, decision: Mask) -> None:
        self.use(decision)

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        self.remix()
        signed = self.signed(flips.rows)
        centred = (self.used.rows - self.shares) * self.sigmas
        information = (centred.T * self.mixture) @ centred
        inverse = np.linalg.inv(information + _RIDGE * np.eye(len(information)))
        solved = signed @ inverse
        # Each row is the change of the means that makes a rival lead and shows least in totals.
        self._changes = np.sqrt(weights)[:, None] * solved * self.sigmas
        spreads: Floats = (solved * signed).sum(axis=1)
        self.rate(float(weights @ spreads), self._worths(self.used.rows))
        self._covariance = inverse / self.floor_so_far
        return spreads / self.floor_so_far

    def most_informative(self) -> tuple[Mask, float, float]:
        worths = self._worths(self._listed)
        return self._listed[worths.argmax()], float(worths.max()), 0.0

    def _worths(self, rows: Floats | Mask) -> Floats:
        centred = rows - self.shares
        worths = ((centred @ (self._changes.T @ self._changes)) * centred).sum(axis=1)
        return np.asarray(np.maximum(worths, 0.0))


class RelaxedTotals(WholePulls):
    """Totals, with arms that are as often in a pull as in a mixture, but correlated at will.

    No real design does better, and what a decision is worth to this one is linear.
    """

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._prices, self._uses = np.ones(len(best)), np.ones(len(best))
        self._varied = np.zeros_like(best)

    def offer(self, decision: Mask) -> None:
        if ((flips := decision != self.best) > self._varied).any():
            self._varied |= flips
            self.use(decision)

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        self.remix()
        room = np.maximum(self.shares * (1 - self.shares), _NEGLIGIBLE)
        prices = np.where(flips.by_arm(weights) > 0, self._uses / room, 0.0)
        self._prices = prices / prices.max()
        scaled = self.signed(flips.rows) * np.sqrt(self._prices)
        squares, axes = np.linalg.eigh((scaled.T * weights) @ scaled)
        least = _NEGLIGIBLE * squares[-1]
        sizes = np.sqrt(np.maximum(squares, least))
        self._uses = axes**2 @ sizes
        self.rate(float(sizes[squares > least].sum()), self._worths(self.used.rows))
        # This is 1 when each arm varies just as much as its share allows, and more until then.
        priced = self._prices > 0
        strain = (self._uses[priced] ** 2 / (self._prices * room)[priced]).sum() / self.floor_so_far
        return np.asarray((scaled @ axes) ** 2 @ (strain / sizes.sum() / sizes))

    def most_informative(self) -> tuple[Mask, float, float]:
        decision, doubt = self.maximize(self._prices * (1 - 2 * self.shares))
        return decision, float(self._worths(decision[None])[0]), doubt

    def _worths(self, rows: Floats | Mask) -> Floats:
        return np.asarray((rows - self.shares) ** 2 @ self._prices)
