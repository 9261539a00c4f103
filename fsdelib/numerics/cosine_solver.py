"""The exact Gaussian likelihood on a regular grid, at a cost that hardly depends on n.

In the basis of the discrete cosine transform, the covariance e^(−s|i−k|) is a diagonal matrix
less one matrix of rank one on the even frequencies and one on the odd. A sum of exponentials
is therefore diagonal plus low rank, and Woodbury's identity inverts it. Each sum over
frequencies that results is the data times a smooth function, so the data are condensed, once,
onto about a hundred interpolation nodes.
"""

import itertools
import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

from fsdelib.compilation import compile_kernel
from fsdelib.numerics.exponential_kernel import ExponentialKernel
from fsdelib.numerics.solver import GLSStatistics
from fsdelib.typedefs import FloatArray

EXACT_FREQUENCY_COUNT = 16  # the lowest frequencies, which are their own nodes
BAND_RATIO = 4  # of the two ends of a band of frequencies
BAND_NODE_COUNT = 12  # interpolation in log-frequency is then good to about 1e-8
CHUNK_SIZE = 2**13  # frequencies condensed at once, so that they stay in the cache
MAX_DECAY = 40.0  # a term with a larger rate is white noise in double precision
_BAND_NODES = chebyshev.chebpts1(BAND_NODE_COUNT)
_MOMENTS_TO_NODES = np.linalg.inv(chebyshev.chebvander(_BAND_NODES, BAND_NODE_COUNT - 1))


class CosineSolver:
    """The solver for series that are observed at every step, given as the rows of `paths`.

    Unless `has_level`, only the paths' increments are modelled. `first_step` is the index of
    their first point, which sets the size of the transient.
    """

    description = "exact, through the cosine transform"
    is_condensed = True

    def __init__(self, paths: FloatArray, has_level: bool, first_step: int = 0) -> None:
        self.point_count = paths.shape[1]
        self.lag_range = 1.0, float(self.point_count)
        self._has_level = has_level
        self._first_step = first_step
        self._zero_frequency = paths.sum(1) / math.sqrt(self.point_count)
        # A constant path has no other frequency.
        varying = [i for i, path in enumerate(paths) if path[0] != path[1] or np.ptp(path) > 0]
        coefficients = fft.dct(paths[varying], 2, norm="ortho", overwrite_x=True)
        frequencies, sums = _condense_coefficients(coefficients)
        self._sums = np.zeros((2, len(paths) + 1, len(paths) + 1, len(frequencies)))
        rows = np.append(0, np.add(varying, 1))
        self._sums[:, rows[:, None], rows] = sums
        half_angles = frequencies * (np.pi / 2 / self.point_count)
        self._cosines = np.cos(half_angles)
        self._chords = 4 * np.sin(half_angles) ** 2

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics. The coarse ones keep the diagonal alone, as Whittle's do."""
        row_count = len(kernel.rates)
        has_transient = transient_rates is not None
        size = len(self._zero_frequency) + has_transient
        log_determinant, gram = np.zeros(row_count), np.zeros((row_count, size, size))
        _accumulate_statistics(
            kernel.rates,
            kernel.weights,
            np.empty(0) if transient_rates is None else transient_rates,
            self._cosines,
            self._chords,
            self._sums,
            self._zero_frequency,
            self.point_count,
            self._first_step,
            self._has_level,
            is_coarse,
            log_determinant,
            gram,
        )
        return GLSStatistics(log_determinant, gram, self.point_count - (not self._has_level))


