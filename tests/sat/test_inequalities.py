from hypothesis import given, strategies as st

from cpe import sat

TERM = st.tuples(st.integers(-(2**90), 2**90), st.integers(-(10**12), 10**12))


@given(st.lists(TERM, max_size=4), st.sampled_from([-(2**200), -1, 0, 2**200]))
def test_a_long_sum_is_capped_to_the_last_unit(terms, room):
    model, ranges = sat.new_model(), [(value - 1, value + 1) for _, value in terms]
    variables = [model.new_int_var(value, value, "") for _, value in terms]
    total = sum(factor * value for factor, value in terms)
    sat.add_at_most(model, variables, [factor for factor, _ in terms], total + room, ranges)
    assert (sat.solve(model)[0] == "OPTIMAL") == (room >= 0)
