import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fsdelib as fsde
from fsdelib.covariance import compute_decorrelation, compute_fgn_autocovariance, correlation
from fsdelib.numerics.exponential_kernel import build_fou_kernel


def compute_reference_decorrelation(u, hurst):
    """Return 1 − ρ from its ₁F₂ form, at a precision that survives the cancellation."""
    with mp.workdps(60 + int(u)):
        u, h = mp.mpf(u), mp.mpf(hurst)
        series = mp.hyp1f2(1, h + 0.5, h + 1, u * u / 4)
        return 1 - mp.cosh(u) + u ** (2 * h) / mp.gamma(2 * h + 1) * series


@pytest.mark.parametrize("hurst", [0.01, 0.3, 0.5, 0.7, 0.99])
@pytest.mark.parametrize("t", [0.05, 1.3, 20.0])
def test_autocovariance_matches_quadrature_of_equation_5_2(hurst, t):
    xi, sigma, h = 2, 0.5, mp.mpf(hurst)
    with mp.workdps(20):
        power, cut = 1 / (2 - 2 * h), mp.pi / t  # x = v^power removes the singularity at 0

        def compute_regular_factor(x):
            return mp.cos(t * x) / (xi**2 + x**2)

        knots = [(cut * fraction) ** (1 / power) for fraction in (0, 0.001, 0.01, 0.1, 0.5, 1)]
        head = power * mp.quad(lambda v: compute_regular_factor(v**power), knots)
        tail = mp.quadosc(
            lambda x: compute_regular_factor(x) * x ** (1 - 2 * h), [cut, mp.inf], omega=t
        )
        expected = sigma**2 * mp.gamma(2 * h + 1) * mp.sinpi(h) / mp.pi * (head + tail)
    variance, value = fsde.FOU().autocovariance([0, -t], {"xi": xi, "sigma": sigma, "hurst": hurst})
    assert abs(value - expected) < 1e-12 * variance


@given(st.floats(-25, 6), st.floats(0.001, 0.999))
def test_correlation_matches_hypergeometric_form(log_u, hurst):
    expected = compute_reference_decorrelation(np.exp(log_u), hurst)
    assert abs(1 - correlation(np.exp(log_u), hurst) - expected) < 1e-13
    assert compute_decorrelation(np.exp(log_u), hurst) == pytest.approx(
        float(expected), rel=1e-11, abs=0
    )


@pytest.mark.parametrize("u", [1.999, 2.001, 34.99, 35.01])
def test_correlation_is_accurate_where_formulas_change(u):
    hursts = np.array([0.01, 0.4, 0.9])
    expected = [float(compute_reference_decorrelation(u, hurst)) for hurst in hursts]
    np.testing.assert_allclose(1 - correlation(u, hursts), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("hurst", [0.001, 0.25, 0.5, 0.5001, 0.75, 0.999])
def test_correlation_meets_stated_accuracy_on_a_grid(hurst):
    lags = np.append(np.linspace(0.1, 45, 120), [100, 400])
    expected = [float(1 - compute_reference_decorrelation(u, hurst)) for u in lags]
    np.testing.assert_allclose(correlation(lags, hurst), expected, rtol=0, atol=1e-13)


def test_correlation_broadcasts_across_blocks_without_modifying_arguments():
    lags = np.linspace(-50, 50, 20_001)
    table = correlation(lags[:, None], [0.5, 0.7])
    np.testing.assert_allclose(table[:, 0], np.exp(-np.abs(lags)), rtol=0, atol=1e-13)
    np.testing.assert_allclose(table[:, 1], correlation(lags, 0.7), rtol=0, atol=1e-15)
    np.testing.assert_allclose(correlation(np.array([lags, lags]).T, 0.7)[:, 1], table[:, 1])
    assert lags[0] == -50


def test_correlation_at_special_lags():
    actual = correlation([0, 1e300, np.inf, np.nan], 0.3)
    np.testing.assert_array_equal(actual, [1, 0, 0, np.nan])


@pytest.mark.parametrize("hurst", [0.01, 0.4999, 0.7, 0.99])
def test_fgn_autocovariance_has_full_relative_accuracy_at_long_lags(hurst):
    actual = compute_fgn_autocovariance(2**20, hurst)
    with mp.workdps(50):
        for k in (0, 1, 2, 3, 4, 17, 300, 2**20 - 1):
            a, b, c = (mp.mpf(abs(k + j)) ** (2 * mp.mpf(hurst)) for j in (-1, 0, 1))
            assert actual[k] == pytest.approx(float((a + c) / 2 - b), rel=1e-11, abs=0)


@given(st.just(0.0) | st.floats(1e-6, 20), st.floats(0.01, 0.99) | st.just(0.5))
def test_exponential_kernel_matches_closed_form_variogram(xi, hurst):
    kernel = build_fou_kernel(np.array([xi]), np.array([hurst]), (1.0, 1e4))
    lags = np.geomspace(1, 1e4, 9)
    expected = lags ** (2 * hurst) / 2
    if xi:
        variance = float(hurst * mp.gamma(2 * hurst)) * xi ** (-2 * hurst)
        expected = variance * compute_decorrelation(xi * lags, hurst)
        assert kernel.weights.sum() == pytest.approx(variance, rel=1e-8)
    np.testing.assert_allclose(kernel.compute_variogram(lags)[0], expected, rtol=1e-6)
