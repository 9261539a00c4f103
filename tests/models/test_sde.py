"""Simulation of a general drift against known laws, and the check of assumption (2.4)."""

import tracemalloc

import numpy as np
import pytest
from scipy import integrate, linalg

import fsdelib as fsde

CUBIC = fsde.SDE("-xi*y - lam*y**3")
ROTATION = fsde.SDE(["-a*y1 + b*y2", "-b*y1 - a*y2"])
ROTATION_PARAMS = {"a": 1, "b": 2, "sigma11": 1, "sigma21": 0.5, "sigma22": 0.8}


@pytest.mark.parametrize("hurst", [0.15, 0.8])
def test_linear_drift_has_the_fou_law_from_the_first_point(hurst):
    params = {"xi": 2, "sigma": 0.5, "hurst": hurst}
    paths = fsde.simulate(fsde.SDE("-xi*(y - 1000)"), params, 2, dt=0.1, paths=8000, seed=4)
    variance, covariance = fsde.FOU().autocovariance([0, 0.1], params)
    # A variance from 8000 paths has a standard error of 1.6%.
    assert paths[:, 0].mean() == pytest.approx(1000, abs=0.02)
    assert paths[:, 0].var() == pytest.approx(variance, rel=0.06)
    assert np.diff(paths).var() == pytest.approx(2 * (variance - covariance), rel=0.06)


def test_brownian_double_well_has_the_gibbs_law():
    y = fsde.simulate(CUBIC, {"xi": -1, "lam": 1, "sigma": 1, "hurst": 0.5}, 10**5, dt=0.2, seed=5)

    def integrate_moment(order):
        return integrate.quad(lambda x: x**order * np.exp(x**2 - x**4 / 2), -5, 5)[0]

    assert np.mean(y**2) == pytest.approx(integrate_moment(2) / integrate_moment(0), rel=0.02)


def test_brownian_rotation_solves_the_lyapunov_equation():
    y = fsde.simulate(ROTATION, ROTATION_PARAMS | {"hurst": 0.5}, 10**5, dt=0.2, seed=6)
    sigma = np.array([[1, 0], [0.5, 0.8]])
    expected = linalg.solve_continuous_lyapunov([[-1, 2], [-2, -1]], -sigma @ sigma.T)
    np.testing.assert_allclose(np.cov(y.T), expected, atol=0.02)


def test_gamma_selects_the_euler_recursion_for_every_path():
    params = {"xi": 1, "lam": 2, "sigma": 0.5, "hurst": 0.3}
    states = [np.full(19, 0.4)]  # more paths than are interleaved
    for increments in fsde.fgn(20, 0.3, dt=0.05, paths=19, seed=7).T:
        y = states[-1]
        states.append(y + 0.05 * (-y - 2 * y**3) + 0.5 * increments)
    actual = fsde.simulate(CUBIC, params, 11, dt=0.1, paths=19, y0=0.4, gamma=0.05, seed=7)
    np.testing.assert_allclose(actual.T, states[::2], atol=1e-14)


def test_tangents_match_finite_differences_of_the_euler_path():
    model = fsde.SDE(["-a*y1 + b*sin(y2)", "-a*y2**3 - y1"])
    params = ROTATION_PARAMS | {"hurst": 0.35}
    noise = fsde.SharedNoise(400, dt=0.01, paths=2, seed=8)

    def integrate_path(values):
        increments = noise.increments(values["hurst"])
        derivative = noise.derivative(values["hurst"])
        y0 = np.array([0.3, -0.2])
        output_steps = np.arange(0, 401, 10)
        return model.integrate_euler(values, y0, 0.01, output_steps, increments, derivative)

    _, tangents = integrate_path(params)
    for name, value in params.items():
        forward, _ = integrate_path(params | {name: value + 1e-6})
        backward, _ = integrate_path(params | {name: value - 1e-6})
        np.testing.assert_allclose(tangents[name], (forward - backward) / 2e-6, atol=1e-6)


def test_drift_with_a_negative_power_has_the_gibbs_law():
    params = {"b": 1, "sigma": 0.5, "hurst": 0.5}
    y = fsde.simulate(fsde.SDE("1/y^2 - b*y"), params, 20_000, dt=0.2, seed=9)

    def integrate_moment(order):
        return integrate.quad(lambda x: x**order * np.exp(-8 / x - 4 * x**2), 0, 9)[0]

    assert y.mean() == pytest.approx(integrate_moment(1) / integrate_moment(0), rel=0.01)


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"lam": -1}, {}, "explodes"),
        ({"lam": -1}, {"y0": 3}, "explodes"),
        ({"xi": -1, "lam": 0}, {}, "no stationary law"),
        ({}, {"gamma": 1.0}, "too large"),
        ({"lam": 0, "xi": 2.05}, {"gamma": 1.0, "y0": 0}, "too large"),
        ({"sigma": -1}, {}, "sigma must be a positive"),
        ({"hurst": 1}, {}, "hurst must"),
        ({"lamda": 1}, {}, "lamda"),
        ({}, {"y0": [1, 2]}, "y0"),
        ({"xi": 1e12}, {}, "limit"),
    ],
)
def test_simulate_errors_name_the_cause(changes, options, cause):
    params = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.5} | changes
    with pytest.raises(ValueError, match=cause):
        fsde.simulate(CUBIC, params, 100, dt=1, seed=1, **options)


def test_oversized_grid_is_refused_before_allocation():
    params = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.5}
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="integration grid"):
            fsde.simulate(CUBIC, params, 10**7, dt=0.1, seed=1)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * 10**7  # the size of the result


@pytest.mark.parametrize(
    ("drift", "contractive", "globally_lipschitz"),
    [
        ("-2*y + sin(y)", True, True),
        ("-y - y**3", True, False),
        ("y - y**3", False, False),
        ("-tanh(y)", False, True),
    ],
)
def test_assumptions_classify_the_drift(drift, contractive, globally_lipschitz):
    assumptions = fsde.SDE(drift).assumptions({})
    assert assumptions.contractive is contractive
    assert assumptions.globally_lipschitz is globally_lipschitz


def test_singular_start_is_refused():
    params = {"b": 1, "sigma": 0.2, "hurst": 0.6}
    with pytest.raises(ValueError, match="not finite at y0"):
        fsde.simulate(fsde.SDE("1/y^2 - b*y"), params, 5, dt=0.1, y0=0)
