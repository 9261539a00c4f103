import numpy as np
import pandas as pd
import pytest

from fsdelib.identifiability import fold, twins
from fsdelib.identifiability.collisions import tabulate_twins

THETA = {"xi": 2, "sigma": 0.5, "hurst": 0.7}


@pytest.mark.parametrize(
    ("xi", "hurst"),
    [(2, 0.7), (2, 0.5), (0.001, 0.3), (1, 0.02), (0.001, 0.99), (100, 0.9), (15, 0.1), (100, 0.2)],
)
def test_twin_has_equal_moments_and_relation_is_symmetric(xi, hurst, covariances):
    theta = {"xi": xi, "sigma": 0.5, "hurst": hurst}
    (twin,) = twins(theta, 0.1)
    assert abs(twin["hurst"] - hurst) > 1e-3
    assert covariances(twin, 0.1, (1, 2)) == pytest.approx(covariances(theta, 0.1, (1, 2)), 1e-10)
    assert twins(twin, 0.1) == [pytest.approx(theta, 1e-6)]


def test_twins_coincide_on_fold():
    fold_u = fold(0.7)
    (twin,) = twins(THETA | {"xi": 0.999 * fold_u}, 1)
    assert 0.7 < twin["hurst"] < 0.701
    assert twins(THETA | {"xi": fold_u}, 1) == []


def test_twins_accepts_fitted_parameters():
    assert twins(pd.Series(THETA | {"mean": -3}), 0.1) == twins(THETA, 0.1)


def test_twins_rejects_invalid_input():
    with pytest.raises(ValueError, match="not a range"):
        twins(THETA | {"xi": (1, 2)}, 0.1)
    with pytest.raises(ValueError, match="h must be a positive number"):
        twins(THETA, 0)


def test_tabulated_twins_have_equal_correlations(rho):
    u = np.array([0.2, 0.01, 3.0, 0.8])
    hurst = np.array([0.7, 0.2, 0.9, 0.15])
    twin_log_u, twin_hurst = tabulate_twins(np.log(u), hurst)
    assert np.all(np.abs(twin_hurst - hurst) > 0.01)
    for lag in (1, 2):
        expected = [float(rho(*point)) for point in zip(lag * u, hurst, strict=True)]
        twin_points = zip(lag * np.exp(twin_log_u), twin_hurst, strict=True)
        assert [float(rho(*point)) for point in twin_points] == pytest.approx(expected, abs=1e-11)


def test_tabulated_twin_is_nan_for_negative_correlation():
    assert np.isnan(tabulate_twins(np.log([3.0]), np.array([0.1]))).all()
