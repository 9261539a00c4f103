"""The covariance of a Gaussian estimate: from the observed information, and as a sandwich."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from scipy.special import ndtri, stdtrit

from fsdelib.data.tracks import Tracks
from fsdelib.inference.diagnostics import needs_robust_covariance
from fsdelib.likelihoods.innovations import compute_innovations
from fsdelib.likelihoods.maximization import GaussianFit
from fsdelib.numerics.optimization import compute_jacobian
from fsdelib.problem import GaussianProblem
from fsdelib.typedefs import FloatArray, IntArray, Params

MIN_CURVATURE = 1e-8
MAX_LOGARITHM = 700.0  # of a double
SCORE_STEP = 1e-3  # of the scores' forward differences, in standard errors of at most 1
MAX_BLOCK_COUNT = 512
# The long-run variance of n scores comes from their lowest n^0.35 cosine frequencies.
BANDWIDTH_EXPONENT = 0.35
MIN_CLUSTER_COUNT = 10
MAX_CLUSTER_COUNT = 2000  # this many tracks give the sandwich to about 2%


@dataclass(frozen=True)
class Sandwich:
    """How much the sandwich variance of each parameter exceeds the model's."""

    variance_ratios: Params
    degrees_of_freedom: int
    description: str


def compute_covariance_factor(fit: GaussianFit) -> FloatArray:
    """Return F such that F'F is the inverse observed information of the free parameters.

    A positive parameter enters through its logarithm, and one on a bound is held there.
    """
    likelihood, problem, row = fit.likelihood, fit.problem, fit.reported_row
    names, point = problem.free_names, fit.search.points[row]
    params = fit.reported.params

    def compute_values(points: FloatArray) -> FloatArray:
        values = likelihood.evaluate_points(points).params
        return transform_params(problem, values).T

    is_inside = (likelihood.lower < point) & (point < likelihood.upper)
    factors = []
    if is_inside.any():
        is_used = is_inside[likelihood.lower < likelihood.upper]
        curvatures, axes = np.linalg.eigh(-fit.search.hessians[row][np.ix_(is_used, is_used)])
        jacobian = compute_jacobian(compute_values, point, np.eye(point.size)[is_inside])
        factors.append(axes.T @ jacobian / np.sqrt(curvatures.clip(MIN_CURVATURE))[:, None])

    # Given the shape, the scale and the mean's coefficients are independent of it.
    evaluation = likelihood.evaluate_points(point[None])
    if evaluation.is_scale_free[0]:
        slopes = {"sigma": 1.0, "noise": params.get("noise", 0.0)}
        scale_error = 1 / math.sqrt(2 * evaluation.observation_count)
        factors.append(np.array([[slopes.get(name, 0) * scale_error for name in names]]))
    coefficient_factor = np.zeros((len(likelihood.regression.names), len(names)))
    columns = [names.index(name) for name in likelihood.regression.names]
    coefficient_factor[:, columns] = np.linalg.cholesky(evaluation.coefficient_covariance[0]).T
    return np.vstack([*factors, coefficient_factor])


@np.errstate(divide="ignore")
def transform_params[T: (float, FloatArray)](
    problem: GaussianProblem, params: dict[str, T]
) -> FloatArray:
    """Return the free parameters as an array, with the positive ones in logarithm."""
    positive = problem.model.positive_names
    return np.array([np.log(params[n]) if n in positive else params[n] for n in problem.free_names])


def restore_params(problem: GaussianProblem, values: FloatArray, fixed: Params) -> Params:
    """Invert `transform_params`, and take the other parameters from `fixed`."""
    params = fixed | dict(zip(problem.free_names, values.tolist(), strict=True))
    for name in set(problem.model.positive_names) & set(problem.free_names):
        params[name] = math.exp(min(max(params[name], -MAX_LOGARITHM), MAX_LOGARITHM))
    return problem.clip_params(params)


def estimate_sandwich(
    fit: GaussianFit, factor: FloatArray, residuals: FloatArray
) -> Sandwich | None:
    """Return the sandwich where the data call for one. `factor` is that of the model."""
    if isinstance(fit.problem.data, Tracks):
        return _estimate_cluster_sandwich(fit.problem.data, fit, factor, residuals)
    if not needs_robust_covariance(residuals):
        return None
    block_count = min(MAX_BLOCK_COUNT, len(residuals))
    first_rows = np.arange(block_count) * len(residuals) // block_count
    influences = _compute_influences(fit.problem, fit.reported.params, factor, first_rows)
    frequency_count = min(math.ceil(len(residuals) ** BANDWIDTH_EXPONENT), block_count // 2)
    lowest = fft.dct(influences, axis=0, norm="ortho")[1 : 1 + frequency_count]
    # So few frequencies give a noisy estimate. Its interval must be no narrower than White's,
    # which is precise but ignores the dependence between blocks.
    white_share = (ndtri(0.975) / stdtrit(frequency_count, 0.975)) ** 2
    variances = block_count * np.maximum(
        np.mean(lowest**2, axis=0), white_share * influences.var(0)
    )
    description = "with a sandwich covariance for heavy tails or clustered variance"
    return Sandwich(_compute_ratios(fit, variances, factor), frequency_count, description)


def _estimate_cluster_sandwich(
    data: Tracks, fit: GaussianFit, factor: FloatArray, residuals: FloatArray
) -> Sandwich | None:
    lengths = np.diff(data.offsets)
    if len(lengths) < MIN_CLUSTER_COUNT:
        return None
    is_sampled = np.ones(len(lengths), dtype=bool)
    if len(lengths) > MAX_CLUSTER_COUNT:
        is_sampled = np.random.default_rng(0).permutation(len(lengths)) < MAX_CLUSTER_COUNT
    rows = np.repeat(is_sampled, lengths)
    sample = replace(data, values=data.values[rows], steps=data.steps[rows])
    row_counts = lengths[is_sampled] - (len(data.steps) - len(residuals)) // len(lengths)
    first_rows = np.cumsum(row_counts) - row_counts
    problem = replace(fit.problem, data=sample)
    influences = _compute_influences(problem, fit.reported.params, factor, first_rows)
    variances = len(lengths) * influences.var(0, ddof=1)
    ratios = _compute_ratios(fit, variances, factor)
    return Sandwich(ratios, len(influences) - 1, "clustered by track")


def _compute_influences(
    problem: GaussianProblem, params: Params, factor: FloatArray, first_rows: IntArray
) -> FloatArray:
    """Return the first-order effect on the estimate of each block of observations."""

    def compute_block_logliks(block_params: Params) -> FloatArray:
        logliks = compute_innovations(problem, block_params).compute_logliks()
        return np.add.reduceat(logliks, first_rows)

    centre, base = transform_params(problem, params), compute_block_logliks(params)
    is_dimensionless = np.isin(problem.free_names, [*problem.model.positive_names, "hurst"])
    scores = []
    for direction in factor:
        step = SCORE_STEP / np.abs(direction[is_dimensionless]).max(initial=1)
        moved = restore_params(problem, centre + step * direction, params)
        scores.append((compute_block_logliks(moved) - base) / step)
    return np.reshape(scores, (len(factor), len(base))).T @ factor


def _compute_ratios(fit: GaussianFit, variances: FloatArray, factor: FloatArray) -> Params:
    with np.errstate(invalid="ignore"):
        ratios = np.nan_to_num(variances / np.sum(factor**2, axis=0), nan=1)
    return dict(zip(fit.problem.free_names, ratios.tolist(), strict=True))
