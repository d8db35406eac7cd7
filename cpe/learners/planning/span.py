"""The directions in which decisions differ, and a few decisions that span them."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.planning.rivals import Rivals
from cpe.spaces.oracle import Oracle

_APART = 1e-7
"""A vector of zeros and ones is outside a span if it is this far from it."""

_CONFIRMATIONS = 2


def directions(differences: Floats) -> Floats:
    """Return orthonormal columns that span the rows of `differences`."""
    if not differences.size:
        return np.zeros((differences.shape[1], 0))
    _, sizes, turns = np.linalg.svd(differences, full_matrices=False)
    basis: Floats = turns[sizes > _APART].T
    return basis


def independent(vectors: Floats) -> Ints:
    """Return the positions of some rows that are a basis of all."""
    from scipy.linalg import qr

    if not vectors.any():
        return np.zeros(0, np.int64)
    triangle, order = qr(vectors[:, vectors.any(axis=0)].T, mode="r", pivoting=True)
    return np.asarray(order[: int((np.abs(np.diag(triangle)) > _APART).sum())])


def spanning(oracle: Oracle, rivals: Rivals, known: Mask | None = None) -> Mask:
    """Return the leader and a few rivals, whose differences span those of all its rivals.

    A random direction across the span so far has the same weight on all decisions only if they
    are all in that span. Otherwise its best or its worst decision is outside.

    Args:
        oracle: The space.
        rivals: The leader, the settled arms, and rivals to start from.
        known: More decisions to start from, such as the last answer. They save oracle calls.
    """
    leader, free = rivals.leader, ~rivals.settled
    rows = rivals.masks if known is None else np.vstack([known, rivals.masks])
    rows = rows[~((rows != leader) & ~free).any(axis=1)]
    found = list(rows[independent(rows[:, free] - leader[free].astype(float))])
    basis = directions(np.array([leader, *found])[:, free] - leader[free].astype(float))
    rng, quiet = np.random.default_rng(0), 0
    while quiet < _CONFIRMATIONS and len(found) < free.sum():
        weights = np.zeros(len(leader))
        weights[free] = _across(basis, rng.normal(size=len(basis)))
        quiet += 1
        for sign in 1, -1:
            rival = oracle.argmax_forced(sign * weights, *rivals.forcing)
            assert rival is not None, "the leader respects the forcing"
            rest = _across(basis, rival[free] - leader[free].astype(float))
            if (length := np.linalg.norm(rest)) > _APART:
                basis, quiet = np.column_stack([basis, rest / length]), 0
                found.append(rival)
                break
    return np.array([leader, *found])


def _across(basis: Floats, vector: Floats) -> Floats:
    """Return the part of `vector` that is orthogonal to `basis`. Twice is exact enough."""
    for _ in range(2):
        vector = vector - basis @ (vector @ basis)
    return vector
