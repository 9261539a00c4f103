import pickle

import numpy as np
import pytest
from scipy import linalg

import fsdelib as fsde

CUBIC = fsde.SDE("-xi*y - lam*y**3")
PLANE = fsde.SDE(["-a*y1 + b*y2", "-b*y1 - a*y2"])
SPIN = {"a": 1, "b": 2, "sigma11": 1, "sigma21": 0.5, "sigma22": 0.8}


@pytest.mark.parametrize(("u", "hurst"), [(0.2, 0.7), (0.2, 0.1), (5, 0.9), (0.001, 0.92)])
def test_fou_paths_are_whitened_by_the_dense_cholesky_factor(u, hurst):
    params = {"xi": u, "sigma": 3, "hurst": hurst, "mean": 7}
    paths = fsde.simulate(fsde.FOU(), params, 64, dt=1, paths=20_000, seed=1)
    root = linalg.cholesky(
        linalg.toeplitz(fsde.FOU().autocovariance(range(64), params)), lower=True
    )
    white = linalg.solve_triangular(root, paths.T - 7, lower=True)
    assert np.abs(white @ white.T / 20_000 - np.eye(64)).max() < 0.045  # 4.5 errors on the diagonal


@pytest.mark.parametrize("dt", [0.001, 0.1, 10])
def test_ordinary_ou_has_its_variance_at_any_step(dt):
    params = {"xi": 2, "sigma": 0.3, "hurst": 0.5}
    paths = fsde.simulate(fsde.FOU(), params, 3, dt=dt, paths=50_000, seed=2)
    np.testing.assert_allclose(paths.var(0), 0.0225, rtol=0.03)


@pytest.mark.parametrize("model", [fsde.FOU(), fsde.SDE("-xi*y")])
def test_paths_from_y0(model):
    params, t = {"xi": 2, "sigma": 0.3, "hurst": 0.5}, 0.1 * np.arange(8)
    paths = fsde.simulate(model, params, 8, dt=0.1, y0=3, paths=40_000, seed=3)
    np.testing.assert_allclose(paths.mean(0), 3 * np.exp(-2 * t), atol=0.004)
    np.testing.assert_allclose(paths.var(0), 0.0225 * -np.expm1(-4 * t), rtol=0.03, atol=1e-20)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (fsde.FOU(noise=True), {"xi": 1, "sigma": 1, "noise": 0.1}),
        (fsde.FBM(), {"sigma": 1}),
        (fsde.FGN(), {"sigma": 1}),
        (CUBIC, {"xi": 1, "lam": 1, "sigma": 1}),
        (PLANE, SPIN),
    ],
)
@pytest.mark.parametrize("n", [1, 5])
def test_shapes_seeds_and_pickling(model, params, n):
    params, tail = params | {"hurst": 0.6}, (2,) * (model is PLANE)
    assert fsde.simulate(model, params, n, dt=0.1).shape == (n, *tail)
    paths = fsde.simulate(model, params, n, dt=0.1, paths=3, seed=1)
    assert paths.shape == (3, n, *tail)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(paths, fsde.simulate(copy, params, n, dt=0.1, paths=3, seed=1))
