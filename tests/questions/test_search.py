import numpy as np
from hypothesis import given, settings, strategies as st

import cpe
from cpe.questions import Claim, Lead
from cpe.questions.search import RivalSearch
from tests.custom_spaces import Family
from tests.questions.situations import ARMS, eighths, families

conditions = st.tuples(st.lists(eighths(-8, 8), min_size=ARMS, max_size=ARMS), eighths(-10, 6))


@settings(max_examples=80)
@given(families, st.lists(conditions, min_size=1, max_size=3), st.integers(0, 9))
def test_a_search_rules_out_exactly_what_a_list_does(family, terms, named):
    space = Family(ARMS, family)
    over, weights = space.rows[-1], [np.array(row) for row, _ in terms]
    bars = [bar + 1e-13 for _, bar in terms]
    claim = Claim((Lead(over),) * len(terms), besides=space.rows[:named])
    leads = (1.0 * space.rows[named:] - over) @ np.transpose(weights)
    proven = RivalSearch(cpe.Oracle(space)).rules_out(claim, weights, bars)
    assert proven == (not (leads > bars).all(axis=1).any())


def test_a_search_that_runs_out_of_calls_proves_nothing():
    space = Family(3, [{0}, {1}, {2}])
    claim, query = Claim((Lead(space.rows[0]),), besides=space.rows), ([np.ones(3)], [-1.0])
    assert RivalSearch(cpe.Oracle(space)).rules_out(claim, *query)
    assert not RivalSearch(cpe.Oracle(space), most_calls=2).rules_out(claim, *query)
