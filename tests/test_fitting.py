import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fsdelib as fsde

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
METHODS = ["likelihood", "oracle", pytest.param("euler", marks=pytest.mark.slow)]
NOISE = np.random.default_rng(0).standard_normal(2000)


@pytest.fixture
def y(theta):
    return fsde.simulate(fsde.FOU(), theta, 600, dt=0.1, seed=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("a", "b", "unit"), [(1e-8, 1e-7, 1), (1e8, -3e9, 365), (1, 0, 1e-6)])
def test_fit_is_equivariant_under_change_of_units(y, method, a, b, unit):
    xi, sigma, hurst, mean = fsde.fit(y, dt=0.1, method=method).params
    expected = [xi / unit, a * sigma / unit**hurst, hurst, a * mean + b]
    actual = fsde.fit(a * y + b, dt=0.1 * unit, method=method).params
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize(("a", "unit"), [(1e-8, 365), (1e8, 1e-4)])
def test_sde_fit_is_equivariant_under_change_of_units(y, a, unit):
    model = fsde.SDE("-xi*y - lam*y**3")
    xi, lam, sigma, hurst = fsde.fit(y, dt=0.1, model=model).params
    expected = [xi / unit, lam / a**2 / unit, a * sigma / unit**hurst, hurst]
    np.testing.assert_allclose(
        fsde.fit(a * y, dt=0.1 * unit, model=model).params, expected, rtol=1e-5
    )


@pytest.mark.parametrize("method", METHODS)
def test_input_types_give_same_fit_and_are_not_modified(y, method):
    integers = np.round(5000 * y)
    shuffled = pd.Series(integers, np.random.default_rng(0).permutation(600) + 7)
    expected = fsde.fit(integers, method=method).params
    for given in (
        integers.astype(np.int16),
        integers.astype("f4"),
        integers[:, None],
        list(integers),
        shuffled,
    ):
        assert fsde.fit(given, method=method).params.equals(expected)
        assert np.array_equal(np.ravel(given), np.round(5000 * y))


def test_missing_frame_equals_nan(y):
    frames = np.delete(np.arange(600), [5, 100, 101])
    with_nan = np.where(np.isin(np.arange(600), frames), y, np.nan)
    assert fsde.fit(y[frames], times=frames).loglik == pytest.approx(fsde.fit(with_nan).loglik)
    assert abs(fsde.fit(y[frames]).loglik - fsde.fit(with_nan).loglik) > 0.01


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("series", "model", "message"),
    [
        (NOISE.cumsum(), fsde.FOU(), r"No mean reversion.*FBM\(\)"),
        (100 * np.exp(0.01 * NOISE.cumsum()), fsde.FOU(), "No mean reversion"),
        (NOISE, fsde.FOU(), "white noise or returns"),
        (NOISE, fsde.FBM(), "white noise or returns"),
        (NOISE.cumsum(), fsde.FGN(), "looks like a path"),
        (NOISE.cumsum().cumsum(), fsde.FBM(), "at its bound"),
        (np.convolve(NOISE, np.hanning(40), "valid"), fsde.FOU(), "at its bound"),
    ],
)
def test_misspecified_series_gives_warning(series, model, message, method):
    with pytest.warns(fsde.FitWarning, match=message):
        fsde.fit(series, model=model, method=method)


@pytest.mark.slow
def test_planar_free_diffusion_gives_warning():
    model = fsde.SDE(["a*(m1 - y1)", "a*(m2 - y2)"])
    with pytest.warns(fsde.FitWarning, match="No mean reversion"):
        figure = fsde.fit(NOISE.reshape(-1, 2).cumsum(0) + np.array([0, 500]), model=model).plot()
    assert "less the mean" in figure.axes[0].get_ylabel()
    plt.close(figure)


@pytest.mark.slow
def test_random_walk_interval_for_xi_reaches_zero():
    for walk in fsde.fbm(1000, 0.5, paths=30, seed=2):
        result = fsde.fit(walk)
        assert result.conf_int().loc["xi", "lower"] < result.params["xi"] / 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mle"}, "method must"),
        ({"model": "fou"}, "model must"),
        ({"fixed": {"H": 0.5}}, "'H'"),
        ({"fixed": {"hurst": 1.2}}, "hurst must"),
        ({"bounds": {"xi": (3, 1)}}, "in order"),
        ({"bounds": {"xi": 3}}, "pair"),
        ({"bounds": {"xi": (1, 2)}, "fixed": {"xi": 3}}, "outside its bounds"),
        ({"trend": 3}, "trend must"),
        ({"period": 1}, "at least 2 steps"),
        ({"dt": 1e300}, "dt is 1e.300.*another unit"),
        ({"exog": np.ones(599)}, "599 rows"),
        ({"exog": np.ones(600)}, "x1 are constant or collinear"),
        ({"exog": np.full(600, np.nan)}, "missing or infinite at position 0"),
        ({"exog": pd.DataFrame({"sigma": NOISE[:600]})}, "'sigma' is in use"),
        ({"model": fsde.SDE("-a*y"), "trend": 1}, "takes no trend"),
        ({"method": "oracle", "period": 12}, "takes no cycle"),
        ({"method": "euler", "model": fsde.FOU(window=1)}, "takes no window"),
        ({"model": fsde.FOU(noise=False), "fixed": {"noise": 1}}, "not 'noise'"),
        ({"lags": 2}, "takes no option lags"),
        ({"model": fsde.SDE(["-y1", "-y2"])}, "2 series"),
    ],
)
def test_invalid_options_are_refused(y, options, cause):
    with pytest.raises(ValueError, match=cause):
        fsde.fit(y, **options)


@pytest.mark.parametrize("factor", [1e160, 1e-160])
def test_data_beyond_range_of_squares_are_refused(y, factor):
    with pytest.raises(ValueError, match=r"size is .* another unit"):
        fsde.fit(y * factor)


@pytest.mark.parametrize(("factor", "dt"), [(1e99, 1e-49), (1e-99, 1e49)])
def test_extreme_units_give_same_interval_for_hurst(y, factor, dt):
    actual = fsde.fit(y * factor, dt=dt).conf_int().loc["hurst"]
    np.testing.assert_allclose(actual, fsde.fit(y).conf_int().loc["hurst"], atol=1e-3)


def test_regressors_follow_reordered_and_missing_rows(y):
    dates = pd.date_range("1970", periods=600, freq="MS")
    regressor = pd.Series(NOISE[:600], dates, name="rain")
    series = (y + 2 * regressor).mask(regressor > 2.5)
    expected = fsde.fit(series, exog=regressor).params
    assert expected["rain"] == pytest.approx(2, abs=0.02)
    assert fsde.fit(series[::-1], exog=regressor).params.equals(expected)
    assert fsde.fit(series[::-1], exog=regressor[::-1]).params.equals(expected)
