"""The one-step prediction errors of a Gaussian model at given parameters."""

from typing import NamedTuple

import numpy as np

from fsdelib.likelihoods.regression import build_track_increments, subtract_mean
from fsdelib.numerics.innovations_solver import InnovationsFilter, append_transient
from fsdelib.problem import GaussianProblem
from fsdelib.typedefs import FloatArray, Params

# Diagnostics need a few digits only. On a long complete series these two settings make the
# recursion some twenty times faster.
KERNEL_TOLERANCE = 1e-5
STEADY_STATE_LENGTH = 4096


class Innovations(NamedTuple):
    """Standardised innovations, of shape (n, d), and the variances that standardised them."""

    values: FloatArray
    unit_variances: FloatArray  # at unit scale
    scale: float
    start_offset: float  # the coefficient of a free start's transient

    def compute_logliks(self) -> FloatArray:
        """Return each row's share of the log-likelihood, without the constant."""
        log_variances = np.log(self.unit_variances) + 2 * np.log(self.scale)
        return -(np.vecdot(self.values, self.values) + self.values.shape[1] * log_variances) / 2


def compute_innovations(problem: GaussianProblem, params: Params) -> Innovations:
    """Whiten every observation. A free start's transient is removed by least squares."""
    model, data = problem.model, problem.data
    shapes, (scale,) = model.compute_shapes([params], data.dt)
    increments = build_track_increments(model, data.steps, subtract_mean(problem, params))
    if model.mean_model.has_free_start:
        increments = append_transient(increments, shapes.rates[0])
    shortest = min(1.0, (increments.ends - increments.starts).min())
    kernel = model.build_kernel(shapes, (shortest, data.steps.max() + 1), KERNEL_TOLERANCE)
    values, variances = InnovationsFilter(kernel, STEADY_STATE_LENGTH).compute_innovations(
        increments
    )
    start_offset = 0.0
    if model.mean_model.has_free_start:
        series, transient = values.T
        start_offset = (series @ transient) / (transient @ transient)
        values = (series - start_offset * transient)[:, None]
    values /= scale
    return Innovations(values, variances, scale, start_offset)
