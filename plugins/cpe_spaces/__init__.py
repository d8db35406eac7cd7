"""The built-in decision spaces. They reach cpe by the same entry point as any plugin."""

from cpe_spaces.arborescence import Arborescences
from cpe_spaces.assignment import Assignment
from cpe_spaces.constraints import ConstraintSpace
from cpe_spaces.enumerated import Enumerated
from cpe_spaces.matching import Matching
from cpe_spaces.mip import MixedInteger
from cpe_spaces.multi_bandit import MultiBandit
from cpe_spaces.paths import Paths
from cpe_spaces.planning_tree import PlanningTree
from cpe_spaces.plugin import cpe_spaces
from cpe_spaces.spanning_tree import SpanningTrees
from cpe_spaces.subsets import Subsets
from cpe_spaces.top_k import TopK

__all__ = [
    "Arborescences",
    "Assignment",
    "ConstraintSpace",
    "Enumerated",
    "Matching",
    "MixedInteger",
    "MultiBandit",
    "Paths",
    "PlanningTree",
    "SpanningTrees",
    "Subsets",
    "TopK",
    "cpe_spaces",
]
