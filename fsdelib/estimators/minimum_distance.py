"""The paper's minimum-distance estimators (1.2) and (1.3).

Each minimises, over θ, the distance from the empirical law of the augmented observations to a law
of the model: the stationary law for the oracle estimator (1.2), and the empirical law of the Euler
scheme for (1.3).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from fsdelib.estimators import contrasts
from fsdelib.estimators.augmentation import augment_observations
from fsdelib.estimators.bootstrap import BootstrapUncertainty
from fsdelib.estimators.contrasts import Contrast
from fsdelib.estimators.descent import run_gradient_descent
from fsdelib.estimators.distance_options import DistanceOptions
from fsdelib.estimators.distances import validate_cf_exponent
from fsdelib.estimators.estimate import Estimate
from fsdelib.estimators.law_families import (
    EulerFamily,
    EulerGrid,
    LawFamily,
    build_oracle_family,
    plan_euler_grid,
)
from fsdelib.estimators.laws import EmpiricalLaw
from fsdelib.estimators.least_squares import Minimum, evaluate_contrast, find_tied_minima
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.estimators.separability import check_separability
from fsdelib.estimators.starting_points import find_starting_points
from fsdelib.models.base import Model
from fsdelib.problem import Optimum, Problem
from fsdelib.typedefs import FloatArray, Params

type DistanceMethod = Literal["oracle", "euler"]

FREQUENCY_COUNTS = {"oracle": 1024, "euler": 256}  # for each coordinate of Y
# Sampling error can raise a squared distance by this fraction, so minima that close are tied. Most
# of the sliced distance is noise in the shape of the quantiles, which all minima share.
TIE_TOLERANCES = {"cf": 1.0, "wasserstein": 0.2}
MAX_RATE_RATIO = 16  # a step that is accurate at one rate is stable at this multiple of it


@dataclass(frozen=True)
class _Search:
    """A contrast, the family of laws on which it was minimised, and the tied minima."""

    points: FloatArray
    contrast: Contrast
    family: LawFamily
    minima: list[Minimum]  # the reported one first
    trace: tuple[Params, ...] | None = None


def estimate_by_minimum_distance(
    problem: Problem[Model], method: DistanceMethod, options: DistanceOptions
) -> Estimate:
    """Return the oracle estimate (1.2) or the Euler estimate (1.3)."""
    search = _minimize_distance(problem, method, options)
    minimum = search.minima[0]
    optima = tuple(
        Optimum(problem.clip_params(m.params), distance=m.distance) for m in search.minima
    )
    local_options = replace(options, start=options.start or optima[0].params)
    estimator = partial(_estimate_params, method=method, options=local_options)
    warnings, notes = check_separability(minimum, search.contrast, search.family, search.points)
    dimension = search.points.shape[1]
    measure = "d_CF"
    if options.distance == "wasserstein":
        measure = "Wasserstein distance" if dimension == 1 else "sliced Wasserstein distance"
    return Estimate(
        problem,
        optima[0],
        description=f"{search.family.description}, by {measure} on {dimension} coordinate(s)",
        converged=minimum.converged,
        uncertainty=BootstrapUncertainty(problem, estimator, optima, int(options.n_bootstrap)),
        alternatives=optima[1:],
        warnings=warnings,
        notes=notes,
        trace=search.trace,
    )


def _estimate_params(
    problem: Problem[Model], method: DistanceMethod, options: DistanceOptions
) -> Params:
    """Return the point estimate alone, for one replication of the bootstrap."""
    return problem.clip_params(_minimize_distance(problem, method, options).minima[0].params)


def _minimize_distance(
    problem: Problem[Model], method: DistanceMethod, options: DistanceOptions
) -> _Search:
    """Minimise the distance from each starting point, or descend from the first."""
    rng = np.random.default_rng(problem.seed)
    lag_maps, points = augment_observations(problem, options.lags)
    oracle = build_oracle_family(problem.model, lag_maps, problem.data.dt)
    if method == "oracle" and oracle is None:
        raise ValueError(
            f"method='oracle' needs a law in closed form; for {problem.model}, use method='euler'."
        )
    contrast, draw_contrast = _build_contrasts(problem.model, points, method, options, rng)
    transforms = find_starting_points(problem, lag_maps, points, dict(options.start or {}))
    use_descent = options.solver == "sgd" and bool(problem.free_names)
    tolerance = TIE_TOLERANCES[options.distance]

    family: LawFamily
    if method == "oracle" and oracle is not None:
        family = oracle
    else:
        if oracle is not None and not use_descent and not options.start:
            # The oracle's minima cost little, and lie close to those of the Euler estimator.
            minima = find_tied_minima(contrast, oracle, transforms, 2 * tolerance)
            transforms = [minimum.transform.move_origin(minimum.params) for minimum in minima]
        grid = _plan_grid(problem, transforms, len(points), options)
        family = EulerFamily(problem.model, lag_maps, grid, problem.data.values[0], rng)

    if use_descent:
        trace = run_gradient_descent(problem, family, draw_contrast, transforms[0].origin, options)
        end = evaluate_contrast(contrast, family, transforms[0].move_origin(trace[-1]))
        return _Search(points, contrast, family, [end], trace)
    minima = find_tied_minima(contrast, family, transforms, tolerance)
    return _Search(points, contrast, family, minima)


def _build_contrasts(
    model: Model,
    points: FloatArray,
    method: DistanceMethod,
    options: DistanceOptions,
    rng: np.random.Generator,
) -> tuple[Contrast, Callable[[], Contrast]]:
    """Return the contrast, and a function that draws a random one for a step of the descent."""
    data_law = EmpiricalLaw(points[None])
    if options.distance == "wasserstein":
        order = options.p or 2
        contrast = contrasts.build_wasserstein_contrast(data_law, order, options.standardize)
        return contrast, lambda: contrast
    dimension = points.shape[1]
    p = validate_cf_exponent(options.p or contrasts.choose_exponent(model, dimension), dimension)

    def draw_contrast() -> Contrast:
        nodes = contrasts.frequencies(rng.random((int(options.batch), dimension + 1)), p)
        return contrasts.build_cf_contrast(data_law, nodes, options.standardize)

    node_count = FREQUENCY_COUNTS[method] * 2 ** math.ceil(math.log2(model.dimension))
    nodes = contrasts.build_quadrature(dimension, p, node_count)
    return contrasts.build_cf_contrast(data_law, nodes, options.standardize), draw_contrast


def _plan_grid(
    problem: Problem[Model], transforms: list[ParameterTransform], n: int, options: DistanceOptions
) -> EulerGrid:
    """Return a grid that is accurate at the first starting point, and stable at all of them."""
    rates = [problem.compute_dimensionless_rate(transform.origin) for transform in transforms]
    rate = max(rates[0], max(rates) / MAX_RATE_RATIO)
    grid = plan_euler_grid(problem.data.dt, rate, n, options.gamma, options.n_simulated)
    if options.solver == "sgd":  # each step has a new contrast, so needs the whole simulation
        return replace(grid, point_count=grid.point_count * grid.path_count, path_count=1)
    return grid
