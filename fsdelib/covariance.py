"""Closed-form covariances of fractional Gaussian noise and of the fOU process."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray
from scipy import special

from fsdelib.compilation import compile_kernel
from fsdelib.typedefs import FloatArray

SERIES_TOLERANCE = 1e-17  # relative size of the first omitted term of a series
SERIES_END = 2.0  # for larger u, the power series and cosh u cancel by more than one digit
ASYMPTOTIC_START = 35.0  # for larger u, the divergent expansion is accurate to 1e-14
MAX_SERIES_ORDER = 30  # the divergent expansion's terms decrease up to this order
BINOMIAL_TERM_COUNT = 28  # reaches the tolerance at lag 2, where convergence is slowest
BLOCK_SIZE = 2**14  # temporary arrays of this length stay in the processor's cache


def compute_fgn_autocovariance(n: int, hurst: complex) -> NDArray[np.inexact]:
    """Return the autocovariance of unit fGn at lags 0, ..., n − 1.

    The second difference of k^(2H) cancels at large lags k, so its binomial series in 1/k² is
    summed instead. A complex `hurst` gives the derivative in H by the complex-step method.
    """
    exponent = 2 * hurst
    autocovariance = np.empty(max(n, 2), dtype=np.result_type(exponent, float))
    autocovariance[0] = 1
    autocovariance[1] = np.expm1((exponent - 1) * math.log(2))
    orders = np.arange(2 * BINOMIAL_TERM_COUNT)
    even_binomials = np.cumprod((exponent - orders) / (orders + 1))[1::2]
    start = 2
    while start < n:
        stop = min(n, start**2, start + BLOCK_SIZE)  # squaring the lag halves the term count
        lags = np.arange(start, stop, dtype=float)
        term_count = math.ceil(math.log(SERIES_TOLERANCE) / math.log(start**-2))
        series = polyval(1 / (lags * lags), even_binomials[:term_count])
        autocovariance[start:stop] = np.exp((exponent - 2) * np.log(lags)) * series
        start = stop
    return autocovariance[:n]


def stationary_variance(xi: ArrayLike, sigma: ArrayLike, hurst: ArrayLike) -> FloatArray:
    """Return the variance (2.16) of the stationary fOU process, σ² H Γ(2H) ξ^(−2H).

    Parameters
    ----------
    xi : array_like
        The rate of mean reversion ξ, positive.
    sigma : array_like
        The noise scale σ.
    hurst : array_like
        The Hurst index H, in (0, 1).

    Returns
    -------
    ndarray or float
        The variance, in the shape to which the arguments broadcast.

    Examples
    --------
    At H = 1/2 the variance is σ² / (2ξ).

    >>> from fsdelib.covariance import stationary_variance
    >>> stationary_variance(xi=2, sigma=1, hurst=[0.5, 0.7]).round(4)
    array([0.25  , 0.2353])
    """
    exponent = np.multiply(2.0, hurst)
    return np.square(sigma) * special.gamma(exponent + 1) / 2 * np.power(xi, -exponent)


def correlation(u: ArrayLike, hurst: ArrayLike) -> FloatArray:
    """Return the autocorrelation ρ(u; H) of the stationary fOU process: (5.2) over (2.16).

    Parameters
    ----------
    u : array_like
        The dimensionless lag ξt. Its sign is ignored.
    hurst : array_like
        The Hurst index H, in (0, 1).

    Returns
    -------
    ndarray or float
        The autocorrelation, in the shape to which the arguments broadcast. The absolute error
        is below 1e-13.

    Examples
    --------
    At H = 1/2 the autocorrelation is exp(−u). For H < 1/2 it is negative at long lags.

    >>> from fsdelib.covariance import correlation
    >>> correlation([0, 1, 5], hurst=0.5).round(4)
    array([1.    , 0.3679, 0.0067])
    >>> print(correlation(5, hurst=0.3).round(4))
    -0.0285
    """
    return _evaluate_correlation(u, hurst, complement=False)


def compute_decorrelation(u: ArrayLike, hurst: ArrayLike) -> FloatArray:
    """Return 1 − ρ(u; H), with full relative accuracy where u is small."""
    return _evaluate_correlation(u, hurst, complement=True)


def _evaluate_correlation(u: ArrayLike, hurst: ArrayLike, complement: bool) -> FloatArray:
    """Return ρ, or 1 − ρ if `complement`, by the formula that is accurate at each u."""
    exponents = np.multiply(2.0, hurst)
    lags = np.empty(np.broadcast(u, exponents).shape)
    np.abs(u, out=lags, dtype=float)
    values = lags.ravel()  # each lag is overwritten by its result
    exponents = np.full(lags.shape, exponents).ravel() if exponents.ndim else exponents.ravel()
    is_intermediate = (values > SERIES_END) & (values <= ASYMPTOTIC_START)
    _sum_series(values, exponents, complement)
    if is_intermediate.any():
        exponents = exponents[is_intermediate] if exponents.size > 1 else exponents
        correlations = _evaluate_closed_form(values[is_intermediate], exponents)
        values[is_intermediate] = 1 - correlations if complement else correlations
    return lags[()]


def _evaluate_closed_form(u: FloatArray, exponent: FloatArray) -> FloatArray:
    """Return ρ through the upper incomplete gamma and Kummer functions, for `exponent` = 2H."""
    upper_gamma = np.exp(u) * special.gammaincc(exponent, u)
    kummer = u**exponent * special.rgamma(exponent + 1) * special.hyp1f1(1, exponent + 1, -u)
    return (np.exp(-u) + upper_gamma - kummer) / 2


@compile_kernel()
def _sum_series(values: FloatArray, exponents: FloatArray, complement: bool) -> None:
    """Replace each small or large lag u in `values` by ρ, or by 1 − ρ if `complement`.

    `exponents` holds a = 2H, once or for each lag. The two series are

        1 − ρ = Σ u^(a+2k) / Γ(a+1+2k) − (cosh u − 1), over k ≥ 0, for small u;
        ρ ~ Σ u^(a−2k) / Γ(a+1−2k), over k ≥ 1, for large u.
    """
    a = factorial = math.nan
    for index in range(values.size):
        u = values[index]
        exponent = exponents[index if exponents.size > 1 else 0]
        if exponent != a:
            a = exponent
            factorial = math.gamma(a + 1)
        total = 0.0
        if u <= SERIES_END:
            term = u**a / factorial
            cosh_term = u * u / 2
            for order in range(2, MAX_SERIES_ORDER, 2):
                total += term - cosh_term
                term *= u * u / ((a + order) * (a + order - 1))
                cosh_term *= u * u / ((order + 1) * (order + 2))
                if term <= SERIES_TOLERANCE * total:
                    break
            values[index] = total if complement else 1 - total
        elif u > ASYMPTOTIC_START:
            term = a * (a - 1)
            for order in range(2, MAX_SERIES_ORDER, 2):
                total += term
                term *= (a - order) * (a - order - 1) / (u * u)
                if abs(term) < SERIES_TOLERANCE:
                    break
            total *= u ** (a - 2) / factorial
            values[index] = 1 - total if complement else total
