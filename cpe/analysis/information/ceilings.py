"""Upper bounds on the largest |Lᵀx|² over the decisions x. See docs/oracle-methods.md."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cpe.arrays import Floats
from cpe.oracle import Oracle

ROUNDS = 60
"""The updates of the diagonal."""

CENTRINGS = 4
"""The moves of the centre after each."""

_MARGIN = 1 + 1e-6
_FAINTEST = 1e-6
_OFF = 1e-9


def ceilings(oracle: Oracle, axes: Floats, rows: Floats, mixture: Floats) -> Iterator[float]:
    """Yield proven bounds, the cheapest first.

    Args:
        oracle: The space.
        axes: The columns of L.
        rows: Some decisions.
        mixture: Shares of them, whose mean is a guess at the centre of the farthest decisions.
    """
    reaches = np.maximum(axes.clip(0).sum(axis=0), (-axes).clip(0).sum(axis=0))
    yield _MARGIN * float(reaches @ reaches)
    for at, axis in enumerate(axes.T):
        reaches[at] = max(abs(axis[oracle.argmax(way)].sum()) for way in (axis, -axis))
        yield _MARGIN * float(reaches @ reaches)
    basis = _directions(oracle, rows)
    centre = mixture @ rows / mixture.sum()
    diagonal, dual = np.linalg.norm(axes, axis=1), np.eye(axes.shape[1])
    for _ in range(ROUNDS):
        diagonal = np.maximum(diagonal / diagonal.max(), _FAINTEST)
        solved = basis @ np.linalg.solve((basis.T * diagonal) @ basis, basis.T @ axes)
        ratios = axes.T @ solved
        dominant = diagonal * _MARGIN * np.linalg.eigvalsh(ratios)[-1]
        for _ in range(CENTRINGS):
            slopes = 2 * axes @ (centre @ axes) + dominant * (1 - 2 * centre)
            step = oracle.argmax(slopes) - centre
            height = np.square(centre @ axes).sum() + dominant @ (centre * (1 - centre))
            yield _MARGIN * float(height + slopes @ step)
            bend = dominant @ step**2 - np.square(step @ axes).sum()
            if slopes @ step > 0:
                centre = centre + step * (slopes @ step) / max(2 * bend, slopes @ step)
        dual = ratios @ dual
        dual /= np.linalg.norm(dual)
        room = np.maximum(centre * (1 - centre), _FAINTEST**0.5)
        diagonal = diagonal * np.linalg.norm(solved @ dual, axis=1) / np.sqrt(room)


def _directions(oracle: Oracle, rows: Floats) -> Floats:
    """Return orthonormal columns that span all differences between decisions.

    Each direction across the known ones is either level on every decision, or meets a new one.
    """
    differences = rows - rows[0]
    sizes, turns = np.linalg.eigh(differences.T @ differences)
    spanned = sizes > _OFF * sizes[-1]
    basis, across = [*turns[:, spanned].T], turns[:, ~spanned]
    while across.size:
        for way in (across[:, 0], -across[:, 0]):
            outside = (oracle.argmax(way) - rows[0]) @ across
            if abs(outside[0]) > _OFF:
                turned = across @ np.linalg.qr(outside[:, None], mode="complete")[0]
                basis.append(turned[:, 0])
                across = turned
                break
        across = across[:, 1:]
    return np.column_stack(basis)
