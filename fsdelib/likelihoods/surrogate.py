"""A polynomial surrogate for a solver's statistics near a maximum.

Intervals take about a hundred evaluations, and the recursion passes over all the data for each.
With much data the confidence region is small, and a polynomial fit to fewer is as good.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fsdelib.models.gaussian import Shapes
from fsdelib.numerics.solver import GLSStatistics
from fsdelib.typedefs import FloatArray

MIN_DEGREE = 3  # with a noise coordinate the region is more curved, and needs 4
INNER_RADIUS = 0.6
MAX_RADIUS = 1.5  # the surrogate is not used further out


@dataclass(frozen=True)
class StatisticsSurrogate:
    """The statistics as polynomials in coordinates whose unit ball holds the confidence region."""

    compute_coordinates: Callable[[Shapes], FloatArray]
    coefficients: FloatArray
    observation_count: int

    @classmethod
    def fit_nodes(
        cls,
        compute_coordinates: Callable[[Shapes], FloatArray],
        nodes: FloatArray,
        statistics: GLSStatistics,
    ) -> Self:
        """Return the least-squares fit to the `statistics` at `nodes`."""
        # At unit determinant the residual sum of squares is nearly constant about a maximum.
        log_scales = statistics.log_determinant / statistics.observation_count
        grams = statistics.gram.reshape(len(nodes), -1) * np.exp(log_scales)[:, None]
        values = np.column_stack([log_scales, grams])
        coefficients = np.linalg.lstsq(_build_monomials(nodes), values)[0]
        return cls(compute_coordinates, coefficients, statistics.observation_count)

    def compute_statistics(
        self, shapes: Shapes, compute_exactly: Callable[[Shapes], GLSStatistics]
    ) -> GLSStatistics:
        """Return the statistics, by `compute_exactly` for the shapes that are out of range."""
        coordinates = self.compute_coordinates(shapes)
        values = _build_monomials(coordinates) @ self.coefficients
        log_determinant = self.observation_count * values[:, 0]
        size = math.isqrt(values.shape[1] - 1)
        gram = (values[:, 1:] * np.exp(-values[:, :1])).reshape(-1, size, size)
        if (is_far := ~(np.linalg.norm(coordinates, axis=1) <= MAX_RADIUS)).any():
            exact = compute_exactly(Shapes(*(array[is_far] for array in shapes)))
            log_determinant[is_far], gram[is_far] = exact.log_determinant, exact.gram
        return GLSStatistics(log_determinant, gram, self.observation_count)


def build_nodes(dimension: int) -> FloatArray:
    """Return more points of the unit ball than the fit needs, so that residuals show its error."""
    axes = np.eye(dimension)
    corners = np.array(list(itertools.product((-1, 1), repeat=dimension))) / dimension**0.5
    edges = [
        (sign * axes[i] + other_sign * axes[j]) / 2**0.5
        for i, j in itertools.combinations(range(dimension), 2)
        for sign, other_sign in itertools.product((-1, 1), repeat=2)
    ]
    outer = np.unique(np.vstack([axes, -axes, corners, *edges]), axis=0)
    inner = outer if dimension >= MIN_DEGREE else np.vstack([axes, -axes])
    return np.vstack([np.zeros(dimension), INNER_RADIUS * inner, outer])


def _build_monomials(coordinates: FloatArray) -> FloatArray:
    factors = np.column_stack([np.ones(len(coordinates)), coordinates])
    degree = max(MIN_DEGREE, factors.shape[1])
    terms = list(itertools.combinations_with_replacement(range(factors.shape[1]), degree))
    return factors[:, terms].prod(2)
