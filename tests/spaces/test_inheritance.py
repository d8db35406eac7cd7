"""A shortcut never outlives the method that it was written for."""

import pickle
from itertools import combinations

import numpy as np
import pytest

import cpe
from cpe.testing import check_space
from cpe_spaces import Matching, TopK

MEANS = np.array([0.9, 0.8, 0.5, 0.2, 0.1])
ALLOWED = {frozenset(pair) for pair in combinations(range(5), 2)} - {frozenset({0, 1})}


def not_both(self, weights):
    """Build on the inherited shortcut, as an author would."""
    none = np.zeros(5, bool)
    options = [self.argmax_forced(weights, none, np.arange(5) == arm) for arm in (0, 1)]
    return max(options, key=lambda mask: weights @ mask)


class Subclass(TopK):
    argmax = not_both


class Grandchild(Subclass):
    pass


class Mixin:
    argmax = not_both


class Mixed(Mixin, TopK):
    pass


class Quick(TopK):
    def contains(self, mask):
        return mask.sum() == 2

    def recipe(self):
        return "top_k", {"arms": range(5), "k": 2}


class Diamond(Quick, Subclass):
    pass


class OtherMatroid(TopK):
    def feasible(self, mask):
        return super().feasible(mask) and not mask[:2].all()


class Pairs(cpe.Matroid):
    def __init__(self, arms, k):
        super().__init__(arms)

    def feasible(self, mask):
        return mask.sum() <= 2


class MatroidWithArgmax(Pairs):
    argmax = not_both


class Formulated(cpe.DecisionSpace):
    def __init__(self, arms, k):
        super().__init__(arms)

    def formulate(self, model, chosen):
        model.add(sum(chosen.values()) == 2)

    def contains(self, mask):
        return mask.sum() == 2


class Reformulated(Formulated):
    def formulate(self, model, chosen):
        super().formulate(model, chosen)
        model.add(chosen[0] + chosen[1] <= 1)


class FormulatedWithArgmax(Formulated):
    argmax = not_both


def patched(arms, k):
    space = cpe.make_space("top_k", arms=arms, k=k)
    space.argmax = not_both.__get__(space)
    return space


NARROWED = [
    *(Subclass, Grandchild, Mixed, Diamond, OtherMatroid, MatroidWithArgmax),
    *(Reformulated, FormulatedWithArgmax, patched),
]


@pytest.mark.parametrize("build", NARROWED)
def test_every_query_follows_the_new_definition(build):
    space = build(range(5), 2)
    assert set(space) == ALLOWED and {0, 1} not in space and {0, 2} in space
    assert space.flip_costs(MEANS).tolist() == pytest.approx([0.1, 0.1, 0.3, 0.3, 0.4])
    assert space.argmax_forced(MEANS, MEANS > 0.7, MEANS < 0) is None
    assert space.recipe() is None
    limited = space.subject_to(1, at_most=2, backend="auto")
    assert limited.arms.labels(limited.argmax(MEANS)) == {0, 2} and limited.recipe() is None


@pytest.mark.parametrize("build", [Subclass, OtherMatroid, Reformulated, patched])
def test_a_run_and_the_complexity_follow_it_too(build):
    space = build(range(5), 2)
    source = cpe.Simulator.gaussian(dict(enumerate(MEANS)), sigma=0.1)
    result = cpe.explore(space, source, noise=cpe.Gaussian(0.1), seed=0)
    assert (result.status, result.best) == ("certified", {0, 2})
    assert cpe.complexity(space, MEANS).total == pytest.approx(913.9, abs=0.05)
    check_space(space, trials=1)


def test_the_formulation_of_the_parent_is_not_used():
    listed = cpe.make_space("cp_sat", arms=range(5), constrain=Subclass(range(5), 2).formulate)
    assert set(listed) == ALLOWED


def test_a_class_that_says_when_it_provides_is_overruled():
    class Counted(Matching):
        def argmax(self, weights):
            return super().argmax(weights)

    assert not Counted([(0, 1), (1, 2)]).provides("flip_costs")


def test_shortcuts_stay_if_the_decisions_do():
    class Faster(TopK, same_decisions=True):
        def argmax(self, weights):
            return super().argmax(weights)

    class Shortcuts(cpe.DecisionSpace):
        def width(self):
            return 1

    class Completed(Shortcuts):
        def argmax(self, weights):
            return weights > 0

    assert Faster(range(5), 2).provides("flip_costs") and Quick(range(5), 2).provides("width")
    assert Completed(range(2)).width() == 1


def test_shortcuts_return_when_a_patch_is_undone(monkeypatch):
    space = TopK(range(5), 2)
    for target, method in ((space, not_both.__get__(space)), (TopK, not_both)):
        with monkeypatch.context() as patch:
            patch.setattr(target, "argmax", method)
            assert space.arms.labels(space.argmax(MEANS)) == {0, 2}
            assert not cpe.Oracle(space).provides("flip_costs")
        assert space.provides("flip_costs") and {0, 1} in space


def test_a_used_space_with_only_formulate_pickles():
    space = Reformulated(range(5), 2)
    best = space.argmax(MEANS)
    assert pickle.loads(pickle.dumps(space)).argmax(MEANS).tolist() == best.tolist()


def test_a_space_needs_argmax_or_formulate():
    with pytest.raises(TypeError, match="argmax"):
        type("Empty", (cpe.DecisionSpace,), {})(range(2))
