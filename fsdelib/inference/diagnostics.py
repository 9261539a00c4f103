"""Tests of the standardised innovations, which are independent normals under the model."""

import math

import numpy as np
from scipy.special import chdtrc

from fsdelib.typedefs import FloatArray

SIGNIFICANCE_LEVEL = 1e-3  # of each test
LJUNG_BOX_LAGS = 20
KURTOSIS_THRESHOLD = 3.5  # standard errors
MIN_EXCESS_KURTOSIS = 0.15  # a smaller one widens no interval by 4%
VARIANCE_BLOCK_LENGTH = 20
MIN_OUTLIER_SIZE = 7.0  # standard deviations


def check_residuals(residuals: FloatArray) -> list[str]:
    """Return a warning for each way in which the residuals reject the model."""
    warnings = []
    if (p_value := compute_ljung_box_p_value(residuals)) < SIGNIFICANCE_LEVEL:
        warnings.append(
            f"The residuals reject the model: they are correlated (Ljung–Box p = {p_value:.1g}). "
            "Look at plot() for a cycle, a shift or a second rate, and distrust the intervals."
        )
    flat = residuals.ravel()
    index = max(flat.argmax(), flat.argmin(), key=lambda i: abs(flat[i]))
    size = abs(flat[index]) / math.sqrt(flat @ flat / flat.size)
    # Its square over √(2n) is its effect on the scale, in standard errors.
    if size > max(MIN_OUTLIER_SIZE, (2 * flat.size) ** 0.25):
        warnings.append(
            f"Residual {index // residuals.shape[1]:,} (counting from 0) is an outlier of "
            f"{size:.0f} standard deviations, which moves the estimates. If that observation is an "
            "error, mark it as missing."
        )
    return warnings


def compute_ljung_box_p_value(residuals: FloatArray) -> float:
    """Return the p-value of the test that each column is uncorrelated, whatever its variance."""
    row_count, column_count = residuals.shape
    lags = np.arange(1, max(1, min(LJUNG_BOX_LAGS, row_count // 5)) + 1)
    columns = np.ascontiguousarray(residuals.T)
    products = _sum_lagged_products(columns, lags.size)
    variances = np.vecdot(columns, columns)[:, None] ** 2 * (row_count - lags)
    variances /= row_count * (row_count + 2)
    p_value = chdtrc(products.size, np.sum(products**2 / variances))
    if p_value < SIGNIFICANCE_LEVEL:  # clustered variance inflates the products: allow for it
        variances = np.maximum(variances, _sum_lagged_products(columns**2, lags.size))
        p_value = chdtrc(column_count * lags.size, np.sum(products**2 / variances))
    return float(p_value)


def needs_robust_covariance(residuals: FloatArray) -> bool:
    """Return whether the residuals show heavy tails or clustered variance."""
    squares = np.square(residuals).ravel()
    squares /= squares.mean()
    square_variance = squares @ squares / squares.size - 1
    min_excess = max(MIN_EXCESS_KURTOSIS, KURTOSIS_THRESHOLD * math.sqrt(24 / squares.size))
    if square_variance - 2 > min_excess:
        return True
    block_count = squares.size // VARIANCE_BLOCK_LENGTH
    if block_count < 2:
        return False
    blocks = squares[: block_count * VARIANCE_BLOCK_LENGTH].reshape(block_count, -1).mean(1)
    statistic = block_count * VARIANCE_BLOCK_LENGTH * blocks.var() / square_variance
    return bool(chdtrc(block_count - 1, statistic) < SIGNIFICANCE_LEVEL)


def _sum_lagged_products(columns: FloatArray, lag_count: int) -> FloatArray:
    sums = [np.vecdot(columns[:, lag:], columns[:, :-lag]) for lag in range(1, lag_count + 1)]
    return np.transpose(sums)
