"""Real tasks and logs of inspect_ai, on its mock provider."""

import math

import pytest

import cpe
from cpe.integrations import inspect_ai as bridge

inspect = pytest.importorskip("inspect_ai")

from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402
from inspect_ai.scorer import includes, match  # noqa: E402
from inspect_ai.solver import generate, prompt_template  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")


def model(name, knows, tokens=10, breaks=()):
    """Return a model that repeats the numbers that it knows, and raises on some."""

    def answer(messages, *_):
        number = int(messages[-1].text.split()[-1])
        if number in breaks:
            raise RuntimeError("no answer")
        output = ModelOutput.from_content(name, str(number) if knows(number) else "no idea")
        output.usage = ModelUsage(input_tokens=1, output_tokens=tokens - 1, total_tokens=tokens)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=answer)


def task(size, scorer=None):
    samples = [Sample(input=f"Say {n}", target=str(n)) for n in range(size)]
    return inspect.Task(dataset=samples, scorer=scorer or match(), name="repeat")


def logged(folder, task, models, **options):
    options |= {"log_dir": str(folder), "display": "none", "fail_on_error": False}
    return inspect.eval(task, models, **options)


def test_it_finds_the_best_model_in_few_calls(tmp_path, monkeypatch):
    calls, real = [], inspect.eval
    monkeypatch.setattr(inspect, "eval", lambda *a, **k: calls.append(1) or real(*a, **k))
    given = task(12)
    models = [model("weak", lambda n: n % 4 == 0), model("strong", lambda n: n > 0)]
    result = bridge.explore(given, models, eval_args={"log_dir": str(tmp_path)}, seed=0)
    assert (result.status, result.best) == ("certified", {"mockllm/strong"})
    assert len(calls) <= 5
    assert [sample.id for sample in given.dataset] == [None] * 12
    assert set(bridge.read_logs(tmp_path).arms) == {"mockllm/weak", "mockllm/strong"}


def test_solvers_and_tokens_under_a_limit(tmp_path):
    models = {"big": model("big", lambda n: True, 90), "small": model("small", lambda n: n % 3)}
    solvers = {"plain": generate(), "confused": [prompt_template("{prompt} 99"), generate()]}
    result = bridge.explore(
        task(4),
        models,
        solvers=solvers,
        noise={"score": cpe.Bounded(0, 1), "tokens": cpe.Bounded(0, 100)},
        objective="score",
        limits={"tokens": cpe.Limit(at_most=50)},
        eval_args={"log_dir": str(tmp_path)},
        seed=0,
    )
    assert (result.best, result.metrics["tokens"].value) == ({("small", "plain")}, 10)


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_logs_keep_epochs_errors_and_tokens(tmp_path, log_format):
    models = [model("a", lambda n: n < 2, 7), model("b", lambda n: True, breaks={1})]
    logs = logged(tmp_path, task(3), models, epochs=2, log_format=log_format)
    table = bridge.read_logs([tmp_path, logs[0].location])  # The first log is named twice.
    assert table.rows("mockllm/a")[1].tolist() == [1, 1, 1, 1, 0, 0]
    assert math.isnan(table("mockllm/b", 2))
    both = bridge.read_logs(tmp_path, value=["tokens", "seconds"])
    assert both.means["mockllm/a"]["tokens"] == 7 and both.means["mockllm/a"]["seconds"] > 0


def test_what_is_ambiguous_or_no_log_is_named(tmp_path):
    with pytest.raises(cpe.InputError, match="no log of inspect_ai"):
        bridge.read_logs(tmp_path)
    logged(tmp_path, task(2, [match(), includes()]), model("a", lambda n: n))
    with pytest.raises(cpe.InputError, match="scorer= must name one of 'match', 'includes'"):
        bridge.read_logs(tmp_path)
    assert bridge.read_logs(tmp_path, scorer="match").means["mockllm/a"] == 0.5
    with pytest.raises(cpe.InputError, match="metrics are score, tokens"):
        bridge.read_logs(tmp_path, value="accuracy")
    (tmp_path / "torn.eval").write_bytes(b"PK")
    with pytest.raises(cpe.InputError, match=r"torn\.eval cannot be read"):
        bridge.read_logs(tmp_path / "torn.eval")
    with pytest.raises(cpe.InputError, match="give a dict by name"):
        bridge.explore(task(2), ["mockllm/a", "mockllm/a"])
