"""A pull gives an arm's value on one case of its list."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, occurrences
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.data.joint import JointSource
from cpe.data.scores import Scores
from cpe.data.sources import Source, Stream
from cpe.learners.feedback import CaseValues
from cpe.noise import Bounded, Noise, Quantile
from cpe.spaces.base import DecisionSpace
from cpe.studies.engine.rows import EVIDENCE, GUIDE, Rows
from cpe.studies.feedback.base import STEADY, Carried, Feedback
from cpe.studies.feedback.cases.estimates import CaseEstimates
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.cases.log import CaseLog
from cpe.studies.feedback.cases.tables import TableLookup, cells_of
from cpe.studies.feedback.columns import ExportedTable
from cpe.studies.feedback.log import Log, LogSettings
from cpe.studies.feedback.requests import Request
from cpe.studies.feedback.translation import Translation

_OF_A_LIST = (
    "An arm is judged over the listed cases. Nothing is claimed of other cases.",
    "An arm's value on a case, or its chances there, do not depend on when it is measured.",
)
_OF_A_SAMPLE = (
    "The cases are an independent random sample of the population that the answer is about.",
    STEADY,
)
_OF_CELLS = {
    None: ["If the few cells that were repeated gave the same values again, all cells would."],
    True: ["An arm has one value on a case. If it answers at random, another pass could differ."],
    False: [],
}


class CaseTranslation(Translation):
    """The learner is told each value of a round, and not only their statistics."""

    def batch(self, values: CaseValues) -> Stats:
        shown = self.oracle.shown
        arms = np.repeat(np.arange(len(shown)), values.counts)
        scores = self.objective[arms].scores(values.values)
        batch = CaseValues.grouped(values.counts[shown], scores[shown[arms]])
        batch = batch.marked(None if values.missing is None else values.missing[shown[arms]])
        return replace(batch, sample=values.sample and self.view(values).sample)

    def _empty_batch(self) -> Stats:
        return CaseValues.grouped(np.zeros(self.oracle.size, np.int64), np.empty(0))


class CaseFeedback(Feedback):
    """History is `{(arm, case): value}`, a list of such triples, or a table of scores.

    Attributes:
        lists: The arms' cases.
    """

    name = "cases"
    gives = "values on cases, which are shared between arms and run out"
    fresh_draws = False
    group_column = "case"
    translation = CaseTranslation
    estimates = CaseEstimates

    def __init__(
        self, space: DecisionSpace, noise: Noise | None, objective: Objective, cases: Any
    ) -> None:
        self.lists = lists = Lists.of(cases, Arms(space.arms))
        super().__init__(space, noise, objective)
        self.table_size = float(lists.listed_sizes[lists.of_arm].sum())
        self.scope = "population" if lists.sample else "list"

    def new_log(self, settings: LogSettings) -> Log:
        return CaseLog(settings, self.lists)

    def require_labels(self) -> None:
        if not self.lists.known:
            raise InputError(
                "a file cannot hold this study's cases; pass the same ones to Study.open, as cases="
            )

    def arguments(self, log: Log, rows: Rows) -> list[list[Any]]:
        cases = map(self.lists.case, rows.targets.tolist(), rows.cases.tolist())
        return [self.subjects(log, rows), list(cases)]

    def named(self, log: Log, row: Rows) -> tuple[Any, str]:
        subject, words = super().named(log, row)
        case = self.lists.case(int(row.targets[0]), int(row.cases[0]))
        return subject, f"{words} on case {case!r:.80}"

    def fields(self, request: Request) -> dict[str, Any]:
        return super().fields(request) | {"case": request.case}

    def labels_in(self, request: Request) -> list[Any]:
        return [request.arm, request.case]

    def check_stored(self, rows: Rows) -> None:
        super().check_stored(rows)
        sizes = self.lists.lengths[self.lists.of_arm[rows.targets]]
        if ((rows.cases < 0) | (rows.cases >= sizes)).any():
            raise LookupError("a measurement has no case")

    def read_history(self, log: Log, history: Any, random: bool) -> Rows:
        self.require_labels()
        use = EVIDENCE if random else GUIDE
        return Rows.joined(
            [
                self.imported(log, np.full(len(cases), arm), cases, answers, use)
                for arm, cases, answers in cells_of(history, self.arms, self.lists)
            ]
        )

    def carry_over(self, log: Log, old: Self, old_log: Log, rows: Rows) -> Carried:
        old.require_labels()
        self.require_labels()
        before, (rows, lines) = rows, self._own_positions(old, rows)
        old_lists = old.lists.of_arm[before.targets[lines]]
        count, cases = len(self.lists.items), np.full(rows.size, -1)
        pairs = old_lists * count + self.lists.of_arm[rows.targets]
        for pair in np.unique(pairs).tolist():
            theirs, ours = divmod(pair, count)
            places = rows.cases[pairs == pair]
            cases[pairs == pair] = self.lists.matched(ours, old.lists.items[theirs], places)
        unlisted = old.arguments(old_log, before.only(lines[cases < 0]))[1]
        answers = old.answers(old_log, rows)
        return self._carried(log, rows._replace(cases=cases), answers, lines, unlisted)

    def read_export(self, log: Log, table: ExportedTable) -> Carried:
        self.require_labels()
        arms = table.positions(self.arms)
        lines = np.flatnonzero(arms >= 0)
        names, cases = np.array(table.texts("case"), object)[lines], np.full(len(lines), -1)
        for number in np.unique(numbers := self.lists.of_arm[arms[lines]]).tolist():
            cases[numbers == number] = self.lists.spelt(number, names[numbers == number].tolist())
        rows = Rows.history(arms[lines], cases, np.zeros(len(lines)))
        answers = self._exported_answers(table)[lines]
        return self._carried(log, rows, answers, lines, names[cases < 0].tolist())

    def assumptions(self) -> list[str]:
        own = (
            _OF_A_SAMPLE if self.lists.sample else (*_OF_A_LIST, *_OF_CELLS[self.lists.repeatable])
        )
        return [*own, self.sum_assumption()]

    def simulator(self, source: Source, stream: Stream) -> Callable[[Log, Rows], Any]:
        tables = source.picked([*self.metrics]) if isinstance(source, JointSource) else []
        if tables and isinstance(tables[0], Scores):
            lookups = [self.simulator(table, stream) for table in tables]
            return lambda log, rows: np.column_stack([each(log, rows) for each in lookups])
        if isinstance(source, Scores):
            return TableLookup(source, self.arms, self.lists, stream)
        return super().simulator(source, stream)

    def true_values(self, source: Any) -> list[Floats] | None:
        values, lists = super().true_values(source), self.lists
        if lists.sample or not isinstance(source, Source):
            return values
        if values is None or not isinstance(source, Scores):
            raise InputError(
                f"a {type(source).__name__} draws afresh for each case, so a list has no true "
                "average; use a cpe.data.Scores table, or cases=cpe.Cases.seeds()"
            )
        for at, arm in enumerate(self.arms):
            cases = lists.items[lists.of_arm[at]]
            if arm in source.arms.positions and cases is not source.lists[arm]:
                scores = np.array([source(arm, case) for case in cases])
                if np.isnan(scores).all():
                    raise InputError(f"the table has no value of arm {arm!r} on these cases")
                values[at] = scores[~np.isnan(scores)]
        return values

    def bound_sigmas(self, source: Any, sigmas: Floats) -> Floats | None:
        return None

    def _carried(
        self, log: Log, rows: Rows, answers: Any, places: Ints, unlisted: list[Any]
    ) -> Carried:
        """Return another study's rows as history, but for those whose case is -1."""
        if rows.size and len(unlisted) == rows.size:
            raise InputError(
                "the earlier study has none of this one's cases; give both the same list"
            )
        kept = rows.cases >= 0
        rows = rows._replace(cases=self.lists.spread(rows.targets, rows.cases))
        if log.single_valued:  # Of more values than a case has places, the latest count.
            surplus = kept & (occurrences(rows.targets[::-1], rows.cases[::-1])[::-1] > 0)
            kept, unlisted = kept & ~surplus, unlisted + self.arguments(log, rows.only(surplus))[1]
        rows = rows.only(kept)
        checked = self.imported(log, rows.targets, rows.cases, answers[kept], GUIDE)
        return Carried(checked, places[kept], unlisted)

    def _noise_arms(self, noise: Noise | None) -> Arms:
        if isinstance(noise, Noise) and not (
            isinstance(noise, Bounded | Quantile) or noise.approximate
        ):
            raise InputError(
                f"{type(noise).__name__} describes fresh draws, and says nothing of a list of "
                "cases. With cases=, pass cpe.Bounded(low, high) for a proof, or cpe.Estimated()"
            )
        return self.arms
