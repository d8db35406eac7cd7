import gzip
import json

import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")


def samples(*scores):
    return "\n".join(
        json.dumps({"doc_id": at, "filter": name, "match": score or name == "loose"})
        for name in ("strict", "loose")
        for at, score in enumerate(scores)
    )


def test_the_column_file_names_each_file(write):
    files = [write(samples(1, 0), "m-1.5.jsonl"), write(samples(1, 1), "m2.jsonl")]
    options = {"arms": "file", "value": "match", "case": "doc_id"}
    scores = cpe.read_table(files, where={"filter": "strict"}, **options)
    assert (scores.means, scores.cases["m2"]) == ({"m-1.5": 0.5, "m2": 1}, ("0", "1"))
    named = dict(zip("ab", files, strict=True))
    assert cpe.read_table(named, where={"filter": "loose", "file": "a"}, **options).arms == ("a",)
    with pytest.warns(cpe.DataWarning, match="differ in 'filter'.*where="):
        cpe.read_table(iter(files), **options)


def test_each_file_has_its_own_form_and_its_own_lines(write):
    files = [
        write("arm,v\n1,1.234\n", "a.csv"),
        write(gzip.compress(b"Title\nV;Arm\n0,5;1\n"), "b.csv.gz"),
        write('[{"arm": 1, "v": 2}]', "c.json"),
    ]
    means = {("a", "1"): 1.234, ("b", "1"): 0.5, ("c", "1"): 2}
    assert cpe.read_table(files, ["file", "arm"], "v").means == means
    with pytest.raises(cpe.InputError, match=r"d\.csv, line 3"):
        cpe.read_table([*files, write("arm,v\n1,1\n1,slow\n", "d.csv")], "arm", "v")


def test_wide_files_join_by_their_cases(write):
    files = [write("q,a\nx,1\ny,0\n", "a.csv"), write("q,b\ny,1\nx,1\n", "b.csv")]
    scores = cpe.read_table(files, wide=True, case="q")
    assert (scores.cases["a"], scores.means, scores.skipped) == (("x", "y"), {"a": 0.5, "b": 1}, 0)


def test_files_of_one_name_stay_apart_and_none_counts_twice(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "log.csv").write_text("n,v\n1,1\n")
    files = sorted(tmp_path.glob("*/log.csv"))
    assert cpe.read_table(files, "file", "v").arms == ("a/log", "b/log")
    for bad, message in ((files * 2, "twice"), ([], "is empty"), ([[1]], "must hold paths")):
        with pytest.raises(cpe.InputError, match=message):
            cpe.read_table(bad, "file", "v")
