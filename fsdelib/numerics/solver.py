"""The interface between a Gaussian likelihood and its linear algebra."""

from dataclasses import dataclass
from typing import Protocol

from fsdelib.numerics.exponential_kernel import ExponentialKernel, LagRange
from fsdelib.typedefs import FloatArray


@dataclass(frozen=True)
class GLSStatistics:
    """What generalised least squares needs, for each covariance K of a batch.

    The Gram matrix is C'K⁻¹C. The columns of C are the design matrix, then the observations,
    then the initial transient if it was requested.
    """

    log_determinant: FloatArray
    gram: FloatArray
    observation_count: int


class Solver(Protocol):
    """Linear algebra bound to one data set. It caches what does not depend on the kernel."""

    @property
    def description(self) -> str:
        """The algorithm, as the summary names it."""

    @property
    def is_condensed(self) -> bool:
        """Whether the cost of exact statistics hardly depends on the number of observations."""

    @property
    def lag_range(self) -> LagRange:
        """The lags, in steps, at which a kernel must be valid."""

    def compute_statistics(
        self, kernel: ExponentialKernel, transient_rates: FloatArray | None, is_coarse: bool
    ) -> GLSStatistics:
        """Return the statistics for each row of `kernel`.

        With `transient_rates`, each row has one more column, e^(−rate × step index). A coarse
        answer is a cheap approximation that need only show where the maxima lie.
        """
