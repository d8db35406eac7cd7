"""What a study says of refused, capped and repeated values."""

import functools

import numpy as np
import pytest

import cpe
from tests.studies.helpers import NOISE, reopened, top_two

PAIR = cpe.make_space("top_k", arms=["a", "b"], k=1)
REFUSED = "A value of 'a' was refused"


@pytest.mark.parametrize("way", ["tell", "run"])
def test_a_value_outside_the_range_leaves_a_lasting_warning(new_study, way):
    study = new_study(PAIR, noise=cpe.Bounded(0, 100), minimize=True)
    with pytest.raises(cpe.MeasurementError, match="gave 500"):
        study.tell(study.ask()[0].id, 500) if way == "tell" else study.run(lambda arm: 500)
    with pytest.warns(cpe.DataWarning, match=REFUSED):
        result = reopened(study).run({"a": 5, "b": 20}.get)
    assert result.status == "in_question" and REFUSED in str(result)


@pytest.mark.parametrize("value", [None, "slow", float("nan")])
def test_what_is_no_number_is_not_blamed_on_the_range(new_study, value):
    study = new_study(PAIR, noise=cpe.Bounded(0, 100))
    with pytest.raises(cpe.MeasurementError, match=r"a finite number|gave no value"):
        study.run(lambda arm: value)
    assert study.result().concerns == ()


def test_a_result_says_that_it_is_about_capped_values():
    noise = cpe.Bounded(0, 2, clip=True)
    result = cpe.explore(PAIR, {"a": 0.5, "b": 900}.get, noise=noise, minimize=True)
    assert result.best == {"a"} and len(result.notes) == 1 and "capped values" in result.notes[0]
    with pytest.warns(cpe.DataWarning, match="Check the range's units"):
        cpe.explore(PAIR, {"a": 20, "b": 900}.get, noise=noise, minimize=True, tolerance=0.01)


@pytest.mark.parametrize(("high", "hinted"), [(30_000, True), (30, False)])
def test_a_run_that_a_wide_range_holds_up_says_so(high, hinted):
    log = cpe.Replay({"a": [18, 22], "b": [18, 22.001]})
    result = cpe.explore(PAIR, log, noise=cpe.Bounded(0, high), delta=0.05, budget=2000, seed=0)
    assert ("tighter range" in str(result)) == hinted


def test_the_same_history_counts_once(new_study):
    study = new_study(top_two(), noise=NOISE)
    assert study.add_history({"a": [1, 2], "b": [3]}) == 3
    study = reopened(study)
    with pytest.warns(cpe.DataWarning, match="skipped"):
        assert study.add_history({"b": [3.0], "a": [2, 1]}) == 0
    assert study.add_history({"a": [1, 3], "b": [2]}) == 3
    assert study.add_history({"a": [1, 2], "b": [3]}, again=True) == 3
    assert study.result().imported == 9


def test_an_export_replaces_a_file_only_when_told_to(path):
    study, log = cpe.Study(top_two(), noise=NOISE, path=path), path.with_name("log.csv")
    log.write_text("precious")
    with pytest.raises(cpe.InputError, match="overwrite=True"):
        study.export(log)
    assert log.read_text() == "precious"
    study.export(log, overwrite=True)
    assert log.read_text(encoding="utf-8-sig").startswith("id,arm,value")


def test_small_differences_of_huge_values_survive():
    rng = np.random.default_rng(0)
    bits = {"a": rng.random(20_000) < 0.55, "b": rng.random(20_000) < 0.45}
    history = {arm: 1e12 + values for arm, values in bits.items()}
    result = cpe.assess(PAIR, history, noise=cpe.Bounded(1e12, 1e12 + 1))
    assert (result.status, result.best) == ("certified", {"a"})
    assert result.means["a"] - 1e12 == pytest.approx(bits["a"].mean(), abs=5e-4)


def test_a_gap_bound_stays_within_the_range():
    assert cpe.explore(PAIR, lambda arm: 0.5, noise=cpe.Bounded(0, 1), budget=4).gap_bound == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"noise": cpe.Gaussian(1e-200)},
        {"noise": cpe.Bounded(0, 1e-160)},
        {"noise": cpe.Gaussian(1e200)},
        {"noise": NOISE, "tolerance": 1e300},
    ],
)
def test_scales_that_floats_cannot_square_are_refused(settings):
    with pytest.raises(cpe.InputError, match=r"1e\+100"):
        cpe.Study(PAIR, **settings)


