"""A constraint space keeps its model between queries, and no query may leave a trace in it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from ortools.sat.python.cp_model import Domain, LinearExpr

import cpe
from cpe import sat
from cpe_spaces import ConstraintSpace
from tests import brute

SIZES = [3, 1, 4, 1, 5, 2, 6]
ARMS = range(len(SIZES))
FAMILY = [
    frozenset(arms)
    for count in range(len(SIZES) + 1)
    for arms in combinations(ARMS, count)
    if sum(SIZES[arm] for arm in arms) <= 9
]


def knapsack(model, chosen):
    load = model.new_int_var(0, 9, "load")
    model.add(sum(SIZES[arm] * chosen[arm] for arm in ARMS) == load)


def queries(count):
    rng = np.random.default_rng(0)
    sides = rng.integers(4, size=(count, len(SIZES)))
    return [(rng.integers(-1, 3, len(SIZES)) * 1.0, side == 0, side == 1) for side in sides]


def answer(space, query):
    best = space.argmax_forced(*query)
    return None if best is None else space.arms.labels(best)


def test_threads_get_the_answers_of_a_fresh_space_even_on_ties():
    space, asked = ConstraintSpace(ARMS, knapsack), queries(60)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda query: answer(space, query), asked))
    assert None in answers
    for found, (weights, include, exclude) in zip(answers, asked, strict=True):
        family = brute.forced(FAMILY, space.arms.pick(include), space.arms.pick(exclude))
        assert found in (brute.best(family, dict(enumerate(weights))) if family else [None])
        assert found == answer(ConstraintSpace(ARMS, knapsack), (weights, include, exclude))


def test_queries_do_not_build_the_model_again():
    models = []
    space = ConstraintSpace(ARMS, lambda model, chosen: models.append(knapsack(model, chosen)))
    space.argmax(SIZES)
    built = len(models)
    space.flip_costs(SIZES)
    assert len(models) == built


def test_a_used_space_pickles_and_outlives_an_interrupted_query(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    space, weights = ConstraintSpace(ARMS, knapsack), 2.0 ** np.arange(len(SIZES))
    (best,) = brute.best(FAMILY, dict(enumerate(weights)))
    assert space.arms.labels(space.argmax(weights)) == best
    copy = pickle.loads(pickle.dumps(space))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sat.solving, "solve", interrupted)
        space.argmax_forced(weights, weights < 0, weights > 0)
    assert [it.arms.labels(it.argmax(weights)) for it in (space, copy)] == [best, best]


def test_a_constraint_that_is_returned_and_not_added_is_refused():
    class One(cpe.DecisionSpace):
        def formulate(self, model, chosen):
            return [sum(chosen.values()) == 1]

    with pytest.raises(cpe.InputError, match=r"model\.add"):
        ConstraintSpace(range(3), lambda model, chosen: sum(chosen.values()) <= 1)
    with pytest.raises(cpe.Error, match=r"model\.add"):
        cpe.Study(One(list("abc")), budget=9)


@pytest.mark.parametrize(
    "constrain",
    [
        lambda model, x: model.add(0.5 * x[0] + x[1] <= 1),
        lambda model, x: model.add(x[0] + x[1] <= 1.5),
        lambda model, x: model.add(np.float64(2) * x[0] + x[1] == 2),
        lambda model, x: model.add(x[0] / 2 <= 1),
        lambda model, x: model.add(Decimal("0.5") * x[0] <= 0),
        lambda model, x: model.add(x[0] * Fraction(1, 2) <= 0),
        lambda model, x: model.add_linear_constraint(x[0], 0, 1.5),
        lambda model, x: model.add_element(x[0], [0.5, 1], x[1]),
        lambda model, x: model.add_max_equality(x[0], [0.5 * (x[1] + x[0])]),
    ],
)
def test_a_fractional_number_is_named_as_the_cause(constrain):
    class Own(cpe.DecisionSpace):
        def formulate(self, model, chosen):
            constrain(model, chosen)

    with pytest.raises(cpe.InputError, match="takes only integers"):
        ConstraintSpace(range(2), constrain)
    with pytest.raises(cpe.InputError, match="takes only integers"):
        Own(range(2)).argmax([1, 1])


WAYS_TO_GIVE_A_NUMBER = [
    lambda model, x, number: model.add((x[0] + x[1]) * number >= 3),
    lambda model, x, number: model.add(~x[0] * number >= 2),
    lambda model, x, number: model.add(model.new_int_var(0, 1, "") * number >= x[0] + x[1]),
    lambda model, x, number: model.add(x[0] + number <= 2 * x[1]),
    lambda model, x, number: model.add(x[0] + x[1] - number >= 0),
    lambda model, x, number: model.add(x[0] + x[1] >= number),
    lambda model, x, number: model.add(x[0] + x[1] < number),
    lambda model, x, number: model.add(x[0] + x[1] != number),
    lambda model, x, number: model.add(LinearExpr.sum([x[0], x[1]]) == number),
    lambda model, x, number: model.add(LinearExpr.term(x[0], coeff=number) >= 2),
    lambda model, x, number: model.add(x[0] + x[1] == model.new_int_var(number, 4, "")),
    lambda model, x, number: model.add(x[0] + x[1] == model.new_constant(number)),
    lambda model, x, number: model.add_linear_constraint(x[0] + x[1], number, 3),
    lambda model, x, number: model.add_allowed_assignments([x[0] + x[1]], np.array([[number]])),
    lambda model, x, number: model.add_linear_expression_in_domain(
        x[0] + x[1], Domain.from_values([number])
    ),
]


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.float32])
@pytest.mark.parametrize("add", WAYS_TO_GIVE_A_NUMBER)
def test_a_number_of_any_type_is_exact_or_refused(add, kind):
    def space(number):
        return ConstraintSpace(range(2), lambda model, chosen: add(model, chosen, number))

    with pytest.raises(cpe.InputError, match=r"takes only integers.* number (1\.5|3/2)"):
        space(kind("1.5"))
    assert set(space(kind("2"))) == set(space(2))


def test_a_fraction_is_refused_where_formulate_is_only_a_shortcut():
    class Own(cpe.DecisionSpace):
        def argmax(self, weights):
            return weights == weights

        def formulate(self, model, chosen):
            model.add(chosen[0] + chosen[1] >= Decimal("1.5"))

    with pytest.raises(cpe.InputError, match="takes only integers"):
        cpe.Oracle(Own(range(2))).formulate(sat.new_model())


def test_or_tools_is_left_as_it_was_even_after_a_refusal():
    before = dict(vars(LinearExpr))
    with pytest.raises(cpe.InputError):
        ConstraintSpace(range(1), lambda model, chosen: model.add(chosen[0] <= Decimal("0.5")))
    assert all(vars(LinearExpr)[name] is method for name, method in before.items())


def test_a_very_long_sum_is_added_whole():
    model, terms = sat.new_model(), 300_000
    chosen = {0: model.new_bool_var("")}
    sat.add_constraints(lambda model, x: model.add(sum([x[0]] * terms) <= 1), model, chosen)
    assert list(model.proto.constraints[0].linear.coeffs) == [terms]


@pytest.mark.parametrize("in_another_thread", [False, True])
def test_sums_are_built_as_or_tools_builds_them(in_another_thread):
    def sums():
        model = sat.new_model()
        a, b, c, d = map(model.new_bool_var, "abcd")
        named = a + b
        return [str(each) for each in (named + c, named - 1, named, sum([a, b, c, d]))]

    def constrain(model, chosen):
        with ThreadPoolExecutor(1) as pool:
            built.extend(pool.submit(sums).result() if in_another_thread else sums())

    built = []
    sat.add_constraints(constrain, sat.new_model(), {})
    assert built == sums()


def test_another_error_in_the_constraints_stays_as_it_is():
    with pytest.raises(TypeError, match="has no len"):
        ConstraintSpace(range(2), lambda model, chosen: len(1.5))


@pytest.mark.parametrize("cases", [None, range(9)])
@pytest.mark.parametrize("capped", [False, True])
def test_a_study_begins_with_no_solve_for_an_optimum(monkeypatch, cases, capped):
    sets = np.random.default_rng(0).integers(210, size=(300, 4)).tolist()

    def cover(model, chosen):
        model.add(chosen[0] + (1 - chosen[1]) == 2)
        for members in sets:
            model.add_bool_or(chosen[arm] for arm in members)

    space = ConstraintSpace(range(210), cover)
    space = space.subject_to(1, at_most=200) if capped else space
    objectives, maximize = [], sat.maximize

    def watched(model, chosen, weights, **parameters):
        objectives.append(weights.any())
        return maximize(model, chosen, weights, **parameters)

    monkeypatch.setattr(sat, "maximize", watched)
    cpe.Study(space, noise=cpe.Bounded(0, 1), cases=cases)
    assert np.flatnonzero(~space.varying()).tolist() == [0, 1]
    assert not any(objectives)


def test_constraints_may_wait_for_a_thread_that_adds_its_own():
    before = dict(vars(LinearExpr))

    def constrain(model, chosen):
        pool.submit(ConstraintSpace, range(1), lambda model, chosen: None).result(timeout=10)
        model.add(chosen[0] <= Decimal("0.5"))

    with ThreadPoolExecutor(1) as pool, pytest.raises(cpe.InputError, match="only integers"):
        ConstraintSpace(range(1), constrain)
    assert all(vars(LinearExpr)[name] is method for name, method in before.items())
