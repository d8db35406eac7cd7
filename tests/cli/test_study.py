import io
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import cpe
from cpe.studies.storage.file import FileStore

NEW = "study new s.cpe links.csv --space spanning_tree --minimize --noise bounded:0:10"
posix = pytest.mark.skipif(os.name != "posix", reason="the programs are shell scripts")


def program(script):
    return "--", "sh", "-c", script, "probe"


def values():
    with cpe.Study.open("s.cpe") as study:
        return [measurement.value for measurement in study.measurements()]


def test_ask_and_tell_reach_a_certificate(run):
    assert run(NEW).code == 0
    assert run("study status s.cpe --check").code == 6
    lengths = {("a", "b"): 0, ("b", "c"): 2, ("a", "c"): 9}
    while lines := run("study ask s.cpe -n 500").out.splitlines():
        rows = [line.split("\t") for line in lines]
        pairs = " ".join(f"{id} {lengths[u, v]}" for id, u, v in rows)
        assert run(f"study tell s.cpe {pairs}") == (0, "", "")
    result = run("study status s.cpe --check --json").json
    assert (result["status"], result["best"]) == ("certified", [["a", "b"], ["b", "c"]])


def test_new_never_overwrites(run):
    run(NEW)
    before = Path("s.cpe").read_bytes()
    assert run(NEW).code != 0
    assert Path("s.cpe").read_bytes() == before
    assert run(f"{NEW} --resume").code == 0


def test_tell_takes_time_outs_failures_and_standard_input(run, monkeypatch):
    run(NEW.replace(":0:", ":-1:"))
    asked = run("study ask s.cpe -n 3 --json").json
    assert run("study ask s.cpe --pending --json").json == asked
    assert run("study tell s.cpe 1 -1e-3").code == 0
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"2\tworst\r\n3 timeout\n")))
    assert run("study tell s.cpe -").code == 0
    assert values() == [-0.001, 10]
    assert run("study ask s.cpe --json").json[0]["arm"] == asked[2]["arm"]


@pytest.mark.parametrize(
    "answers, code",
    [
        ("1", 2),
        ("1 nan", 2),
        ("1 1,234", 2),
        ("x 1", 2),
        ("99 1", 2),
        ("1 11", 5),
        ("2 2", 2),
        ("999 failed", 2),
    ],
)
def test_a_bad_tell_records_nothing(run, answers, code):
    run(NEW)
    run("study ask s.cpe -n 3")
    assert run(f"study tell s.cpe 2 1 {answers}").code == code
    assert values() == []


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("arms", ['["=a", 7]', '[["=a", 7], ["b", 7]]', '[["a", "b"], [1, 2, 3]]'])
def test_an_export_imports_into_another_study(run, name, arms):
    for study in ("s.cpe", "t.cpe"):
        assert (
            run(f"study new {study} --space top_k --k 1 --budget 50 --set 'arms={arms}'").code == 0
        )
    run("study ask s.cpe -n 2")
    first = run("study tell s.cpe 1 1.5 2 -2 --json").json
    assert run(f"study export s.cpe {name}").code == 0
    second = run(f"study import t.cpe {name} --json").json
    assert (second["imported"], second["means"]) == (2, first["means"])


def test_import_says_what_it_leaves_out(run):
    run(NEW)
    Path("old.csv").write_text("u,v,ms\nb,a,1\nx,y,2\n")
    line = "study import s.cpe old.csv --arms u,v --value ms"
    assert "check --arms" in run(line).err
    assert "left out 1 values" in run(f"{line} --symmetric").err
    assert values() == [1]


@posix
@pytest.mark.parametrize("jobs", [1, 3])
def test_run_spends_the_budget_and_goes_on_when_it_is_raised(run, jobs):
    run(f"{NEW} --budget 9")
    probe = program('echo working; test "$1$2" = ac && echo 9 || echo 1,5')
    result = run(f"study run s.cpe --jobs {jobs} --json", *probe).json
    assert (result["status"], result["value"]) == ("budget_spent", 3)
    assert run("study budget s.cpe 20").code == 0
    assert run("study run s.cpe --pulls 2 --json", *probe).json["pulls"] == result["pulls"] + 2


@posix
def test_a_label_is_one_argument_and_never_shell_text(run):
    labels = ["$(touch x); *", "-n 東京 'a'"]
    Path("arms.csv").write_text("\n".join(["name", *labels]), encoding="utf-8")
    run("study new s.cpe arms.csv --arms name --space top_k --k 1 --noise bounded:0:9")
    probe = program('printf "%s|%s\\n" "$1" "$2" >> seen; echo $#')
    assert run("study run s.cpe --pulls 2", *probe, "--").code == 0
    seen = Path("seen").read_text(encoding="utf-8").splitlines()
    assert sorted(seen) == [f"--|{label}" for label in labels]
    assert values() == [2, 2] and not Path("x").exists()


@posix
@pytest.mark.parametrize("sense, worst", [("--minimize", 10), ("", 0)])
def test_a_time_out_can_count_as_the_worst_value(run, sense, worst):
    run(NEW.replace("--minimize", sense))
    line = "study run s.cpe --pulls 1 --timeout 0.05 --failures worst --json"
    result = run(line, *program("echo 5; sleep 60")).json
    assert (result["lost"], result["means"][0][1]) == (1, worst)


