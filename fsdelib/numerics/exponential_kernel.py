"""The fOU and fBm covariances as short sums of exponentials.

Turning the contour of (5.2) onto the imaginary axis gives, for σ = 1,

    c(τ) = ½ Γ(2H+1) [ sin²(πH) ξ^(−2H) e^(−ξτ) + sin(2πH)/π PV∫ e^(−sτ) s^(1−2H)/(s² − ξ²) ds ].

The trapezoid rule in log s, with the pole midway between two nodes, converges geometrically, so
a few dozen exponentials reproduce c at every lag. ξ = 0 gives fBm, through its variogram
c(0) − c(τ). Every Gaussian likelihood and forecast uses this form.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fsdelib.compilation import compile_kernel
from fsdelib.typedefs import FloatArray

type LagRange = tuple[float, float]  # the shortest positive lag and the longest

EXACT_TOLERANCE = 1e-9  # relative error of the variogram and of the spectrum
MIN_FAST_DECAY = 16.0  # rate × shortest lag beyond which terms are merged; e^(−16) ≈ 1e-7
MAX_SLOW_DECAY = 0.015  # the most that the slowest rate × the longest lag may be
MIN_LAG_RATIO = 10.0  # gives enough nodes to absorb the moments of the slow tail
POLE_MARGIN = 10.0  # nodes extend this factor beyond ξ, so that the tails' series converge
TAIL_TERM_COUNT = 8  # of those series
MATCHED_MOMENT_COUNT = 6  # moments of the slow tail that the slowest nodes absorb
WHITE_NOISE_RATE = 1e100


@dataclass(frozen=True)
class ExponentialKernel:
    """A batch of covariances c(τ) = Σ w e^(−sτ), one a row. Terms of zero weight are padding.

    The last term of each row has decayed by the shortest lag, so it acts as white noise.
    """

    rates: FloatArray
    weights: FloatArray

    def add_white_noise(self, variances: FloatArray) -> Self:
        """Return the kernel with `variances` added at lag 0."""
        rates, weights = self.rates.copy(), self.weights.copy()
        rates[:, -1] = WHITE_NOISE_RATE
        weights[:, -1] += variances
        return type(self)(rates, weights)

    def select_row(self, index: int) -> Self:
        """Return one kernel of the batch, without padding."""
        is_used = self.weights[index] != 0
        is_used[-1] = True
        return type(self)(self.rates[index, is_used][None], self.weights[index, is_used][None])

    def compute_variogram(self, lags: FloatArray) -> FloatArray:
        """Return c(0) − c(τ) at `lags`, with shape (rows, lags)."""
        terms = np.expm1(-self.rates[:, None, :] * np.abs(lags)[:, None])
        return -np.matvec(terms, self.weights)

    def compute_increment_covariance(self, lags: FloatArray) -> FloatArray:
        """Return the autocovariance of the increments over unit steps, at whole `lags`."""
        rises = -np.expm1(-self.rates)
        decays = np.exp(-self.rates[:, None, :] * np.maximum(lags - 1, 0)[:, None])
        covariance = -np.matvec(decays, self.weights * rises**2)
        return np.where(lags == 0, 2 * np.vecdot(rises, self.weights)[:, None], covariance)

    def compute_spectrum(self, angles: FloatArray) -> FloatArray:
        """Return the spectral density at whole lags, times 2π, with shape (rows, angles)."""
        rises = -np.expm1(-self.rates)[:, None, :]
        chords = 4 * np.sin(angles[:, None] / 2) ** 2
        return np.matvec(rises * (2 - rises) / (rises**2 + (1 - rises) * chords), self.weights)


def build_fou_kernel(
    xi: FloatArray, hurst: FloatArray, lag_range: LagRange, tolerance: float = EXACT_TOLERANCE
) -> ExponentialKernel:
    """Return the unit fOU covariance for each pair (ξ, H), valid at 0 and on `lag_range`."""
    digits = -math.log(tolerance)
    spacing = math.pi**2 / digits
    min_rate = min(tolerance**0.25, MAX_SLOW_DECAY) / max(
        lag_range[1], MIN_LAG_RATIO * lag_range[0]
    )
    max_rate = max(digits, MIN_FAST_DECAY) / lag_range[0]
    # Every row fits between the extreme nodes of the batch, with its pole and its fast tail.
    lowest = min(min_rate, xi.min(initial=math.inf, where=xi > 0) / POLE_MARGIN)
    highest = max(max_rate, xi.max() * POLE_MARGIN)
    shape = len(xi), math.ceil(math.log(highest / lowest) / spacing) + 4
    rates, weights = np.ones(shape), np.zeros(shape)
    _fill_terms(xi.astype(float), hurst.astype(float), min_rate, max_rate, spacing, rates, weights)
    return ExponentialKernel(rates, weights)


@compile_kernel()
def _fill_terms(
    xis: FloatArray,
    hursts: FloatArray,
    min_rate: float,
    max_rate: float,
    spacing: float,
    rates: FloatArray,
    weights: FloatArray,
) -> None:
    growth = math.exp(spacing)
    moments, work = np.empty(MATCHED_MOMENT_COUNT), np.empty(MATCHED_MOMENT_COUNT)
    for row in range(len(xis)):
        xi, hurst = xis[row], hursts[row]
        anchor, lowest, highest = 1.0, min_rate, max_rate
        if xi > 0:
            anchor = xi
            lowest = min(min_rate, xi / POLE_MARGIN)
            highest = max(max_rate, xi * POLE_MARGIN)
        first_index = math.floor(math.log(lowest / anchor) / spacing)
        node_count = math.ceil(math.log(highest / anchor) / spacing) - first_index

        scale = math.gamma(2 * hurst + 1) / 2
        # At H = ½ a zero of sin(2πH) meets a pole of the slow tail's series.
        exponent = 1 - 2 * hurst if hurst != 0.5 else 1e-100
        density = scale * math.sin(math.pi * exponent) / math.pi * spacing
        slowest = anchor * math.exp((first_index + 0.5) * spacing)
        rate, power = slowest, slowest ** (exponent + 1)
        power_growth = growth ** (exponent + 1)
        for j in range(node_count):
            rates[row, j] = rate
            weights[row, j] = density * power / (rate * rate - xi * xi)
            rate *= growth
            power *= power_growth
        if xi > 0:
            # The pole at s = −ξ leaves the rule an error that is linear in τ, of relative size
            # tolerance² ξ^(1−2H). This known term cancels it, which matters for small ξ.
            aliasing = 2 * math.sin(math.pi * exponent) ** 2 * math.exp(-2 * math.pi**2 / spacing)
            rates[row, -2] = xi
            weights[row, -2] = (
                scale * (math.sin(math.pi * hurst) ** 2 - aliasing) * xi ** (-2 * hurst)
            )

        # The faster nodes act as one, at their harmonic mean, which averaging over a window needs.
        fastest = rates[row, node_count - 1]
        tail_weight, tail_time, factor = 0.0, 0.0, density * fastest ** (-2 * hurst)
        for m in range(TAIL_TERM_COUNT):
            decrement = math.expm1((2 * hurst + 2 * m) * spacing)
            tail_weight += factor / decrement
            tail_time += factor / ((decrement + 1) * growth - 1) / fastest
            factor *= (xi / fastest) ** 2
        rates[row, -1] = tail_weight / tail_time
        weights[row, -1] = tail_weight

        # Over the slower nodes e^(−sτ) is nearly a polynomial in s, so only their moments matter.
        for k in range(MATCHED_MOMENT_COUNT):
            moments[k] = 0.0 if xi > 0 else 1 / math.expm1((exponent + (k - 1)) * spacing)
        if xi > 0:
            ratio = (slowest / xi) ** 2
            for order in range(1, 2 * TAIL_TERM_COUNT + MATCHED_MOMENT_COUNT - 1):
                series_sum = 1 / math.expm1((exponent + order) * spacing)
                factor = ratio
                for k in range(order - 1, -1, -2):
                    if k < MATCHED_MOMENT_COUNT:
                        moments[k] -= factor * series_sum
                    factor *= ratio
        factor = density * slowest ** (-2 * hurst)
        for i in range(MATCHED_MOMENT_COUNT):  # integrate the i-th Lagrange polynomial
            for k in range(MATCHED_MOMENT_COUNT):
                work[k] = moments[k]
            for j in range(MATCHED_MOMENT_COUNT):
                if j != i:
                    node = rates[row, j] / slowest
                    normaliser = slowest / (rates[row, i] - rates[row, j])
                    for k in range(MATCHED_MOMENT_COUNT - 1):
                        work[k] = (work[k + 1] - node * work[k]) * normaliser
            weights[row, i] += factor * work[0]
