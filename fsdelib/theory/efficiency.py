"""References for estimators of the fOU process: the Cramér–Rao bound and two moment methods."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz

from fsdelib.covariance import stationary_variance
from fsdelib.inference.fisher_information import FisherInformation
from fsdelib.models.fou import FOU
from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_choice, validate_count, validate_number

COVARIANCE_PARAMETERS = ("xi", "sigma", "hurst")
MAX_EXACT_COUNT = 1000  # observations whose information is exact; the cost is quadratic
HURST_BOUNDS = (0.01, 0.99)  # the same as in `fit`
DAUBECHIES_FILTER = np.array([1, -3, 3, -1]) + math.sqrt(3) * np.array([1, -1, -1, 1])  # unscaled
SECOND_DIFFERENCE_FILTER = np.array([1.0, -2.0, 1.0])


def cramer_rao(
    params: Mapping[str, float],
    n: int,
    *,
    dt: float,
    unknown: Sequence[str] = COVARIANCE_PARAMETERS,
) -> pd.DataFrame:
    """Return the least covariance of an unbiased estimator from stationary fOU observations.

    It is the inverse of the Fisher information, −½ tr(∂ᵢK⁻¹ ∂ⱼK) for the covariance matrix K. That
    is exact up to 1,000 observations. Each later one adds Whittle's limit, which moves a standard
    deviation by under 1%, or by a few percent if n ξ dt is under about 10. The mean is orthogonal
    to the other parameters, so the bound holds whether or not the mean is known.

    Parameters
    ----------
    params : mapping
        The true `xi`, `sigma` and `hurst`.
    n : int
        The number of observations, at least the number of unknown parameters.
    dt : float
        The time between observations.
    unknown : sequence of str, default ("xi", "sigma", "hurst")
        The estimated parameters. The others are known.

    Returns
    -------
    DataFrame
        The covariance matrix, with a row and a column for each name in `unknown`.

    Examples
    --------
    >>> import numpy as np
    >>> from fsdelib.theory.efficiency import cramer_rao
    >>> bound = cramer_rao({"xi": 2, "sigma": 0.5, "hurst": 0.7}, 1000, dt=0.1)
    >>> np.sqrt(np.diag(bound)).round(3)
    array([0.495, 0.082, 0.046])
    """
    model = FOU()
    theta = model.validate_params(params)
    names = list(unknown)
    for name in names:
        validate_choice("Each name in unknown", name, COVARIANCE_PARAMETERS)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"unknown must list one or more distinct names, not {names}.")
    if validate_count("n", n) < len(names):
        raise ValueError(f"n must be at least the number of unknowns, {len(names)}, not {n}.")
    dt = validate_number("dt", dt, 0)
    information = FisherInformation(model, theta, names, dt, min(int(n), MAX_EXACT_COUNT))
    covariance = np.linalg.inv(information.compute_matrix(int(n)))
    return pd.DataFrame(covariance, index=names, columns=names)


def brouste_iacus(y: ArrayLike, *, dt: float) -> Params:
    """Estimate H and σ from quadratic variations under Daubechies' filter, and ξ from the variance.

    The method treats the path as fBm over a few steps, so at a fixed `dt` it stays biased
    however long the series is.

    Parameters
    ----------
    y : array_like of shape (n,)
        Eight or more equally spaced observations, with none missing.
    dt : float
        The time between observations.

    Returns
    -------
    dict
        `xi`, `sigma`, `hurst` and `mean`. H is clipped to [0.01, 0.99].

    Examples
    --------
    >>> import fsdelib as fsde
    >>> from fsdelib.theory.efficiency import brouste_iacus
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> y = fsde.simulate(fsde.FOU(), params, 100_000, dt=0.1, seed=0)
    >>> round(brouste_iacus(y, dt=0.1)["hurst"], 2)
    0.66
    """
    return _match_moments(y, dt, DAUBECHIES_FILTER)


def wang_xiao_yu(y: ArrayLike, *, dt: float) -> Params:
    """Estimate H and σ from the mean squares of second differences, and ξ from the variance.

    Like `brouste_iacus`, the method stays biased at a fixed `dt`.

    Parameters
    ----------
    y : array_like of shape (n,)
        Six or more equally spaced observations, with none missing.
    dt : float
        The time between observations.

    Returns
    -------
    dict
        `xi`, `sigma`, `hurst` and `mean`. H is clipped to [0.01, 0.99].

    Examples
    --------
    >>> import fsdelib as fsde
    >>> from fsdelib.theory.efficiency import wang_xiao_yu
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> y = fsde.simulate(fsde.FOU(), params, 100_000, dt=0.1, seed=0)
    >>> round(wang_xiao_yu(y, dt=0.1)["hurst"], 2)
    0.67
    """
    return _match_moments(y, dt, SECOND_DIFFERENCE_FILTER)


def _match_moments(y: ArrayLike, dt: float, taps: FloatArray) -> Params:
    """Match the filter's mean square at steps dt and 2 dt to fBm's, and the variance to (2.16)."""
    dt = validate_number("dt", dt, 0)
    path = np.asarray(y, dtype=float)
    if path.ndim != 1 or path.size < 2 * taps.size or not np.isfinite(path).all():
        raise ValueError(f"y must be one series of {2 * taps.size} or more values, with no gaps.")
    if np.ptp(path) == 0:
        raise ValueError("y is constant, so its variations determine no parameter.")
    dilated_taps = np.kron(taps, [1, 0])[:-1]
    fine_variation = np.mean(np.convolve(path, taps, "valid") ** 2)
    coarse_variation = np.mean(np.convolve(path, dilated_taps, "valid") ** 2)
    hurst = float(np.clip(np.log2(coarse_variation / fine_variation) / 2, *HURST_BOUNDS))
    variogram = toeplitz(dt * np.arange(taps.size)) ** (2 * hurst)
    sigma = math.sqrt(-2 * fine_variation / (taps @ variogram @ taps))
    xi = float(stationary_variance(1, sigma, hurst) / path.var()) ** (1 / (2 * hurst))
    return {"xi": xi, "sigma": sigma, "hurst": hurst, "mean": float(path.mean())}
