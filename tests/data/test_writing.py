import csv

import numpy as np
import openpyxl
import pytest

import cpe
from cpe.data import writing
from cpe.data.writing import write_table

LABELS = [
    "=1+1",
    "+a",
    "-1",
    "@b",
    "'=c",
    "''-d",
    "'e",
    "007",
    "NA",
    'x,"y"\tz',
    "東京\n駅",
    "#N/A",
    "-O2",
    "a\rb",
    "a\r\nb",
    "a\nb",
]


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.xlsx"])
def test_labels_and_numbers_read_back_unchanged(tmp_path, name):
    rows = [(label, np.float64(-0.1 - 0.2) * at) for at, label in enumerate(LABELS)]
    write_table(tmp_path / name, ["arm", "value"], iter(rows))
    assert list(cpe.read_table(tmp_path / name, "arm", "value").means.items()) == rows


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_labels_in_the_header_read_back_unchanged(tmp_path, name):
    write_table(tmp_path / name, [*LABELS, "value"], [[1] * len(LABELS) + [2.5]])
    for arms in (None, LABELS):
        assert cpe.data.read_decisions(tmp_path / name, "value", arms) == [({*LABELS}, 2.5)]


def test_a_long_table_is_written_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 2)
    write_table(tmp_path / "a.csv.gz", ["arm", "v"], [("a", at) for at in range(5)])
    assert cpe.read_table(tmp_path / "a.csv.gz", "arm", "v").values["a"].tolist() == [*range(5)]


def test_too_many_rows_are_refused_before_any_is_made(tmp_path):
    with pytest.raises(cpe.TooLargeError, match="write CSV"):
        write_table(tmp_path / "a.xlsx", ["arm"], map(pytest.fail, ["made"]), count=1_050_000)


def test_a_spreadsheet_sees_text_and_numbers_but_no_formula(tmp_path):
    row = ["=1+1", " @a", -2.5, None, np.nan]
    write_table(tmp_path / "a.csv", list("abcde"), [row])
    write_table(tmp_path / "a.xlsx", list("abcde"), [row])
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert list(csv.reader(lines))[1] == ["'=1+1", "' @a", "-2.5", "", ""]
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells[:3]] == list(
        zip(row, "ssn", strict=False)
    )


@pytest.mark.parametrize(
    "rows, error", [([["a\0"]], cpe.InputError), ([[1], [2], [3]], cpe.TooLargeError)]
)
def test_a_failure_leaves_the_old_file_alone(tmp_path, monkeypatch, rows, error):
    monkeypatch.setattr(writing, "XLSX_ROWS", 3)
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(error, match="write CSV"):
        write_table(path, ["arm"], rows)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(cpe.InputError, match=r"must end in \.csv"):
        write_table(tmp_path / "a.cpe", ["arm"], [])
    with pytest.raises(cpe.StorageError, match="cannot be written"):
        write_table(tmp_path / "none" / "a.csv", ["arm"], [])
