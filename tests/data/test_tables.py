import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.data.formats import headers, sheets

CLEAN = "from,to,ms\nZürich,NA,1.5\n007,NA,1234.25\nZürich,NA,2.5\nNew York,007,-3\n"
MEANS = {("Zürich", "NA"): 2.0, ("007", "NA"): 1234.25, ("New York", "007"): -3.0}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(contents, arms=("from", "to"), value="ms", **options):
        path = tmp_path / "log.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return cpe.read_table(path, arms, value, **options)

    return read


def workbook(**pages):
    book = openpyxl.Workbook()
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        for cell in page["A"]:
            cell.number_format = "000"
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


ROWS = [
    ["Latencies"],
    [],
    ["From", "To", "MS", "note"],
    ["Zürich", "NA", 1.5],
    [7, "NA", 1234.25],
    ["Zürich ", "NA", "2.5"],
    ["New York", "007", -3, "late"],
]
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace("New York", '"New York"').replace(",", "   "),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "exponent": CLEAN.replace("1.5", "15E-1"),
    "typographic minus": CLEAN.replace("-3", "−3"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Latency, in ms; by link, 2024\n\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "header case": CLEAN.replace("from,to,ms", "FROM,To,Ms"),
    "repeated header": CLEAN.replace("\n007", "\nfrom,to,ms\n007"),
    "trailing separator": CLEAN.replace("\n", ",\n").replace("ms,", "ms"),
    "gzip": gzip.compress(GERMAN.encode("utf-16")),
    "xlsx": workbook(notes=[["nothing"]], log=ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    replay = read(FORMS[form])
    assert list(replay.means.items()) == list(MEANS.items())
    assert replay.skipped == 0


@pytest.mark.parametrize("yes, no", [("TRUE", "FALSE"), ("yes", "No"), ("1", "0")])
def test_truth_values_are_one_and_zero(read, yes, no):
    replay = read(f"arm,ok\na,{yes}\na,{no}\nb,{yes}\n", "arm", "ok")
    assert dict(replay.means) == {"a": 0.5, "b": 1.0}


def test_one_column_gives_plain_labels_even_in_a_list(read):
    assert read(CLEAN, ["to"]).arms == ("NA", "007")


def test_empty_values_are_kept_as_lost(read):
    with pytest.warns(cpe.DataWarning, match=r"line 6: .*\(3 in all\).*\('x', 'y'\)"):
        replay = read(CLEAN + "007,NA,\n007,NA,NA\nx,y, \n")
    assert (dict(replay.means), replay.skipped) == (MEANS, 3)
    np.testing.assert_equal(replay.logged["007", "NA"], [1234.25, np.nan, np.nan])


@pytest.mark.parametrize("grades", ["PASS FAIL NA", "C I NA", "correct Incorrect NA"])
def test_grades_are_scores_only_in_a_column_of_their_own(read, grades):
    text = "arm,v\n" + "".join(f"a,{grade}\n" for grade in grades.split())
    with pytest.warns(cpe.DataWarning, match="counts as lost"):
        assert read(text, "arm", "v").values["a"].tolist() == [1, 0]
    with pytest.raises(cpe.InputError, match=r"line 2.*not a finite number"):
        read(text + "a,12.5\n", "arm", "v")


TRIALS = ",value,params_depth,done,state\n0,1,3,True,COMPLETE\n1,2,,True,COMPLETE\n2,9,3,,PRUNED\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "where", [{"State": "COMPLETE"}, {"value": [1, 2.0]}, {"done": True}, {"done": "true"}]
)
def test_where_keeps_some_rows(read, where):
    assert read(TRIALS, "params_depth", "value", where=where).means == {"3": 1, "None": 2}


def test_where_is_named_where_it_would_help(read):
    with pytest.warns(cpe.DataWarning, match="'PRUNED' all count.*where="):
        read(TRIALS, "params_depth", "value")
    with pytest.raises(cpe.InputError, match="is 'DONE'; that column holds 'COMPLETE', 'PRUNED'"):
        read(TRIALS, "params_depth", "value", where={"state": "DONE"})
    assert read("py,v\n3.1,1\n3.10,2\n", "py", "v", where={"py": "3.10"}).means == {"3.10": 2}


@pytest.mark.parametrize(
    "contents, message",
    [
        ("", "is empty"),
        ("from,to,ms\n", "no rows"),
        ("from,to,ms\na,b,\n", "has no values"),
        ("from;to;delay\na;b;1\n", "no column 'ms'; .* 'from', 'to', 'delay'"),
        ("from,to,ms,ms\na,b,1,2\n", "columns 3 and 4"),
        (CLEAN + "a,b,fast\n", "line 6, column 'ms': 'fast' is not a finite"),
        (CLEAN + "a,b,inf\n", "line 6.*inf.* not a finite"),
        (CLEAN + "a,b,1e999\n", "line 6.* not a finite"),
        (CLEAN + "a,b,1_0\n", "line 6.*'1_0'"),
        (CLEAN + "a,b,2²\n", "line 6.*'2²'"),
        (CLEAN + "a,b,#DIV/0!\n", "line 6.*DIV"),
        (CLEAN + "a,b,1,5\n", "line 6: .*3 cells .* 4"),
        ("from,to,ms,note\na,b,2,\na,b,1,5,\n", "line 3: .*4 cells .* 5"),
        (CLEAN + "a", "line 6: column 'to' is empty"),
        (CLEAN + ",b,1\n", "line 6: column 'from' is empty"),
        (CLEAN + "Total,all,1235.25\n", "line 6: .*total"),
        ('from,to,ms,note\na,b,1,"oh\nc,d,2,\n', "line 2: a quote"),
        ('from,to,ms\n"a\nb",c,1\nd,e,x\n', "line 4"),
        (GERMAN + "a;b;1.5\n", "line 6.*decimal mark"),
        ("from;to;ms\na;b;12\na;b;1,234\n", "line 3.*may be 1234 or 1.234"),
        ("from;to;ms\na;b;1.234\n", "line 2.*may be 1.234 or 1234"),
        (gzip.compress(CLEAN.encode())[:-9], "unfinished archive"),
        (workbook(log=ROWS)[:900], "unfinished archive"),
        (workbook(a=ROWS, b=ROWS), "several sheets"),
        (workbook(log=[*ROWS, ["a", "b", "slow"]]), "sheet 'log', row 8"),
        (b"\xd0\xcf\x11\xe0 and so on", "xls workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named_with_its_file(read, contents, message):
    with pytest.raises(cpe.InputError, match=rf"log\.csv.*{message}"):
        read(contents)


@pytest.mark.parametrize(
    "contents, options, mean",
    [
        ("from;to;ms\na;b;1,234\n", {"decimal": ","}, 1.234),
        ("from;to;ms\na;b;1,234\n", {"decimal": "."}, 1234),
        ("from;to;ms\na;b;1.234\na;b;0,5\n", {}, 617.25),
        ("from,to,ms\na,b,1.234\n", {}, 1.234),
        ("a\tb\t1\na\tb\t2\n", {"header": ["from", "to", "ms"]}, 1.5),
        ("from,to,ms\na,b,1\nb,a,2\n", {"symmetric": True}, 1.5),
        ("from,to,ms,注\na,b,4,遅い\n".encode("shift_jis"), {"encoding": "shift_jis"}, 4),
        (workbook(x=ROWS, y=[ROWS[2], ["a", "b", True]]), {"sheet": "y"}, 1),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_options_settle_what_the_file_leaves_open(read, contents, options, mean):
    assert dict(read(contents, **options).means) == {("a", "b"): mean}


@pytest.mark.parametrize("label", ["NEW YORK", "New\xa0York", "New York.", "Ｎew York"])
def test_labels_that_look_alike_stay_apart_with_a_warning(read, label):
    with pytest.warns(cpe.DataWarning, match="line 6: .* and 'New York' are kept apart"):
        assert read(f"{CLEAN}007,{label},1\n").arms[-1] == ("007", label)


@pytest.mark.filterwarnings("error")
def test_rows_and_columns_may_look_alike(read):
    assert read("from,to,ms\na,A,1\nb,B,2\n").arms == (("a", "A"), ("b", "B"))


def test_a_file_with_no_header_loses_no_row_and_no_decimal(read):
    assert dict(read("a;1,5\n", "arm", header=["arm", "ms"]).means) == {"a": 1.5}
    with pytest.raises(cpe.InputError, match="row of 2 cells"):
        read("a,1,x\nb,2\n", "arm", header=["arm", "ms"])


def test_a_missing_file_or_a_folder_is_an_input_error(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(cpe.InputError, match=r"cannot be read|a folder with no Parquet"):
            cpe.read_table(path, "a", "b")


def test_a_frame_keeps_its_labels_types():
    values = pd.array([1, None, 3], "Int64")
    frame = pd.DataFrame({"Row": [1, 1, 2], 5: [("x", 1)] * 3, "v": values})
    for table in (frame, frame.set_index("Row")):
        with pytest.warns(cpe.DataWarning):
            replay = cpe.read_table(table, ["row", 5], "v")
        assert dict(replay.means) == {(1, ("x", 1)): 1, (2, ("x", 1)): 3}


def test_sizes_are_refused_before_parsing(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 10_000)
    monkeypatch.setattr(headers, "MAX_LINES", 100)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(10_001))
    for contents in (bytes(10_001), gzip.compress(bytes(10_001)), archive.getvalue(), "\n" * 101):
        with pytest.raises(cpe.TooLargeError, match="limit"):
            read(contents)


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=6), st.sampled_from(["", ","]))
def test_numbers_survive_either_decimal_mark(tmp_path_factory, numbers, grouping):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    texts = [f"{number:{grouping}.4f}" for number in numbers]
    for marks in (".,", ",."):
        cells = [text.translate(str.maketrans(".,", marks)) for text in texts]
        path.write_text("arm;v\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells)))
        means = list(cpe.read_table(path, "arm", "v").means.values())
        np.testing.assert_array_equal(means, [float(f"{number:.4f}") for number in numbers])


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@given(st.text('ab1.,;"\n\r\t e-\0', max_size=30))
def test_any_text_gives_finite_means_or_an_input_error(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"arm,v\n{body}".encode())
    try:
        assert np.isfinite(list(cpe.read_table(path, "arm", "v").means.values())).all()
    except cpe.InputError as error:
        assert "any.csv" in str(error)


def test_where_refuses_a_column_that_is_named_twice(write):
    with pytest.raises(cpe.InputError, match="columns 2 and 4 are both named 's'"):
        cpe.read_table(write("arm,s,v,s\nx,a,1,b\ny,b,0,a\n"), "arm", "v", where={"s": "a"})
