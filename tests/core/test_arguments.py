import numpy as np
import pytest

import cpe
from cpe.core.arguments import checked_count
from cpe.testing import check_learner, check_space

SOURCE = cpe.Simulator.bernoulli([0.2, 0.8])
SPACE = cpe.make_space("top_k", arms=[0, 1], k=1)


def test_a_count_includes_its_ends_and_becomes_a_plain_int():
    counts = [checked_count("n", np.int8(count), 1, 3) for count in (1, 3)]
    assert counts == [1, 3] and {*map(type, counts)} == {int}
    with pytest.raises(cpe.InputError, match="n must be a whole number from 1 to 3; got 4"):
        checked_count("n", 4, 1, 3)


@pytest.mark.parametrize("count", [True, 2.0, "2", None, -1])
@pytest.mark.parametrize(
    "call",
    [
        lambda count: SOURCE.sample(0, count),
        lambda count: cpe.Verify(min_round=count),
        lambda count: cpe.batched(len, size=count),
        lambda count: cpe.questions.Ranking(count),
        lambda count: cpe.problems.multi_bandit(count),
        lambda count: cpe.compare(SPACE, SOURCE, ["uniform"], runs=count, budget=10),
        lambda count: check_learner("csar", runs=count),
        lambda count: check_space(SPACE, trials=count),
    ],
)
def test_counts_are_refused_alike(call, count):
    with pytest.raises(cpe.InputError, match="must be a whole number"):
        call(count)
