"""The Gaussian log-likelihood as a function of the shape, with the scale and the mean solved for.

A point has the coordinates (½ log ξ dt, 4H, a function of the noise ratio), in which a change of
1 is large, and then an index that selects its own bounds in a batch of constrained searches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fsdelib.likelihoods.regression import Regression
from fsdelib.likelihoods.surrogate import StatisticsSurrogate
from fsdelib.models.gaussian import Shapes
from fsdelib.numerics.least_squares import project_onto_box, solve_normal_equations
from fsdelib.numerics.optimization import scan_profile
from fsdelib.numerics.solver import GLSStatistics
from fsdelib.problem import GaussianProblem, Maximum
from fsdelib.typedefs import BoolArray, FloatArray, IntArray, Params

RATE, HURST, NOISE, BOUNDS_INDEX = range(4)  # the coordinates
HURST_SCALE = 4.0
NOISE_KNEE = 0.05  # the noise ratio at which its coordinate turns from linear to logarithmic
MAX_NOISE_VARIANCE_RATIO = 1e8
MIN_NOISE_COORDINATE = 0.01  # where the noise is bounded away from 0
# A kernel's relative error ε moves the log-likelihood by about 2ε√n. Searches keep that below 0.01.
MAX_SEARCH_TOLERANCE = 1e-5
SEARCH_TOLERANCE_FACTOR = 3e-3
CONDENSED_TOLERANCE_FACTOR = (
    0.02  # a gross misfit makes it εn, which this solver can afford to bound
)
COARSE_TOLERANCE_RATIO = 100

NOISE_GRID = np.array([0.3, 1.5, 3.0, 5.0])
WEAK_REVERSION_RATE = 0.02  # below this ξ dt the likelihood changes slowly, and the grid is wider
MAX_COARSE_ERROR = 8.0  # by how much the coarse log-likelihood may misjudge a second maximum
MAX_START_COUNT = 4


@dataclass(frozen=True)
class Evaluation:
    """The profile log-likelihood at a batch of points, and the parameters that attain it."""

    loglik: FloatArray
    params: dict[str, FloatArray]
    coefficient_covariance: FloatArray  # of the free coefficients of the mean, given the shape
    is_scale_free: BoolArray  # whether no bound holds the scale σ dt^H
    observation_count: int


class ProfileLikelihood:
    """The log-likelihood of a problem, maximised over the scale and the mean's coefficients.

    With `constraints`, the points whose bounds index is i have the parameters of entry i fixed.
    """

    def __init__(
        self,
        problem: GaussianProblem,
        regression: Regression,
        constraints: Sequence[Params] = ({},),
        surrogate: StatisticsSurrogate | None = None,
    ) -> None:
        self.problem = problem
        self.regression = regression
        self.surrogate = surrogate
        bounds = {"xi": (0.0, 0.0), "noise": (0.0, 0.0)} | problem.bounds
        self._bounds = {
            name: np.array([pair] * len(constraints)).T for name, pair in bounds.items()
        }
        self._constrained_names = {name for constraint in constraints for name in constraint}
        for index, constraint in enumerate(constraints):
            for name, value in constraint.items():
                self._bounds[name][:, index] = value
        self._has_noise = bounds["noise"][1] > 0
        self._is_mean_bounded = any(np.isfinite(self._bounds[n]).any() for n in regression.names)
        count = problem.data.values.size
        self._tolerance = min(MAX_SEARCH_TOLERANCE, SEARCH_TOLERANCE_FACTOR / math.sqrt(count))
        if regression.solver.is_condensed:
            self._tolerance = min(self._tolerance, CONDENSED_TOLERANCE_FACTOR / count)
        # A noise that cannot vanish gives σ through the ratio, so small ratios must be resolved.
        min_ratios = (self._bounds["noise"][0] / regression.spread) ** 2
        self._knees = np.where(min_ratios > 0, np.minimum(min_ratios, NOISE_KNEE), NOISE_KNEE)
        self._max_noise_coordinate = math.log1p(MAX_NOISE_VARIANCE_RATIO / self._knees.min()) / 2

        box = np.zeros((2, 4))
        with np.errstate(divide="ignore"):
            box[:, RATE] = np.log(np.multiply(bounds["xi"], problem.data.dt)) / 2
        box[:, HURST] = np.multiply(bounds["hurst"], HURST_SCALE)
        if self._has_noise and not {"sigma", "noise"}.isdisjoint(problem.free_names):
            box[1, NOISE] = self._max_noise_coordinate
        self.lower, self.upper = box

    def compute_loglik(self, points: FloatArray, is_coarse: bool = False) -> FloatArray:
        """Return the log-likelihood at each point."""
        return self.evaluate_points(points, is_coarse).loglik

    @np.errstate(all="ignore")
    def evaluate_points(
        self, points: FloatArray, is_coarse: bool = False, tolerance: float | None = None
    ) -> Evaluation:
        """Solve for the scale and the mean at each point, with a kernel of this `tolerance`."""
        dt, regression, spread = self.problem.data.dt, self.regression, self.regression.spread
        indices = points[:, BOUNDS_INDEX].astype(int)
        shapes = self.compute_shapes(points)
        if self.surrogate is None:
            statistics = self.compute_statistics(shapes, is_coarse, tolerance)
        else:
            statistics = self.surrogate.compute_statistics(shapes, self.compute_statistics)
        count = statistics.observation_count

        solution, inverse, residual_sum = solve_normal_equations(
            statistics.gram, len(regression.names)
        )
        coefficients = regression.offsets + spread * solution @ regression.basis.T
        covariance = spread**2 * regression.basis @ inverse @ regression.basis.T
        if self._is_mean_bounded:
            lower, upper = np.stack([self._bounds[n][:, indices] for n in regression.names], -1)
            coefficients, squared_distance = project_onto_box(
                coefficients, covariance, lower, upper
            )
            residual_sum = residual_sum + squared_distance

        # The scale is σ dt^H in units of the spread.
        sigma_unit = spread / dt**shapes.hursts
        noise_unit = spread * np.sqrt(np.maximum(shapes.noise_ratios, 0))
        free_scale = np.sqrt(residual_sum / count)
        scale = self._clip_scale(free_scale, sigma_unit, noise_unit, indices)
        loglik = -(statistics.log_determinant + residual_sum / scale**2) / 2
        loglik -= count * np.log(scale * spread * math.sqrt(2 * math.pi))
        params = dict(zip(regression.names, coefficients.T, strict=True))
        params |= {"xi": shapes.rates / dt, "sigma": scale * sigma_unit}
        params |= {"hurst": shapes.hursts, "noise": scale * noise_unit}
        covariance *= scale[:, None, None] ** 2
        return Evaluation(loglik, params, covariance, scale == free_scale, count)

    def compute_statistics(
        self, shapes: Shapes, is_coarse: bool = False, tolerance: float | None = None
    ) -> GLSStatistics:
        """Return the solver's statistics for each shape."""
        model, solver = self.problem.model, self.regression.solver
        tolerance = tolerance or self._tolerance * (COARSE_TOLERANCE_RATIO if is_coarse else 1)
        kernel = model.build_kernel(shapes, solver.lag_range, tolerance)
        transient_rates = shapes.rates if model.mean_model.has_free_start else None
        return solver.compute_statistics(kernel, transient_rates, is_coarse)

    def describe_points(self, points: FloatArray) -> list[Maximum]:
        """Return every parameter and the log-likelihood at each point."""
        evaluation = self.evaluate_points(points)
        fixed = {name: lower for name, (lower, _) in self.problem.bounds.items()}
        maxima = []
        for row, loglik in enumerate(evaluation.loglik.tolist()):
            params = fixed | {name: values[row] for name, values in evaluation.params.items()}
            maxima.append(Maximum(self.problem.clip_params(params), loglik))
        return maxima

    @np.errstate(all="ignore")
    def locate_params(
        self, params_list: Sequence[Params], indices: IntArray | int = 0
    ) -> FloatArray:
        """Return the point that is nearest to each parameter set, with these bounds `indices`."""
        shapes, _ = self.problem.model.compute_shapes(params_list, self.problem.data.dt)
        points = self.locate_shapes(shapes, indices).clip(self.lower, self.upper)
        points[:, BOUNDS_INDEX] = indices
        return points

    @np.errstate(all="ignore")
    def locate_shapes(self, shapes: Shapes, indices: IntArray | int = 0) -> FloatArray:
        """Invert `compute_shapes`, with no regard to the box."""
        points = np.zeros((len(shapes.rates), 4))
        points[:, RATE] = np.log(shapes.rates) / 2
        points[:, HURST] = HURST_SCALE * shapes.hursts
        if self._has_noise:
            knee, origin, slope = self._compute_noise_axis(shapes.rates, shapes.hursts, indices)
            position = np.log1p(shapes.noise_ratios / knee) / 2 - origin
            points[:, NOISE] = np.nan_to_num(position / slope)
        return points

    def find_starts(self, spacing: float) -> FloatArray:
        """Scan the coarse likelihood, `spacing` apart in log ξ, for a start near each maximum."""
        bounds = self.problem.bounds
        rates = self._build_rate_grid(spacing)
        hurst_range = self.lower[HURST], self.upper[HURST]
        hurst_grids = [np.linspace(*hurst_range, 7 if rates.size > 1 else 50)]
        if rates.size > 1 and bounds["sigma"] != (0, math.inf):  # several sharp maxima at each ξ
            hurst_grids = np.split(np.linspace(*hurst_range, 24), 4)
        shift = math.log(NOISE_KNEE / self._knees[0]) / 2
        noises = np.append(np.arange(shift, 1, -1.5), shift + NOISE_GRID).clip(0, self.upper[NOISE])
        # The coarse likelihood misjudges the level, which matters once the level is constrained.
        is_level_free = bounds.get("mean", (-math.inf, math.inf)) == (-math.inf, math.inf)
        is_coarse = is_level_free or not self.regression.solver.is_condensed
        objective = partial(self.compute_loglik, is_coarse=is_coarse)
        scans = []
        for hursts in hurst_grids:
            grids = [rates, np.unique(hursts), np.unique(noises), np.zeros(1)]
            scans.append(scan_profile(objective, grids, self.lower, self.upper))
        threshold = max(values[0] for _, values, _ in scans) - MAX_COARSE_ERROR
        return np.vstack(
            [points[~(bound < threshold)][:MAX_START_COUNT] for points, _, bound in scans]
        )

    def _build_rate_grid(self, spacing: float) -> FloatArray:
        lower, upper = self.lower[RATE], self.upper[RATE]
        if lower == upper:
            return np.array([lower])
        middle = min(max(math.log(WEAK_REVERSION_RATE) / 2, lower), upper)
        weak = np.linspace(lower, middle, math.ceil((middle - lower) / (1.5 * spacing)) + 1)
        strong = np.linspace(middle, upper, math.ceil((upper - middle) / (spacing / 2)) + 1)
        return np.append(weak[:-1], strong)

    @np.errstate(all="ignore")
    def compute_shapes(self, points: FloatArray) -> Shapes:
        """Return the shape at each point."""
        indices = points[:, BOUNDS_INDEX].astype(int)
        rates, hursts = np.exp(2 * points[:, RATE]), points[:, HURST] / HURST_SCALE
        if "xi" in self._constrained_names:
            lower, upper = self._bounds["xi"][:, indices]
            rates = np.where(lower == upper, lower * self.problem.data.dt, rates)
        if "hurst" in self._constrained_names:
            lower, upper = self._bounds["hurst"][:, indices]
            hursts = np.where(lower == upper, lower, hursts)
        if not self._has_noise:
            return Shapes(rates, hursts, np.zeros(len(points)))
        knee, origin, slope = self._compute_noise_axis(rates, hursts, indices)
        return Shapes(rates, hursts, knee * np.expm1(2 * (origin + slope * points[:, NOISE])))

    def _compute_noise_axis(
        self, rates: FloatArray, hursts: FloatArray, indices: IntArray | int
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return k, a and b such that the noise ratio at the coordinate x is k (e^(2(a + bx)) − 1).

        k follows the conditional variance of the process's next step, which straightens the
        ridges. a and b fit the coordinate's range to the ratios that the bounds allow.
        """
        knee = self._knees[indices] * 2 * (1 - hursts) / (1 + rates) ** (2 * hursts)
        min_sigma, max_sigma = self._bounds["sigma"][:, indices]
        min_noise, max_noise = self._bounds["noise"][:, indices]
        unit = knee * self.problem.data.dt ** (2 * hursts)
        first = np.log1p((min_noise / max_sigma) ** 2 / unit) / 2
        first = np.where((first == 0) & (min_noise > 0), MIN_NOISE_COORDINATE, first)
        last = np.where(max_noise > 0, np.log1p((max_noise / min_sigma) ** 2 / unit) / 2, 0)
        return knee, first, np.minimum((last - first) / self._max_noise_coordinate, 1)

    def _clip_scale(
        self, scale: FloatArray, sigma_unit: FloatArray, noise_unit: FloatArray, indices: IntArray
    ) -> FloatArray:
        """Return the nearest scale at which σ and the noise are within their bounds."""
        sigma_limits = self._bounds["sigma"][:, indices] / sigma_unit
        if not self._has_noise:
            return np.minimum(np.maximum(scale, sigma_limits[0]), sigma_limits[1])
        noise_bounds = self._bounds["noise"][:, indices]
        noise_limits = noise_bounds / noise_unit  # NaN, which fmin and fmax ignore, if both are 0
        scale = np.fmin(np.fmax(scale, noise_limits[0]), noise_limits[1])
        # The two limits conflict only outside the box, where a fixed parameter must stay fixed.
        is_noise_fixed = (noise_bounds[0] == noise_bounds[1]) & (noise_unit > 0)
        return np.where(is_noise_fixed, scale, np.clip(scale, *sigma_limits))
