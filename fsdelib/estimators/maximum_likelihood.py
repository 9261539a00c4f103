"""Exact maximum likelihood for the Gaussian models."""

from dataclasses import replace

import numpy as np

from fsdelib.estimators.estimate import Estimate
from fsdelib.estimators.model_selection import OptionalTerms, Selection, fit_globally, select_model
from fsdelib.inference.profile_uncertainty import ProfileUncertainty
from fsdelib.likelihoods.gaussian import RATE
from fsdelib.likelihoods.innovations import compute_innovations
from fsdelib.likelihoods.maximization import GaussianFit
from fsdelib.likelihoods.regression import DegenerateModelError
from fsdelib.models.driftless import FGN
from fsdelib.numerics.exponential_kernel import EXACT_TOLERANCE
from fsdelib.numerics.optimization import maximize_objective
from fsdelib.problem import GaussianProblem, Optimum
from fsdelib.typedefs import FloatArray

MEAN_REVERSION_GAIN = 3.3  # over fBm; a random walk exceeds it about once in two hundred
MIN_EVIDENT_CURVATURE = 64.0  # in ½ log ξ: the standard error is then under a quarter of ξ
MIN_FGN_RATE = 1.0  # the ξ dt from which the fOU process can pass for fGn
FGN_LOGLIK_ALLOWANCE = 2.25  # for the parameter that fGn lacks; between AIC's and BIC's

NO_MEAN_REVERSION = (
    "No mean reversion is seen: a (fractional) random walk fits about as well, so the drift is "
    "not determined. Consider FBM(), or a longer series."
)


def estimate_by_likelihood(
    problem: GaussianProblem, optional: OptionalTerms, compares_fgn: bool = False
) -> Estimate:
    """Select among the `optional` terms, and report the selected model's maximum.

    If `compares_fgn`, the likelihood of fGn may break a tie between two maxima.
    """
    selection = select_model(problem, optional)
    notes = []
    if compares_fgn and (fgn := _fit_fgn_if_adequate(selection)):
        selection = _report_largest_rate(selection)
        notes.append(
            f"FGN() fits as well with fewer parameters: log-likelihood {fgn.max_loglik:.2f}, "
            f"hurst = {fgn.reported.params['hurst']:.3f}."
        )
    fit = selection.selected
    others = [maximum for maximum in fit.close_maxima if maximum is not fit.reported]
    maxima = [fit.reported, *others]
    points = fit.search.points[[fit.search_rows[fit.maxima.index(m)] for m in maxima]]
    logliks = fit.likelihood.evaluate_points(points, tolerance=EXACT_TOLERANCE).loglik.tolist()
    optima = [Optimum(m.params, loglik) for m, loglik in zip(maxima, logliks, strict=True)]
    residuals = compute_innovations(fit.problem, optima[0].params).values
    is_reverting = has_mean_reversion(fit)
    profile = ProfileUncertainty(fit, selection.candidates, residuals, is_reverting)
    return Estimate(
        problem=fit.problem,
        optimum=optima[0],
        description=f"maximum likelihood ({fit.likelihood.regression.solver.description})",
        converged=bool(fit.search.converged[fit.reported_row]),
        uncertainty=profile,
        alternatives=tuple(optima[1:]),
        warnings=() if is_reverting else (NO_MEAN_REVERSION,),
        notes=tuple(notes),
        residuals=residuals,
        profile=profile,
    )


def has_mean_reversion(fit: GaussianFit) -> bool:
    """Return whether the increments fit significantly better than as fBm, or ξ is not in doubt."""
    likelihood, problem, row = fit.likelihood, fit.problem, fit.reported_row
    if "xi" not in problem.free_names:
        return True
    if problem.bounds["xi"][0] * problem.data.dt * problem.data.steps.max() > 1:
        return True  # the user's bounds say so
    point = fit.search.points[row]
    curvatures, axes = np.linalg.eigh(-fit.search.hessians[row])
    if curvatures[0] > 0 and axes[RATE] ** 2 @ (1 / curvatures) < 1 / MIN_EVIDENT_CURVATURE:
        return True

    def compute_restricted_loglik(points: FloatArray) -> FloatArray:
        """The likelihood of the contrasts free of the mean, which tends to fBm's as ξ → 0."""
        evaluation = likelihood.evaluate_points(points)
        with np.errstate(invalid="ignore"):
            return evaluation.loglik + np.linalg.slogdet(evaluation.coefficient_covariance)[1] / 2

    start, upper = point.copy(), likelihood.upper.copy()
    start[RATE] = upper[RATE] = likelihood.lower[RATE]
    null = maximize_objective(
        compute_restricted_loglik, start[None], likelihood.lower, upper, tolerance=0.02
    )
    return bool(compute_restricted_loglik(point[None])[0] - null.values[0] > MEAN_REVERSION_GAIN)


def _fit_fgn_if_adequate(selection: Selection) -> GaussianFit | None:
    """Return the fit of fGn, the limit of step means as ξ grows, if it is as good as the selected.

    Long memory can pass for rough noise with weak mean reversion, and with a trend.
    """
    fit = selection.stationary
    problem = fit.problem
    rates = [problem.compute_dimensionless_rate(maximum.params) for maximum in fit.close_maxima]
    if max(rates) < MIN_FGN_RATE or np.any(problem.data.steps % 1):
        return None
    model = FGN(mean_model=replace(problem.model.mean_model, has_free_start=False))
    fgn_problem = problem.replace_model(model)
    try:
        fgn = fit_globally(replace(fgn_problem, bounds=fgn_problem.bounds | {"sigma": (0, np.inf)}))
    except DegenerateModelError:
        return None
    selected_loglik = fit.reported.loglik + selection.stationary_deficit
    return fgn if fgn.max_loglik + FGN_LOGLIK_ALLOWANCE > selected_loglik else None


def _report_largest_rate(selection: Selection) -> Selection:
    """Report, of the stationary model's close maxima, the one that is nearest to fGn."""
    fit = selection.stationary
    selected = fit.report_maximum(max(fit.close_maxima, key=lambda maximum: maximum.params["xi"]))
    candidates = [c._replace(fit=selected) if c.fit is fit else c for c in selection.candidates]
    return replace(selection, selected=selected, candidates=candidates)
