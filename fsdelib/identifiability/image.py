"""The maps (5.1) and (5.3) and their derivatives, in double precision.

The variance and the covariances carry the same information as the log variance and the
log(1 − ρ) of each lag. As functions of log ξ and H, those are well scaled at any step.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma, gammaln

from fsdelib.compilation import compile_kernel
from fsdelib.covariance import SERIES_END, SERIES_TOLERANCE
from fsdelib.typedefs import FloatArray

# A float, an array, an mpmath number, or an Arb ball or series. One formula serves them all, and
# they share no base class.
type Operand = Any

LOG_SERIES_END = math.log(SERIES_END)
LOG_ASYMPTOTIC_START = math.log(45)  # for larger u, the expansion gives the derivatives 13 digits
ASYMPTOTIC_MAX_ORDER = 40  # the terms decrease up to this power of 1/u at u = 45
LOG_UNDERFLOW_U = 10  # e^(−u) is zero in double precision for larger log u
COMPLEX_STEP = 1e-20  # Im f(H + iε) / ε is f′(H), with no subtraction


class Jet(NamedTuple):
    """The value of a function, with its partial derivatives.

    Attributes
    ----------
    value, d_xi, d_hurst : ndarray or flint.arb_series
        The function, its derivative in log ξ and its derivative in H.

    Examples
    --------
    >>> from fsdelib.identifiability.image import Jet
    >>> Jet(value=0, d_xi=1, d_hurst=2).d_hurst
    2
    """

    value: Operand
    d_xi: Operand
    d_hurst: Operand

    def cross(self, other: Jet) -> Operand:
        """Return the Jacobian determinant of two functions in (log ξ, H).

        Parameters
        ----------
        other : Jet
            The second function.

        Examples
        --------
        >>> from fsdelib.identifiability.image import Jet
        >>> Jet(0, 1, 2).cross(Jet(0, 3, 4))
        -2
        """
        return self.d_xi * other.d_hurst - self.d_hurst * other.d_xi


def image(log_xi: ArrayLike, hurst: ArrayLike, log_u: ArrayLike, lags: Sequence[int]) -> list[Jet]:
    """Return the moments of the stationary fOU process on a log scale, with their derivatives.

    Parameters
    ----------
    log_xi : array_like
        The logarithm of the rate ξ.
    hurst : array_like
        The Hurst index H, in (0, 1).
    log_u : array_like
        The logarithm of u = ξh, where h is the step.
    lags : sequence of int
        The lags, as multiples of h.

    Returns
    -------
    list of Jet
        The log variance at σ = 1, then log(1 − ρ) at each lag.

    Examples
    --------
    At H = 1/2 and ξ = h = 1 the variance is 1/2, and 1 − ρ is 1 − 1/e.

    >>> import numpy as np
    >>> from fsdelib.identifiability.image import image
    >>> np.exp([jet.value for jet in image(0, 0.5, 0, lags=[1])]).round(4)
    array([0.5   , 0.6321])
    """
    jets = [compute_log_variance(log_xi, hurst)]
    for lag in lags:
        jets.append(compute_log_decorrelation(np.add(log_u, math.log(lag)), hurst))
    return jets


def compute_log_variance(log_xi: ArrayLike, hurst: ArrayLike) -> Jet:
    """Return the logarithm of the variance (2.16) at σ = 1."""
    exponent = np.multiply(2.0, hurst)
    value = gammaln(exponent + 1) - math.log(2) - np.multiply(exponent, log_xi)
    return Jet(value, -exponent, 2 * (digamma(exponent + 1) - log_xi))


def compute_log_decorrelation(log_u: ArrayLike, hurst: ArrayLike) -> Jet:
    """Return log(1 − ρ(u; H)), with derivatives that keep their relative accuracy where ρ is small.

    SciPy's incomplete gamma function, on which `covariance.correlation` is built, has no derivative
    in its order. The kernels below therefore take a complex H, for the complex step.
    """
    exponent = np.multiply(2.0, hurst)
    log_gamma = gammaln(exponent + 1) + 2j * COMPLEX_STEP * digamma(exponent + 1)
    arrays = np.broadcast_arrays(np.asarray(log_u, float), exponent + 2j * COMPLEX_STEP, log_gamma)
    components = _evaluate_jets(*(array.flatten() for array in arrays))
    return Jet(*components.reshape(3, *arrays[0].shape))


# In the kernels, a is 2H and `log_power` is the logarithm of u^a / Γ(a + 1).


@compile_kernel()
def _evaluate_jets(
    log_lags: FloatArray, exponents: NDArray[np.complex128], log_gammas: NDArray[np.complex128]
) -> FloatArray:
    """Return the three components of each jet, by the formula that is accurate at its log u."""
    components = np.empty((3, log_lags.size))
    for index, log_u in enumerate(log_lags):
        a = exponents[index]
        log_power = a * log_u - log_gammas[index]
        if log_u <= LOG_SERIES_END:
            value, slope = _sum_power_series(log_u, a, log_power)
            components[:, index] = value.real, slope.real, value.imag / COMPLEX_STEP
            continue
        if log_u <= LOG_ASYMPTOTIC_START:
            rho, slope = _evaluate_closed_form(math.exp(log_u), a, log_power)
        else:
            rho, slope = _sum_asymptotic_series(log_u, a, log_power)
        components[0, index] = math.log1p(-rho.real)
        components[1, index] = slope.real / (rho.real - 1)
        components[2, index] = rho.imag / COMPLEX_STEP / (rho.real - 1)
    return components


@compile_kernel()
def _sum_power_series(log_u: float, a: complex, log_power: complex) -> tuple[complex, complex]:
    """Return log(1 − ρ) and its derivative in log u. Terms are relative to the first term."""
    u_squared = math.exp(2 * log_u)
    power_term = 1 + 0j
    cosh_term = cmath.exp(2 * log_u - log_power) / 2
    total = slope = 0j
    k = 0
    while power_term.real > SERIES_TOLERANCE * total.real:
        total += power_term - cosh_term
        slope += (k + a) * power_term - (k + 2) * cosh_term
        k += 2
        power_term *= u_squared / ((k + a) * (k + a - 1))
        cosh_term *= u_squared / ((k + 1) * (k + 2))
    return log_power + complex(math.log(total.real), total.imag / total.real), slope / total


@compile_kernel()
def _evaluate_closed_form(u: float, a: complex, log_power: complex) -> tuple[complex, complex]:
    """Return ρ and u ∂ρ/∂u, in a form whose slowly decaying parts have the factor a − 1."""
    poisson_weight = math.exp(-u)
    kummer_sum = 0j
    k = 0
    while k < u or poisson_weight > SERIES_TOLERANCE:
        poisson_weight *= u / (k + 1)
        kummer_sum += poisson_weight / (a + k)
        k += 1
    continued_fraction = 0j
    for depth in range(int(100 / u) + 7, 0, -1):  # this depth reaches double precision for u ≥ 2
        continued_fraction = depth * (depth + 1 - a) / (u + 2 * depth + 2 - a - continued_fraction)
    scale = a * cmath.exp(log_power) / u
    upper_part = (a - 1) * scale / (u + 2 - a - continued_fraction)
    lower_part = (a - 1) * scale * kummer_sum + (1 + scale) * math.exp(-u)
    return (upper_part + lower_part) / 2, u * (upper_part - lower_part) / 2


@compile_kernel()
def _sum_asymptotic_series(log_u: float, a: complex, log_power: complex) -> tuple[complex, complex]:
    """Return ρ and u ∂ρ/∂u from the expansion at infinity plus e^(−u), which is ρ at H = ½."""
    term = a * cmath.exp(log_power - 2 * log_u)
    inverse_square = math.exp(-2 * log_u)
    total = slope = 0j
    for k in range(2, ASYMPTOTIC_MAX_ORDER + 1, 2):
        total += term
        slope += (a - k) * term
        term *= (a - k) * (a - k - 1) * inverse_square
    # Multiply by a − 1 without the product of the two imaginary parts, which would exceed e^(−u).
    rho = (a.real - 1) * total + 1j * a.imag * total.real
    u = math.exp(min(log_u, LOG_UNDERFLOW_U))
    return rho + math.exp(-u), (a.real - 1) * slope - u * math.exp(-u)
