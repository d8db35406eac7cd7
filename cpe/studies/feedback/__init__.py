"""What one measurement gives. No code outside this package asks which kind a study has."""

from cpe.studies.feedback.base import Feedback
from cpe.studies.feedback.kinds import KINDS, cases_of, feedback_for
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals
from cpe.studies.feedback.requests import Measurement, Request

__all__ = [
    "KINDS",
    "Feedback",
    "Log",
    "LogSettings",
    "Measurement",
    "Opening",
    "Request",
    "Totals",
    "cases_of",
    "feedback_for",
]
