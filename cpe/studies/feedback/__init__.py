"""A study's values, kept in the way that each kind of feedback needs."""

from cpe.studies.feedback.arms import ArmLog
from cpe.studies.feedback.base import Log, Opening, Totals
from cpe.studies.feedback.cases import CaseLog
from cpe.studies.feedback.decisions import DecisionLog
from cpe.studies.settings import Settings

__all__ = ["ArmLog", "CaseLog", "DecisionLog", "Log", "Opening", "Totals", "books_for"]


def books_for(settings: Settings) -> Log:
    """Return empty books for a study."""
    if settings.whole:
        return DecisionLog(settings)
    return ArmLog(settings) if settings.lists is None else CaseLog(settings)
