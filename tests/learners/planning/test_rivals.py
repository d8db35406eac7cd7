"""The working set, which keeps only flips, against the rivals' whole masks."""

import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from cpe.core.state import restore, snapshot
from cpe.learners.planning.rivals import Rivals

SIZE = 6
masks = arrays(bool, SIZE)


@given(masks, st.lists(masks, max_size=6), masks, masks)
def test_it_agrees_with_whole_masks(first, decisions, leader, settled):
    rivals = Rivals.none(SIZE)
    rivals.follow(first)
    rivals.add(decisions)
    rivals.add(decisions)
    rivals.follow(leader)
    rivals.settle(settled := settled & (np.arange(SIZE) < 2))
    rivals = restore(Rivals, snapshot(rivals))

    rows = [row for row in dict.fromkeys(map(tuple, decisions)) if (row != first).any()]
    flips = np.array(rows, bool).reshape(-1, SIZE) != leader
    flips = flips[flips.any(axis=1) & ~(flips & settled).any(axis=1)]
    weights, values = 2.0 ** np.arange(SIZE), np.arange(len(flips), 0.0, -1)
    assert np.array_equal(rivals.masks, flips != leader)
    assert np.array_equal(rivals.sums(weights), flips @ weights)
    assert np.array_equal(rivals.gaps(weights), weights @ leader - (flips != leader) @ weights)
    assert np.array_equal(rivals.flipped(), flips.any(axis=0))
    least = np.where(flips, values[:, None], np.inf).min(axis=0, initial=np.inf)
    assert np.array_equal(rivals.least(values), least)
