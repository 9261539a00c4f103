import math

import mpmath
import numpy as np
import pytest

import fsdelib as fsde
from fsdelib.theory.coupling import _compute_weights, coupled_fgn, drive, printed_covariance


def compute_cross_covariance(lags, first, second):
    """Return Cov(increment at `lags` with H = first, increment at 0 with H = second) under (2.3).

    The closed form follows from Itô's isometry, for fBm rescaled to unit variance at time 1.
    """
    total = first + second
    lags = np.asarray(lags, dtype=float)

    def compute_structure(t):
        return np.abs(t) ** total * np.cos(np.pi * np.where(t > 0, first, second))

    scale = math.prod(math.gamma(2 * h + 1) * math.sin(math.pi * h) for h in (first, second))
    difference = (
        compute_structure(lags + 1) - 2 * compute_structure(lags) + compute_structure(lags - 1)
    )
    return difference * math.sqrt(scale) / (math.gamma(total + 1) * math.sin(math.pi * total))


@pytest.mark.parametrize("hursts", [(0.3, 0.3), (0.3, 0.7), (0.4, 0.5), (0.6, 0.7)])
def test_printed_covariance_matches_quadrature_of_kernel_product(hursts):
    a, b = (mpmath.mpf(h) - 0.5 for h in hursts)

    def compute_integrand(x):  # over negative times, in x = log(−s)
        s = mpmath.exp(x)
        return s * mpmath.fprod(s**c * mpmath.expm1(c * mpmath.log1p(1 / s)) for c in (a, b))

    integral = 1 / (a + b + 1) + mpmath.quad(compute_integrand, [-100, -10, 0, 10, 100])
    expected = integral / (mpmath.gamma(a + 1) * mpmath.gamma(b + 1))
    assert printed_covariance(*hursts) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("n", [1, 7, 300])
@pytest.mark.parametrize("hursts", [(0.03, 0.6), (0.3, 0.301), (0.45, 0.97), (0.1, 0.2, 0.7, 0.85)])
def test_weights_have_closed_form_covariance(n, hursts):
    def get_increment_weights(recent, remote, time):
        delayed = np.pad(recent, ((0, 0), (n - 1 - time, 0)))[:, : recent.shape[1]]
        return np.append(delayed, remote[:, time])

    times = np.unique([0, n // 2, max(n - 2, 0), n - 1])
    weights = {
        hurst: np.array([get_increment_weights(recent, remote, time) for time in times])
        for hurst, recent, remote in zip(
            hursts, *_compute_weights(n, np.array(hursts)), strict=True
        )
    }
    for first in hursts:
        for second in hursts:
            actual = weights[first] @ weights[second].T
            expected = compute_cross_covariance(times[:, None] - times, first, second)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-7)


def test_draws_have_closed_form_covariance():
    hursts = (0.2, 0.9)
    paths = 10_000
    dt = 0.25
    noise = coupled_fgn(5, hursts, dt=dt, paths=paths, seed=0)
    lags = np.subtract.outer(range(5), range(5))
    for first_noise, first in zip(noise, hursts, strict=True):
        for second_noise, second in zip(noise, hursts, strict=True):
            actual = first_noise.T @ second_noise / paths / dt ** (first + second)
            assert (
                np.abs(actual - compute_cross_covariance(lags, first, second)).max()
                < 6 / paths**0.5
            )


@pytest.mark.parametrize(("scheme", "factor"), [("euler", 0.8), ("heun", 0.82)])
def test_drive_without_noise_decays_geometrically(scheme, factor):
    # With z = ξ dt = 0.2, the factor is 1 − z for Euler's scheme and 1 − z + z²/2 for Heun's.
    path = drive(fsde.FOU(), {"xi": 2, "sigma": 1}, np.zeros(6), dt=0.1, y0=3, scheme=scheme)
    np.testing.assert_allclose(path, 3 * factor ** np.arange(7))


def test_drive_matches_explicit_recursion_in_two_dimensions():
    noise = np.random.default_rng(0).normal(size=(3, 4, 2, 5))
    params = {"a": 1, "sigma11": 1, "sigma21": 0.5, "sigma22": 2}
    paths = drive(fsde.SDE(["-a*y1 + y2", "-sin(y1)"]), params, noise, dt=0.1, y0=[1, 2])
    y = np.array([1.0, 2.0])
    for increment in noise[2, 1].T:
        y = y + 0.1 * np.array([y[1] - y[0], -np.sin(y[0])]) + [[1, 0], [0.5, 2]] @ increment
    assert paths.shape == (3, 4, 6, 2)
    np.testing.assert_allclose(paths[2, 1, -1], y)


def test_invalid_arguments_are_named_in_errors():
    with pytest.raises(ValueError, match="length of hursts"):
        coupled_fgn(4, [])
    with pytest.raises(ValueError, match="hurst"):
        coupled_fgn(4, [0.5, 1])
    with pytest.raises(ValueError, match="scheme"):
        drive(fsde.FOU(), {"xi": 1, "sigma": 1}, [0.0], dt=1, scheme="milstein")
    with pytest.raises(ValueError, match="shape"):
        drive(fsde.SDE(["-y1", "-y2"]), {}, np.zeros((3, 4)), dt=1)
