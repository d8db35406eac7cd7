"""The tuned constants of `Verify` and `Design`. They change the pulls, and never a guarantee.

The shares of delta, on which the proofs rest, are in `betting/shares.py`. Grids of bets, and limits
that only bound the time or the memory of one computation, stand beside that computation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats

GROWTH = 0.15
"""What a round adds to the cost so far. Longer rounds must look ahead, or they overshoot."""

EVEN_SHARE = 0.1
"""The part of a fixed budget that is spread evenly, before anything is known."""


@dataclass(frozen=True)
class GapRule:
    """How an estimated gap becomes the gap to plan for, in standard errors.

    Attributes:
        shift: Added to the gap. Below 0, a rival that only looks easy still gets pulls.
        floor: The least gap, so that a rival that only looks tied does not get them all.
        power: Applied to the gap over the floor. Below 1, an easy rival is refuted early, while
            it is cheap, and a gap that luck has inflated does not starve its arms.
    """

    shift: float
    floor: float
    power: float = 1.0

    def planned(self, gaps: Floats, errors: Floats) -> Floats:
        """Return the gaps to plan for, given the estimated ones and their variances."""
        deviations = np.sqrt(errors)
        least = self.floor * deviations
        return least * np.maximum((gaps + self.shift * deviations) / least, 1) ** self.power


@dataclass(frozen=True)
class Holding:
    """When a leader is held and let go, and the gaps that are planned for meanwhile.

    Attributes:
        verifying: The usual rule for the gaps.
        exploring: The rule while a leader worth holding is sought. It favours the nearest rivals.
        in_reach: The tolerance matters once the finest gap, or its error, is this many of it.
        hold: A leader is held once it is expected to be within this part of the tolerance.
        let_go: It is let go when another decision leads it by this part of the tolerance.
        patience: Or when the pulls have grown by this factor since the hold.
        usable: All the tolerance is planned on once the regret is this many standard errors.
        diffuse: On many arms, a regret of so many standard errors shows that the end is far off.
        decay: The leader's expected regret is averaged with this part of the last round's.
        lenience: Long rounds relax `hold` and `in_reach` by at most this factor.
    """

    verifying: GapRule = GapRule(shift=-0.8, floor=4.0, power=0.6)
    exploring: GapRule = GapRule(shift=0.0, floor=2.2, power=0.6)
    in_reach: float = 4.0
    hold: float = 0.3
    let_go: float = 0.45
    patience: float = 20.0
    usable: float = 1.5
    diffuse: float = 10.0
    decay: float = 0.9
    lenience: float = 2.0


@dataclass(frozen=True)
class RoundSizes:
    """How large a round is, for every kind of feedback.

    Attributes:
        least: The least round, in pulls of each open arm or essential decision.
        negligible: Among many arms, one that needs fewer pulls for a nat does not count in that.
        least_history: The least round that is taken from a log of whole decisions, likewise.
        on_cases: A round of cases adds this part of `growth` to the cost of the open arms.
        slowest_list: No list grows at less than this part of that, since it limits every stake.
        worth_a_pull: Quantiles are pulled if that narrows them by this part of the most.
        most_nats: The most evidence to plan for, over `growth`. The last round overshoots less.
        longest: While the end is far off, a round adds up to so many times `growth` to the cost.
        regret_power: The leader's regret is taken to fall as this power of the cost.
        hold_near: A long round ends where the regret should be this part of the tolerance.
        least_approach: But it adds at least this share to the cost.
        spare: A round that is meant to be the last plans for so many times what it needs.
        first_slots: The most slots that are filled at the start, since the run may be short.
        slots_growth: Later, the most is so many times the pulls so far.
        waves: A long run's rounds fill the slots so many times.
        waves_growth: But for that, a round adds at most this share to the pulls.
        full: A round that would leave more than the rest of its slots empty is made longer.
    """

    least: int = 2
    negligible: float = 0.25
    least_history: int = 4
    on_cases: float = 2 / 3
    slowest_list: float = 0.3
    worth_a_pull: float = 0.4
    most_nats: float = 7.5
    longest: float = 6.0
    regret_power: float = 0.8
    hold_near: float = 0.4
    least_approach: float = 0.3
    spare: float = 1.2
    first_slots: int = 64
    slots_growth: int = 4
    waves: int = 8
    waves_growth: float = 0.25
    full: float = 0.8


@dataclass(frozen=True)
class PlanGuesses:
    """What a plan assumes of the variances and rivals that it has not seen.

    Attributes:
        borrowed_pulls: With no noise model, a variance is credited with so many at the common one.
        sharing: An arm's unknown rival has this many times the variance of the arm.
        boldness: The deviations added to a guessed gap. The certificate corrects one that is too
            high, but one that is too low wastes pulls unnoticed.
        distrust: The largest factor by which a long rival's guessed variance is raised.
        slack: With totals, how much worse than a rival the other directions may be measured.
        fresh: The weight that a new decision or rival starts with, as a part of an even share.
    """

    borrowed_pulls: float = 20.0
    sharing: float = 2.0
    boldness: float = 0.5
    distrust: float = 2.0
    slack: float = 2.0
    fresh: float = 0.1


@dataclass(frozen=True)
class Stakes:
    """How much is bet. Any stakes are valid, if no bet can lose all of its capital.

    Attributes:
        over_best: A stake may be this many times the best one against a rival. 2 would win nothing.
        fading: A rival holds down a stake less, by this power, as its gap passes the bettor's edge.
        at_risk: The part of its capital that a bettor may lose on one difference of two arms.
        at_risk_in_sums: The same for a sum over arms, whose loss is only bounded by a square.
        imagined_cases: A variance on cases allows for so many at the losing end of the range.
        imagined_pulls: The same for whole decisions, where it also keeps bets below their cap.
        quiet: Whole decisions pay for their real variance once it is this part of the largest.
        likely_edge: The gap with the most capital in a race, in deviations of one case.
        finest: Little capital goes to gaps under this many standard errors of a whole list.
    """

    over_best: float = 1.5
    fading: float = 3.0
    at_risk: float = 0.8
    at_risk_in_sums: float = 0.5
    imagined_cases: float = 1.5
    imagined_pulls: float = 5.0
    quiet: float = 0.5
    likely_edge: float = 0.3
    finest: float = 2.0


@dataclass(frozen=True)
class BudgetTuning:
    """The constants of `Design`. Its benchmark says what they were tuned on.

    Attributes:
        least_rounds: Slots that would take the budget in fewer rounds than this are not filled.
        most_pairs: The pairs of opposite draws in a round, where solves are quick.
        differing: The draws go on until this many pairs differ from the leader.
        widths: The sizes of the draws in standard errors, taken in turn. Most are below 1, since
            the rest of the budget will only remove a part of the error.
        taper: How much narrower the draws get from the first round to the last.
        discount: A draw counts as its width to minus this power.
        clarity: At a high temperature, also as its gap in standard errors to minus this power.
        warming: The temperature rises by this factor for each pair in a row that agrees with the
            leader, so ever faster.
        cooling: The factor on the temperature after any other pair.
        hottest: The highest temperature, which measurements with no noise reach.
        unseen_doubt: The doubt about an arm that no draw flips, as a part of the greatest.
        least_spread: The prior's variance is at least this part of that of the sample means.
        borrowed_pulls: The fewest and the most pulls at the common variance that an arm's own
            variance is credited with.
        seniority: An arm's say in how easy a case is grows as its number of cases to this power.
        picks: About how many decisions a round of whole decisions is made of.
        single_arms: With totals, the weight of the doubts about single arms, beside the draws'.
    """

    least_rounds: int = 4
    most_pairs: int = 16
    differing: int = 3
    widths: tuple[float, ...] = (0.6, 0.8, 0.7, 1.2)
    taper: float = 0.6
    discount: float = 3.0
    clarity: float = 5.0
    warming: float = 1.025
    cooling: float = 0.8
    hottest: float = 1e6
    unseen_doubt: float = 1e-4
    least_spread: float = 0.25
    borrowed_pulls: tuple[float, float] = (4.0, 20.0)
    seniority: float = 6.0
    picks: int = 32
    single_arms: float = 0.3


HOLDING, ROUNDS, PLANS = Holding(), RoundSizes(), PlanGuesses()
STAKES, BUDGET = Stakes(), BudgetTuning()
