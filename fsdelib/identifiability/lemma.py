"""The three functions whose monotonicity proves Lemma 5.1, and their derivatives (§5.2).

Each is a multiple of the autocorrelation ρ(ξh; H) or of its derivatives. Floats and arrays
broadcast, in double precision. If any argument is an `mpmath.mpf`, the result has mpmath's working
precision.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from types import ModuleType

import mpmath as mp
import numpy as np
from scipy import special

from .box import validate_array
from .enclosures import EXTRA_BITS_PER_U
from .image import Jet, Operand, compute_log_decorrelation

GUARD_BITS = 64


def _convert_arguments[**P](formula: Callable[P, Operand]) -> Callable[P, Operand]:
    """Validate the arguments, and convert all of them to arrays or all to mpmath numbers."""
    formula_signature = signature(formula)
    evaluate: Callable[..., Operand] = formula

    @wraps(formula)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Operand:
        arguments = formula_signature.bind(*args, **kwargs).arguments
        arrays = [validate_array(name, value) for name, value in arguments.items()]
        if not any(isinstance(value, mp.mpf) for value in arguments.values()):
            return evaluate(*arrays)
        if any(array.ndim for array in arrays):
            raise ValueError("mpmath numbers cannot be mixed with arrays.")
        with mp.extraprec(GUARD_BITS):
            result = evaluate(*map(mp.mpmathify, arguments.values()))
        return +result  # rounds to the working precision

    return wrapper


@_convert_arguments
def g(hurst: Operand, xi: Operand, h: Operand) -> Operand:
    """Return g(H) = sin(πH) ∫ cos(ξhx) x^(1−2H) / (1 + x²) dx, which is (π/2) ρ(ξh; H).

    Parameters
    ----------
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    xi : array_like or mpmath.mpf
        The mean-reversion rate ξ.
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g
    >>> print(g(hurst=0.7, xi=2, h=0.1).round(6))
    1.468809
    """
    return _compute_g(hurst, _get_backend(h).log(xi * h)).value


@_convert_arguments
def g_prime(hurst: Operand, xi: Operand, h: Operand) -> Operand:
    """Return g′(H), equation (5.5). Where it keeps its sign, (σ, H) is identifiable.

    Parameters
    ----------
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    xi : array_like or mpmath.mpf
        The mean-reversion rate ξ.
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g_prime
    >>> print(g_prime(hurst=0.7, xi=2, h=0.1).round(6))
    0.60501

    An mpmath argument selects mpmath's working precision:

    >>> import mpmath as mp
    >>> with mp.workdps(17):
    ...     print(g_prime(mp.mpf("0.7"), 2, mp.mpf("0.1")))
    0.60501044365457783
    """
    return _compute_g(hurst, _get_backend(h).log(xi * h)).d_hurst


@_convert_arguments
def g_tilde(xi: Operand, hurst: Operand, h: Operand) -> Operand:
    """Return g̃(ξ) = ∫ cos(ξhx) x^(1−2H) / (1 + x²) dx, which is g(H) / sin(πH).

    Parameters
    ----------
    xi : array_like or mpmath.mpf
        The mean-reversion rate ξ.
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g_tilde
    >>> print(g_tilde(xi=2, hurst=0.5, h=0.1).round(6))
    1.286059
    """
    backend = _get_backend(h)
    return _compute_g(hurst, backend.log(xi * h)).value / backend.sin(backend.pi * hurst)


@_convert_arguments
def g_tilde_prime(xi: Operand, hurst: Operand, h: Operand) -> Operand:
    """Return g̃′(ξ). Where it keeps its sign, (ξ, σ) is identifiable.

    Parameters
    ----------
    xi : array_like or mpmath.mpf
        The mean-reversion rate ξ.
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g_tilde_prime
    >>> print(g_tilde_prime(xi=2, hurst=0.7, h=0.1).round(6))
    -0.077234
    """
    backend = _get_backend(h)
    return _compute_g(hurst, backend.log(xi * h)).d_xi / (xi * backend.sin(backend.pi * hurst))


@_convert_arguments
def g_a(hurst: Operand, a: Operand, h: Operand) -> Operand:
    """Return g_a(H): g along the curve ξ(H) on which the variance over σ² equals `a`.

    Parameters
    ----------
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    a : array_like or mpmath.mpf
        The stationary variance divided by σ².
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g_a
    >>> print(g_a(hurst=0.5, a=0.25, h=0.1).round(6))
    1.286059
    """
    log_xi, _ = _solve_log_xi(hurst, a)
    return _compute_g(hurst, log_xi + _get_backend(h).log(h)).value


@_convert_arguments
def g_a_prime(hurst: Operand, a: Operand, h: Operand) -> Operand:
    """Return g_a′(H), equation (5.7). Where it keeps its sign, (ξ, H) is identifiable.

    Parameters
    ----------
    hurst : array_like or mpmath.mpf
        The Hurst index H, in (0, 1).
    a : array_like or mpmath.mpf
        The stationary variance divided by σ².
    h : array_like or mpmath.mpf
        The time step.

    Examples
    --------
    >>> from fsdelib.identifiability import g_a_prime
    >>> from fsdelib.covariance import stationary_variance
    >>> a = stationary_variance(xi=2, sigma=1, hurst=0.7)
    >>> print(g_a_prime(hurst=0.7, a=a, h=0.1).round(6))
    0.612195
    """
    log_xi, log_xi_slope = _solve_log_xi(hurst, a)
    jet = _compute_g(hurst, log_xi + _get_backend(h).log(h))
    return jet.d_hurst + log_xi_slope * jet.d_xi


def _get_backend(value: Operand) -> ModuleType:
    """Return mpmath for an mpmath number, and otherwise NumPy."""
    return mp if isinstance(value, mp.mpf) else np


def _solve_log_xi(hurst: Operand, a: Operand) -> tuple[Operand, Operand]:
    """Return the log ξ at which H Γ(2H) ξ^(−2H) = a, and its derivative in H."""
    functions = mp if isinstance(a, mp.mpf) else special
    log_xi = _get_backend(a).log(hurst * functions.gamma(2 * hurst) / a) / (2 * hurst)
    return log_xi, (functions.digamma(2 * hurst + 1) - log_xi) / hurst


def _compute_g(hurst: Operand, log_u: Operand) -> Jet:
    """Return (π/2) ρ(u; H) with its derivatives in log u and in H."""
    if isinstance(log_u, mp.mpf):
        u = mp.exp(log_u)
        # For larger u, the error e^(−u) of the asymptotic series is below the working precision.
        formula = _sum_power_series if u <= 2 * mp.mp.prec else _sum_asymptotic_series
        return Jet(*(mp.pi / 2 * component for component in formula(u, 2 * hurst)))
    value, d_xi, d_hurst = compute_log_decorrelation(log_u, hurst)
    factor = -np.pi / 2 * np.exp(value)
    return Jet(-np.pi / 2 * np.expm1(value), factor * d_xi, factor * d_hurst)


def _sum_power_series(u: mp.mpf, a: mp.mpf) -> Jet:
    """Sum ρ = Σ u^k / k! − u^(k+a) / Γ(k+a+1) over even k, and its derivatives, where a = 2H."""
    tolerance = mp.eps * min(u * u, mp.exp(-u))
    with mp.extraprec(int(EXTRA_BITS_PER_U * u)):
        cosh_term = mp.mpf(1)
        power_term = u**a * mp.rgamma(a + 1)
        weight = mp.digamma(a + 1) - mp.log(u)
        rho = d_xi = d_hurst = mp.mpf(0)
        k = 0
        while cosh_term + power_term > tolerance:
            rho += cosh_term - power_term
            d_xi += k * cosh_term - (k + a) * power_term
            d_hurst += 2 * power_term * weight
            k += 2
            cosh_term *= u * u / (k * (k - 1))
            power_term *= u * u / ((k + a) * (k + a - 1))
            weight += 1 / (k + a) + 1 / (k + a - 1)
    return Jet(rho, d_xi, d_hurst)


def _sum_asymptotic_series(u: mp.mpf, a: mp.mpf) -> Jet:
    """Sum ρ ~ Σ u^(a−k) / Γ(a−k+1) over even k ≥ 2, and its derivatives, where a = 2H."""
    rho = d_xi = d_hurst = mp.mpf(0)
    if a == 1:  # every term vanishes, and ρ = e^(−u)
        rho = mp.exp(-u)
        d_xi = -u * rho
    for k in range(2, mp.mp.prec, 2):
        term = u ** (a - k) * mp.rgamma(a - k + 1)
        rho += term
        d_xi += (a - k) * term
        d_hurst += 2 * (mp.log(u) * term + u ** (a - k) * mp.diff(mp.rgamma, a - k + 1))
    return Jet(rho, d_xi, d_hurst)
