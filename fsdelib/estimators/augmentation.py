"""The augmented process (2.7): each observation, followed by linear maps of the next ones."""

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.models.base import Model
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray
from fsdelib.validation import validate_size

DEFAULT_LAGS = (1, 2, 3, 6, 12)  # widely spaced lags approach the efficiency of the likelihood
MIN_OBSERVATIONS_PER_LAG = 4  # longer default lags are dropped from a short series
MAX_CONDITION_NUMBER = 1e14  # of the points' correlation matrix, in double precision


class LagMaps:
    """The linear maps from consecutive observations to one augmented point; see `augment`."""

    def __init__(self, lags: ArrayLike) -> None:
        matrix = _build_matrix(lags)
        self.span = matrix.shape[1]  # the number of consecutive observations in one point
        self.offsets = np.flatnonzero(matrix.any(axis=0))  # those that some map reads
        self.maps = matrix[:, self.offsets]
        separations = np.abs(self.offsets[:, None] - self.offsets)
        self.lags, self._lag_indices = np.unique(separations, return_inverse=True)

    def build_covariances(self, autocovariances: FloatArray) -> FloatArray:
        """Return the augmented point's covariance for each row of autocovariances at `lags`."""
        return self.maps @ autocovariances[..., self._lag_indices] @ self.maps.T

    def augment_series(self, series: FloatArray) -> FloatArray:
        """Return the augmented points of a series of shape (n, d), one a row."""
        point_count = len(series) - self.span + 1
        points = np.zeros((len(self.maps), point_count, series.shape[1]))
        # Skipping zero coefficients confines a missing value to the coordinates that read it.
        for row, column in np.argwhere(self.maps):
            offset = self.offsets[column]
            points[row] += self.maps[row, column] * series[offset : offset + point_count]
        return points.swapaxes(0, 1).reshape(point_count, -1)


def augment(y: ArrayLike, lags: ArrayLike) -> FloatArray:
    """Return the augmented process (2.7), one point a row.

    Parameters
    ----------
    y : array of shape (n,) or (n, d)
        The observations, evenly spaced in time.
    lags : int, list of int, or matrix
        An integer q gives Y_k and the increments (2.9), Y_k+i − Y_k for i = 1, ..., q. A list
        gives Y_k and the increments at those lags. Each row of a matrix is a linear map of
        (Y_k, Y_k+1, ...), and follows Y_k in the result.

    Returns
    -------
    ndarray of shape (n − the longest lag, d × (1 + the number of maps))

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.augment([1, 4, 9, 16], lags=2)
    array([[ 1.,  3.,  8.],
           [ 4.,  5., 12.]])
    """
    lag_maps = LagMaps(lags)
    series = np.asarray(y, dtype=float)
    if series.ndim not in (1, 2) or len(series) < lag_maps.span:
        raise ValueError(
            f"These lags need a series of {lag_maps.span} or more rows; y has shape {series.shape}."
        )
    return lag_maps.augment_series(series.reshape(len(series), -1))


def augment_observations(
    problem: Problem[Model], lags: ArrayLike | None
) -> tuple[LagMaps, FloatArray]:
    """Return the lag maps and the augmented points with no missing value, if they can fix θ."""
    data = problem.data
    if not data.on_grid:
        raise ValueError("The paper's estimators need evenly spaced times. Use the likelihood.")
    if lags is None:
        lags = [lag for lag in DEFAULT_LAGS if MIN_OBSERVATIONS_PER_LAG * lag <= len(data.steps)]
    lag_maps = LagMaps(lags)
    validate_size(data.steps[-1] * len(lag_maps.maps), "The series is too long, or mostly gaps.")
    series = np.full((int(data.steps[-1]) + 1, problem.model.dimension), np.nan)
    series[data.steps.astype(int)] = data.values
    points = augment(problem.model.get_stationary_series(series), lags)
    points = points[~np.isnan(points).any(axis=1)]
    if len(points) <= points.shape[1]:
        raise ValueError(f"Only {len(points)} augmented points are complete. Use fewer lags.")
    _validate_lag_count(problem, lag_maps)
    if not points.std(axis=0).all() or (
        np.linalg.cond(np.atleast_2d(np.corrcoef(points.T))) > MAX_CONDITION_NUMBER
    ):
        raise ValueError("The augmented points are degenerate: their covariance is singular.")
    return lag_maps, points


def _validate_lag_count(problem: Problem[Model], lag_maps: LagMaps) -> None:
    """Require one autocovariance each for a free drift, σ, H and measurement noise."""
    roles = {name: problem.model.get_parameter(name).role for name in problem.free_names}
    names = [name for name, role in roles.items() if role != "mean"]
    min_count = len({roles[name] for name in names})
    if lag_maps.lags.size < min_count:
        raise ValueError(
            f"Too few lags: {', '.join(names)} cannot be identified with fewer than "
            f"{min_count - 1}. Raise lags, or fix parameters."
        )


def _build_matrix(lags: ArrayLike) -> FloatArray:
    """Return the matrix that takes (Y_k, ..., Y_k+q) to the augmented point, Y_k first."""
    values = np.asarray(lags)
    if values.dtype.kind not in "iuf" or values.ndim > 2 or not np.isfinite(values).all():
        raise ValueError(f"lags must be a number, a list of lags or a matrix, not {lags!r}.")
    if values.ndim == 2:
        return np.vstack([np.eye(1, values.shape[1]), values])

    is_count = values.ndim == 0
    min_value = 0 if is_count else 1
    if (values % 1).any() or (values < min_value).any() or np.unique(values).size < values.size:
        raise ValueError(f"lags must be distinct positive whole numbers, not {lags!r}.")
    max_lag = int(values.max(initial=0))
    lag_count = max_lag if is_count else values.size
    validate_size(float(lag_count + 1) * max_lag, "Use fewer or shorter lags.")
    offsets = np.arange(max_lag + 1) if is_count else np.append(0, values).astype(int)
    matrix = np.zeros((lag_count + 1, max_lag + 1))
    matrix[:, 0] = -1
    matrix[np.arange(lag_count + 1), offsets] = 1
    return matrix
