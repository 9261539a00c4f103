"""A Cholesky recursion for increments over any disjoint intervals, in linear time.

With c(τ) = Σ w e^(−sτ), the past affects the future only through one number per exponential. A
level Y(t) of the stationary process counts as its increment over (−∞, t].
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fsdelib.compilation import compile_kernel
from fsdelib.numerics.exponential_kernel import (
    EXACT_TOLERANCE,
    ExponentialKernel,
    LagRange,
    build_fou_kernel,
)
from fsdelib.numerics.solver import GLSStatistics
from fsdelib.typedefs import FloatArray

MAX_DECAY = 60.0  # e^(−60) is set to zero, which keeps slow subnormal numbers out of the state
VECTOR_WIDTH = 4  # the terms are padded to a multiple of it, so that loops have no scalar tail
CHUNK_SIZE = 2**14  # intervals whose innovations are held at once


class Increments(NamedTuple):
    """Increments of several series, one a column, over shared intervals in time order.

    An interval that starts before the previous one has ended begins an independent path.
    """

    starts: FloatArray
    ends: FloatArray
    values: FloatArray


def compute_lag_range(steps: FloatArray, horizon: int = 0) -> LagRange:
    """Return the shortest and longest lags among the times `steps` and `horizon` more steps."""
    return min(1.0, np.diff(steps).min()), steps[-1] - steps[0] + horizon + 1


class InnovationsFilter:
    """The law of the next increments of a Gaussian process, given those that it has received.

    `kernel` has one row. After `max_update_count` consecutive intervals of equal length the gain
    is held at its steady state, which is faster and no longer exact.
    """

    def __init__(self, kernel: ExponentialKernel, max_update_count: float = math.inf) -> None:
        is_used = kernel.weights[0] != 0
        padding = -is_used.sum() % VECTOR_WIDTH
        self._rates = np.concatenate([kernel.rates[0, is_used], np.ones(padding)])
        self._weights = np.concatenate([kernel.weights[0, is_used], np.zeros(padding)])
        self._max_update_count = float(max_update_count)
        term_count = len(self._rates)
        # The covariance that the past explains is covariance × decay decay' + gain gain'. That
        # update is applied during the next step, which saves a pass over the matrix.
        self._covariance = np.zeros((term_count, term_count))
        self._decay, self._gain = np.zeros(term_count), np.zeros(term_count)
        self._state_mean = np.zeros((1, term_count))
        self._time = math.inf

    @classmethod
    def for_fbm(cls, hurst: float, lag_range: LagRange, tolerance: float = EXACT_TOLERANCE) -> Self:
        """Return the filter of a standard fractional Brownian motion."""
        return cls(build_fou_kernel(np.zeros(1), np.array([hurst]), lag_range, tolerance))

    def whiten(
        self, starts: FloatArray, ends: FloatArray, increments: FloatArray
    ) -> tuple[FloatArray, float]:
        """Return the standardised innovations, and the log-determinant of the covariance."""
        innovations, variances = self.compute_innovations(Increments(starts, ends, increments))
        return innovations, float(np.log(variances).sum())

    def compute_innovations(self, increments: Increments) -> tuple[FloatArray, FloatArray]:
        """Return the standardised innovations, and the conditional variance of each row."""
        return self._advance(increments, is_inverse=True)

    def apply_cholesky_factor(
        self, starts: FloatArray, ends: FloatArray, normals: FloatArray
    ) -> FloatArray:
        """Return the increments that have the independent `normals` as their innovations."""
        return self._advance(Increments(starts, ends, normals), is_inverse=False)[0]

    def predict_increments(
        self, starts: FloatArray, ends: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the means of future increments, with a column a series, and their variances."""
        variogram_terms = -np.expm1(-np.outer(ends - starts, self._rates)) * self._weights
        loadings = -variogram_terms * np.exp(-np.outer(starts - self._time, self._rates))
        decayed = loadings * self._decay
        explained = np.vecdot(decayed @ self._covariance, decayed) + (loadings @ self._gain) ** 2
        return loadings @ self._state_mean.T, 2 * variogram_terms.sum(1) - explained

    def _advance(self, increments: Increments, is_inverse: bool) -> tuple[FloatArray, FloatArray]:
        series = np.array(increments.values, dtype=float, order="C")
        if series.shape[1] != len(self._state_mean):
            repeats = series.shape[1] // len(self._state_mean)
            self._state_mean = np.tile(self._state_mean, (repeats, 1))
        variances = np.empty(len(series))
        _run_recursion(
            self._rates,
            self._weights,
            self._covariance,
            self._decay,
            self._gain,
            self._state_mean,
            self._time,
            np.require(increments.starts, float, ["C", "W"]),
            np.require(increments.ends, float, ["C", "W"]),
            self._max_update_count,
            is_inverse,
            series,
            variances,
        )
        self._time = float(increments.ends[-1])
        return series, variances


