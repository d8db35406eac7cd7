"""The paper's structure and complexities, for any space, through its oracle alone."""

from cpe.analysis.alternatives import Alternative, AlternativeSearch, nearest_alternative
from cpe.analysis.class_forms import ExchangeClass
from cpe.analysis.classes import exchange_class, is_exchange_class, uncovered_pair
from cpe.analysis.complexities import Complexity, complexity
from cpe.analysis.exchanges import ExchangeSet, independent, partial_exchange
from cpe.analysis.information import LowerBound, lower_bound
from cpe.analysis.pairs import complement, pair_complexity, pair_simplicity
from cpe.analysis.widths import width, width_bounds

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
