import sys
from pathlib import Path

import pytest

TABLE = "runs.csv --arms model --case task --space top_k --k 1 --value score,usd"
NOISE = "--noise score=bounded:0:1 --noise usd=bounded:0:3"
NEW = "study new s.cpe runs.csv --arms model --space top_k --k 1"
CHEAP = "--objective score --limit usd=at-most:1.5:0.1"
WORSE = "--objective score --question no-worse:0.1 --candidate {} --baseline {}"


@pytest.fixture(autouse=True)
def runs(run):
    models = {"big": (9, 2, 5), "mid": (6, 1, 3), "tiny": (2, 0.5, 1)}
    rows = [
        f"{model},{task},{int(task % 10 < right)},{usd},{price}\n"
        for model, (right, usd, price) in models.items()
        for task in range(40)
    ]
    Path("runs.csv").write_text("model,task,score,usd,price\n" + "".join(rows))


@pytest.mark.parametrize(
    ("options", "answer", "gate"),
    [
        (CHEAP, ["mid"], 0),
        ("--objective price --minimize --limit score=between:0.5:1", ["mid"], 0),
        ("--objective score --limit usd=at-most:0.1", None, 8),
        ("--objective usd --minimize --question ranking:2", [["tiny"], ["mid"]], 0),
        ("--objective score --question all-good:0.35", [["big"], ["mid"]], 0),
        ("--objective usd --question bottleneck", ["big"], 0),
        (
            "--question front:usd=min,score=max --tolerance score=0.01 --tolerance usd=0.1",
            [["tiny"], ["mid"], ["big"]],
            0,
        ),
        (WORSE.format("big", "mid"), True, 0),
        (WORSE.format("mid", "big"), False, 8),
        (WORSE.format("big", "tiny") + " --budget 6 --delta 0.05", True, 6),
    ],
)
def test_replay_answers_and_gates(run, options, answer, gate):
    line = f"replay {TABLE} {NOISE} {options} --seed 0"
    assert run(f"{line} --json").json["answer"] == answer
    code, out, _ = run(f"{line} --gate")
    assert code == gate
    assert "By the file's means, the answer is right." in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--objective score --limit usd=below:1", "needs METRIC= and at-most:X"),
        ("--objective score --limit usd=at-most:x", "needs METRIC= and at-most:X"),
        ("--objective score --limit at-most:1", "needs METRIC= and at-most:X"),
        ("--objective score --limit ms=at-most:1", "'ms' is not a metric"),
        ("--objective scor", "scor"),
        ("--objective score --question ranking", "--question needs best, ranking:PLACES"),
        ("--objective score --question no-worse --candidate big", "go together"),
        (WORSE.format("huge", "big"), "'huge' is not an arm"),
        ("--objective score --noise estimated", "either once, or once for each metric"),
    ],
)
def test_bad_options(run, options, message):
    code, _, err = run(f"replay {TABLE} {NOISE} {options}")
    assert code == 2
    assert message in err


def test_a_study_is_told_metrics_in_three_ways(run):
    assert run(f"{NEW} {NOISE} {CHEAP}").code == 0
    run("study ask s.cpe -n 2")
    assert "gave no 'usd'; its answer has 'score'" in run("study tell s.cpe 1 score=1").err
    assert "needs a value for each metric" in run("study tell s.cpe 1 one").err
    assert run("""study tell s.cpe 1 score=1,usd=2 2 '{"usd": 1, "score": false}'""").code == 0
    program = ["--", sys.executable, "-S", "-c", """print('{"score": 1, "usd": 0.5, "id": "x"}')"""]
    usd = run("study run s.cpe --pulls 1 --json", *program).json["metrics"]["usd"]
    assert usd["means"] == [["big", 2], ["mid", 1], ["tiny", 0.5]]
    assert run("study status s.cpe --gate").code == 6
    run("study export s.cpe out.csv")
    run(f"{NEW.replace('s.cpe', 't.cpe')} {NOISE} --question front:usd=min,score=max")
    assert run("study import t.cpe out.csv --json").json["metrics"]["usd"]["means"] == usd["means"]
    changed = run("study tolerance t.cpe usd=0.5 score=0.25 --json")
    assert changed.json["tolerance"] == {"usd": 0.5, "score": 0.25}
    assert run("study report t.cpe page.html").code == 0
