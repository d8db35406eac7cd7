"""Every export comes back whole, and says what a study must know of its values."""

import numpy as np
import pandas as pd
import pytest

import cpe

pytestmark = pytest.mark.filterwarnings("ignore::cpe.DataWarning")
UNIT, CAPPED = cpe.Bounded(0, 1), cpe.Bounded(0, 1, clip=True)
AWKWARD = ["-O2", "a\rb", "a\r\nb", " a", "a", "origin", "value", "=1", "'-d", "007", "NA"]
KINDS = [{}, {"cases": range(300)}, {"feedback": "decision"}, {"feedback": "total"}]


def measure_of(settings, high=1.0):
    rng = np.random.default_rng(0)
    if settings.get("feedback") == "decision":
        return lambda chosen: {arm: high * rng.random() for arm in chosen}
    return lambda *_: high * rng.random()


def values_of(study):
    return sorted(repr((each.arm, each.case, each.value)) for each in study.measurements())


@pytest.fixture(params=["study", "export"])
def carried(request, tmp_path):
    """Gives a stored study in each form that `add_history` takes."""

    def form(old):
        old.export(tmp_path / "old.csv", overwrite=True)
        return old if request.param == "study" else tmp_path / "old.csv"

    return form


@pytest.mark.parametrize(
    ("arms", "settings"),
    [
        *((AWKWARD, settings) for settings in KINDS),
        ([(1, "x"), (1, "-y")], {"cases": AWKWARD}),
        ([(1, "x"), 2], {"feedback": "total"}),
        ([1, 2], {"cases": [*"xxyzx"]}),
        ([1, 2], {"cases": cpe.Cases([*"xxyzx"], repeatable=True)}),
    ],
)
def test_an_export_comes_back_whole(tmp_path, arms, settings):
    old = cpe.Study(arms, noise=UNIT, path=tmp_path / "old", **settings)
    pulls = old.run(measure_of(settings), pulls=40).pulls
    for name in "old.csv", "old.xlsx":
        old.export(tmp_path / name)
        new = cpe.Study(arms, noise=UNIT, path=tmp_path / f"{name}.cpe", **settings)
        assert new.add_history(tmp_path / name) == pulls > 8
        assert values_of(new) == values_of(old)


def test_an_export_that_was_sorted_goes_back_into_its_order(tmp_path):
    old, new = (cpe.Study([1, 2], noise=UNIT, path=tmp_path / at) for at in "ab")
    old.run(measure_of({}), pulls=20)
    old.export(path := tmp_path / "old.csv")
    pd.read_csv(path, dtype=str).sort_values("value").to_csv(path, index=False)
    new.add_history(path)
    assert [each.value for each in new.measurements()] == [one.value for one in old.measurements()]


def test_another_table_is_not_taken_for_an_export(tmp_path):
    (path := tmp_path / "flights.csv").write_text("arm,value,origin\n1,0.5,JFK\n")
    with pytest.raises(cpe.InputError, match="read any other table with"):
        cpe.Study([1, 2], noise=UNIT).add_history(path)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize("repeatable", [None, True])
def test_cases_are_found_by_their_content_after_one_was_inserted(path, carried, form, repeatable):
    def cases(*first):
        rows = [{"text": f"q{at % 8}", "level": float("nan")} for at in (*first, *range(10))]
        return cpe.Cases(
            form([{"text": "new"} if first else rows[0], *rows[1:]]), False, repeatable
        )

    old = cpe.Study([1, 2], noise=UNIT, cases=cases(), path=path)
    pulls = old.run(lambda arm, case: int(case["text"][1]) / 10).pulls
    new = cpe.Study([1, 2], noise=UNIT, cases=cases(0))
    assert new.add_history(carried(old)) == pulls >= 16
    asked = []
    new.run(lambda arm, case: asked.append(case["text"]) or 0.5, pulls=2)
    assert asked == ["new", "new"]


@pytest.mark.parametrize("settings", KINDS)
def test_capped_values_cannot_go_to_a_wider_range(path, carried, settings):
    old = cpe.Study([1, 2], noise=CAPPED, path=path, **settings)
    old.run(measure_of(settings, high=2), pulls=20)
    for noise in cpe.Bounded(0, 2, clip=True), cpe.Estimated():
        new = cpe.Study([1, 2], noise=noise, **settings)
        with pytest.raises(cpe.InputError, match="may have been capped"):
            new.add_history(carried(old))
        assert new.result().imported == 0
    for noise in CAPPED, cpe.Bounded(-1, 0.5, clip=True):
        assert cpe.Study([1, 2], noise=noise, **settings).add_history(carried(old)) == 20


