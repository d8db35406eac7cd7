import numpy as np
import pytest

import cpe
from cpe.analysis.information.ceilings import ceilings
from tests.analysis.cases import BUILT_IN


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_decision_exceeds_a_ceiling_and_the_last_are_close(name):
    oracle, generator = cpe.Oracle(BUILT_IN[name]()), np.random.default_rng(0)
    rows = oracle.listed(100, "").astype(float)
    axes = generator.normal(size=(oracle.size, 4))
    highest = ((rows @ axes) ** 2).sum(axis=1).max()
    assert highest <= min(ceilings(oracle, axes, rows[:2], np.ones(2))) <= 2 * highest
