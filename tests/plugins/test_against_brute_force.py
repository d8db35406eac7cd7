"""Every query of every space but paths, against the definitions."""

import json
import pickle
from itertools import combinations, islice

import numpy as np
import pytest

import cpe
from cpe.testing import check_space
from cpe_spaces import ConstraintSpace
from tests import brute
from tests.plugins.families import KINDS, cases, cp_sat, hard_weights, joined, random_forcing

pytestmark = pytest.mark.parametrize("kind", KINDS)

CLOSED_FORMS = ("top_k", "multi_bandit", "spanning_tree", "forest", "subsets", "planning_tree")


def by_arm(space, weights):
    return dict(zip(space.arms, weights.tolist(), strict=True))


@pytest.mark.parametrize(("backend", "count"), [("auto", 30), ("ortools", 8)])
def test_argmax_is_exact_at_any_sign_and_scale(kind, backend, count):
    rng = np.random.default_rng(0)
    for case in cases(kind, count):
        space = case.build(backend)
        for name, weights in hard_weights(rng, len(space.arms)).items():
            best = brute.best(case.family, by_arm(space, weights))
            assert space.arms.labels(space.argmax(weights)) in best, (case, name)


def test_forcing_and_flip_costs(kind):
    rng = np.random.default_rng(1)
    for case in cases(kind, 24):
        space = case.build()
        for name, weights in hard_weights(rng, len(space.arms)).items():
            include, exclude = random_forcing(rng, space, case.family)
            family = brute.forced(case.family, space.arms.pick(include), space.arms.pick(exclude))
            means = by_arm(space, weights)
            best = space.argmax_forced(weights, include, exclude)
            if family:
                assert space.arms.labels(best) in brute.best(family, means), (case, name)
            else:
                assert best is None, (case, name)
            costs = [float(cost) for cost in brute.flip_costs(family, means, space.arms).values()]
            # Where decisions differ in size, or costs come from totals, weights compete with zero.
            shifts = case.name not in (
                "matching",
                "enumerated",
                "arborescence",
                "subject_to",
                "product",
            )
            spread = np.ptp(weights if shifts else np.append(weights, 0))
            expected = pytest.approx(costs, rel=1e-12, abs=1e-13 * spread)
            assert space.flip_costs(weights, include, exclude).tolist() == expected, (case, name)


def test_value_bounds_cover_every_decision(kind):
    rng = np.random.default_rng(5)
    for case in cases(kind, 12):
        space = case.build()
        for name, weights in hard_weights(rng, len(space.arms)).items():
            include, exclude = random_forcing(rng, space, case.family)
            inside, outside = space.value_bounds(weights, include, exclude)
            slack = 1e-13 * np.abs(weights).sum()
            for decision in brute.forced(case.family, *map(space.arms.pick, (include, exclude))):
                mask = space.arms.mask(decision)
                bounds = np.where(mask, inside, outside)
                assert (bounds >= weights[mask].sum() - slack).all(), (case, name)


def test_listing_membership_and_varying_arms(kind):
    rng = np.random.default_rng(2)
    for case in cases(kind, 30):
        space = case.build()
        listed = list(space)
        assert len(listed) == len(case.family) and set(listed) == set(case.family), case
        assert space.arms.labels(space.varying()) == brute.varying(case.family), case
        for decision in case.family[:6]:
            assert decision in space
            near = decision ^ space.arms.labels(rng.random(len(space.arms)) < 0.2)
            assert (near in space) == (near in case.family), case


def test_formulate_allows_exactly_the_decisions(kind):
    for case in cases(kind, 8):
        space = case.build()
        listed = list(ConstraintSpace(space.arms, space.formulate))
        assert len(listed) == len(case.family) and set(listed) == set(case.family), case


def test_code_lengths_allow_for_every_decision(kind):
    for case in cases(kind, 24):
        space = case.build()
        lengths = np.array([space.code_length(space.arms.mask(one)) for one in case.family])
        assert np.exp(-lengths).sum() <= 1 + 1e-9, case


def test_width_follows_definition_2(kind):
    for case in cases(kind, 30):
        space, width = case.build(), brute.width(case.family)
        assert space.width() in (None, width), case
        if bounds := space.width_bounds(10):
            assert bounds[0] <= width <= bounds[1], case
            assert bounds[0] == bounds[1] or kind.__name__ in (
                "capacities",
                "largest_assignment",
            ), case
            low, high = space.width_bounds(0)
            assert low <= width <= high, case


def test_simplicities_follow_definition_5(kind):
    rng = np.random.default_rng(3)
    closed_form = kind.__name__ in CLOSED_FORMS
    for case in cases(kind, 20):
        space = case.build()
        if kind is joined:
            closed_form = all(part.provides("simplicities") for part in space.parts)
        assert space.provides("simplicities") == closed_form
        for name in ("normal", "ties", "1e9 and a little") if closed_form else ():
            weights = hard_weights(rng, len(space.arms))[name]
            expected = brute.simplicities(case.family, by_arm(space, weights), space.arms)
            expected = pytest.approx(list(map(float, expected.values())), rel=1e-9, abs=0)
            assert space.simplicities(weights).tolist() == expected, (case, name)


def test_split_is_whole_only_for_independent_decisions(kind):
    for case in cases(kind, 30):
        space = case.build()
        lacks = kind.__name__ in ("cp_sat", "arborescence", "limited")
        assert space.provides("split") != lacks or kind is joined
        for first, second in islice(combinations(case.family[::-1], 2), 0, 200, 7):
            if (part := space.split(space.arms.mask(first), space.arms.mask(second))) is not None:
                part = space.arms.labels(part)
                assert (part - first, part & first) in brute.valid_exchanges(
                    case.family, first, second
                ), case
                assert (part == first ^ second) == brute.independent(case.family, first, second)


@pytest.mark.parametrize("backend", ["auto", "ortools"])
def test_check_space_accepts_it(kind, backend):
    check_space(max(cases(kind, 3), key=lambda case: len(case.family)).build(backend))


def test_it_survives_pickle_and_its_recipe_survives_json(kind):
    for case in cases(kind, 5):
        space = case.build("ortools")
        weights = np.random.default_rng(4).normal(size=len(space.arms))
        best = space.argmax(weights)
        copies = [pickle.loads(pickle.dumps(space))]
        if kind is not cp_sat:
            name, arguments = json.loads(json.dumps(space.recipe()))
            copies.append(cpe.make_space(name, **arguments))
        for copy in copies:
            assert (copy.arms, copy.recipe()) == (space.arms, space.recipe())
            assert all(part.backend == "ortools" for part in getattr(copy, "parts", [copy]))
            assert copy.argmax(weights).tolist() == best.tolist()


def test_bad_weights_never_reach_a_solver(kind):
    space = max(cases(kind, 3), key=lambda case: len(case.family)).build("ortools")
    size = len(space.arms)
    for bad in (np.nan, np.inf, -np.inf):
        for query in (space.argmax, space.flip_costs):
            with pytest.raises(cpe.InputError, match="must be finite"):
                query(np.append(np.zeros(size - 1), bad))
    with pytest.raises(cpe.InputError, match=f"there are {size} arms"):
        space.argmax(np.zeros(size + 1))
    with pytest.raises(cpe.InputError, match=f"there are {size} arms"):
        space.contains(np.zeros(size + 1, bool))
