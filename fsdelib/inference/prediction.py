"""Forecasts from fitted parameters, given the observed past."""

from functools import singledispatch

import numpy as np
from scipy.special import ndtri

from fsdelib.inference.simulated_prediction import simulate_continuations
from fsdelib.likelihoods.regression import subtract_mean
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.numerics.innovations_solver import MAX_DECAY, InnovationsFilter, compute_lag_range
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

MAX_PAST_LENGTH = 2**17  # observations on which a Gaussian forecast is conditioned
VALUES_PER_STEP = 256  # that a Gaussian forecast holds in memory


@singledispatch
def compute_forecast(
    model: Model,
    problem: Problem,
    params: Params,
    step_count: int,
    level: float,
    future_regressors: FloatArray | None,
) -> FloatArray:
    """Return the mean and the two ends of the band, with shape (3, step_count, d)."""
    paths = simulate_continuations(problem, params, step_count)
    band = np.quantile(paths, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.array([paths.mean(0), *band])


@compute_forecast.register
def _compute_gaussian_forecast(
    model: GaussianModel,
    problem: Problem,
    params: Params,
    step_count: int,
    level: float,
    future_regressors: FloatArray | None,
) -> FloatArray:
    """Universal kriging: the exact conditional law, plus the error of the mean's coefficients."""
    data, mean_model, past = problem.data, model.mean_model, slice(-MAX_PAST_LENGTH, None)
    shapes, (scale,) = model.compute_shapes([params], data.dt)
    past_steps = data.steps[past]
    past_count = len(past_steps)
    steps = np.append(past_steps, past_steps[-1] + np.arange(1, step_count + 1))
    regressors = None
    if problem.regressors is not None and future_regressors is not None:
        regressors = np.vstack([problem.regressors[past], future_regressors])
    is_free = np.isin(mean_model.column_names, problem.free_names)
    design = mean_model.build_design_matrix(steps, data.dt, regressors)[:, is_free]
    if mean_model.has_free_start:
        decays = np.minimum(shapes.rates[0] * (steps - steps[0]), MAX_DECAY)
        design = np.column_stack([design, np.exp(-decays)])
    # The unknown future residuals are entered as 0, so an increment less its entry is one of them.
    residuals = np.append(subtract_mean(problem, params)[past, 0], np.zeros(step_count))
    columns = np.column_stack([residuals, design])

    kernel = model.build_kernel(shapes, compute_lag_range(past_steps, step_count))
    innovations_filter = InnovationsFilter(kernel)
    observed = model.build_increments(past_steps, columns[:past_count])
    innovations, _ = innovations_filter.compute_innovations(observed)
    future = model.build_future_increments(steps[past_count - 1 :], columns[past_count - 1 :])
    predictions, variances = innovations_filter.predict_increments(future.starts, future.ends)
    errors = predictions - future.values

    norms = np.linalg.norm(innovations[:, 1:], axis=0).clip(np.finfo(float).tiny)
    weights = errors[:, 1:] / norms
    triangle = np.linalg.qr(np.column_stack([innovations[:, 1:] / norms, innovations[:, 0]]), "r")
    weights = weights @ np.linalg.pinv(triangle[:-1, :-1])
    mean = (
        mean_model.compute_mean(params, steps, data.dt, regressors)[past_count:, 0] + errors[:, 0]
    )
    if mean_model.has_free_start:  # the transient is the one term that `params` leaves out
        mean -= weights @ triangle[:-1, -1]
    deviation = scale * np.sqrt(variances + np.vecdot(weights, weights))
    quantiles = ndtri([0.5, (1 - level) / 2, (1 + level) / 2])
    return (mean + quantiles[:, None] * deviation)[..., None]
