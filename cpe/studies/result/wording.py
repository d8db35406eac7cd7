"""A result in sentences."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from cpe.core.labels import Decision
from cpe.core.reports import format_cell, format_ends, format_estimate, rounded_up
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.studies.feedback import KINDS
from cpe.studies.result.findings import Findings
from cpe.studies.result.metrics import Total
from cpe.studies.result.runner_up import SEARCH_SECONDS

_WHOLE_ARMS, _WHOLE_LETTERS = 100, 2000
"""An answer is printed whole if it is within either of these."""

_FIRST_ARMS, _SOME_ARMS, _MOST_LINES = 20, 6, 30
_SCOPES = {None: "", "list": " over the listed cases", "population": " over the cases' population"}
_STATES = {
    "certified": "Certified",
    "approximate": "Approximate",
    "budget_spent": "Not certified",
    "running": "Still running",
}
_ALL_EQUAL = (
    "No value has differed yet, so the noise cannot be estimated, and no tolerance will end the "
    "search. A study with cpe.Bounded(low, high) and a tolerance will end."
)
_NO_NARROWER = (
    "More budget would not narrow the interval enough: the cases are used up, too many values are "
    "lost, or the measurements say nothing of the total."
)
_UNCHECKED = "No tolerance can be certified yet, since a check of the data wants more values first."
_IMPORTED = "The guarantee needs history that was not filtered by its values, whole arms included."
_EMPTY = (
    "The answer has no arm, since the space allows that. A matching must have edges if it is "
    "made with largest=True or perfect=True."
)


def rows(result: Findings, with_advice: bool = True) -> list[tuple[str, str]]:
    """Return a heading and a text for each thing that a result has to say."""
    found = [
        *(("Answer", line) for line in sentences(result)),
        ("Best", answer(result)),
        (f"Estimated {worth(result)}", total(result)),
        ("Difference", difference(result)),
        ("Also measured", recorded(result)),
        *(("Limit", text) for text in limits(result)),
        ("Guarantee", guarantee(result)),
        ("Cost", effort(result)),
        (f"{result.statistic.capitalize()}s", means(result)),
        ("Runner-up", runner_up(result)),
        ("In doubt", doubts(result)),
        ("Forecast", forecast(result)),
        *(("Note", note) for note in notes(result)),
        *(("Advice", line) for line in (advice(result) if with_advice else ())),
    ]
    return [row for row in found if row[1]]


def estimate(result: Findings, total: Total) -> str:
    """Return an estimate, with its interval if that says anything."""
    text = "unknown" if total.value is None else format_estimate(total.value, total.interval)
    if result.concerns or total.interval is None or not all(map(math.isfinite, total.interval)):
        return text
    low, high = format_ends(*total.interval)
    return text if low == high else f"{text} ({low} to {high})"


def worth(result: Findings) -> str:
    """Return the word for what a decision is worth."""
    return "total" if result.question.sums else "value"


def columns(result: Findings) -> dict[str, list[Total]]:
    """Return the totals of the answer's decisions: the objective's, and then each metric's."""
    totals = result.totals or {}
    found = {} if result.question.scores() else {result.objective or "total": [*totals.values()]}
    for name, metric in result.metrics.items():
        if name != result.objective:
            found[name + "_" * (name in found)] = [*map(metric.total, totals)]
    return found


def arm_name(result: Findings, arm: Any) -> str:
    """Return a label as the space would write it in a decision."""
    link = {"grid": " → ", "digraph": " → ", "graph": " – "}.get(result.space.drawn_as or "")
    if link is None or not isinstance(arm, tuple) or len(arm) < 2:
        return str(arm)
    return link.join(map(str, arm[:2])) + "".join(f" [{key}]" for key in arm[2:])


def answer(result: Findings, whole: bool = False) -> str:
    """Return the answer. A very long one is cut between two labels, unless it must be `whole`."""
    if not isinstance(result.answer, frozenset):
        return ""
    text = result.space.describe(best := result.answer)
    if whole or len(best) <= _WHOLE_ARMS or len(text) <= _WHOLE_LETTERS:
        return text
    return f"{_names(result, best, _FIRST_ARMS)} ({len(best):,} arms)"


