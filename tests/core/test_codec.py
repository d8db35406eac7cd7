import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

from cpe.core import codec

labels = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters())
    | st.sampled_from(["$list", "\ud800"])
    | st.binary()
    | st.dates()
    | st.datetimes()
    | st.fractions()
    | st.decimals(allow_nan=False)
    | st.uuids(),
    lambda parts: st.lists(parts, max_size=3).map(tuple) | st.frozensets(parts, max_size=3),
    max_leaves=5,
)


@given(labels | st.lists(labels, max_size=3) | st.dictionaries(labels, labels, max_size=3))
def test_plain_values_come_back_with_their_types(value):
    back = codec.loads(codec.dumps(value))
    assert (back, type(back)) == (value, type(value))
    assert codec.dumps(back) == codec.dumps(value)


@given(arrays.arrays(st.sampled_from([bool, int, float]), arrays.array_shapes(min_side=0)))
def test_arrays_come_back_bit_for_bit(array):
    back = codec.loads(codec.dumps({"$array": array.T}))["$array"]
    assert (back.dtype, back.shape, back.tobytes()) == (
        array.dtype,
        array.T.shape,
        array.T.tobytes(),
    )
    assert back.flags.writeable


@pytest.mark.parametrize("value", [object(), print, {"a": [np.random.default_rng(0)]}])
def test_code_and_objects_are_refused(value):
    with pytest.raises(TypeError, match="not plain data"):
        codec.dumps(value)


def test_a_file_cannot_smuggle_objects_in_as_an_array():
    with pytest.raises(ValueError, match="OBJECT"):
        codec.loads('{"$array": ["O", [1], "AAAAAAAAAAA="]}')
