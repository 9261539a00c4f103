"""Standard errors and confidence intervals by the parametric bootstrap."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch

import numpy as np
from scipy.special import ndtr, ndtri

from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.models.simulation import simulate
from fsdelib.parallel import run_jobs
from fsdelib.problem import Optimum, Problem
from fsdelib.typedefs import Bounds, FloatArray, Params

MIN_SUCCESS_FRACTION = 0.8  # with more failures, the remaining replicates are a biased sample
MEDIAN_RANK_BOUNDS = (0.2, 0.8)  # a larger bias correction would rest on a few extreme replicates


@dataclass(frozen=True)
class BootstrapUncertainty:
    """The spread of the estimates from series simulated at the estimate, computed on first use."""

    problem: Problem[Model]
    estimator: Callable[[Problem[Model]], Params]
    optima: tuple[Optimum, ...]  # the reported one first
    replicate_count: int
    description: str = "parametric bootstrap"

    @property
    def needs_bootstrap(self) -> bool:
        """Whether the replicates are still to be computed."""
        return "_replicates" not in vars(self)

    def compute_std_errors(self) -> Params:
        """Return the standard deviations of the replicates."""
        return {name: float(values.std(ddof=1)) for name, values in self._replicates.items()}

    def compute_intervals(self, level: float) -> Bounds:
        """Return bias-corrected percentile intervals, widened to span every alternative optimum."""
        normal_quantiles = ndtri([(1 - level) / 2, (1 + level) / 2])
        intervals = {}
        for name, values in self._replicates.items():
            estimate = self.optima[0].params[name]
            rank = np.mean(values < estimate) + np.mean(values == estimate) / 2
            bias = ndtri(np.clip(rank, *MEDIAN_RANK_BOUNDS))
            lower, upper = np.quantile(values, ndtr(2 * bias + normal_quantiles))
            shifts = [optimum.params[name] - estimate for optimum in self.optima]
            ends = np.clip([lower + min(shifts), upper + max(shifts)], *self.problem.bounds[name])
            intervals[name] = float(ends[0]), float(ends[1])
        return intervals

    def compute_brownian_statistic(self) -> float:
        """Return Wald's statistic for H = ½."""
        return (self.optima[0].params["hurst"] - 0.5) / self.compute_std_errors()["hurst"]

    @cached_property
    def _replicates(self) -> dict[str, FloatArray]:
        count = self.replicate_count
        seeds = np.random.default_rng(self.problem.seed).integers(2**63, size=(count, 2))
        outcomes = run_jobs(self._estimate_replicate, seeds.tolist(), "bootstrap", None)
        estimates = [params for params in outcomes if params is not None]
        min_count = max(2, math.ceil(MIN_SUCCESS_FRACTION * count))
        if len(estimates) < min_count:
            raise ValueError(
                f"The bootstrap needs {min_count} successful replications, and has "
                f"{len(estimates)} of n_bootstrap = {count}. If paths of the fitted drift diverge, "
                "restrict its parameters with bounds."
            )
        names = self.problem.free_names
        return {name: np.array([params[name] for params in estimates]) for name in names}

    def _estimate_replicate(self, seeds: list[int]) -> Params | None:
        """Return the estimate from one series with the data's gaps, or None if it fails."""
        model = self.problem.model
        data = self.problem.data
        rows = data.steps.astype(int)
        y0 = _get_initial_state(model, data.values)
        try:
            y = simulate(
                model, self.optima[0].params, rows[-1] + 1, dt=data.dt, y0=y0, seed=seeds[0]
            )
            replicate = replace(data, values=y[rows].reshape(data.values.shape))
            return self.estimator(replace(self.problem, data=replicate, seed=seeds[1]))
        except ValueError:  # some paths of a fitted drift may diverge
            return None


@singledispatch
def _get_initial_state(model: Model, values: FloatArray) -> FloatArray | None:
    """Start at the first observation, since a fitted drift may have no stationary law."""
    return values[0]


@_get_initial_state.register
def _get_gaussian_initial_state(model: GaussianModel, values: FloatArray) -> None:
    """Draw the start from the stationary law."""
