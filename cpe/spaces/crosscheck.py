"""A few cheap checks that a space's shortcuts agree with its `argmax`, made before a certificate.

They can expose a wrong shortcut, but not prove a right one. `cpe.testing.check_space` tries more.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.labels import name_set
from cpe.deadlines import Deadline, OutOfTimeError, check_time
from cpe.spaces import derived
from cpe.spaces.consistency import SLACK
from cpe.spaces.oracle import Oracle

_SHORTCUTS = (
    *("argmax_forced", "flip_costs", "value_bounds", "good_decision"),
    *("contains", "varying", "may_vary", "decisions"),
)
_SECONDS = 0.5
_PERTURBATIONS = (0.1, 1.0)
_LISTED_ARMS, _LISTED = 12, 64


def cross_check(oracle: Oracle, weights: Floats, decision: Mask) -> None:
    """Compare the shortcuts with up to six answers of `argmax`, for weights near the given ones.

    The same call makes the same checks, but stops after about half a second.

    Args:
        oracle: The space, perhaps with arms hidden.
        weights: One for each arm that `oracle` shows, such as the estimated means.
        decision: The answer that is about to be certified. It need not be best for `weights`.

    Raises:
        SpaceError: A shortcut contradicts `argmax`. The message names it.
    """
    if not oracle.size or not any(map(oracle.provides, _SHORTCUTS)):
        return
    wide = np.zeros(len(oracle.shown))
    wide[oracle.shown] = np.nan_to_num(weights, nan=0.0, posinf=0.0, neginf=0.0)
    wide /= np.abs(wide).max() or 1.0
    with suppress(OutOfTimeError), Deadline(_SECONDS).in_force():
        _ShortcutCheck(Oracle(oracle.space), wide).run(oracle.whole(decision), ~oracle.shown)


class _ShortcutCheck:
    """Holds the shortcuts' claims for one set of weights against the decisions of `argmax`."""

    def __init__(self, oracle: Oracle, weights: Floats) -> None:
        self.oracle, self.weights = oracle, weights
        self.nothing = np.zeros(len(weights), bool)
        self.slack = SLACK * (np.abs(weights).sum() + 1)
        self.best = oracle.argmax(weights)
        self.bulk = next(filter(oracle.provides, ("value_bounds", "flip_costs")), None)
        self.bounds: tuple[Floats, Floats] | None = None
        self.varying = ~self.nothing
        self.listed: set[bytes] | None = None

    def run(self, decision: Mask, hidden: Mask) -> None:
        oracle, query = self.oracle, (self.weights, self.nothing, self.nothing)
        if oracle.provides("argmax_forced"):
            self._no_worse(oracle.argmax_forced(*query), self.best)
        if self.bulk:
            self.bounds = oracle.value_bounds(*query)
        if hidden.any():
            self.varying = oracle.may_vary()
        if oracle.provides("decisions") and oracle.size <= _LISTED_ARMS:
            listed = {mask.tobytes() for mask in islice(oracle.decisions(), _LISTED + 1)}
            self.listed = listed if len(listed) <= _LISTED else None
        self._allowed(self.best)
        if oracle.provides("flip_costs"):
            self._cheapest_flip()
        if not self.varying.all():
            self._allowed(oracle.argmax(np.where(self.best, -1.0, 1.0) * ~self.varying))
        self._is_decision(decision)
        random = np.random.default_rng(0)
        for scale in _PERTURBATIONS:
            check_time()
            # Signs are kept, since a space can be far harder for other ones.
            factors = np.exp(scale * random.normal(size=oracle.size))
            self._allowed(oracle.argmax(self.weights * factors))

    def _is_decision(self, decision: Mask) -> None:
        if (decision == self.best).all():
            return
        if (self.oracle.argmax(np.where(decision, 1.0, -1.0)) != decision).any():
            names = " or ".join(filter(self.oracle.provides, _SHORTCUTS))
            raise self._fault(names, f"led to {self._show(decision)}, which is no decision")

    def _cheapest_flip(self) -> None:
        """Tilt the arm that is said to be cheapest to flip, and read its cost from the answer."""
        costs = self.oracle.flip_costs(self.weights)
        arm = int(costs.argmin())
        tilt = 2 * costs[arm] + 2 * self.slack if costs[arm] < np.inf else 2.0 * len(costs)
        tilted = self.weights.copy()
        tilted[arm] += -tilt if self.best[arm] else tilt
        rival = self.oracle.argmax(tilted)
        flipped = rival[arm] != self.best[arm]
        cost = derived.lead(self.weights, self.best, rival) if flipped else np.inf
        if not np.isclose(cost, costs[arm], rtol=0, atol=self.slack):
            raise self._fault("flip_costs", f"is wrong for arm {self.oracle.arms[arm]!r}")
        self._allowed(rival)

    def _allowed(self, rival: Mask) -> None:
        """Check that no shortcut overlooks a decision that `argmax` returned."""
        oracle, flips = self.oracle, rival != self.best
        overlooked = {
            "contains": oracle.provides("contains") and not oracle.contains(rival),
            "may_vary" if oracle.varies_loosely else "varying": (flips > self.varying).any(),
            "decisions": self.listed is not None and rival.tobytes() not in self.listed,
        }
        if self.bulk and self.bounds:
            least = np.where(rival, *self.bounds).min()
            overlooked[self.bulk] = least < self.weights[rival].sum() - self.slack
        for shortcut in (name for name, wrong in overlooked.items() if wrong):
            raise self._fault(shortcut, f"overlooks the decision {self._show(rival)}")
        if flips.any() and oracle.provides("argmax_forced"):
            # Only some arms on which the two differ are left free, so the query is small.
            fixed = ~flips
            fixed[flips.argmax()] = True
            self._no_worse(oracle.argmax_forced(self.weights, fixed & rival, fixed > rival), rival)

    def _no_worse(self, answer: Mask | None, rival: Mask) -> None:
        """Check a forced answer against a decision that respects the same forcing."""
        if answer is None or derived.lead(self.weights, rival, answer) > self.slack:
            raise self._fault("argmax_forced", f"overlooks the decision {self._show(rival)}")

    def _show(self, decision: Mask) -> str:
        return name_set(self.oracle.arms, decision)

    def _fault(self, shortcut: str, problem: str) -> SpaceError:
        return SpaceError(
            f"{type(self.oracle.space).__name__}.{shortcut} contradicts argmax: it {problem}. "
            "Nothing is certified; cpe.testing.check_space(space) gives a call that shows the fault"
        )
