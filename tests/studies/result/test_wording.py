"""What a result prints, and what its other forms hold."""

import contextlib
import io
import json
import pickle

import pytest

import cpe
from tests.studies.helpers import MEANS, NOISE, simulator, top_two


def test_a_concern_takes_the_place_of_the_word_certified():
    with pytest.warns(cpe.DataWarning):
        result = cpe.explore(top_two(), MEANS.get, noise=NOISE)
    assert (result.status, result.concerns) == ("in_question", ("constant",))
    for text in (str(result), result._repr_html_()):
        assert "In question: the data contradict an assumption (constant)" in text
        assert "Certified" not in text
    assert result.to_frame().attrs["concerns"] == ("constant",)


@pytest.mark.parametrize(
    ("noise", "algorithm", "causes", "words"),
    [
        (cpe.Estimated(), None, ("noise",), "(the noise was estimated)"),
        (NOISE, "top_two", ("learner",), "(the stopping rule of top_two is not"),
        (NOISE, None, (), "with probability at least 0.95."),
    ],
)
def test_it_says_what_is_approximate(noise, algorithm, causes, words):
    result = cpe.explore(top_two(), simulator(), noise=noise, algorithm=algorithm, seed=0)
    assert (result.approximations, result.approximate) == (causes, bool(causes))
    assert words in str(result)


@pytest.mark.parametrize(("sample", "words"), [(False, "listed cases"), (True, "population")])
def test_it_says_which_cases_it_is_about(sample, words):
    cases = cpe.Cases(range(500), sample=sample)
    result = cpe.explore(
        top_two(), lambda arm, _: MEANS[arm], cases=cases, noise=cpe.Bounded(0, 1), seed=0
    )
    assert words in str(result).splitlines()[2] and words in " ".join(result.assumptions)
    assert f"{result.pulls / 20:.3g}% of the table's 2,000 cells" in str(result)


@pytest.mark.parametrize("k", [14, 100, 300])
def test_an_answer_is_whole_or_cut_between_labels(k):
    arms = [f"a rather long name for the model number {at}" for at in range(k + 1)]
    space = cpe.make_space("top_k", arms=arms, k=k)
    line = str(cpe.assess(space, {arm: [-at] for at, arm in enumerate(arms)})).splitlines()[0]
    shown = ", ".join(arms[:k]) if k <= 100 else f"{', '.join(arms[:20])} and 280 more (300 arms)"
    assert line == f"Best: {shown}"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-8"])
def test_every_report_prints_to_any_standard_output(encoding):
    means = {("s", "東京"): 1.0, ("東京", "t"): 1.0, ("s", "t"): 3.0}
    space = cpe.make_space("path", edges=list(means), source="s", target="t")
    source, settings = cpe.Simulator.gaussian(means, 0.3), {"noise": NOISE, "minimize": True}
    result = cpe.explore(space, source, seed=0, **settings)
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(stream):
        print(result, cpe.complexity(space, means), cpe.lower_bound(space, means, 1, 0.1))
        print(result.to_json(), flush=True)
    lines = stream.buffer.getvalue().decode(encoding).splitlines()
    assert lines[0] == (
        "Best: s → 東京 → t" if encoding == "utf-8" else r"Best: s -> \u6771\u4eac -> t"
    )
    assert json.loads(lines[-1]) == json.loads(result.to_json())


def test_a_result_fits_a_file_in_the_default_encoding_of_windows(monkeypatch):
    space = cpe.make_space("path", edges=[("s", "a"), ("a", "t")], source="s", target="t")
    result = cpe.explore(space, lambda arm: 1.0, noise=cpe.Gaussian(0))
    monkeypatch.setattr("locale.getpreferredencoding", lambda _: "cp1252")
    assert str(result).encode("cp1252").startswith(b"Best: s -> a -> t")


def test_the_frame_the_json_and_a_pickle_agree():
    result = cpe.explore(top_two(), simulator(), noise=NOISE, seed=0)
    copy, fields = pickle.loads(pickle.dumps(result)), json.loads(result.to_json())
    assert (copy.runner_up, copy.interval, str(copy)) == (
        result.runner_up,
        result.interval,
        str(result),
    )
    assert fields["interval"] == list(result.interval)
    assert fields["intervals"] == [[arm, list(ends)] for arm, ends in copy.intervals.items()]
    assert fields["runner_up"]["added"] == list(result.runner_up.added)
    frame = result.to_frame().set_index("arm")
    assert (frame.low["b"], frame.high["b"]) == result.intervals["b"]
    assert set(frame.query("runner_up").index) == result.runner_up.decision


def test_labels_are_text_in_a_notebook():
    history = {"<script>x</script>": [2], "a & b": [1]}
    html = cpe.assess(cpe.make_space("top_k", arms=list(history), k=1), history)._repr_html_()
    assert "<script>" not in html and "<td>&lt;script&gt;x&lt;/script&gt;</td>" in html


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("cases", [None, cpe.Cases.seeds()])
def test_advice_on_equal_values_under_estimated_works(cases):
    settings = {"cases": cases, "tolerance": 0.1, "budget": 500}
    stuck = cpe.explore([0, 1], lambda *_: 1.0, noise=cpe.Estimated(), **settings)
    assert "cpe.Bounded" in str(stuck) and "only a larger" not in str(stuck)
    assert (
        cpe.explore([0, 1], lambda *_: 1.0, noise=cpe.Bounded(), **settings).status == "certified"
    )


@pytest.mark.parametrize("precision", [None, 0.005])
def test_a_tolerance_is_advised_only_if_it_would_certify(precision):
    ties = cpe.Simulator.gaussian({"a": 0.5, "b": 0.5}, 0.1)
    settings = {"precision": precision, "delta": 0.05, "budget": 200, "seed": 0}
    result = cpe.explore(["a", "b"], ties, noise=cpe.Gaussian(0.1), **settings)
    result.study.set_tolerance(1.1 * result.gap_bound)
    assert ("set_tolerance" in str(result)) == (precision is None)
    assert (result.study.result().status == "certified") == (precision is None)
