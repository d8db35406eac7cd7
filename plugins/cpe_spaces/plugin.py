"""The hook that gives cpe the built-in spaces."""

from collections.abc import Callable

import cpe
from cpe_spaces.arborescence import Arborescences
from cpe_spaces.assignment import Assignment
from cpe_spaces.constraints import ConstraintSpace
from cpe_spaces.enumerated import Enumerated
from cpe_spaces.matching import Matching
from cpe_spaces.mip import MixedInteger
from cpe_spaces.multi_bandit import MultiBandit
from cpe_spaces.paths import Paths
from cpe_spaces.planning_tree import PlanningTree
from cpe_spaces.spanning_tree import SpanningTrees
from cpe_spaces.subsets import Subsets
from cpe_spaces.top_k import TopK


@cpe.hookimpl
def cpe_spaces() -> dict[str, Callable[..., cpe.DecisionSpace]]:
    """Return the built-in spaces by name."""
    spaces = (
        Arborescences,
        Assignment,
        ConstraintSpace,
        Enumerated,
        Matching,
        MixedInteger,
        MultiBandit,
        Paths,
        PlanningTree,
        SpanningTrees,
        Subsets,
        TopK,
    )
    return {space._name: space for space in spaces}
