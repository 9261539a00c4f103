"""Extensions of the cosine solver to a few missing values and to lengths with large primes."""

import math
from dataclasses import dataclass

import numpy as np

from fsdelib.numerics.cosine_solver import CosineSolver
from fsdelib.numerics.exponential_kernel import ExponentialKernel, LagRange
from fsdelib.numerics.solver import GLSStatistics, Solver
from fsdelib.typedefs import FloatArray

MAX_UNSPLICED_LENGTH = 10**6  # up to here, even a prime length is transformed whole
SPLICE_OVERLAP = 2**14
MAX_FAST_PRIME = 100  # the transform is fast if no prime factor of the length is larger


class SplicedSolver:
    """The solver for a very long path whose length does not suit the transform.

    Such a length would cost five times the memory and ten times the time. The last few
    observations are set aside instead, and conditioned on the `SPLICE_OVERLAP` before them.
    """

    is_condensed = True

    def __init__(self, paths: FloatArray, has_level: bool) -> None:
        point_count = cut = paths.shape[1]
        while not _is_fast_length(cut):
            cut -= 1
        start = cut - SPLICE_OVERLAP
        self._parts = [
            CosineSolver(paths[:, :cut], has_level),
            CosineSolver(paths[:, start:], has_level, start),
            CosineSolver(paths[:, start:cut], has_level, start),
        ]
        self.lag_range = 1.0, float(point_count)
        self.description = f"exact, but with a finite past for the last {point_count - cut}"

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics of the head and of the tail, less those of their overlap."""
        head, tail, overlap = (
            part.compute_statistics(kernel, transient_rates, is_coarse) for part in self._parts
        )
        return GLSStatistics(
            head.log_determinant + tail.log_determinant - overlap.log_determinant,
            head.gram + tail.gram - overlap.gram,
            head.observation_count + tail.observation_count - overlap.observation_count,
        )


@dataclass(frozen=True)
class MissingValueSolver:
    """The solver for a grid whose first `missing_count` columns indicate the missing values.

    Integrating out the coefficient of an indicator removes that observation exactly.
    """

    solver: Solver
    missing_count: int
    is_condensed: bool = True

    @property
    def description(self) -> str:
        """The algorithm, as the summary names it."""
        return self.solver.description

    @property
    def lag_range(self) -> LagRange:
        """The lags, in steps, at which a kernel must be valid."""
        return self.solver.lag_range

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics of the observed values."""
        complete = self.solver.compute_statistics(kernel, transient_rates, is_coarse)
        log_determinant, gram = complete.log_determinant, complete.gram
        for _ in range(self.missing_count):
            log_determinant = log_determinant + np.log(gram[:, 0, 0])
            gram = gram[:, 1:, 1:] - gram[:, 1:, :1] * gram[:, :1, 1:] / gram[:, :1, :1]
        return GLSStatistics(log_determinant, gram, complete.observation_count - self.missing_count)


def build_grid_solver(paths: FloatArray, has_level: bool) -> Solver:
    """Return the solver that suits the length of complete `paths`."""
    point_count = paths.shape[1]
    if point_count > MAX_UNSPLICED_LENGTH and not _is_fast_length(point_count):
        return SplicedSolver(paths, has_level)
    return CosineSolver(paths, has_level)


def _is_fast_length(n: int) -> bool:
    """Return whether `n` divides a power of the product of the small primes."""
    return pow(math.factorial(MAX_FAST_PRIME), n.bit_length(), n) == 0
