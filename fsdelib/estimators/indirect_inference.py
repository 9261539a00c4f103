"""The quasi-likelihood estimate, corrected for its discretisation bias by indirect inference.

The estimate is the θ at which finely simulated paths, observed at the data's times, give the
quasi-likelihood the same score as the data do. That is (1.3) with a more efficient statistic.
"""

import itertools
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from fsdelib.estimators.drift_design import compute_column_norms
from fsdelib.estimators.estimate import Estimate
from fsdelib.estimators.measurement_check import check_measurement
from fsdelib.estimators.quasi_maximum_likelihood import (
    LocalFit,
    maximize_locally,
    search_quasi_likelihood,
)
from fsdelib.estimators.score_matching import MIN_CURVATURE, ScoreMatcher
from fsdelib.inference.diagnostics import needs_robust_covariance
from fsdelib.inference.uncertainty import WaldUncertainty
from fsdelib.likelihoods.quasi import QuasiLikelihood
from fsdelib.models.sde import SDE
from fsdelib.numerics.exponential_kernel import EXACT_TOLERANCE
from fsdelib.parallel import show_progress
from fsdelib.problem import Maximum, Optimum, Problem
from fsdelib.typedefs import FloatArray, Params

DESCRIPTION = "quasi-likelihood, corrected for the step by simulation"
ROBUST_DESCRIPTION = "Wald, with a sandwich covariance for heavy tails or clustered variance"
UNDETERMINED_DRIFT = (
    "The data do not determine some combination of the parameters, so those of the drift have no "
    "standard errors. Fix one of them, or simplify the drift."
)
MAX_DIMENSIONLESS_RATE = 0.7  # rate × dt beyond which the data hardly resolve the drift


@dataclass(frozen=True)
class Correction:
    """A bias-corrected estimate; the defaults describe a fit with no free parameter."""

    params: Params
    error_factor: FloatArray  # F, such that the covariance of the free parameters is FᵀF
    converged: bool = True
    warnings: list[str] = field(default_factory=list)


def estimate_by_indirect_inference(problem: Problem[SDE]) -> Estimate:
    """Return the quasi-likelihood estimate of an `SDE`, corrected for the step by simulation."""
    progress = cast(Generator[int], show_progress(itertools.count(), "likelihood evaluations"))
    with closing(progress):
        return _estimate(problem, progress)


def _estimate(problem: Problem[SDE], progress: Iterator[int]) -> Estimate:
    """Maximise the quasi-likelihood, correct the maximum and check the result."""
    starts = search_quasi_likelihood(problem, progress)
    likelihood = QuasiLikelihood(problem, progress=progress)
    fits = [maximize_locally(problem, likelihood, start.maximum.params) for start in starts]
    fits = problem.select_distinct_optima(fits, lambda fit: fit.maximum.params)
    uncorrected, alternatives = problem.select_maximum([fit.maximum for fit in fits])
    fit = next(fit for fit in fits if fit.maximum is uncorrected)
    if not math.isfinite(uncorrected.loglik):
        raise ValueError(
            f"The quasi-likelihood of {problem.model} is not finite for the whole series, though "
            "it is for the first part. Check for outliers and values outside the drift's domain."
        )
    paths = problem.data.values[None]
    residuals = likelihood.compute_innovations(paths, uncorrected.params)[:, 0]
    is_robust = needs_robust_covariance(residuals)
    correction = Correction(uncorrected.params, np.zeros((1, 0)))
    if problem.free_names:
        correction = _correct_bias(likelihood, fit, residuals, is_robust)

    params = correction.params
    exact_likelihood = QuasiLikelihood(problem, tolerance=EXACT_TOLERANCE)
    loglik = float(exact_likelihood.compute_logliks(paths, [params])[0])
    maxima = (Maximum(params, loglik), *alternatives)
    norms = compute_column_norms(correction.error_factor).tolist()
    std_errors = dict(zip(problem.free_names, norms, strict=True))
    std_errors |= dict.fromkeys(problem.find_names_at_bounds(params), math.nan)
    warnings = [*_check_step(problem, [uncorrected, *maxima]), *correction.warnings]
    if _is_flat(fit):  # the ridge is curved, so a local covariance misleads for all of the drift
        std_errors |= {name: math.nan for name in problem.model.drift.names if name in std_errors}
        warnings.append(UNDETERMINED_DRIFT)
    interval_method = ROBUST_DESCRIPTION if is_robust else "Wald"
    with np.errstate(over="ignore"):
        covariance = correction.error_factor.T @ correction.error_factor
    return Estimate(
        problem,
        Optimum(*maxima[0]),
        DESCRIPTION,
        converged=fit.converged and correction.converged,
        uncertainty=WaldUncertainty(problem, maxima, std_errors, interval_method),
        alternatives=tuple(Optimum(*maximum) for maximum in alternatives),
        warnings=tuple(warnings),
        notes=tuple(_check_assumptions(problem, params)),
        residuals=residuals,
        covariance=covariance,
        uncorrected=uncorrected.params,
    )


