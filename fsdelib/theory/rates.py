"""Empirical rates of convergence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

BOOTSTRAP_COUNT = 400  # the standard error is then accurate to about 4%


class Slope(NamedTuple):
    """A fitted power law, `constant` · x^`value`.

    Attributes
    ----------
    value : float
        The slope on logarithmic axes.
    constant : float
        The fitted value at x = 1.
    error : float
        The standard error of the slope. `str` shows it as at least 0.01.

    Examples
    --------
    >>> from fsdelib.theory.rates import Slope
    >>> print(Slope(value=0.512, constant=3.0, error=0.024))
    0.51 ± 0.02
    """

    value: float
    constant: float
    error: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ± {max(self.error, 0.01):.2f}"


def slope(x: ArrayLike, samples: ArrayLike, power: float = 1) -> Slope:
    """Fit a power law in `x` to a moment of `samples`, by least squares on logarithmic axes.

    Parameters
    ----------
    x : array_like of shape (k,)
        Two or more positive abscissae, such as sample sizes or steps.
    samples : array_like of shape (replications, k)
        A row for each of two or more independent replications.
    power : float, default 1
        The fitted quantity is mean(abs(samples)^power)^(1/power), so 2 gives the rate of a
        root-mean-square error.

    Returns
    -------
    Slope
        The fit. Its standard error comes from a seeded bootstrap of whole rows, which allows
        for any dependence between the columns.

    Examples
    --------
    The standard deviation of fBm at time t is t^H.

    >>> import fsdelib as fsde
    >>> from fsdelib.theory.rates import slope
    >>> times = [1, 4, 16, 64]
    >>> paths = fsde.fbm(65, hurst=0.7, paths=10_000, seed=0)
    >>> print(slope(times, paths[:, times], power=2))
    0.70 ± 0.01
    """
    abscissae = np.asarray(x, dtype=float)
    values = np.abs(np.asarray(samples, dtype=float)) ** power
    if values.ndim != 2 or values.shape[1] != abscissae.size or min(values.shape) < 2:
        raise ValueError(
            "samples needs two or more rows, and a column for each of two or more values of x; "
            f"its shape is {values.shape}, and x has {abscissae.size} values."
        )
    if not (abscissae > 0).all():
        raise ValueError(f"x must be positive, not {abscissae.tolist()}.")
    row_count = len(values)
    probabilities = np.full(row_count, 1 / row_count)
    counts = np.random.default_rng(0).multinomial(row_count, probabilities, BOOTSTRAP_COUNT)
    means = np.vstack([np.ones(row_count), counts]) @ values / row_count  # the sample is first
    slopes, intercepts = np.polyfit(np.log(abscissae), np.log(means.T) / power, 1)
    return Slope(float(slopes[0]), float(np.exp(intercepts[0])), float(slopes[1:].std(ddof=1)))
