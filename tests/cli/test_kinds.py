"""Cases, whole decisions, the objective, further spaces and steering, from the command line."""

import time
from pathlib import Path

import pytest

import cpe
from cpe.cli import program as programs
from tests.cli.test_study import NEW, posix, program, values

TREE = "links.csv --space spanning_tree --minimize"


@pytest.fixture
def scores(run):
    rows = [f"q{at},{'xy'[at % 2]},{at % 2},{int(at % 4 != 1)}" for at in range(40)]
    Path("scores.csv").write_text("\n".join(["id,topic,a,b", *rows]))


def test_a_replay_of_scores_uses_each_cell_once_at_most(run, scores):
    Path("arms.csv").write_text("arm1,arm2,price\nx,a,0\nx,b,-2\ny,a,0\ny,b,0\n")
    line = "replay scores.csv --wide --case id --by topic --space multi_bandit --noise bounded:0:1"
    result = run(f"{line} --seed 0 --json").json
    assert (result["best"], result["scope"]) == ([["x", "b"], ["y", "a"]], "list")
    assert result["pulls"] <= 80
    priced = run(f"{line} --offsets price --arm-table arms.csv --seed 0 --json").json
    assert priced["best"] == [["x", "a"], ["y", "a"]]


@posix
def test_the_case_is_one_more_argument_and_an_export_imports(run, scores):
    new = "scores.csv --wide --by topic --space multi_bandit --noise bounded:0:1 --seed 0"
    for name in ("s.cpe", "t.cpe"):
        cases = "--cases scores.csv --case-column id --case-group topic"
        assert run(f"study new {name} {new} {cases}").code == 0
    probe = program('grep -q "^$3,$1," scores.csv && test $2 = a && echo 1 || echo 0')
    first = run("study run s.cpe --json", *probe).json
    assert (first["best"], first["value"]) == ([["x", "a"], ["y", "a"]], 2)
    run("study export s.cpe all.csv")
    second = run("study import t.cpe all.csv --json").json
    assert (second["imported"], second["means"]) == (first["pulls"], first["means"])


def test_ask_prints_the_case(run):
    run(f"{NEW} --cases seeds")
    assert run("study ask s.cpe").out == "1\ta\tb\t0\n"
    assert run("study ask s.cpe --arm a,c --json").json == [{"id": 3, "arm": ["a", "c"], "case": 0}]


@posix
@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("feedback", ["decision", "total"])
def test_a_program_measures_whole_decisions(run, feedback):
    for name in ("s.cpe", "t.cpe"):
        run(f"study new {name} {TREE} --feedback {feedback} --noise bounded:0:10 --budget 12")
    (request,) = run("study ask s.cpe --json").json
    assert len(request["decision"]) == 2
    assert run(f"study tell s.cpe 1 {'1' if feedback == 'decision' else '1:1'}").code == 2
    parts = [9 if arm == ["a", "c"] else 1 for arm in request["decision"]]
    word = ":".join(map(str, parts)) if feedback == "decision" else sum(parts)
    assert run(f"study tell s.cpe 1 {word}").code == 0
    each = "x=1; y=1; test $1$2 = ac && x=9; test $3$4 = ac && y=9"
    probe = program(f"{each}; echo {'$x $y' if feedback == 'decision' else '$((x + y))'}")
    first = run("study run s.cpe --json", *probe).json
    assert (first["best"], first["value"]) == ([["a", "b"], ["b", "c"]], pytest.approx(2))
    run("study export s.cpe all.csv")
    second = run("study import t.cpe all.csv --json").json
    assert (second["imported"], second["counts"]) == (first["pulls"], first["counts"])


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ("--space spanning_tree --at-most price=2", ["ab", "bc"]),
        ("--space spanning_tree --forest", ["ac", "bc"]),
        ("--space matching --largest --minimize", ["ab"]),
        ("--space arborescence --root a", ["ab", "ac"]),
        ("--space subsets --minimize --weights price --at-least price=5", ["ab", "ac"]),
    ],
)
def test_further_spaces_have_their_options(run, options, best):
    Path("links.csv").write_text("source,target,km,price\na,b,-1,1\nb,c,2,1\na,c,3,5\n")
    result = run(f"replay links.csv --value km --budget 9 --json {options}").json
    assert sorted(map("".join, result["best"])) == best


@posix
def test_a_study_is_steered_past_a_typo_and_a_broken_arm(run):
    run(NEW)
    run("study ask s.cpe")
    run("study tell s.cpe 1 9")
    assert "cpe study correct" in run("study tell s.cpe 1 failed").err
    assert run("study correct s.cpe 1 0.9").code == 0
    code, _, err = run("study run s.cpe", *program("test $1$2 != ac && echo 2"))
    assert code == 5 and "cpe study drop s.cpe" in err
    assert "is not an arm" in run("study drop s.cpe c,a").err
    assert run("study drop s.cpe a,c").code == run("study tolerance s.cpe 0.5").code == 0
    result = run("study run s.cpe --json", *program("echo 2")).json
    assert (result["status"], result["tolerance"], values()[0]) == ("certified", 0.5, 0.9)
    with cpe.Study.open("s.cpe") as study:
        assert [change.kind for change in study.changes()] == ["correct", "drop", "tolerance"]
    assert run("study report s.cpe page.html").code == 0
    assert "<html" in Path("page.html").read_text(encoding="utf-8")