def sentences(result: Findings) -> list[str]:
    """Return the answer as its question words it, unless it is just the best decision."""
    if result.totals is None or isinstance(result.answer, frozenset):
        return []
    table = columns(result) if isinstance(result.answer, tuple) else {}
    places = {decision: at for at, decision in enumerate(result.totals)}

    def name(decision: Decision) -> str:
        cells = (f"{key} {estimate(result, each[places[decision]])}" for key, each in table.items())
        return result.space.describe(decision) + (f": {', '.join(cells)}" if table else "")

    lines = result.question.sentences(result.answer, name)
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return lines[:_MOST_LINES] + more


def difference(result: Findings) -> str:
    """Return the difference behind a verdict."""
    if result.difference is None or result.totals is None:
        return ""
    first, second, *_ = (estimate(result, total) for total in result.totals.values())
    return f"{estimate(result, result.difference)}, which is {first} less {second}"


def recorded(result: Findings) -> str:
    """Return the best decision's totals of the metrics that no other line has."""
    if not isinstance(result.answer, frozenset):
        return ""
    return ", ".join(
        f"{name} {estimate(result, Total(metric.value, metric.interval))}"
        for name, metric in result.metrics.items()
        if name != result.objective and not metric.limit
    )


def total(result: Findings) -> str:
    """Return the estimated total, with its interval."""
    if not isinstance(result.answer, frozenset):
        return ""
    if result.value is None:
        return f"unknown, since {KINDS[result.feedback].no_total}"
    text = format_estimate(result.value, result.interval)
    text += " of capped values" if result.capped_share else ""
    if result.concerns or result.interval is None or not all(map(math.isfinite, result.interval)):
        return text
    low, high = format_ends(*result.interval)
    true = f"{'their' if result.capped_share else 'the'} true {worth(result)}"
    return f"{text} (exact)" if low == high else f"{text} ({true} is {low} to {high})"


def guarantee(result: Findings) -> str:
    """Return what is promised of the answer."""
    if result.totals is None:
        return f"No answer yet: {KINDS[result.feedback].no_answer}."
    if result.concerns:
        state = "Still running, and in question" if result.status == "running" else "In question"
        return (
            f"{state}: the data contradict an assumption ({', '.join(result.concerns)}), "
            "so this answer is only a guess."
        )
    expected = " expected" if result.scope == "list" and result.repeatable is False else ""
    extreme = "lowest" if result.minimize else "highest"
    target = f"the {extreme}{expected} total{_SCOPES[result.scope]}"
    if result.best is not None and result.space.price_totals(result.best):
        target += " within the limits"
    state, within = _STATES[result.status], result.tolerance
    if (result.status, result.goal) == ("budget_spent", "budget"):
        state = "Budget spent"
    if _lacks_precision(result):
        state = f"{'Still running' if result.status == 'running' else 'Stopped'} short of "
        state += f"±{result.precision:g}, but the choice is settled"
    elif not result.reached_tolerance:
        if result.gap_bound is None:
            return f"{state}: there is no guarantee without a noise model."
        if math.isinf(result.gap_bound) and not result.plain:
            return f"{state}: this is the likeliest answer, and it is not proven."
        if math.isinf(result.gap_bound):
            return f"{state}: there is no bound yet on the distance from {target}."
        within = rounded_up(result.gap_bound, 3)
    if not result.plain:
        scope = " in expectation" * bool(expected) + _SCOPES[result.scope]
        return f"{state}. {_promise(result, within)} That holds{scope} {_chance(result)}."
    return f"{state}: {f'within {within:g} of ' if within else ''}{target}, {_chance(result)}."


