"""A box of parameters drawn against the fold of the paper's map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fsdelib.validation import validate_number

from .box import BoxSpecification, parse_box
from .image import compute_log_variance
from .steps import compute_jacobian

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Colour-blind readers can distinguish these three.
FOLD_COLOR = "#f3ddb0"
BOX_COLOR = "#0072b2"
WITNESS_COLOR = "#d55e00"
GRID_SIZE = 300


def plot_box(
    bounds: BoxSpecification, h: float, witness: Sequence[Mapping[str, float]] | None = None
) -> Figure:
    """Draw a box in the (ξ, H) plane, and shade where the Jacobian of the paper's map is negative.

    The map is (5.3) for three unknowns, (5.1) for two, and the variance alone for one. It is not
    one-to-one on a box that the fold crosses.

    Parameters
    ----------
    bounds : dict
        For each of ``xi``, ``sigma`` and ``hurst``, a pair if it is unknown and a number if it is
        known.
    h : float
        The time step.
    witness : pair of dict, optional
        Two points to mark, such as `Certificate.witness`. By default none is marked.

    Returns
    -------
    matplotlib.figure.Figure
        A figure that pyplot does not manage.

    Examples
    --------
    >>> from fsdelib.identifiability import plot_box
    >>> figure = plot_box({"xi": (0.5, 8), "sigma": (0.1, 2), "hurst": (0.1, 0.9)}, h=0.1)
    >>> figure.axes[0].get_title()
    'Unknown: xi, sigma, hurst; step h = 0.1'
    """
    from matplotlib.figure import Figure

    box = parse_box(bounds)
    h = validate_number("h", h, lower=0)
    xi = np.geomspace(box.xi[0] / 3, box.xi[1] * 6, GRID_SIZE)
    hurst = np.linspace(0.001, 0.999, GRID_SIZE)
    map_name = {3: "(5.3)", 2: "(5.1)"}.get(len(box.unknowns), "the variance")
    if len(box.unknowns) > 1:
        jacobian = compute_jacobian(box.unknowns, np.log(xi * h), np.log(xi), hurst[:, None])
    elif box.unknowns == ("hurst",):
        jacobian = -compute_log_variance(np.log(xi), hurst[:, None]).d_hurst
    else:
        jacobian = np.ones((GRID_SIZE, GRID_SIZE))

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    if np.any(jacobian < 0):
        axes.contourf(xi, hurst, jacobian, [-np.inf, 0], colors=FOLD_COLOR)
        axes.contour(xi, hurst, jacobian, [0], colors="black", linewidths=1)
        axes.fill([], [], color=FOLD_COLOR, ec="black", label=f"past the fold of {map_name}")
    corners = np.take(box.xi, [0, 1, 1, 0, 0]), np.take(box.hurst, [0, 0, 1, 1, 0])
    axes.plot(*corners, ".-", color=BOX_COLOR, linewidth=2, label="the box")
    if witness:
        points = np.array([[point["xi"], point["hurst"]] for point in witness])
        axes.plot(*points.T, "o:", color=WITNESS_COLOR, label="a colliding pair")
    axes.set(xscale="log", xlim=xi[[0, -1]], ylim=(0, 1), xlabel="ξ", ylabel="H")
    axes.set_title(f"Unknown: {', '.join(box.unknowns) or 'nothing'}; step h = {h:g}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
