import json
from itertools import pairwise

import numpy as np
import pytest

import cpe
from cpe.data.datasets import NAMES

MEASURED = [
    "flights_4x11.csv.gz",
    "flights_sparse.csv.gz",
    "mmlupro_4x4.csv.gz",
    "mmlupro_14x14.csv.gz",
    "rtt_seattle_graph12.csv.gz",
    "rtt_seattle_match8x8.csv.gz",
]


@pytest.mark.parametrize("name", NAMES)
def test_bundled_data_has_its_credit(name):
    path = cpe.dataset_path(name)
    assert path.stat().st_size > 0
    assert path.name in path.with_name("CREDITS.md").read_text(encoding="utf-8")
    assert "CC" in cpe.dataset_credit(name)


def test_an_unknown_name_gets_the_list():
    with pytest.raises(cpe.InputError, match="choose from flights_4x11"):
        cpe.dataset_path("flights")


@pytest.mark.parametrize(
    "name", [*MEASURED, "zoo_abilene.csv", "zoo_geant2012.csv", "TataNld.json"]
)
def test_files_give_the_known_optima(reference_data, name):
    facts = json.loads((reference_data / "optima.json").read_text())[name]
    for optimum in facts["optima"]:
        if name in MEASURED:
            arms = facts["columns"][:2]
            means = cpe.read_table(reference_data / name, arms, optimum["column"]).means
        else:
            means = cpe.read_graph(reference_data / name, "dist" if "json" in name else "km").values
        kind, best = optimum["problem"], optimum["best"]
        arguments = {"pairs" if kind == "assignment" else "edges": list(means)}
        if kind == "path":
            arguments |= {"source": optimum["source"], "target": optimum["target"]}
            best = pairwise(best)
        space = cpe.make_space(kind, **arguments)
        weights = np.array(list(means.values()))
        chosen = space.argmax(-weights if optimum["sense"] == "min" else weights)
        assert len(means) == facts["arms"]
        assert set(map(frozenset, space.arms.pick(chosen))) == set(map(frozenset, best))
        assert weights[chosen].sum() == pytest.approx(optimum["value"], abs=1e-7)


@pytest.mark.parametrize(
    "name, nodes, edges, placed",
    [("Abilene.gml", 11, 14, 11), ("Kdl.gml", 754, 899, 726), ("Geant2012.graphml", 40, 61, 37)],
)
def test_raw_topology_zoo_files(reference_data, name, nodes, edges, placed):
    graph = cpe.read_graph(reference_data / name)
    assert (len(set(graph.nodes)), len(graph.edges), len(graph.positions)) == (nodes, edges, placed)
    space = cpe.make_space("spanning_tree", edges=graph.edges, nodes=graph.nodes)
    assert space.argmax(np.ones(edges)).sum() == nodes - 1