def limits(result: Findings) -> list[str]:
    """Return each limit on a metric or on the space's prices, beside the answer's total of it."""
    found, alone = [], isinstance(result.answer, frozenset)
    for name, metric in result.metrics.items():
        if metric.limit:
            own = estimate(result, Total(metric.value, metric.interval))
            found.append(f"{name} {metric.limit}" + f"; the answer's is {own}" * alone + ".")
    for limit in result.space.price_totals(result.answer) if alone else []:
        ends = {"at least": limit.at_least, "at most": limit.at_most}
        allowed = " and ".join(f"{side} {end:,}" for side, end in ends.items() if end is not None)
        part = "" if limit.part is None else f" in part {limit.part}"
        found.append(f"a price of {allowed}{part}; the answer's is {limit.total:,}.")
    return found


def notes(result: Findings) -> list[str]:
    """Return the result's notes, and those for history and for an answer that chooses nothing."""
    trusts_history = bool(result.imported) and result.gap_bound is not None
    applies = {_IMPORTED: trusts_history, _EMPTY: result.answer == frozenset()}
    return [*result.notes, *filter(applies.get, applies)]


def effort(result: Findings) -> str:
    """Return what the result cost."""
    if result.imported and not result.pulls:
        return f"From {_some(result.imported, 'imported value')}."
    cost = "" if result.spent == result.pulls else f" costing {format_cell(float(result.spent))}"
    rounds = f" in {_some(result.rounds, 'round')} of {result.algorithm}" if result.rounds else ""
    share = ""
    if result.table_share and result.table_share > 1:
        share = f", for a table of {result.table_size:,} cells"
    elif result.table_share:
        share = f", {100 * result.table_share:.3g}% of the table's {result.table_size:,} cells"
    imported = f", and {_some(result.imported, 'imported value')}" if result.imported else ""
    return f"From {_some(result.pulls, 'pull')}{cost}{rounds}{share}{imported}."


def means(result: Findings) -> str:
    """Return the means and intervals of a short answer's arms, unless the total says it all."""
    arms, ends = _in_order(result, result.best or ()), result.intervals
    if result.concerns or ends is None or not (result.plain and 1 < len(arms) <= _SOME_ARMS):
        return ""
    if not all(math.isfinite(sum(ends[arm]) + result.means[arm]) for arm in arms):
        return ""
    texts = (estimate(result, Total(result.means[arm], ends[arm])) for arm in arms)
    return ", ".join(f"{arm_name(result, a)} is {t}" for a, t in zip(arms, texts, strict=True))


def runner_up(result: Findings, whole: bool = False) -> str:
    """Return what the runner-up swaps, and by how much it trails."""
    rival = result.runner_up
    if rival is None:
        return ""
    most = len(result.counts) if whole else _SOME_ARMS
    added, removed = (_names(result, arms, most) for arms in (rival.added, rival.removed))
    swap = f"{added} in place of {removed}" if added else f"without {removed}"
    swap = swap if removed else f"with {added} as well"
    ends = None if result.concerns else rival.interval
    side, size = "behind", format_estimate(abs(rival.gap), ends)
    if rival.gap < 0:
        side, ends = "ahead", ends and (-ends[1], -ends[0])
    behind = f"{side} by an estimated {size}"
    if ends and 0 < ends[1] - ends[0] < math.inf:
        behind += " ({} to {})".format(*format_ends(*ends))
    if rival.gap < 0 and result.reached_tolerance:
        behind += ". Either would probably do, but the guarantee covers only the answer"
    search = "" if rival.exact else " (the nearest that a short search found)"
    return f"{swap}; {behind if rival.gap else 'level by the estimates'}{search}."


def doubts(result: Findings) -> str:
    """Return the arms that a search has not decided yet, unless they take long to find."""
    spent = (result.status, result.goal) == ("budget_spent", "budget")
    if spent or result.reached_tolerance or result.totals is None:
        return ""
    try:
        with Deadline(SEARCH_SECONDS).in_force():
            arms = result.in_doubt
    except OutOfTimeError:
        return ""
    if not arms:
        return ""
    return (
        f"{len(arms):,} of {_some(len(result.counts), 'arm')}: {_names(result, arms, _SOME_ARMS)}."
    )


