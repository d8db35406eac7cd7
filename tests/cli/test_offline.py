import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import cpe
from cpe.cli import demo

TREE = "links.csv --space spanning_tree --value km --minimize"
STEPS = ["new", "ask", "tell", "status", "run", "budget", "import", "export"]
COMMANDS = ["demo", "spaces", "complexity", "replay", *(f"study {step}" for step in STEPS)]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_json(run, command):
    code, out, _ = run(f"{command} --help")
    assert code == 0 and f"example:\n  cpe {command}" in out and "--json" in out


def test_no_command_shows_the_exit_codes(run):
    code, _, err = run("")
    assert code == 2 and "exit codes" in err
    assert run("--version").out.startswith("cpe 0.")


def test_spaces_lists_arguments(run):
    assert "top_k(arms, k" in run("spaces").out
    assert [entry["name"] for entry in run("spaces --json").json] == cpe.available_spaces()


def test_a_model_file_brings_its_space_its_means_and_its_direction(run):
    pytest.importorskip("ortools")
    rows = "obj: a + 2 b + 6 c", "Subject To", "one: a + b + c = 1", "Binaries", "a b c", "End"
    Path("plan.lp").write_text("\n".join(["Minimize", *rows, ""]))
    space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
    report = cpe.complexity(space, {"a": 1, "b": 2, "c": 6}, minimize=True)
    assert run("complexity plan.lp --json").json["total"] == pytest.approx(report.total)
    assert "of 3 arms" in run("study new plan.cpe plan.lp --noise gaussian:1 --minimize").out
    assert "is a model" in run("complexity plan.lp --space top_k").err
    assert "--space is required" in run("complexity links.csv --value km").err
    assert "--value or --wide" in run("complexity links.csv --space spanning_tree").err


def test_json_is_that_of_the_python_objects(run):
    log = cpe.read_table("links.csv", ["source", "target"], "km")
    space = cpe.make_space("spanning_tree", edges=log.arms)
    report = cpe.complexity(space, log.means, minimize=True)
    assert run(f"complexity {TREE} --json").json == json.loads(report.to_json())
    assert "width = 2" in run(f"complexity {TREE}").out
    result = cpe.explore(
        space,
        cpe.Simulator.gaussian(log.means, 1),
        noise=cpe.Gaussian(1),
        minimize=True,
        costs=[1, 1, 5],
        seed=3,
    )
    told = run(f"replay {TREE} --simulate 1 --noise gaussian:1 --costs price --seed 3 --json")
    assert told.json == json.loads(result.to_json())


@pytest.mark.parametrize(
    "options, best",
    [
        ("--space spanning_tree --minimize", [["a", "b"], ["b", "c"]]),
        ("--space matching", [["a", "c"]]),
        ("--space path --source c --target a --minimize", [["a", "b"], ["b", "c"]]),
        ("--space path --source b --target c --directed", [["b", "c"]]),
        ("--space assignment", [["a", "b"], ["b", "c"]]),
        ("--space assignment --capacity 2", [["a", "c"], ["b", "c"]]),
        ("--space multi_bandit", [["a", "c"], ["b", "c"]]),
        ("--space top_k --k 1 --arms target --set backend=ortools", ["c"]),
        ("--space enumerated --arms price --set 'decisions=[[1], [5]]'", [5]),
    ],
)
def test_a_file_becomes_any_space(run, options, best):
    assert run(f"replay links.csv --value km --budget 40 --json {options}").json["best"] == best


def test_a_plugin_gets_its_arguments_by_arm(run, monkeypatch):
    def affordable(things, prices, most):
        return cpe.make_space("enumerated", decisions=[[x] for x in things if prices[x] <= most])

    class Plugin:
        @cpe.hookimpl
        def cpe_spaces(self):
            return {"affordable": affordable}

    fresh = cpe.spaces.registry.Registry()
    fresh.discover()
    monkeypatch.setattr(cpe.spaces.registry, "registry", lambda: fresh)
    cpe.register(Plugin())
    line = "replay links.csv --value km --budget 9 --space affordable --per-arm prices=price"
    assert run(f"{line} --set most=2 --json").json["best"] == [["b", "c"]]
    assert run(f"{line} --set most=two").code == 2


def test_a_graph_file_keeps_its_direction_nodes_and_numbers(run):
    links = [{"source": u, "target": v, "w": w} for u, v, w in [(0, 1, 5), (1, 0, 1)]]
    graph = {"directed": True, "nodes": [{"id": id} for id in range(3)], "links": links}
    Path("g.json").write_text(json.dumps(graph))
    line = "replay g.json --value w --budget 9 --minimize --json --space"
    assert run(f"{line} path --source 0 --target 1").json["best"] == [[0, 1]]
    Path("g.json").write_text(json.dumps(graph | {"directed": False}))
    assert "2" in run(f"{line} spanning_tree").err


