"""The interface of standard errors and intervals, and its implementation by Wald's method."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from fsdelib.problem import Maximum, Problem
from fsdelib.typedefs import Bounds, Params

MAX_LOG_HALF_WIDTH = 99.0  # keeps the interval of a positive parameter finite


class Uncertainty(Protocol):
    """The sampling error of an estimate. Each dict has an entry for each free parameter."""

    @property
    def description(self) -> str:
        """The method, as the summary names it."""

    @property
    def needs_bootstrap(self) -> bool:
        """Whether a call would start a bootstrap, which a summary must not do."""

    def compute_std_errors(self) -> Params:
        """Return the standard errors, with NaN for a parameter on a bound."""

    def compute_intervals(self, level: float) -> Bounds:
        """Return the confidence intervals at this `level`."""

    def compute_brownian_statistic(self) -> float:
        """Return a statistic that is standard normal if H = ½."""


@dataclass(frozen=True)
class WaldUncertainty:
    """Intervals from standard errors, spanning every local maximum that they cannot exclude."""

    problem: Problem
    maxima: tuple[Maximum, ...]  # the reported one first
    std_errors: Params
    description: str = "Wald"
    needs_bootstrap: bool = False

    def compute_std_errors(self) -> Params:
        """Return the standard errors, with NaN for a parameter on a bound."""
        return self.std_errors

    def compute_intervals(self, level: float) -> Bounds:
        """Return the confidence intervals, symmetric in the logarithm of a positive parameter."""
        quantile = float(ndtri((1 + level) / 2))
        return {name: self._compute_interval(name, quantile) for name in self.problem.free_names}

    def compute_brownian_statistic(self) -> float:
        """Return Wald's statistic for H = ½."""
        return (self.maxima[0].params["hurst"] - 0.5) / self.std_errors["hurst"]

    def _compute_interval(self, name: str, quantile: float) -> tuple[float, float]:
        lower, upper = self.problem.bounds[name]
        half_width = quantile * self.std_errors[name]
        if not math.isfinite(half_width):
            return lower, upper
        min_loglik = self.maxima[0].loglik - quantile**2 / 2
        centres = np.array([m.params[name] for m in self.maxima if m.loglik >= min_loglik])
        if name in self.problem.model.positive_names:
            factor = math.exp(min(half_width / centres[0], MAX_LOG_HALF_WIDTH))
            return max(lower, centres.min() / factor), min(upper, centres.max() * factor)
        return max(lower, centres.min() - half_width), min(upper, centres.max() + half_width)
