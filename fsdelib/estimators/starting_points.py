"""Where the paper's estimators start: near every minimum of a cheaper criterion."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from fsdelib.estimators.augmentation import LagMaps
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.estimators.quasi_maximum_likelihood import find_sde_start
from fsdelib.likelihoods.gaussian import ProfileLikelihood
from fsdelib.likelihoods.regression import Regression
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.numerics.exponential_kernel import ExponentialKernel, LagRange
from fsdelib.numerics.optimization import maximize_objective
from fsdelib.numerics.solver import GLSStatistics
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

NOMINAL_POINT_COUNT = 100  # independent points that the criterion assumes; it sets the tolerances
SCAN_SPACING = 0.25  # in log ξ; twins can lie close together
MIN_NOISE_START = 0.02  # of the series' standard deviation, since zero noise is a saddle point


@dataclass(frozen=True)
class IndependenceSolver:
    """The likelihood of the centred augmented points, as if they were independent."""

    model: GaussianModel
    lag_maps: LagMaps
    scatter: FloatArray
    lag_range: LagRange
    description: str = "independent augmented points"
    is_condensed: bool = False

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics of `NOMINAL_POINT_COUNT` points."""
        autocovariances = self.model.compute_stationary_covariances(kernel, self.lag_maps.lags)
        covariances = self.lag_maps.build_covariances(autocovariances)
        traces = np.linalg.solve(covariances, self.scatter).trace(axis1=1, axis2=2)
        return GLSStatistics(
            NOMINAL_POINT_COUNT * np.linalg.slogdet(covariances).logabsdet,
            NOMINAL_POINT_COUNT * traces[:, None, None],
            NOMINAL_POINT_COUNT * len(self.scatter),
        )


def find_starting_points(
    problem: Problem, lag_maps: LagMaps, points: FloatArray, user_start: Params
) -> list[ParameterTransform]:
    """Return coordinates centred near each minimum, or at the user's own start."""
    model = problem.model
    start = {n: model.get_parameter(n).validate_value(value) for n, value in user_start.items()}
    return _find_transforms(model, problem, lag_maps, points, start)


@singledispatch
def _find_transforms(
    model: Model, problem: Problem, lag_maps: LagMaps, points: FloatArray, start: Params
) -> list[ParameterTransform]:
    transform = find_sde_start(problem)
    return [transform.move_origin(transform.origin | start)]


@_find_transforms.register
def _find_gaussian_transforms(
    model: GaussianModel, problem: Problem, lag_maps: LagMaps, points: FloatArray, start: Params
) -> list[ParameterTransform]:
    mean = float(np.clip(points[:, 0].mean(), *problem.bounds.get("mean", (0, 0))))
    spread = float(points[:, 0].std())
    centred = (points - mean * lag_maps.maps.sum(1)) / spread
    lag_range = 1.0, lag_maps.lags.max() + 1.0
    solver = IndependenceSolver(model, lag_maps, centred.T @ centred / len(points), lag_range)
    regression = Regression(solver, (), np.empty(0), np.empty((0, 0)), spread)
    likelihood = ProfileLikelihood(problem.fix_params({"mean": mean}), regression)
    search = maximize_objective(
        likelihood.compute_loglik,
        likelihood.find_starts(SCAN_SPACING),
        likelihood.lower,
        likelihood.upper,
    )
    transforms = []
    for maximum in likelihood.describe_points(search.points[:1] if start else search.points):
        origin = maximum.params | start
        for name in model.get_names("noise"):
            origin[name] = max(origin[name], MIN_NOISE_START * spread)
        transforms.append(ParameterTransform(problem, origin, {"mean": spread, "noise": spread}))
    return transforms
