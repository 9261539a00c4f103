"""The largest step below which the paper's maps are one-to-one on a box."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.typedefs import FloatArray

from .box import (
    PARAMETER_NAMES,
    BoxSpecification,
    Interval,
    ParameterBox,
    parse_box,
    validate_array,
)
from .image import compute_log_decorrelation, compute_log_variance
from .roots import find_sign_change

# Values of log u that bracket a first zero: 3% apart near u = 1, and out to where doubles
# underflow, since the first zero grows like exp(1 / (1 − 2H)) as H approaches ½.
LOG_U_GRID = np.sinh(np.linspace(-6.4, 7.1, 450))
REFINEMENT_GRID_SIZES = (33,) + (9,) * 10  # points a side; each grid spans two cells of the last
MIN_HURST_GAP = 1e-5  # for closer values of H, a difference of correlations is rounding error


def max_step(bounds: BoxSpecification) -> float:
    """Return the largest h₀ such that (5.1) or (5.3) is one-to-one on a box for every h < h₀.

    Three unknowns use two lags, and fewer use one. This is a numerical search, which `certify` can
    confirm at any one step. A box can be one-to-one again at some steps above h₀.

    Parameters
    ----------
    bounds : dict
        For each of ``xi``, ``sigma`` and ``hurst``, a pair if it is unknown and a number if it is
        known.

    Returns
    -------
    float
        The step h₀, or infinity if there is no limit.

    Examples
    --------
    >>> from fsdelib.identifiability import max_step
    >>> round(max_step({"xi": (0.5, 3), "sigma": (0.1, 2), "hurst": (0.1, 0.8)}), 4)
    0.1143
    >>> max_step({"xi": (0.5, 3), "sigma": (0.1, 2), "hurst": 0.7})
    inf
    """
    box = parse_box(bounds)
    if box.unknowns == ("hurst",):
        return _find_equal_variance_collision(box)
    if len(box.unknowns) < 2:  # the variance is monotone in ξ and in σ
        return np.inf

    def find_log_step(log_xi: FloatArray, hurst: FloatArray) -> FloatArray:
        return _find_first_zero(partial(compute_jacobian, box.unknowns), log_xi, hurst) - log_xi

    min_log_xi, max_log_xi = np.log(box.xi)
    if "sigma" in box.unknowns:  # only ξh matters, so the largest ξ reaches each zero first
        return _minimize_step(find_log_step, (max_log_xi, max_log_xi), box.hurst)
    fold_step = _minimize_step(find_log_step, (min_log_xi, max_log_xi), box.hurst)
    # A curve of equal variance can leave the box at the least ξ and return; its ends can collide.
    return min(fold_step, _find_equal_variance_collision(box))


def fold(hurst: ArrayLike) -> FloatArray:
    """Return u*(H), the smallest ξh at which the Jacobian of (5.3) vanishes.

    Parameters
    ----------
    hurst : array_like
        The Hurst index H, in (0, 1).

    Examples
    --------
    >>> from fsdelib.identifiability import fold
    >>> fold([0.5, 0.7, 0.9]).round(4)
    array([0.8204, 0.5169, 0.1515])
    """
    jacobian = partial(compute_jacobian, PARAMETER_NAMES)
    return np.exp(_find_first_zero(jacobian, 0.0, validate_array("hurst", hurst)))


def compute_jacobian(
    unknowns: tuple[str, ...], log_u: ArrayLike, log_xi: ArrayLike, hurst: ArrayLike
) -> FloatArray:
    """Return a multiple of the Jacobian of (5.1) or (5.3) that is positive at small steps."""
    first_lag = compute_log_decorrelation(log_u, hurst)
    if "sigma" not in unknowns:
        return compute_log_variance(log_xi, hurst).cross(first_lag)
    if "xi" not in unknowns:
        return -first_lag.d_hurst
    if "hurst" not in unknowns:
        return first_lag.d_xi
    return first_lag.cross(compute_log_decorrelation(np.add(log_u, np.log(2)), hurst))


def _find_equal_variance_collision(box: ParameterBox) -> float:
    """Return the first step at which two values of H, at the least ξ, share both moments."""
    variance = partial(compute_log_variance, np.log(box.xi[0]))
    min_hurst, max_hurst = box.hurst
    if not variance(min_hurst).d_hurst < 0 < variance(max_hurst).d_hurst:
        return np.inf
    turning_point = float(find_sign_change(lambda x: -variance(x).d_hurst, min_hurst, max_hurst))

    def match_variance(hurst: ArrayLike, end: float) -> FloatArray:
        level = variance(hurst).value
        return find_sign_change(lambda x, y: y - variance(x).value, turning_point, end, level)

    def compare_correlations(log_u: FloatArray, lower: FloatArray, upper: FloatArray) -> FloatArray:
        first = compute_log_decorrelation(log_u, lower)
        second = compute_log_decorrelation(log_u, upper)
        slope = first.d_hurst + second.d_hurst
        return np.where(upper - lower < MIN_HURST_GAP, -slope, first.value - second.value)

    def find_log_step(log_xi: FloatArray, hurst: FloatArray) -> FloatArray:
        partner = match_variance(hurst, max_hurst)
        return _find_first_zero(compare_correlations, hurst, partner) - log_xi

    log_xi = np.log(box.xi[0])
    min_paired_hurst = float(match_variance(max_hurst, min_hurst))
    return _minimize_step(find_log_step, (log_xi, log_xi), (min_paired_hurst, turning_point))


def _find_first_zero(function: Callable[..., FloatArray], *args: ArrayLike) -> FloatArray:
    """Return the first log u at which `function(log_u, *args)` turns negative, or infinity."""
    is_negative = function(LOG_U_GRID, *(np.expand_dims(arg, -1) for arg in args)) < 0
    index = is_negative.argmax(axis=-1)
    zero = find_sign_change(
        function, LOG_U_GRID[np.maximum(index - 1, 0)], LOG_U_GRID[index], *args
    )
    return np.where(is_negative.any(axis=-1), zero, np.inf)


def _minimize_step(
    find_log_step: Callable[[FloatArray, FloatArray], FloatArray], log_xi: Interval, hurst: Interval
) -> float:
    """Return the least step on a rectangle, by successively finer grids that include its edges.

    The step is discontinuous in H and often least on an edge, which rules out a local optimizer.
    """
    min_log_step = np.inf
    for grid_size in REFINEMENT_GRID_SIZES:
        log_xi_grid = np.unique(np.linspace(*log_xi, grid_size))
        hurst_grid = np.unique(np.linspace(*hurst, grid_size))
        log_steps = find_log_step(log_xi_grid[:, None], hurst_grid)
        min_log_step = min(min_log_step, log_steps.min())
        row, column = np.unravel_index(log_steps.argmin(), log_steps.shape)
        log_xi = tuple(log_xi_grid.take([row - 1, row + 1], mode="clip"))
        hurst = tuple(hurst_grid.take([column - 1, column + 1], mode="clip"))
    return float(np.exp(min_log_step))
