from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from cpe.core.state import Saved, Unsaved, restore, snapshot
from cpe.core.stats import Stats


class Pair(NamedTuple):
    name: str
    stats: Stats | None


@dataclass(frozen=True)
class Part:
    setting: Unsaved[str]
    pairs: list[Pair]
    by_name: dict[str, Pair]
    ends: tuple[int, Pair]


class Holder:
    part: Saved[Part]
    maybe: Saved[Stats | None]
    cache: int

    def __init__(self, setting, pair, maybe=None):
        self.part = Part(setting, [pair], {"a": pair}, (np.int64(1), pair))
        self.maybe, self.cache = maybe, setting


def test_nested_state_comes_back_with_its_types_and_keeps_what_is_not_saved():
    stats = Stats.of(2, np.array([0, 0, 1]), np.array([1.0, 2.0, 5.0]))
    state = snapshot(Holder("old", Pair("x", stats), stats))
    assert state.keys() == {"part", "maybe"} and "setting" not in state["part"]
    assert type(state["part"]["ends"][0]) is int

    fresh = Holder("new", Pair("y", None))
    before = fresh.part
    assert restore(fresh, state) is fresh
    assert (fresh.cache, fresh.part.setting, before.pairs) == ("new", "new", [Pair("y", None)])
    for pair in fresh.part.pairs[0], fresh.part.by_name["a"], fresh.part.ends[1]:
        assert pair.name == "x" and pair.stats.means.tolist() == [1.5, 5.0]
    assert fresh.maybe.squares.tolist() == [0.5, 0.0]
    assert restore(fresh, snapshot(Holder("old", Pair("x", None)))).maybe is None


@pytest.mark.parametrize("state", [{"name": "x"}, {"name": "x", "stats": None, "more": 1}])
def test_other_names_are_refused(state):
    with pytest.raises(ValueError, match=r"Pair does not match it in: (stats|more)"):
        restore(Pair, state)


def test_a_class_may_store_a_smaller_form():
    @dataclass
    class Zeros:
        values: tuple[int, ...]
        packed = staticmethod(lambda state: {"length": len(state["values"])})
        unpacked = staticmethod(lambda state: {"values": (0,) * state["length"]})

    assert snapshot(Zeros((0, 0))) == {"length": 2}
    assert restore(Zeros, {"length": 2}) == Zeros((0, 0))
