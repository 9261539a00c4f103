"""A score test of an SDE's point samples against averaged or noisy observations."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage
from scipy.special import ndtr, zeta

from fsdelib.estimators.quasi_maximum_likelihood import LocalFit
from fsdelib.estimators.score_matching import Match, PathSimulator
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

SIGNIFICANCE_LEVEL = 0.005
LAG_COUNT = 32  # the weights decay faster than 1/lag
FREQUENCY_COUNT = 256  # at which the weights are computed


def check_measurement(
    simulator: PathSimulator,
    fit: LocalFit,
    match: Match,
    residuals: FloatArray,
    score_terms: FloatArray,
) -> Iterator[str]:
    """Warn if the score for a variance of measurement noise is significant.

    That score is a weighted sum of the innovations' autocovariances, and averaging acts on it like
    a negative variance. The simulated paths give its mean under the fitted model, and a regression
    on `score_terms` removes the part that the estimates absorb.
    """
    weights = _compute_lag_weights(fit.transform.problem, fit.maximum.params)

    def compute_products(innovations: FloatArray) -> FloatArray:
        past = ndimage.convolve1d(innovations, weights, 0, mode="constant", origin=-LAG_COUNT // 2)
        return np.sum(innovations * past, axis=-1)

    params = fit.transform.to_params(match.point)
    total = 0.0
    count = 0
    for batch in range(len(simulator.batch_sizes)):
        paths = simulator.simulate_batch(params, batch)
        innovations = simulator.likelihood.compute_innovations(paths, fit.maximum.params)
        products = compute_products(innovations)
        total += np.nansum(products)
        count += np.isfinite(products).sum()
    products = compute_products(residuals) - total / max(count, 1)
    regressors = score_terms - score_terms.mean(axis=0)
    coefficients = np.linalg.lstsq(regressors, products)[0]
    variance = (1 + simulator.relative_variance) * np.sum(
        (products - regressors @ coefficients) ** 2
    )
    statistic = (products.sum() + coefficients @ match.mismatch) / math.sqrt(variance)
    p_value = 2 * ndtr(-abs(statistic))
    if p_value < SIGNIFICANCE_LEVEL:
        cause = "measurement noise" if statistic > 0 else "averaging over each step"
        yield (
            f"The residuals point to {cause} (score test, p = {p_value:.1g}). An SDE assumes exact "
            "point samples, so hurst and the other estimates may be biased. Compare with a fit of "
            "FOU(), which allows for averaging and noise."
        )


def _compute_lag_weights(problem: Problem, params: Params) -> FloatArray:
    """Return the Fourier coefficients of the ratio of the residuals' spectra: noise over fGn."""
    frequencies = (np.arange(FREQUENCY_COUNT) + 0.5) / (2 * FREQUENCY_COUNT)  # in cycles a step
    exponent = 2 * params["hurst"] + 1
    aliased_spectrum = zeta(exponent, frequencies) + zeta(exponent, 1 - frequencies)
    drift_gain = problem.compute_dimensionless_rate(params) / (2 * np.tan(np.pi * frequencies))
    weights = fft.dct((1 + drift_gain**2) / aliased_spectrum)[:LAG_COUNT]
    weights[0] = 0  # the estimate of σ absorbs the variance
    return weights
