"""Rigorous bounds in Arb ball arithmetic: the moments as Taylor series, and signs on a region."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from flint import arb, arb_mat, arb_series, ctx

from .box import Interval
from .image import Jet
from .series import (
    JET_DEGREE,
    JET_MONOMIALS,
    MONOMIALS,
    ORDER,
    SERIES_LENGTH,
    Coefficients,
    build_series,
    differentiate_series,
    enclose_on_cell,
    read_coefficients,
    read_terms,
)

type Region = tuple[Interval, Interval]  # of log ξ and of H

MAX_U = 300  # the series needs about 2u terms; for larger u the enclosure is the whole real line
EXTRA_BITS_PER_U = 3  # terms as large as e^u can cancel down to e^(−u)
LOG_CAUCHY_START = math.log(2.5)  # for larger u, Cauchy's estimate is tighter than the ball sum
CAUCHY_LOG_U_RADIUS = 1.375  # must be below π/2
CAUCHY_HURST_FRACTION = 0.75  # of the distance from H to 0 or 1; must be below 1

_CONTEXT_LOCK = threading.RLock()


@contextmanager
def working_precision(largest_u: float, bits: int = 53) -> Iterator[None]:
    """Set Arb's precision and series length, and restore them on exit.

    These settings are global to the process, so other threads wait to enter this context.

    Parameters
    ----------
    largest_u : float
        The largest ξt at which the correlation is to be enclosed.
    bits : int, default 53
        The precision that must remain after cancellation.

    Examples
    --------
    >>> import flint
    >>> from fsdelib.identifiability import enclosures
    >>> with enclosures.working_precision(2):
    ...     flint.ctx.prec
    59
    """
    with _CONTEXT_LOCK:
        saved_precision = ctx.prec
        saved_length = ctx.cap
        ctx.prec = bits + int(EXTRA_BITS_PER_U * min(largest_u, MAX_U))
        ctx.cap = SERIES_LENGTH
        try:
            yield
        finally:
            ctx.prec = saved_precision
            ctx.cap = saved_length


def log_range(low: float, high: float) -> Interval:
    """Return floats that enclose the logarithms of an interval.

    Parameters
    ----------
    low, high : float
        The positive ends of the interval.

    Examples
    --------
    >>> from fsdelib.identifiability import enclosures
    >>> lower, upper = enclosures.log_range(1, 1)
    >>> lower < 0 < upper
    True
    """
    lower = float(arb(low).log().lower())
    upper = float(arb(high).log().upper())
    return math.nextafter(lower, -math.inf), math.nextafter(upper, math.inf)


def image(log_xi: arb, hurst: arb, h: float, lags: Sequence[int]) -> list[Jet]:
    """Enclose the Taylor series of the log moments about every point of two balls.

    Call it inside `working_precision`.

    Parameters
    ----------
    log_xi, hurst : flint.arb
        Balls of log ξ and of H.
    h : float
        The step.
    lags : sequence of int
        The lags, as multiples of `h`.

    Returns
    -------
    list of Jet
        The log variance at σ = 1, then log(1 − ρ) at each lag, as series in (log ξ, H).

    Examples
    --------
    At H = 1/2 and ξ = h = 1, 1 − ρ is 1 − 1/e.

    >>> from flint import arb
    >>> from fsdelib.identifiability import enclosures
    >>> with enclosures.working_precision(1):
    ...     _, first_lag = enclosures.image(arb(0), arb(0.5), h=1, lags=[1])
    ...     print(first_lag.value[0].exp().str(4, radius=False))
    0.6321
    """
    log_gamma = _enclose_log_gamma(hurst)
    log_moments = [-_enclose_log_power(log_xi, hurst, log_gamma) - arb(2).log()]
    for lag in lags:
        log_u = log_xi + (arb(h) * lag).log()
        if log_xi.is_exact() and hurst.is_exact():
            log_power = _enclose_log_power(log_u, hurst, log_gamma)
            log_moments.append(log_power + _sum_cofactor(log_u, hurst, log_power).log())
        else:
            log_moments.append(_enclose_log_decorrelation(log_u, hurst, log_gamma))
    return [differentiate_series(series) for series in log_moments]


def prove_positive(
    function: Callable[[arb, arb], arb_series],
    region: Region,
    budget: Iterable[object] | None = None,
) -> int | None:
    """Prove that a function is positive on a rectangle. Call it inside `working_precision`.

    On each cell, Taylor's theorem bounds the function by its coefficients at the center, with those
    of the highest degree enclosed over the whole cell. If that bound is not positive, the
    cell is halved.

    Parameters
    ----------
    function : callable
        Maps balls of log ξ and H to a series, computed from the result of `image`.
    region : pair of pairs of float
        The intervals of log ξ and of H.
    budget : iterable, optional
        Each cell that is examined consumes one item, so ``range(100)`` allows 100 cells. By default
        there is no limit.

    Returns
    -------
    int or None
        The number of cells in the proof. None if the value at a center is not positive, a cell is
        too small to halve, or the budget is exhausted.

    Raises
    ------
    RuntimeError
        If a series was truncated because other code changed ``flint.ctx.cap``.

    Examples
    --------
    The correlation increases with H for 0.1 ≤ u ≤ 0.5 and 0.2 ≤ H ≤ 0.8:

    >>> from fsdelib.identifiability import enclosures
    >>> def enclose_slope(log_u, hurst):
    ...     return -enclosures.image(log_u, hurst, h=1, lags=[1])[1].d_hurst
    >>> region = enclosures.log_range(0.1, 0.5), (0.2, 0.8)
    >>> with enclosures.working_precision(0.5):
    ...     enclosures.prove_positive(enclose_slope, region) is not None
    True
    """
    pending_cells = deque([region])  # breadth first, which reaches a negative value early
    proved_count = 0
    for _ in itertools.count() if budget is None else budget:
        cell = pending_cells.popleft()
        x, dx = _enclose_interval(*cell[0])
        y, dy = _enclose_interval(*cell[1])
        coefficients = read_coefficients(function(arb(x), arb(y)), JET_DEGREE)
        center_value = coefficients[0, 0]
        if not center_value > 0:
            return None
        term_bounds = _bound_terms(coefficients, dx, dy)
        is_proved = False
        if center_value > sum(term_bounds.values()):  # otherwise the remainder cannot help
            on_cell = read_coefficients(function(arb(x, dx), arb(y, dy)), JET_DEGREE)
            remainder = {key: on_cell[key] for key in JET_MONOMIALS if sum(key) == JET_DEGREE}
            if all(coefficient.is_finite() for coefficient in remainder.values()):
                term_bounds |= _bound_terms(remainder, dx, dy)
                is_proved = center_value > sum(term_bounds.values())
        if is_proved:
            proved_count += 1
        elif halves := _halve_cell(cell, term_bounds):
            pending_cells.extend(halves)
        else:
            return None
        if not pending_cells:
            return proved_count
    return None


def _enclose_interval(lower: float, upper: float) -> tuple[float, arb]:
    """Return a center and a radius that cover an interval."""
    center = (lower + upper) / 2
    return center, (arb(upper) - center).max(center - arb(lower)).upper()


def _bound_terms(coefficients: Coefficients, dx: arb, dy: arb) -> Coefficients:
    """Bound the magnitude of each non-constant term within (dx, dy) of the center."""
    return {
        (i, j): coefficient.abs_upper() * dx**i * dy**j
        for (i, j), coefficient in coefficients.items()
        if i + j > 0
    }


def _halve_cell(cell: Region, term_bounds: Coefficients) -> list[Region]:
    """Halve a cell along the axis that contributes more to `term_bounds`, if floats allow it."""
    (left, right), (bottom, top) = cell
    x = (left + right) / 2
    y = (bottom + top) / 2
    x_share = sum(i * float(bound) for (i, _), bound in term_bounds.items())
    y_share = sum(j * float(bound) for (_, j), bound in term_bounds.items())
    if left < x < right and (x_share, right - left) > (y_share, top - bottom):
        return [((left, x), (bottom, top)), ((x, right), (bottom, top))]
    if bottom < y < top:
        return [((left, right), (bottom, y)), ((left, right), (y, top))]
    return []


def _enclose_log_decorrelation(log_u: arb, hurst: arb, log_gamma: arb_series) -> arb_series:
    """Enclose the series of log(1 − ρ) about every point of a cell."""
    x = log_u.mid()
    y = hurst.mid()
    center_log_power = _enclose_log_power(x, y, _enclose_log_gamma(y))
    center_cofactor = _sum_cofactor(x, y, center_log_power)
    if x > LOG_CAUCHY_START:
        center = center_log_power.exp() * center_cofactor
        return enclose_on_cell(center, _bound_by_cauchy(hurst), log_u - x, hurst - y).log()
    log_power = _enclose_log_power(log_u, hurst, log_gamma)
    bounds = read_coefficients(_sum_cofactor(log_u, hurst, log_power))
    return log_power + enclose_on_cell(center_cofactor, bounds, log_u - x, hurst - y).log()


def _bound_by_cauchy(hurst: arb) -> Coefficients:
    """Enclose the Taylor coefficients of ρ in (log u, H) about any real u > 0 and H in `hurst`.

    Write the cosine in (5.1) as two exponentials, and rotate their paths by ±φ, with φ < π/2. For
    |Im log u| ≤ φ both have modulus at most 1, and |1 + x²| ≥ (1 + |x|²) cos φ. For 0 < Re H < 1,

        |ρ| ≤ |sin πH| cosh(2φ Im H) / (sin(π Re H) cos φ).

    Unlike a ball sum of the power series, this bound does not grow like e^u.
    """
    distance = hurst.lower().min(1 - hurst.upper()).lower()
    if not distance > 0:
        return dict.fromkeys(MONOMIALS, arb("nan"))
    angle = arb(CAUCHY_LOG_U_RADIUS)
    radius = CAUCHY_HURST_FRACTION * distance
    # |sin πH|² = sin²(π Re H) + sinh²(π Im H)
    sine_ratio = (1 + ((arb.pi() * radius).sinh() / (distance - radius).sin_pi()) ** 2).sqrt()
    modulus = sine_ratio * (2 * angle * radius).cosh() / angle.cos()
    return {(i, j): arb(0, (modulus / angle**i / radius**j).upper()) for i, j in MONOMIALS}


def _sum_cofactor(log_u: arb, hurst: arb, log_power: arb_series) -> arb_series:
    """Enclose the series of 1 − ρ divided by its leading term, exp(`log_power`).

    With a = 2H and k even, 1 − ρ = Σ u^(k+a) / Γ(k+a+1) − u^(k+2) / (k+2)!. After the division,
    each term of the first sum is a function of u times a function of H: a matrix product.
    """
    if not (log_u < math.log(MAX_U) and hurst > -0.5):
        return build_series(dict.fromkeys(MONOMIALS, arb("nan")))
    u_squared = arb_series([2 * log_u, 2], prec=ORDER).exp()
    exponent = arb_series([2 * hurst, 2], prec=ORDER)
    u_power = arb_series([1], prec=ORDER)  # u^k
    gamma_ratio = arb_series([1], prec=ORDER)  # Γ(a+1) / Γ(k+a+1)
    cosh_sum = arb_series([], prec=ORDER)  # (cosh u − 1) / u²
    u_rows = []
    hurst_rows = []
    # The sum of absolute coefficients is a submultiplicative norm, and a is a constant above −1
    # plus a term of norm 2. From `min_index` on, each term is at most half of the previous term.
    min_index = float((2 * _compute_norm(u_squared)).sqrt().upper()) + 3
    tolerance = arb(2) ** -ctx.prec
    k = 0
    while k < min_index or (u_power[0].mid() * gamma_ratio[0].mid()) > tolerance:
        u_rows.append(read_terms(u_power, ORDER))
        hurst_rows.append(read_terms(gamma_ratio, ORDER))
        cosh_sum += u_power / math.factorial(k + 2)
        k += 2
        u_power *= u_squared
        gamma_ratio = gamma_ratio / (exponent + k) / (exponent + (k - 1))
    power_tail = arb(0, (2 * _compute_norm(u_power) * _compute_norm(gamma_ratio)).upper())
    cosh_tail = arb(0, (2 * _compute_norm(u_power) / math.factorial(k + 2)).upper())

    products = arb_mat(u_rows).transpose() * arb_mat(hurst_rows)
    power_series = build_series({(i, j): products[i, j] + power_tail for i, j in MONOMIALS})
    cosh_terms = read_terms(cosh_sum, ORDER)
    cosh_series = build_series({(i, 0): cosh_terms[i] + cosh_tail for i in range(ORDER)})
    log_u_squared = build_series({(0, 0): 2 * log_u, (1, 0): 2})
    return power_series - (log_u_squared - log_power).exp() * cosh_series


def _enclose_log_power(log_u: arb, hurst: arb, log_gamma: arb_series) -> arb_series:
    """Enclose the series of log(u^2H / Γ(2H + 1)), given that of log Γ(2H + 1)."""
    product = {(0, 0): hurst * log_u, (1, 0): hurst, (0, 1): log_u, (1, 1): arb(1)}
    return 2 * build_series(product) - log_gamma


def _enclose_log_gamma(hurst: arb) -> arb_series:
    """Enclose the series of log Γ(2H + 1) from the ends of a ball; Arb's own enclosure is wide.

    Each derivative is monotone, and the first derivative bounds the change in the value.
    """
    if not hurst > -0.5:
        return build_series(dict.fromkeys(MONOMIALS, arb("nan")))
    lower, upper = (
        read_terms(arb_series([2 * end + 1, 2], prec=ORDER).lgamma(), ORDER)
        for end in (hurst.lower(), hurst.upper())
    )
    coefficients = {(0, j): lower[j].union(upper[j]) for j in range(1, ORDER)}
    coefficients[0, 0] = (2 * hurst.mid() + 1).lgamma() + coefficients[0, 1] * arb(0, hurst.rad())
    return build_series(coefficients)


def _compute_norm(series: arb_series) -> arb:
    """Bound the sum of the absolute coefficients of a one-variable series."""
    return sum((term.abs_upper() for term in read_terms(series, ORDER)), arb(0))
