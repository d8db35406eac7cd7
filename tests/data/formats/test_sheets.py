import bz2
import gzip
import io
import itertools
import lzma
import re
import warnings
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest

import cpe
from cpe.data.formats import headers

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")

TEXT = "arm,v\n10,0.5\n20,0.7\n"
MEANS = {"10": 0.5, "20": 0.7}
LINES = '{"arm": 10, "v": 0.5}\n\n{"v": "0.7", "arm": "20", "more": [1]}\n'
FRAME = pd.DataFrame({"arm": [10, 20], "v": [0.5, 0.7]})


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, contents in parts.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def workbook(rows, merged=(), result=b"<v />", recalculate=True):
    """Return a workbook whose formulas are saved with the given result."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = recalculate
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped({name: re.sub(rb"<v ?/>|<v></v>", result, xml) for name, xml in parts.items()})


FILES = {
    "savetxt.txt": "# arm v n\n10 0.5 30\n20 0.7 40\n",
    "savetxt.csv": "# arm,v\n10,0.5\n20,0.7\n",
    "numbered.csv": "#,arm,v\n1,10,0.5\n2,20,0.7\n",
    "r.txt": '"arm" "v"\n"1" "10" 0.5\n"4" "20" 0.7\n',
    "comments.csv": "arm,v\n# first\n10,0.5\n#second\n20,0.7\n",
    "long empty row.csv": "arm,v\n10,0.5\n,,,,\n20,0.7\n",
    "percent.csv": "arm,v\n10,50%\n20,70 %\n",
    "long cell.csv": f'arm,v,note\n10,0.5,"{"so, on " * 30_000}"\n20,0.7,\n',
    "log.jsonl": LINES,
    "lines.json": LINES,
    "records.json": FRAME.to_json(orient="records", indent=1),
    "units.txt": "# arm v\n# units ms\n10 0.5\n20 0.7\n",
    "log.ndjson.gz": gzip.compress(LINES.encode()),
    "a.csv.zip": zipped({"a.csv": TEXT, "__MACOSX/._a.csv": ""}),
    "a.csv.bz2": bz2.compress(TEXT.encode()),
    "a.csv.xz": lzma.compress(TEXT.encode()),
    "plain.csv.gz": TEXT,
    "a.parquet": FRAME.to_parquet(),
    "indexed.parquet": FRAME.set_index("arm").to_parquet(),
    "formula.xlsx": workbook([["arm", "v"], [10, "=1/2"], [20, 0.7]], result=b"<v>0.5</v>"),
    "spare formula.xlsx": workbook([["arm", "v", "x"], [10, 0.5, "=B2"], [20, 0.7]]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_reads_alike(write, name):
    assert cpe.read_table(write(FILES[name], name), "arm", "v").means == MEANS


@pytest.mark.parametrize(("label", "mark"), [("#", " "), ('{"lr":0.1}', "\t")])
def test_a_label_may_look_like_a_comment_or_a_record(write, label, mark):
    path = write(f"arm{mark}v\n{label}{mark}1\nb{mark}2\n")
    assert cpe.read_table(path, "arm", "v").means == {label: 1, "b": 2}


def test_a_polars_frame_keeps_its_labels_types():
    frame = pl.DataFrame({"arm": [10, 20, 20], "v": [0.5, 0.7, None]})
    with pytest.warns(cpe.DataWarning, match="row 2"):
        assert cpe.read_table(frame, "arm", "v").means == {10: 0.5, 20: 0.7}


@pytest.mark.parametrize(
    "text, means, passed",
    [
        ("arm,v,note\n0,10,0.5,\n1,20,0.7,\n", MEANS, "first"),
        ("arm,v\n1,10,0.5\n2,20,0.7\n", MEANS, "first"),
        ("arm,v,note\n1,0.5,x,\n2,0.7,y,\n", {"1": 0.5, "2": 0.7}, "last"),
        ("n,arm,v,note\n1,10,0.5,x,\n2,20,0.7,y,\n", MEANS, "last"),
    ],
)
def test_a_column_with_no_name_is_pointed_out(write, text, means, passed):
    with pytest.warns(cpe.DataWarning, match=f"the {passed} is passed over"):
        assert cpe.read_table(write(text), "arm", "v").means == means


def test_a_merged_label_covers_its_rows_but_a_merged_value_counts_once(write):
    path = write(workbook([["arm", "v"], ["a", 1], [None, 3], ["a", None]], ["A2:A3", "B3:B4"]))
    with pytest.warns(cpe.DataWarning, match="row 4: an empty value"):
        assert cpe.read_table(path, "arm", "v").values["a"].tolist() == [1, 3]


def test_a_calculated_zero_is_a_value(write):
    book = workbook([["arm", "v"], ["a", "=1-1"]], result=b"<v>0</v>", recalculate=False)
    assert cpe.read_table(write(book), "arm", "v").means == {"a": 0}


def test_subtotals_are_named(write):
    text = "arm,v\na,1\na,2\na Total,3\nb,6\nb Total,6\n"
    with pytest.warns(cpe.DataWarning, match="line 4: .*'a Total', 'b Total'"):
        cpe.read_table(write(text), "arm", "v")
    with pytest.raises(cpe.InputError, match="'Grand Total', 'a Total', 'b Total'"):
        cpe.read_table(write(text + "Grand Total,9\n"), "arm", "v")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("label", ["€", "✓", "β→γ", "Москва", "ÅÄÖ"])
def test_unicode_is_never_taken_for_another_encoding(write, label, encoding):
    for rows in (1, 50):
        text = "arm,v\n" + f"{label},1\nBern,22\n" * rows
        assert cpe.read_table(write(text.encode(encoding)), "arm", "v").arms == (label, "Bern")


@pytest.mark.parametrize("label", ["5 €", "µs", "café", "Århus", "Málaga", "l’été", "×2"])
def test_windows_text_is_read_however_few_its_letters(write, label):
    for rows in (1, 50):
        text = "arm,v\n" + f"{label},1\nBern,22\n" * rows
        assert cpe.read_table(write(text.encode("cp1252")), "arm", "v").arms == (label, "Bern")


def test_no_pair_of_windows_labels_is_taken_for_another_code_page(write):
    warnings.filterwarnings("ignore", ".*is in doubt")  # Signs alone are no evidence.
    labels = ["Tromsø", "naïve", "crème brûlée", "£5", "½ size", "it’s", "Niño", "m²", "ÄÄNI"]
    for pair in itertools.combinations(labels, 2):
        text = "arm,v\r\n" + "{},1.5\r\n{},2.5\r\n".format(*pair)
        assert cpe.read_table(write(text.encode("cp1252")), "arm", "v").arms == pair


def test_one_accent_at_the_end_of_a_long_file_is_read(write):
    text = "arm,v\n" + "Bern,22\n" * 50_000 + "Zürich,1\n"
    for encoding in ("cp1252", "utf-8"):
        assert cpe.read_table(write(text.encode(encoding)), "arm", "v").arms == ("Bern", "Zürich")


@pytest.mark.parametrize(
    "encoding, labels",
    [
        ("mac-roman", ("München", "Köln")),
        ("cp1250", ("Łódź", "Kraków")),
        ("cp1251", ("Москва", "Казань")),
        ("cp932", ("東京", "大阪")),
        ("gb18030", ("北京", "上海")),
        ("cp949", ("서울", "부산")),
    ],
)
def test_another_code_page_is_read_by_its_name(write, encoding, labels):
    text = "city,ms\n{},1\n{},2\n".format(*labels)
    path = write(text.encode(encoding))
    assert cpe.read_table(path, "city", "ms", encoding=encoding).arms == labels


@pytest.mark.parametrize(
    "encoding, labels",
    [
        ("cp1251", "Пермь Тула"),
        ("cp932", "札幌 神戸"),
        ("gbk", "武汉 南京"),
        ("cp949", "수원 울산"),
    ],
)
@pytest.mark.parametrize("rows", [1, 100])
def test_another_script_is_never_garbled_silently(write, encoding, labels, rows):
    text = "city,ms\n" + "{},1\n{},2\n".format(*labels.split()) * rows
    with pytest.raises((cpe.DataWarning, cpe.InputError), match="encoding"):
        cpe.read_table(write(text.encode(encoding)), "city", "ms")


def test_western_words_need_no_warning(write):
    labels = ("München", "Köln", "São Paulo", "Genève", "Málaga")
    text = "city,ms\n" + "".join(f"{label},1.5\n" for label in labels) * 40
    assert cpe.read_table(write(text.encode("cp1252")), "city", "ms").arms == labels


def test_a_wrong_encoding_is_named(write):
    with pytest.raises(cpe.InputError, match="give its encoding"):
        cpe.read_table(write("arm,v\nKöln,1".encode("cp1252")), "arm", "v", encoding="utf-8")


@pytest.mark.parametrize("mark", ",\t")
def test_a_stray_quote_swallows_no_rows(write, mark):
    text = 'arm,answer,v\na,"It starts,1\nb,plain,0\nb,it ends",0\na,plain,0\n'
    with pytest.raises(cpe.InputError, match="line 2: a quote"):
        cpe.read_table(write(text.replace(",", mark)), "arm", "v")
    text = 'arm,answer,v\na,"One, two\nthree, four, five",1\nb,5" disk,0\n'
    assert cpe.read_table(write(text.replace(",", mark)), "arm", "v").means == {"a": 1, "b": 0}


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    frame = pd.DataFrame({"arm": ["007", "8", "8"], "v": [1, 2, 4]})
    frame.to_parquet(tmp_path / "split", partition_cols=["arm"])
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for at in range(3):
        frame.iloc[[at]].to_parquet(tmp_path / "parts" / f"part-{at}.parquet", index=False)
    for name in ("split", "parts"):
        assert cpe.read_table(tmp_path / name, "arm", "v").means == {"007": 1, "8": 3}


FAULTS = {
    "zeros.xlsx": (workbook([["arm", "v"], ["a", "=1+1"]], result=b"<v>0</v>"), "recalculate"),
    "row.xlsx": (workbook([["arm", "v"], ["a", 1], ["=A2", "=B2"]]), "row 3: .*recalculate"),
    "torn.jsonl": (LINES + '{"arm": ', "line 4: not valid JSON"),
    "lists.jsonl": (LINES + "[1]", "line 4: .*one object a line"),
    "word.jsonl": (LINES + '{"arm": 1, "v": "x"}', "line 4, column 'v'"),
    "deep.jsonl": ("[" * 20_000, "nesting"),
    "two.zip": (zipped({"a.csv": TEXT, "b.csv": TEXT}), "a zip of one file"),
    "torn.parquet": (FRAME.to_parquet()[:-9], "not a sound Parquet"),
    "commas.csv": ("arm,v\na,1,5\nb,2,5\n", "line 2: the header has 2 cells"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(write, name):
    contents, message = FAULTS[name]
    with pytest.raises(cpe.InputError, match=f"{name}.*{message}"):
        cpe.read_table(write(contents, name), "arm", "v")


@pytest.mark.parametrize("name", ["savetxt.csv", "log.jsonl", "a.parquet", "formula.xlsx"])
def test_too_many_cells_are_refused(write, monkeypatch, name):
    monkeypatch.setattr(headers, "MAX_CELLS", 3)
    with pytest.raises(cpe.TooLargeError, match="3 cells"):
        cpe.read_table(write(FILES[name], name), "arm", "v")
