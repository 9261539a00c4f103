"""Choose the observation model and the mean model from the data.

Each term that the user has not stated pays two penalties in log-likelihood. The estimate comes
from the best candidate under the strict one, so it leaves the plain model only on strong evidence.
The intervals span the candidates under the mild one.
"""

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fsdelib.inference.profile_uncertainty import Candidate
from fsdelib.likelihoods.gaussian import ProfileLikelihood
from fsdelib.likelihoods.innovations import compute_innovations
from fsdelib.likelihoods.maximization import GaussianFit, maximize_likelihood
from fsdelib.likelihoods.regression import DegenerateModelError, Regression, build_regression
from fsdelib.models.gaussian import GaussianModel
from fsdelib.models.mean_model import MeanModel, count_harmonics
from fsdelib.problem import GaussianProblem

# Under the strict penalty about one clean series in a hundred gets another observation model; a
# larger one leaves more averaged series with a biased estimate. A mild penalty of 1 lets the
# coverage on noisy series fall to about 85%, and a smaller one widens every interval. A mean term
# pays 1 more than under AIC (mild) or BIC (strict).
MILD_OBSERVATION_PENALTY = 0.5
STRICT_OBSERVATION_PENALTIES = (0.0, 3.5, 5.0)  # for 0, 1 and 2 added terms
MEAN_TERM_PENALTY = 1.0
DECISIVE_GAIN = 30.0
MIN_OBSERVATIONS_PER_COEFFICIENT = 10  # below it a candidate's likelihood ratio is unreliable
SCAN_SPACING = 0.5  # in log ξ
LONG_SERIES_SCAN_SPACING = 0.2  # the maxima of a long series are narrow
LONG_SERIES_LENGTH = 5000
ALTERNATIVE_SPACING_FACTOR = 2  # the other candidates also start from the known maxima


@dataclass(frozen=True)
class OptionalTerms:
    """The terms that the user has not stated, which the selection may add."""

    noise: bool = False
    window: bool = False
    trend: bool = False
    free_start: bool = False
    periods: tuple[float, ...] = ()  # in steps; a stated period is here too, for its harmonics


@dataclass(frozen=True)
class Selection:
    """The selected model's fit, and every candidate with its mild penalty."""

    selected: GaussianFit
    candidates: list[Candidate]
    stationary: GaussianFit  # the best fit with no optional trend or free start
    stationary_deficit: float  # how far it is behind under the strict penalties


def select_model(problem: GaussianProblem, optional: OptionalTerms) -> Selection:
    """Alternate between the mean model and the observation model until neither changes."""
    search = _CandidateSearch(problem, optional)
    stated_fit = search.fit_model(problem.model)
    visited = set()
    while (model := search.get_best_model()) not in visited:
        visited.add(model)
        search.fit_mean_models(model)
        best = search.get_best_model()
        search.fit_observation_models(best)
        # A modest gain by a mean term may belong to another observation model.
        if search.fits[best].max_loglik - stated_fit.max_loglik < DECISIVE_GAIN:
            search.fit_observation_models(problem.model)
    stated_mean = problem.model.mean_model
    stationary = max(
        (
            other
            for other in search.fits
            if other.mean_model.trend_degree == stated_mean.trend_degree
            and other.mean_model.has_free_start == stated_mean.has_free_start
        ),
        key=search.compute_strict_score,
    )
    deficit = search.compute_strict_score(model) - search.compute_strict_score(stationary)
    return Selection(search.fits[model], search.list_candidates(), search.fits[stationary], deficit)


def fit_globally(problem: GaussianProblem) -> GaussianFit:
    """Return the global maximum of one model's likelihood."""
    return _CandidateSearch(problem, OptionalTerms()).fit_model(problem.model)


