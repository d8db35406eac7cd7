import json
from pathlib import Path

import pytest

import cpe
from cpe.cli import main
from cpe.cli.loading import file_arguments

PICK_ONE = ["--space", "top_k", "--k", "1"]


def test_several_files_records_and_where(tmp_path, capsys):
    files = []
    for name, times in (("old", [3, 5]), ("new", [1, 2, 3])):
        runs = [{"ok": ok, "stats": {"times": times if ok else [99]}} for ok in (True, False)]
        (path := tmp_path / f"{name}.json").write_text(json.dumps({"runs": runs}))
        files.append(str(path))
    labels = ["--arms", "file", "--records", "runs", "--where", "ok=true"]
    reading = [*labels, "--value", "stats.times"]
    assert main(["complexity", *files, *reading, *PICK_ONE]) == 0
    assert "Read 5 values of 2 arms" in capsys.readouterr().out
    study = str(tmp_path / "a.cpe")
    assert main(["study", "new", study, *files, *labels, *PICK_ONE, "--budget", "9"]) == 0
    assert main(["study", "import", study, *files, *reading]) == 0
    assert "Imported 5 values of 2 arms" in capsys.readouterr().out


def test_one_json_file_may_be_a_table(tmp_path, capsys):
    rows = [{"m": "a", "v": 1}, {"m": "b", "v": 2}]
    for document, options in ((rows, []), ({"rows": rows}, ["--records", "rows"])):
        (path := tmp_path / "log.json").write_text(json.dumps(document))
        arguments = [str(path), "--arms", "m", "--value", "v", *options]
        assert main(["complexity", *arguments, *PICK_ONE]) == 0
        assert "Read 2 values of 2 arms" in capsys.readouterr().out


def test_a_matrix_of_costs(tmp_path, capsys):
    (path := tmp_path / "costs.csv").write_text(",x,y\nann,4,2\nbob,4,3\n")
    arguments = [str(path), "--format", "matrix", "--value", "weight", "--space", "assignment"]
    assert main(["complexity", *arguments]) == 0
    assert "Read 4 values of 4 arms" in capsys.readouterr().out


def test_a_file_fills_in_the_arguments_that_a_space_declares():
    class Graph:
        nodes, directed = ["1", "2"], True

    edges = [("1", "2")]
    found = file_arguments("arborescence", {"root": 1}, lambda: edges, Graph)
    assert found == {"edges": edges, "root": "1", "nodes": ["1", "2"]}
    assert file_arguments("top_k", {"k": 1}, lambda: edges, Graph) == {"arms": edges, "k": 1}
    assert file_arguments("multi_bandit", {}, lambda: edges, None) == {"groups": [edges]}
    with pytest.raises(cpe.InputError, match="needs --set decisions="):
        file_arguments("enumerated", {}, lambda: edges, None)
    with pytest.raises(cpe.InputError, match="needs a FILE with the arms, or --set arms="):
        file_arguments("subsets", {}, None, None)


@pytest.mark.parametrize("weight, total", [("1e-3", 0.005), ("-2.", -4), ("+2", 10)])
def test_a_weight_is_a_number_however_it_is_written(run, weight, total):
    line = f"replay links.csv --space spanning_tree --value km --budget 9 --weights {weight} --json"
    assert run(line).json["value"] == pytest.approx(total)


def test_a_value_of_only_commas_is_no_column(run):
    code, _, error = run("complexity links.csv --space spanning_tree --value ,")
    assert code == 2 and "has no column ','" in error


METRICS = "--noise a=bounded:0:9 --noise b=bounded:0:9 --objective a --limit b=at-most:5"


@pytest.mark.parametrize(
    "study, reading, cause",
    [
        (METRICS, "--arms arm --value a,b --counts n", "a summary needs"),
        (METRICS, "--wide --arms x,y", "one metric"),
        ("--noise gaussian:1 --feedback total", "--arms x,y --value a --counts n", "a summary"),
    ],
)
def test_an_import_never_passes_over_its_layout(run, study, reading, cause):
    Path("log.csv").write_text("arm,a,b,n,x,y\nx,3,4,9,1,0\ny,5,2,9,0,1\n")
    assert run(f"study new s.cpe log.csv --arms arm --space top_k --k 1 {study}").code == 0
    code, _, error = run(f"study import s.cpe log.csv {reading}")
    assert code == 2 and cause in error