def _condense_coefficients(coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return interpolation nodes, and the sums of products of the rows (1, c) that each carries.

    The sums have shape (parity, 1 + rows, 1 + rows, nodes).
    """
    size, point_count = len(coefficients) + 1, coefficients.shape[1]
    exact = np.arange(1, min(EXACT_FREQUENCY_COUNT + 1, point_count))
    edges = [exact[-1] + 0.5]
    while edges[-1] < point_count - 1:
        edges.append(min(edges[-1] * BAND_RATIO, point_count - 0.5))
    factors = np.vstack([np.ones(exact.size), coefficients[:, exact]])
    has_parity = exact % 2 == np.arange(2)[:, None]
    nodes = [exact]
    sums = [factors[:, None] * factors * has_parity[:, None, None]]
    for lower, upper in itertools.pairwise(edges):
        centre, half_width = math.log(lower * upper) / 2, math.log(upper / lower) / 2
        moments = np.zeros((2, size, size, BAND_NODE_COUNT))
        for start in range(math.ceil(lower), math.ceil(upper), CHUNK_SIZE):
            stop = min(start + CHUNK_SIZE, math.ceil(upper))
            positions = (np.log(np.arange(float(start), stop)) - centre) / half_width
            _accumulate_moments(coefficients, start, positions, moments)
        nodes.append(np.exp(centre + half_width * _BAND_NODES))
        sums.append(moments @ _MOMENTS_TO_NODES)
    return np.concatenate(nodes), np.concatenate(sums, axis=-1)


@compile_kernel(reassociate=True)
def _accumulate_moments(
    coefficients: FloatArray, start: int, positions: FloatArray, moments: FloatArray
) -> None:
    """Add each product of two rows of (1, c), against the Chebyshev polynomials at `positions`."""
    size = len(coefficients) + 1
    for offset in range(2):
        count = (len(positions) + 1 - offset) // 2
        factors, polynomials = np.empty((size, count)), np.empty((BAND_NODE_COUNT, count))
        for i in range(count):
            factors[0, i] = polynomials[0, i] = 1.0
            polynomials[1, i] = positions[offset + 2 * i]
            for a in range(1, size):
                factors[a, i] = coefficients[a - 1, start + offset + 2 * i]
        for j in range(2, BAND_NODE_COUNT):
            for i in range(count):
                doubled = 2 * polynomials[1, i] * polynomials[j - 1, i]
                polynomials[j, i] = doubled - polynomials[j - 2, i]
        parity = (start + offset) % 2
        for j in range(BAND_NODE_COUNT):
            for a in range(size):
                for b in range(a + 1):
                    total = 0.0
                    for i in range(count):
                        total += polynomials[j, i] * factors[a, i] * factors[b, i]
                    moments[parity, a, b, j] += total
                    moments[parity, b, a, j] = moments[parity, a, b, j]


@compile_kernel(reassociate=True)
def _accumulate_statistics(
    rates: FloatArray,
    weights: FloatArray,
    transient_rates: FloatArray,
    cosines: FloatArray,
    chords: FloatArray,
    sums: FloatArray,
    zero_frequency: FloatArray,
    n: int,
    first_step: int,
    has_level: bool,
    is_coarse: bool,
    log_determinant: FloatArray,
    gram: FloatArray,
) -> None:
    """Add each parity's share of the log-determinant and of the Gram matrix, row by row.

    The columns of the bordered `matrix` are the rank-one factors, the covariance with frequency
    0, the transient and the data. All but the data are smooth in frequency, and form `basis`.
    Eliminating the factors leaves the products under K⁻¹ in the corner.
    """
    node_count, term_count, data_count = len(chords), rates.shape[1], len(zero_frequency)
    size = gram.shape[1]
    inverse_spectrum, innovations = np.empty(node_count), np.empty(size)
    shapes, basis = np.empty((term_count, node_count)), np.empty((term_count + 2, node_count))
    poles, diagonals, signs = np.empty(term_count), np.empty(term_count), np.empty(term_count)
    matrix = np.empty((term_count + 2 + data_count, term_count + 2 + data_count))
    for row in range(len(rates)):
        for i in range(node_count):
            inverse_spectrum[i] = 0.0
        for j in range(term_count):
            if weights[row, j] != 0:
                rise = math.expm1(min(rates[row, j], MAX_DECAY))
                poles[j] = rise * rise / (1 + rise)
                diagonals[j] = weights[row, j] * rise * (2 + rise) / (1 + rise)
                for i in range(node_count):
                    shapes[j, i] = 1 / (poles[j] + chords[i])
                    inverse_spectrum[i] += diagonals[j] * shapes[j, i]
        for i in range(node_count):
            frequency_count = sums[0, 0, 0, i] + sums[1, 0, 0, i]
            log_determinant[row] += frequency_count * math.log(inverse_spectrum[i])
            inverse_spectrum[i] = 1 / inverse_spectrum[i]
        if not has_level:
            log_determinant[row] += math.log(n)

        for parity in range(2):
            rank = np.int64(0)  # a literal would make Numba compile the callee twice
            level_variance = 0.0
            for i in range(node_count):
                basis[-1, i] = 0.0
            for j in range(0 if is_coarse else term_count):
                if weights[row, j] != 0:
                    edge = (
                        4
                        / n
                        * weights[row, j]
                        * (2 * parity - (1 - 2 * parity) * math.expm1(-n * rates[row, j]))
                    )
                    level_variance += (diagonals[j] - edge / 2) / poles[j]
                    factor = math.sqrt(abs(edge) * poles[j])
                    for i in range(node_count):
                        basis[rank, i] = factor * cosines[i] * shapes[j, i]
                        basis[-1, i] += edge / math.sqrt(2) * cosines[i] * shapes[j, i]
                    signs[rank] = math.copysign(1.0, edge)
                    rank += 1
            for i in range(node_count):
                basis[rank, i] = basis[-1, i]
            smooth_count, transient_level = rank + 1, 0.0
            if size > data_count:
                rate = transient_rates[row]
                rise = -math.expm1(-rate)
                edge = 2 * parity - (1 - 2 * parity) * math.expm1(-n * rate)
                edge *= math.exp(-rate * first_step) / math.sqrt(n)
                transient_level = edge / rise
                for i in range(node_count):
                    denominator = rise * rise + (1 - rise) * chords[i]
                    basis[rank + 1, i] = math.sqrt(2) * edge * rise * cosines[i] / denominator
                smooth_count += 1

            order = smooth_count + data_count
            for a in range(order):
                for b in range(a + 1):
                    total = 0.0
                    if a < smooth_count:
                        for i in range(node_count):
                            total += (
                                sums[parity, 0, 0, i]
                                * inverse_spectrum[i]
                                * basis[a, i]
                                * basis[b, i]
                            )
                    elif b < smooth_count:
                        for i in range(node_count):
                            total += (
                                sums[parity, 0, 1 + a - smooth_count, i]
                                * inverse_spectrum[i]
                                * basis[b, i]
                            )
                    else:
                        for i in range(node_count):
                            total += (
                                sums[parity, 1 + a - smooth_count, 1 + b - smooth_count, i]
                                * inverse_spectrum[i]
                            )
                    matrix[a, b] = matrix[b, a] = total
            for j in range(rank):
                matrix[j, j] -= signs[j]
            log_determinant[row] += _eliminate_leading_block(matrix, rank, order)

            for a in range(size):
                column = smooth_count + a if a < data_count else rank + 1
                level = zero_frequency[a] if a < data_count else transient_level
                innovations[a] = level + matrix[rank, column]
                for b in range(size):
                    gram[row, a, b] += matrix[
                        column, smooth_count + b if b < data_count else rank + 1
                    ]
            if has_level and parity == 0:  # the coefficient at frequency 0, given the others
                variance = level_variance - matrix[rank, rank]
                if is_coarse:
                    variance = 1 / inverse_spectrum[0]
                log_determinant[row] += math.log(variance)
                for a in range(size):
                    for b in range(size):
                        gram[row, a, b] += innovations[a] * innovations[b] / variance


@compile_kernel(reassociate=True)
def _eliminate_leading_block(matrix: FloatArray, rank: np.int64, order: np.int64) -> float:
    """Leave the Schur complement of the leading block in place; return its log |determinant|."""
    determinant = 1.0
    for j in range(rank):
        pivot = j
        for i in range(j + 1, rank):
            if abs(matrix[i, j]) > abs(matrix[pivot, j]):
                pivot = i
        for k in range(order):
            matrix[j, k], matrix[pivot, k] = matrix[pivot, k], matrix[j, k]
        determinant *= matrix[j, j]
        for i in range(j + 1, order):
            factor = matrix[i, j] / matrix[j, j]
            for k in range(order):
                matrix[i, k] -= factor * matrix[j, k]
    return math.log(abs(determinant))
