"""A model's decisions against brute force in exact fractions, and the models that are refused."""

import json
import pickle
import random
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
from ortools.math_opt.python import mathopt

import cpe
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.testing import check_space
from cpe_spaces import MixedInteger
from cpe_spaces.mip import program
from tests import brute
from tests.plugins.families import hard_weights, random_forcing

ARMS = "abcde"
FACTORS = ["1", "1", "2", "0.1", "0.3", "7", "1.0000001", "12345.678901", "1e-7"]


def solvable(rows):
    """Whether real values satisfy rows of factors, each ending in the most that its sum may be."""
    while rows and len(rows[0]) > 1:
        pairs = product([row for row in rows if row[0] > 0], [row for row in rows if row[0] < 0])
        rows = [row[1:] for row in rows if not row[0]] + [
            [x / up[0] - y / down[0] for x, y in zip(up[1:], down[1:], strict=True)]
            for up, down in pairs
        ]
    return all(row[0] >= 0 for row in rows)


def random_model(seed):
    """Return a model with five arms, an integer and two real variables, and its decisions."""
    rng, model = random.Random(seed), mathopt.Model()
    variables = [model.add_binary_variable(name=arm) for arm in ARMS]
    variables.append(model.add_integer_variable(lb=-1, ub=1))
    variables += [model.add_variable(lb=0), model.add_variable(ub=2)]
    rows = [[0] * 6 + [Fraction(-1), 0, 0], [0] * 7 + [Fraction(1), 2]]
    for _ in range(rng.randint(2, 7)):
        texts = [rng.choice(["", "-"]) + rng.choice([*FACTORS, *"0000"]) for _ in variables]
        texts[6:] = texts[6:] if seed % 4 else ["0", "0"]
        most, equal = rng.choice(["0", "0.3", "1", "2", "-1"]), rng.random() < 0.2
        total = sum(float(text) * it for text, it in zip(texts, variables, strict=True))
        model.add_linear_constraint(expr=total, lb=float(most) if equal else None, ub=float(most))
        row = [Fraction(text) for text in [*texts, most]]
        rows += [row, [-number for number in row]] if equal else [row]

    def completes(values):
        return solvable([[*row[6:8], row[8] - np.dot(row[:6], values)] for row in rows])

    family = [
        chosen
        for chosen in brute.subsets(ARMS)
        if any(completes([*(int(arm in chosen) for arm in ARMS), n]) for n in (-1, 0, 1))
    ]
    return model, family


def tours(cities):
    """Round trips, with a real variable for each city's place in the order."""
    model = mathopt.Model()
    legs = {leg: model.add_binary_variable(name=str(leg)) for leg in permutations(range(cities), 2)}
    places = [model.add_variable(lb=0) for _ in range(cities)]
    for city, end in product(range(cities), (0, 1)):
        model.add_linear_constraint(sum(x for leg, x in legs.items() if leg[end] == city) == 1)
    for (tail, head), x in legs.items():
        if tail and head:
            model.add_linear_constraint(places[tail] - places[head] + cities * x <= cities - 1)
    return model


def knapsack(size):
    model, sizes = mathopt.Model(), np.random.default_rng(0).uniform(1, 9, size).round(2).tolist()
    items = [model.add_binary_variable(name=f"x{at}") for at in range(size)]
    model.add_linear_constraint(sum(s * x for s, x in zip(sizes, items, strict=True)) <= size / 3)
    return model


@pytest.mark.parametrize("eliminating", [True, False])
def test_every_query_agrees_with_brute_force(eliminating, monkeypatch):
    if not eliminating:
        monkeypatch.setattr(program, "eliminate", lambda rows, *_: rows)
    rng, sizes = np.random.default_rng(0), set()
    for seed in range(eliminating, 30, 2):
        model, family = random_model(seed)
        sizes.add(len(family))
        if not family:
            with pytest.raises(cpe.InputError, match="infeasible"):
                MixedInteger(model)
            continue
        space = MixedInteger(model)
        assert {chosen for chosen in brute.subsets(ARMS) if chosen in space} == set(family), seed
        assert space.arms.labels(space.varying()) == brute.varying(family), seed
        for name in "normal", "1e-12", "1e9 and a little":
            weights = hard_weights(rng, len(ARMS))[name]
            forcing = random_forcing(rng, space, family)
            allowed = brute.forced(family, *map(space.arms.pick, forcing))
            best = space.argmax_forced(weights, *forcing)
            right = (
                brute.best(allowed, dict(zip(ARMS, weights, strict=True))) if allowed else [None]
            )
            assert (None if best is None else space.arms.labels(best)) in right, (seed, name)
            bounds = space.value_bounds(weights, *forcing)
            for mask in map(space.arms.mask, allowed):
                assert np.where(mask, *bounds).min() >= weights[mask].sum(), (seed, name)
    assert len(sizes) > 5


@pytest.mark.parametrize(("need", "decisions"), [(1e-9, [["a"]]), (0, [[], ["a"]])])
def test_a_big_m_lets_nothing_through(need, decisions, monkeypatch):
    """Within a solver's usual tolerances, the flow passes with `a` off."""
    model = mathopt.Model()
    on, flow = model.add_binary_variable(name="a"), model.add_variable(lb=need)
    model.add_linear_constraint(flow <= 1e9 * on)
    assert sorted(map(sorted, MixedInteger(model))) == decisions
    monkeypatch.setattr(program, "eliminate", lambda rows, *_: rows)
    assert sorted(map(sorted, MixedInteger(model))) == decisions