@dataclass(frozen=True)
class InnovationsSolver:
    """The solver for observations at any times. The coarse statistics use a `subsample`."""

    increments: Increments
    subsample: Increments
    lag_range: LagRange
    description: str = "exact, by recursion over the observed times"
    is_condensed: bool = False
    _cache: dict[tuple[bytes, bool, bool], tuple[float, FloatArray]] = field(default_factory=dict)

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics, in one pass over the observations for each distinct kernel."""
        increments = self.subsample if is_coarse else self.increments
        rows = []
        for index in range(len(kernel.rates)):
            row_kernel = kernel.select_row(index)
            key = row_kernel.weights.tobytes(), transient_rates is None, is_coarse
            if key not in self._cache:
                rate = None if transient_rates is None else transient_rates[index]
                self._cache[key] = _accumulate_statistics(row_kernel, rate, increments)
            rows.append(self._cache[key])
        log_determinants, grams = zip(*rows, strict=True)
        return GLSStatistics(np.array(log_determinants), np.array(grams), len(increments.ends))


def append_transient(increments: Increments, rate: float) -> Increments:
    """Return the increments of a path with its level, with those of e^(−rate × time) appended."""
    starts, ends, values = increments
    transient = np.exp(-np.minimum(rate * (ends - ends[0]), MAX_DECAY))
    return Increments(starts, ends, np.column_stack([values, np.diff(transient, prepend=0)]))


def _accumulate_statistics(
    kernel: ExponentialKernel, transient_rate: float | None, increments: Increments
) -> tuple[float, FloatArray]:
    if transient_rate is not None:
        increments = append_transient(increments, transient_rate)
    innovations_filter = InnovationsFilter(kernel)
    log_determinant, gram = 0.0, np.zeros((increments.values.shape[1],) * 2)
    for first in range(0, len(increments.ends), CHUNK_SIZE):
        chunk = (array[first : first + CHUNK_SIZE] for array in increments)
        innovations, chunk_log_determinant = innovations_filter.whiten(*chunk)
        log_determinant += chunk_log_determinant
        gram += innovations.T @ innovations
    return log_determinant, gram


@compile_kernel(reassociate=True)
def _run_recursion(
    rates: FloatArray,
    weights: FloatArray,
    covariance: FloatArray,
    decay: FloatArray,
    gain: FloatArray,
    state_mean: FloatArray,
    time: float,
    starts: FloatArray,
    ends: FloatArray,
    max_update_count: float,
    is_inverse: bool,
    series: FloatArray,
    variances: FloatArray,
) -> None:
    term_count = len(rates)
    rise, loading, explained = np.empty(term_count), np.empty(term_count), np.empty(term_count)
    length, update_count = -1.0, 0
    prior_variance = variance = deviation = precision = 0.0
    for i in range(len(ends)):
        if starts[i] != time:
            gap = starts[i] - time if starts[i] > time else math.inf
            update_count = 0
            for j in range(term_count):
                factor = math.exp(-rates[j] * gap) if rates[j] * gap < MAX_DECAY else 0.0
                decay[j] *= factor
                gain[j] *= factor
                for column in range(len(state_mean)):
                    state_mean[column, j] *= factor
        time = ends[i]
        if ends[i] - starts[i] != length:
            length, update_count, prior_variance = ends[i] - starts[i], 0, 0.0
            for j in range(term_count):
                rise[j] = -math.expm1(-rates[j] * length)
                loading[j] = -weights[j] * rise[j]
                prior_variance -= loading[j] * (2 if length < math.inf else 1)

        if update_count < max_update_count:
            update_count += 1
            variance = prior_variance
            for j in range(term_count):
                total, row_decay, row_gain = 0.0, decay[j], gain[j]
                for k in range(term_count):
                    entry = covariance[j, k] * (row_decay * decay[k]) + row_gain * gain[k]
                    covariance[j, k] = entry
                    total += entry * loading[k]
                explained[j] = total
                variance -= loading[j] * total
            deviation = math.sqrt(variance)
            precision = 1 / deviation
            for j in range(term_count):
                decay[j] = 1 - rise[j]
                gain[j] = (rise[j] - decay[j] * explained[j]) * precision
        variances[i] = variance

        for column in range(len(state_mean)):
            mean = 0.0
            for j in range(term_count):
                mean += loading[j] * state_mean[column, j]
            innovation = (series[i, column] - mean) * precision if is_inverse else series[i, column]
            series[i, column] = innovation if is_inverse else mean + deviation * innovation
            for j in range(term_count):
                state_mean[column, j] = decay[j] * state_mean[column, j] + gain[j] * innovation
