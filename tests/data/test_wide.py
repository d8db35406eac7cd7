import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")


@pytest.mark.parametrize(
    "titles, cells",
    [
        ("Total", ["1", "2", "0"]),
        ("avg_score", ["0.5", "1", "0"]),
        ("Mean,max", ["0.5,1", "1,1", "0,0"]),
    ],
)
def test_a_column_that_sums_up_the_others_is_no_arm(write, titles, cells):
    path = write("q,a,b,{}\nx,1,0,{}\ny,1,1,{}\nz,0,0,{}\n".format(titles, *cells))
    with pytest.warns(cpe.DataWarning, match="sums up the others"):
        assert cpe.read_table(path, wide=True).arms == ("a", "b")


def test_an_arm_may_be_named_like_a_summary(write):
    path = write("a,b,qwen-max\n1,0,0\n0,0,1\n")
    assert cpe.read_table(path, wide=True).arms == ("a", "b", "qwen-max")
    path = write("a,b,mean\n1,0,0\n0,0,1\n")
    with pytest.raises(cpe.InputError, match="'mean' may be a summary or an arm"):
        cpe.read_table(path, wide=True)
    assert cpe.read_table(path, ["a", "mean"], wide=True).arms == ("a", "mean")


def test_a_gap_hides_no_summary(write):
    with pytest.warns(cpe.DataWarning, match="sums up the others"):
        assert len(cpe.read_table(write("a,b,sum\n,1,2\n1,0,1\n"), wide=True).arms) == 2
    with pytest.raises(cpe.InputError, match=r"line 4: .*totals or means"):
        cpe.read_table(write("q,a,b\nx,1,PASS\ny,1,FAIL\nTotal,2,\n"), wide=True)


def test_a_column_with_no_name_is_pointed_out(write):
    with pytest.warns(cpe.DataWarning, match="column 3 has no name"):
        assert cpe.read_table(write("a,b,\n1,0,1\n0,0,1\n"), wide=True).arms == ("a", "b")


@pytest.mark.parametrize("text", ["```csv\na,b\n1,0\n```\n", '"a" "b" \n"q" 1 0 \n'])
def test_fences_and_trailing_spaces_change_nothing(write, text):
    assert cpe.read_table(write(text), wide=True).means == {"a": 1, "b": 0}


def test_a_column_of_grades_is_an_arm_and_one_of_other_words_is_named(write):
    path = write("q,a,b,c\nx,1,PASS,won\ny,0,PASS,lost\n")
    with pytest.warns(cpe.DataWarning, match="as text: 'c';"):
        assert cpe.read_table(path, wide=True).means == {"a": 0.5, "b": 1}


@pytest.mark.parametrize(
    "text", ["0.9,0.5\n0.8,0.6\n", "1,0,1\n0,0,1\n", "q1,1,0\nq2,0,1\n", "PASS,FAIL\nPASS,PASS\n"]
)
def test_a_first_row_of_scores_names_no_arms(write, text):
    with pytest.raises(cpe.InputError, match="give header"):
        cpe.read_table(write(text), wide=True)
    header = [*"abc"][: text.count(",") // 2 + 1]
    assert set(cpe.read_table(write(text), wide=True, header=header).counts.values()) == {2}


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "16,32,64"])
def test_numbers_that_are_no_scores_may_name_arms(write, header):
    path = write(f"{header}\n" + "0.5,0.25,0.75\n" * 5)
    assert cpe.read_table(path, wide=True).arms == tuple(header.split(","))


@pytest.mark.parametrize("mark", " \t;")
def test_row_names_from_r_are_the_cases(write, mark):
    scores = cpe.read_table(write('"a" "b"\n"q1" 1 0\n"q2" 1 1\n'.replace(" ", mark)), wide=True)
    assert (scores.means, scores.cases["a"]) == ({"a": 1, "b": 0.5}, ("q1", "q2"))
