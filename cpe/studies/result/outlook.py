"""How much more a search may take, in pulls and as a budget."""

from __future__ import annotations

import math
from typing import NamedTuple

from cpe.core.reports import rounded_up
from cpe.learners.planning.forecast import likely_range
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback import Totals

_DIGITS = 2


class Outlook(NamedTuple):
    """The `forecast`, `forecast_range` and `advised_budget` of a result."""

    pulls: int | None = None
    range: tuple[int, int] | None = None
    budget: float | None = None


def outlook(engine: Engine, totals: Totals, guess: int | None) -> Outlook:
    """Turn a learner's guess, made when the open round began, into what is left from here."""
    settings, plan, told = engine.settings, engine.open_round.plan, engine.open_round.told
    if engine.answer is not None or engine.finished or settings.goal == "budget":
        return Outlook()
    most_pulls, most_cost = engine.log.left_to_measure(totals.every, engine.open_round)
    pulls, likely, cost = None, None, engine.budget or 0.0
    if guess is not None:
        ends = likely_range(guess, settings.tolerance)
        # A round is finished before anything is certified by it.
        fewest, middle, most = (
            max(each - told, plan.size - told, 1) for each in (ends[0], guess, ends[1])
        )
        rounded = -rounded_up(-fewest, _DIGITS), middle, rounded_up(most, _DIGITS)
        low, pulls, high = (int(min(each, most_pulls)) for each in rounded)
        likely, prices = (low, high), engine.prices
        cost = high * (float(plan.counts @ prices) / plan.size if plan.size else 1.0)
    if engine.budget is None:
        return Outlook(pulls, likely)
    # A budget that pays for no further pull would leave the study where it is.
    highest_price = float(engine.log.prices.max(initial=0))
    budget = rounded_up(max(totals.spent + cost, engine.budget + highest_price), 3)
    budget = min(budget, totals.spent + most_cost)
    return Outlook(pulls, likely, budget if settings.priced else math.ceil(budget))
