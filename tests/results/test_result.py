import inspect
import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fsdelib as fsde

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")


@pytest.fixture
def y(theta):
    return fsde.simulate(fsde.FOU(), theta, 600, dt=0.1, seed=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fixed": {"xi": 2}},
        {"fixed": {"xi": 2, "sigma": 0.5, "hurst": 0.7, "mean": 0}},
        {"model": fsde.FOU(noise=True)},
        {"model": fsde.FOU(window=1), "trend": 1, "period": 12, "stationary": False},
        {"model": fsde.FBM(noise=True), "trend": 2},
        {"model": fsde.FGN()},
        {"model": fsde.FBM()},
        {"method": "oracle"},
        {"model": fsde.SDE("-xi*y")},
        {"model": fsde.SDE("-xi*y"), "method": "euler"},
    ],
)
@pytest.mark.parametrize("gaps", [False, True])
def test_result_supports_summary_pickle_forecast_and_plot(y, options, gaps):
    y[7::40] += np.nan if gaps else 0
    series = pd.Series(y, pd.date_range("1970", periods=600, freq="MS"), name=r"$\bad{$ <b>")
    result = pickle.loads(pickle.dumps(fsde.fit(series, dt=0.1, **options)))
    assert result.model_comparison["selected"].sum() == 1
    assert "month" in result.summary() and "<table" in result.summary()._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["params"] == dict(
        result.params
    )
    forecast = result.forecast(3)
    assert forecast.index[0] == pd.Timestamp("2020-01-01")
    assert ((forecast["lower"] < forecast["mean"]) & (forecast["mean"] < forecast["upper"])).all()
    figure = result.plot()
    figure.canvas.draw()
    assert len(figure.axes) >= 3 and all(ax.has_data() for ax in figure.axes)
    plt.close(figure)


def test_information_criteria_count_free_parameters(y):
    result = fsde.fit(y, fixed={"mean": 0})
    assert result.aic == 6 - 2 * result.loglik
    assert result.bic == pytest.approx(3 * np.log(600) - 2 * result.loglik)


def test_fitted_params_work_with_selected_and_original_model(y):
    steps, regressor = np.arange(600), np.random.default_rng(0).standard_normal(600)
    series = y + steps / 50 + np.cos(2 * np.pi * steps / 12) + regressor
    model = fsde.FOU(window=1)
    result = fsde.fit(series, dt=0.1, model=model, period=12, exog=regressor)
    params = result.params
    expected = fsde.FOU(window=1).autocovariance(0.2, dict(params[:3]), dt=0.1)
    assert result.model.autocovariance(0.2, dict(params)) == pytest.approx(expected)
    assert model.autocovariance(0.2, params) == pytest.approx(expected)
    trend = params["mean"] + params["trend"] * 0.1 * steps[:24]
    angles = 2 * np.pi * steps[:24] / 12
    cycle = params["cos1"] * np.cos(angles) + params["sin1"] * np.sin(angles)
    for simulated in (result.model, model):
        paths = fsde.simulate(simulated, params, 24, dt=0.1, paths=4000, seed=0)
        np.testing.assert_allclose(paths.mean(0), trend + cycle, atol=0.03)


def test_selected_window_carries_over_to_original_model(theta):
    result = fsde.fit(fsde.simulate(fsde.FOU(window=1), theta, 20_000, dt=0.1, seed=0), dt=0.1)
    expected = fsde.FOU(window=1).autocovariance(0, dict(result.params), dt=0.1)
    assert fsde.FOU().autocovariance(0, result.params) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="no period, so cos1 are ignored"):
        fsde.simulate(fsde.FOU(), theta | {"cos1": 1}, 10, dt=0.1)


def test_summary_explains_interval_that_spans_two_maxima():
    results = [fsde.fit(y) for y in fsde.fgn(663, 0.83, paths=6, seed=0)]
    explained = 0
    for result in results:
        lower, upper = result.conf_int().loc["hurst"]
        is_contradictory = lower < 0.5 < upper and result.test_brownian().p_value < 0.04
        explained += is_contradictory
        assert "on both sides" in " ".join(result.summary().split()) or not is_contradictory
    assert explained


@pytest.mark.parametrize("function", [fsde.Result.plot, fsde.sensitivity.Sensitivity.plot])
def test_plot_methods_have_signatures(function):
    assert inspect.signature(function).return_annotation == "Figure"
