"""Whole decisions on spaces with many arms."""

import numpy as np
import pytest
from hypothesis import given, settings

import cpe
from cpe.learners.models.decisions import covers
from cpe_spaces.paths import Paths, frontier, usable
from tests.custom_spaces import Family
from tests.learners.driving import families
from tests.learners.probing import listed
from tests.plugins.paths.graphs import grid


@settings(max_examples=30)
@given(families())
def test_a_cover_holds_every_arm_that_is_in_a_decision(family):
    space = Family(family[1] + 1, family[0])
    oracle, rows = cpe.Oracle(space), listed(space)
    found = covers.cover(oracle, np.ones(oracle.size, bool), rows[:1])
    assert {row.tobytes() for row in found} <= {row.tobytes() for row in rows}
    assert (found.any(axis=0) == rows.any(axis=0)).all()


def test_a_cover_that_would_be_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(covers, "MOST_CELLS", 1000)
    space = cpe.make_space("top_k", arms=range(100), k=1)
    with pytest.raises(cpe.TooLargeError, match="over 10 decisions to hold each of these 100 arms"):
        cpe.explore(space, dict.fromkeys, feedback="decision", noise=cpe.Gaussian(1))


def test_routes_on_two_way_streets_are_certified_with_no_solver(monkeypatch):
    monkeypatch.setattr(frontier, "MAX_STATES", 0)
    monkeypatch.delattr(usable, "best_circuit")
    edges, *ends = grid(12, 12)
    space = Paths(edges + [edge[::-1] for edge in edges], *ends, directed=True)
    means = np.random.default_rng(0).uniform(1, 3, len(space.arms))
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), 0.1)
    settings = {"noise": cpe.Gaussian(0.1), "tolerance": 1.0, "algorithm": cpe.Verify(1)}
    result = cpe.explore(space, source, feedback="decision", minimize=True, seed=0, **settings)
    assert result.status == "certified" and result.pulls < 5000
    assert means[space.arms.mask(result.best)].sum() <= means[space.argmax(-means)].sum() + 1
    assert np.count_nonzero(result.counts.array == 0) >= 44  # the ways back along the rim
