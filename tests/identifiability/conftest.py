import mpmath as mp
import numpy as np
import pytest


@pytest.fixture
def rho():
    """ρ(u; H) as mpmath's hypergeometric function, which shares no code with the library."""

    def compute_correlation(u, hurst):
        u, hurst = mp.mpf(u), mp.mpf(hurst)
        with mp.extraprec(int(3 * u) + 40):
            series = mp.hyp1f2(1, hurst + 0.5, hurst + 1, u * u / 4)
            return mp.cosh(u) - u ** (2 * hurst) / mp.gamma(2 * hurst + 1) * series

    return compute_correlation


@pytest.fixture
def covariances(rho):
    """The variance and the covariances at some lags."""

    def compute_covariances(theta, h, lags):
        xi, sigma, hurst = (mp.mpf(theta[name]) for name in ("xi", "sigma", "hurst"))
        variance = sigma**2 * hurst * mp.gamma(2 * hurst) * xi ** (-2 * hurst)
        return [float(variance * rho(xi * h * lag, hurst)) for lag in (0, *lags)]

    return compute_covariances


@pytest.fixture
def has_self_intersection():
    def check_polyline(curve):
        """Return whether two segments of a polyline in the complex plane cross."""
        start, step = curve[:-1], np.diff(curve)
        sides = np.sign((step.conj()[:, None] * (curve - start[:, None])).imag)
        straddles = sides[:, :-1] * sides[:, 1:] < 0
        return np.triu(straddles & straddles.T, 2)[:, :-1].any()

    return check_polyline
