"""A few more queries before a certificate, to check that a space's shortcuts agree with `argmax`.

The oracle compares the answers of `argmax` and `argmax_forced` with each other, as it does in a
run. The other shortcuts must allow each of those decisions. That can expose a wrong shortcut, but
not prove a right one. `cpe.testing.check_space` tries more.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import SpaceError
from cpe.core.labels import name_set
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.spaces import derived
from cpe.spaces.consistency import SLACK, contradiction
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
        SpaceError: A shortcut contradicts `argmax`, or two of the run's answers each other.
    """
    oracle.compare_answers()
    if not oracle.size or not any(map(oracle.provides, _SHORTCUTS)):
        return
    wide = np.zeros(len(oracle.shown))
    wide[oracle.shown] = np.nan_to_num(weights, nan=0.0, posinf=0.0, neginf=0.0)
    wide /= np.abs(wide).max() or 1.0
    whole = Oracle(oracle.space)
    with suppress(OutOfTimeError), Deadline(_SECONDS).in_force():
        _check(whole, wide, oracle.whole(decision), hides_arms=not oracle.shown.all())
    whole.compare_answers()


def _check(oracle: Oracle, weights: Floats, decision: Mask, hides_arms: bool) -> None:
    best, nothing = oracle.argmax(weights), np.zeros(oracle.size, bool)
    if oracle.provides("argmax_forced"):
        oracle.argmax_forced(weights, nothing, nothing)
    bulk = next(filter(oracle.provides, ("value_bounds", "flip_costs")), None)
    inside, outside = oracle.value_bounds(weights, nothing, nothing) if bulk else (np.inf, np.inf)
    # This can take many answers, after which an oracle compares only a sample.
    varying = Oracle(oracle.space).may_vary() if hides_arms else ~nothing
    listed = None
    if oracle.provides("decisions") and oracle.size <= _LISTED_ARMS:
        listed = {mask.tobytes() for mask in islice(oracle.decisions(), _LISTED + 1)}
    for rival in _rivals(oracle, weights, best, varying, decision):
        flips = rival != best
        shortcut = None
        if oracle.provides("contains") and not oracle.contains(rival):
            shortcut = "contains"
        elif (flips > varying).any():
            shortcut = "may_vary" if oracle.varies_loosely else "varying"
        elif listed is not None and len(listed) <= _LISTED and rival.tobytes() not in listed:
            shortcut = "decisions"
        elif np.where(rival, inside, outside).min() < weights[rival].sum() - _slack(weights):
            shortcut = bulk
        if shortcut:
            raise _fault(oracle, shortcut, f"overlooks the decision {name_set(oracle.arms, rival)}")
        if flips.any() and oracle.provides("argmax_forced"):
            # Only some arms on which the two differ are left free, so the query is small.
            fixed = ~flips
            fixed[flips.argmax()] = True
            oracle.argmax_forced(weights, fixed & rival, fixed > rival)


def _rivals(
    oracle: Oracle, weights: Floats, best: Mask, varying: Mask, decision: Mask
) -> Iterator[Mask]:
    """Yield answers of `argmax`, the most telling first, and check that `decision` is one."""
    yield best
    if oracle.provides("flip_costs"):
        yield _cheapest_flip(oracle, weights, best)
    if not varying.all():
        yield oracle.argmax(np.where(best, -1.0, 1.0) * ~varying)
    # Costs alone are tried first, since gains can make a solve slow.
    answers = (oracle.argmax(np.where(decision, gain, -1.0)) for gain in (0.0, 1.0))
    if (decision != best).any() and all((answer != decision).any() for answer in answers):
        names = " or ".join(filter(oracle.provides, _SHORTCUTS))
        raise _fault(
            oracle, names, f"led to {name_set(oracle.arms, decision)}, which is no decision"
        )
    random = np.random.default_rng(0)
    for scale in _PERTURBATIONS:
        # Signs are kept, since a space can be far harder for other ones.
        yield oracle.argmax(weights * np.exp(scale * random.normal(size=oracle.size)))


def _cheapest_flip(oracle: Oracle, weights: Floats, best: Mask) -> Mask:
    """Tilt the arm that is said to be cheapest to flip, and check its cost by the answer."""
    costs, slack = oracle.flip_costs(weights), _slack(weights)
    arm = int(costs.argmin())
    tilt = 2 * costs[arm] + 2 * slack if costs[arm] < np.inf else 2.0 * len(costs)
    tilted = weights.copy()
    tilted[arm] += -tilt if best[arm] else tilt
    rival = oracle.argmax(tilted)
    cost = derived.lead(weights, best, rival) if rival[arm] != best[arm] else np.inf
    if not np.isclose(cost, costs[arm], rtol=0, atol=slack):
        raise _fault(oracle, "flip_costs", f"is wrong for arm {oracle.arms[arm]!r}")
    return rival


def _slack(weights: Floats) -> float:
    return SLACK * (float(np.abs(weights).sum()) + 1)


def _fault(oracle: Oracle, shortcut: str, problem: str) -> SpaceError:
    return contradiction(oracle.space, shortcut, f"contradicts argmax: it {problem}")
