"""Solve for the parameters whose simulated paths give the quasi-likelihood the data's score."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize

from fsdelib.estimators.quasi_maximum_likelihood import SEARCH_ROW_COUNT, LocalFit
from fsdelib.likelihoods.quasi import KERNEL_TOLERANCE, QuasiLikelihood, build_noise_filter
from fsdelib.models.grid_simulation import BATCH_VALUES, choose_substep_count, refine_grid
from fsdelib.numerics.integrators import integrate_paths
from fsdelib.numerics.optimization import FINITE_DIFFERENCE_STEP, compute_derivatives
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

PATH_COUNT = 12  # the simulation's error then adds 4% to standard errors
SHORT_ROW_COUNT = 4096  # a shorter series gets proportionally more paths, up to 4 times as many
MAX_GAP_STEPS = 32.0  # of a gap that are simulated
MAX_EXCURSION = 1.5  # ranges of the data from their midpoint, at which a simulated path ends
MIN_CURVATURE = 1e-2  # of the log-likelihood: a standard error of 10 large changes
MATCH_TOLERANCE = 0.05  # in standard errors of the score
CONVERGENCE_TOLERANCE = 0.5  # the same, for a search that ends early
MAX_EVALUATIONS = 20
SECANT_LENGTH = 0.25  # in standard errors; a tangent would be noisy where paths change wells
MAX_CENTRAL_ROW_COUNT = 2048  # for longer series a one-sided secant has a bias of about 2%
MAX_SECANT_STEP = 0.25  # in coordinates
MIN_SECANT_UPDATE_STEP = 0.1  # the same; after a shorter move the Jacobian is reused
RIDGE = 1e-3  # keeps the solution near the start along a direction that changes no score
DIVERGED_SCORE = 1e6
MAX_BINDING_SLOPE = 1.25  # a larger gain in precision from the correction is an artefact
MIN_BINDING_SLOPE = 1e-3


class PathSimulator:
    """Paths at the data's times, from normal draws that are the same at all parameters.

    The paths come in batches that fit in memory; derivatives use only the first.
    """

    def __init__(self, problem: Problem, data_likelihood: QuasiLikelihood, params: Params) -> None:
        self._problem = problem
        self.likelihood = QuasiLikelihood(problem, SEARCH_ROW_COUNT, data_likelihood.progress)
        self.length_ratio = len(data_likelihood.start_rows) / len(self.likelihood.start_rows)
        if len(problem.data.steps) > SEARCH_ROW_COUNT:  # at least twice the data's points
            path_count = math.ceil(2 * self.length_ratio + PATH_COUNT / 2)
        else:
            multiple = np.clip(SHORT_ROW_COUNT / len(problem.data.steps), 1, 4)
            path_count = math.ceil(PATH_COUNT * multiple)
        self.relative_variance = self.length_ratio / path_count  # of a mean over the paths

        gaps = np.diff(self.likelihood.steps).clip(max=MAX_GAP_STEPS)
        substep_count = choose_substep_count(problem.compute_dimensionless_rate(params))
        self._grid, self._output_steps = refine_grid(np.append(0, gaps.cumsum()), substep_count)
        max_size = max(1, BATCH_VALUES // (self._grid.size * problem.model.dimension))
        self.batch_sizes = np.diff([*range(0, path_count, max_size), path_count])
        self._get_normals = lru_cache(maxsize=1)(self._draw_normals)
        self._get_noise = lru_cache(maxsize=2)(self._compute_noise)
        self._midpoint = (problem.data.values.max(axis=0) + problem.data.values.min(axis=0)) / 2
        self._max_distance = MAX_EXCURSION * np.ptp(problem.data.values, axis=0)

    def simulate_batch(self, params: Params, batch: int) -> FloatArray:
        """Return one batch of paths. A path that leaves the data's range far behind ends in NaN."""
        model = self._problem.model
        data = self._problem.data
        xi, sigma = model.get_coefficients(params)
        noise = self._get_noise(params["hurst"], batch)
        step_sizes = np.diff(self._grid) * data.dt
        paths = integrate_paths(
            model.drift, xi, sigma, data.values[0], noise, step_sizes, self._output_steps, "heun"
        )
        is_near = (np.abs(paths - self._midpoint) < self._max_distance).all(axis=2)
        paths[~np.logical_and.accumulate(is_near, axis=1)] = np.nan
        return paths

    def _draw_normals(self, batch: int) -> FloatArray:
        """Return the batch's independent normals, a column for each path and coordinate."""
        column_count = self.batch_sizes[batch] * self._problem.model.dimension
        rng = np.random.default_rng([self._problem.seed, batch])
        return rng.standard_normal((self._grid.size - 1, column_count))

    def _compute_noise(self, hurst: float, batch: int) -> FloatArray:
        """Return increments of B^H over the fine grid, with shape (paths, d, steps)."""
        normals = self._get_normals(batch)
        noise_filter = build_noise_filter(hurst, self._grid, KERNEL_TOLERANCE)
        noise = noise_filter.apply_cholesky_factor(self._grid[:-1], self._grid[1:], normals)
        noise = np.multiply(noise.T, self._problem.data.dt**hurst, order="C")
        return noise.reshape(self.batch_sizes[batch], -1, len(normals))


