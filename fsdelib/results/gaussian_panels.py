"""The panels of a Gaussian fit. They compare the data, less the fitted mean, with the kernel."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from fsdelib.estimators.estimate import Estimate
from fsdelib.inference.profile_uncertainty import ProfileUncertainty
from fsdelib.likelihoods.gaussian import HURST, HURST_SCALE, NOISE, RATE
from fsdelib.likelihoods.innovations import compute_innovations
from fsdelib.likelihoods.regression import subtract_mean
from fsdelib.numerics.exponential_kernel import ExponentialKernel
from fsdelib.numerics.optimization import maximize_objective
from fsdelib.problem import ALTERNATIVE_LOGLIK_GAP
from fsdelib.results.axes import (
    MAX_DRAWN_POINTS,
    choose_lags,
    draw_comparison,
    format_log_axis,
    measure_variogram,
)
from fsdelib.typedefs import FloatArray, IntArray

CONTOUR_DROPS = (1.92, 10, 30, 100)  # below the maximum; the first gives the 95% intervals
BAND_COUNT = 25
VIEW_STD_ERRORS = 5
MAX_VIEW_HALF_WIDTH = 1.5  # in the likelihood's coordinates
MIN_PAIR_COUNT = 10  # for one point of a mean squared displacement


def compute_fitted_mean(estimate: Estimate) -> FloatArray:
    """Return the fitted mean of a series, with any transient; for `FBM`, centred on the data."""
    residuals = _compute_residuals(estimate)
    if not estimate.problem.model.mean_model.has_constant:
        residuals = residuals - residuals.mean()
    return (estimate.problem.data.values - residuals)[:, 0]


def draw_variogram(estimate: Estimate, ax: Axes) -> None:
    """Compare the measured variogram with the fitted one."""
    data = estimate.problem.data
    lags = choose_lags(len(data.steps) // 3)
    distances, measured = measure_variogram(data.steps, _compute_residuals(estimate), lags)
    draw_comparison(
        ax, distances * data.dt, measured, lags * data.dt, _compute_variogram(estimate, lags)
    )
    ax.set(xlabel="lag", ylabel="variogram")


def draw_spectrum(estimate: Estimate, ax: Axes) -> None:
    """Compare the increments' periodogram, averaged in bands, with the fitted density."""
    model, data = estimate.problem.model, estimate.problem.data
    # Increments leak far less than levels. Those over gaps are left out.
    starts, ends, values = model.build_increments(data.steps, _compute_residuals(estimate))
    is_one_step = np.abs(ends - starts - 1) < 0.5
    steps, values = ends[is_one_step], values[is_one_step, 0]
    if data.is_complete:
        power = np.abs(np.fft.rfft(values - values.mean())[1:]) ** 2 / values.size
        angles = 2 * np.pi * np.arange(1, power.size + 1) / values.size
    else:
        from scipy.signal import lombscargle

        steps, values = steps[-MAX_DRAWN_POINTS:], values[-MAX_DRAWN_POINTS:]
        angles = np.linspace(2 * np.pi / np.ptp(steps), np.pi, max(2, steps.size // 2))
        power = lombscargle(steps, values - values.mean(), angles)
    edges = np.unique(np.geomspace(1, power.size + 1, BAND_COUNT + 1).astype(int))[:-1] - 1
    band_sizes = np.diff(edges, append=power.size)
    centres = np.add.reduceat(angles, edges) / band_sizes
    fitted = 4 * np.sin(centres / 2) ** 2 * _build_kernel(estimate).compute_spectrum(centres)[0]
    frequencies = centres / (2 * np.pi * data.dt)
    draw_comparison(
        ax, frequencies, np.add.reduceat(power, edges) / band_sizes, frequencies, fitted
    )
    ax.set(xlabel="frequency", ylabel="spectrum of increments")


def draw_mean_squared_displacement(estimate: Estimate, ax: Axes) -> None:
    """Compare the tracks' mean squared displacement, less any velocity, with the fitted one."""
    data, residuals = estimate.problem.data, _compute_residuals(estimate)
    longest = int(data.steps.max())
    # On this axis the tracks are further apart than any lag.
    track_numbers = np.repeat(np.arange(len(data.offsets) - 1), np.diff(data.offsets))
    times = data.steps + track_numbers * 2 * (longest + 1)
    measured = {}
    for lag in choose_lags(longest):
        later = np.searchsorted(times, times + lag).clip(max=len(times) - 1)
        is_pair = times[later] == times + lag
        if is_pair.sum() >= min(MIN_PAIR_COUNT, len(times) // 2):
            squares = (residuals[later[is_pair]] - residuals[is_pair]) ** 2
            measured[lag] = squares.sum(1).mean()
    lags = np.array(list(measured))
    fitted = 2 * residuals.shape[1] * _compute_variogram(estimate, lags)
    draw_comparison(ax, lags * data.dt, np.array(list(measured.values())), lags * data.dt, fitted)
    ax.set(xlabel="lag", ylabel="mean squared displacement")


def draw_likelihood(profile: ProfileUncertainty, ax: Axes) -> None:
    """Draw the selected model's log-likelihood around its maxima, over ξ and H or H alone."""
    fit, errors = profile.selected, profile.compute_std_errors()
    likelihood, problem = fit.likelihood, fit.problem
    close = [maximum.params for maximum in fit.close_maxima]
    maxima = likelihood.locate_params([fit.reported.params, *close])
    point_errors = np.zeros(maxima.shape[1])
    point_errors[RATE] = errors.get("xi", 0) / fit.reported.params.get("xi", 1) / 2
    point_errors[HURST] = HURST_SCALE * errors["hurst"]
    margins = np.nan_to_num(VIEW_STD_ERRORS * point_errors, nan=1).clip(max=MAX_VIEW_HALF_WIDTH)
    lower = np.maximum(likelihood.lower, maxima.min(0) - margins)
    upper = np.minimum(likelihood.upper, maxima.max(0) + margins)
    interval = HURST_SCALE * np.array(profile.compute_selected_intervals(0.95)["hurst"])
    lower[HURST], upper[HURST] = min(lower[HURST], interval[0]), max(upper[HURST], interval[1])
    size = 41 if likelihood.regression.solver.is_condensed and "noise" not in errors else 15
    rates = np.linspace(lower[RATE], upper[RATE], size) if "xi" in errors else maxima[:1, RATE]
    hursts = np.linspace(lower[HURST], upper[HURST], size)
    points = np.stack(np.broadcast_arrays(rates, hursts[:, None], maxima[0, NOISE], 0), -1)
    noise_upper = np.where(np.arange(len(lower)) == NOISE, likelihood.upper, likelihood.lower)
    search = maximize_objective(
        likelihood.compute_loglik,
        points.reshape(-1, len(lower)),
        likelihood.lower,
        noise_upper,
        6,
        0.05,
    )
    drops = fit.reported.loglik - search.values
    if "xi" not in errors:
        ax.plot(hursts / HURST_SCALE, -drops)
        ax.set(xlabel="hurst", ylabel="log-likelihood, less its maximum")
        return
    grid = np.exp(2 * rates) / problem.data.dt, hursts / HURST_SCALE, drops.reshape(size, -1)
    ax.set(xscale="log", xlabel="xi", ylabel="hurst", title="fall in log-likelihood")
    colors = plt.get_cmap("Blues")(np.linspace(0.7, 0.1, len(CONTOUR_DROPS)))
    ax.contourf(*grid, (-ALTERNATIVE_LOGLIK_GAP, *CONTOUR_DROPS), colors=colors)
    ax.clabel(ax.contour(*grid, CONTOUR_DROPS, colors="k", linewidths=0.4), fmt="%g", fontsize=7)
    ax.plot(
        [p["xi"] for p in close],
        [p["hurst"] for p in close],
        "x",
        color=to_rgba("C1"),
        clip_on=False,
    )
    format_log_axis(ax.xaxis)


def _compute_residuals(estimate: Estimate) -> FloatArray:
    """Return the observations less their mean and the transient of a free start."""
    problem, params = estimate.problem, estimate.optimum.params
    residuals = subtract_mean(problem, params)
    if not problem.model.mean_model.has_free_start:
        return residuals
    transient = np.exp(-params["xi"] * problem.data.dt * problem.data.steps)
    return residuals - compute_innovations(problem, params).start_offset * transient[:, None]


def _build_kernel(estimate: Estimate) -> ExponentialKernel:
    """Return the fitted kernel, in the data's units."""
    model, data = estimate.problem.model, estimate.problem.data
    shapes, scales = model.compute_shapes([estimate.optimum.params], data.dt)
    kernel = model.build_kernel(shapes, (1, data.steps.max() + 2))
    return ExponentialKernel(kernel.rates, kernel.weights * scales[0] ** 2)


def _compute_variogram(estimate: Estimate, lags: IntArray) -> FloatArray:
    return estimate.problem.model.compute_variogram(_build_kernel(estimate), lags.astype(float))[0]
