import pytest
from matplotlib.figure import Figure

import cpe
from tests.studies.test_metrics import ARMS, ASKED, NOISE, simulator


def answered(name, arms=ARMS):
    return cpe.explore(arms, simulator(), noise=NOISE, budget=400, seed=0, **ASKED[name][0])


def points(ax, name):
    return {
        tuple(point) for line in ax.lines if line.get_gid() == name for point in line.get_xydata()
    }


def test_the_front_is_drawn_at_its_totals():
    result = answered("front")
    at = {arm: (result.metrics["usd"].means[arm], result.means[arm]) for arm in ARMS}
    ax = cpe.plot.front(result, ax=Figure().subplots())
    assert points(ax, "the answer") == {at["a"], at["b"], at["c"]}
    assert points(ax, "other decisions") == {at["d"]}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("usd (less is better)", "score (more is better)")
    turned = cpe.plot.front(result, x="score", ax=Figure().subplots())
    assert points(turned, "other decisions") == {at["d"][::-1]}


def test_a_limit_is_a_line():
    ax = cpe.plot.front(answered("limit"), ax=Figure().subplots())
    assert {x for x, _ in points(ax, "limit")} == {0.5}


def test_it_needs_two_metrics():
    with pytest.raises(cpe.InputError, match="needs two of the result's metrics, and it has 'sc"):
        cpe.plot.front(answered("front"), x="ms")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("front", 'alt="The decisions by two metrics.'),
        ("ranking", "<td>1. c</td>"),
        ("worse", '<p class="answer">c is worse than a by more than 0.1.</p>'),
        ("none", '<p class="answer">No decision meets the limits.</p>'),
        ("prices", "<p>Limit: score at least 0.55; the answer&#39;s is 0."),
    ],
)
def test_the_page_fits_the_question(name, text, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    assert text in cpe.plot.page(answered(name))
