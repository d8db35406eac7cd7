import json

import pandas as pd
import polars as pl
import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")

RUNS = [
    {"tool": {"id": "a", "tags": []}, "stats": {"wall.s": [1, 3], "cpu": [2, 4]}},
    {"tool": {"id": "b", "tags": ["x"]}, "stats": {"wall.s": [5], "cpu": [6]}},
]
DOCUMENT = {"id": 7, "report": {"runs": RUNS, "hosts": [{"name": "x"}]}}


@pytest.mark.parametrize("indent", [None, 2])
def test_records_dotted_names_and_lists_of_numbers(write, indent):
    path = write(json.dumps(DOCUMENT, indent=indent), "log.json")
    log = cpe.read_table(path, "tool.id", "stats.wall.s", records="report.runs")
    assert (log.means, log.counts) == ({"a": 2, "b": 5}, {"a": 2, "b": 1})
    for records in (None, "runs"):
        with pytest.raises(cpe.InputError, match=r"'report.runs', 'report.hosts'.*records="):
            cpe.read_table(path, "tool.id", "stats.wall.s", records=records)
    with pytest.raises(cpe.InputError, match=r"no column 'tool.name'.*'tool.id'"):
        cpe.read_table(path, "tool.name", "stats.cpu", records="report.runs")


def test_frames_and_parquet_hold_records_too(tmp_path):
    pl.DataFrame(RUNS[::-1]).write_parquet(tmp_path / "a.parquet")
    for source in (pd.DataFrame(RUNS), pl.DataFrame(RUNS[::-1]), tmp_path / "a.parquet"):
        assert cpe.read_table(source, "tool.id", "stats.cpu").means == {"a": 3, "b": 6}


def test_a_document_with_no_records_is_an_input_error(write):
    with pytest.raises(cpe.InputError, match="no column"):
        cpe.read_table(write("[]", "a.json"), wide=True)


def test_lists_of_several_metrics_are_paired():
    source = cpe.read_table(pd.DataFrame(RUNS), "tool.id", ["stats.wall.s", "stats.cpu"], seed=0)
    assert {tuple(row.values()) for row in source.sample("a", 50)} == {(1, 2), (3, 4)}
    with pytest.raises(cpe.InputError, match="lists of one length"):
        cpe.read_table(pd.DataFrame({"a": ["x"], "u": [[1, 2]], "v": [[1]]}), "a", ["u", "v"])


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table", "lists"])
def test_every_json_form_of_pandas_is_read(write, orient):
    frame = pd.DataFrame({"arm": ["a", "b"], "v": [0.5, 0.75]})
    text = json.dumps(frame.to_dict("list")) if orient == "lists" else frame.to_json(orient=orient)
    records = "data" if orient == "table" else None
    log = cpe.read_table(write(text, "a.json"), "arm", "v", records=records)
    assert log.means == {"a": 0.5, "b": 0.75}
