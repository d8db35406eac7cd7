"""Diagonals that dominate quadratic forms, on the directions in which decisions differ."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

_SHARED_STEPS, _OWN_STEPS = 8, 1
"""The forms are much alike, so most steps shape one diagonal for their sum."""

_MANY, _FEWER_STEPS = 250, 3
"""With more directions than this, there are only so many steps, and all are shared."""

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
    pooled = reduced.sum(axis=0, keepdims=True)
    shapes = ((basis @ pooled) * basis).sum(axis=2) / leverages
    steps = [pooled] * _SHARED_STEPS + [reduced] * _OWN_STEPS
    for forms_in_view in steps[:_FEWER_STEPS] if basis.shape[1] > _MANY else steps:
        shapes, whiten = _whitening(shapes, basis)
        ratios, turns = np.linalg.eigh(whiten @ forms_in_view @ whiten.mT)
        ratios = np.maximum(ratios, 0) / np.maximum(ratios[:, -1:], 1e-300)
        reach = (basis @ (whiten.mT @ turns)) ** 2
        loads = (reach @ ratios[:, :, None] ** 2)[:, :, 0]
        shapes = shapes * np.sqrt(loads / np.maximum(reach.sum(axis=2), 1e-300))
    shapes, whiten = _whitening(shapes, basis)
    largest = np.maximum(np.linalg.eigvalsh(whiten @ reduced @ whiten.mT)[:, -1], 0)
    return np.asarray(shapes * (_MARGIN * largest * scales)[:, None])


def _whitening(shapes: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Return the diagonals, scaled and kept from 0, and matrices that make each the identity."""
    shapes = np.maximum(shapes / np.maximum(shapes.max(axis=1, keepdims=True), 1e-300), _FAINTEST)
    return shapes, np.linalg.inv(np.linalg.cholesky((basis.T * shapes[:, None]) @ basis))
