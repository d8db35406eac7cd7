"""Running a search: `explore`, `Study`, their results and their storage."""

from cpe.studies.exploring import assess, explore
from cpe.studies.result import Result
from cpe.studies.study import Measurement, Request, Study

__all__ = ["Measurement", "Request", "Result", "Study", "assess", "explore"]
