"""The paper's distances between two samples: d_CF,p and W_p."""

import math
import warnings
from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fsdelib.compilation import compile_kernel
from fsdelib.typedefs import FloatArray
from fsdelib.validation import validate_number

MAX_CF_PAIR_COUNT = 2 * 10**10  # a few minutes' work
MAX_TRANSPORT_PAIR_COUNT = 10**8  # the solver holds every pair in memory
MAX_SMOOTHNESS = 100  # of the Matérn kernel; beyond it the Bessel function overflows too widely
KERNEL_TABLE_SIZE = 2**14  # cubic interpolation is then accurate to about 1e-11
MIN_LOG_RADIUS = math.log(1e-20)  # below this the kernel is taken as 1
MAX_LOG_RADIUS = math.log(800)  # above this it is 0 in double precision
MAX_BINARY_EXPONENT = 500  # coordinates are scaled to this, so that their squares stay finite
MIN_RESOLVED_COST = 1e-5  # of a plan, relative to the largest cost; POT resolves about 1e-12
MAX_BISECTION_COUNT = 64  # exhausts double precision


def cf_distance(x: ArrayLike, y: ArrayLike, *, p: float) -> float:
    """Return the distance d_CF,p (2.1) between the empirical laws of two samples.

    The Fourier transform of the weight (2.2) on R^D is the Matérn kernel of smoothness p − D/2,
    so the integral is a sum over pairs of points, with no sampling of frequencies. The squared
    distance is accurate to about 1e-11. The time is proportional to the number of pairs.

    Parameters
    ----------
    x, y : array of shape (n,) or (n, D)
        The samples, one point a row. Their sizes may differ, up to 141,421 points each.
    p : float
        The exponent of the weight, greater than D/2.

    Returns
    -------
    float

    Examples
    --------
    For two points a distance r apart on the line, d_CF,1 is √(2 − 2 exp(−r)).

    >>> import fsdelib as fsde
    >>> round(fsde.cf_distance([0], [1], p=1), 6)
    1.124385
    """
    x, y = _validate_samples(x, y)
    _validate_pair_count(x, y, MAX_CF_PAIR_COUNT)
    smoothness = validate_cf_exponent(p, x.shape[1]) - x.shape[1] / 2
    validate_number("p − D/2", smoothness, 0, MAX_SMOOTHNESS)
    if np.array_equal(x, y):
        return 0.0
    table = _tabulate_matern_kernel(smoothness)
    within = _average_kernel(x, x, True, table) + _average_kernel(y, y, True, table)
    between = _average_kernel(x, y, False, table)
    return math.sqrt(max(0.0, within - 2 * between))


def wasserstein(x: ArrayLike, y: ArrayLike, *, p: float) -> float:
    """Return the Wasserstein distance W_p between the empirical laws of two samples.

    On the line the optimal coupling comes from sorting. In two or more dimensions it comes from
    the network simplex method of POT, which the extra ``fsdelib[wasserstein]`` installs.

    Parameters
    ----------
    x, y : array of shape (n,) or (n, D)
        The samples, one point a row. Their sizes may differ, up to 10,000 points each if D > 1.
    p : float
        The order, at least 1.

    Returns
    -------
    float

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.wasserstein([0, 1, 2], [3, 4, 5], p=2)
    3.0
    """
    validate_wasserstein_order(p)
    x, y = _validate_samples(x, y)
    exponent = MAX_BINARY_EXPONENT - math.frexp(max(np.abs(x).max(), np.abs(y).max()))[1]
    x = np.ldexp(x, exponent)
    y = np.ldexp(y, exponent)
    if x.shape[1] == 1:
        distance = _solve_monotone_transport(x[:, 0], y[:, 0], p)
    else:
        _validate_pair_count(x, y, MAX_TRANSPORT_PAIR_COUNT)
        distance = _solve_transport(x, y, p)
    return float(np.ldexp(distance, -exponent))


def validate_cf_exponent(p: float, dimension: int) -> float:
    """Return the exponent p of d_CF,p, if the weight (2.2) is integrable."""
    if validate_number("p", p) <= dimension / 2:
        raise ValueError(
            f"d_CF,p needs p > D/2, or its weight is not integrable; here p = {p:g} and "
            f"the points have D = {dimension} coordinates."
        )
    return float(p)


def validate_wasserstein_order(p: float) -> None:
    """Require an order p for which W_p is a distance."""
    if validate_number("p", p) < 1:
        raise ValueError(f"W_p is a distance only for p ≥ 1, not for p = {p:g}.")


