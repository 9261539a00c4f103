import numpy as np
import pytest
from scipy import stats

import fsdelib as fsde
from fsdelib.estimators import contrasts
from fsdelib.estimators.augmentation import LagMaps
from fsdelib.estimators.law_families import EulerFamily, EulerGrid, OracleFamily
from fsdelib.estimators.laws import EmpiricalLaw, NormalLaw

PARAMS = {"xi": 2.0, "sigma": 0.5, "hurst": 0.7, "mean": 0.1, "noise": 0.05}


def compute_distance(contrast, law):
    return np.linalg.norm(contrast.compute_residuals(law)[0])


@pytest.fixture
def samples():
    return np.random.default_rng(0).normal([[[0]], [[0.3]]], size=(2, 60, 3))


def test_cf_contrast_matches_kernel_formula(samples):
    x, y = samples
    nodes = contrasts.build_quadrature(3, 2.5, 2**13)
    contrast = contrasts.build_cf_contrast(EmpiricalLaw(x[None]), nodes, standardize=False)
    actual = compute_distance(contrast, EmpiricalLaw(y[None]))
    assert actual == pytest.approx(fsde.cf_distance(x, y, p=2.5), rel=0.01)


@pytest.mark.parametrize("p", [1, 2, 3, 400])
def test_wasserstein_contrast_on_line_matches_exact_distance(samples, p):
    x = samples[0, :, :1]
    y = samples[1, :45, :1]
    contrast = contrasts.build_wasserstein_contrast(EmpiricalLaw(x[None]), p, standardize=False)
    actual = compute_distance(contrast, EmpiricalLaw(y[None]))
    assert actual == pytest.approx(fsde.wasserstein(x, y, p=p), rel=2e-3)


def test_sliced_contrast_matches_random_projections_and_is_below_wasserstein(samples):
    x, y = samples
    directions = stats.uniform_direction(3).rvs(5000, random_state=1)
    differences = np.sort(x @ directions.T, axis=0) - np.sort(y @ directions.T, axis=0)
    contrast = contrasts.build_wasserstein_contrast(EmpiricalLaw(x[None]), 2, standardize=False)
    actual = compute_distance(contrast, EmpiricalLaw(y[None]))
    assert actual == pytest.approx(np.sqrt(np.mean(differences**2)), rel=0.1)  # 32 directions
    assert actual < fsde.wasserstein(x, y, p=2)


def test_wasserstein_contrast_between_normal_laws_matches_closed_form():
    first = NormalLaw(np.array([[1.0]]), np.array([[[4.0]]]))
    second = NormalLaw(np.array([[5.0]]), np.array([[[25.0]]]))
    contrast = contrasts.build_wasserstein_contrast(first, 2, standardize=False)
    expected = np.hypot(5 - 1, 5 - 2)  # the differences of the means and standard deviations
    assert compute_distance(contrast, second) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", ["oracle", "euler"])
@pytest.mark.parametrize("order", [None, 1.5, 2, 4])
def test_gradient_of_squared_distance_matches_central_differences(method, order):
    model = fsde.FOU(noise=True)
    lag_maps = LagMaps([1, 3])
    rng = np.random.default_rng(2)
    family = OracleFamily(model, lag_maps, 0.1)
    if method == "euler":
        family = EulerFamily(model, lag_maps, EulerGrid(0.05, 2, 500), np.zeros(1), rng)
    data_law = EmpiricalLaw(rng.normal(0, 0.1, (1, 300, 3)))
    if order is None:
        contrast = contrasts.build_cf_contrast(data_law, contrasts.build_quadrature(3, 6, 64), True)
    else:
        contrast = contrasts.build_wasserstein_contrast(data_law, order, True)

    def compute_square(name, step):
        law = family.compute_law(PARAMS | {name: PARAMS[name] + step}, [])
        return compute_distance(contrast, law) ** 2

    rows = contrast.compute_residuals(family.compute_law(PARAMS, list(PARAMS)))
    expected = [
        (compute_square(name, 1e-3) - compute_square(name, -1e-3)) / 2e-3 for name in PARAMS
    ]
    np.testing.assert_allclose(2 * rows[1:] @ rows[0], expected, rtol=0.01)
