"""A pull gives one number for a whole decision."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.data.sources import Replay, Simulator
from cpe.learners.feedback import Readings
from cpe.learners.lost import lasting_share
from cpe.noise import ArmNoise, Noise
from cpe.spaces.base import DecisionSpace
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.base import STEADY, Carried
from cpe.studies.feedback.columns import ExportedTable, matches, own_column
from cpe.studies.feedback.decisions.feedback import DecisionFeedback, DecisionTranslation
from cpe.studies.feedback.decisions.log import DecisionLog
from cpe.studies.feedback.estimates import ArmEstimates, Standing
from cpe.studies.feedback.log import Log

_LARGEST_OFFSETS = 1e12
"""As a multiple of the noise. Offsets are fitted with the totals, and would round it away."""


class TotalTranslation(DecisionTranslation):
    """The offsets are added to each total, and the noise model describes totals as it is."""

    def noise(self, noise: ArmNoise) -> ArmNoise:
        return noise

    def batch(self, values: Readings) -> Stats:
        totals = values.totals + (values.decisions @ self.objective.offsets)[values.rows]
        decisions = values.decisions[:, self.oracle.shown]
        readings = Readings.of_totals(decisions, values.rows, self.objective.sign * totals)
        return replace(readings, random=values.random).marked(values.missing)

    def history(self, values: Readings) -> Stats | None:
        """Leave out the decisions that differ on a hidden arm, as those with a dropped one do."""
        hidden = ~self.oracle.shown
        usable = (values.decisions[:, hidden] == self.oracle.always[hidden]).all(axis=1)
        if not (kept := usable[values.rows]).any():
            return None
        rows = (np.cumsum(usable) - 1)[values.rows[kept]]
        decisions, totals = values.decisions[usable], values.totals[kept]
        missing = None if values.missing is None else values.missing[kept]
        values = replace(values, decisions=decisions, rows=rows, totals=totals, missing=missing)
        return self.batch(values)


class FittedEstimates(ArmEstimates):
    """No arm has values of its own, so every estimate comes from the learner's fit."""

    def __init__(self, standing: Standing) -> None:
        super().__init__(standing)
        self.learner = None if standing.idle else standing.learner

    def means(self) -> Floats:
        learner, seen, shown = self.learner, self.standing.seen, self.standing.oracle.shown
        means = np.full(len(shown), np.nan)
        if learner is not None and seen.counts.any():
            scores = np.where(learner.identified(seen), learner.estimates(seen), np.nan)
            means[shown] = self.standing.objective[shown].means(scores)
        return means

    def value(self, decision: Mask) -> float | None:
        if self.learner is None or not self.standing.seen.counts.any():
            return None
        score = self.learner.value(decision, self.standing.seen)
        return self.standing.objective.sign * score if math.isfinite(score) else None

    def supports(self, decision: Mask) -> bool:
        return self.value(decision) is not None

    def can_compare(self, decision: Mask, other: Mask) -> bool:
        return self.supports(decision) and self.supports(other)

    def arm_intervals(self) -> Floats:
        arms = len(self.standing.oracle.shown)
        return self._with_learners(np.tile([-np.inf, np.inf], (arms, 1)))

    def value_interval(self, decision: Mask) -> tuple[float, float]:
        if self.learner is None or self.value(decision) is None:
            return -math.inf, math.inf
        scores = self.learner.value_interval(decision, self.standing.trusted)
        low, high = sorted(self.standing.objective.sign * score for score in scores)
        return low, high

    def lead_interval(self, decision: Mask, other: Mask) -> tuple[float, float]:
        own, rival = self.value_interval(decision), self.value_interval(other)
        low, high = own[0] - rival[1], own[1] - rival[0]
        return (-high, -low) if self.standing.objective.minimize else (low, high)

    def _counts(self) -> Ints:
        return self.standing.totals.trusted.counts

    def _widths(self) -> Floats:
        return np.asarray(1 / np.sqrt(np.maximum(self._counts(), 1)))

    def _lasting_doubt(self, arms: Mask) -> float:
        log = self.standing.log
        assert isinstance(log, DecisionLog)
        entry = np.zeros(log.closed.size, np.int64)
        totals = Stats.of(1, entry, log.closed.values).losing(entry, log.closed.losses)
        if self.learner is None or totals.lost is None:
            return 0.0 if self.learner else math.inf  # With no fit, no pull tells the total.
        return float(self._lost.hidden(totals) @ lasting_share(totals.lost))


