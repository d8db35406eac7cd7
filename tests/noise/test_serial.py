"""How much correlation in time inflates the variance of a mean."""

import numpy as np
from scipy.signal import lfilter

from cpe.noise.serial import Series


def test_an_arm_with_few_values_keeps_its_inflation_beside_arms_with_many():
    rng, series = np.random.default_rng(0), Series(3)
    for arm, count in enumerate([2000, 2000, 28]):
        series.add(np.full(count, arm), lfilter([1], [1, -0.8], rng.normal(size=count)))
    assert series.inflation(lambda: 1).min() > 4
