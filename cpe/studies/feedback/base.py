"""What a study asks of its kind of feedback. The defaults suit one number for one arm."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cpe.core.arguments import as_numbers
from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import MeasurementError
from cpe.core.labels import Arms
from cpe.core.objective import Objective
from cpe.data.joint import JointSource
from cpe.data.sources import Replay, Source, Stream
from cpe.noise import Noise
from cpe.questions import Question
from cpe.spaces.base import DecisionSpace
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import EVIDENCE, NO_CASE, Rows
from cpe.studies.feedback.columns import ExportedTable, arm_cells, arm_columns
from cpe.studies.feedback.estimates import ArmEstimates
from cpe.studies.feedback.log import Log, LogSettings
from cpe.studies.feedback.lost import is_empty
from cpe.studies.feedback.metrics import as_answers, columns_of, lacking, side_by_side
from cpe.studies.feedback.requests import Measurement, Request
from cpe.studies.feedback.translation import Translation
from cpe.studies.feedback.values import Admitted, ValueRange

STEADY = "What is measured does not change over time."


class Carried(NamedTuple):
    """The values of another study, or of its export, that fit this one.

    Attributes:
        rows: Those values, as history.
        places: Each one's row or line there.
        unlisted: The case of each value that was left out, though the study has its arm.
    """

    rows: Rows
    places: Ints
    unlisted: Sequence[Any] = ()


class Feedback(ABC):
    """One kind of measurement, for one study's arms. It never changes; the values are in a `Log`.

    A row's *target* is the number of what it measures, and its *subject* is the user's label.

    Attributes:
        metrics: If the metrics have names, the feedback of each alone. An answer is then a mapping
            by metric, and `noise`, `range` and `objective` are those of the first.
        deciding: How many of the first metrics have a role. A pull that lacks one of them is lost.
        range: The numbers that are accepted.
        table_size: How many different measurements there are.
        scope: What the means are taken over, if there are cases.
    """

    name: ClassVar[Any]
    """What `Study.feedback` gives, and what learners list in `feedbacks`."""

    argument: ClassVar[str] = "arm"
    """The value of `feedback=` that asks for this kind."""

    pull: ClassVar[str] = "A pull is one measurement of an arm."
    gives: ClassVar[str]
    no_answer: ClassVar[str] = "an arm that matters has no value"
    no_total: ClassVar[str] = "an arm has no value"
    value_word: ClassVar[str] = "value"
    """Words for results and messages."""

    summable: ClassVar[bool] = False
    """Whether statistics by arm are all that a learner needs, so that values can be forgotten."""

    single_value: ClassVar[bool] = True
    """Whether an answer is about its whole subject, and not a mapping by each of `arms_of`."""

    reveals_arms: ClassVar[bool] = True
    """Whether each number belongs to one arm."""

    fresh_draws: ClassVar[bool] = True
    """Whether the pulls of a subject are draws from one distribution, as `sample` makes them."""

    takes_candidates: ClassVar[bool] = True
    """Whether `measure` can be given a candidate's object in place of the subject."""

    group_column: ClassVar[str | None] = None
    """The column of an exported table that ties the values of several arms together."""

    translation: ClassVar[type[Translation]] = Translation
    estimates: ClassVar[type[ArmEstimates]] = ArmEstimates
    """What gives the means, values and intervals that a result shows."""

    table_size: float = math.inf
    scope: Any = None

    def __init__(self, space: DecisionSpace, noise: Noise | None, objective: Objective) -> None:
        self.space, self.arms, self.objective = space, Arms(space.arms), objective
        self.noise, self.range = noise, ValueRange(noise, self._noise_arms(noise), objective)
        self.metrics: dict[str, Self] = {}
        self.deciding = 1

    def of_metrics(self, metrics: Mapping[str, Self], deciding: int) -> Self:
        """Return the feedback of named metrics, given that of each. This one is the first's."""
        joint = copy.copy(self)
        joint.metrics, joint.deciding = dict(metrics), max(deciding, 1)
        return joint

    @abstractmethod
    def new_log(self, settings: LogSettings) -> Log:
        """Return an empty log."""

    # Planning

    def check_question(self, question: Question) -> None:  # noqa: B027
        """Raise an error if this kind can only find the best total of one metric."""

    def least_budget(self, costs: Floats, shown: Mask) -> tuple[float, str]:
        """Return the smallest budget that a study accepts, and a clause that says why."""
        reason = f", for one pull of each of the {shown.sum():,} arms on which decisions differ"
        return float(costs[shown].sum()), reason

    def fixed_arms(self, always: Mask) -> Mask:
        """Return those of the arms in every decision that need pulls of their own."""
        return always

    def can_answer(self, counts: Ints) -> bool:
        """Whether a learner can name a best decision, given each arm's number of values."""
        return bool(counts.all())

    # Labels

    def require_labels(self) -> None:  # noqa: B027
        """Raise an error if requests cannot be put in the user's labels."""

    def subjects(self, log: Log, rows: Rows) -> list[Any]:
        """Return what each row measures, by label."""
        return list(map(self.arms.__getitem__, rows.targets.tolist()))

    def arguments(self, log: Log, rows: Rows) -> list[list[Any]]:
        """Return the arguments of the user's `measure`, as a column for each."""
        return [self.subjects(log, rows)]

    def requests(self, log: Log, rows: Rows) -> list[Request]:
        """Return rows as requests."""
        return list(map(Request, rows.ids.tolist(), *self._labels(log, rows)))

    def measurements(self, log: Log, rows: Rows) -> list[Measurement]:
        """Return rows as measurements. Summaries are left out."""
        rows = rows.singles()
        subjects, *details = self._labels(log, rows)
        ids = [request or None for request in rows.ids.tolist()]
        return list(map(Measurement, ids, subjects, self.answers(log, rows).tolist(), *details))

    def named(self, log: Log, row: Rows) -> tuple[Any, str]:
        """Return the first row's subject, and the words for it in a message."""
        subject = self.arms[int(row.targets[0])]
        return subject, f"arm {subject!r}"

    def arms_of(self, subject: Any) -> list[Any]:
        """Return the arms that a subject holds, in the space's order."""
        return [subject]

    def fields(self, request: Request) -> dict[str, Any]:
        """Return what a worker needs to know of a request, by name."""
        return {"id": request.id, "arm": request.arm}

    def labels_in(self, request: Request) -> list[Any]:
        """Return the labels that stand for a request on a command line."""
        return self.arms_of(request.arm)

    # Values

    def admit(self, log: Log, rows: Rows, answers: Any) -> Admitted:
        """Check one answer for each row. It is admitted, lost or refused."""
        names, arms = [*self.metrics], self._range_entries(rows.targets)
        columns = columns_of(answers, names) if names else [answers]
        numbers = np.column_stack([*map(as_numbers, columns)]) if names else as_numbers(answers)
        values, lost, error = self.in_range(arms, numbers), np.zeros(rows.size, bool), None
        gaps = np.isnan(values).reshape(rows.size, len(columns))
        for at in np.flatnonzero(gaps.any(axis=1)).tolist():
            empty = np.array([is_empty(column[at]) for column in columns])
            wrong, lack = gaps[at] & ~empty, lacking(answers[at], names)
            refused = bool(lack or wrong.any())
            lost[at] = not refused and empty[: self.deciding].any()
            if refused or lost[at]:
                values[at] = np.nan
            if refused and not error:
                (subject, words), metric = self.named(log, rows.only([at])), int(wrong.argmax())
                whose = f"for {names[metric]!r}, {words}" if names else words
                accepted = self._each[metric].range
                refusal = accepted.refusal(int(arms[at]), columns[metric][at], whose)
                error = MeasurementError(f"{words} {lack}" if lack else refusal, subject)
        return Admitted(rows.losing(lost).valued(values), error, (arms, numbers))

    def in_range(self, arms: Ints, numbers: Floats) -> Floats:
        """As `range.admit`, for one number each or for a row of numbers by metric."""
        if numbers.ndim == 1:
            return self.range.admit(arms, numbers)
        pairs = zip(self.metrics.values(), numbers.T, strict=True)
        return np.column_stack([own.range.admit(arms, column) for own, column in pairs])

    def check_stored(self, rows: Rows) -> None:
        """Raise `LookupError` for rows of a damaged file, whose targets have been checked."""
        if rows.size and len(rows.by_metric()) != len(self._each):
            raise LookupError("a measurement lacks a metric")

    def answers(self, log: Log, rows: Rows) -> Any:
        """Return an array of the rows' values, in the form that `admit` takes."""
        return as_answers(rows.by_row, [*self.metrics]) if self.metrics else rows.values

    def entries(self, log: Log, rows: Rows) -> tuple[Ints, Ints, Floats]:
        """Return each line of the rows' `table`: its row, its entry of `range`, and its number."""
        return np.arange(rows.size), self._range_entries(rows.targets), rows.values

    def at_ends(self, log: Log, rows: Rows, capped: bool = False) -> Ints:
        """Return how many of each row's numbers lie at an end of a range, or of one that caps."""
        found = np.zeros(rows.size, np.int64)
        for own, alone in zip(self._each, rows.by_metric(), strict=False):
            if own.range.clips or not capped:
                places, arms, numbers = own.entries(log, alone)
                found += np.bincount(places[own.range.at_ends(arms, numbers)], minlength=rows.size)
        return np.asarray(found * (rows.source.counts == 0))

    def count_arms(self, log: Log, rows: Rows) -> int:
        """Return how many arms the rows measure."""
        firsts = rows.only(np.unique(rows.targets, return_index=True)[1])
        return len({arm for each in self.subjects(log, firsts) for arm in self.arms_of(each)})

    def plain_range(self, target: int) -> tuple[float, float]:
        """Return ends between which `admit` surely takes a number as it is. It is a shortcut."""
        if self.metrics or not self.single_value:
            return math.inf, -math.inf
        return self.range.ends(self._range_entries(target))

    def worst_value(self, subject: Any) -> Any:
        """Return the answer that is worst for the objective."""
        return self.range.worst(self.arms.position(subject))

    # History and tables

    @abstractmethod
    def read_history(self, log: Log, history: Any, random: bool) -> Rows:
        """Return history as rows, or raise an error that names its first fault."""

    def history_rows(self, log: Log, history: Any, random: bool) -> Rows:
        """As `read_history`, which it calls for each metric of a table that has several."""
        if not isinstance(history, JointSource):
            return self.read_history(log, history, random)
        tables = zip(self.metrics.values(), history.picked([*self.metrics]), strict=True)
        return side_by_side(
            [own.read_history(log, table, random) for own, table in tables], self.deciding
        )

    @abstractmethod
    def carry_over(self, log: Log, old: Self, old_log: Log, rows: Rows) -> Carried:
        """Return as history those rows of another study that fit this one."""

    def read_export(self, log: Log, table: ExportedTable) -> Carried:
        """Return as history those lines of another study's `table` that fit this one."""
        arms = table.positions(self.arms)
        lines = np.flatnonzero(arms >= 0)
        cases, answers = np.full(len(lines), NO_CASE), self._exported_answers(table)[lines]
        return Carried(self.imported(log, arms[lines], cases, answers, EVIDENCE), lines)

    def imported(self, log: Log, targets: Ints, cases: Ints, answers: Any, use: Any) -> Rows:
        """Return answers as rows of history, or raise the error for the first that is refused."""
        rows, error, _ = self.admit(
            log, Rows.history(targets, cases, np.empty(len(cases))), answers
        )
        if error:
            raise error
        return rows.used_as(use)

    def table(self, log: Log, rows: Rows) -> tuple[list[str], Iterable[tuple[Any, ...]]]:
        """Return the header and the lines of an exported table."""
        cells, grouped = arm_cells(self.arms), [self.group_column] if self.group_column else []
        lines = (
            (
                one.id,
                *cells[one.arm],
                *([one.case] if grouped else []),
                *(one.value.values() if self.metrics else [one.value]),
            )
            for one in self._paged(log, rows)
        )
        return ["id", *arm_columns(self.arms), *grouped, *(self.metrics or ["value"])], lines

    def from_table(self, table: Replay) -> Any:
        """Return a table with the columns of an export, in a form that `read_history` takes."""
        return table

    # Results

    @abstractmethod
    def assumptions(self) -> list[str]:
        """Return a sentence for each thing that a guarantee assumes of the measurements."""

    def sum_assumption(self) -> str:
        """Return the one of those that says how a total is formed."""
        worth = "mean" if self.range.noise.quantile is None else "quantile"
        term = worth if self.objective.plain else f"weight times its {worth}, plus its offset"
        return f"A decision's total is the sum, over its arms, of each one's {term}."

    # Built-in sources, for simulations and comparisons

    def simulator(self, source: Source, stream: Stream) -> Callable[[Log, Rows], Any]:
        """Return a function that answers requests in bulk, with no call of the user's code."""

        def answers(_: Log, rows: Rows) -> Floats:
            runs = np.split(np.arange(rows.size), np.flatnonzero(np.diff(rows.pulls) != 1) + 1)
            draws = [stream.draw(int(rows.pulls[at[0]]), rows.targets[at]) for at in runs]
            return np.concatenate(draws)

        return answers

    def true_values(self, source: Any) -> list[Floats] | None:
        """Return the values whose average is each arm's true mean, if the source replays some."""
        if not isinstance(source, Replay):
            return None
        logged = source.values
        return [logged.get(arm, np.zeros(1)) for arm in self.arms]

    def bound_sigmas(self, source: Any, sigmas: Floats) -> Floats | None:
        """Return the deviations for `lower_bound`, given the arms'. None if it does not apply."""
        return sigmas

    # For subclasses

    @property
    def _each(self) -> list[Self]:
        """The feedback of each metric, named or not."""
        return [*self.metrics.values()] or [self]

    def _noise_arms(self, noise: Noise | None) -> Arms:
        """Return what the noise model describes, or refuse a model that does not suit the kind."""
        return self.arms

    def _range_entries(self, targets: Any) -> Any:
        """Return the entry of `range` that holds for each target. Totals have only one."""
        return targets if self.reveals_arms else 0 * targets

    def _labels(self, log: Log, rows: Rows) -> list[list[Any]]:
        """Return the columns `arm`, `case` and `decision` of requests, as far as they apply."""
        return self.arguments(log, rows)

    def _own_positions(self, old: Self, rows: Rows) -> tuple[Rows, Ints]:
        """Return another study's rows of this one's arms, renumbered, and which rows those are."""
        position = np.array([self.arms.positions.get(arm, -1) for arm in old.arms])
        places = np.flatnonzero(position[rows.targets] >= 0)
        return rows._replace(targets=position[rows.targets]).only(places), places

    def _exported_answers(self, table: ExportedTable) -> Any:
        """Return an array with the answer of each line."""
        if not self.metrics or (len(self.metrics) == 1 and "value" in table.titles):
            return table.numbers("value")
        return as_answers(np.column_stack([*map(table.numbers, self.metrics)]), [*self.metrics])

    def _paged(self, log: Log, rows: Rows) -> Iterator[Measurement]:
        for start in range(0, rows.size, BLOCK):
            yield from self.measurements(log, rows.only(slice(start, start + BLOCK)))
