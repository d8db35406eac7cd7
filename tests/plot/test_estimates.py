"""The plot of the means draws the result's numbers."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import cpe


def drawn(result):
    ax = cpe.plot.means(result, ax=Figure(figsize=(4, 3)).subplots())
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=20)
    return ax, {line.get_label(): line.get_xdata().tolist() for line in ax.lines}


def test_each_mean_has_its_interval_and_its_name():
    history = {"$a^$": [3, 4], "b": [0, 1], "c": [1, 2]}
    space = cpe.make_space("top_k", arms=list(history), k=1)
    result = cpe.assess(space, history, noise=cpe.Gaussian(1), minimize=True)
    ax, points = drawn(result)
    assert points == {"in the answer": [0.5], "other arms": [1.5, 3.5]}
    assert [name.get_text() for name in ax.get_yticklabels()] == ["b", "c", r"\$a^\$"]
    lines = {part.get_gid(): part.get_segments() for part in ax.collections}
    assert tuple(lines["in the answer"][0][:, 0]) == result.intervals["b"]


def test_thousands_of_arms_have_ranks_and_all_their_means_in_view():
    history = dict(enumerate(np.random.default_rng(0).normal(size=(3000, 1))))
    ax, points = drawn(cpe.assess(cpe.make_space("top_k", arms=range(3000), k=10), history))
    assert (len(points["in the answer"]), ax.get_ylabel()) == (10, "3,000 arms, by rank")
    assert (
        ax.get_xlim()[0]
        < min(points["other arms"])
        < max(points["in the answer"])
        < ax.get_xlim()[1]
    )


def test_arms_with_no_mean_are_counted_or_refused():
    space = cpe.make_space("top_k", arms=range(3), k=1)
    ax, points = drawn(cpe.Study(space, noise=cpe.Gaussian(1)).result())
    assert not points and "3 with no mean" in ax.get_xlabel()
    with pytest.raises(cpe.InputError, match="no arm's mean"):
        drawn(cpe.explore(space, sum, feedback="total", budget=20))
