"""The checks that a certificate from totals must pass, since totals may not add up."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.state import Saved
from cpe.learners.base import Problem, least_favourable
from cpe.learners.feedback import Probes
from cpe.learners.models.decisions.misfit import MISFIT_SHARE, Misfit
from cpe.learners.models.decisions.model import TotalModel
from cpe.learners.models.decisions.proof import DecisionProof
from cpe.learners.models.decisions.tally import distinct
from cpe.learners.planning.tuning import GROWTH
from cpe.spaces.derived import flip, lead

_NEAREST = 5
"""The rivals that a check pulls, and the fewest pulls beyond those that any sums would fit."""


class TotalProof(DecisionProof):
    """Before it certifies, it tests that the totals add up, and buys pulls while that is in doubt.

    Attributes:
        reserved: The part of the tolerance that is set aside for a small misfit.
    """

    model: TotalModel
    reserved: Saved[float] = 0.0

    @property
    def problem(self) -> Problem:
        problem = self.model.problem
        return replace(problem, tolerance=(1 - self.reserved) * problem.tolerance)

    def intervals_suffice(self) -> bool:
        """A diagonal for the region is expensive, so smaller radii are tried first."""
        oracle, leader, model = self.problem.oracle, self.rivals.leader, self.model
        if model.backlog or (region := model.region(model.record)) is None:
            return False
        radii = np.where(self.proven, 0.0, np.linalg.norm(region[:-1], axis=1) / 2)
        weights = least_favourable(leader, model.means, radii)
        rival = oracle.good_decision(weights, self.proven & leader, self.proven & ~leader)
        if rival is not None and lead(weights, rival, leader) > self.problem.tolerance:
            return False
        return super().intervals_suffice()

    def needs_check(self) -> bool:
        """A check is due until the misfit is usual, is allowed for, or has become a concern."""
        if self.model.concerns():
            return False
        misfit = Misfit(self.model.known())
        if self._is_untested(misfit):
            return True
        if self.reserved and self._is_small(misfit):
            return False
        return misfit.is_sure or misfit.is_suspect(self.rivals.leader, self.model.problem.tolerance)

    def check(self) -> Probes | None:
        known = self.model.known()
        misfit = Misfit(known)
        if self._is_small(misfit) and not self._is_untested(misfit):
            self.reserved = MISFIT_SHARE
            if self.held_at:
                self.let_go()
            return None
        # Noise in a residual fades when its decision is pulled again, and a misfit stays.
        surprises = known.tally.totals.counts * known.fit.residuals**2
        pulls = math.ceil(GROWTH * known.pulls) if misfit.freedom else 0
        worst = np.argsort(-surprises, kind="stable")[: math.ceil(len(surprises) / 4)]
        again = known.tally.decisions[np.resize(worst, pulls)]
        decisions, rows = distinct(np.vstack([self._nearest(), again]))
        self.stakes = np.zeros(0)
        return Probes(decisions, np.bincount(rows))

    def _is_untested(self, misfit: Misfit) -> bool:
        """Whether the pulls could hardly have shown a misfit, as if each set a single flag."""
        tried = (misfit.record.tally.decisions == self.rivals.leader).all(axis=1).any()
        return misfit.freedom + (misfit.repeats if tried else 0) < _NEAREST

    def _is_small(self, misfit: Misfit) -> bool:
        return misfit.margin <= MISFIT_SHARE * self.model.problem.tolerance

    def _nearest(self) -> Mask:
        """Return the leader, and a few rivals that are nearest to it by the fitted sums."""
        oracle, leader, means = self.problem.oracle, self.rivals.leader, self.model.means
        nothing, found = np.zeros_like(leader), []
        for arm in range(oracle.size):
            rival = oracle.good_decision(means, *flip(leader, arm, nothing, nothing))
            found.append(leader if rival is None else rival)
        rivals = distinct(np.array([leader, *found]))[0][1:]
        return np.vstack([leader, rivals[np.argsort(-(rivals @ means), kind="stable")[:_NEAREST]]])
