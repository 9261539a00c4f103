"""Drawing routines that several panels share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import NDArray

from fsdelib.typedefs import FloatArray, IntArray

MAX_DRAWN_POINTS = 4000
LAG_COUNT = 24
MAX_PAIR_COUNT = 10**5  # for one lag of a variogram


def compute_offsets(values: FloatArray) -> tuple[FloatArray, str]:
    """Return what to subtract from each column so that all fit one axis, and a label's suffix."""
    means = values.mean(0)
    if np.ptp(means) > np.ptp(values, axis=0).min():
        return means, ", less the mean"
    return np.zeros_like(means), ""


def choose_lags(max_lag: int) -> IntArray:
    """Return whole lags up to `max_lag`, evenly spaced on a logarithmic axis."""
    return np.unique(np.geomspace(1, max(max_lag, 1), LAG_COUNT).round().astype(int))


def measure_variogram(
    steps: FloatArray, values: FloatArray, lags: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return, for pairs of rows `lags` apart, their median distance and half their mean square."""
    distances, half_squares = [], []
    for lag in lags:
        first = np.arange(0, len(steps) - lag, max(1, len(steps) // MAX_PAIR_COUNT))
        distances.append(np.median(steps[first + lag] - steps[first]))
        half_squares.append(np.mean((values[first + lag] - values[first]) ** 2, 0) / 2)
    return np.array(distances), np.array(half_squares)


def draw_comparison(
    ax: Axes,
    x: FloatArray,
    measured: FloatArray,
    fitted_x: NDArray[np.floating],
    fitted: FloatArray,
) -> None:
    """Draw measured points and fitted curves, a column for each coordinate, on log axes."""
    columns = zip(measured.reshape(len(x), -1).T, fitted.reshape(len(fitted_x), -1).T, strict=True)
    for i, (points, curve) in enumerate(columns):
        ax.loglog(x, points, "o", color=to_rgba(f"C{i}"), markersize=3, label=None if i else "data")
        ax.loglog(fitted_x, curve, color="k", linewidth=1, label=None if i else "fitted")
    format_log_axis(ax.xaxis)
    format_log_axis(ax.yaxis)


def format_log_axis(axis: Axis) -> None:
    """Label a logarithmic axis in plain numbers, more finely where it spans few decades."""
    lower, upper = axis.get_view_interval()
    if upper < 4 * lower:
        axis.set_major_locator(MaxNLocator(4))
    elif upper < 200 * lower:
        axis.set_major_locator(LogLocator(subs=(1, 3) if upper > 20 * lower else (1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