class TotalFeedback(DecisionFeedback):
    """The noise model has one entry, which describes a total."""

    name = argument = value_word = "total"
    gives = "the totals of decisions"
    pull = "A pull measures one decision's total."
    no_answer = "too few totals"
    no_total = "there are too few totals"
    reveals_arms = False
    translation = TotalTranslation
    estimates = FittedEstimates

    def __init__(self, space: DecisionSpace, noise: Noise | None, objective: Objective) -> None:
        if (objective.weights != 1).any():
            raise InputError(
                "weights= needs each arm's own value, which a total does not reveal; use "
                'feedback="decision", or offsets= alone'
            )
        super().__init__(space, noise, objective)
        size, sigma = np.abs(objective.offsets).sum(), self.range.noise.sigmas(Stats.empty(1))[0]
        if size > _LARGEST_OFFSETS * sigma > 0:
            raise InputError(
                f'with feedback="total", the offsets may add up to {_LARGEST_OFFSETS:g} times the '
                f"noise of {sigma:g}; got {size:g}. To forbid an arm, leave it out of the space"
            )

    def worst_value(self, subject: Any) -> Any:
        return self.range.worst(0)

    def table(self, log: Log, rows: Rows) -> tuple[list[str], Iterable[tuple[Any, ...]]]:
        arms, measured = self.arms, self._paged(log, rows)
        lines = ((id, *(int(arm in held) for arm in arms), total) for id, held, total in measured)
        return [own_column("id", arms), *map(str, arms), own_column("value", arms)], lines

    def read_export(self, log: Log, table: ExportedTable) -> Carried:
        arms, titles = [*self.arms, object()], table.titles[1:-2]
        flags = np.column_stack([*map(table.numbers, titles)])
        if not np.isin(flags, (0, 1)).all():
            raise InputError(f"{table.path} is no export of totals; give both the same feedback")
        places = matches([(title,) for title in titles], [(str(arm),) for arm in self.arms])
        labels, totals = [arms[at] for at in places], table.titles[-2]
        decisions = [frozenset(compress(labels, line)) for line in flags.tolist()]
        pairs = list(zip(decisions, table.numbers(totals).tolist(), strict=True))
        return self._carried(log, pairs, range(len(pairs)))

    def assumptions(self) -> list[str]:
        found = [
            "Different pulls are independent. A total is a constant plus a term for each of its "
            "arms, and the arms do not interact.",
            STEADY,
        ]
        return found if self.objective.plain else [*found, self.sum_assumption()]

    def bound_sigmas(self, source: Any, sigmas: Floats) -> Floats | None:
        if not isinstance(source, Simulator | Replay):
            return sigmas
        # Only a normal simulator with one sigma adds the same noise to every total.
        if not isinstance(source, Simulator) or source.sigma is None or np.ptp(source.sigma.array):
            return None
        return np.full_like(sigmas, source.sigma.array[0])

    def _pair(self, entry: Any) -> tuple[Any, Any]:
        decision, total = super()._pair(entry)
        if isinstance(decision, Mapping):
            raise InputError(
                f"a decision lists only the arms that it holds; got the mapping {decision!r:.120}"
            )
        return decision, total

    def _noise_arms(self, noise: Noise | None) -> Arms:
        if isinstance(noise, Noise) and any(
            hasattr(part, "items") for part in vars(noise).values()
        ):
            raise InputError(
                'with feedback="total", noise describes the total; give single numbers, not one '
                "for each arm"
            )
        return Arms(["total"])
