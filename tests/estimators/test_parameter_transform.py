"""Search coordinates against finite differences and their defining properties."""

import numpy as np
import pytest

import fsdelib as fsde
from fsdelib.data.observations import prepare_observations
from fsdelib.estimators.drift_transform import DriftTransform
from fsdelib.problem import Problem, build_bounds

NOISE_PARAMS = {"sigma": 2.0, "hurst": 0.4}


def build_transform(drift, params, bounds):
    model = fsde.SDE(drift)
    data = prepare_observations(fsde.datasets.load("nino12").to_numpy() + 10, 0.01)
    problem = Problem(model, data, build_bounds(model, data, {}, bounds))
    return DriftTransform(problem, params | NOISE_PARAMS)


@pytest.mark.parametrize(
    ("drift", "params", "bounds"),
    [
        ("a - b*y", {"a": 20, "b": 2}, {}),
        ("a - b*y", {"a": 20, "b": 2}, {"b": (0, 5), "sigma": (1, 3)}),
        ("a*exp(-b*y) - c", {"a": 3000, "b": 0.5, "c": 20}, {}),
    ],
)
def test_jacobian_matches_finite_differences(drift, params, bounds):
    transform = build_transform(drift, params, bounds)
    x = np.linspace(0.1, 0.3, len(transform.names))

    def compute_values(point):
        return np.array(list(transform.to_params(point).values()))

    differences = [
        compute_values(x + step) - compute_values(x - step) for step in 1e-6 * np.eye(x.size)
    ]
    expected = np.transpose(differences) / 2e-6
    np.testing.assert_allclose(transform.compute_jacobian(x), expected, rtol=1e-5, atol=1e-5)
    assert transform.to_params(0 * x) == pytest.approx(params | NOISE_PARAMS)


def test_step_noise_is_constant_along_the_hurst_coordinate():
    params = build_transform("-y", {}, {}).to_params(np.array([0, 1.0]))
    assert params["hurst"] > 0.5
    assert params["sigma"] * 0.01 ** params["hurst"] == pytest.approx(2 * 0.01**0.4)


def test_coordinate_limits_map_exactly_onto_the_bounds():
    transform = build_transform("a - b*y", {"a": 20, "b": 2.1}, {"b": (0, 5)})
    assert transform.to_params(np.array([0.7, transform.lower[1], 0, 0]))["b"] == 0
    assert transform.to_params(np.array([0.7, transform.upper[1], 0, 0]))["b"] == 5
