"""What a study has found, and what is guaranteed."""

from cpe.studies.result.metrics import Intervals
from cpe.studies.result.result import Result
from cpe.studies.result.runner_up import RunnerUp

__all__ = ["Intervals", "Result", "RunnerUp"]
