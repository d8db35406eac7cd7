"""The example plugin, installed as a user would install it."""

import doctest
import importlib
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.spaces.registry import registry
from cpe.testing import check_space

PLUGIN = Path(__file__).parents[2] / "plugins" / "cpe_knapsack"


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", target, PLUGIN]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(target)
        registry.cache_clear()
        yield target
    sys.modules.pop("cpe_knapsack", None)
    registry.cache_clear()


def knapsack(sizes, capacity):
    return cpe.make_space("knapsack", arms=range(len(sizes)), sizes=sizes, capacity=capacity)


def test_it_is_found_by_name_beside_the_built_in_spaces(installed):
    assert {"knapsack", "path"} <= set(cpe.available_spaces())
    module = sys.modules[type(knapsack([1], 1)).__module__]
    assert Path(module.__file__).parent == installed


def test_it_passes_the_check():
    check_space(knapsack([4, 3, 0, 2, 9, 5, 10**20], 8))


def test_its_example_runs():
    outcome = doctest.testmod(importlib.import_module("cpe_knapsack"))
    assert (outcome.failed, outcome.attempted) == (0, 2)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-5, 9)), max_size=7), st.integers(0, 20))
def test_argmax_equals_brute_force(items, capacity):
    sizes, weights = np.array(items, float).reshape(-1, 2).T
    subsets = np.array(list(itertools.product([0, 1], repeat=len(items))))
    best = knapsack(sizes, capacity).argmax(weights)
    assert sizes[best].sum() <= capacity
    assert weights[best].sum() == (subsets @ weights)[subsets @ sizes <= capacity].max()


def test_a_learner_solves_it():
    source = cpe.Simulator.gaussian({0: 5.0, 1: 4.0, 2: 3.0}, 0.5)
    result = cpe.explore(knapsack([4, 3, 2], 5), source, noise=cpe.Gaussian(0.5), seed=0)
    assert (result.best, result.status) == ({1, 2}, "certified")


@pytest.mark.parametrize(
    ("sizes", "capacity", "message"),
    [
        ([1, 2.5], 3, "size of 1 must be a whole number"),
        ([-1, 2], 3, "size of 0 must be a whole number"),
        ([1, 2], -3, "capacity must be a whole number.*-3"),
        ([1, 2], "3", "capacity must be a whole number.*'3'"),
        ([10**9, 2], 10**9, "larger unit"),
    ],
)
def test_bad_arguments_are_explained(sizes, capacity, message):
    with pytest.raises(cpe.Error, match=message):
        knapsack(sizes, capacity)