class _CandidateSearch:
    """The fits made so far. Candidates with one design matrix share their solver."""

    def __init__(self, problem: GaussianProblem, optional: OptionalTerms) -> None:
        self.problem, self.optional = problem, optional
        self.fits: dict[GaussianModel, GaussianFit] = {}
        self._regressions: dict[MeanModel, Regression] = {}
        self._observation_count = problem.data.values.size

    def fit_model(self, model: GaussianModel, is_scanned: bool = True) -> GaussianFit:
        """Fit `model` from a scan if `is_scanned`, and from the maxima of similar models."""
        if model in self.fits:
            return self.fits[model]
        problem = self.problem.replace_model(model)
        design = replace(model.mean_model, has_free_start=False)
        if design not in self._regressions:
            self._regressions[design] = build_regression(problem)
        likelihood = ProfileLikelihood(problem, self._regressions[design])
        spacing = SCAN_SPACING
        if (
            self._observation_count >= LONG_SERIES_LENGTH
            and likelihood.regression.solver.is_condensed
        ):
            spacing = LONG_SERIES_SCAN_SPACING
        if self.fits:
            spacing *= ALTERNATIVE_SPACING_FACTOR
        starts = [likelihood.find_starts(spacing)] if is_scanned else []
        # A nested model's maximum is a start that makes the likelihood ratio non-negative. A
        # scanned model takes those with the other noise setting, and a submodel those with its own.
        related = [
            fit.maxima[0].params
            for other, fit in self.fits.items()
            if other.window == model.window and (other.noise == model.noise) != is_scanned
        ]
        if related := problem.select_distinct_optima(related, dict):
            starts.append(likelihood.locate_params(related))
        self.fits[model] = maximize_likelihood(likelihood, np.vstack(starts))
        return self.fits[model]

    def fit_observation_models(self, model: GaussianModel) -> None:
        """Fit each observation model, with the mean of `model`."""
        stated = self.problem.model
        windows = [stated.window, 1.0] if self.optional.window else [stated.window]
        variants = [replace(stated, mean_model=model.mean_model)]
        if self.optional.noise:
            variants.append(replace(variants[0], noise=True))
        for variant, window in itertools.product(variants, windows):
            with suppress(DegenerateModelError):
                self.fit_model(
                    variant if window == stated.window else replace(variant, window=window)
                )

    def fit_mean_models(self, model: GaussianModel) -> None:
        """Fit the largest mean model, then its submodels if it gains enough for any to matter."""
        optional = self.optional
        base = replace(model, mean_model=self.problem.model.mean_model)
        terms: list[dict[str, object]] = []
        if self._observation_count >= 2 * MIN_OBSERVATIONS_PER_COEFFICIENT:
            if optional.trend:
                terms.append({"trend_degree": 1})
            if optional.free_start:
                terms.append({"has_free_start": True})
        # A regressor may already hold the trend, so retry with fewer terms.
        for first in range(len(terms) + 1):
            with suppress(DegenerateModelError):
                self._fit_mean_submodels(base, terms[first:])
                return

    def get_best_model(self) -> GaussianModel:
        """Return the best model so far under the strict penalties."""
        return max(self.fits, key=self.compute_strict_score)

    def compute_strict_score(self, model: GaussianModel) -> float:
        """Return a fitted model's log-likelihood less its strict penalty."""
        return self.fits[model].max_loglik - self._compute_penalty(model, is_strict=True)

    def list_candidates(self) -> list[Candidate]:
        """Return the fits, without those whose mean terms do not earn their mild penalty."""
        penalties = {model: self._compute_penalty(model, is_strict=False) for model in self.fits}
        scores = {model: fit.max_loglik - penalties[model] for model, fit in self.fits.items()}
        best = self.get_best_model()
        candidates = []
        for model, fit in self.fits.items():
            reference = replace(model, mean_model=best.mean_model)
            is_larger = penalties[model] > penalties.get(reference, math.inf)
            if not (is_larger and scores[model] < scores[reference]):
                candidates.append(Candidate(fit, penalties[model]))
        return candidates

    def _fit_mean_submodels(self, base: GaussianModel, terms: list[dict[str, object]]) -> None:
        if cycle := self._select_cycle(_add_terms(base, terms)):
            terms = [*terms, cycle]
        gain = self.fit_model(_add_terms(base, terms)).max_loglik - self.fit_model(base).max_loglik
        if gain > 1 + MEAN_TERM_PENALTY:
            for count in range(1, len(terms)):
                for subset in itertools.combinations(terms, count):
                    self.fit_model(_add_terms(base, list(subset)), is_scanned=False)

    def _select_cycle(self, model: GaussianModel) -> dict[str, object]:
        """Return the period and harmonic count that are best under BIC, if they gain at all."""
        stated_count = model.mean_model.harmonic_count
        budget = self._observation_count // MIN_OBSERVATIONS_PER_COEFFICIENT // 2
        best_score = -math.inf
        best_cycle: dict[str, object] = {}
        periods = self.optional.periods
        if periods and not stated_count:
            periods = _screen_periods(self.fit_model(model), periods)
        for period in periods:
            for max_count in range(min(count_harmonics(period), budget), stated_count, -1):
                largest = model.replace_mean(period=period, harmonic_count=max_count)
                with suppress(DegenerateModelError):  # gaps can alias the highest harmonics
                    fit = self.fit_model(largest)
                    del self.fits[largest]
                    break
            else:
                continue
            base_loss = _estimate_loss(fit, model)
            base_penalty = self._compute_penalty(model, is_strict=False)
            for count in range(stated_count + 1, max_count + 1):
                candidate = model.replace_mean(period=period, harmonic_count=count)
                loss = _estimate_loss(fit, candidate)
                gain = base_loss - loss
                score = fit.max_loglik - loss - self._compute_penalty(candidate, is_strict=True)
                mild_cost = self._compute_penalty(candidate, is_strict=False) - base_penalty
                if score > best_score and gain > mild_cost:
                    best_score, best_cycle = score, {"period": period, "harmonic_count": count}
        return best_cycle

    def _compute_penalty(self, model: GaussianModel, is_strict: bool) -> float:
        stated = self.problem.model
        added_count = (model.noise != stated.noise) + (model.window != stated.window)
        mean, stated_mean = model.mean_model, stated.mean_model
        coefficient_count = len(mean.parameters) - len(stated_mean.parameters)
        coefficient_count += mean.has_free_start != stated_mean.has_free_start
        term_count = len(mean.descriptions) - len(stated_mean.descriptions)
        if is_strict:
            penalty = STRICT_OBSERVATION_PENALTIES[added_count]
            penalty += coefficient_count * math.log(self._observation_count) / 2
        else:
            penalty = MILD_OBSERVATION_PENALTY * (added_count > 0) + coefficient_count
        return penalty + MEAN_TERM_PENALTY * term_count


