from itertools import permutations

import pytest

import cpe
from cpe.analysis.exchange import climbing
from tests import brute
from tests.analysis.cases import BUILT_IN
from tests.custom_spaces import ArgmaxOnly


@pytest.mark.parametrize(
    "name", ["trees", "assignment 3x4", "matchings", "paths of K5", "planning"]
)
def test_the_climb_reaches_the_width_and_never_passes_it(name, monkeypatch):
    monkeypatch.setattr(climbing, "RESTARTS", 1)
    space = BUILT_IN[name]()
    assert max(climbing.widths_needed(cpe.Oracle(ArgmaxOnly(space)))) == brute.width(list(space))


def test_arborescences_need_a_path_and_its_reverse():
    space = cpe.make_space("arborescence", edges=list(permutations(range(9), 2)), root=0)
    assert 16 in climbing.widths_needed(cpe.Oracle(ArgmaxOnly(space)))