def test_integers_need_no_bounds_where_the_constraints_settle_them():
    model = mathopt.Model()
    a, b, c = (model.add_binary_variable(name=name) for name in "abc")
    pairs, trucks = model.add_integer_variable(), model.add_integer_variable(lb=0)
    model.add_linear_constraint(a + b + c == 2 * pairs)
    model.add_linear_constraint(7 * a + 8 * b <= 10 * trucks)
    model.minimize(trucks + 2 * a)
    assert sorted(map(len, MixedInteger(model))) == [0, 2, 2, 2]
    space = MixedInteger(model, arms=["b", "a"])
    assert (space.coefficients, space.minimize, len(list(space))) == ({"b": 0, "a": 2}, True, 4)


def test_tours_pass_the_check_and_have_the_width_and_complexity_of_their_list():
    space = cpe.make_space("mip", model=tours(4))
    rounds = [(0, *order, 0) for order in permutations((1, 2, 3))]
    family = [frozenset(str(trip[at : at + 2]) for at in range(4)) for trip in rounds]
    assert not space.provides("formulate") and set(space) == set(family)
    check_space(space, trials=1)
    means = dict(zip(space.arms, np.random.default_rng(0).integers(99, size=12), strict=True))
    report = cpe.complexity(space, means, time_limit=None)
    right = brute.complexities(family, {arm: int(means[arm]) for arm in means}, space.arms)
    assert report.exact and report.width == brute.width(family)
    assert dict(report.per_arm) == pytest.approx({arm: float(h) for arm, h in right.items()})
    limited = space.subject_to(means, at_most=sorted(brute.value(means, u) for u in family)[2])
    assert len(list(limited)) == 3


def test_an_integer_model_passes_the_check():
    check_space(MixedInteger(knapsack(7)), trials=1)


def test_a_large_model_plans_with_a_heuristic_and_certifies_a_right_answer():
    space = MixedInteger(knapsack(50))
    means = np.random.default_rng(1).uniform(size=50)
    best = means[space.argmax(means)].sum()
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), 0.01, seed=0)
    result = cpe.explore(space, source, noise=cpe.Gaussian(0.01), tolerance=0.3, seed=0)
    assert space.provides("good_decision") and result.status == "certified"
    assert result.best in space and means[space.arms.mask(result.best)].sum() >= best - 0.3


def test_it_survives_pickle_json_and_a_deadline():
    space, weights = MixedInteger(tours(5)), np.random.default_rng(0).normal(size=20)
    with Deadline(0).in_force(), pytest.raises(OutOfTimeError):
        space.argmax(weights)
    best = space.argmax(weights).tolist()
    name, arguments = json.loads(json.dumps(space.recipe(), allow_nan=False))
    for copy in pickle.loads(pickle.dumps(space)), cpe.make_space(name, **arguments):
        assert (copy.argmax(weights).tolist(), copy.recipe()) == (best, space.recipe())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, x, y: m.add_linear_constraint(x + y <= -1e-9), "infeasible"),
        (lambda m, x, y: m.add_integer_variable(lb=0.2, ub=0.8, name="n"), "infeasible.*'n'"),
        (lambda m, x, y: m.maximize(x + y), "the model is unbounded"),
        (lambda m, x, y: m.minimize(x * y), "nonlinear: it has a quadratic objective"),
        (lambda m, x, y: m.add_quadratic_constraint(x * y <= 1), "nonlinear.*quadratic"),
        (lambda m, x, y: m.delete_variable(x), "no binary variables"),
        (lambda m, x, y: m.add_binary_variable(name="x"), "several variables named 'x'"),
        (lambda m, x, y: m.add_linear_constraint(np.nan * x <= 1), "the number nan"),
        (
            lambda m, x, y: m.add_linear_constraint(
                x == 2 * m.add_integer_variable(name="n") + 4 * m.add_integer_variable()
            ),
            "integer variable 'n' is unbounded",
        ),
    ],
)
def test_an_unusable_model_gets_its_cause(change, message):
    model = mathopt.Model()
    change(model, model.add_binary_variable(name="x"), model.add_variable(lb=0))
    with pytest.raises(cpe.InputError, match=message):
        MixedInteger(model)


def test_arms_must_be_binary_variables():
    with pytest.raises(cpe.InputError, match=r"'y' is not a binary variable.*'x0', 'x1'"):
        MixedInteger(knapsack(2), arms=["x0", "y"])


def test_miplib_has_its_published_optima(reference_data):
    optima = {"p0033": 3089, "lseu": 1120, "p0201": 7615, "p0282": 258411, "mod008": 307}
    for name, optimum in optima.items():
        space = cpe.make_space("mip", model=reference_data / "miplib" / f"{name}.mps.gz")
        costs = np.array(list(space.coefficients.values()))
        assert costs[space.argmax(-costs)].sum() == optimum


def test_a_study_of_a_model_that_minimises_must_be_told_its_direction(tmp_path):
    path = tmp_path / "pick.lp"
    path.write_text("Minimize\n cost: a + 2 b\nSubject To\n one: a + b = 1\nBinary\n a b\nEnd\n")
    space, exact = MixedInteger(path), cpe.Gaussian(0)
    with pytest.raises(cpe.InputError, match="minimize=True"):
        cpe.explore(space, space.coefficients.get, noise=exact)
    for minimize, best in (True, {"a"}), (False, {"b"}):
        stored = tmp_path / f"{minimize}.cpe"
        cpe.Study(space, noise=exact, minimize=minimize, path=stored)
        assert cpe.Study.open(stored).run(space.coefficients.get).best == best
