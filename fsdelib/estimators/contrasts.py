"""The distance from the data's empirical law to another law, as a sum of squares.

Both distances are norms of a difference of features. The features of d_CF,p are values of the
characteristic function; those of the sliced W_p are quantiles of one-dimensional projections.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, singledispatch

import numpy as np
from scipy.special import gammaincinv, ndtri

from fsdelib.estimators.laws import Law
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.typedefs import FloatArray

MIN_PROBABILITY = 1e-12  # keeps inverse distribution functions finite
DIRECTIONS_PER_COORDINATE = 10  # more directions do not reduce the estimators' errors
QUANTILE_CELL_COUNT = 2**13  # shared equally between the directions
MIN_RELATIVE_DIFFERENCE = 1e-9  # keeps the weights finite where the order is below 2


@dataclass(frozen=True)
class Contrast:
    """The ℓ^order norm of the difference between a law's features and `target`.

    Features and residuals have a row for the value, then one for each derivative.
    """

    compute_features: Callable[[Law], FloatArray]
    target: FloatArray  # the features of the reference law, which in a fit is the data's
    order: float

    def compute_residuals(self, law: Law) -> FloatArray:
        """Return residuals whose Euclidean norm is the distance, and their derivatives."""
        return self.compare_features(self.compute_features(law))

    def compare_features(self, features: FloatArray) -> FloatArray:
        """Return the residuals of the law that has these features."""
        differences = np.vstack([features[0] - self.target, features[1:]])
        if self.order == 2:
            return differences
        # Powers are taken of ratios below 1, so that no order overflows or underflows.
        magnitudes = np.abs(differences[0])
        distance = magnitudes.max() * np.linalg.norm(magnitudes / magnitudes.max(), self.order)
        ratios = np.maximum(magnitudes / distance, MIN_RELATIVE_DIFFERENCE)
        weighted = differences * ratios ** (self.order / 2 - 1)
        radial_parts = np.outer(weighted @ weighted[0], weighted[0]) / distance**2
        return radial_parts + self.order / 2 * (weighted - radial_parts)


def build_cf_contrast(reference: Law, nodes: FloatArray, standardize: bool) -> Contrast:
    """Return d_CF,p (2.1) from `reference`, with the integral taken at the frequencies `nodes`."""

    def compute_features(law: Law) -> FloatArray:
        values = law.compute_characteristic_function(nodes)
        return np.hstack([values.real, values.imag]) / math.sqrt(len(nodes))

    return _build_contrast(reference, compute_features, 2, standardize)


def build_wasserstein_contrast(reference: Law, p: float, standardize: bool) -> Contrast:
    """Return the sliced W_p from `reference`: the power mean of W_p over projections."""
    dimension = len(reference.compute_moments()[0])
    directions = np.ones((1, 1))
    if dimension > 1:
        direction_count = 2 ** math.ceil(math.log2(DIRECTIONS_PER_COORDINATE * dimension))
        vectors = build_quadrature(dimension, dimension, direction_count)  # an isotropic law
        directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cell_count = math.ceil(QUANTILE_CELL_COUNT / len(directions))

    def compute_features(law: Law) -> FloatArray:
        quantiles = law.compute_quantile_means(directions, cell_count)
        return quantiles.reshape(len(quantiles), -1) / quantiles[0].size ** (1 / p)

    return _build_contrast(reference, compute_features, p, standardize)


def _build_contrast(
    reference: Law, compute_features: Callable[[Law], FloatArray], order: float, standardize: bool
) -> Contrast:
    """Return the contrast in coordinates that centre `reference` and, if asked, whiten it."""
    centre, covariance = reference.compute_moments()
    whitener = np.eye(centre.size)
    if standardize:
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def compute_standardized_features(law: Law) -> FloatArray:
        return compute_features(law.standardize(centre, whitener))

    target = compute_standardized_features(reference)[0]
    return Contrast(compute_standardized_features, target, order)


def frequencies(uniforms: FloatArray, p: float) -> FloatArray:
    """Transform uniform variables into frequencies Φ whose density is the weight (2.2).

    Φ is a standard normal vector divided by the square root of a χ²(2p − D) variable.

    Parameters
    ----------
    uniforms : ndarray of shape (R, D + 1)
        Numbers in [0, 1]. The first column gives the χ² variable, and the others the vector.
    p : float
        The exponent of d_CF,p, greater than D/2.

    Returns
    -------
    ndarray of shape (R, D)

    Examples
    --------
    For D = 1 and p = 1 the weight is the Cauchy density, whose quartiles are ±1.

    >>> import numpy as np
    >>> from fsdelib.estimators.contrasts import frequencies
    >>> uniforms = np.random.default_rng(0).random((100_000, 2))
    >>> np.quantile(frequencies(uniforms, p=1), [0.25, 0.75]).round(1)
    array([-1.,  1.])
    """
    dimension = uniforms.shape[1] - 1
    uniforms = uniforms.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    chi_square = 2 * gammaincinv(p - dimension / 2, uniforms[:, :1])
    return ndtri(uniforms[:, 1:]) / np.sqrt(chi_square.clip(MIN_PROBABILITY))


@cache
def build_quadrature(dimension: int, p: float, node_count: int) -> FloatArray:
    """Return quasi-random frequencies for the integral (2.1), the same at every call."""
    from scipy.stats import qmc  # slow to import

    return frequencies(qmc.Sobol(dimension + 1, rng=0).random(node_count), p)


@singledispatch
def choose_exponent(model: Model, dimension: int) -> float:
    """Return a p > D/2 + 1, as Theorem 2.7 requires. A law's shape shows at |Φ| near 1."""
    return dimension + 1.5


@choose_exponent.register
def _choose_gaussian_exponent(model: GaussianModel, dimension: int) -> float:
    """Favour low frequencies, which measure a covariance most precisely."""
    return 2 * dimension + 4
