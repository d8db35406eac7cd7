import json

import pytest

import cpe
from cpe.cli import main
from cpe.cli.spaces import file_arguments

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
