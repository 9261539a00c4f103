"""Dense Gaussian laws by mpmath and quadrature, which share no code with the solvers."""

import numpy as np
from scipy import integrate, linalg, special, stats

from fsdelib.covariance import compute_decorrelation  # checked against mpmath in test_covariance


def compute_variogram(params, lags):
    """Return half the mean squared increment of the process."""
    hurst, lags = params["hurst"], np.abs(lags)
    if "xi" not in params:
        return params["sigma"] ** 2 * lags ** (2 * hurst) / 2
    variance = params["sigma"] ** 2 * hurst * special.gamma(2 * hurst) / params["xi"] ** (2 * hurst)
    return variance * compute_decorrelation(params["xi"] * lags, hurst)


def average_variogram(params, lags, width):
    """Return the variogram's mean over two windows of this `width`, by tanh-sinh quadrature."""
    if not width:
        return compute_variogram(params, lags)
    distinct, inverse = np.unique(np.abs(lags).round(12), return_inverse=True)

    def integrand(x, lag):
        return (1 - x) * (
            compute_variogram(params, lag + width * x) + compute_variogram(params, lag - width * x)
        )

    kinks = np.minimum(distinct / width, 1)
    parts = [
        integrate.tanhsinh(integrand, *limits, args=(distinct,), rtol=1e-13).integral
        for limits in ((0, kinks), (kinks, 1))
    ]
    return np.sum(parts, axis=0)[inverse].reshape(np.shape(lags))


def build_covariance(model, params, times, dt):
    """Return the covariance of the observations; for FBM, of their change since the first."""
    lags = np.abs(times[:, None] - times)
    if repr(model) == "FGN()":
        shifted = [compute_variogram(params, (lags + shift).round(12)) for shift in (dt, -dt, 0)]
        return shifted[0] + shifted[1] - 2 * shifted[2]
    covariance = -average_variogram(params, lags, (model.window or 0) * dt)
    covariance += params.get("noise", 0) ** 2 * np.eye(len(times))
    if "xi" in params:
        hurst = params["hurst"]
        return covariance + params["sigma"] ** 2 * special.gamma(2 * hurst + 1) / 2 / params[
            "xi"
        ] ** (2 * hurst)
    return covariance - covariance[:1] - covariance[:, :1] + covariance[0, 0]


def compute_loglik(model, params, times, residuals, dt, nuisance=None):
    """Return the log-density of `residuals`, maximised over a multiple of `nuisance`."""
    covariance = build_covariance(model, params, times, dt)
    if repr(model).startswith("FBM"):
        residuals, covariance = residuals[1:] - residuals[0], covariance[1:, 1:]
    factor = linalg.cholesky(covariance, lower=True)
    innovations = linalg.solve_triangular(factor, residuals, lower=True)
    if nuisance is not None:
        column = linalg.solve_triangular(factor, nuisance, lower=True)
        innovations -= column * (column @ innovations) / (column @ column)
    return stats.norm.logpdf(innovations).sum() - np.log(factor.diagonal()).sum()


def draw_series(model, params, n, rng, count=None):
    """Return centred series at unit steps, from the dense covariance."""
    covariance = build_covariance(model, params, np.arange(float(n)), 1.0)
    covariance[0, 0] = covariance[0, 0] or 1e-30  # fBm starts at 0
    series = rng.standard_normal((count or 1, n)) @ linalg.cholesky(covariance)
    return series if count else series[0]