@pytest.mark.parametrize("settings", KINDS)
def test_a_result_says_that_its_total_is_of_capped_values(new_study, settings):
    values = iter([1.5, 0.3, 0.2, 0.4, 0.6] * 4 + [0.1] * 5)
    by_arm = settings.get("feedback") == "decision"
    result = new_study([1, 2], noise=CAPPED, **settings).run(
        lambda arm, *_: dict.fromkeys(arm, next(values)) if by_arm else next(values), pulls=25
    )
    assert result.capped_share == 0.16
    assert "of capped values" in str(result).splitlines()[1]
    assert "16% of the values" in str(result)


@pytest.mark.parametrize("settings", KINDS)
def test_the_concern_of_a_refused_value_comes_along(path, carried, settings):
    old = cpe.Study([1, 2], noise=UNIT, path=path, **settings)
    old.run(measure_of(settings), pulls=20)
    with pytest.raises(cpe.MeasurementError):
        old.run(measure_of(settings, high=100))
    new = cpe.Study([2, 3, 1], noise=cpe.Bounded(0, 100), **settings)
    new.add_history(carried(old))
    assert "refused" in new.result().concerns


@pytest.mark.parametrize("settings", [*KINDS, {"cases": cpe.Cases(range(300), sample=True)}])
def test_a_shortlist_pays_for_the_arms_that_it_was_chosen_from(path, carried, settings):
    old = cpe.Study([*range(6)], noise=UNIT, path=path, **settings)
    old.run(measure_of(settings), pulls=60)
    short, whole = (cpe.Study([*range(size)], noise=UNIT, **settings) for size in (2, 6))
    problems = []
    for study in short, whole:
        study.add_history(carried(old))
        study.ask()
        problems.append(study._session.state.engine.adapter.problem)
    jointly = settings.get("feedback") == "total" or isinstance(settings.get("cases"), cpe.Cases)
    assert problems[0].delta == pytest.approx(0.05 / (5 * 6 * 15) if jointly else 0.05 * 2 / 6)
    assert problems[0].delta_spent > 0
    assert (problems[1].delta, problems[1].delta_spent) == (0.05, 0)


@pytest.mark.parametrize(
    "settings", [{}, {"cases": cpe.Cases(range(300), repeatable=False)}, *KINDS[2:]]
)
def test_lost_values_come_along_once(path, carried, settings):
    old, measure = cpe.Study([1, 2], noise=UNIT, path=path, **settings), measure_of(settings)
    old.fail(old.ask()[0].id)
    old.run(measure, pulls=20)
    new = cpe.Study([1, 2], noise=UNIT, **settings)
    assert [new.add_history(carried(old)) for _ in range(2)] == [20, 0]
    assert new.result().lost == old.result().lost == 1


def test_a_gap_in_a_growing_log_of_random_cells_counts_once():
    study = cpe.Study([1, 2], noise=UNIT, cases=cpe.Cases(range(9), repeatable=False))
    log = [(1, 0, None), (1, 1, 0.25), (2, 0, 0.75), (2, 1, None)]
    assert [study.add_history(log[:end]) for end in (2, 4)] == [1, 1]
    assert study.result().lost == 2


@pytest.mark.parametrize("settings", KINDS[:2])
def test_several_metrics_come_back_whole_and_keep_their_caps(tmp_path, carried, settings):
    def study(name, usd):
        noise = {"score": UNIT, "usd": usd}
        return cpe.Study([1, 2], noise=noise, objective="score", path=tmp_path / name, **settings)

    old, new, draw = study("a", CAPPED), study("b", CAPPED), measure_of(settings)
    old.run(lambda *_: {"score": draw(), "usd": 2 * draw()}, pulls=20)
    assert [new.add_history(carried(old)) for _ in range(2)] == [20, 0]
    assert values_of(new) == values_of(old)
    with pytest.raises(cpe.InputError, match="may have been capped"):
        study("c", cpe.Bounded(0, 2)).add_history(carried(old))


@pytest.mark.parametrize("feedback", ["arm", "total"])
def test_an_export_whose_accents_were_decomposed_loses_no_arm(path, feedback):
    settings = {"noise": cpe.Bounded(0, 1), "feedback": feedback}
    old, export = cpe.Study(["Köln", "Bonn"], path=path, **settings), path.with_suffix(".csv")
    old.run(lambda _: 0.5, pulls=6)
    old.export(export)
    export.write_text(export.read_text("utf-8").replace("ö", "o\u0308"), "utf-8")
    assert cpe.Study(["Köln", "Bonn"], **settings).add_history(export) == 6
