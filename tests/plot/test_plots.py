import io
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure

import cpe


class BestOne(cpe.DecisionSpace):
    def argmax(self, weights):
        return np.arange(len(weights)) == weights.argmax()


@pytest.fixture
def ax():
    figure = Figure(figsize=(3, 2))
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="raw", dpi=20)


def explored(space, **settings):
    source = cpe.Simulator.gaussian({arm: at for at, arm in enumerate(space.arms)}, 1)
    return cpe.explore(space, source, seed=0, **(settings or {"budget": 10 * len(space.arms)}))


def by_name(ax, name):
    return next(part for part in ax.collections if part.get_gid() == name)


def test_a_grid_has_each_pull_and_the_answer_in_its_cell(ax):
    space = cpe.make_space("assignment", pairs=[(0, 0), (0, 1), (1, 2), (1, 0)])
    result = explored(space)
    assert cpe.plot.decision(space, result, ax=ax) is ax
    cells = ax.collections[0].get_array()
    assert {pair: cells[pair] for pair in space.arms} == dict(result.counts)
    assert cells.mask.sum() == 2
    assert {(box.get_y() + 0.5, box.get_x() + 0.5) for box in ax.patches} == result.best


def test_a_graph_has_the_answer_between_its_nodes(ax):
    edges = [("a", "b", 0), ("b", "a", 1), ("b", "$\\c$"), ("a", "a"), ("a", "$\\c$")]
    spots = {"a": (0, 0), "b": (1, 0), "$\\c$": (0, 1)}
    space = cpe.make_space("spanning_tree", edges=edges)
    result = explored(space)
    cpe.plot.decision(space, result, positions=spots, ax=ax)
    ends = {(tuple(line[0]), tuple(line[-1])) for line in by_name(ax, "answer").get_segments()}
    assert ends == {(spots[edge[0]], spots[edge[1]]) for edge in result.best}
    lines = by_name(ax, "arms")
    first, second = (line[8] for line in lines.get_segments()[:2])
    assert first[1] == -second[1] != 0
    lightness = lines.get_colors()[:, :3].sum(axis=1)
    assert (np.diff(lightness[np.argsort(result.counts.array)]) <= 0).all()


@pytest.mark.parametrize("positions", [None, {"a": (5, 5)}, {"a": (0, 0), "c": (2, 2)}])
def test_nodes_without_coordinates_are_placed(ax, positions):
    space = cpe.make_space("matching", edges=[("a", "b"), ("c", "b"), ("x", "y")])
    cpe.plot.decision(space, explored(space), positions=positions, ax=ax)
    assert len({text.get_position() for text in ax.texts}) == 5


def test_a_directed_graph_has_arrows(ax):
    edges = [("s", "a"), ("a", "t"), ("s", "t")]
    space = cpe.make_space("path", edges=edges, source="s", target="t", directed=True)
    cpe.plot.decision(space, explored(space), ax=ax)
    assert sum(hasattr(text, "arrow_patch") for text in ax.texts) == 3


@pytest.mark.parametrize(
    "arms, drawn",
    [
        (list(product("ab", "xy")), "QuadMesh"),
        ([("a", "b"), ("b", "c")], "LineCollection"),
        (["a", 1, ("b", "c")], "Rectangle"),
    ],
)
def test_the_labels_choose_the_picture_for_an_unknown_space(ax, arms, drawn):
    space = BestOne(arms)
    cpe.plot.decision(space, explored(space), ax=ax)
    assert type([*ax.collections, *ax.patches][0]).__name__ == drawn


def test_bars_keep_the_answer_among_many_arms(ax):
    space = cpe.make_space("top_k", arms=range(100), k=1)
    result = explored(space)
    cpe.plot.decision(space, result, ax=ax)
    names = [int(name.get_text()) for name in ax.get_yticklabels()]
    assert [bar.get_width() for bar in ax.patches] == [result.counts[arm] for arm in names]
    assert result.best <= set(names) and len(names) == 60
    with pytest.raises(cpe.InputError, match="kind may be 'bars'"):
        cpe.plot.decision(space, result, kind="grid")


@pytest.mark.parametrize("kind", ["grid", "graph", "bars"])
def test_a_study_with_no_values_can_be_drawn(ax, kind):
    space = BestOne(product("ab", "xy"))
    result = cpe.Study(space, noise=cpe.Gaussian(1)).result()
    assert cpe.plot.decision(space, result, kind=kind, ax=ax).get_title("left").startswith("No")
    assert len(cpe.plot.progress(result, ax=ax).lines[0].get_xdata()) == 0


@pytest.mark.parametrize("tolerance", [0, 0.5])
def test_progress_shows_the_whole_trace_and_the_certificate(ax, tolerance):
    result = explored(BestOne(list("abc")), noise=cpe.Gaussian(1), tolerance=tolerance)
    assert cpe.plot.progress(result, ax=ax) is ax
    trace, star, *level = ax.lines
    assert trace.get_xydata().tolist() == [list(point) for point in result.trace]
    assert star.get_xydata().tolist() == [[result.pulls, result.gap_bound]]
    assert [line.get_ydata()[0] for line in level] == [tolerance] * bool(tolerance)
    assert ax.get_ylim()[0] <= result.gap_bound
    cpe.plot.progress(result, label="again", ax=ax)
    assert len(ax.texts) == bool(tolerance)
    assert len({line.get_color() for line in ax.get_legend().get_lines()}) == 2


def test_progress_needs_a_noise_model():
    with pytest.raises(cpe.InputError, match="noise="):
        cpe.plot.progress(explored(BestOne(list("ab"))))


def test_complexities_are_sorted_beside_chens(ax):
    report = cpe.complexity(BestOne(list("abc")), [0.0, 1.0, 0.5])
    assert cpe.plot.complexities(report, ax=ax) is ax
    chen, ours = (line.get_ydata().tolist() for line in ax.lines)
    assert (ours, chen) == ([16, 16, 4], [16, 16, 4])
    assert [name.get_text() for name in ax.get_xticklabels()] == ["b", "c", "a"]


@pytest.mark.parametrize("means", [[1, 1], [1, 1, 0]])
def test_tied_arms_are_counted_below_the_plot(ax, means):
    cpe.plot.complexities(cpe.complexity(BestOne(range(len(means))), means), ax=ax)
    assert "2 with $H_i$ = ∞" in ax.get_xlabel()


def test_without_ax_a_plot_makes_its_own_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = cpe.plot.complexities(cpe.complexity(BestOne(list("ab")), [0, 1]))
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_a_plot_names_what_it_draws():
    space = BestOne(["a", "b"])
    study = cpe.Study(space, budget=10)
    for draw in (cpe.plot.progress, lambda given: cpe.plot.decision(space, given)):
        with pytest.raises(cpe.InputError, match=r"study.result\(\); got a Study"):
            draw(study)
    with pytest.raises(cpe.InputError, match=r"from cpe.complexity; got a Result"):
        cpe.plot.complexities(study.result())