class Match(NamedTuple):
    """The solution of the matching equations."""

    point: FloatArray
    mismatch: FloatArray  # the simulated score less the data's
    score_gain: FloatArray  # the derivative of `point` in the data's score
    converged: bool


class ScoreMatcher:
    """The score at the quasi-likelihood's maximum, standardised to unit information."""

    def __init__(self, likelihood: QuasiLikelihood, fit: LocalFit) -> None:
        self._likelihood = likelihood
        self._transform = fit.transform
        self._centre = fit.point
        self._path = fit.transform.problem.data.values
        self.simulator = PathSimulator(fit.transform.problem, likelihood, fit.maximum.params)
        curvatures, directions = np.linalg.eigh(-fit.hessian)
        information = directions * np.maximum(curvatures, MIN_CURVATURE) @ directions.T
        # Each column of `_axes` is one standard error long, and only the last changes H.
        self._standardizer = np.linalg.cholesky(information).T
        self._axes = np.triu(np.linalg.inv(self._standardizer))
        offsets = FINITE_DIFFERENCE_STEP * np.eye(fit.point.size)
        self._forward = [fit.transform.to_params(x) for x in fit.point + offsets]
        self._backward = [fit.transform.to_params(x) for x in fit.point - offsets]
        self._observed_score = self._compute_score(likelihood, self._path[None])
        self._get_batch_score = cache(self._compute_batch_score)
        self._secant: tuple[FloatArray, FloatArray] | None = None  # a point and its Jacobian

    def solve(self) -> Match:
        """Return the point within the bounds whose simulated score is nearest to the data's."""
        limits = (self._transform.lower, self._transform.upper)

        def compute_residuals(x: FloatArray) -> FloatArray:
            penalty = RIDGE * self._standardizer @ (x - self._centre)
            return np.append(self._compute_mismatch(x), penalty)

        def compute_jacobian(x: FloatArray) -> FloatArray:
            return np.vstack([self._get_jacobian(x), RIDGE * self._standardizer])

        def compute_step(x: FloatArray, jacobian: FloatArray, residuals: FloatArray) -> FloatArray:
            step_limits = (limits[0] - x, limits[1] - x)
            return optimize.lsq_linear(jacobian, -residuals, step_limits, "bvls").x

        def measure_reducible_mismatch(x: FloatArray, residuals: FloatArray) -> float:
            jacobian = compute_jacobian(x)
            return float(np.linalg.norm(jacobian @ compute_step(x, jacobian, residuals)))

        def stop_if_matched(intermediate_result: optimize.OptimizeResult) -> None:
            result = intermediate_result
            if measure_reducible_mismatch(result.x, result.fun) < MATCH_TOLERANCE:
                raise StopIteration

        # The first step takes the Jacobian that would hold if there were no bias.
        mismatch = self._compute_mismatch(self._centre)
        step = compute_step(self._centre, self._standardizer, mismatch)
        start = (self._centre + step / max(1, np.abs(step).max())).clip(*limits)
        fit = optimize.least_squares(
            compute_residuals,
            start,
            compute_jacobian,
            limits,
            method="dogbox",
            max_nfev=MAX_EVALUATIONS,
            callback=stop_if_matched,
        )
        mismatch = fit.fun[: fit.x.size]
        error = float(np.linalg.norm(mismatch))
        if fit.active_mask.any():
            error = measure_reducible_mismatch(fit.x, fit.fun)
        return Match(
            fit.x, mismatch, self._compute_score_gain(fit.x), error < CONVERGENCE_TOLERANCE
        )

    def compute_score_terms(self) -> FloatArray:
        """Return each interval's term of the data's score, a row each."""
        differences = [
            self._likelihood.compute_loglik_terms(self._path, forward)
            - self._likelihood.compute_loglik_terms(self._path, backward)
            for forward, backward in zip(self._forward, self._backward, strict=True)
        ]
        return np.transpose(differences) @ self._axes / (2 * FINITE_DIFFERENCE_STEP)

    def compute_aliasing_covariance(self, params: Params) -> FloatArray:
        """Return the covariance that the trapezoid rule's mean error adds to the data's score."""
        responses = [
            self._compute_score(self._likelihood, self._path[None], offset)
            - self._compute_score(self._likelihood, self._path[None], -offset)
            for offset in self._likelihood.compute_aliasing_offsets(self._path, params)
        ]
        return np.transpose(responses) @ responses / 4

    def _compute_score(
        self, likelihood: QuasiLikelihood, paths: FloatArray, drift_offset: FloatArray | None = None
    ) -> FloatArray:
        """Return the mean score of `paths`."""
        logliks = likelihood.compute_logliks(paths, self._forward + self._backward, drift_offset)
        forward, backward = np.split(logliks, 2)
        with np.errstate(invalid="ignore"):
            return (forward - backward) @ self._axes / (2 * FINITE_DIFFERENCE_STEP)

    def _compute_batch_score(self, x: tuple[float, ...], batch: int) -> FloatArray:
        """Return the mean score at `x` of a batch of paths, were they as long as the data."""
        paths = self.simulator.simulate_batch(self._transform.to_params(np.array(x)), batch)
        score = self.simulator.length_ratio * self._compute_score(self.simulator.likelihood, paths)
        return np.where(np.isfinite(score), score, DIVERGED_SCORE)

    def _compute_mismatch(self, x: FloatArray) -> FloatArray:
        """Return the score of paths simulated at `x`, less the data's."""
        sizes = self.simulator.batch_sizes
        scores = [self._get_batch_score(tuple(x), batch) for batch in range(len(sizes))]
        return np.average(scores, axis=0, weights=sizes) - self._observed_score

    def _get_jacobian(self, x: FloatArray) -> FloatArray:
        """Return the Jacobian of the mismatch, measured again only after a substantial move."""
        if self._secant is not None:
            point, jacobian = self._secant
            is_within_error = np.linalg.norm(self._standardizer @ (x - point)) < 1
            if is_within_error or np.abs(x - point).max() < MIN_SECANT_UPDATE_STEP:
                return jacobian
        self._secant = (x.copy(), self._measure_jacobian(x))
        return self._secant[1]

    def _measure_jacobian(self, x: FloatArray) -> FloatArray:
        """Return the Jacobian of the mismatch, by secants along the axes, within the bounds."""
        lengths = np.minimum(SECANT_LENGTH, MAX_SECANT_STEP / np.abs(self._axes).max(axis=0))
        steps = []
        changes = []
        for axis, offset in enumerate((self._axes * lengths).T):
            forward = min(1, (self._transform.upper[axis] - x[axis]) / offset[axis])
            backward = max(-1, (self._transform.lower[axis] - x[axis]) / offset[axis])
            if forward == 1 and len(self._path) > MAX_CENTRAL_ROW_COUNT:
                backward = 0  # the score at x is cached
            steps.append((forward - backward) * offset)
            end_score = self._get_batch_score(tuple(x + forward * offset), 0)
            changes.append(end_score - self._get_batch_score(tuple(x + backward * offset), 0))
        return np.linalg.solve(steps, changes).T

    def _compute_score_gain(self, x: FloatArray) -> FloatArray:
        """Return the derivative of the solution `x` in the data's score.

        The binding function maps the true parameters to the mean uncorrected estimate. Its slope
        is that of the simulated score over the simulated information.
        """
        paths = self.simulator.simulate_batch(self._transform.to_params(x), 0)

        def compute_logliks(points: FloatArray) -> FloatArray:
            params = [self._transform.to_params(point) for point in points]
            return self.simulator.likelihood.compute_logliks(paths, params)

        _, _, hessians = compute_derivatives(compute_logliks, self._centre[None], np.arange(x.size))
        information = -self.simulator.length_ratio * self._axes.T @ hessians[0] @ self._axes
        score_slope = self._get_jacobian(x) @ self._axes
        binding_slope = np.linalg.lstsq(information, score_slope, rcond=1e-6)[0]
        left, slopes, right = np.linalg.svd(binding_slope)
        return self._axes @ right.T / slopes.clip(MIN_BINDING_SLOPE, MAX_BINDING_SLOPE) @ left.T
