"""What all pulls of whole decisions share, whether they give each arm's value or a total."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Decision, name_some
from cpe.data.sources import Source, Stream
from cpe.learners.base import Learner
from cpe.learners.feedback import Probes
from cpe.questions import Best, Question
from cpe.spaces.oracle import Oracle
from cpe.studies.engine.rows import EVIDENCE, GUIDE, NO_CASE, Rows
from cpe.studies.feedback.base import Carried, Feedback
from cpe.studies.feedback.decisions.log import DecisionLog
from cpe.studies.feedback.log import Log, LogSettings
from cpe.studies.feedback.metrics import as_answers
from cpe.studies.feedback.requests import Request
from cpe.studies.feedback.translation import Translation, bad_round, checked_counts

_SINGLE_ARMS = (
    "{} single arms or cases, not feedback={!r}: {} proof bounds each arm from values of that arm "
    "alone. If a few decisions matter, pass them as a list of candidates"
)


class DecisionTranslation(Translation):
    """The learner asks for `Probes`, and is told `Readings`."""

    def costs(self, costs: Floats, priced: bool) -> tuple[Floats, float]:
        return super().costs(costs, priced) if priced else (np.zeros(self.oracle.size), 1.0)

    def ask(self, learner: Learner) -> Probes | None:
        asked, size = learner.ask(), self.oracle.size
        if asked is None:
            return None
        if not (isinstance(asked, Probes) and asked.decisions.shape[1:] == (size,)):
            raise bad_round(learner, f"{asked!r:.200}, not Probes over {size:,} arms")
        counts = checked_counts(learner, asked.counts, len(asked.decisions))
        if not counts.any():
            raise bad_round(learner, "no pull; it must return None when it has finished")
        return Probes(self.widened(asked.decisions) | self.oracle.always, counts)


class DecisionFeedback(Feedback):
    """A subject is a decision. History is `(decision, value)` pairs, or a mapping of those."""

    takes_candidates = False

    def of_metrics(self, metrics: Mapping[str, Self], deciding: int) -> Self:
        raise InputError(_SINGLE_ARMS.format("named metrics need", self.name, "a limit's"))

    def check_question(self, question: Question) -> None:
        asked = "a limit" if question == Best() else type(question).__name__
        raise InputError(_SINGLE_ARMS.format(f"{asked} needs", self.name, "its"))

    def new_log(self, settings: LogSettings) -> Log:
        return DecisionLog(settings, totals=self.single_value)

    def least_budget(self, costs: Floats, shown: Mask) -> tuple[float, str]:
        return float(costs.min(initial=1.0)), ""

    def fixed_arms(self, always: Mask) -> Mask:
        return np.zeros_like(always)

    def can_answer(self, counts: Ints) -> bool:
        return bool(counts.any())

    def subjects(self, log: Log, rows: Rows) -> list[Any]:
        targets = rows.targets.tolist()
        decisions = {target: frozenset(self._members(log, target)) for target in set(targets)}
        return list(map(decisions.__getitem__, targets))

    def named(self, log: Log, row: Rows) -> tuple[Any, str]:
        arms = self._members(log, int(row.targets[0]))
        return frozenset(arms), f"the decision {{{name_some(arms, 8)}}}"

    def arms_of(self, subject: Any) -> list[Any]:
        return sorted(subject, key=self.arms.position)

    def fields(self, request: Request) -> dict[str, Any]:
        return {"id": request.id, "decision": self.arms_of(request.arm)}

    def read_history(self, log: Log, history: Any, random: bool) -> Rows:
        if hasattr(history, "items"):
            history = [
                (decision, value)
                for decision, values in history.items()
                for value in (values if isinstance(values, list | tuple | np.ndarray) else [values])
            ]
        members: dict[Decision, Ints] = {}
        oracle, decisions, answers = Oracle(self.space), [], []
        for entry in history if np.iterable(history) else [history]:
            decision, answer = self._pair(entry)
            if not (isinstance(decision, frozenset) and decision in members):
                mask = self.arms.mask(decision)
                decision = self.arms.labels(mask)
                if decision not in members and not oracle.contains(mask):
                    raise InputError(
                        f"history has {self.arms.pick(mask)!r:.200}, which is not a decision of "
                        "the space; leave it out"
                    )
                members[decision] = np.flatnonzero(mask)
            decisions.append(members[decision])
            answers.append(answer)
        cases, use = np.full(len(answers), NO_CASE), EVIDENCE if random else GUIDE
        return self.imported(log, log.number(decisions), cases, answers, use)

    def carry_over(self, log: Log, old: Self, old_log: Log, rows: Rows) -> Carried:
        pairs = [(each.arm, each.value) for each in old.measurements(old_log, rows)]
        return self._carried(log, pairs, range(rows.size))

    def simulator(self, source: Source, stream: Stream) -> Callable[[Log, Rows], Any]:
        def answers(log: Log, rows: Rows) -> Any:
            totals = self.single_value
            drawn = np.empty(rows.size, float if totals else object)
            for at in rows.groups():
                target, first = int(rows.targets[at[0]]), int(rows.pulls[at[0]])
                values: Any = stream.draw_whole(
                    first, log.decisions[target], len(at), totals=totals
                )
                drawn[at] = values if totals else as_answers(values, self._members(log, target))
            return drawn

        return answers

    def _carried(self, log: Log, pairs: list[tuple[Any, Any]], places: Sequence[int]) -> Carried:
        """Return as history those of another study's pairs that have only arms of this one."""
        ours = self.arms.positions.keys()
        kept = [at for at, (decision, _) in enumerate(pairs) if ours >= decision]
        rows = self.read_history(log, [pairs[at] for at in kept], random=False)
        return Carried(rows, np.array(places, np.int64)[kept])

    def _pair(self, entry: Any) -> tuple[Any, Any]:
        """Return the decision and the answer of one entry of history."""
        if not (isinstance(entry, tuple | list) and len(entry) == 2):
            raise InputError(
                f"with feedback={self.name!r}, history must be a list of (decision, value) "
                f"pairs, such as cpe.data.read_decisions returns; got {entry!r:.120}"
            )
        return entry[0], entry[1]

    def _labels(self, log: Log, rows: Rows) -> list[list[Any]]:
        decisions = self.subjects(log, rows)
        return [decisions, [None] * rows.size, decisions]

    def _members(self, log: Log, target: int) -> list[Any]:
        """Return the labels of a numbered decision, in the arms' order."""
        return list(map(self.arms.__getitem__, log.decisions[target].tolist()))
