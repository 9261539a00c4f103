"""The global maximum of the quasi-likelihood of a general drift, with no bias correction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fsdelib.estimators.drift_regression import regress_drift
from fsdelib.estimators.drift_transform import DriftTransform
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.likelihoods.quasi import QuasiLikelihood
from fsdelib.numerics.optimization import maximize_objective
from fsdelib.problem import ALTERNATIVE_LOGLIK_GAP, Maximum, Problem
from fsdelib.typedefs import FloatArray, Params

MAX_VALUES = 10**6
SCALE_RANGE = (1e-50, 1e50)  # of y; beyond it, the powers in a drift may overflow
SEARCH_ROW_COUNT = 2**14  # the global search uses at most this many rows
SEARCH_KERNEL_TOLERANCE = 1e-3  # a tenth of the sampling error of that many rows
HURST_STARTS = (0.25, 0.55, 0.85)
MAX_ITERATIONS = 60
MAX_TRIAL_RATE = 2.0  # rate × dt at which the trapezoid rule degenerates
# Each search ends when a step would gain less log-likelihood than its tolerance.
FIXED_HURST_TOLERANCE = 0.5
SEARCH_TOLERANCE = 1e-2
FINAL_TOLERANCE = 1e-4


class LocalFit(NamedTuple):
    """The end of a Newton search, with its point and Hessian in the coordinates `transform`."""

    maximum: Maximum
    transform: ParameterTransform
    point: FloatArray
    hessian: FloatArray
    converged: bool


def find_sde_start(problem: Problem) -> ParameterTransform:
    """Return search coordinates whose origin is the maximum of the quasi-likelihood."""
    maxima = [fit.maximum for fit in search_quasi_likelihood(problem)]
    return DriftTransform(problem, problem.select_maximum(maxima)[0].params)


def search_quasi_likelihood(
    problem: Problem, progress: Iterator[int] | None = None
) -> list[LocalFit]:
    """Return the highest distinct local maxima for the first `SEARCH_ROW_COUNT` rows."""
    _validate_data(problem)
    likelihood = QuasiLikelihood(problem, SEARCH_ROW_COUNT, progress, SEARCH_KERNEL_TOLERANCE)
    drift_starts, step_sigma = regress_drift(problem)
    lower_bounds = {name: lower for name, (lower, _) in problem.bounds.items()}

    def fit_at_hurst(hurst: float, drift_start: Params) -> Maximum:
        sigma = step_sigma[np.tril_indices(len(step_sigma))] / problem.data.dt**hurst
        diffusion = dict(zip(problem.model.get_names("diffusion"), sigma, strict=True))
        start = lower_bounds | diffusion | drift_start
        fixed_problem = problem.fix_params({"hurst": hurst})
        return maximize_locally(fixed_problem, likelihood, start, FIXED_HURST_TOLERANCE).maximum

    fits = []
    for hurst in dict.fromkeys(np.clip(HURST_STARTS, *problem.bounds["hurst"]).tolist()):
        # The regression is biased unless H = ½, so the likelihood selects among its solutions.
        trials = [fit_at_hurst(hurst, drift_start) for drift_start in drift_starts]
        start = _select_start(problem, trials)
        fit = maximize_locally(problem, likelihood, start, SEARCH_TOLERANCE)
        if np.isfinite(fit.maximum.loglik):
            fits.append(fit)
    if not fits:
        raise ValueError(
            f"The quasi-likelihood of {problem.model} is not finite at any starting point: either "
            "the series has no noise, or dt is far too coarse for the drift."
        )
    fits.sort(key=lambda fit: -fit.maximum.loglik)
    min_loglik = fits[0].maximum.loglik - 2 * ALTERNATIVE_LOGLIK_GAP
    fits = [fit for fit in fits if fit.maximum.loglik >= min_loglik]
    return problem.select_distinct_optima(fits, lambda fit: fit.maximum.params)


def maximize_locally(
    problem: Problem, likelihood: QuasiLikelihood, start: Params, tolerance: float = FINAL_TOLERANCE
) -> LocalFit:
    """Maximise the quasi-likelihood of the data by Newton's method from `start`."""
    transform = DriftTransform(problem, start, for_differencing=True)
    paths = problem.data.values[None, : len(likelihood.steps)]

    def compute_logliks(points: FloatArray) -> FloatArray:
        return likelihood.compute_logliks(paths, [transform.to_params(x) for x in points])

    origin = np.zeros((1, len(transform.names)))
    result = maximize_objective(
        compute_logliks, origin, transform.lower, transform.upper, MAX_ITERATIONS, tolerance
    )
    point = result.points[0]
    maximum = Maximum(problem.clip_params(transform.to_params(point)), float(result.values[0]))
    return LocalFit(maximum, transform, point, result.hessians[0], bool(result.converged[0]))


def _select_start(problem: Problem, trials: list[Maximum]) -> Params:
    """Return the best trial; of those that are tied, the one with the fewest negative values.

    A drift that is singular among the data can inflate the Jacobian term without limit, so trials
    that the step does not resolve count only if there are no others.
    """
    resolved = [t for t in trials if problem.compute_dimensionless_rate(t.params) < MAX_TRIAL_RATE]
    trials = resolved or trials
    min_loglik = max(trial.loglik for trial in trials) - 2 * FIXED_HURST_TOLERANCE
    tied = [trial.params for trial in trials if trial.loglik >= min_loglik]
    return min(tied, key=lambda params: sum(value < 0 for value in params.values()))


def _validate_data(problem: Problem) -> None:
    """Refuse a series that is too long, or whose units are too extreme for floating point."""
    data = problem.data
    if data.values.size > MAX_VALUES:
        raise ValueError(
            f"For a general drift the limit is {MAX_VALUES:,} values, and this series has "
            f"{data.values.size:,}. Fit a part of it."
        )
    lower, upper = SCALE_RANGE
    for scale in np.ptp(data.values, axis=0):
        if not lower <= scale <= upper:
            raise ValueError(
                f"For a general drift the range of y must lie between {lower:g} and {upper:g}, "
                f"not {scale:.3g}. Use another unit."
            )