def _validate_samples(x: ArrayLike, y: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return both samples as contiguous matrices with the same number of columns."""
    matrices = []
    for name, sample in (("x", x), ("y", y)):
        values = np.array(sample, dtype=float, order="C")
        if values.ndim not in (1, 2) or not values.size or not np.isfinite(values).all():
            raise ValueError(f"{name} must hold finite numbers, with one point a row.")
        matrices.append(values.reshape(len(values), -1))
    x, y = matrices
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"x and y have {x.shape[1]} and {y.shape[1]} columns.")
    return x, y


def _validate_pair_count(x: FloatArray, y: FloatArray, max_pair_count: int) -> None:
    max_size = math.isqrt(max_pair_count)
    if max(len(x), len(y)) > max_size:
        raise ValueError(
            f"x and y have {len(x):,} and {len(y):,} points, and may have {max_size:,} at most. "
            "Take a subsample."
        )


def _solve_monotone_transport(x: FloatArray, y: FloatArray, p: float) -> float:
    """Return W_p on the line, where the optimal coupling pairs equal quantiles."""
    edges = np.union1d(np.arange(len(x) + 1) * len(y), np.arange(len(y) + 1) * len(x))
    lengths = np.abs(np.sort(x)[edges[:-1] // len(y)] - np.sort(y)[edges[:-1] // len(x)])
    return _compute_power_mean(lengths, np.diff(edges), p)


def _solve_transport(x: FloatArray, y: FloatArray, p: float) -> float:
    """Return W_p by linear programming, however widely the costs |x − y|^p range.

    The solver cannot tell apart costs far below the largest, so lengths are truncated at a cap.
    Truncation only lowers costs, so a plan that uses no truncated pair is optimal for the true
    ones. Bisection finds a cap that is high enough for that, and low enough to resolve the plan.
    """
    from scipy.spatial.distance import cdist

    pot = _import_pot()
    lengths = cdist(x, y)
    if not lengths.any():
        return 0.0
    # Whole masses are exact, so rounding cannot leave a trace of mass on a costly pair.
    x_masses = np.full(len(x), float(len(y)))
    y_masses = np.full(len(y), float(len(x)))
    lower_cap = lengths.min(where=lengths > 0, initial=math.inf)
    cap = upper_cap = lengths.max()
    distance = math.inf
    for _ in range(MAX_BISECTION_COUNT):
        costs = (np.minimum(lengths, cap) / cap) ** p
        plan = pot.emd(x_masses, y_masses, costs, numItermax=2**62)
        support = plan.nonzero()
        plan_distance = _compute_power_mean(lengths[support], plan[support], p)
        distance = min(distance, plan_distance)
        if lengths[support].max() > cap:
            lower_cap = cap
        elif 0 < plan_distance < cap * MIN_RESOLVED_COST ** (1 / p):
            upper_cap = cap
        else:
            break
        if p * (math.log(upper_cap) - math.log(lower_cap)) < 1:
            break
        cap = math.sqrt(lower_cap) * math.sqrt(upper_cap)
    return distance


def _compute_power_mean(lengths: FloatArray, masses: FloatArray, p: float) -> float:
    """Return the p-th root of the weighted mean of lengths^p, with no overflow or underflow."""
    max_length = lengths.max()
    if max_length == 0:
        return 0.0
    return float(max_length * np.average((lengths / max_length) ** p, weights=masses) ** (1 / p))


@cache
def _import_pot() -> ModuleType:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # from its source
            import ot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "wasserstein needs the package POT for points in two or more dimensions. "
            "Install the extra fsdelib[wasserstein], or run: pip install pot"
        ) from error
    return ot


def _tabulate_matern_kernel(smoothness: float) -> FloatArray:
    """Return the Matérn correlation at radii that are evenly spaced in logarithm."""
    log_radii = np.linspace(MIN_LOG_RADIUS, MAX_LOG_RADIUS, KERNEL_TABLE_SIZE)
    radii = np.exp(log_radii)
    log_constant = (1 - smoothness) * math.log(2) - special.gammaln(smoothness)
    with np.errstate(over="ignore", invalid="ignore"):
        log_bessel = np.log(special.kve(smoothness, radii)) - radii
        table = np.exp(log_constant + smoothness * log_radii + log_bessel)
    taylor_series = 1 - radii**2 / (4 * max(smoothness, 2) - 4)  # where the Bessel term overflows
    return np.where(np.isfinite(table), table, taylor_series)


@compile_kernel()
def _average_kernel(x: FloatArray, y: FloatArray, is_symmetric: bool, table: FloatArray) -> float:
    """Return the kernel's mean over pairs of points; `is_symmetric` says that y is x."""
    entries_per_unit = (table.size - 1) / (MAX_LOG_RADIUS - MIN_LOG_RADIUS)
    total = 0.0
    for i in range(len(x)):
        row_sum = 0.5 if is_symmetric else 0.0  # half of the diagonal term
        for j in range(i if is_symmetric else len(y)):
            squared_radius = 0.0
            for k in range(x.shape[1]):
                squared_radius += (x[i, k] - y[j, k]) ** 2
            position = (math.log(squared_radius) / 2 - MIN_LOG_RADIUS) * entries_per_unit
            if position < 1:
                row_sum += 1
            elif position < table.size - 2:  # Lagrange's cubic through the four nearest entries
                index = int(position)
                t = position - index
                outer = table[index + 2] * (t + 1) - table[index - 1] * (t - 2)
                inner = table[index] * (t - 1) - table[index + 1] * t
                row_sum += t * (t - 1) * outer / 6 + (t + 1) * (t - 2) * inner / 2
        total += row_sum
    return total * (2 if is_symmetric else 1) / (len(x) * len(y))
