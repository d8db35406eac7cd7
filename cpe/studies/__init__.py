"""Running a search: `explore`, `Study`, their results and their storage, and `compare`."""

from cpe.studies.cases import Cases
from cpe.studies.comparison import compare
from cpe.studies.comparison.report import Comparison, Summary, Trial
from cpe.studies.exploring import assess, explore
from cpe.studies.feedback import Measurement, Request
from cpe.studies.result import Result
from cpe.studies.run.batching import batched
from cpe.studies.study import Study

__all__ = [
    "Cases",
    "Comparison",
    "Measurement",
    "Request",
    "Result",
    "Study",
    "Summary",
    "Trial",
    "assess",
    "batched",
    "compare",
    "explore",
]
