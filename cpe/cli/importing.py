"""Reading a table of earlier measurements, in the form that a study's kind of history has."""

from __future__ import annotations

import warnings
from typing import Any

from cpe.cli.loading import files_of, match_labels, read_log, read_options, value_names
from cpe.cli.options import Options
from cpe.cli.values import feedback_of
from cpe.core.errors import DataWarning, InputError
from cpe.core.labels import name_some
from cpe.data.formats.columns import Columns
from cpe.data.formats.headers import ReadOptions
from cpe.data.joint import JointSource
from cpe.data.sources import Replay
from cpe.data.tables import read_decisions
from cpe.studies.feedback.columns import arm_columns, own_column
from cpe.studies.study import Study

_SUMMARY_NEEDS = (
    "a summary needs --counts, one row for each arm, and a study of single arms and one metric"
)


def read_history(study: Study, options: Options) -> tuple[Any, int | None]:
    """Return what `add_history` takes, and the number of arms that it covers, if known.

    The columns are by default those that `export` writes.
    """
    feedback, file = feedback_of(study), files_of(options)
    summary, several = options.counts or options.deviations, len(feedback.metrics) > 1
    if summary and (options.wide or several or not (options.counts and feedback.summable)):
        raise InputError(_SUMMARY_NEEDS)
    if options.wide and several:
        raise InputError("a wide table holds one metric; give a column for each, as in --value a,b")
    shaped = options.arms or options.value or options.case or options.wide or summary
    plain = isinstance(file, str) and not (shaped or any(read_options(options).values()))
    if plain and Columns(file, [], ReadOptions(), rest=True).has_origins:
        return file, None
    if not feedback.reveals_arms:
        totals = _totals(study, options)
        return totals, len(frozenset().union(*(decision for decision, _ in totals)))
    if not (options.wide or options.case):
        options.case = feedback.group_column and [feedback.group_column]
    names = [*feedback.metrics] or ["value"]
    columns = value_names(options.value) or names
    if len(columns) != len(names):
        raise InputError(f"--value needs a column for each of {name_some(names)}, in that order")
    columns = names if sorted(columns) == sorted(names) else columns
    log, *others = (_log(study, options, column) for column in columns)
    ours = log.renamed({arm: arm for arm in log.arms if arm in study.space.arms.positions})
    if left_out := sum(log.counts.values()) - sum(ours.counts.values()):
        message = f"{file}: left out {left_out:,} values of arms that the study lacks"
        warnings.warn(message, DataWarning, stacklevel=1)
    if several:
        return JointSource(dict(zip(names, [log, *others], strict=True))), len(ours.arms)
    if summary:
        return _summaries(study, options, ours), len(ours.arms)
    # The study must see how many other arms there are, since its own may be the best-looking.
    return log if feedback.single_value else feedback.from_table(ours), len(ours.arms)


def _log(study: Study, options: Options, value: str) -> Replay:
    arms = study.space.arms
    log = read_log(files_of(options), options.arms or arm_columns(arms), value, options)
    names = match_labels(log.arms, arms, options.symmetric)
    if not names:
        raise InputError(
            f"{files_of(options)} has the arms {name_some(log.arms)}, but the study has "
            f"{name_some(arms)}; check --arms"
        )
    taken = set(names.values())
    return log.renamed({arm: arm for arm in log.arms if arm not in taken} | names)


def _summaries(study: Study, options: Options, values: Replay) -> dict[Any, dict[str, Any]]:
    if max(values.counts.values()) > 1:
        raise InputError(_SUMMARY_NEEDS)
    counts = _log(study, options, options.counts).means
    if not options.deviations:
        successes = values.means.items()
        return {arm: {"successes": won, "trials": counts.get(arm)} for arm, won in successes}
    deviations = _log(study, options, options.deviations).means
    return {
        arm: {"count": counts.get(arm), "mean": mean, "deviation": deviations.get(arm)}
        for arm, mean in values.means.items()
    }


def _totals(study: Study, options: Options) -> list[tuple[frozenset[Any], float]]:
    arms = study.space.arms
    value, reading = options.value or own_column("value", arms), read_options(options)
    columns = options.arms
    if not (columns or options.value):  # An export, perhaps of a study with other arms.
        table = Columns(files_of(options), [value], ReadOptions(**reading), rest=True)
        names = {*map(str, arms)}
        flags = [at for at in table.rest if at and {*map(str, table.cells(at))} == {"0", "1"}]
        columns = [table.title(at) for at in table.rest if table.title(at) in names or at in flags]
    log = read_decisions(files_of(options), value, columns, **reading)
    named = dict.fromkeys(label for decision, _ in log for label in decision)
    arm_of = {label: arm for arm, label in match_labels(named, arms, options.symmetric).items()}
    if unknown := [label for label in named if label not in arm_of]:
        raise InputError(
            f"{files_of(options)} chooses {name_some(unknown)}, but the study has "
            f"{name_some(arms)}; name the columns by --arms"
        )
    return [(frozenset(map(arm_of.__getitem__, decision)), total) for decision, total in log]
