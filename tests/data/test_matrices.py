import pandas as pd
import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")

BANNER = "%%MatrixMarket matrix coordinate real"


@pytest.mark.parametrize(
    "text, directed, values",
    [
        (",x,y\nann,4,0\nbob,,3\n", False, {("ann", "x"): 4, ("ann", "y"): 0, ("bob", "y"): 3}),
        (",x,y\n7,4,2\n", False, {("7", "x"): 4, ("7", "y"): 2}),
        (",a,b\na,0,5\nb,5,0\n", False, {("a", "b"): 5}),
        (",a,b\na,,\nb,5,\n", False, {("b", "a"): 5}),
        (",b,a\na,5,0\nb,0,6\n", True, {("a", "b"): 5, ("b", "a"): 6}),
        (",0,1\n0,1,2\n1,2,\n", True, {("0", "0"): 1, ("0", "1"): 2, ("1", "0"): 2}),
    ],
)
def test_a_matrix_has_a_link_in_each_filled_cell(write, text, directed, values):
    graph = cpe.read_graph(write(text), format="matrix")
    assert (graph.directed, graph.values) == (directed, values)


def test_a_frame_is_a_matrix_too():
    frame = pd.DataFrame([[4, 2]], ["ann"], ["x", "y"])
    assert cpe.read_graph(frame, format="matrix").values == {("ann", "x"): 4, ("ann", "y"): 2}


def test_a_matrix_says_what_it_needs(write):
    with pytest.raises(cpe.InputError, match='format="matrix"'):
        cpe.read_graph(write(",x,y\nann,4,2\n"))
    with pytest.raises(cpe.InputError, match="give header"):
        cpe.read_graph(write("4,2,8\n4,3,7\n3,1,6\n"), format="matrix")
    with pytest.raises(cpe.InputError, match="'x', holds numbers"):
        cpe.read_graph(write("x,y,z\n4,2,8\n5,3,7\n"), format="matrix")
    with pytest.warns(cpe.DataWarning, match="link of value 0"):
        cpe.read_graph(write(",a,b\na,0,1\nb,0,0\n"), format="matrix")


@pytest.mark.parametrize(
    "text, directed, values",
    [
        ("symmetric\n3 3 2\n2 1 1.5\n3 1 4\n", False, {("2", "1"): 1.5, ("3", "1"): 4}),
        ("general\n% two\n3 3 2\n1 2 1.5\n2 1 4", True, {("1", "2"): 1.5, ("2", "1"): 4}),
        ("general\n1 2 1\n1 1 5\n", False, {("left 1", "right 1"): 5}),
    ],
)
def test_matrix_market(write, text, directed, values):
    graph = cpe.read_graph(write(f"{BANNER} {text}", "a.mtx"))
    assert (graph.directed, graph.values, len(graph.nodes)) == (directed, values, 3)


def test_a_bad_matrix_market_file_is_named(write):
    with pytest.raises(cpe.InputError, match=r"a\.mtx is not a sound"):
        cpe.read_graph(write(f"{BANNER} general\n3 3 2\n1 2 1.5\n", "a.mtx"))
    with pytest.raises(cpe.TooLargeError):
        cpe.read_graph(write(f"{BANNER} general\n3 3 9999999999\n1 2 1.5\n", "a.mtx"))
