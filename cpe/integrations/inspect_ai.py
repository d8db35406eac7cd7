"""Choose among models or solvers on a task of inspect_ai, or read its logs."""

from __future__ import annotations

import copy
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cpe
from cpe.core.extras import require

METRICS = ("score", "tokens", "seconds", "usd")
"""What is known of each sample. `usd` needs inspect_ai to know the model's prices."""

_WORDS = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
_TAG = "cpe_part"


def explore(
    task: Any,
    models: Any = None,
    *,
    solvers: Mapping[Any, Any] | None = None,
    scorer: str | None = None,
    batch_size: int = 256,
    eval_args: Mapping[str, Any] | None = None,
    **settings: Any,
) -> cpe.Result:
    """Run a task's samples on several models or solvers, until the question is answered.

    A sample that ends in an error is a lost value, which `failures=` deals with.

    Args:
        task: A `Task`, or a function that returns one. Its samples are the cases.
        models: A list of models or their names, or a dict of them by name. The default is the
            task's own model.
        solvers: A dict of solvers by name. With `models` too, an arm is a `(model, solver)` pair.
        scorer: Which score to use if there are several: a scorer's name, or `"name.key"`.
        batch_size: The most samples to run in one call of `inspect_ai.eval`.
        eval_args: More arguments of that call, such as `log_dir` or `max_connections`.
        **settings: Those of `cpe.Study`, such as `question`, `tolerance` or `path`. The default
            `noise` is `cpe.Bounded(0, 1)`. A dict of noise models may name any of `METRICS`.
    """
    task = task() if callable(task) else task
    arms = _arms(models, solvers)
    samples = _samples(task)
    noise = settings.setdefault("noise", cpe.Bounded(0, 1))
    wanted = list(noise) if isinstance(noise, Mapping) else "score"
    _check_metrics(wanted)

    def measure(requests: list[cpe.Request]) -> list[Any]:
        found = _evaluate(task, arms, samples, requests, eval_args or {})
        return [_chosen(_metrics(sample, scorer), wanted) for sample in found]

    settings.setdefault("cases", list(samples))
    study = cpe.Study(list(arms), **settings)
    return study.run(cpe.batched(measure, size=batch_size))


def read_logs(
    paths: Any, *, arms: Any = None, value: Any = "score", scorer: str | None = None, **options: Any
) -> Any:
    """Read `.eval` or JSON logs as a table of scores, whose cases are the samples.

    Epochs are several values of one case, and a sample with an error is a lost value. A sample that
    a retry copied into a second log counts once.

    Args:
        paths: A log, a folder of logs, or a list of these.
        arms: Which of `model`, `solver` and `file` name an arm. The default is `model`, `solver`
            or both, as they differ between the logs. A solver's name includes its settings.
        value: One of `METRICS`, or a list of them.
        scorer: As in `explore`.
        **options: Those of `cpe.read_table`, such as `by="task"` or `where={"epoch": 1}`.
    """
    import pandas

    _check_metrics(value)
    rows = {key: row for path in _log_files(paths) for key, row in _rows(path, scorer)}
    if not rows:
        raise cpe.InputError(f"there is no log of inspect_ai with samples in {paths!r}")
    frame = pandas.DataFrame(rows.values())
    if arms is None:
        arms = [name for name in ("model", "solver") if frame[name].nunique() > 1] or "model"
    case = ["task", "id"] if frame["task"].nunique() > 1 else "id"
    return cpe.read_table(frame, arms=arms, value=value, case=case, **options)


def _arms(models: Any, solvers: Mapping[Any, Any] | None) -> dict[Any, dict[str, Any]]:
    """Return what each arm changes about the task."""
    if isinstance(models, str) or not (models or solvers):
        raise cpe.InputError(f"give a list of models, a dict of solvers, or both; got {models!r}")
    if models and not isinstance(models, Mapping):
        names = Counter(str(model) for model in models)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise cpe.InputError(f"several models are named {repeated[0]}; give a dict by name")
        models = dict(zip(names, models, strict=True))
    if not solvers:
        return {name: {"model": model} for name, model in models.items()}
    if not models:
        return {name: {"solver": solver} for name, solver in solvers.items()}
    return {
        (model, solver): {"model": models[model], "solver": solvers[solver]}
        for model in models
        for solver in solvers
    }


def _samples(task: Any) -> dict[Any, Any]:
    """Return the samples by id. One without an id gets its number from 1, as in inspect_ai."""
    samples = {}
    for number, sample in enumerate(task.dataset, 1):
        name = number if sample.id is None else sample.id
        if name in samples:
            raise cpe.InputError(f"two samples of the task have the id {name!r}")
        samples[name] = sample.model_copy(update={"id": name})
    return samples


