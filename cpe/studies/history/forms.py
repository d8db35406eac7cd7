"""Earlier measurements, in the forms that users have them, as rows."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arguments import listed
from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.core.stats import Stats
from cpe.data.scores import Scores
from cpe.data.sources import Replay
from cpe.spaces.oracle import Oracle
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.requests import require_cases
from cpe.studies.engine.rows import IN_ORDER, NO_CASE, UNORDERED, Rows
from cpe.studies.engine.validation import admit, named
from cpe.studies.feedback import CaseLog

_BY_CHANCE = 1e-6
"""A list counts as sorted if values in their own order would be so less often than this."""

_SUMMED = frozenset({"successes", "trials", "count", "mean", "deviation"})


@dataclass(frozen=True, eq=False)
class History:
    """Checked history: single values, and statistics by arm of those that are only summarised."""

    rows: Rows
    summary: Stats | None = None

    @property
    def size(self) -> int:
        """The number of measurements."""
        return self.rows.size + (self.summary.pulls if self.summary else 0)

    @cached_property
    def digest(self) -> str:
        """A name for the values, whatever their order."""
        rows = self.rows
        ties: list[Any] = [] if rows.parts is None else [[part.tobytes() for part in rows.parts]]
        rows = rows.only(np.lexsort((*ties, rows.values, rows.targets)))
        columns = [rows.targets, rows.values + 0.0, rows.flat_parts() + 0.0]
        columns += self.summary.snapshot().values() if self.summary else ()
        return hashlib.sha256(np.concatenate(columns).astype("<f8").tobytes()).hexdigest()


def read_history(engine: Engine, history: Any) -> History:
    """Check all of `history`, or raise an error that names the first fault."""
    if engine.settings.whole:
        return History(_of_decisions(engine, history))
    if engine.settings.lists:
        require_cases(engine)
        return History(unknown_cells(engine, _of_cases(engine, history)))
    return _of_arms(engine, history)


def near_miss(engine: Engine, history: Any) -> tuple[Any, Any] | None:
    """Return a table's arm that the study lacks, and a look-alike that the table lacks."""
    ours = engine.settings.arms
    if not isinstance(history, Replay):
        return None
    theirs = {_words(arm): arm for arm in history.arms if arm not in ours.positions}
    lacking = (arm for arm in ours if arm not in history.arms.positions) if theirs else ()
    return next(((theirs[_words(arm)], arm) for arm in lacking if _words(arm) in theirs), None)


def _words(label: Any) -> tuple[str, ...]:
    return tuple(re.findall(r"(?<!\w)-\d+|\d+|[^\W\d_]+", str(label).casefold()))


def _of_arms(engine: Engine, history: Any) -> History:
    settings = engine.settings
    logs = history if hasattr(history, "items") else getattr(history, "values", None)
    if logs is None or not hasattr(logs, "items"):
        raise InputError(
            "history must be a mapping of arms to lists of values, or a cpe.Replay; "
            f"got {type(history).__name__}"
        )
    if logs is not history:
        # A log may cover more than the space, but one that misses it whole is a mistake.
        logs = {arm: log for arm, log in logs.items() if arm in settings.arms.positions} or logs
    pieces, summary = [], Stats.empty(len(settings.arms))
    for label, log in logs.items():
        arm = settings.arms.position(label)
        if hasattr(log, "index") and hasattr(log, "to_dict") and _SUMMED.intersection(log.index):
            log = log.dropna().to_dict()  # a pandas Series, such as a column of a frame
        if isinstance(log, Mapping):
            summary.counts[arm], summary.sums[arm], summary.squares[arm] = _summed(engine, arm, log)
            continue
        log = listed(label, log)
        rows = admitted(engine, np.full(len(log), arm), np.full(len(log), NO_CASE), log)
        # A table's arms share their cases, so they are not independent as pulls must be.
        if _is_sorted(rows.values) or isinstance(history, Scores):
            rows.cases[:] = UNORDERED
        elif settings.learner.serves_history:
            rows.cases[:] = IN_ORDER
        pieces.append(rows)
    return History(Rows.joined(pieces), summary if summary.pulls else None)


def _summed(engine: Engine, arm: int, given: Mapping[Any, Any]) -> tuple[int, float, float]:
    """Return the count, the sum and the squares of an arm's summary."""
    numbers = {key: as_number(value) for key, value in given.items()}
    label, (low, high) = engine.settings.arms[arm], engine.settings.plain_range(arm)
    if numbers.keys() == {"successes", "trials"}:
        count, total = numbers["trials"], numbers["successes"]
        squares = total * (1 - total / max(count, 1))
        fits = total.is_integer() and 0 <= total <= count and low <= 0 and high >= 1
    elif numbers.keys() == {"count", "mean", "deviation"}:
        count, mean, deviation = numbers["count"], numbers["mean"], numbers["deviation"]
        total, squares = count * mean, max(count - 1, 0) * deviation * deviation
        fits = low <= mean <= high and 0 <= deviation <= high - low
    else:
        raise InputError(
            f"arm {label!r} needs a list of values, or a summary with the keys successes and "
            f"trials, or count, mean and deviation; got {given!r:.120}"
        )
    if not (fits and count.is_integer() and 0 <= count < 2**53):
        raise InputError(
            f"the summary of arm {label!r} needs whole counts, and must fit values from {low:g} "
            f"to {high:g}; got {dict(given)!r}"
        )
    return int(count), total, squares


