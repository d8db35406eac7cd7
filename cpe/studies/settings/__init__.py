"""What a study was asked to do, checked once and turned into arrays."""

from cpe.studies.settings.algorithms import choose_learner, learner_name
from cpe.studies.settings.checked import SETTINGS, Settings
from cpe.studies.settings.configuring import (
    NOISE_NEEDED,
    check_inquiry,
    configure,
    goal_of,
    require_noise,
    settings_among,
)

__all__ = [
    "NOISE_NEEDED",
    "SETTINGS",
    "Settings",
    "check_inquiry",
    "choose_learner",
    "configure",
    "goal_of",
    "learner_name",
    "require_noise",
    "settings_among",
]
