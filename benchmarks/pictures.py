"""The plots of `cpe.plot` on the bundled data. Each shows one run, with seed 0.

The flights are replayed from their log. The networks' lengths are real, and their noise is
simulated. The data's credits are under [Files](../reference/files.md#bundled-data).
"""

from matplotlib.figure import Figure

import cpe
from benchmarks.harness import picture
from benchmarks.problems import BATCH

TITLE = "Pictures"


def panel(width, height):
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def shortest_tree(name, value, sigma, tolerance):
    graph = cpe.read_graph(cpe.dataset_path(name), value)
    space = cpe.make_space("spanning_tree", edges=graph.edges)
    source, noise = cpe.Simulator.gaussian(graph.values, sigma), cpe.Gaussian(sigma)
    result = cpe.explore(space, source, noise=noise, minimize=True, tolerance=tolerance, seed=0)
    return graph, space, result


def sections(run):
    log = cpe.read_table(cpe.dataset_path("flights_4x11"), ["carrier", "dest"], "on_time")
    routes = cpe.make_space("assignment", pairs=log.arms)
    settings = {"noise": cpe.Bounded(0, 1), "tolerance": 3 if run.quick else 0.1, "seed": 0}
    flights, baseline = (
        cpe.explore(routes, log, algorithm=each, **settings)
        for each in ("verify", cpe.CLUCB(BATCH))
    )
    tata, tata_trees, tata_result = shortest_tree("TataNld", "dist", 20, 300 if run.quick else 30)
    _, geant_trees, geant_result = shortest_tree("zoo_geant2012", "km", 100, 200)

    figure = Figure(figsize=(13, 5.6), layout="constrained")
    axes = figure.subplot_mosaic(
        [["tree", "grid"], ["tree", "progress"]], gridspec_kw={"hspace": 0.08}
    )
    cpe.plot.decision(geant_trees, geant_result, ax=axes["tree"])
    cpe.plot.decision(routes, flights, ax=axes["grid"])
    for result in (flights, baseline):
        cpe.plot.progress(result, ax=axes["progress"])
    titles = {
        "tree": "The shortest spanning tree (orange), from simulated noise",
        "grid": "The most punctual destinations for four airlines, from real flights",
        "progress": "How far from the best those destinations can be",
    }
    for name, title in titles.items():
        axes[name].set_title(title, loc="left")
    yield "## Where the pulls go\n\n" + picture(
        run, figure, "readme", "A spanning tree, an assignment, and progress toward its certificate"
    )

    figure, ax = panel(8, 3.2)
    cpe.plot.decision(routes, flights, ax=ax)
    yield "## An assignment\n\nEach cell has the measured on-time share.\n\n" + picture(
        run, figure, "assignment", "Four airlines by eleven destinations"
    )

    figure, ax = panel(7, 8)
    cpe.plot.decision(tata_trees, tata_result, positions=tata.positions, ax=ax)
    yield "## A graph with coordinates\n\n" + picture(
        run, figure, "network", "The shortest spanning tree of Tata's Indian network"
    )

    figure, ax = panel(7, 4)
    for result in (flights, baseline):
        cpe.plot.progress(result, ax=ax)
    yield "## Progress toward the certificate\n\nTwo learners on the flights.\n\n" + picture(
        run, figure, "progress", "The gap bound against the pulls"
    )

    figure, ax = panel(9, 4.5)
    cpe.plot.complexities(cpe.complexity(routes, log.means), ax=ax)
    yield "## Complexities\n\nThe arms of the flights.\n\n" + picture(
        run, figure, "complexities", "Each arm's complexity beside that of Chen et al."
    )
