"""The panels of a fit with a general drift, whose law is known only by simulation."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from fsdelib.estimators.estimate import Estimate
from fsdelib.models.simulation import simulate
from fsdelib.results.axes import choose_lags, compute_offsets, draw_comparison, measure_variogram
from fsdelib.typedefs import FloatArray

SIMULATED_LENGTH = 2**17
MAX_SIMULATED_LAG = 999
CURVE_POINT_COUNT = 200
BIN_COUNT = 30


def simulate_fitted_path(estimate: Estimate) -> FloatArray:
    """Return a long path of the fitted model, or NaN if it explodes."""
    model, data, params = estimate.problem.model, estimate.problem.data, estimate.optimum.params
    try:
        path = simulate(model, params, SIMULATED_LENGTH, dt=data.dt, y0=data.values[0], seed=0)
    except ValueError:
        path = np.full(SIMULATED_LENGTH * model.dimension, np.nan)
    return path.reshape(SIMULATED_LENGTH, -1)


def draw_variogram(estimate: Estimate, path: FloatArray, ax: Axes) -> None:
    """Compare the variogram of the data with that of a simulated `path`."""
    data = estimate.problem.data
    lags = choose_lags(min(len(data.steps) // 3, MAX_SIMULATED_LAG))
    distances, measured = measure_variogram(data.steps, data.values, lags)
    _, fitted = measure_variogram(np.arange(float(len(path))), path, lags)
    draw_comparison(ax, distances * data.dt, measured, lags * data.dt, fitted)
    ax.set(xlabel="lag", ylabel="variogram")


def draw_drift(estimate: Estimate, ax: Axes) -> None:
    """Draw each component along its own coordinate, the others at their means, with a 95% band."""
    problem, values = estimate.problem, estimate.problem.data.values
    drift = problem.model.drift
    xi, _ = problem.model.get_coefficients(estimate.optimum.params)
    is_free = np.isin(drift.names, problem.free_names)
    free = slice(is_free.sum())  # the drift's parameters come first in the covariance
    offsets, suffix = compute_offsets(values)
    for i, state in enumerate(drift.states):
        points = np.tile(values.mean(0), (CURVE_POINT_COUNT, 1))
        points[:, i] = np.linspace(values[:, i].min(), values[:, i].max(), CURVE_POINT_COUNT)
        curve, _, gradients = (part[:, i] for part in drift.evaluate(points, xi))
        x = points[:, i] - offsets[i]
        ax.plot(x, curve, label=str(state) if values.shape[1] > 1 else None)
        if estimate.covariance is not None:
            gradients = gradients[:, is_free]
            variances = np.vecdot(gradients @ estimate.covariance[free, free], gradients)
            margin = ndtri(0.975) * np.sqrt(variances.clip(0))
            ax.fill_between(x, curve - margin, curve + margin, alpha=0.25)
    ax.set(xlabel="y" + suffix, ylabel="fitted drift")


def draw_density(estimate: Estimate, path: FloatArray, ax: Axes) -> None:
    """Compare the histogram of the data with that of a simulated `path`."""
    values = estimate.problem.data.values
    offsets, suffix = compute_offsets(values)
    columns = zip((values - offsets).T, (path - offsets).T, strict=True)
    for i, (observed, simulated) in enumerate(columns):
        _, edges, _ = ax.hist(
            observed, BIN_COUNT, density=True, alpha=0.4, label=None if i else "data"
        )
        heights = np.histogram(simulated, edges)[0] / (simulated.size * np.diff(edges))
        centres = (edges[1:] + edges[:-1]) / 2
        ax.plot(centres, heights, "k", linewidth=1, label=None if i else "fitted")
    ax.set(xlabel="y" + suffix, ylabel="stationary density")
