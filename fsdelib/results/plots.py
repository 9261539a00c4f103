"""The figure of a fit: which panels it has, and those that every model shares."""

from collections.abc import Callable
from functools import partial, singledispatch

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from fsdelib.data.tracks import Tracks
from fsdelib.estimators.estimate import Estimate
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.results import gaussian_panels, sde_panels
from fsdelib.results.axes import MAX_DRAWN_POINTS, compute_offsets
from fsdelib.typedefs import FloatArray

type Panel = Callable[[Axes], None]

FIGURE_WIDTH = 7.0  # inches
ROW_HEIGHT = 2.3
FONT_SIZES = {"font.size": 9, "legend.fontsize": 8, "xtick.labelsize": 8, "ytick.labelsize": 8}
MAX_DRAWN_TRACKS = 30


def plot_fit(estimate: Estimate) -> Figure:
    """Draw a wide first panel, and below it each panel that the model and the method supply."""
    is_tracks = isinstance(estimate.problem.data, Tracks)
    first, *others = _list_track_panels(estimate) if is_tracks else _list_series_panels(estimate)
    row_count = 1 + (len(others) + 1) // 2
    with plt.style.context(["fsdelib.book", FONT_SIZES]):
        figure = plt.figure(figsize=(FIGURE_WIDTH, ROW_HEIGHT * row_count))
        grid = figure.add_gridspec(row_count, 2)
        cells = [grid[0, :], *(grid[1 + i // 2, i % 2] for i in range(len(others)))]
        for cell, panel in zip(cells, [first, *others], strict=True):
            ax = figure.add_subplot(cell)
            panel(ax)
            if ax.get_legend_handles_labels()[0]:
                ax.legend(loc="best", handlelength=1.2)
    return figure


def _list_series_panels(estimate: Estimate) -> list[Panel]:
    panels: list[Panel] = [partial(_draw_series, estimate)]
    panels += _list_model_panels(estimate.problem.model, estimate)
    if estimate.residuals is not None:
        panels.append(partial(_draw_residuals, estimate.residuals))
    if estimate.profile is not None and "hurst" in estimate.problem.free_names:
        panels.append(partial(gaussian_panels.draw_likelihood, estimate.profile))
    return panels


def _list_track_panels(estimate: Estimate) -> list[Panel]:
    assert estimate.residuals is not None
    return [
        partial(gaussian_panels.draw_mean_squared_displacement, estimate),
        partial(_draw_tracks, estimate.problem.data),
        partial(_draw_residuals, estimate.residuals.reshape(-1, 1)),
    ]


@singledispatch
def _list_model_panels(model: Model, estimate: Estimate) -> list[Panel]:
    path = sde_panels.simulate_fitted_path(estimate)
    return [
        partial(sde_panels.draw_drift, estimate),
        partial(sde_panels.draw_density, estimate, path),
        partial(sde_panels.draw_variogram, estimate, path),
    ]


@_list_model_panels.register
def _list_gaussian_panels(model: GaussianModel, estimate: Estimate) -> list[Panel]:
    return [
        partial(gaussian_panels.draw_variogram, estimate),
        partial(gaussian_panels.draw_spectrum, estimate),
    ]


def _draw_series(estimate: Estimate, ax: Axes) -> None:
    """Draw each column's envelope, with gaps left open, and any fitted trend or cycle."""
    data = estimate.problem.data
    index = data.index.to_timestamp() if hasattr(data.index, "to_timestamp") else data.index
    index = index.total_seconds() if hasattr(index, "total_seconds") else index
    edges = np.arange(0, len(index), max(1, len(index) // MAX_DRAWN_POINTS))
    offsets, suffix = compute_offsets(data.values)
    for column in (data.values - offsets).T:
        minima, maxima = np.minimum.reduceat(column, edges), np.maximum.reduceat(column, edges)
        maxima[:-1][np.diff(data.steps[edges]) > 3 * edges[1] + 1] = np.nan
        ax.plot(index[edges].repeat(2), np.ravel([minima, maxima], "F"), linewidth=0.7)
    if estimate.profile is not None and estimate.problem.model.mean_model.descriptions:
        mean = gaussian_panels.compute_fitted_mean(estimate)
        ax.plot(index[edges], mean[edges], "k", linewidth=1, label="fitted mean")
    ax.set_ylabel(", ".join(data.names) + suffix, parse_math=False)
    ax.set_xlabel("date" if index.dtype.kind == "M" else "time")


def _draw_tracks(data: Tracks, ax: Axes) -> None:
    """Draw the first coordinate of some tracks, each from its own start."""
    track_count = len(data.offsets) - 1
    for track in range(0, track_count, -(-track_count // MAX_DRAWN_TRACKS)):
        rows = slice(*data.offsets[track : track + 2])
        values = data.values[rows, 0]
        ax.plot(data.steps[rows] * data.dt, values - values[0], "C0", linewidth=0.6, alpha=0.7)
    ax.set_xlabel("time in the track")
    ax.set_ylabel(f"displacement in {data.names[0]}", parse_math=False)


def _draw_residuals(residuals: FloatArray, ax: Axes) -> None:
    """Draw an even sample of the residuals, and the largest; 95% should lie in the band."""
    stride = max(1, len(residuals) // MAX_DRAWN_POINTS)
    rows = np.union1d(np.arange(0, len(residuals), stride), np.abs(residuals).argmax(0))
    ax.plot(rows, residuals[rows], ".", markersize=2, alpha=0.6)
    for quantile in ndtri([0.025, 0.975]):
        ax.axhline(quantile, color="k", linestyle="--", linewidth=0.8)
    ax.set(xlabel="observation", ylabel="whitened residual")
