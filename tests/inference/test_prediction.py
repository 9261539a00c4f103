import numpy as np
import pandas as pd
import pytest

import fsdelib as fsde
import reference_laws

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
CASES = [
    (fsde.FOU(), {"xi": 0.2, "sigma": 0.5, "hurst": 0.7}),
    (fsde.FOU(noise=True, window=1), {"xi": 0.1, "sigma": 1, "hurst": 0.2, "noise": 0.2}),
    (fsde.FGN(), {"sigma": 2, "hurst": 0.85}),
    (fsde.FBM(noise=True, window=0.5), {"sigma": 2, "hurst": 0.3, "noise": 0.5}),
]


@pytest.mark.parametrize("has_terms", [False, True])
@pytest.mark.parametrize(("model", "params"), CASES)
def test_forecast_matches_dense_universal_kriging(model, params, has_terms):
    rng, times = np.random.default_rng(0), np.arange(230.0)
    regressor = rng.normal(size=230)
    y = reference_laws.draw_series(model, params, 200, rng) + 3
    columns, options, future = [np.ones(230)], {}, {}
    if has_terms:
        angles = 2 * np.pi * times / 3
        columns += [times, np.cos(angles), np.sin(angles), regressor]
        options = {"trend": 1, "period": 3, "exog": pd.Series(regressor[:200], name="rain")}
        future = {"exog": pd.DataFrame({"unused": 0.0, "rain": regressor[200:]})}
        if "xi" in params:
            columns.append(np.exp(-params["xi"] * times))
            options["stationary"] = False
        y += np.sum(columns, axis=0)[:200]
    y[rng.choice(np.arange(1, 199), 40)] = np.nan
    result = fsde.fit(y, model=model, fixed=params, model_selection=False, **options)
    forecast = result.forecast(30, **future)

    rows = np.flatnonzero(np.append(~np.isnan(y), np.ones(30)))
    design, observed = np.transpose(columns)[rows], y[rows[:-30]]
    covariance = reference_laws.build_covariance(model, params, times[rows], 1.0)
    if isinstance(model, fsde.FBM):
        covariance += 1.0  # any variance of the start will do, since the constant is estimated
    weights = np.linalg.solve(covariance[:-30, :-30], covariance[:-30, -30:])
    whitened_design = np.linalg.solve(covariance[:-30, :-30], design[:-30])
    coefficient_covariance = np.linalg.inv(design[:-30].T @ whitened_design)
    leverage = design[-30:] - weights.T @ design[:-30]
    mean = observed @ weights + leverage @ coefficient_covariance @ whitened_design.T @ observed
    variance = covariance[-30:, -30:] - covariance[-30:, :-30] @ weights
    variance += leverage @ coefficient_covariance @ leverage.T
    np.testing.assert_allclose(forecast["mean"], mean, atol=1e-4)
    half_widths = 1.959964 * np.sqrt(variance.diagonal())
    np.testing.assert_allclose(forecast["upper"] - forecast["mean"], half_widths, rtol=1e-5)


@pytest.mark.parametrize(
    "exog", [None, np.ones(4), np.full(5, np.nan), pd.DataFrame({"a": [1] * 5})]
)
def test_forecast_requires_future_regressors(exog):
    y, regressor = np.random.default_rng(0).standard_normal((2, 100))
    result = fsde.fit(y, model=fsde.FGN(), exog=regressor)
    with pytest.raises(ValueError, match="5 rows of finite future values of x1"):
        result.forecast(5, exog=exog)


def test_dated_future_regressors_are_matched_by_date():
    rng, dates = np.random.default_rng(0), pd.date_range("2000", periods=104, freq="MS")
    regressor = pd.Series(rng.standard_normal(104), dates, name="rain")
    y = (5 * regressor + rng.standard_normal(104))[:100]
    result = fsde.fit(y, model=fsde.FGN(), exog=regressor)
    expected = result.forecast(4, exog=regressor.to_numpy()[100:])
    pd.testing.assert_frame_equal(result.forecast(4, exog=regressor[::-1]), expected)
    with pytest.raises(ValueError, match="lacks some of those dates"):
        result.forecast(4, exog=regressor[96:100])
