import gzip
import json

import networkx as nx
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.data import graphs

GML = """# by hand
graph [
  node [ id 0 label "Z&#252;rich" Longitude 8.5 Latitude 47.4 ]
  node [ id 1 label "NA" graphics [ x 1 y 2 ] ]
  node [ id 2 label "007" ]
  node [ id 3 label "alone" ]
  edge [ source 2 target 1 km 0 ]
  edge [ source 0 target 1 km 1.5 ]
  edge [ source 1 target 0 km 2E1 ]
]
"""
GRAPHML = """<?xml version="1.0"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="n" for="node" attr.name="label"/><key id="x" for="node" attr.name="x"/>
<key id="y" for="node" attr.name="y"/>
<key id="k" for="edge" attr.name="km"><default>0</default></key>
<graph edgedefault="undirected">
<node id="0"><data key="n">Zürich</data><data key="x">8.5</data><data key="y">47.4</data></node>
<node id="1"><data key="n">NA</data><data key="x">1</data><data key="y">2</data></node>
<node id="007"/><node id="alone"/>
<edge source="007" target="1"/>
<edge source="0" target="1"><data key="k">1.5</data></edge>
<edge source="1" target="0"><data key="k">20</data></edge>
</graph></graphml>
"""
JSON = """{"nodes": [{"id": 0, "name": "Zürich", "pos": [8.5, 47.4]},
{"id": 1, "name": "NA", "x": 1, "y": 2}, {"id": "007"}, {"id": "alone"}],
"links": [{"source": "007", "target": 1, "km": 0}, {"source": 0, "target": 1, "km": 1.5},
{"source": 1, "target": 0, "KM": "20"}]}
"""
VALUES = {("007", "NA"): 0, ("Zürich", "NA", 0): 1.5, ("NA", "Zürich", 1): 20}


@pytest.fixture
def read(tmp_path):
    def read(name, contents, value="km", **options):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return cpe.read_graph(path, value, **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("kind", ["gml", "GraphML", "json"])
def test_order_orientation_keys_nodes_and_coordinates_are_kept(read, kind, encoding):
    text = {"gml": GML, "GraphML": GRAPHML, "json": JSON}[kind].replace("\n", "\r\n")
    graph = read(f"net.{kind}.gz", gzip.compress(text.encode(encoding)))
    assert (graph.edges, dict(graph.values)) == (tuple(VALUES), VALUES)
    assert graph.nodes == ("Zürich", "NA", "007", "alone")
    assert graph.positions == {"Zürich": (8.5, 47.4), "NA": (1, 2)}
    assert graph.directed is False


@pytest.mark.parametrize(
    "name, text, value",
    [
        ("net.csv", "Source;Target;km\n007;NA;0\nZürich;NA;1,5\nNA;Zürich;20\n", "km"),
        ("net.edgelist", "# links\n007 NA 0\n\nZürich\tNA 1.5 # old\nNA Zürich 20\n", "weight"),
    ],
)
def test_a_repeated_row_is_a_parallel_link_and_says_so(read, name, text, value):
    with pytest.warns(cpe.DataWarning, match=r"line \d: .*parallel"):
        assert dict(read(name, text, value).values) == VALUES


def test_a_third_column_is_the_key(read):
    graph = read("net.tsv", "u\tv\tisp\tkm\na\tb\tx\t1\na\tb\ty\t2\n", arms=["u", "v", "isp"])
    assert dict(graph.values) == {("a", "b", "x"): 1, ("a", "b", "y"): 2}


def test_opposite_links_of_a_directed_graph_need_no_key(read):
    for graph in (
        read("a.gml", GML.replace("graph [", "graph [ directed 1")),
        read("a.graphml", GRAPHML.replace("undirected", "directed")),
        read("a.json", JSON.replace("{", '{"directed": true, ', 1)),
        read("a.txt", GML, directed=True, format="gml"),
    ):
        assert graph.directed
        assert graph.edges[1:] == (("Zürich", "NA"), ("NA", "Zürich"))


def test_nodes_that_share_a_label_stay_apart(read):
    text = GML.replace('"007"', '"NA"')
    assert read("a.gml", text).nodes == ("Zürich", "NA (1)", "NA (2)", "alone")
    assert read("a.gml", text, node_label="id").edges[0] == (2, 1)


def test_no_value_is_read_unless_asked_for(read):
    assert read("a.gml", GML, value=None).values is None


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.gml", GML.replace("km 1.5", "miles 1"), "line 8: .*'NA', 0.* no 'km'.*has 'miles'"),
        ("a.gml", GML.replace("1.5", "far"), "line 8, 'km': 'far' is not"),
        ("a.gml", GML.replace("source 2", "source 9"), "line 7: no node has the id 9"),
        ("a.gml", GML.replace("source 2", ""), "line 7: a link needs source and target"),
        ("a.gml", GML.replace("id 3", "id 2"), "line 6: two nodes have the id 2"),
        ("a.gml", GML[:-3], "cut short"),
        ("a.gml", GML + "]", "line 11: GML needs a key"),
        ("a.gml", "graph [ ]", "no links"),
        ("a.graphml", GRAPHML[:-30], r"not valid XML.* line \d+"),
        (
            "a.graphml",
            GRAPHML.replace('<edge source="1"', '<edge directed="true" source="1"'),
            "mix",
        ),
        ("a.graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entity"),
        ("a.json", JSON[:-5], "line 4: not valid JSON"),
        ("a.json", JSON.replace("1.5", "NaN"), r"links\[1\]: .* no 'km'"),
        ("a.json", JSON.replace("1.5", "[1]"), r"links\[1\], 'km': \[1\] is not"),
        ("a.json", "[1]", "not node-link"),
        ("a.json", '{"links": [[0, 1]]}', "list of objects"),
        ("a.csv", "source,target,km\na,b,1\nb,c,\n", "line 3: .* no 'km'"),
        ("a.edges", "a b\nNew York b 1\n", "line 2: .* not two nodes"),
    ],
)
def test_a_fault_is_named_with_its_file(read, name, text, message):
    with pytest.raises(cpe.InputError, match=f"{name}.*{message}"):
        read(name, text)


