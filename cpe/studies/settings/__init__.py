"""What a study was asked to do, checked once and turned into arrays."""

from cpe.studies.settings.algorithms import choose_learner, learner_name
from cpe.studies.settings.checked import Settings
from cpe.studies.settings.configuring import NOISE_NEEDED, configure

__all__ = ["NOISE_NEEDED", "Settings", "choose_learner", "configure", "learner_name"]
