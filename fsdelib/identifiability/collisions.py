"""The other solutions of (5.3), found along a level curve of ρ(ξh; H)."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_number

from .box import PARAMETER_NAMES, Interval, parse_box
from .image import compute_log_decorrelation, compute_log_variance
from .roots import find_sign_change
from .steps import compute_jacobian

type Curve = Callable[[ArrayLike], tuple[FloatArray, FloatArray]]  # from t to (log u, H)

MAX_LOG_U = 300.0  # keeps ξ, σ and their squares within double precision
MAX_LOGIT = 20.0  # H within 2e-9 of 0 or 1, where 1 − ρ still has seven digits
MINIMUM_BRACKET = (-1.0, 5.0)  # of the log u at which ρ is least, for H < ½
MIN_OFFSET = 1e-7  # from a point to its twin, as a fraction of the way to an end of the curve
# Dense at the start, to resolve a twin just across the fold.
OFFSETS = np.append(np.geomspace(MIN_OFFSET, 1e-2, 30, endpoint=False), np.linspace(1e-2, 1, 200))


def twins(params: Mapping[str, float], h: float) -> list[Params]:
    """Return the other parameter sets with the same variance and covariances at lags h and 2h.

    Parameters
    ----------
    params : dict or Series
        The values of ``xi``, ``sigma`` and ``hurst``.
    h : float
        The time step.

    Returns
    -------
    list of dict
        The twins, sorted by ξ. The list is empty for a point on the fold, which is its own twin,
        and if the twin is beyond double precision: H within 2e-9 of 0 or 1, or ξh outside e^(±300).

    Examples
    --------
    >>> from fsdelib.identifiability import twins
    >>> (twin,) = twins({"xi": 2, "sigma": 0.5, "hurst": 0.7}, h=0.1)
    >>> {name: round(value, 4) for name, value in twin.items()}
    {'xi': 5.4197, 'sigma': 1.1926, 'hurst': 0.8806}
    """
    box = parse_box(params)
    h = validate_number("h", h, lower=0)
    if box.unknowns:
        raise ValueError(f"twins needs one value of {box.unknowns[0]}, not a range.")
    hurst = box.hurst[0]
    log_u = np.log(box.xi[0] * h)
    curve, start, ends = _parametrize_level_curve(log_u, hurst)
    target = _compute_second_lag(log_u, hurst)

    def compute_mismatch(position: FloatArray) -> FloatArray:
        return _compute_second_lag(*curve(position)) - target

    positions = start + np.outer(np.subtract(ends, start), OFFSETS)
    signs = np.sign(compute_mismatch(positions))
    is_bracket = signs[:, :-1] * signs[:, 1:] < 0
    roots = find_sign_change(
        compute_mismatch, positions[:, :-1][is_bracket], positions[:, 1:][is_bracket]
    )
    results = []
    for twin_log_u, twin_hurst in sorted(zip(*curve(roots), strict=True)):
        log_variance = compute_log_variance(np.log(box.xi[0]), hurst).value
        twin_log_variance = compute_log_variance(twin_log_u - np.log(h), twin_hurst).value
        sigma = box.sigma[0] * np.exp((log_variance - twin_log_variance) / 2)
        values = np.exp(twin_log_u) / h, sigma, twin_hurst
        results.append(dict(zip(PARAMETER_NAMES, map(float, values), strict=True)))
    return results


def tabulate_twins(log_u: FloatArray, hurst: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return (log u, H) of one twin of each point with ρ(u; H) > 0, and NaN where none is found."""
    level = compute_log_decorrelation(log_u, hurst).value
    target = _compute_second_lag(log_u, hurst)

    def compute_mismatch(position: FloatArray, level: FloatArray, target: FloatArray) -> FloatArray:
        log_u = _solve_log_u(level, expit(position))
        # Where u is out of range, the second correlation has its limit, the first correlation.
        return np.nan_to_num(target - _compute_second_lag(log_u, expit(position)), nan=1.0)

    # A twin lies across the fold: at a larger H if the Jacobian is positive.
    end = np.copysign(MAX_LOGIT, compute_jacobian(PARAMETER_NAMES, log_u, 0.0, hurst))
    start = logit(hurst) + MIN_OFFSET * end
    position = find_sign_change(compute_mismatch, start, end, level, target)
    twin_log_u = _solve_log_u(level, expit(position))
    is_solved = np.isclose(_compute_second_lag(twin_log_u, expit(position)), target, 1e-9, 0)
    is_solved &= level < 0
    return np.where(is_solved, twin_log_u, np.nan), np.where(is_solved, expit(position), np.nan)


def _compute_second_lag(log_u: ArrayLike, hurst: ArrayLike) -> FloatArray:
    """Return log(1 − ρ(2u; H)), or NaN where log u is at the limit of its range."""
    value = compute_log_decorrelation(np.add(log_u, np.log(2)), hurst).value
    return np.where(np.abs(log_u) < MAX_LOG_U - 1, value, np.nan)


def _solve_log_u(
    level: ArrayLike, hurst: ArrayLike, start: ArrayLike = -MAX_LOG_U, end: ArrayLike = MAX_LOG_U
) -> FloatArray:
    """Return the log u between `start` and `end` at which log(1 − ρ) rises to `level`."""

    def compute_deficit(log_u: FloatArray, level: FloatArray, hurst: FloatArray) -> FloatArray:
        return level - compute_log_decorrelation(log_u, hurst).value

    return find_sign_change(compute_deficit, start, end, level, hurst)


def _locate_minimum(hurst: ArrayLike) -> FloatArray:
    """Return the log u at which ρ is least, for H < ½."""
    return find_sign_change(
        lambda log_u, hurst: compute_log_decorrelation(log_u, hurst).d_xi, *MINIMUM_BRACKET, hurst
    )


def _parametrize_level_curve(log_u: float, hurst: float) -> tuple[Curve, float, Interval]:
    """Return the level curve of ρ through a point, the point's position on it, and its ends."""
    level, slope, _ = compute_log_decorrelation(log_u, hurst)

    def trace_graph(position: ArrayLike) -> tuple[FloatArray, FloatArray]:
        return _solve_log_u(level, expit(position)), expit(position)

    if level <= 0:  # each H takes a value ρ ≥ 0 once
        return trace_graph, logit(hurst), (-MAX_LOGIT, MAX_LOGIT)

    # A negative value is taken on both sides of the minimum of ρ, for an interval of H below ½.
    min_hurst, max_hurst = find_sign_change(
        lambda x: compute_log_decorrelation(_locate_minimum(x), x).value - level, hurst, [0, 0.5]
    )

    def trace_loop(angle: ArrayLike) -> tuple[FloatArray, FloatArray]:
        hursts = min_hurst + (max_hurst - min_hurst) * (1 + np.cos(angle)) / 2
        side = np.copysign(MAX_LOG_U, -np.sin(angle))
        return _solve_log_u(level, hursts, side, _locate_minimum(hursts)), hursts

    cosine = 2 * (hurst - min_hurst) / (max_hurst - min_hurst) - 1
    start = np.copysign(np.arccos(np.clip(cosine, -1, 1)), slope)
    return trace_loop, start, (start - np.pi, start + np.pi)
