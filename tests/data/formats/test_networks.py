import json

import networkx as nx
import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.txt", "# source target weight\n1 2 5\n2 3 7\n"),
        ("a.edgelist", "source target weight\n1 2 5\n2 3 7\n"),
        ("a.edges", "node_1,node_2,weight\n1,2,5\n2,3,7\n"),
        ("a.edges", "FromNodeId\tToNodeId\n1\t2\t5\n2\t3\t7\n"),
        ("a.edges", "1, 2, 5\n2, 3, 7\n"),
        ("a.edges", "Source;Target;Weight\n1;2;5,0\n2;3;7\n"),
        ("a.edges", "1 2\t5\n2 3\t7\n"),
        ("a.edges", "1\t2 5\n2\t3 7\n"),
        ("a.edges", "1 2\t{'weight': 5}\n2 3\t{'weight': 7, 'x': 1}\n"),
    ],
)
def test_lists_of_links_read_alike(write, name, text):
    assert cpe.read_graph(write(text, name), "weight").values == {("1", "2"): 5, ("2", "3"): 7}


@pytest.mark.parametrize(
    "text", ["node1 node2\nnode2 node3\n", "source target 5\na b 7\n", "src0 dst0\nsrc1 dst1\n"]
)
def test_a_first_link_may_look_like_a_header(write, text):
    assert len(cpe.read_graph(write(text, "a.edgelist")).edges) == 2


def test_a_node_may_be_named_as_the_header_names_an_end(write):
    graph = cpe.read_graph(write("source target km\nsource a 1\na sink 2\n", "a.edges"), "km")
    assert graph.values == {("source", "a"): 1, ("a", "sink"): 2}


def test_a_header_may_name_the_values_in_several_words(write):
    graph = cpe.read_graph(write("from\tto\ttravel time\na\tb\t1\n", "a.edges"), "travel time")
    assert graph.values == {("a", "b"): 1}


def test_an_unknown_header_above_numbers_is_pointed_out(write):
    with pytest.warns(cpe.DataWarning, match="'user movie' is read as a link"):
        cpe.read_graph(write("user movie\n1 2\n2 3\n", "a.edgelist"))


def test_names_between_tabs_may_have_spaces(write):
    graph = cpe.read_graph(write("New York\tBoston\nBoston\tSan Jose\n", "a.edgelist"))
    assert graph.edges == (("New York", "Boston"), ("Boston", "San Jose"))


def test_a_snap_file_is_read_with_the_option_that_the_error_names(write):
    path = write("# Directed graph: toy.txt\n# FromNodeId\tToNodeId\n0\t1\n1\t0\n", "snap.txt")
    with pytest.raises(cpe.InputError, match='format="edgelist"'):
        cpe.read_graph(path)
    graph = cpe.read_graph(path, format="edgelist")
    assert (graph.edges, graph.directed) == ((("0", "1"), ("1", "0")), True)


def test_links_may_state_their_own_direction(write):
    gephi = "Source,Target,Type\na,b,Directed\nb,a,Directed\n"
    assert cpe.read_graph(write(gephi)).directed
    gml = "graph [ directed 1 edge [ source 0 target 1 ] edge [ source 1 target 2 directed 0 ] ]"
    for path in (write(gephi + "b,c,Undirected\n"), write(gml, "a.gml")):
        with pytest.raises(cpe.InputError, match="mixes directed and undirected"):
            cpe.read_graph(path)
        assert cpe.read_graph(path, directed=True).directed


def test_a_multigraph_keeps_its_own_keys(write, tmp_path):
    values = {("a", "b", 1): 10, ("a", "b", 0): 20, ("b", "c", "fibre"): 3, ("c", "d"): 4}
    written = nx.MultiGraph((*edge[:2], (*edge, 0)[2], {"w": w}) for edge, w in values.items())
    write(json.dumps(nx.node_link_data(written, edges="edges")), "a.json")
    nx.write_gml(written, tmp_path / "a.gml")
    nx.write_graphml(written, tmp_path / "a.graphml")
    for path in tmp_path.iterdir():
        assert cpe.read_graph(path, "w").values == values


def test_graphml_from_yed_has_its_drawn_names(write):
    text = """<graphml xmlns:y="yed"><key id="g" for="node" yfiles.type="nodegraphics"/><graph>
    <node id="n0"><data key="g"><y:ShapeNode><y:NodeLabel>Oslo</y:NodeLabel></y:ShapeNode></data>
    </node><node id="n1"/><edge id="e0" source="n0" target="n1"/></graph></graphml>"""
    assert cpe.read_graph(write(text, "a.graphml")).edges == (("Oslo", "n1"),)


def test_thousands_of_defaults_apply_to_thousands_of_nodes(write):
    keys = "".join(f'<key id="k{at}"><default>{at}</default></key>' for at in range(3000))
    nodes = "".join(f'<node id="{at}"/>' for at in range(3000))
    text = f'<graphml>{keys}<graph>{nodes}<edge source="0" target="1"/></graph></graphml>'
    assert cpe.read_graph(write(text, "a.graphml"), "k7").values == {("0", "1"): 7}


DEEP = "[" * 600 + "]" * 600


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.edges", "a b {" + "1: 1, " * 200_000 + "}"),
        ("a.json", f'{{"links": [{{"source": {DEEP}, "target": 1, "w": 1}}]}}'),
        ("a.json", f'{{"links": [{{"source": 0, "target": 1, "w": {DEEP}}}]}}'),
        ("a.json", '{"links": [{"source": [{}], "target": 1, "w": 1}]}'),
    ],
    ids=["long dict", "deep id", "deep value", "object in an id"],
)
def test_outsized_parts_are_refused(write, name, text):
    with pytest.raises(cpe.Error, match=name):
        cpe.read_graph(write(text, name), "w")


def test_a_column_named_directed_gives_the_direction(write):
    assert cpe.read_graph(write("source,target,directed\na,b,true\nb,a,TRUE\n")).directed
    assert not cpe.read_graph(write("source,target,directed\na,b,false\n")).directed


def test_the_sides_of_a_bipartite_edge_list_stay_apart(write):
    graph = cpe.read_graph(write("% bip posweighted\n% 2 1 2\n1 1 5\n1 2 2\n", "a.edges"))
    assert graph.edges == (("left 1", "right 1"), ("left 1", "right 2"))


def test_dimacs_has_arcs_or_edges(write):
    graph = cpe.read_graph(write("c roads\np sp 3 2\na 1 2 5\na 2 1 7\n", "a.gr"))
    assert (graph.directed, graph.values) == (True, {("1", "2"): 5, ("2", "1"): 7})
    assert graph.nodes == ("1", "2", "3")
    graph = cpe.read_graph(write("p edge 2 1\ne 1 2\n", "a.col"), format="dimacs")
    assert (graph.directed, graph.edges, graph.values) == (False, (("1", "2"),), None)
    with pytest.raises(cpe.InputError, match="announces 2 links, but has 1"):
        cpe.read_graph(write("p sp 3 2\na 1 2 5\n", "a.gr"))
