"""The quasi-likelihood against a dense Gaussian density."""

import numpy as np
import pytest
from scipy import stats

import fsdelib as fsde
from fsdelib.data.observations import prepare_observations
from fsdelib.likelihoods import quasi
from fsdelib.problem import Problem, build_bounds

MODEL = fsde.SDE(["-a*y1**3 + b*y2", "-b*y1 - a*y2"])
PARAMS = {"a": 1.0, "b": 2.0, "sigma11": 1.0, "sigma21": 0.5, "sigma22": 0.8, "hurst": 0.3}


def compute_dense_loglik(times, y, params, max_duration):
    a, b = params["a"], params["b"]
    drift = np.column_stack([-a * y[:, 0] ** 3 + b * y[:, 1], -b * y[:, 0] - a * y[:, 1]])
    halves = np.diff(times) / 2
    is_used = 2 * halves <= max_duration
    residuals = np.diff(y, axis=0) - halves[:, None] * (drift[1:] + drift[:-1])
    determinants = (1 + 3 * a * halves * y[1:, 0] ** 2) * (1 + a * halves) + (b * halves) ** 2
    variogram = np.abs(times[:, None] - times) ** (2 * params["hurst"])
    time_covariance = -np.diff(np.diff(variogram, axis=0), axis=1)[np.ix_(is_used, is_used)] / 2
    sigma = np.array([[params["sigma11"], 0], [params["sigma21"], params["sigma22"]]])
    covariance = np.kron(time_covariance, sigma @ sigma.T)
    density = stats.multivariate_normal(cov=covariance).logpdf(residuals[is_used].ravel())
    return density + np.log(determinants[is_used]).sum()


@pytest.mark.parametrize("hurst", [0.01, 0.3, 0.5, 0.8, 0.99])
@pytest.mark.parametrize("is_regular", [True, False])
def test_loglik_matches_the_dense_density(hurst, is_regular, monkeypatch):
    monkeypatch.setattr(quasi, "BATCH_VALUES", 1)  # one batch for each drift
    params = PARAMS | {"hurst": hurst}
    y = fsde.simulate(MODEL, params, 600, dt=0.025, y0=0, seed=0)
    rng = np.random.default_rng(0)
    rows = np.arange(0, 600, 4) if is_regular else np.sort(rng.choice(600, 150, replace=False))
    data = prepare_observations(y[rows], None, rows * 0.025)
    likelihood = quasi.QuasiLikelihood(Problem(MODEL, data, build_bounds(MODEL, data, {}, {})))
    points = [params, params | {"a": 1.01}, params | {"sigma21": 0.4}]

    max_duration = quasi.MAX_INTERVAL_STEPS * data.dt * (1 + 1e-9)
    expected = [compute_dense_loglik(rows * 0.025, y[rows], p, max_duration) for p in points]
    actual = likelihood.compute_logliks(data.values[None], points)
    np.testing.assert_allclose(actual, expected, atol=0.02)
    assert likelihood.compute_loglik_terms(data.values, params).sum() == pytest.approx(actual[0])
