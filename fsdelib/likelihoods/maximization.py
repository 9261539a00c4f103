"""The global maximum of one Gaussian model's likelihood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fsdelib.likelihoods.gaussian import HURST, HURST_SCALE, ProfileLikelihood
from fsdelib.likelihoods.regression import DegenerateModelError
from fsdelib.likelihoods.surrogate import StatisticsSurrogate, build_nodes
from fsdelib.models.gaussian import Shapes
from fsdelib.numerics.optimization import OptimizationResult, maximize_objective
from fsdelib.problem import ALTERNATIVE_LOGLIK_GAP, GaussianProblem, Maximum
from fsdelib.typedefs import FloatArray

PRUNING_GAP = 10.0  # a local maximum this far below the best enters no interval
MAX_SURROGATE_WIDTH = 0.7  # in the coordinates of the search
MAX_SURROGATE_ERROR = 0.02  # in log-likelihood


@dataclass(frozen=True, eq=False)
class GaussianFit:
    """The distinct local maxima of a likelihood, best first, and the one that is reported."""

    likelihood: ProfileLikelihood
    search: OptimizationResult
    maxima: list[Maximum]
    search_rows: list[int]  # the row of `search` that found each of `maxima`
    reported: Maximum

    @property
    def problem(self) -> GaussianProblem:
        """The model, the data and the bounds."""
        return self.likelihood.problem

    @property
    def max_loglik(self) -> float:
        """The log-likelihood at the global maximum."""
        return self.maxima[0].loglik

    @property
    def close_maxima(self) -> list[Maximum]:
        """The maxima within `ALTERNATIVE_LOGLIK_GAP` of the global one, which is among them."""
        min_loglik = self.max_loglik - ALTERNATIVE_LOGLIK_GAP
        return [maximum for maximum in self.maxima if maximum.loglik >= min_loglik]

    @property
    def reported_row(self) -> int:
        """The row of `search` that found the reported maximum."""
        return self.search_rows[self.maxima.index(self.reported)]

    @np.errstate(all="ignore")
    def add_surrogate(self, radius: float) -> Self:
        """Return the fit with a surrogate out to `radius` standard errors, if one is accurate."""
        likelihood, row = self.likelihood, self.reported_row
        is_free = likelihood.lower < likelihood.upper
        curvatures, axes = np.linalg.eigh(-self.search.hessians[row])
        if likelihood.regression.solver.is_condensed or not is_free.any():
            return self
        if curvatures[0] < (radius / MAX_SURROGATE_WIDTH) ** 2:
            return self
        centre, basis = self.search.points[row], radius * axes / np.sqrt(curvatures)
        nodes = build_nodes(len(basis))
        points = np.tile(centre, (len(nodes), 1))
        points[:, is_free] += nodes @ basis.T
        # The likelihood extends smoothly to a slightly negative noise variance, but not in H.
        if not ((points[:, HURST] > 0) & (points[:, HURST] < HURST_SCALE)).all():
            return self

        def compute_coordinates(shapes: Shapes) -> FloatArray:
            offsets = likelihood.locate_shapes(shapes)[:, is_free] - centre[is_free]
            return np.linalg.solve(basis, offsets.T).T

        statistics = likelihood.compute_statistics(likelihood.compute_shapes(points))
        if not np.isfinite(statistics.log_determinant).all():
            return self
        surrogate = StatisticsSurrogate.fit_nodes(compute_coordinates, nodes, statistics)
        approximate = ProfileLikelihood(self.problem, likelihood.regression, surrogate=surrogate)
        errors = approximate.compute_loglik(points) - likelihood.compute_loglik(points)
        is_accurate = np.abs(errors).max() < MAX_SURROGATE_ERROR
        return replace(self, likelihood=approximate) if is_accurate else self

    def report_maximum(self, maximum: Maximum) -> Self:
        """Return the fit that reports another of its maxima."""
        return replace(self, reported=maximum)


def maximize_likelihood(likelihood: ProfileLikelihood, starts: FloatArray) -> GaussianFit:
    """Maximise from each of `starts`."""
    problem = likelihood.problem
    search = maximize_objective(
        likelihood.compute_loglik,
        starts,
        likelihood.lower,
        likelihood.upper,
        pruning_gap=PRUNING_GAP,
    )
    found = likelihood.describe_points(search.points)
    rows = [row for row in np.argsort(-search.values).tolist() if np.isfinite(search.values[row])]
    if not rows:
        raise DegenerateModelError(
            f"The log-likelihood of {problem.model} is not finite at any of the {len(starts)} "
            "starting points. The series may have no noise."
        )
    rows = problem.select_distinct_optima(rows, lambda row: found[row].params)
    maxima = [found[row] for row in rows]
    reported, _ = problem.select_maximum(maxima)
    return GaussianFit(likelihood, search, maxima, rows, reported)
