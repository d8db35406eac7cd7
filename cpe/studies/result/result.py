"""The result that users get, and the forms in which it is shown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cpe.core.errors import InputError
from cpe.core.reports import dump_json, printable
from cpe.studies.result import tables, wording
from cpe.studies.result.findings import Findings
from cpe.studies.result.metrics import Total

_UNHEADED = ("Answer", "Guarantee", "Cost", "Forecast", "Note", "Advice")
"""These rows are whole sentences, which are printed without their heading."""

_JSON = (
    "status best value gap_bound delta tolerance minimize approximate algorithm pulls imported "
    "spent budget rounds oracle_calls forecast in_doubt counts means trace notes "
    "concerns feedback scope repeatable table_size table_share interval intervals runner_up "
    "forecast_range advised_budget exhausted approximations assumptions lost failures answer "
    "objective capped_share precision statistic"
)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Findings):
    """Where a study stands. It prints as a few plain lines, and as tables in a notebook.

    Attributes:
        best: The best decision, as a frozenset of labels. None until each arm that matters has a
            value, and if no decision meets the limits. For a list of decisions it is the first, and
            for `NoWorse` the candidate, or the baseline if the candidate is worse.
        answer: The answer to `question`: `best`, a tuple of decisions, or True or False.
        totals: The value and the interval of each decision that the answer names, in its order.
            It is None until there is an answer.
        difference: For `NoWorse`, the candidate's value less the baseline's, and its interval.
        metrics: A `Metric` for each named metric, with its `value`, `interval` and `means`.
        objective: The name of the metric that is optimised, if it has one.
        plain: Whether the study asks only for the best total of one measured metric.
        value: The estimated total of `best`. None while one of its arms has no value.
        interval: The low and high end for its true total, at a `delta` of its own. An end is
            infinite while nothing can be said. None without an answer or a noise model.
        precision: The half-width that `interval` was asked to reach, or None. Until it has, the
            status is "running" or "budget_spent", even if `gap_bound` is within the tolerance.
        status: "certified" if `best` is proven to be within `tolerance` of the best total with
            probability 1 - `delta`, and the data contradict no assumption. "approximate" if an
            unproven rule says so. "in_question" if the study ended with `concerns`, so that `best`
            is only a guess. "budget_spent" if it ended in another way, and otherwise "running".
        gap_bound: How far from the best total `best` can be, at level `delta`. It is infinite
            while nothing can be said, and None with `concerns` or without a noise model.
        concerns: A short code for each assumption that the data contradict.
        assumptions: What the guarantee rests on in this kind of study, as sentences.
        pulls: The measurements that were asked for and told.
        imported: The measurements that were imported as history.
        lost: The tries that gave no value, and the gaps in history.
        failures: What was assumed of those: "unknown", "unrelated" or "worst".
        spent: The cost of the pulls, which is their number unless there are `costs`.
        budget: The most that may be spent, or None.
        counts: Each arm's number of values, imported ones included.
        means: Each arm's mean as measured, or NaN if the values do not tell it. With several
            metrics it is the objective's, or else that of the first with a role.
        intervals: The low and high end for each arm's true mean. None without a noise model.
        statistic: What those two are about: "mean", or with `Quantile` such as "0.95 quantile".
        rounds: The learner's rounds that have a value.
        oracle_calls: The learner's queries to the space.
        forecast: A guess at the pulls still needed, or None.
        forecast_range: The fewest and the most that are likely, or None. It is no guarantee.
        advised_budget: A total budget that covers that range, if a cap has stopped the search.
        exhausted: Whether the search ended uncertified with nothing left to measure.
        capped_share: With `clip=True`, the part of the values that lie at an end of the range.
        approximate: Whether the guarantee is approximate, not proven.
        approximations: Why: "noise" if that was estimated, "learner" if its rule is not proven.
        notes: Caveats from the learner, and warnings about the data.
        algorithm: The learner's name.
        goal: "confidence" or "budget".
        study: The study, which can go on. A pickled result leaves it behind.
        feedback: What a pull measured: "arm", "decision" or "total".
        scope: With cases, whether the means are those over the "list" or over its "population".
        repeatable: With cases, whether an arm has one value on a case, as promised or as far as
            repeats have shown. If False, the means are expected scores. None if it is not known.
        table_size: With a finite list of cases, the number of all (arm, case) pairs.
    """

    def to_frame(self, by: Literal["arm", "decision"] = "arm") -> Any:
        """Return a pandas table with a row for each arm, or for each decision of the answer.

        The columns are `arm`, `chosen`, `count`, `mean`, the interval's `low` and `high`, and
        whether the arm is in the `runner_up`. Its `attrs` hold `interval` and `concerns`. Each
        named metric adds three, such as `usd_mean`, `usd_low` and `usd_high`. By decision, the
        columns are `decision` and such a triple for each total, from `usd_total` on.
        """
        import pandas

        if by not in ("arm", "decision"):
            raise InputError(f'by must be "arm" or "decision"; got {by!r}')
        if by == "decision":
            columns = _triples(wording.columns(self), "total")
            return pandas.DataFrame({"decision": [*(self.totals or ())], **columns})
        arms, rival = self.counts.arms, self.runner_up
        ends = np.full((len(arms), 2), np.nan) if self.intervals is None else self.intervals.array
        frame = pandas.DataFrame(
            {
                "arm": pandas.Series(list(arms), dtype=object),
                "chosen": arms.mask(self.chosen),
                "count": self.counts.array,
                "mean": self.means.array,
                "low": ends[:, 0],
                "high": ends[:, 1],
                "runner_up": arms.mask(rival.decision if rival else ()),
                **_triples(
                    {k: [*map(one.of_arm, arms)] for k, one in self.metrics.items()}, "mean"
                ),
            }
        )
        frame.attrs.update(interval=self.interval, concerns=self.concerns)
        return frame

    def to_json(self) -> str:
        """Return JSON text with the attributes' names. A mapping by arm is a list of pairs."""
        fields = {name: getattr(self, name) for name in _JSON.split()}
        shown = "value", "interval", "means", "intervals"
        fields["metrics"] = {
            name: {key: getattr(one, key) for key in shown}
            | {"limit": one.limit and vars(one.limit)}
            for name, one in self.metrics.items()
        }
        fields["question"] = self.question.saved()
        fields["difference"] = self.difference and self.difference._asdict()
        fields["totals"] = self.totals and [
            {"decision": decision, **total._asdict()} for decision, total in self.totals.items()
        ]
        return dump_json(fields | {"runner_up": self.runner_up and vars(self.runner_up)})

    def summary(self, advice: bool = True) -> str:
        """Return the printed lines, with or without those on how to go on from Python."""
        rows = wording.rows(self, advice)
        lines = (text if heading in _UNHEADED else f"{heading}: {text}" for heading, text in rows)
        return printable("\n".join(lines))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return tables.overview(self) + tables.decisions(self) + tables.arms(self)


def _triples(columns: Mapping[str, Sequence[Total]], word: str) -> dict[str, Any]:
    """Return three columns of numbers for each one of estimates with intervals."""
    found: dict[str, Any] = {}
    for name, totals in columns.items():
        rows = np.array([(one.value, *(one.interval or (None, None))) for one in totals], float)
        names = f"{name}_{word}".removeprefix("total_"), f"{name}_low", f"{name}_high"
        found |= dict(zip(names, rows.reshape(-1, 3).T, strict=True))
    return found
