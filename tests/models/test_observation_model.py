import numpy as np
import pytest
from scipy import linalg

import fsdelib as fsde
import reference_laws


@pytest.mark.parametrize("window", [0.01, 0.5, 1])
@pytest.mark.parametrize("hurst", [0.02, 0.5, 0.98])
@pytest.mark.parametrize("xi", [0.01, 2, 100])
def test_averaged_autocovariance_matches_quadrature(xi, hurst, window):
    model = fsde.FOU(window=window, noise=True)
    params = {"xi": xi, "sigma": 2, "hurst": hurst, "noise": 0.1}
    lags = 0.1 * np.array([0, 0.003, 0.3, 1, 1.5, 2, 50])
    expected = reference_laws.build_covariance(model, params, lags, 0.1)[0]
    actual = model.autocovariance(lags, params, dt=0.1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9 * expected[0])


def test_brownian_step_means_have_known_increment_covariance():
    """Integrating min(s, t) over two unit windows gives 2/3 and 1/6."""
    params = {"sigma": 1, "hurst": 0.5}
    actual = fsde.FBM(window=1).compute_autocovariances([params], np.arange(4), 1)[0]
    np.testing.assert_allclose(actual, [2 / 3, 1 / 6, 0, 0], atol=1e-8)


@pytest.mark.parametrize("hurst", [0.02, 0.98])
@pytest.mark.parametrize("model", [fsde.FOU(True, 1), fsde.FBM(True, 0.3), fsde.FOU(window=0.5)])
def test_simulated_paths_have_dense_covariance(model, hurst):
    params = {"xi": 2, "sigma": 3, "hurst": hurst, "noise": 0.1}
    params = {name: value for name, value in params.items() if name in model.names}
    paths = fsde.simulate(model, params, 24, dt=0.1, paths=20_000, seed=1)
    covariance = reference_laws.build_covariance(model, params, 0.1 * np.arange(24), 0.1)
    if isinstance(model, fsde.FBM):
        paths, covariance = paths[:, 1:] - paths[:, :1], covariance[1:, 1:]
    white = linalg.solve_triangular(linalg.cholesky(covariance, lower=True), paths.T, lower=True)
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 0.045  # 4.5 errors on the diagonal


@pytest.mark.parametrize(
    "options", [{"window": 1.5}, {"window": -1}, {"window": "1"}, {"noise": 0.2}]
)
def test_invalid_observation_model_is_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        fsde.FOU(**options)