@pytest.mark.parametrize("noise", [cpe.Gaussian(0.2), cpe.Estimated()])
def test_a_cached_measure_is_a_concern(noise):
    rng = np.random.default_rng(0)

    def measure(arm):
        return rng.normal({"a": 0.5, "b": 0.1}[arm], 0.2)

    with pytest.warns(cpe.DataWarning, match="all the same"):
        assert cpe.explore(PAIR, functools.cache(measure), noise=noise).concerns == ("constant",)
    assert cpe.explore(PAIR, measure, noise=noise).concerns == ()
    assert cpe.explore(PAIR, {"a": 1, "b": 0}.get, noise=cpe.Gaussian(0)).concerns == ()


@pytest.mark.filterwarnings("ignore:Each arm's values are all the same")
@pytest.mark.parametrize("others", [{}, {"z": -1.0}], ids=["alone", "beside another"])
@pytest.mark.parametrize("offsets", [None, 0.1])
def test_arms_that_have_only_shown_one_value_are_not_told_apart(others, offsets):
    values = {"a": 0.1, "b": 0.1, **others}
    space, log = cpe.make_space("top_k", arms=values, k=1), {a: [v] for a, v in values.items()}
    settings = {"noise": cpe.Estimated(), "delta": 0.05, "budget": 5000, "offsets": offsets}
    assert cpe.explore(space, cpe.Replay(log), **settings).status == "in_question"


@pytest.mark.filterwarnings("ignore:Each arm's values are all the same")
def test_rare_events_are_waited_for():
    coins = cpe.Simulator.bernoulli({"a": 0.0002, "b": 0.001})
    answers = [
        cpe.explore(PAIR, coins, noise=cpe.Estimated(), seed=seed).best for seed in range(20)
    ]
    assert answers.count({"a"}) <= 1


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize(
    ("space", "settings"),
    [(PAIR, {"feedback": "total"}), (cpe.make_space("subsets", arms=["b"]), {"offsets": -0.0002})],
)
def test_totals_or_a_lone_arm_of_only_zeros_certify_nothing(space, settings):
    result = cpe.explore(
        space, lambda _: 0, noise=cpe.Estimated(), delta=0.05, budget=2000, **settings
    )
    assert result.status == "in_question"
    settled = cpe.explore(
        space, lambda chosen: 5.0 * ("b" in chosen), noise=cpe.Estimated(), **settings
    )
    assert (settled.status, settled.best) == ("in_question", {"b"})


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("minimize", [False, True])
def test_an_offset_does_not_tell_totals_of_only_zeros_apart(minimize):
    settings = {"noise": cpe.Estimated(), "delta": 0.05, "budget": 2000, "minimize": minimize}
    result = cpe.explore(PAIR, lambda _: 0, feedback="total", offsets=[0.1, 0.0999], **settings)
    assert result.status == "in_question"


@pytest.mark.filterwarnings("ignore::cpe.DataWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("feedback", ["decision", "total"])
def test_a_cached_measure_of_whole_decisions_is_a_concern(feedback, seed):
    space = cpe.make_space("top_k", arms=["a", "b", "c"], k=2)
    source = cpe.Simulator.gaussian({"a": 0.5, "b": 0.4, "c": 0.35}, 0.2, seed=seed)
    measure = source.total if feedback == "total" else source.parts
    settings = {"noise": cpe.Gaussian(0.2), "feedback": feedback, "budget": 90, "seed": seed}
    assert cpe.explore(space, functools.cache(measure), **settings).concerns == ("constant",)
    assert cpe.explore(space, measure, **settings).concerns == ()


def test_rounding_is_no_spread_of_exact_totals():
    def total(chosen):
        return 0.1 + 0.7 * ("a" in chosen) + 0.2 * ("b" in chosen)

    space = cpe.make_space("subsets", arms=["a", "b"])
    study = cpe.Study(space, feedback="total", noise=cpe.Gaussian(0), seed=0)
    study.run(total, pulls=2)
    study.add_history([(chosen, total(chosen)) for chosen in space] * 3)
    assert study.run(total).concerns == ()