def _is_sorted(values: Floats) -> bool:
    """Whether all of a list, or a stretch of it, is in an order that chance would hardly give."""
    if len(values) < 2:
        return False
    steps, logs = np.diff(values), np.r_[0, np.log(np.arange(1, len(values) + 1)).cumsum()]
    ties = np.flatnonzero(np.r_[True, steps != 0])
    repeats = logs[np.diff(ties, append=len(values))]
    for turns in steps < 0, steps > 0:
        stretches = np.r_[0, turns.cumsum()]
        orders = logs[np.bincount(stretches)] - np.bincount(stretches[ties], repeats)
        # A stretch could have begun and ended anywhere.
        if orders.max() > math.log(2 * (len(values) ** 2 if turns.any() else 1) / _BY_CHANCE):
            return True
    return False


def _of_cases(engine: Engine, history: Any) -> Rows:
    lists, arms = engine.settings.lists, engine.settings.arms
    assert lists is not None
    logs: list[tuple[int, Any, Any]]
    if isinstance(history, Scores):
        ours = [arm for arm in history.arms if arm in arms.positions] or history.arms
        values = history.values
        logs = [(arms.position(arm), history.cases[arm], values[arm]) for arm in ours]
    else:
        grouped: dict[int, tuple[list[Any], list[Any]]] = {}
        for arm, case, value in _triples(history):
            its_cases, its_values = grouped.setdefault(arms.position(arm), ([], []))
            its_cases.append(case)
            its_values.append(value)
        logs = [(arm, *log) for arm, log in grouped.items()]
    pieces: list[Rows] = []
    found: dict[tuple[int, int], Ints] = {}
    for arm, cases, answers in logs:
        number = int(lists.of_arm[arm])
        if (number, id(cases)) not in found:
            found[number, id(cases)] = lists.positions(number, cases)
        positions = found[number, id(cases)]
        if isinstance(history, Scores) and (positions >= 0).any():
            # A table may cover more than the lists, but one that misses a list is a mistake.
            positions, answers = positions[positions >= 0], answers[positions >= 0]
        for at in np.flatnonzero(positions < 0)[:1].tolist():
            raise InputError(
                f"history has the case {cases[at]!r:.80}, which is not in the list of arm "
                f"{arms[arm]!r}; that begins with {lists.case(arm, 0)!r:.80}"
            )
        pieces.append(admitted(engine, np.full(len(positions), arm), positions, answers))
    return Rows.joined(pieces)


def _triples(history: Any) -> Iterable[tuple[Any, Any, Any]]:
    entries = history.items() if hasattr(history, "items") else history
    for entry in entries if np.iterable(entries) else [entries]:
        if hasattr(history, "items") and isinstance(entry[0], tuple):
            entry = (*entry[0], entry[1])
        if not (isinstance(entry, tuple | list) and len(entry) == 3) or np.iterable(entry[2]):
            raise InputError(
                "with cases, history must be {(arm, case): value}, a list of (arm, case, value), "
                f"or a table from cpe.read_table with case= or wide=True; got {entry!r:.120}"
            )
        yield entry[0], entry[1], entry[2]


def unknown_cells(engine: Engine, rows: Rows) -> Rows:
    """Leave out the cells that the study has, and refuse those that it has with another value."""
    assert isinstance(engine.log, CaseLog)
    known = engine.log.values_of(rows, engine.open_round)
    for at in np.flatnonzero(~np.isnan(known) & (known != rows.values))[:1].tolist():
        raise InputError(
            f"history gives {named(engine, rows.only([at]))[1]} the value {rows.values[at]:g}, and "
            f"it has {known[at]:g} already; a case has one value, so nothing was imported"
        )
    return rows.only(np.isnan(known))


def _of_decisions(engine: Engine, history: Any) -> Rows:
    settings = engine.settings
    if hasattr(history, "items"):
        history = [
            (decision, value)
            for decision, log in history.items()
            for value in (log if isinstance(log, list | tuple | np.ndarray) else [log])
        ]
    members: dict[frozenset[Any], Ints] = {}
    oracle, decisions, answers = Oracle(settings.space), [], []
    for entry in history if np.iterable(history) else [history]:
        if isinstance(entry, Mapping) and settings.feedback == "decision":
            entry = entry.keys(), entry
        if not (isinstance(entry, tuple | list) and len(entry) == 2):
            raise InputError(
                f"with feedback={settings.feedback!r}, history must be a list of (decision, value) "
                f"pairs, such as cpe.data.read_decisions returns; got {entry!r:.120}"
            )
        if isinstance(entry[0], Mapping) and settings.feedback == "total":
            raise InputError(
                f"a decision lists only the arms that it holds; got the mapping {entry[0]!r:.120}"
            )
        if not (isinstance(entry[0], frozenset) and entry[0] in members):
            mask = settings.arms.mask(entry[0])
            entry = settings.arms.labels(mask), entry[1]
            if entry[0] not in members and not oracle.contains(mask):
                raise InputError(
                    f"history has {settings.arms.pick(mask)!r:.200}, which is not a decision of "
                    "the space; leave it out"
                )
            members[entry[0]] = np.flatnonzero(mask)
        decisions.append(members[entry[0]])
        answers.append(entry[1])
    return admitted(engine, engine.number(decisions), np.full(len(answers), NO_CASE), answers)


def admitted(engine: Engine, targets: Ints, cases: Ints, answers: Any) -> Rows:
    """Return values as rows of history, or raise the error for the first that is refused."""
    rows, error, _ = admit(engine, Rows.history(targets, cases, np.empty(len(cases))), answers)
    if error:
        raise error
    return rows
