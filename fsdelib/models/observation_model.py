"""How a process is measured: an averaging window and independent Gaussian noise."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import exprel

from fsdelib.models.parameters import Parameter
from fsdelib.numerics.exponential_kernel import WHITE_NOISE_RATE, ExponentialKernel, LagRange
from fsdelib.typedefs import FloatArray

NOISE = Parameter("noise", "noise", lower=0, allows_zero=True)
MIN_WINDOW = 1e-9
# Faster terms have weights of size e^s/s², whose squares would swamp the recursion. They are
# replaced by two terms at these rates that match lags 1 and 2; the error at lag 3 is e^(−19).
MERGED_RATES = np.array([9.0, 10.0])
_LAGS_TO_WEIGHTS = np.linalg.inv(np.exp(-np.outer(MERGED_RATES, [1, 2])))
SERIES_LIMIT = 0.1  # below it, sinh x − x is summed as a series
_SINH_SERIES = [2 / math.factorial(k) for k in range(3, 13, 2)]


@dataclass(frozen=True)
class ObservationModel:
    """Each value is the mean of Y over the last `window` of a step, plus noise if `has_noise`."""

    window: float = 0.0
    has_noise: bool = False

    def __post_init__(self) -> None:
        window = self.window
        if not isinstance(window, Real) or not (window == 0 or MIN_WINDOW <= window <= 1):
            raise ValueError(f"window must be a fraction of a step, from 0 to 1, not {window!r}.")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The standard deviation of the noise, if there is any."""
        return (NOISE,) if self.has_noise else ()

    @property
    def description(self) -> str:
        """The model in words."""
        sampling = "point samples"
        if self.window:
            sampling = "step means" if self.window == 1 else f"means over {self.window:.3g} steps"
        return f"noisy {sampling}" if self.has_noise else sampling

    def extend_lag_range(self, lag_range: LagRange, tolerance: float) -> LagRange:
        """Return the lags at which the process's kernel must be valid: a mean needs short ones."""
        if not self.window:
            return lag_range
        return self.window * math.sqrt(tolerance) * -math.log(tolerance), lag_range[1]

    def transform_kernel(
        self, kernel: ExponentialKernel, noise_variances: FloatArray
    ) -> ExponentialKernel:
        """Return the covariance of the observations. With a window, it is valid at whole lags."""
        if self.window:
            kernel = _average_kernel(kernel, self.window)
        return kernel.add_white_noise(noise_variances) if self.has_noise else kernel


def compute_window_covariance(
    kernel: ExponentialKernel, window: float, lags: FloatArray
) -> FloatArray:
    """Return the covariance of two means over `window` at any `lags`, for a one-row `kernel`."""
    overlaps = lags < window
    near_lags, far_lags = lags[overlaps], lags[~overlaps]
    lengths = np.array([window + near_lags, near_lags, window - near_lags])
    covariance = np.zeros(lags.shape)
    for rate, weight in zip(kernel.rates[0], kernel.weights[0], strict=True):
        far_weight = weight * exprel(-rate * window) ** 2
        covariance[~overlaps] += far_weight * np.exp(-rate * (far_lags - window))
        variances = (lengths / window) ** 2 * _compute_mean_variance(rate * lengths)
        covariance[overlaps] += weight * (variances[0] / 2 - variances[1] + variances[2] / 2)
    return covariance


def _average_kernel(kernel: ExponentialKernel, window: float) -> ExponentialKernel:
    """Average each term e^(−sτ), which multiplies it by a constant at lags beyond the window."""
    decays = kernel.rates * window
    is_slow = kernel.rates <= MERGED_RATES[-1]
    slow_weights = np.where(is_slow, kernel.weights, 0)
    fast_weights = kernel.weights - slow_weights
    slow_decays = np.where(is_slow, decays, 0)
    attenuations = exprel(-decays) ** 2

    lag_one_terms = fast_weights * attenuations * np.exp(decays - kernel.rates)
    lag_two = np.vecdot(lag_one_terms, np.exp(-kernel.rates))
    merged_weights = np.column_stack([lag_one_terms.sum(1), lag_two]) @ _LAGS_TO_WEIGHTS
    # The white-noise term restores the variance at lag 0.
    white_weight = np.vecdot(fast_weights, _compute_mean_variance(decays)) - merged_weights.sum(1)
    white_weight -= np.vecdot(slow_weights, _compute_sinh_remainder(slow_decays))
    extra_rates = np.broadcast_to([*MERGED_RATES, WHITE_NOISE_RATE], (len(decays), 3))
    weights = [slow_weights * attenuations * np.exp(slow_decays), merged_weights, white_weight]
    return ExponentialKernel(np.hstack([kernel.rates, extra_rates]), np.column_stack(weights))


def _compute_mean_variance(decays: FloatArray) -> FloatArray:
    """Return 2 (x − 1 + e^(−x)) / x², the variance of a window's mean under e^(−sτ), x = sw."""
    small, large = np.minimum(decays, 1), np.maximum(decays, 1)
    small_values = exprel(-small) ** 2 * np.exp(small) - _compute_sinh_remainder(small)
    return np.where(decays < 1, small_values, 2 * (large + np.expm1(-large)) / large**2)


def _compute_sinh_remainder(x: FloatArray) -> FloatArray:
    """Return 2 (sinh x − x) / x² without cancellation."""
    large = np.maximum(x, SERIES_LIMIT)
    series = x * polynomial.polyval(x * x, _SINH_SERIES)
    return np.where(x < SERIES_LIMIT, series, 2 * (np.sinh(large) - large) / large**2)
