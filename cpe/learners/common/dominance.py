"""Diagonals that dominate quadratic forms, on the directions in which decisions differ."""

from __future__ import annotations

import numpy as np

from cpe.arrays import Floats

_STEPS = 4
_POWER = 2
_FAINTEST = 1e-8
"""No entry is less than this part of the largest, which keeps the factorisation accurate."""

_MARGIN = 1 + 1e-6


def dominating(forms: Floats, basis: Floats) -> Floats:
    """Return a small diagonal D for each form Q, with y·D·y ≥ y·Q·y for all y that `basis` spans.

    Each step lowers the entries whose directions have room. Only the last scaling, by the largest
    eigenvalue of Q over D, is needed for the inequality.

    Args:
        forms: Symmetric matrices, stacked.
        basis: Orthonormal columns.
    """
    if not basis.size or not len(forms):
        return np.zeros(forms.shape[:2])
    reduced = basis.T @ forms @ basis
    scales = np.maximum(np.abs(reduced).max(axis=(1, 2)), 1e-300)
    reduced /= scales[:, None, None]
    leverages = np.maximum((basis**2).sum(axis=1), _FAINTEST)
    shapes = ((basis @ reduced) * basis).sum(axis=2) / leverages
    for step in range(_STEPS + 1):
        shapes = shapes / np.maximum(shapes.max(axis=1, keepdims=True), 1e-300)
        shapes = np.maximum(shapes, _FAINTEST)
        whiten = np.linalg.inv(np.linalg.cholesky((basis.T * shapes[:, None]) @ basis))
        ratios, turns = np.linalg.eigh(whiten @ reduced @ whiten.mT)
        largest = np.maximum(ratios[:, -1:], 1e-300)
        if step < _STEPS:
            reach = (basis @ (whiten.mT @ turns)) ** 2
            loads = (reach @ (np.maximum(ratios, 0) / largest)[:, :, None] ** _POWER)[:, :, 0]
            shapes = shapes * (loads / np.maximum(reach.sum(axis=2), 1e-300)) ** (1 / _POWER)
    diagonals: Floats = shapes * (_MARGIN * largest * scales[:, None])
    return diagonals
