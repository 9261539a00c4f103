"""Batches of small linear least-squares problems, given by their Gram matrices."""

import numpy as np

from fsdelib.typedefs import FloatArray

NUISANCE_RIDGE = 1e-9  # keeps a nuisance column that the design nearly spans from being singular
MAX_PROJECTION_SWEEPS = 500
PROJECTION_TOLERANCE = 1e-7  # in standard deviations


def solve_normal_equations(
    gram: FloatArray, design_count: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the coefficients, the inverse of their Gram matrix and the residual sum of squares.

    The columns are the design, then the response, then any nuisance regressors. The sweep
    operator gives NaN for a singular row, where LAPACK would abandon the whole batch.
    """
    swept = gram.copy()
    for j in (*range(design_count + 1, gram.shape[1]), *range(design_count)):
        pivot = swept[:, j, j, None] * (1 if j < design_count else 1 + NUISANCE_RIDGE)
        column = swept[:, j] / pivot
        swept -= column[:, :, None] * swept[:, None, j]
        swept[:, j] = swept[:, :, j] = column
        swept[:, j, j] = -1 / pivot[:, 0]
    design, response = slice(design_count), design_count
    return swept[:, response, design], -swept[:, design, design], swept[:, response, response]


def project_onto_box(
    centres: FloatArray, covariances: FloatArray, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the nearest points of the boxes in Mahalanobis distance, and its square.

    This is Hildreth's coordinate ascent on the multipliers. One active bound takes one sweep.
    """
    points, multipliers = centres.copy(), np.zeros_like(centres)
    bounded = np.flatnonzero((np.isfinite(lower) | np.isfinite(upper)).any(0))
    for _ in range(MAX_PROJECTION_SWEEPS):
        for j in bounded:
            variance = covariances[:, j, j]
            released = points[:, j] - variance * multipliers[:, j]
            change = (released.clip(lower[:, j], upper[:, j]) - points[:, j]) / variance
            multipliers[:, j] += change
            points += covariances[:, j] * change[:, None]
        variances = covariances.diagonal(axis1=1, axis2=2)
        violations = (points - variances * multipliers).clip(lower, upper) - points
        if not (violations**2 > PROJECTION_TOLERANCE**2 * variances).any():
            break
    return points, np.vecdot(multipliers, points - centres)