def test_a_script_can_fail_on_a_concern(run):
    run(NEW)
    assert run("study status s.cpe --fail-on-concern").code == 0
    run("study ask s.cpe")
    run("study tell s.cpe 1 11")
    assert (run("study status s.cpe").code, run("study status s.cpe --fail-on-concern").code) == (
        0,
        7,
    )


@pytest.mark.parametrize("columns", ["--value wins", "--value rate --deviations sd"])
def test_a_summary_is_imported(run, columns):
    run(NEW)
    Path("old.csv").write_text("arm1,arm2,wins,n,rate,sd\na,b,30,40,0.75,0.4\n")
    result = run(f"study import s.cpe old.csv --counts n {columns} --json").json
    assert (result["imported"], result["means"][0]) == (40, [["a", "b"], 0.75])


@posix
def test_a_program_leaves_no_child_and_cannot_print_without_end(run, monkeypatch):
    run(NEW)
    leaves = program("(sleep 0.2; touch orphan) & echo 4")
    assert run("study run s.cpe --pulls 1", *leaves).code == 0
    monkeypatch.setattr(programs, "_MOST_OUTPUT", 10**6)
    code, _, err = run("study run s.cpe", *program("yes 4"))
    assert code == 5 and "printed more than" in err
    time.sleep(0.4)
    assert values() == [4] and not Path("orphan").exists()


@posix
@pytest.mark.parametrize("feedback", ["arm", "decision", "total"])
def test_an_export_is_history_for_another_study_but_not_for_its_own(run, feedback):
    Path("arms.csv").write_text("arm\nvalue\nid\nother\n")
    new = f"arms.csv --arms arm --space top_k --k 1 --noise gaussian:1 --feedback {feedback}"
    for name in ("s.cpe", "t.cpe"):
        run(f"study new {name} {new}")
    run("study run s.cpe --pulls 9", *program("echo 0.1${#1}"))
    run("study export s.cpe all.csv")
    assert run("study import t.cpe all.csv --json").json["imported"] == 9
    again = run("study import s.cpe all.csv --json")
    assert again.json["imported"] == 0 and "repeat values" in again.err


@posix
def test_two_numbers_are_not_taken_for_one(run):
    run(NEW)
    outcome = run("study run s.cpe --retries 0", *program("echo 0 005"))
    assert outcome.code == 5 and "must be one number; got '0 005'" in outcome.err
    assert "MeasurementError" not in outcome.err and values() == []


@posix
def test_a_script_that_cannot_start_is_not_blamed_on_an_arm(run):
    run(NEW)
    Path("probe").write_bytes(b"#!/bin/sh\r\necho 1\r\n")
    Path("probe").chmod(0o755)
    outcome = run("study run s.cpe --retries 0 -- ./probe")
    assert outcome.code == 5 and "Unix line ends" in outcome.err and "drop" not in outcome.err


def test_pending_requests_can_be_limited_to_an_arm(run):
    run(NEW)
    run("study ask s.cpe -n 3")
    assert run("study ask s.cpe --pending --arm b,c --json").json == [{"id": 2, "arm": ["b", "c"]}]


def test_a_name_that_fits_two_arms_is_refused(run):
    Path("links.csv").write_text('source,target\n"a,b",c\na,"b,c"\n')
    run("study new s.cpe links.csv --space matching --budget 10")
    outcome = run("study drop s.cpe a,b,c")
    assert outcome.code == 2 and "'a,b,c' may be" in outcome.err


def test_an_offset_may_be_one_number_for_all_arms(run):
    line = "replay links.csv --value km --space subsets --offsets -2.5 --budget 30"
    assert run(f"{line} --arms source,target --json").json["best"] == [["a", "c"]]
    Path("years.csv").write_text("arm,v,2024\na,1,-5\nb,1,0\n")
    line = "replay years.csv --arms arm --value v --space subsets --offsets 2024 --budget 30"
    assert run(f"{line} --json").json["best"] == ["b"]


def test_a_log_of_totals_may_lack_an_arm_but_not_have_another(run):
    Path("arms.csv").write_text("arm\na\nb\nc\n")
    run("study new s.cpe arms.csv --arms arm --space subsets --noise gaussian:1 --feedback total")
    Path("log.csv").write_text("id,a,b,date,value\n1,1,0,May 1,3\n2,0,1,May 2,4\n")
    assert run("study import s.cpe log.csv --json").json["imported"] == 2
    Path("log.csv").write_text("id,a,z,value\n1,1,0,3\n2,0,1,4\n")
    assert "chooses 'z'" in run("study import s.cpe log.csv").err
