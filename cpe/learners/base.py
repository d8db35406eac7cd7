"""The batched ask/tell interface that every learner implements."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.state import Stateful, restore, saved_fields, snapshot
from cpe.core.stats import Stats
from cpe.learners.feedback import CaseLists, FeedbackKind, Probes
from cpe.learners.lost import LostValues, best_case, lasting_share
from cpe.noise import ArmNoise
from cpe.questions.inquiry import Inquiry
from cpe.spaces.derived import lead
from cpe.spaces.oracle import Oracle

Goal: TypeAlias = Literal["confidence", "budget"]

COST_RATIO = 1e4
"""Plans treat a pull as costing at least the most expensive arm, divided by this."""


@dataclass(frozen=True, eq=False)
class Problem:
    """What a learner is given: always to maximise, over arms on which decisions differ.

    Attributes:
        oracle: The space. It has at least one arm.
        goal: Whether to certify an answer, or to do the best within `budget`.
        noise: The noise model. Only a fixed budget may go without. For totals it has one entry,
            whose range does not count, since offsets shift it: use its `sigmas`.
        delta: The error probability allowed to a certificate and to `gap_bound` together.
        tolerance: How far from the best total a certified answer may be.
        budget: What a fixed-budget learner may spend, in the units of `costs`. A cap on a
            fixed-confidence run is the study's business, so this is then None.
        costs: The price of one pull of each arm.
        seed: The seed of any random choice.
        delta_spent: The part of delta, from 0 to 1, that earlier learners of this study used up.
        feedback: What one pull gives.
        cases: The arms' lists, if the feedback is "cases".
        base_cost: What a pull of a whole decision costs beyond its arms' `costs`.
        offsets: What each arm adds to a total that is known and not measured, if any does.
        weights: The factor on each arm's values, if any is not 1. What a learner is told already
            includes weights and offsets.
        inquiry: The question, metrics and limits, unless the best total of one metric is sought.
            It holds the noise models, and the oracle then also shows arms in every decision.
        centred: Whether the middle of a known range stands in for each lost value.
    """

    oracle: Oracle
    goal: Goal
    noise: ArmNoise | None
    delta: float
    tolerance: float
    budget: float | None
    costs: Floats
    seed: int = 0
    delta_spent: float = 0.0
    feedback: FeedbackKind = "arm"
    cases: CaseLists | None = None
    base_cost: float = 0.0
    offsets: Floats | None = None
    weights: Floats | None = None
    inquiry: Inquiry | None = None
    centred: bool = False

    @property
    def lost(self) -> LostValues:
        """What bounds concede for the values that `Stats.lost` counts. It needs a noise model."""
        assert self.noise is not None
        return LostValues(self.noise, self.centred, self.tolerance)

    def prices(self, decisions: Mask) -> Floats:
        """Return the price of one pull of each row.

        An empty decision costs as much as the cheapest arm. No decision counts for less than
        1/`COST_RATIO` of the most expensive arm, or a round could have no end of them.
        """
        least = max(self.costs.min(), self.costs.max() / COST_RATIO)
        sums = np.einsum("...j,j->...", decisions, self.costs)
        prices: Floats = np.maximum(self.base_cost + sums, least)
        return prices


def least_favourable(decision: Mask, means: Floats, radii: Floats) -> Floats:
    """Return the lower ends of the intervals on `decision`, and the upper ends elsewhere."""
    return means + np.where(decision, -radii, radii)


def worst_ends(decision: Mask, low: Floats, high: Floats) -> Floats | None:
    """Return `low` on `decision` and `high` elsewhere, or None if one of those is infinite."""
    ends = np.where(decision, low, high)
    return ends if np.isfinite(ends).all() else None


class Learner(ABC):
    """Chooses the pulls, one round at a time. It does no I/O and never measures.

    The constructor takes only options, and keeps each under its own name. A study copies
    the learner, calls `start`, and then `ask` and `tell` in turn until `ask` returns None.

    Attributes:
        problem: What is to be solved.
        stats: Every measurement told or absorbed so far.
        certified: Set when `best()` is within the tolerance, at level delta.
        delta_spent: The part of delta that a successor must not use again. A learner
            whose guarantee follows from `stats` alone leaves it as it was.
    """

    goals: ClassVar[tuple[Goal, ...]] = ("confidence", "budget")
    """The goals that this learner can serve."""

    feedbacks: ClassVar[tuple[FeedbackKind, ...]] = ("arm",)
    """The kinds of pull that this learner can use. A study refuses it for any other."""

    approximate: ClassVar[bool] = False
    """Whether this learner stops by a rule that is not proven. Its results then say so."""

    serves_history: ClassVar[bool] = False
    """Whether single arms' history should fill this learner's requests, in place of `absorb`.

    History on cases always does, and that of whole decisions never."""

    allows_for_losses: ClassVar[bool] = False
    """Whether `certified` and `gap_bound` hold whatever the values in `Stats.lost` were.

    If not, a study that has lost some goes by `radii`, which it widens, and adds pulls for them."""

    serves_quantiles: ClassVar[bool] = False
    """Whether this learner is right when an arm is worth a quantile, and not its mean."""

    state_version: ClassVar[int] = 1
    """Raised whenever `restore` can no longer use an earlier `state()`."""

    slots: int = 1
    """How many pulls the run can take at once. It may change from one `ask` to the next, so only a
    learner with `state` may size its rounds by it."""

    def start(self, problem: Problem) -> None:
        """Begin a run. An override calls this first, and refuses what it cannot solve."""
        if problem.noise and problem.noise.quantile is not None and not self.serves_quantiles:
            raise InputError(
                f"{type(self).__name__} compares means, so it cannot serve cpe.Quantile; leave "
                "algorithm= out"
            )
        self.problem = problem
        self.stats = Stats.empty(problem.oracle.size)
        self.certified = False
        self.delta_spent = problem.delta_spent

    @abstractmethod
    def ask(self) -> Ints | Probes | None:
        """Return how often to pull each arm in the next round, or None when finished.

        For whole decisions, return `Probes`. With cases, ask no more of an arm than its list has.
        """

    def tell(self, batch: Stats) -> None:
        """Take the measurements of the whole round that `ask` returned last.

        With cases they come as `CaseValues`, and for whole decisions as `Readings`.
        """
        self.stats += batch

    def absorb(self, history: Stats) -> None:
        """Take measurements that were not asked for. It may be called at any time.

        It is never called with cases. For whole decisions, `history` is `Readings`.
        """
        self.stats += history

    def refund(self, amount: float) -> None:  # noqa: B027
        """Hear that history answered some of the last round, which leaves more of a budget."""

    def retarget(self, tolerance: float) -> bool:
        """Go on toward another tolerance, between `tell` and `ask`, and return True.

        With the default, False, the study starts a fresh learner on what is left of delta.
        """
        return False

    def best(self, seen: Stats) -> Mask:
        """Return the answer as things stand.

        Args:
            seen: `stats`, and what has arrived of the current round. No arm is empty,
                except for totals. With cases it also holds history that was not asked for yet.
        """
        return self.problem.oracle.good_leader(seen.means)

    def radii(self, seen: Stats) -> Floats:
        """Return radii that hold for all arms at all times.

        They may use all of delta, unless the learner spends some of it on another test.
        """
        return self.noise.radii(seen, self.problem.delta)

    def gap_bound(self, decision: Mask, seen: Stats) -> float:
        """Return how far `decision` can be from the best, at level delta.

        Args:
            decision: What `best` returned.
            seen: `stats`, and each arm's unbroken prefix of the current round. With cases it
                holds every known value, however picked, so it only bounds a list's mean outright.
        """
        weights = self._against(decision, seen)
        bound = np.inf
        if weights is not None:
            bound = self.problem.oracle.lead_bound(weights, decision)
        return min(bound, self.problem.tolerance) if self.certified else bound

    def in_doubt(self, decision: Mask, seen: Stats) -> Mask:
        """Return the arms on which the best may differ, if it beats this one by the tolerance."""
        nothing = np.zeros_like(decision)
        if self.certified:
            return nothing
        weights = self._against(decision, seen)
        if weights is None:
            return ~nothing
        inside, outside = self.problem.oracle.value_bounds(weights, nothing, nothing)
        reach = np.where(decision, outside, inside) - weights[decision].sum()
        return np.asarray(reach > self.problem.tolerance)

    def estimates(self, seen: Stats) -> Floats:
        """Return the means by which decisions are ranked. For totals, any fit will do."""
        return seen.means

    def identified(self, seen: Stats) -> Mask:
        """Return the arms whose `estimates` mean something by themselves."""
        return np.asarray(seen.counts > 0)

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        """Return ends that hold all the means at all times. `seen` is as for `gap_bound`."""
        radii = self.problem.lost.radii(self.radii, seen)
        return self.noise.confine(seen.means - radii), self.noise.confine(seen.means + radii)

    def value(self, decision: Mask, seen: Stats) -> float:
        """Return a decision's estimated value. For totals, it includes their constant."""
        return float(self.estimates(seen)[decision].sum())

    def value_interval(self, decision: Mask, seen: Stats) -> tuple[float, float]:
        """Return ends for the true `value`, which hold for all decisions at all times."""
        low, high = self.intervals(seen)
        return float(low[decision].sum()), float(high[decision].sum())

    def is_blocked(self) -> bool:
        """Whether so many values are lost that no number of pulls is likely to certify `best`."""
        lost, oracle = self.stats.lost, self.problem.oracle
        if lost is None or not lasting_share(lost).any():
            return False
        if (weights := self._best_case(best := self.best(self.stats), lost)) is None:
            return False
        return lead(weights, oracle.good_leader(weights), best) > self.problem.tolerance

    def concerns(self) -> dict[str, str]:
        """Return a short code and a sentence for each assumption that the data contradict."""
        return {}

    def forecast(self) -> int | None:
        """Return a rough guess at the pulls still needed, or None."""
        return None

    def notes(self) -> list[str]:
        """Return sentences for the result, such as that a time limit was hit."""
        return []

    def options(self) -> dict[str, Any]:
        """Return the constructor's arguments."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def state(self) -> dict[str, Any] | None:
        """Return what `restore` needs besides `stats`, `certified` and `delta_spent`.

        It is called after `ask`. The values are arrays, numbers, strings, None, or dicts
        of those. With the default, None, a stored study replays its rounds instead.
        """
        return None

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`, after `start`, with those three attributes already set."""
        raise NotImplementedError(f"{type(self).__name__} has state() but no restore()")

    @property
    def noise(self) -> ArmNoise:
        """The problem's noise model, for code that cannot do without."""
        if self.problem.noise is None:
            raise InputError(f"{type(self).__name__} needs noise=, such as cpe.Bounded(0, 1)")
        return self.problem.noise

    def _best_case(self, decision: Mask, lost: Floats) -> Floats | None:
        """Return the means that `decision` can hope for, or None if it is too early to say."""
        stats = self.stats
        if (worst := self._against(decision, stats)) is None:
            return None
        return best_case(decision, stats.means, worst, self.problem.lost.hidden(stats), lost)

    def _against(self, decision: Mask, seen: Stats) -> Floats | None:
        """Return weights under which no rival leads `decision` by less than it truly does."""
        return worst_ends(decision, *safe_intervals(self, seen))


def safe_intervals(learner: Learner, seen: Stats) -> tuple[Floats, Floats]:
    """Return a learner's intervals, or those of its radii if it does not allow for lost values."""
    if seen.lost is None or learner.allows_for_losses:
        return learner.intervals(seen)
    return Learner.intervals(learner, seen)


class StatefulLearner(Learner):
    """A learner whose state is the attributes that its class marks as `Saved`."""

    def __copy__(self) -> Self:
        """Keep the run as it is now, for a result that computes some of its parts later."""
        twin = object.__new__(type(self))
        vars(twin).update(_forked(vars(self), {}))
        return twin

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = snapshot(self)
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        restore(self, {name: state[name] for name in saved_fields(type(self))})


def _forked(attributes: dict[str, Any], twins: dict[int, Stateful]) -> dict[str, Any]:
    """Copy the `Stateful` attributes, and theirs, each once. All else is never written to."""
    for part in attributes.values():
        if isinstance(part, Stateful) and id(part) not in twins:
            twin = twins[id(part)] = copy.copy(part)
            vars(twin).update(_forked(vars(twin), twins))
    return {name: twins.get(id(part), part) for name, part in attributes.items()}