def _evaluate(
    task: Any,
    arms: Mapping[Any, Any],
    samples: Mapping[Any, Any],
    requests: list[cpe.Request],
    eval_args: Mapping[str, Any],
) -> list[Any]:
    """Run all requests in one call of `eval`, and return each one's sample, or None."""
    inspect = require("inspect_ai", "inspect_ai")
    # A task holds a sample once, so the repeats of an arm's case go in further tasks.
    parts: dict[tuple[Any, int], dict[Any, int]] = defaultdict(dict)
    repeats: Counter[Any] = Counter()
    for at, request in enumerate(requests):
        repeats[request.arm, request.case] += 1
        parts[request.arm, repeats[request.arm, request.case]][request.case] = at
    places = list(parts.values())
    tasks = [
        inspect.task_with(
            copy.copy(task),
            dataset=[samples[case] for case in cases],
            metadata={**(task.metadata or {}), _TAG: number},
            **arms[arm],
        )
        for number, ((arm, _), cases) in enumerate(parts.items())
    ]
    options = {"display": "none", "max_tasks": len(arms), **eval_args}
    found: list[Any] = [None] * len(requests)
    for log in inspect.eval(tasks, epochs=1, fail_on_error=False, **options):
        if log.status == "cancelled":
            raise KeyboardInterrupt
        for sample in inspect.log.read_eval_log_sample_summaries(log.location):
            found[places[log.eval.metadata[_TAG]][sample.id]] = sample
    return found


def _log_files(paths: Any) -> Iterator[str]:
    logs = require("inspect_ai.log", "inspect_ai")
    for path in map(str, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if Path(path).is_dir():
            yield from (info.name for info in logs.list_eval_logs(path, descending=False))
        else:
            yield path


def _rows(path: str, scorer: str | None) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each sample of a log, with a key that is the same in every log that holds it."""
    logs = require("inspect_ai.log", "inspect_ai")
    try:
        log = logs.read_eval_log(path, header_only=True)
        samples = logs.read_eval_log_sample_summaries(path)
    except Exception as error:
        raise cpe.InputError(f"{path} cannot be read as a log of inspect_ai: {error}") from error
    steps = [_called(step.solver, step.params_passed) for step in log.plan.steps]
    shared = {
        "file": Path(path).stem,
        "task": log.eval.task,
        "model": _called(log.eval.model, _sampling(log.eval.model_generate_config)),
        "solver": ", ".join(steps),
    }
    for sample in samples:
        row = {**shared, "id": sample.id, "epoch": sample.epoch, **_metrics(sample, scorer)}
        yield sample.uuid or (log.eval.eval_id, sample.id, sample.epoch), row


def _sampling(config: Any) -> dict[str, Any]:
    """Return the settings of a model that make it another arm."""
    names = {"temperature", "top_p", "max_tokens", "reasoning_effort", "reasoning_tokens"}
    return dict(config.model_dump(include=names, exclude_none=True))


def _called(name: str, arguments: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    return f"{name}({listed})" if listed else name


def _metrics(sample: Any, scorer: str | None) -> dict[str, float]:
    """Return a sample's `METRICS`, with NaN for those that are not known."""
    if sample is None or sample.error or not sample.scores:
        return dict.fromkeys(METRICS, math.nan)
    usage = list(sample.model_usage.values())
    prices = [each.total_cost for each in usage]
    return {
        "score": _score(sample.scores, scorer),
        "tokens": sum(each.total_tokens for each in usage),
        "seconds": math.nan if sample.total_time is None else sample.total_time,
        "usd": math.nan if None in prices else sum(prices),
    }


def _score(scores: Mapping[str, Any], scorer: str | None) -> float:
    values: dict[str, Any] = {}
    for name, score in scores.items():
        if isinstance(score.value, Mapping):
            values |= {f"{name}.{key}": value for key, value in score.value.items()}
        else:
            values[name] = score.value
    if scorer not in values and (scorer is not None or len(values) > 1):
        raise cpe.InputError(f"scorer= must name one of {cpe.name_some(list(values))}")
    value = values[scorer or next(iter(values))]
    try:
        return math.nan if value is None else float(_WORDS.get(str(value).lower(), value))
    except (TypeError, ValueError):
        raise cpe.InputError(f"a score must be a number, C, P, I or N; got {value!r}") from None


def _check_metrics(names: str | Iterable[str]) -> None:
    for name in [names] if isinstance(names, str) else names:
        if name not in METRICS:
            raise cpe.InputError(f"a sample's metrics are {', '.join(METRICS)}; got {name!r}")


def _chosen(metrics: dict[str, float], wanted: str | list[str]) -> Any:
    """Return what a study is told of a sample, or None if it is lost."""
    if math.isnan(metrics["score"]):
        return None
    return metrics[wanted] if isinstance(wanted, str) else {name: metrics[name] for name in wanted}
