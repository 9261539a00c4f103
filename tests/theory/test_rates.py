import numpy as np
import pytest

from fsdelib.theory.rates import slope


def test_slope_recovers_exact_power_law_of_root_mean_square():
    x = np.array([1.0, 10.0, 100.0])
    fit = slope(x, np.outer([1, -7], x**-0.5), power=2)
    assert fit.value == pytest.approx(-0.5)
    assert fit.constant == pytest.approx(5)  # √((1 + 49) / 2)
    assert fit.error == pytest.approx(0, abs=1e-12)  # every resample has the same slope


def test_standard_error_matches_delta_method():
    row_count = 2000
    samples = np.random.default_rng(0).exponential(size=(row_count, 2))
    # The slope is log(mean₂ / mean₁), and the logarithm of each mean has variance 1 / row_count.
    assert slope([1, np.e], samples).error == pytest.approx((2 / row_count) ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    ("x", "shape", "message"),
    [([1, 2], (1, 2), "rows"), ([1, 2, 3], (5, 2), "column"), ([0, 1], (5, 2), "positive")],
)
def test_slope_rejects_invalid_arguments(x, shape, message):
    with pytest.raises(ValueError, match=message):
        slope(x, np.ones(shape))
