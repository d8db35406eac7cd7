"""A page stands alone, and users' text stays text in it."""

import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib.image
import pytest

import cpe
from cpe.plot import pages

MEANS = {"<script>a</script>": 0.9, '"b" & $c$': 0.5, "d": 0.1, "e": 0.0}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def study(path):
    space = cpe.make_space("top_k", arms=list(MEANS), k=1)
    with cpe.Study(space, noise=cpe.Gaussian(0.3), seed=0, path=path) as study:
        first = study.ask()[0]
        study.tell(first.id, 7)
        study.correct(first.id, MEANS[first.arm])
        study.drop(["e"])
        study.set_tolerance(0.05)
        study.set_failures("unrelated")
        study.run(cpe.Simulator.gaussian(MEANS, 0.3))
        yield study


def test_it_has_every_part_and_loads_nothing(study):
    page, result = Page(cpe.plot.page(study, title="<i>Which?")), study.result()
    assert not {"script", "i"} & set(page.tags)
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 3
    changes = ["corrected from 7", "went on without e", "tolerance went from 0 to 0.05"]
    changes.append("went from unknown to unrelated")
    parts = ["<i>Which?", "Certified: within 0.05", f"From {result.pulls} pulls", "in place of"]
    for words in (*MEANS, *result.assumptions, *changes, *parts):
        assert words in page.text


def test_without_matplotlib_it_says_why_there_are_no_plots(study, monkeypatch):
    monkeypatch.setattr(pages, "find_spec", lambda name: None)
    page = Page(cpe.plot.page(study))
    assert not page.links and "need cpe's plot extra" in page.text
    assert study.path.name in page.text


def test_it_opens_with_the_decision_as_a_picture_and_a_table():
    pairs = [(f"worker {row}", f"machine {column}") for row in range(8) for column in range(8)]
    means = {pair: float(pair[0][-1] == pair[1][-1]) for pair in pairs}
    space = cpe.make_space("assignment", pairs=pairs)
    result = cpe.explore(space, cpe.Simulator.gaussian(means, 0.1), noise=cpe.Gaussian(0.1), seed=0)
    opening = Page(cpe.plot.page(result).partition("<h2>The guarantee")[0])
    assert opening.tags.index("img") < opening.tags.index("table")
    assert opening.tags.count("tr") == 1 + 8
    assert space.describe(result.best) not in opening.text


def test_a_telephone_gets_plots_whose_text_it_can_show(study):
    images = re.findall(
        r'max-width[^>]*srcset="data:image/png;base64,([^"]+)', cpe.plot.page(study)
    )
    assert len(images) == 3
    for image in images:
        inches = matplotlib.image.imread(io.BytesIO(base64.b64decode(image))).shape[1] / pages._DPI
        assert 9 / 72 / inches * 358 > 11  # The pixels of 9 points, on a screen of 390.


def test_quantiles_are_not_called_means():
    space = cpe.make_space("top_k", arms=list("abc"), k=2)
    log = {arm: [at + step / 100 for step in range(99)] for at, arm in enumerate("abc")}
    result = cpe.explore(space, cpe.Replay(log), noise=cpe.Quantile(0.5), seed=0)
    ax = cpe.plot.means(result)
    page = Page(cpe.plot.page(replace(result, assumptions=()))).text
    for text in str(result), result._repr_html_(), page, ax.get_xlabel(), ax.get_title("left"):
        assert "0.5 quantile" in text and "mean" not in text.lower()


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("lost", [0, 1])
def test_lost_values_are_among_the_assumptions_only_if_there_are_some(lost):
    history = {"a": [1, 0, 1] + [None] * lost, "b": [0, 1, 0]}
    result = cpe.assess(["a", "b"], history, noise=cpe.Bounded(0, 1))
    assert result.lost == lost == Page(cpe.plot.page(result)).text.count("A lost value")