def test_skipped_values_are_reported_beside_clean_json(run):
    Path("links.csv").write_text(Path("links.csv").read_text() + "a,b,,1\n")
    outcome = run(f"complexity {TREE} --json")
    assert outcome.json["exact"] and outcome.err.startswith("cpe: warning: links.csv, line 5")


def test_plot_writes_a_picture(run):
    assert run(f"replay {TREE} --noise bounded:0:3 --plot run.svg").code == 0
    assert "<svg" in Path("run.svg").read_text()


@pytest.mark.parametrize(
    "line, code, words",
    [
        ("complexity none.csv --space top_k --value km", 2, "none.csv cannot be read"),
        (f"complexity {TREE} --space spanning", 2, "did you mean"),
        (f"complexity {TREE} --value ms", 2, "no column 'ms'"),
        (f"complexity {TREE} --arms ''", 2, "--arms"),
        (f"complexity {TREE} --space top_k", 2, "'k'"),
        (f"complexity {TREE} --space enumerated", 2, "--set decisions="),
        (f"complexity {TREE} --set edges=[", 2, "not valid JSON"),
        (f"complexity {TREE} --time-limit -1", 2, "time_limit"),
        (f"complexity {TREE} --plot a.doc", 2, ".png"),
        (f"complexity {TREE} --plot none/a.svg", 4, "none/a.svg"),
        (f"replay {TREE}", 2, "needs --noise"),
        (f"replay {TREE} --noise bounded:1", 2, "bounded:LOW:HIGH"),
        (f"replay {TREE} --noise gaussian:-1", 2, "sigma"),
        (f"replay {TREE} --noise estimated --delta 95", 2, "delta"),
        (f"replay {TREE} --noise bounded:0:1", 5, "arm"),
        ("study status links.csv", 4, "links.csv"),
        ("study status none.cpe", 4, "cpe study new"),
        ("study run a.cpe echo 1", 2, "see cpe study run --help"),
        ("study", 2, "STEP"),
    ],
)
def test_bad_input_gets_one_line_and_its_code(run, line, code, words):
    outcome = run(line)
    assert outcome.code == code
    assert outcome.err.startswith("cpe: error: ") and outcome.err.count("\n") == 1
    assert words in outcome.err


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [sys.executable, "-m", "cpe", "spaces"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_demo_shows_the_true_optima_with_no_extra(run, monkeypatch):
    for module in ("networkx", "openpyxl", "matplotlib", "matplotlib.figure", "joblib", "dask"):
        monkeypatch.setitem(sys.modules, module, None)
    loose = [replace(one, tolerance=500 * one.tolerance) for one in demo.examples()]
    monkeypatch.setattr(demo, "examples", lambda: loose)
    code, out, _ = run("demo")
    out = " ".join(out.split())
    assert code == 0 and out.count("certified") == 6
    for words in (
        "3.327 at best",
        "21,834 km at best",
        "simulated",
        "CC BY 4.0",
        "CC0",
        "clucb",
        "of the table's",
    ):
        assert words in out
    for example in run("demo --json").json:
        assert [one["algorithm"] for one in example["results"]] == ["verify", "gabillon", "clucb"]
    assert "plot extra" in run(f"complexity {TREE} --plot a.png").err


@pytest.mark.parametrize(
    "text, options",
    [
        ("id,a,b\nq1,1,0\nq2,1,\nq3,0,0\n", "--wide --case id"),
        ("id,topic,a,b,c\nq1,x,1,0,1\nq2,x,1,,1\nq3,x,0,0,1\n", "--wide --arms a,b --by topic"),
        ("id,m,v\nq1,a,1\nq2,a,1\nq3,a,0\nq1,b,0\nq3,b,0\n", "--arms m --value v --case id"),
    ],
)
def test_tables_of_scores_are_read(run, text, options):
    Path("scores.csv").write_text(text)
    outcome = run(f"complexity scores.csv --space top_k --k 1 {options}")
    assert (outcome.code, outcome.err) == (0, "")
    assert "Read 5 values of 2 arms." in outcome.out


def test_a_capped_replay_is_judged_by_the_capped_means(run):
    Path("log.csv").write_text("arm,v\na,1\na,1\na,1\na,1000\nb,50\nb,50\n")
    options = "--arms arm --value v --noise bounded:0:100:clip --seed 0"
    outcome = run(f"replay log.csv --space top_k --k 1 {options}")
    assert "the answer totals 50 and the best decision 50." in outcome.out


def test_replay_takes_gaps_for_unknown_values(run):
    rows = [f"{case},{int(case < 30)},{'' if case >= 20 else 1}" for case in range(40)]
    Path("scores.csv").write_text("\n".join(["question,good,shirks", *rows]))
    line = "replay scores.csv --wide --case question --space top_k --k 1 --noise bounded:0:1 --json"
    assert run(line).json["status"] == "budget_spent"
    assert run(f"{line} --failures worst").json["best"] == ["good"]
    assert run(f"{line} --failures unrelated").json["best"] == ["shirks"]
