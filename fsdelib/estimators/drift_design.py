"""The regression of a series' increments on its drift, as a function of the drift's parameters."""

import math

import numpy as np

from fsdelib.likelihoods.quasi import QuasiLikelihood
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray

LARGE_CHANGE = 0.25  # of the drift over one step, in root-mean-square increments


class DriftDesign:
    """Up to `size` intervals of the data, weighted so that a large change of drift has norm 1.

    The intervals start at evenly spaced quantiles of the first column, the extremes included.
    Methods take the values of the drift's free parameters, `names`, as an array.
    """

    def __init__(self, problem: Problem, size: int) -> None:
        self._drift = problem.model.drift
        self.names = [name for name in self._drift.names if name in problem.free_names]
        self.is_linear = np.isin(self.names, self._drift.find_linear_names(self.names))
        self._is_free = np.isin(self._drift.names, self.names)
        self._fixed_xi = np.array([problem.bounds[name][0] for name in self._drift.names])

        values = problem.data.values
        intervals = QuasiLikelihood(problem)
        order = np.argsort(values[intervals.start_rows, 0], kind="stable")
        selected = order[np.linspace(0, len(order) - 1, min(size, len(order))).astype(int)]
        rows = intervals.start_rows[selected]
        self.states = values[rows]
        increments = np.diff(values, axis=0)
        rms_increments = np.sqrt(np.mean(increments[intervals.start_rows] ** 2, axis=0))
        self.column_scales = LARGE_CHANGE * rms_increments * math.sqrt(self.states.size)
        self.target = (increments[rows] / self.column_scales).ravel()
        self._weights = intervals.durations[selected, None] / self.column_scales

    def evaluate(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the predicted increments and their derivatives, a column for each parameter."""
        xi = self._fixed_xi.astype(float)
        xi[self._is_free] = values
        drift, _, sensitivity = self._drift.evaluate(self.states, xi)
        with np.errstate(all="ignore"):
            prediction = (drift * self._weights).ravel()
            columns = sensitivity[..., self._is_free] * self._weights[..., None]
        columns[~np.isfinite(columns)] = 0  # removable singularities, such as y^p log(y) at 0
        return prediction, columns.reshape(prediction.size, len(self.names))


def compute_column_norms(matrix: FloatArray) -> FloatArray:
    """Return the norms of the columns without overflow, with 1 for a column of zeros."""
    maxima = np.abs(matrix).max(axis=0)
    is_zero = maxima == 0
    maxima[is_zero] = 1
    return np.where(is_zero, 1, maxima * np.linalg.norm(matrix / maxima, axis=0))