def forecast(result: Findings) -> str:
    """Return how much more the search may take."""
    if result.status == "running" and result.goal == "budget" and result.budget is not None:
        return f"{format_cell(max(result.budget - result.spent, 0))} of the budget is left."
    if result.concerns or not result.forecast:
        return ""
    low, high = result.forecast_range or (result.forecast, result.forecast)
    likely = "" if low == high else f", probably {low:,} to {high:,}"
    return f"It may take about {_some(result.forecast, 'more pull')}{likely}."


def advice(result: Findings) -> list[str]:
    """Return how to go on from Python, if a search has stopped without a certificate."""
    if result.status != "budget_spent" or result.goal == "budget" or result.study is None:
        return []
    found = ["To go on, call result.study.run(measure)."]
    if result.exhausted:
        cause = "" if result.lost else ": there is nothing left to measure"
        found = [f"More budget would not help{cause}."]
    elif result.advised_budget is not None:
        step = f"result.study.raise_budget({result.advised_budget:.15g})"
        found = [f"To go on, call {step}, then result.study.run(measure)."]
    if _lacks_precision(result):
        return [_NO_NARROWER] if result.exhausted else found
    if "noise" in result.approximations and result.gap_bound == math.inf and _all_equal(result):
        return [*found, _ALL_EQUAL]
    if result._unchecked and not result.exhausted:
        return [*found, _UNCHECKED]
    kind = "a larger tolerance" if result.tolerance else "a tolerance"
    if not (result.exhausted and result.lost):
        found.append(f"If the best decisions tie, or nearly, only {kind} will end the search.")
        if any(metric.limit for metric in result.metrics.values()):
            found[-1] += " If a total lies on a limit, or nearly, only a slack will."
    acceptable = not (result._unchecked or _too_wide(result))
    if acceptable and result.gap_bound and result.gap_bound < math.inf:
        step = f"result.study.set_tolerance({rounded_up(result.gap_bound, 2):g})"
        found[-1] += f" To accept this answer, call {step}."
    return found


def _promise(result: Findings, tolerance: Any) -> str:
    """Return what holds of the answer, with that tolerance, in one or two sentences."""
    if not result.totals and result.answer in (None, ()):
        return "Every decision misses a limit."
    slacks = [metric.limit.slack for metric in result.metrics.values() if metric.limit]
    met = "The limits are met" + ", to within their slack" * any(slacks)
    return f"{met}. " * bool(slacks) + result.question.promise(tolerance)


def _lacks_precision(result: Findings) -> bool:
    """Whether the answer is within the tolerance, and only its total is not known well enough."""
    if result.gap_bound is None or result.reached_tolerance or not _too_wide(result):
        return False
    return isinstance(result.tolerance, float) and result.gap_bound <= result.tolerance


def _too_wide(result: Findings) -> bool:
    """Whether the total's interval falls short of a `precision` that was asked for."""
    low, high = result.interval or (-math.inf, math.inf)
    return result.precision is not None and high - low > 2 * result.precision


def _all_equal(result: Findings) -> bool:
    return len({mean for mean in result.means.values() if not math.isnan(mean)}) == 1


def _chance(result: Findings) -> str:
    delta = result.delta
    chance = f"{1 - delta:.10g}" if delta >= 1e-6 else f"1 - {delta:.3g}"
    if not result.approximate:
        return f"with probability at least {chance}"
    causes = {
        "noise": "the noise was estimated",
        "learner": f"the stopping rule of {result.algorithm} is not proven",
    }
    cause = ", and ".join(causes[each] for each in result.approximations)
    return f"with probability about {chance} ({cause})"


def _in_order(result: Findings, arms: Collection[Any]) -> list[Any]:
    return result.counts.arms.pick(result.counts.arms.mask(arms))


def _names(result: Findings, arms: Decision, most: int) -> str:
    shown = ", ".join(arm_name(result, arm) for arm in _in_order(result, arms)[:most])
    return shown if len(arms) <= most else f"{shown} and {len(arms) - most:,} more"


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
