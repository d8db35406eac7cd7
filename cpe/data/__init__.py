"""Measurement sources, file readers and the bundled data sets."""

from cpe.data.datasets import dataset_credit, dataset_path
from cpe.data.graphs import Graph, read_graph
from cpe.data.joint import JointSource
from cpe.data.scores import Scores
from cpe.data.sources import Replay, Simulator
from cpe.data.tables import read_decisions, read_table

__all__ = [
    "Graph",
    "JointSource",
    "Replay",
    "Scores",
    "Simulator",
    "dataset_credit",
    "dataset_path",
    "read_decisions",
    "read_graph",
    "read_table",
]
