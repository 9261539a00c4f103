import numpy as np
import pytest
from scipy.optimize import least_squares

import fsdelib as fsde
from fsdelib.data.observations import prepare_observations
from fsdelib.estimators import contrasts
from fsdelib.estimators.augmentation import augment_observations
from fsdelib.estimators.law_families import EulerFamily, EulerGrid, plan_euler_grid
from fsdelib.estimators.laws import EmpiricalLaw
from fsdelib.estimators.least_squares import find_tied_minima
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.problem import Problem, build_bounds


@pytest.mark.slow
def test_control_variate_search_matches_direct_minimum_for_all_paths(theta):
    model = fsde.FOU()
    names = list(theta)
    data = prepare_observations(fsde.simulate(model, theta, 8000, dt=0.1, seed=0), 0.1, None)
    problem = Problem(model, data, build_bounds(model, data, {"mean": 0}, {}))
    lag_maps, points = augment_observations(problem, None)
    nodes = contrasts.build_quadrature(6, 16, 64)
    contrast = contrasts.build_cf_contrast(EmpiricalLaw(points[None]), nodes, standardize=True)
    grid = EulerGrid(gamma=0.05, stride=2, point_count=2000, path_count=6)
    family = EulerFamily(model, lag_maps, grid, data.values[0], np.random.default_rng(1))

    def compute_residuals(values):
        laws = family.draw_laws(dict(zip(names, values, strict=True), mean=0), [], range(6))
        return np.mean([contrast.compute_residuals(law)[0] for law in laws], axis=0)

    expected = least_squares(compute_residuals, list(theta.values()), diff_step=1e-3).x
    start = ParameterTransform(problem, {"xi": 1.2, "sigma": 0.4, "hurst": 0.6, "mean": 0}, {})
    (minimum,) = find_tied_minima(contrast, family, [start], 0)
    # The tolerance is about a twentieth of the relative standard error of xi at n = 8000.
    np.testing.assert_allclose([minimum.params[name] for name in names], expected, rtol=0.005)


def test_default_grid_splits_long_simulation_into_short_paths():
    grid = plan_euler_grid(0.1, 0.2, 10**5, None, None)
    assert grid.path_count * grid.point_count == pytest.approx(2 * 10**5, rel=1e-3)
    assert grid.point_count * grid.stride < 2**19


def test_default_grid_keeps_one_path_under_weak_mean_reversion():
    assert plan_euler_grid(1, 1e-5, 10**6, None, None).path_count == 1
