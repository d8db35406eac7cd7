"""Ways to share out pulls, when a pull gives one arm's value or one for each arm of a decision."""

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

    def maximize(self, weights: Floats) -> tuple[Mask, float]:
        """Return, cheaply, a good decision and a bound on how far it is from the best."""
        decision = self.oracle.good_leader(weights)
        if not self.oracle.exact_is_dear:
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
