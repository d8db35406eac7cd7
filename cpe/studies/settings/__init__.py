"""What a study was asked to do, checked once and turned into arrays."""

from cpe.studies.settings.algorithms import choose_learner, learner_name
from cpe.studies.settings.checked import SETTINGS, Settings
from cpe.studies.settings.configuring import NOISE_NEEDED, configure, goal_of, settings_among

__all__ = [
    "NOISE_NEEDED",
    "SETTINGS",
    "Settings",
    "choose_learner",
    "configure",
    "goal_of",
    "learner_name",
    "settings_among",
]
