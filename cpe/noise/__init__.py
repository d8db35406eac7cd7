"""Noise models: what is known of the measurements, and the radii and evidence that follow."""

from cpe.noise.base import ArmNoise, Noise
from cpe.noise.bounded import Bounded
from cpe.noise.estimated import Estimated
from cpe.noise.gaussian import Gaussian
from cpe.noise.quantile import Quantile

__all__ = ["ArmNoise", "Bounded", "Estimated", "Gaussian", "Noise", "Quantile"]