@posix
@pytest.mark.parametrize(("hang", "option"), [("exit 1", ""), ("sleep 60", "--timeout 0.3")])
def test_a_program_that_hangs_is_only_certified_on_a_promise(run, monkeypatch, hang, option):
    monkeypatch.setattr("cpe.studies.run.loop._FIRST_PAUSE", 0.0)
    Path("arms.csv").write_text("arm\nfast\nsteady\n")
    new = run(
        "study new s.cpe arms.csv --arms arm --space top_k --k 1 --minimize --noise gaussian:0.05"
    )
    assert new.code == 0, new.err
    script = f"""echo >> $1; n=$(wc -l < $1); test $1 = steady && echo 0.3$((n % 3)) && exit
        test $((n % 3)) = 1 && {hang}; echo 0.1$((n % 3))"""
    result = run(f"study run s.cpe {option} --json", *program(script)).json
    assert result["status"] == "budget_spent" and "stand in the way" in " ".join(result["notes"])
    assert run("study failures s.cpe unrelated").code == 0
    result = run(f"study run s.cpe {option} --json", *program(script)).json
    assert (result["status"], result["best"]) == ("certified", ["fast"])


@posix
def test_run_refuses_at_once_what_cannot_work(run):
    run(NEW.replace("bounded:0:10", "estimated"))
    assert "worst value" in run("study run s.cpe --failures worst", *program("touch x")).err
    assert "after --" in run("study run s.cpe").err
    assert "not executable" in run("study run s.cpe -- 'echo 1'").err
    assert not Path("x").exists()


@posix
@pytest.mark.parametrize("fault, words", [("echo 1; exit 3", "code 3"), ("echo 1 ms", "'1 ms'")])
def test_a_program_that_keeps_failing_ends_the_run(run, fault, words):
    run(NEW)
    code, _, err = run("study run s.cpe", *program(f"echo >> calls; {fault}"))
    assert code == 5 and words in err and "arm (" in err
    assert Path("calls").read_text() == "\n" * 3
    flaky = program("test -e once && echo 4; touch once")
    assert run("study run s.cpe --pulls 1", *flaky).code == 0
    assert values() == [4]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_values_and_ends_the_program(run, name):
    run(NEW)
    probe = program("test -e once && { touch waiting; sleep 60; }; touch once; echo 4")
    with subprocess.Popen(
        [sys.executable, "-m", "cpe", "study", "run", "s.cpe", *probe],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [
            signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        # The pipe closes only when the program's own child, which shares it, is gone too.
        assert process.communicate(timeout=30)[1] == b"cpe: interrupted\n"
    assert (process.returncode, values()) == (130, [4])


@posix
def test_labels_survive_an_ascii_locale(run):
    run("""study new s.cpe --space top_k --k 1 --budget 2 --set 'arms=["é", "東京"]'""")
    bare = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    probe = program('printf %s "$1" | wc -c')
    command = [sys.executable, "-m", "cpe", "study", "run", "s.cpe", *probe]
    done = subprocess.run(command, env=bare, capture_output=True, check=True)
    assert "Best: 東京" in done.stdout.decode()
    assert sorted(values()) == [2, 6]


def test_repeats_and_replacements_need_a_flag(run):
    run("study new s.cpe links.csv --space spanning_tree --budget 30")
    line = "study import s.cpe links.csv --arms source,target --value km"
    assert "Imported 3" in run(line).out and "--again" in run(line).err
    assert run(f"{line} --again --json").json["imported"] == 6
    assert run("study export s.cpe links.csv").code == 2
    assert run("study export s.cpe links.csv --overwrite").code == 0
    assert "put -- before the program" in run("study run s.cpe python probe.py").err


@posix
@pytest.mark.parametrize(("script", "kept"), [("echo 4.5", [4.5]), ("sleep 60", [])])
def test_values_that_no_disk_takes_are_printed_as_a_command(run, monkeypatch, script, kept):
    def full(*_):
        raise cpe.StorageError("the disk is full")

    run(NEW)
    Path("s.cpe-waiting").touch()  # So the folder for waiting values cannot be made.
    with monkeypatch.context() as patch:
        patch.setattr(FileStore, "append", full)
        code, _, err = run(f"study run s.cpe --timeout {60 if kept else 0.1}", *program(script))
    assert code == 4
    assert run(err.partition("Keep them by: cpe ")[2].splitlines()[0]).code == 0
    assert [value for value in values() if not math.isnan(value)] == kept


def test_import_takes_only_what_is_new(run):
    for study in ("s.cpe", "t.cpe"):
        run(f'study new {study} --space top_k --k 1 --budget 50 --set \'arms=["-O2", "b"]\'')
    run("study ask s.cpe -n 4")
    for told, new in ("1 1 2 0", 2), ("3 1", 1):
        run(f"study tell s.cpe {told}")
        run("study export s.cpe out.csv --overwrite")
        assert f"Imported {new} values" in run("study import t.cpe out.csv").out
    for lines, new in (3, 3), (5, 2):
        Path("log.csv").write_text("arm,value\n" + "".join(f"b,{at}.5\n" for at in range(lines)))
        assert f"Imported {new} values" in run("study import t.cpe log.csv").out
