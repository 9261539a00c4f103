"""Standard errors, intervals and the test of H = ½ that span several candidate models."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fsdelib.inference.intervals import compute_profile_intervals
from fsdelib.inference.parameter_covariance import (
    Sandwich,
    compute_covariance_factor,
    estimate_sandwich,
)
from fsdelib.likelihoods.gaussian import ProfileLikelihood
from fsdelib.likelihoods.maximization import GaussianFit, maximize_likelihood
from fsdelib.models.mean_model import TREND_NAMES, MeanModel
from fsdelib.typedefs import Bounds, FloatArray, Params

MIN_LOGLIK_DROP = 1e-12
NULL_SCAN_SPACING = 1.0
MAX_RESOLVED_STATISTIC = 8.0  # beyond it a p-value is below 1e-15


class Candidate(NamedTuple):
    """A fitted model, and what its log-likelihood pays to enter the intervals."""

    fit: GaussianFit
    penalty: float


@dataclass(frozen=True, eq=False)
class ProfileUncertainty:
    """Inference from the upper envelope of the candidates' penalised profile likelihoods.

    The standard errors are those of the `selected` model alone.
    """

    selected: GaussianFit
    candidates: list[Candidate]  # the selected model among them
    residuals: FloatArray
    has_mean_reversion: bool
    needs_bootstrap: bool = False
    _selected_intervals: dict[float, Bounds] = field(default_factory=dict)

    @property
    def description(self) -> str:
        """The method, as the summary names it."""
        robustness = [] if self._sandwich is None else [self._sandwich.description]
        return ", ".join(["profile likelihood", *robustness])

    def compute_std_errors(self) -> Params:
        """Return the standard errors, with NaN for a parameter on a bound."""
        problem, params = self.selected.problem, self.selected.reported.params
        errors = dict(zip(problem.free_names, np.linalg.norm(self._factor, axis=0), strict=True))
        for name in errors:
            errors[name] *= params[name] if name in problem.model.positive_names else 1
            if self._sandwich is not None:
                errors[name] *= math.sqrt(max(1, self._sandwich.variance_ratios[name]))
        return errors | dict.fromkeys(problem.find_names_at_bounds(params), math.nan)

    def compute_selected_intervals(self, level: float) -> Bounds:
        """Return the intervals that take the selected model as true."""
        if level not in self._selected_intervals:
            fit = self.selected
            drops = self._compute_drops(level)
            thresholds = {
                name: min(fit.reported.loglik - drop, np.nextafter(fit.reported.loglik, -np.inf))
                for name, drop in drops.items()
            }
            intervals = compute_profile_intervals(fit, self._factor, thresholds)
            if not self.has_mean_reversion:  # the level of one path says little about ξ near 0
                intervals["xi"] = fit.problem.bounds["xi"][0], intervals["xi"][1]
            self._selected_intervals[level] = intervals
        return self._selected_intervals[level]

    def compute_intervals(self, level: float) -> Bounds:
        """Return the intervals that span every candidate that the data cannot exclude."""
        intervals = dict(self.compute_selected_intervals(level))
        selected_mean = self.selected.problem.model.mean_model
        for fit, penalty in self.candidates:
            if fit is self.selected:
                continue
            thresholds = {
                name: self._envelope_loglik + penalty - drop
                for name, drop in self._compute_drops(level).items()
                if fit.max_loglik - penalty > self._envelope_loglik - drop
            }
            for name in _list_redefined_names(selected_mean, fit.problem.model.mean_model):
                thresholds.pop(name, None)
            shared = {n: value for n, value in thresholds.items() if n in fit.problem.free_names}
            found = dict.fromkeys(thresholds, (0.0, 0.0))  # an absent term is zero
            if shared:
                found |= compute_profile_intervals(fit, compute_covariance_factor(fit), shared)
            for name, (lower, upper) in found.items():
                intervals[name] = min(intervals[name][0], lower), max(intervals[name][1], upper)
        return intervals

    def compute_brownian_statistic(self) -> float:
        """Return the signed root of the likelihood ratio, for the candidate that least rejects."""
        selected = self.selected
        drop = selected.max_loglik - _compute_brownian_loglik(selected)
        for fit, penalty in self.candidates:
            excess = self._envelope_loglik + penalty
            max_drop = min(drop, MAX_RESOLVED_STATISTIC**2 * self._get_variance_ratio("hurst"))
            if fit is not selected and excess - fit.max_loglik < max_drop:
                drop = min(drop, excess - _compute_brownian_loglik(fit))
        statistic = math.sqrt(2 * max(0, drop))
        if self._sandwich is not None:
            studentized = statistic / math.sqrt(self._sandwich.variance_ratios["hurst"])
            tail = stdtr(self._sandwich.degrees_of_freedom, -studentized)
            statistic = min(statistic, -ndtri(max(tail, ndtr(-studentized))), studentized)
        return math.copysign(statistic, selected.reported.params["hurst"] - 0.5)

    @cached_property
    def _factor(self) -> FloatArray:
        return compute_covariance_factor(self.selected)

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        return estimate_sandwich(self.selected, self._factor, self.residuals)

    @cached_property
    def _envelope_loglik(self) -> float:
        return max(fit.reported.loglik - penalty for fit, penalty in self.candidates)

    def _get_variance_ratio(self, name: str) -> float:
        return 1.0 if self._sandwich is None else max(1.0, self._sandwich.variance_ratios[name])

    def _compute_drops(self, level: float) -> Params:
        """Return how far each parameter's profile falls at the ends of its interval."""
        probability = (1 + level) / 2
        drop = max(ndtri(probability) ** 2 / 2, MIN_LOGLIK_DROP)
        if self._sandwich is None:
            return dict.fromkeys(self.selected.problem.free_names, drop)
        student_drop = stdtrit(self._sandwich.degrees_of_freedom, probability) ** 2 / 2
        ratios = self._sandwich.variance_ratios
        return {name: max(drop, student_drop * ratio) for name, ratio in ratios.items()}


def _list_redefined_names(selected: MeanModel, other: MeanModel) -> list[str]:
    """Return the coefficients that denote another quantity under the `other` mean model."""
    if other.has_free_start and not selected.has_free_start:  # a slow transient mimics a trend
        return [name for name in ("mean", *TREND_NAMES) if name in other.column_names]
    return [] if other.trend_degree == selected.trend_degree else ["mean"]


def _compute_brownian_loglik(fit: GaussianFit) -> float:
    """Return the maximum of the log-likelihood at H = ½."""
    problem = fit.problem.fix_params({"hurst": 0.5})
    likelihood = ProfileLikelihood(problem, fit.likelihood.regression)
    return maximize_likelihood(likelihood, likelihood.find_starts(NULL_SCAN_SPACING)).max_loglik
