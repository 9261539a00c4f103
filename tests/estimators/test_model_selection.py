"""The default fit, on series drawn from dense covariances."""

import numpy as np
import pandas as pd
import pytest

import fsdelib as fsde
import reference_laws

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
OU = {"xi": 0.1, "sigma": 1, "hurst": 0.5}
BROWNIAN = {"sigma": 1, "hurst": 0.5}
STEPS = np.arange(1000)


def draw_series(model, params, count=None, n=1000):
    return reference_laws.draw_series(model, params, n, np.random.default_rng(0), count)


def compute_coverage(results, truth):
    ends = np.array([result.conf_int().loc[list(truth)] for result in results])
    values = np.array(list(truth.values()))
    return np.mean((ends[..., 0] <= values) & (values <= ends[..., 1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "params", "mean", "expected"),
    [
        (fsde.FOU(), OU, 0, "point samples"),
        (fsde.FOU(window=1), OU | {"hurst": 0.75}, 0, "step means"),
        (fsde.FOU(noise=True), OU | {"hurst": 0.75, "noise": 0.7}, 0, "noisy point samples"),
        (fsde.FOU(), OU, 100 * np.exp(-0.1 * STEPS), "point samples, free start"),
        (fsde.FOU(), OU, 1e5 * np.exp(-0.1 * STEPS), "point samples, free start"),
        (fsde.FBM(window=1), BROWNIAN, 0, "step means"),
        (fsde.FBM(), BROWNIAN, 0.5 * STEPS, "point samples, linear trend"),
        (fsde.FGN(), BROWNIAN | {"hurst": 0.6}, STEPS / 400, "increments, linear trend"),
    ],
)
def test_selection_finds_model_and_intervals_cover(model, params, mean, expected):
    # An observation model gains only about 4 in log-likelihood for each thousand points.
    series = draw_series(model, params, 20, n=len(mean) if np.ndim(mean) else 2000)
    results = [fsde.fit(y + mean, model=type(model)()) for y in series]
    assert np.mean([result.model.description == expected for result in results]) > 0.6
    truth = {name: value for name, value in params.items() if name != "noise"}
    assert compute_coverage(results, truth) >= 0.8  # three standard errors below 95%


def test_cycle_is_selected_only_with_dates_and_is_forecast():
    cycle = 3 * np.cos(2 * np.pi * np.arange(1012) / 12) + np.sin(4 * np.pi * np.arange(1012) / 12)
    y = draw_series(fsde.FGN(), {"sigma": 1, "hurst": 0.7}) + cycle[:1000]
    dated = pd.Series(y, pd.date_range("1930", periods=1000, freq="MS"))
    result = fsde.fit(dated, model=fsde.FGN())
    assert result.model.names[3:] == ("cos1", "sin1", "cos2", "sin2")
    truth = pd.Series({"hurst": 0.7, "cos1": 3, "sin1": 0, "cos2": 0, "sin2": 1})
    assert ((result.params - truth) / result.std_err).abs().max() < 4
    assert np.ptp(result.forecast(12)["mean"] - cycle[1000:]) < 1
    assert "cos1" not in fsde.fit(y, model=fsde.FGN()).params
    assert "cos1" not in fsde.fit(dated, model=fsde.FGN(), period=0).params


def test_stated_terms_are_never_overridden():
    y = draw_series(fsde.FOU(window=1), OU | {"hurst": 0.75}) + STEPS / 5 + 300 * 0.9**STEPS
    assert fsde.fit(y).model.description == "step means, linear trend, free start"
    stated = fsde.fit(y, model=fsde.FOU(window=0, noise=False), trend=0, stationary=True)
    assert stated.model.description == "point samples" and len(stated.model_comparison) == 1
    assert stated.params.equals(fsde.fit(y, model_selection=False).params)
    named = fsde.fit(y, fixed={"noise": 0.01}, bounds={"trend": (0, 1)}).model_comparison
    assert named.index.str.contains("noisy .*linear trend").all() and len(named) > 1


def test_nino12_does_not_reject_ordinary_ou():
    y = fsde.datasets.load("nino12")
    result, plain = fsde.fit(y, dt=1 / 12), fsde.fit(y, dt=1 / 12, model_selection=False)
    assert result.test_brownian().p_value > 0.05 > plain.test_brownian().p_value
    assert result.conf_int().loc["hurst", "lower"] < 0.5
    lower, upper = plain.conf_int().loc["hurst"]
    assert f"[{lower:.3f}, {upper:.3f}]" in " ".join(result.summary().split())
    assert result.model_comparison.query("selected")["loglik"].item() == result.loglik


def test_brownian_test_agrees_with_interval():
    result = fsde.fit(fsde.datasets.load("nino12"))
    lower = result.conf_int(1 - result.test_brownian().p_value).loc["hurst", "lower"]
    assert lower == pytest.approx(0.5, abs=0.003)


def test_irregular_times_get_no_window():
    rng = np.random.default_rng(0)
    result = fsde.fit(draw_series(fsde.FOU(), OU, n=200), times=rng.uniform(0.5, 1.5, 200).cumsum())
    assert not result.model_comparison.index.str.contains("means").any()


def test_regressor_that_holds_trend_suppresses_trend_selection():
    y = draw_series(fsde.FOU(), OU) + STEPS / 20
    result = fsde.fit(y, exog=pd.Series(STEPS + 1950.0, name="year"))
    assert "trend" not in result.params
    assert result.params["year"] == pytest.approx(0.05, abs=4 * result.std_err["year"])


@pytest.mark.slow
def test_fgn_breaks_tie_towards_long_memory():
    series = draw_series(fsde.FGN(), {"sigma": 1, "hurst": 0.83}, 60, n=663)
    results = [fsde.fit(y) for y in series]
    assert np.mean([result.params["hurst"] < 0.5 for result in results]) < 0.15
    assert "FGN() fits as well" in "".join(result.summary() for result in results[:3])
