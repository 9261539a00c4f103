"""The Gaussian likelihood of many short series, at a cost that does not depend on their number.

On a grid the increments have a Toeplitz covariance, so the whitening matrix of the longest track
holds that of every shorter one. The data then enter only through sums over the tracks that reach
each step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsdelib.compilation import compile_kernel
from fsdelib.numerics.exponential_kernel import ExponentialKernel, LagRange
from fsdelib.numerics.solver import GLSStatistics, Solver
from fsdelib.typedefs import FloatArray, IntArray

COARSE_LENGTH = 24  # the leading increments of each track that the coarse statistics use


class ToeplitzSolver:
    """The solver for complete tracks that share a `design` of shape (longest, p).

    `increments` has shape (tracks, longest, d), and is zero beyond each track's entry in `lengths`.
    The Gram matrix has a column for each coordinate, but holds only the trace of their block.
    """

    description = "exact, by the Levinson recursion"
    is_condensed = True

    def __init__(self, design: FloatArray, increments: FloatArray, lengths: IntArray) -> None:
        _, longest, dimension = increments.shape
        self.lag_range = 1.0, longest + 1.0
        self._design = design
        # Entry t of each array sums over the tracks that have more than t increments.
        self._counts = np.cumsum(np.bincount(lengths - 1)[::-1])[::-1]
        self._sums = np.zeros((longest, longest, dimension))
        self._scatters = np.zeros((longest, longest, longest))
        for length in np.unique(lengths):
            group = increments[lengths == length, :length]
            self._sums[:length, :length] += group.sum(0)
            self._scatters[:length, :length, :length] += np.tensordot(
                group, group, ((0, 2), (0, 2))
            )

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics of one coordinate's covariance."""
        length = min(len(self._counts), COARSE_LENGTH) if is_coarse else len(self._counts)
        counts, head = self._counts[:length], slice(length)
        autocovariances = kernel.compute_increment_covariance(np.arange(float(length)))
        whiteners = np.zeros((length, len(autocovariances), length))  # step, kernel, weights
        _run_levinson(autocovariances, whiteners)
        design = whiteners @ self._design[head]
        sums = whiteners @ self._sums[head, head]
        design_count = design.shape[2]
        gram = np.zeros((len(autocovariances), *[design_count + sums.shape[2]] * 2))
        gram[:, :design_count, :design_count] = np.einsum("t,tra,trb->rab", counts, design, design)
        gram[:, :design_count, design_count:] = np.einsum("tra,trb->rab", design, sums)
        gram[:, -1, -1] = np.vecdot(whiteners @ self._scatters[head, head, head], whiteners).sum(0)
        log_determinant = -2 * np.log(whiteners.diagonal(axis1=0, axis2=2)) @ counts
        return GLSStatistics(log_determinant, gram, int(counts.sum()))


@dataclass(frozen=True)
class PooledSolver:
    """The solver for independent groups of tracks, each with `dimension` independent coordinates.

    Each group's columns are the design matrix and then the coordinates. In the result, every
    coordinate has its own copy of the design's columns.
    """

    groups: Sequence[Solver]
    dimension: int
    description: str = "exact, pooled over the tracks"
    is_condensed: bool = False

    @property
    def lag_range(self) -> LagRange:
        """The lags, in steps, at which a kernel must be valid."""
        return 1.0, max(group.lag_range[1] for group in self.groups)

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the sum of the groups' statistics over the coordinates."""
        parts = [group.compute_statistics(kernel, None, is_coarse) for group in self.groups]
        shared = np.sum([part.gram for part in parts], axis=0)
        design_count = shared.shape[1] - self.dimension
        gram = np.zeros((len(shared), *[design_count * self.dimension + 1] * 2))
        for coordinate in range(self.dimension):
            block = slice(coordinate * design_count, (coordinate + 1) * design_count)
            column = design_count + coordinate
            gram[:, block, block] = shared[:, :design_count, :design_count]
            gram[:, block, -1] = gram[:, -1, block] = shared[:, :design_count, column]
            gram[:, -1, -1] += shared[:, column, column]
        return GLSStatistics(
            self.dimension * np.sum([part.log_determinant for part in parts], axis=0),
            gram,
            self.dimension * sum(part.observation_count for part in parts),
        )


@compile_kernel(reassociate=True)
def _run_levinson(autocovariances: FloatArray, whiteners: FloatArray) -> None:
    """Write the weights that give each step's standardised innovation."""
    for row in range(len(autocovariances)):
        whiteners[0, row, 0] = 1 / math.sqrt(autocovariances[row, 0])
        for t in range(1, len(whiteners)):
            reflection = 0.0
            for k in range(t):
                reflection += whiteners[t - 1, row, k] * autocovariances[row, k + 1]
            reflection *= whiteners[t - 1, row, t - 1]
            factor = 1 / math.sqrt(1 - reflection**2)
            for k in range(t):
                whiteners[t, row, k + 1] += factor * whiteners[t - 1, row, k]
                whiteners[t, row, k] -= factor * reflection * whiteners[t - 1, row, t - 1 - k]