def _add_terms(model: GaussianModel, terms: list[dict[str, object]]) -> GaussianModel:
    return model.replace_mean(**{name: value for term in terms for name, value in term.items()})


def _screen_periods(fit: GaussianFit, periods: tuple[float, ...]) -> tuple[float, ...]:
    """Return the periods whose harmonics earn their mild penalty in a cheap score test."""
    innovations = compute_innovations(fit.problem, fit.maxima[0].params).values[:, 0]
    steps = fit.problem.data.steps[-len(innovations) :]
    plausible = []
    for period in periods:
        fundamental = np.exp(2j * np.pi / period * steps)
        demodulated, score = innovations * fundamental, -MEAN_TERM_PENALTY
        for _ in range(count_harmonics(period)):
            score += abs(demodulated.sum()) ** 2 / float(innovations @ innovations) - 2
            if score > 0:
                plausible.append(period)
                break
            demodulated *= fundamental
    return tuple(plausible)


def _estimate_loss(fit: GaussianFit, submodel: GaussianModel) -> float:
    """Return the fall in log-likelihood without the coefficients that `submodel` lacks.

    The shape is held at its maximum, so this is an upper bound.
    """
    names = fit.likelihood.regression.names
    dropped = [index for index, name in enumerate(names) if name not in submodel.names]
    evaluation = fit.likelihood.evaluate_points(fit.search.points[fit.search_rows[:1]])
    values = np.array([evaluation.params[names[index]][0] for index in dropped])
    covariance = evaluation.coefficient_covariance[0][np.ix_(dropped, dropped)]
    count = evaluation.observation_count
    return count / 2 * math.log1p(values @ np.linalg.solve(covariance, values) / count)
