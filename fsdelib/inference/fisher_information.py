"""The Fisher information in equally spaced observations of a Gaussian model, with no data."""

import math
from collections.abc import Sequence
from functools import cached_property, singledispatch
from itertools import pairwise

import numpy as np
from scipy.special import exprel, roots_legendre

from fsdelib.models.driftless import FGN
from fsdelib.models.gaussian import DERIVATIVE_TOLERANCE, GaussianModel
from fsdelib.models.observation_model import ObservationModel
from fsdelib.numerics.exponential_kernel import ExponentialKernel
from fsdelib.numerics.innovations_solver import InnovationsFilter
from fsdelib.numerics.optimization import compute_jacobian
from fsdelib.typedefs import FloatArray, Params

EXACT_COUNT = 200  # observations whose information is exact by default; the cost is quadratic
# Each band has its own kernel: the slow terms that the lowest needs would cancel in the highest.
BAND_EDGES = (1e-9, 1e-6, 1e-3, math.pi)
QUADRATURE_ORDER = 48  # Gauss–Legendre nodes in each band
DIRECTION_LENGTH = 0.25  # of finite differences, relative to the distance from the nearest bound
BLOCK_COUNT = 256  # block means that stand for a longer series in the information on its mean
SERIES_LIMIT = 0.01  # of a rate, below which a series replaces a difference that cancels


class FisherInformation:
    """The information on the covariance parameters `names`, for any number of observations.

    It is exact up to `exact_count` observations. Each later one adds Whittle's limit,
    ∫ ∂ᵢ log f ∂ⱼ log f / 2π over (0, π), where f is the spectral density.
    """

    def __init__(
        self,
        model: GaussianModel,
        params: Params,
        names: Sequence[str],
        dt: float,
        exact_count: int = EXACT_COUNT,
    ) -> None:
        self._model, self._params, self._names, self._dt = model, params, names, dt
        self._exact_count = exact_count
        self._point = np.array([params[name] for name in names])
        upper = np.array([model.get_parameter(name).upper for name in names])
        self._lengths = DIRECTION_LENGTH * np.minimum(self._point, upper - self._point)

    def compute_matrix(self, n: int) -> FloatArray:
        """Return the information in `n` observations."""
        if not self._names:
            return np.empty((0, 0))
        if n < self._exact_count:
            matrix = self._exact_matrices[n - self._exact_count - 1]
        else:
            matrix = self._exact_matrices[-1] + (n - self._exact_count) * self._whittle_matrix
        return matrix / np.outer(self._lengths, self._lengths)

    def _build_kernels(self, points: FloatArray, max_lag: float) -> ExponentialKernel:
        """Return the covariance at each row of `points`, in the unit of the true scale."""
        params_list = [self._params | dict(zip(self._names, row, strict=True)) for row in points]
        shapes, scales = self._model.compute_shapes(params_list, self._dt)
        kernel = self._model.build_kernel(shapes, (1, max_lag), DERIVATIVE_TOLERANCE)
        ratios = scales / self._model.compute_shapes([self._params], self._dt)[1]
        return ExponentialKernel(kernel.rates, kernel.weights * ratios[:, None] ** 2)

    @cached_property
    def _exact_matrices(self) -> FloatArray:
        """The information after each innovation, from the Cholesky factor L.

        With Mᵢ = ∂ᵢ(L⁻¹) L, it is the sum of the entries of Mᵢ ∘ Mⱼ, the diagonal counted twice.
        """
        count = self._exact_count
        starts, ends, _ = self._model.build_increments(np.arange(float(count)), np.ones((count, 1)))
        identity = np.eye(len(ends))

        def build_filters(points: FloatArray) -> list[InnovationsFilter]:
            kernel = self._build_kernels(points, count)
            return [InnovationsFilter(kernel.select_row(row)) for row in range(len(points))]

        factor = build_filters(self._point[None])[0].apply_cholesky_factor(starts, ends, identity)

        def whiten_factor(points: FloatArray) -> FloatArray:
            return np.array([f.whiten(starts, ends, factor)[0] for f in build_filters(points)])

        scores = compute_jacobian(whiten_factor, self._point, np.diag(self._lengths))
        terms = np.einsum("irc,jrc->rij", scores * (1 + identity), scores)
        return terms.cumsum(axis=0)

    @cached_property
    def _whittle_matrix(self) -> FloatArray:
        """The limit of the information in one observation."""
        return np.sum([self._integrate_band(*band) for band in pairwise(BAND_EDGES)], axis=0)

    def _integrate_band(self, min_angle: float, max_angle: float) -> FloatArray:
        """Return Whittle's integral over one band of frequencies, by quadrature in their log."""
        nodes, weights = roots_legendre(QUADRATURE_ORDER)
        half_range = math.log(max_angle / min_angle) / 2
        angles = max_angle * np.exp(half_range * (nodes - 1))

        def compute_log_spectra(points: FloatArray) -> FloatArray:
            return np.log(self._build_kernels(points, 1 / min_angle).compute_spectrum(angles))

        scores = compute_jacobian(compute_log_spectra, self._point, np.diag(self._lengths))
        return (scores * weights * half_range * angles) @ scores.T / (2 * math.pi)


def compute_mean_information(
    model: GaussianModel, params: Params, names: Sequence[str], dt: float, n: int
) -> FloatArray:
    """Return X'K⁻¹X for the coefficients `names` of a polynomial mean, from `n` observations.

    Beyond `BLOCK_COUNT` observations it is that of block means, which lose up to 2% of it.
    """
    count = min(n, BLOCK_COUNT)
    block_length = n / count
    shapes, scales = model.compute_shapes([params], dt)
    kernel = model.build_kernel(shapes, (1, n), DERIVATIVE_TOLERANCE)
    indices = np.arange(float(count))
    design = model.mean_model.build_design_matrix((indices + 0.5) * block_length - 0.5, dt)
    design = design[:, [model.mean_model.column_names.index(name) for name in names]]
    increments = model.build_increments(indices, design * _get_block_gain(model, block_length))
    whitened, _ = InnovationsFilter(_average_blocks(kernel, block_length)).whiten(*increments)
    return whitened.T @ whitened / scales[0] ** 2


def _average_blocks(kernel: ExponentialKernel, block_length: float) -> ExponentialKernel:
    """Return the covariance of the means of `block_length` consecutive values of the path.

    Under e^(−sτ) it is a multiple of that of continuous means, plus white noise from aliasing.
    """
    rates = kernel.rates
    factors = np.exp(-rates) / exprel(-rates) ** 2
    aliasing = np.where(
        rates < SERIES_LIMIT, rates / 3, 1 / np.tanh(rates / 2) - 2 * factors / rates
    )
    continuous = ExponentialKernel(rates * block_length, kernel.weights * factors)
    noise_variances = np.vecdot(kernel.weights, aliasing) / block_length
    return ObservationModel(1, True).transform_kernel(continuous, noise_variances)


@singledispatch
def _get_block_gain(model: GaussianModel, block_length: float) -> float:
    """Return the factor by which the design matrix of blocks exceeds that at their centres."""
    return 1.0


@_get_block_gain.register
def _get_noise_block_gain(model: FGN, block_length: float) -> float:
    return block_length  # the path is the cumulative sum of the observations
