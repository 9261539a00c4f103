import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, special

import fsdelib as fsde
from fsdelib.theory import laws

THETA = {"xi": 2.0, "sigma": 0.5, "hurst": 0.7}


def build_augmented_covariance(autocovariance):
    c0, c1, c2 = autocovariance
    maps = np.array([[1, 0, 0], [-1, 1, 0], [-1, 0, 1]])
    return maps @ [[c0, c1, c2], [c1, c0, c1], [c2, c1, c0]] @ maps.T


def test_covariance_at_hurst_half_matches_ornstein_uhlenbeck():
    # The classical autocovariance is σ² / (2ξ) exp(−ξt).
    expected = build_augmented_covariance(0.25 / 4 * np.exp(-0.2 * np.arange(3)))
    assert laws.covariance(THETA | {"hurst": 0.5}, 0.1, 2) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.9])
@pytest.mark.parametrize(
    ("gamma", "steps"), [(0.1, (0, 1, 2)), (0.04, (0, 2, 5)), (0.5, (0, 0, 0))]
)
def test_euler_law_matches_dense_computation(hurst, gamma, steps):
    k = np.arange(600)
    lags = k[:, None] - k
    powers = [np.abs(lags + shift) ** (2 * hurst) for shift in (-1, 0, 1)]
    noise = gamma ** (2 * hurst) * (powers[0] - 2 * powers[1] + powers[2]) / 2
    weights = np.tril(0.5 * (1 - 2 * gamma) ** np.abs(lags))[590 + np.array(steps)]
    expected = build_augmented_covariance((weights @ noise @ weights.T)[0])
    actual = laws.covariance(THETA | {"hurst": hurst}, 0.1, 2, gamma)
    assert actual == pytest.approx(expected, rel=1e-8, abs=1e-14)


def test_invalid_arguments_are_named_in_errors():
    with pytest.raises(ValueError, match="xi × gamma"):
        laws.covariance(THETA, 1.0, 1, gamma=1.0)
    with pytest.raises(ValueError, match="larger gamma"):
        laws.covariance(THETA, 1.0, 1, gamma=1e-12)
    with pytest.raises(ValueError, match="hurst"):
        laws.covariance(THETA | {"hurst": 1.2}, 0.1, 1, gamma=0.1)
    with pytest.raises(ValueError, match="square matrices"):
        laws.gaussian_distance(1.0, np.eye(2), p=2)
    with pytest.raises(ValueError, match="unknowns"):
        laws.euler_limit(THETA, 0.1, 0.1, ["H"])


@pytest.mark.slow
def test_theory_modules_are_attributes_of_the_package():
    code = "import fsdelib as f; t = f.theory; t.laws, t.rates, t.coupling, t.efficiency"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize("p", [0.6, 1, 2, 30])
def test_gaussian_distance_in_one_dimension_matches_quadrature(p):
    def compute_integrand(x):
        return (np.exp(-0.05 * x * x) - np.exp(-x * x)) ** 2 * (1 + x * x) ** -p

    square = integrate.quad(compute_integrand, -np.inf, np.inf)[0] / special.beta(0.5, p - 0.5)
    assert laws.gaussian_distance(0.1, 2.0, p=p) == pytest.approx(square**0.5, rel=1e-7)


def test_transforms_approximate_exact_distances():
    rng = np.random.default_rng(0)
    a, b = np.array([[1, 0.8], [0.8, 1]]), np.diag([0.2, 3.0])
    x, y = (rng.multivariate_normal([0, 0], c, 4000) for c in (a, b))
    exact = laws.gaussian_distance(a, b, p=2.5)
    transform_a, transform_b = laws.gaussian_transform([a, b], p=2.5)
    assert np.linalg.norm(transform_a - transform_b) == pytest.approx(exact, rel=0.02)
    assert np.linalg.norm(laws.transform(x, p=2.5) - transform_b) == pytest.approx(exact, rel=0.1)
    shifted = np.linalg.norm(laws.transform(x + 1, p=2.5) - laws.transform(y, p=2.5))
    assert shifted == pytest.approx(fsde.cf_distance(x + 1, y, p=2.5), rel=0.02)


def test_euler_limit_at_hurst_half_matches_autoregression():
    xi = -np.expm1(-0.2) / 0.1  # the autoregression's ratio 1 − ξγ must equal exp(−ξ₀h)
    sigma = (0.25 / 4 * -np.expm1(-0.4) / 0.1) ** 0.5
    actual = laws.euler_limit(THETA | {"hurst": 0.5}, 0.1, 0.1, ["xi", "sigma"])
    assert actual == pytest.approx({"xi": xi, "sigma": sigma, "hurst": 0.5})
