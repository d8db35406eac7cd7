from itertools import permutations

import pytest

import cpe
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.deadlines import Deadline
from tests.analysis.cases import BUILT_IN
from tests.custom_spaces import ArgmaxOnly, AtMostTwo


@pytest.mark.parametrize(
    "name", ["knapsack", "assignment 3x4", "assignment with room", "matchings", "directed grid"]
)
def test_an_exchange_carries_over_to_decisions_that_agree_on_the_enabling_arms(name):
    oracle = cpe.Oracle(BUILT_IN[name]())
    rules, rows = SpaceFacts(oracle).rules, oracle.listed(100, "")
    known, carried = {row.tobytes() for row in rows}, 0
    for decision, other in permutations(rows, 2):
        agreeing = rows[(rows == decision)[:, rules.enabling(decision, other)].all(axis=1)]
        assert {row.tobytes() for row in agreeing ^ decision ^ other} <= known
        carried += len(agreeing) - 1
        held = decision & other
        assert not rows[rows[:, held].all(axis=1)][:, rules.shut_out(held)].any()
    assert carried > 0


@pytest.mark.parametrize(
    "constrain",
    [
        lambda model, chosen: model.add(chosen[1] + chosen[2] <= 1).only_enforce_if(chosen[0]),
        lambda model, chosen: model.add(sum(chosen.values()) != 1),
        lambda model, chosen: model.add(sum(chosen.values()) == 2 * model.new_bool_var("")),
    ],
)
def test_other_models_give_no_rules(constrain):
    space = cpe.make_space("cp_sat", arms=range(3), constrain=constrain)
    assert SpaceFacts(cpe.Oracle(space)).rules is None


def test_a_hopeless_listing_is_given_up_early():
    oracle = cpe.Oracle(ArgmaxOnly(cpe.make_space("top_k", arms=range(60), k=30)))
    assert SpaceFacts(oracle).listing(Deadline(None), limit=20_000) is None
    assert oracle.calls < 5_000


def test_a_listing_that_just_fits_is_finished():
    listing = SpaceFacts(cpe.Oracle(AtMostTwo(range(40)))).listing(Deadline(None), limit=821)
    assert len(listing.rows) == 821
