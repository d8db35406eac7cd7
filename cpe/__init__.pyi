# Each public name, listed once. It is imported on first use, which keeps `import cpe` quick.
from . import (
    analysis as analysis,
    data as data,
    deadlines as deadlines,
    integrations as integrations,
    learners as learners,
    plot as plot,
    problems as problems,
    questions as questions,
    sat as sat,
    testing as testing,
)
from .analysis import (
    Complexity as Complexity,
    ExchangeClass as ExchangeClass,
    ExchangeSet as ExchangeSet,
    LowerBound as LowerBound,
    complement as complement,
    complexity as complexity,
    exchange_class as exchange_class,
    independent as independent,
    is_exchange_class as is_exchange_class,
    lower_bound as lower_bound,
    pair_complexity as pair_complexity,
    pair_simplicity as pair_simplicity,
    partial_exchange as partial_exchange,
    uncovered_pair as uncovered_pair,
    width as width,
    width_bounds as width_bounds,
)
from .core.arrays import Floats as Floats, Ints as Ints, Mask as Mask
from .core.errors import (
    DataWarning as DataWarning,
    Error as Error,
    InputError as InputError,
    MeasurementError as MeasurementError,
    MissingExtraError as MissingExtraError,
    PluginWarning as PluginWarning,
    SpaceError as SpaceError,
    StorageError as StorageError,
    TooLargeError as TooLargeError,
)
from .core.labels import Arms as Arms, as_label as as_label, name_some as name_some
from .core.stats import Stats as Stats
from .data import (
    Graph as Graph,
    Replay as Replay,
    Simulator as Simulator,
    dataset_credit as dataset_credit,
    dataset_path as dataset_path,
    read_graph as read_graph,
    read_table as read_table,
)
from .learners import (
    CLUCB as CLUCB,
    CSAR as CSAR,
    Design as Design,
    GabillonBudget as GabillonBudget,
    GabillonConfidence as GabillonConfidence,
    Learner as Learner,
    PairRace as PairRace,
    Problem as Problem,
    Uniform as Uniform,
    Verify as Verify,
    budget_for_error as budget_for_error,
    error_bound as error_bound,
    pull_bound as pull_bound,
)
from .noise import (
    ArmNoise as ArmNoise,
    Bounded as Bounded,
    Estimated as Estimated,
    Gaussian as Gaussian,
    Noise as Noise,
    Quantile as Quantile,
)
from .questions import Limit as Limit
from .spaces.base import DecisionSpace as DecisionSpace
from .spaces.matroid import Matroid as Matroid
from .spaces.oracle import Oracle as Oracle
from .spaces.products import product as product
from .spaces.registry import (
    available_learners as available_learners,
    available_spaces as available_spaces,
    hookimpl as hookimpl,
    make_space as make_space,
    register as register,
)
from .studies import (
    Cases as Cases,
    Comparison as Comparison,
    Measurement as Measurement,
    Request as Request,
    Result as Result,
    Study as Study,
    Summary as Summary,
    Trial as Trial,
    assess as assess,
    batched as batched,
    compare as compare,
    explore as explore,
)

__version__: str
