"""A quasi-likelihood for any drift: trapezoid residuals, treated as exact fGn.

The residuals ΔY − Δt (b(Y_k) + b(Y_k+1))/2 equal σ ΔB up to the error of the quadrature. Their
Gaussian density, times the Jacobian of the map from Y_k+1, approximates that of the path.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import zeta

from fsdelib.compilation import compile_kernel
from fsdelib.numerics.innovations_solver import Increments, InnovationsFilter, compute_lag_range
from fsdelib.numerics.integrators import DriftCallback
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, IntArray, Params

MAX_INTERVAL_STEPS = 2.5  # the trapezoid rule spans one missing observation, but no longer gap
KERNEL_TOLERANCE = 1e-5  # a hundredth of the sampling error of the longest series
LAG_MARGIN = 4  # for H near 1, the kernel meets its tolerance only well inside its range of lags
BATCH_VALUES = 2**22  # residuals that are whitened at once


class QuasiLikelihood:
    """The quasi-likelihood of paths observed at the first `row_count` of the data's times.

    Paths have shape (paths, rows, d), and may end early in NaN. Each evaluation advances the
    iterator `progress`, if there is one. `tolerance` is the relative error of the fGn spectrum.
    """

    def __init__(
        self,
        problem: Problem,
        row_count: int | None = None,
        progress: Iterator[int] | None = None,
        tolerance: float = KERNEL_TOLERANCE,
    ) -> None:
        self.model = problem.model
        self.dt = problem.data.dt
        self.steps = problem.data.steps[:row_count]
        self.start_rows = np.flatnonzero(np.diff(self.steps) <= MAX_INTERVAL_STEPS)
        self.progress = progress or itertools.count()
        self._tolerance = tolerance
        self._starts = self.steps[self.start_rows]
        self._ends = self.steps[self.start_rows + 1]
        self.durations = (self._ends - self._starts) * self.dt

    def compute_logliks(
        self, paths: FloatArray, points: Sequence[Params], drift_offset: FloatArray | None = None
    ) -> FloatArray:
        """Return the mean log-likelihood of a path at each point, for the drift b − offset."""
        logliks = np.empty(len(points))
        interval_count = len(self.start_rows)
        is_observed = np.isfinite(paths[:, self.start_rows + 1, 0]).T
        observed_count = is_observed.sum()
        for hurst, batch in _batch_points(self.model.drift.names, points, paths.size):
            columns, log_jacobians = [], []
            for indices in batch:
                residuals, determinants = self._compute_residuals(paths, points[indices[0]])
                if drift_offset is not None:
                    residuals += self.durations[:, None, None] * drift_offset
                columns.append(residuals)
                log_jacobians.append(_sum_logs(determinants.ravel()))
            whitened, variances = self._whiten(np.stack(columns, axis=1), hurst)
            log_determinant = np.log(variances).sum()
            if observed_count < is_observed.size:
                whitened *= is_observed[:, None, :, None]
            for column, indices in enumerate(batch):
                rows = whitened[:, column].reshape(-1, self.model.dimension)
                inverses = np.linalg.inv([self._compute_step_sigma(points[i]) for i in indices])
                with np.errstate(all="ignore"):
                    squares = np.sum(inverses @ (rows.T @ rows) * inverses, axis=(1, 2))
                    mean_terms = (log_jacobians[column] - squares / 2) / observed_count
                logliks[indices] = interval_count * (mean_terms + _compute_log_norms(inverses))
                logliks[indices] -= self.model.dimension * log_determinant / 2
        return logliks

    def compute_loglik_terms(self, path: FloatArray, params: Params) -> FloatArray:
        """Return each interval's term of the log-likelihood of one path."""
        residuals, determinants = self._compute_residuals(path[None], params)
        whitened, variances = self._whiten(residuals[:, 0], params["hurst"])
        inverse = np.linalg.inv(self._compute_step_sigma(params))
        squares = np.square(whitened @ inverse.T).sum(axis=1)
        terms = np.log(determinants[:, 0]) + _compute_log_norms(inverse)
        return terms - (squares + self.model.dimension * np.log(variances)) / 2

    def compute_innovations(
        self, paths: FloatArray, params: Params, noise_filter: InnovationsFilter | None = None
    ) -> FloatArray:
        """Return standardised innovations of shape (intervals, paths, d), NaN after a path ends.

        If `noise_filter` is given, it ends conditioned on the noise of the paths.
        """
        residuals, _ = self._compute_residuals(paths, params)
        noise = residuals @ np.linalg.inv(self._compute_step_sigma(params)).T
        innovations, _ = self._whiten(noise, params["hurst"], noise_filter)
        innovations[np.isnan(paths[:, self.start_rows + 1, 0]).T] = np.nan
        return innovations

    def compute_aliasing_offsets(self, path: FloatArray, params: Params) -> FloatArray:
        """Return constant drifts, a row each, whose scatter is that of the trapezoid's mean error.

        That error is the noise's spectrum aliased onto frequency 0, times the drift's Jacobian. It
        is small, but for H < ½ the mean of the noise itself is smaller still in a long series.
        """
        xi, sigma = self.model.get_coefficients(params)
        exponent = 2 * params["hurst"] + 1
        aliased_density = 2 * math.gamma(exponent) * math.sin(math.pi * params["hurst"])
        aliased_density *= zeta(exponent) / (2 * math.pi) ** exponent
        weights = aliased_density * self.durations ** (exponent + 1) / self.durations.sum() ** 2
        gains = self.model.drift.evaluate(path[self.start_rows], xi).jacobian @ sigma
        covariance = np.einsum("k,kij,klj->il", weights, gains, gains)
        scales = path.std(axis=0)  # the columns may have very different units
        eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(scales, scales))
        return (eigenvectors * np.sqrt(eigenvalues.clip(min=0))).T * scales

    def _compute_step_sigma(self, params: Params) -> FloatArray:
        """Return σ dt^H, the Cholesky factor of the noise's covariance over one step."""
        return self.model.get_coefficients(params)[1] * self.dt ** params["hurst"]

    def _compute_residuals(
        self, paths: FloatArray, params: Params
    ) -> tuple[FloatArray, FloatArray]:
        """Return the residuals, of shape (intervals, paths, d), and their Jacobian determinants."""
        xi, _ = self.model.get_coefficients(params)
        residuals = np.empty((len(self.start_rows), len(paths), self.model.dimension))
        determinants = np.empty(residuals.shape[:2])
        _fill_residuals(
            self.model.drift.callback,
            xi,
            paths,
            self.start_rows,
            self.durations,
            tuple(range(self.model.dimension)),
            residuals,
            determinants,
        )
        return residuals, determinants

    def _whiten(
        self, residuals: FloatArray, hurst: float, noise_filter: InnovationsFilter | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Whiten along the first axis as unit fGn; also return the innovations' variances."""
        next(self.progress)
        if noise_filter is None:
            noise_filter = build_noise_filter(hurst, self.steps, self._tolerance)
        increments = Increments(self._starts, self._ends, residuals.reshape(len(residuals), -1))
        whitened, variances = noise_filter.compute_innovations(increments)
        return whitened.reshape(residuals.shape), variances


def build_noise_filter(hurst: float, steps: FloatArray, tolerance: float) -> InnovationsFilter:
    """Return a filter for the increments of fBm between the times `steps`."""
    min_lag, max_lag = compute_lag_range(steps)
    return InnovationsFilter.for_fbm(hurst, (min_lag, LAG_MARGIN * max_lag), tolerance)


def _batch_points(
    drift_names: Sequence[str], points: Sequence[Params], value_count: int
) -> Iterator[tuple[float, tuple[list[int], ...]]]:
    """Yield each H with batches of groups of indices; the points of a group share residuals."""
    groups: dict[float, dict[tuple[float, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, params in enumerate(points):
        groups[params["hurst"]][tuple(params[name] for name in drift_names)].append(index)
    batch_size = max(1, BATCH_VALUES // value_count)
    for hurst, indices_by_drift in groups.items():
        for batch in itertools.batched(indices_by_drift.values(), batch_size, strict=False):
            yield hurst, batch


@compile_kernel()
def _sum_logs(determinants: FloatArray) -> float:
    """Return the sum of the logarithms, or −∞ if some trapezoid map is not invertible."""
    total = 0.0
    product = 1.0  # one logarithm serves many factors
    for determinant in determinants:
        if not determinant > 0:
            return -math.inf
        product *= determinant
        if not 1e-100 < product < 1e100:
            total += math.log(product)
            product = 1.0
    return total + math.log(product)


def _compute_log_norms(inverses: FloatArray) -> FloatArray:
    """Return the log of a Gaussian density's constant, from inverse Cholesky factors."""
    return np.log(np.linalg.diagonal(inverses) / math.sqrt(2 * math.pi)).sum(axis=-1)


@compile_kernel()
def _fill_residuals(
    drift: DriftCallback,
    xi: FloatArray,
    paths: FloatArray,
    start_rows: IntArray,
    durations: FloatArray,
    axes: tuple[int, ...],
    residuals: FloatArray,
    determinants: FloatArray,
) -> None:
    """Write the trapezoid residuals, and det(I − Δt ∇b/2) at the end of each interval."""
    d = len(axes)  # a tuple's length is a compile-time constant, so loops over it are unrolled
    state = np.empty(d)
    start_drift = np.empty(d)
    terms = np.zeros(d + d * d)  # b and ∇b
    matrix = terms[d:].reshape(d, d)
    for path in range(len(paths)):
        for interval, row in enumerate(start_rows):
            if math.isnan(paths[path, row + 1, 0]):
                residuals[interval, path] = 0
                determinants[interval, path] = 1
                continue
            follows_previous = interval > 0 and start_rows[interval - 1] == row - 1
            for end in range(row + 1 if follows_previous else row, row + 2):
                for i in range(d):
                    state[i] = paths[path, end, i]
                    start_drift[i] = terms[i]
                drift(state.ctypes, xi.ctypes, terms.ctypes, 1)
            half_duration = durations[interval] / 2
            for i in range(d):
                drift_integral = half_duration * (start_drift[i] + terms[i])
                residuals[interval, path, i] = state[i] - paths[path, row, i] - drift_integral
                for j in range(d):
                    matrix[i, j] = (i == j) - half_duration * matrix[i, j]
            determinant = 1.0
            for j in range(d):  # elimination needs no pivoting, as the matrix is near the identity
                determinant *= matrix[j, j]
                for i in range(j + 1, d):
                    for k in range(j + 1, d):
                        matrix[i, k] -= matrix[i, j] * matrix[j, k] / matrix[j, j]
            determinants[interval, path] = determinant
