"""The warnings that apply to every estimator, each with a remedy."""

import math
from dataclasses import replace
from functools import singledispatch

import numpy as np

from fsdelib.estimators.estimate import Estimate
from fsdelib.estimators.maximum_likelihood import NO_MEAN_REVERSION, has_mean_reversion
from fsdelib.estimators.model_selection import fit_globally
from fsdelib.inference.diagnostics import check_residuals
from fsdelib.likelihoods.regression import subtract_mean
from fsdelib.models.base import Model
from fsdelib.models.driftless import FGN
from fsdelib.models.fou import FOU
from fsdelib.models.gaussian import GaussianModel
from fsdelib.problem import DEFAULT_HURST_BOUNDS, Problem, build_bounds
from fsdelib.typedefs import FloatArray

MAX_DOUBTFUL_RELAXATIONS = 60  # rate × duration below which mean reversion is tested
MAX_RATE_RATIO = 10  # of a drift's local rate to that of a linear fit, in a single well
PATH_CORRELATION = 0.9  # a noise has a smaller lag-one correlation
PATH_HURST = 0.95
NOISE_CORRELATION_RANGE = (0.1, 0.3)  # a path has a larger one, by three standard errors
TOO_SMOOTH = "The series is smoother than any H < 1 allows: difference it, or thin it."


def collect_warnings(estimate: Estimate) -> list[str]:
    """Return every reason to doubt an estimate."""
    problem, params = estimate.problem, estimate.optimum.params
    warnings = [*_check_model_specification(problem.model, estimate), *estimate.warnings]
    if not estimate.converged:
        warnings.append(
            "The search did not converge, so the estimates may be inaccurate. "
            "Fix or bound some parameters, or allow a descent more iterations."
        )
    for name in problem.find_names_at_bounds(params):
        remedy = "Widen the bounds if they are yours; otherwise the model may not suit the series."
        if name == "hurst" and params[name] >= DEFAULT_HURST_BOUNDS[1]:
            remedy = TOO_SMOOTH
        elif name in problem.model.get_names("noise") and params[name] == 0:
            remedy = "No observation noise is seen, so noise=False fits as well."
        warnings.append(f"The estimate of {name} is at its bound, {params[name]:.4g}. {remedy}")
    for alternative in estimate.alternatives:
        values = ", ".join(f"{n} = {alternative.params[n]:.4g}" for n in problem.free_names)
        remedy = "Use more lags" if alternative.loglik is None else "Get more data"
        warnings.append(
            f"Another optimum fits about as well ({values}): this fit cannot separate the two. "
            f"{remedy}, or exclude one with bounds."
        )
    if estimate.residuals is not None:
        warnings += check_residuals(estimate.residuals)
    return warnings


@singledispatch
def _check_model_specification(model: Model, estimate: Estimate) -> list[str]:
    """Detect a noise that was given as a path, and a random walk that was given as stationary."""
    warnings = _check_is_path(estimate.problem.data.values)
    return warnings or _check_mean_reversion(estimate, MAX_RATE_RATIO)


@_check_model_specification.register
def _check_gaussian_specification(model: GaussianModel, estimate: Estimate) -> list[str]:
    problem, params = estimate.problem, estimate.optimum.params
    if warnings := _check_is_path(subtract_mean(problem, params)):
        return warnings
    if estimate.profile is not None:
        return []  # the likelihood has tested the rest itself
    # A distance can have its minimum anywhere under so gross a misfit, so test the data: doubling
    # the step multiplies the variance of second differences by 4^H.
    series = problem.data.values[:, 0]
    fine, coarse = np.diff(series, 2).var(), np.diff(series[::2], 2).var()
    is_too_smooth = coarse > 4 ** (1 + 4 / math.sqrt(len(series))) * fine
    if is_too_smooth and params["hurst"] < DEFAULT_HURST_BOUNDS[1]:
        return [f"The estimate of hurst should be at its bound. {TOO_SMOOTH}"]
    return _check_mean_reversion(estimate, math.inf) if "xi" in problem.free_names else []


@_check_model_specification.register
def _check_fgn_specification(model: FGN, estimate: Estimate) -> list[str]:
    if estimate.optimum.params["hurst"] <= PATH_HURST:
        return []
    if _compute_min_correlation(estimate.problem.data.values) <= PATH_CORRELATION:
        return []
    return ["The series looks like a path, not a noise. Difference it, or fit FBM() or FOU()."]


def _check_is_path(values: FloatArray) -> list[str]:
    threshold = np.clip(3 / math.sqrt(len(values)), *NOISE_CORRELATION_RANGE)
    if _compute_min_correlation(values) >= threshold:
        return []
    return [
        "The series looks like white noise or returns, not a path. "
        "Take its cumulative sum, or fit FGN()."
    ]


def _compute_min_correlation(values: FloatArray) -> float:
    """Return the least lag-one correlation of a column, from its mean squared increment."""
    columns = (values - values.mean(0)).T
    increments = np.diff(columns)
    ratios = np.vecdot(increments, increments) / np.vecdot(columns, columns)
    return float(1 - ratios.max() * len(values) / (len(values) - 1) / 2)


def _check_mean_reversion(estimate: Estimate, max_rate_ratio: float) -> list[str]:
    """Warn if some column is fitted about as well by fBm as by the fOU process.

    A drift whose rate exceeds the linear fit's by `max_rate_ratio` has wells that it rarely leaves.
    """
    problem, data = estimate.problem, estimate.problem.data
    rate = problem.compute_dimensionless_rate(estimate.optimum.params)
    if rate * data.steps[-1] > MAX_DOUBTFUL_RELAXATIONS:
        return []
    for column in data.values.T:
        series = replace(data, values=column[:, None])
        linear = fit_globally(Problem(FOU(), series, build_bounds(FOU(), data, {}, {})))
        has_wells = rate > max_rate_ratio * linear.reported.params["xi"] * data.dt
        if not (has_wells or has_mean_reversion(linear)):
            return [NO_MEAN_REVERSION]
    return []
