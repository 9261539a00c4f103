import numpy as np
import pytest
from scipy.linalg import toeplitz

import fsdelib as fsde
from fsdelib.estimators.augmentation import LagMaps

SQUARES = np.array([1, 4, 9, 16, 25])


@pytest.mark.parametrize(
    ("lags", "expected"),  # the differences of SQUARES, by the definitions (2.7) and (2.9)
    [
        (0, [[1], [4], [9], [16], [25]]),
        (2, [[1, 3, 8], [4, 5, 12], [9, 7, 16]]),
        ([3], [[1, 15], [4, 21]]),
        ([[1, -2, 1]], [[1, 2], [4, 2], [9, 2]]),
    ],
)
def test_augment_applies_count_list_and_matrix(lags, expected):
    assert fsde.augment(SQUARES, lags).tolist() == expected


def test_augment_orders_coordinates_by_map_then_by_column():
    assert fsde.augment(np.column_stack([SQUARES, -SQUARES]), 1)[0].tolist() == [1, -1, 3, -3]


def test_augment_confines_missing_value_to_coordinates_that_read_it():
    points = fsde.augment([1, np.nan, 9], 2)
    np.testing.assert_array_equal(points, [[1, np.nan, 8]])


@pytest.mark.parametrize("lags", [-1, 1.5, [0, 1], [2, 2], "2", 9, 10**9, 1e300])
def test_augment_rejects_invalid_lags(lags):
    with pytest.raises(ValueError, match="lags"):
        fsde.augment(SQUARES, lags)


def test_covariances_match_dense_toeplitz_product():
    autocovariance = 0.8 ** np.arange(6)
    matrix = np.array([[1, 0, 0, 0, 0, 0], [-1, 0, 1, 0, 0, 0], [-1, 0, 0, 0, 0, 1]])
    lag_maps = LagMaps([2, 5])
    actual = lag_maps.build_covariances(autocovariance[None, lag_maps.lags])[0]
    np.testing.assert_allclose(actual, matrix @ toeplitz(autocovariance) @ matrix.T)
