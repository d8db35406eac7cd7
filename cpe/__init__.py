"""Find the best matching, spanning tree, path or other feasible set from noisy measurements."""

import importlib
from typing import Any

from cpe.arrays import Floats, Ints, Mask
from cpe.errors import (
    DataWarning,
    Error,
    InputError,
    MeasurementError,
    MissingExtraError,
    PluginWarning,
    SpaceError,
    StorageError,
    TooLargeError,
)
from cpe.labels import Arms, as_label, name_some
from cpe.matroid import Matroid
from cpe.noise import Bounded, Estimated, Gaussian, Noise
from cpe.oracle import Oracle
from cpe.registry import available_learners, available_spaces, hookimpl, make_space, register
from cpe.space import DecisionSpace
from cpe.stats import Stats

__all__ = [
    "Arms",
    "Bounded",
    "DataWarning",
    "DecisionSpace",
    "Error",
    "Estimated",
    "Floats",
    "Gaussian",
    "InputError",
    "Ints",
    "Mask",
    "Matroid",
    "MeasurementError",
    "MissingExtraError",
    "Noise",
    "Oracle",
    "PluginWarning",
    "SpaceError",
    "Stats",
    "StorageError",
    "TooLargeError",
    "as_label",
    "available_learners",
    "available_spaces",
    "hookimpl",
    "make_space",
    "name_some",
    "register",
]


def __getattr__(name: str) -> Any:
    if name in ("plot", "testing", "sat"):
        return importlib.import_module(f"cpe.{name}")
    for part in ("matroid", "analysis", "learners", "data", "studies"):
        try:
            module = importlib.import_module(f"cpe.{part}")
        except ImportError:
            continue
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(f"module 'cpe' has no attribute {name!r}")
