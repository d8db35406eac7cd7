"""Find the best matching, spanning tree, path or other feasible set from noisy measurements."""

import importlib
from typing import TYPE_CHECKING, Any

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
from cpe.noise import ArmNoise, Bounded, Estimated, Gaussian, Noise
from cpe.oracle import Oracle
from cpe.registry import available_learners, available_spaces, hookimpl, make_space, register
from cpe.space import DecisionSpace
from cpe.space.products import product
from cpe.stats import Stats

__version__ = "0.2.0"

__all__ = [
    "CLUCB",
    "CSAR",
    "ArmNoise",
    "Arms",
    "Bounded",
    "Cases",
    "Comparison",
    "Complexity",
    "DataWarning",
    "DecisionSpace",
    "Design",
    "Error",
    "Estimated",
    "ExchangeClass",
    "ExchangeSet",
    "Floats",
    "GabillonBudget",
    "GabillonConfidence",
    "Gaussian",
    "Graph",
    "InputError",
    "Ints",
    "Learner",
    "LowerBound",
    "Mask",
    "Matroid",
    "Measurement",
    "MeasurementError",
    "MissingExtraError",
    "Noise",
    "Oracle",
    "PairRace",
    "PluginWarning",
    "Problem",
    "Replay",
    "Request",
    "Result",
    "Simulator",
    "SpaceError",
    "Stats",
    "StorageError",
    "Study",
    "Summary",
    "TooLargeError",
    "Trial",
    "Uniform",
    "Verify",
    "as_label",
    "assess",
    "available_learners",
    "available_spaces",
    "batched",
    "budget_for_error",
    "compare",
    "complement",
    "complexity",
    "dataset_credit",
    "dataset_path",
    "error_bound",
    "exchange_class",
    "explore",
    "hookimpl",
    "independent",
    "is_exchange_class",
    "lower_bound",
    "make_space",
    "name_some",
    "pair_complexity",
    "pair_simplicity",
    "partial_exchange",
    "product",
    "pull_bound",
    "read_graph",
    "read_table",
    "register",
    "uncovered_pair",
    "width",
    "width_bounds",
]

_NAMESPACES = ("analysis", "data", "deadlines", "learners", "plot", "problems", "sat", "testing")

if TYPE_CHECKING:
    from cpe import analysis as analysis
    from cpe import data as data
    from cpe import deadlines as deadlines
    from cpe import learners as learners
    from cpe import plot as plot
    from cpe import problems as problems
    from cpe import sat as sat
    from cpe import testing as testing
    from cpe.analysis import (
        Complexity,
        ExchangeClass,
        ExchangeSet,
        LowerBound,
        complement,
        complexity,
        exchange_class,
        independent,
        is_exchange_class,
        lower_bound,
        pair_complexity,
        pair_simplicity,
        partial_exchange,
        uncovered_pair,
        width,
        width_bounds,
    )
    from cpe.data import (
        Graph,
        Replay,
        Simulator,
        dataset_credit,
        dataset_path,
        read_graph,
        read_table,
    )
    from cpe.learners import (
        CLUCB,
        CSAR,
        Design,
        GabillonBudget,
        GabillonConfidence,
        Learner,
        PairRace,
        Problem,
        Uniform,
        Verify,
        budget_for_error,
        error_bound,
        pull_bound,
    )
    from cpe.studies import (
        Cases,
        Comparison,
        Measurement,
        Request,
        Result,
        Study,
        Summary,
        Trial,
        assess,
        batched,
        compare,
        explore,
    )
else:

    def __getattr__(name: str) -> Any:
        """Import the upper layers on first use, which keeps `import cpe` quick."""
        if name in _NAMESPACES:
            return importlib.import_module(f"cpe.{name}")
        for layer in ("analysis", "learners", "data", "studies") if name in __all__ else ():
            if name in (module := importlib.import_module(f"cpe.{layer}")).__all__:
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'cpe' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *_NAMESPACES]