@pytest.mark.parametrize("name, opening", [("a.json", "["), ("a.gml", "a [ "), ("a.xml", "<a>")])
def test_deep_nesting_is_an_input_error(read, name, opening):
    with pytest.raises(cpe.InputError, match=name):
        read(name, opening * 20_000)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINKS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(graphs, limit, 2)
    with pytest.raises(cpe.TooLargeError, match="limit"):
        read("a.gml", GML)


NODES = st.sampled_from(["a", "é", "007", "x&y", "<b>"])
WRITERS = {
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
    "edgelist": nx.write_edgelist,
    "json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph))),
}


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@given(st.lists(st.tuples(NODES, NODES, st.floats(-1e20, 1e20)), min_size=1), st.booleans())
def test_reads_what_networkx_writes(tmp_path_factory, links, directed):
    written = nx.MultiDiGraph() if directed else nx.MultiGraph()
    written.add_weighted_edges_from(links)
    for kind, write in WRITERS.items():
        write(written, path := tmp_path_factory.getbasetemp() / f"written.{kind}")
        graph = cpe.read_graph(path, "weight", directed=directed if kind == "edgelist" else None)
        found = [(*edge[:2], value) for edge, value in graph.values.items()]
        assert (found, graph.directed) == (list(written.edges(data="weight")), directed)


def test_an_asymmetric_edge_list_is_directed(tmp_path):
    (path := tmp_path / "k.edges").write_text("% asym posweighted\n1 2 4\n")
    assert cpe.read_graph(path).directed


def test_a_node_that_was_saved_as_a_float_too_is_pointed_out(tmp_path):
    (path := tmp_path / "g.csv").write_text("source,target\n1,2.0\n2,3.0\n1,3\n")
    with pytest.warns(cpe.DataWarning, match="kept apart"):
        cpe.read_graph(path)