def _correct_bias(
    likelihood: QuasiLikelihood, fit: LocalFit, residuals: FloatArray, is_robust: bool
) -> Correction:
    """Match the scores, and propagate the covariance of the data's score to the solution."""
    matcher = ScoreMatcher(likelihood, fit)
    match = matcher.solve()
    params = fit.transform.problem.clip_params(fit.transform.to_params(match.point))
    score_terms = matcher.compute_score_terms()
    aliasing = matcher.compute_aliasing_covariance(params)
    model_covariance = np.eye(match.point.size) + aliasing
    score_covariance = model_covariance
    if is_robust:
        score_covariance = _compute_long_run_covariance(score_terms) + aliasing
    score_covariance = score_covariance + matcher.simulator.relative_variance * model_covariance
    gain = fit.transform.compute_jacobian(match.point) @ match.score_gain
    error_factor = (gain @ np.linalg.cholesky(score_covariance)).T
    warnings = list(check_measurement(matcher.simulator, fit, match, residuals, score_terms))
    return Correction(params, error_factor, match.converged, warnings)


def _compute_long_run_covariance(terms: FloatArray) -> FloatArray:
    """Return the covariance of the sum of the rows, by Bartlett's kernel of bandwidth √n."""
    bandwidth = math.isqrt(len(terms))
    padded = np.pad(terms - terms.mean(axis=0), ((bandwidth, bandwidth), (0, 0)))
    cumulative = padded.cumsum(axis=0)
    window_sums = cumulative[bandwidth:] - cumulative[:-bandwidth]
    return window_sums.T @ window_sums / bandwidth


def _is_flat(fit: LocalFit) -> bool:
    """Return whether the quasi-likelihood is flat along a direction within the bounds."""
    is_interior = (fit.transform.lower < fit.point) & (fit.point < fit.transform.upper)
    curvatures = np.linalg.eigvalsh(-fit.hessian[np.ix_(is_interior, is_interior)])
    return bool((curvatures < MIN_CURVATURE).any())


def _check_step(problem: Problem, maxima: list[Maximum]) -> Iterator[str]:
    """Warn if the drift at any of `maxima` is too fast for the step."""
    rate = max(problem.compute_dimensionless_rate(maximum.params) for maximum in maxima)
    if rate > MAX_DIMENSIONLESS_RATE:
        yield (
            f"The step is too coarse to resolve the drift (its rate times dt is {rate:.2g}), "
            "so the estimates and intervals may be wrong. Observe the series more often."
        )


def _check_assumptions(problem: Problem[SDE], params: Params) -> Iterator[str]:
    """Note a fitted drift that is outside the paper's assumptions, which is no fault."""
    values = problem.data.values
    assumptions = problem.model.assumptions(
        params, centre=values.mean(axis=0), radius=np.ptp(values, axis=0) / 2
    )
    properties = {
        "contractive": assumptions.contractive,
        "Lipschitz": assumptions.globally_lipschitz,
    }
    if missing := [name for name, holds in properties.items() if not holds]:
        yield (
            f"The fitted drift is not {' and not '.join(missing)}, so assumption (2.4) of the "
            "paper's theorems does not hold. The fit may be sound all the same."
        )
