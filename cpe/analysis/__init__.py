"""The paper's structure and complexities, for any space, through its oracle alone."""

from cpe.analysis.complexities.pairs import complement, pair_complexity, pair_simplicity
from cpe.analysis.complexities.report import Complexity, complexity
from cpe.analysis.exchange.classes import (
    ExchangeClass,
    exchange_class,
    is_exchange_class,
    uncovered_pair,
)
from cpe.analysis.exchange.sets import ExchangeSet, independent, partial_exchange
from cpe.analysis.exchange.widths import width, width_bounds
from cpe.analysis.lower_bounds.alternatives import (
    Alternative,
    AlternativeSearch,
    nearest_alternative,
)
from cpe.analysis.lower_bounds.report import LowerBound, lower_bound

__all__ = [
    "Alternative",
    "AlternativeSearch",
    "Complexity",
    "ExchangeClass",
    "ExchangeSet",
    "LowerBound",
    "complement",
    "complexity",
    "exchange_class",
    "independent",
    "is_exchange_class",
    "lower_bound",
    "nearest_alternative",
    "pair_complexity",
    "pair_simplicity",
    "partial_exchange",
    "uncovered_pair",
    "width",
    "width_bounds",
]
