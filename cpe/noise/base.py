"""The base classes of noise models: `Noise` by label, and `ArmNoise` over arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.core.stats import Stats

SCALES = 1e-100, 1e100
"""The least and the greatest sigma or range whose squares and stakes floats can hold."""

_MIXTURE_PULLS = 4.0
"""The mixture's prior precision. Any value is valid; this one is tightest near 50 pulls."""


def checked_scales(scales: Floats, arms: Arms, what: str) -> Floats:
    """Return `scales`, or refuse one that is neither 0 nor within `SCALES`."""
    for at in np.flatnonzero((scales > 0) & ((scales < SCALES[0]) | (scales > SCALES[1])))[:1]:
        raise InputError(
            f"{what} must be from {SCALES[0]:g} to {SCALES[1]:g}; got {scales[at]:g} for arm "
            f"{arms[int(at)]!r}. Change the unit of the values"
        )
    return scales


class Noise(ABC):
    """What the user knows about the noise: `Bounded`, `Gaussian`, `Estimated` or your own."""

    approximate: ClassVar[bool] = False
    """Whether guarantees under this model are approximate, not proven."""

    @abstractmethod
    def bind(self, arms: Arms) -> ArmNoise:
        """Return this model as arrays over `arms`, in the user's units."""


class ArmNoise(ABC):
    """A noise model as arrays. `noise[mask]` keeps some arms, and `-noise` negates the values.

    Attributes:
        approximate: Whether `sigmas` is an estimate, so that nothing is proven.
        independent: Whether the values that one pull of a decision gives are independent.
        quantile: The quantile that an arm is worth, if it is not worth its mean. No bet on
            `evidence` is then possible.
    """

    approximate: bool = False
    independent: bool = False
    quantile: float | None = None

    @abstractmethod
    def __getitem__(self, arms: Mask) -> ArmNoise:
        """Return the model of some of the arms."""

    def __neg__(self) -> ArmNoise:
        """Return the model of the negated values. The default suits a symmetric one."""
        return self

    def scaled(self, weights: Floats, offsets: Floats) -> ArmNoise | None:
        """Return the model of weight × value + offset, or None to have it derived from `sigmas`."""
        return None

    def warm_up(self, stats: Stats) -> Ints:
        """Return the pulls that each arm still needs before its radius and evidence can be used."""
        return np.maximum(1 - stats.counts, 0)

    def admit(self, arms: Ints, values: Floats) -> Floats:
        """Return `values` as they enter a study: capped if asked, NaN where they are refused."""
        return np.where(np.isfinite(values), values, np.nan)

    def expects(self, arm: int) -> str:
        """Say what `admit` takes for `arm`, to follow "expected" in a message."""
        return "a finite number"

    def limits(self, arm: int) -> tuple[float, float]:
        """Return the least and the greatest value of `arm`."""
        return -np.inf, np.inf

    def confine(self, means: Floats) -> Floats:
        """Return the nearest means that the model allows, one for each arm."""
        return means

    def contradicted(self, stats: Stats) -> Mask:
        """Return the arms whose values spread far more than this model allows."""
        return np.zeros(len(stats.counts), bool)

    def suspected(self, stats: Stats, measuring: bool) -> Mask:
        """Return the arms of which a study should take more values before it certifies.

        Given enough values, each arm must be either cleared or `contradicted`.

        Args:
            stats: The measurements so far.
            measuring: Whether the study makes pulls of its own, and does not only judge history.
        """
        return np.zeros(len(stats.counts), bool)

    @abstractmethod
    def sigmas(self, stats: Stats) -> Floats:
        """Return each arm's sub-Gaussian scale, which the papers' radii multiply."""

    def variances(self, stats: Stats, signs: Floats | None = None) -> Floats:
        """Return the variance that a pull costs in `evidence`. It only steers allocations.

        Args:
            stats: The measurements so far.
            signs: Those of the coming bets, as in `evidence`, if there will be any.
        """
        return self.sigmas(stats) ** 2

    def radii(self, stats: Stats, level: float) -> Floats:
        """Return radii around the means that hold for all arms at all times, but for `level`.

        This is Robbins' normal mixture. An arm with no value has an infinite radius.
        """
        counts = np.maximum(stats.counts, 1)
        growth = 1 + counts / _MIXTURE_PULLS
        log_odds = np.log(max(len(counts), 1)) - np.log(level)
        spread = _MIXTURE_PULLS * growth * (2 * log_odds + np.log(growth))
        radii = self.sigmas(stats) * np.sqrt(spread) / counts
        return np.where(self.warm_up(stats) > 0, np.inf, radii)

    def intervals(self, stats: Stats, level: float) -> tuple[Floats, Floats]:
        """Return the low and the high ends that `radii` give, within what the model allows."""
        radii = self.radii(stats, level)
        return self.confine(stats.means - radii), self.confine(stats.means + radii)

    def evidence(self, stakes: Floats, signs: Floats, before: Stats, batch: Stats) -> Floats:
        """Return the log-evidence of one round, by stake (rows) and arm (columns).

        For stake b and an arm of sign s and mean μ, its exponential has a mean of at most
        exp(b·s·μ). Stakes, signs and counts must be fixed before the round is measured.

        Args:
            stakes: The stakes, none negative.
            signs: +1 for an arm of the leader, -1 for any other.
            before: The statistics of earlier measurements.
            batch: Those of the round, with at least one pull of each arm.
        """
        stakes = stakes[:, None]
        variances = self.sigmas(before + batch) ** 2 / batch.counts
        return stakes * (signs * batch.means) - stakes**2 * (variances / 2)


def range_ends(noise: ArmNoise | None, size: int) -> tuple[Floats, Floats]:
    """Return the least and the greatest mean of each arm. They are infinite if not known."""
    far = np.full(size, np.inf)
    return (-far, far) if noise is None else (noise.confine(-far), noise.confine(far))


def checked_binding(noise: Noise, arms: Arms) -> ArmNoise:
    """Bind a model, and refuse one whose proof would rest on sigmas that make no sense."""
    bound = noise.bind(arms)
    if not bound.approximate:
        sigmas = bound.sigmas(Stats.empty(len(arms)))
        shaped = isinstance(sigmas, np.ndarray) and sigmas.shape == (len(arms),)
        if not (shaped and ((sigmas >= 0) & (sigmas < np.inf)).all()):
            raise InputError(
                f"{type(bound).__name__}.sigmas must return a NumPy array with a finite number of "
                f"at least 0 for each arm, even before any value; got {sigmas!r:.80}"
            )
    return bound
