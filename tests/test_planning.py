import math

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.linalg import toeplitz
from scipy.special import ndtri

import fsdelib as fsde
from fsdelib import planning
from fsdelib.inference.fisher_information import FisherInformation, compute_mean_information

QUANTILE = ndtri(0.975)
DT = 0.1
SMOOTH = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
BROWNIAN = {"sigma": 1, "hurst": 0.5}


def build_fbm_increment_covariance(params, window, n):
    """Return the covariance matrix of the n − 1 increments of measured fBm, in closed form."""
    lags, power = np.arange(-1.0, n), 2 * params["hurst"]
    variogram = np.abs(lags) ** power
    if window:  # the mean of |τ + u − v|^2H over two windows is a second difference
        terms = [np.abs(lags + shift) ** (power + 2) for shift in (-window, 0, window)]
        variogram = (terms[0] - 2 * terms[1] + terms[2]) / ((power + 1) * (power + 2) * window**2)
    covariance = -(params["sigma"] ** 2) * DT**power * variogram / 2
    covariance += params.get("noise", 0) ** 2 * (lags == 0)
    return toeplitz(-np.diff(covariance, 2))


def compute_dense_information(build_covariance, params, names):
    """Return ½ tr(K⁻¹ ∂ᵢK K⁻¹ ∂ⱼK) by dense linear algebra."""
    inverse, scores = np.linalg.inv(build_covariance(params)), []
    for name in names:
        step = 1e-4 * params[name]
        upper = build_covariance(params | {name: params[name] + step})
        lower = build_covariance(params | {name: params[name] - step})
        scores.append(inverse @ (upper - lower) / (2 * step))
    return np.einsum("iab,jba->ij", scores, scores) / 2


def compute_std_errors(information):
    return np.sqrt(np.diag(np.linalg.inv(information)))


@pytest.mark.parametrize("window", [0, 0.5, 1])
@pytest.mark.parametrize("hurst", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("n", "tolerance"), [(10, 1e-4), (200, 1e-4), (450, 0.05)])
def test_information_matches_dense_trace_for_measured_fbm(window, hurst, n, tolerance):
    # Beyond 200 observations, Whittle's limit may take a third of the 15% that a plan allows.
    params = {"sigma": 2, "hurst": hurst, "noise": 0.1}
    expected = compute_dense_information(
        lambda values: build_fbm_increment_covariance(values, window, n), params, params
    )
    model = fsde.FBM(window=window, noise=True)
    actual = FisherInformation(model, params, list(params), DT).compute_matrix(n)
    assert compute_std_errors(actual) == pytest.approx(compute_std_errors(expected), rel=tolerance)


@pytest.mark.parametrize(
    ("values", "expected_joint", "expected_single"),
    [
        ((2, 0.5, 0.7), (0.4946, 0.0824, 0.0461), (0.1995, 0.0112, 0.0068)),
        ((2, 0.5, 0.3), (0.4859, 0.0472, 0.0382), (0.2086, 0.0112, 0.0099)),
        ((0.5, 1, 0.15), (0.1419, 0.0391, 0.0182), (0.1052, 0.0224, 0.0101)),
    ],
)
def test_plan_matches_cramer_rao_bound(values, expected_joint, expected_single):
    # The expected values are exact bounds at n = 1000, from dense matrices, with the mean known.
    params = dict(zip(SMOOTH, values, strict=True))
    for index, name in enumerate(params):
        others = [other for other in params if other != name]
        for fixed, expected in ([], expected_joint), (others, expected_single):
            target = {name: QUANTILE * expected[index]}
            plan = fsde.plan_experiment(
                fsde.FOU(), params, dt=DT, half_width=target, fixed=["mean", *fixed]
            )
            assert plan.loc[DT, "n"] == pytest.approx(1000, rel=0.015)


@pytest.mark.parametrize("hurst", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("xi", [1e-3, 1e-5])
def test_information_on_slow_rate_matches_continuous_spectrum(xi, hurst):
    # For small ξ dt, ∂ log f / ∂ξ = −2ξ / (ξ² + ω²), whatever H is.
    integral = quad(lambda u: (2 / (1 + u * u)) ** 2, 0, np.inf)[0] / xi
    params = {"xi": xi, "sigma": 1, "hurst": hurst}
    n = 10**9
    actual = FisherInformation(fsde.FOU(), params, ["xi"], 1).compute_matrix(n)
    assert actual.item() / n == pytest.approx(integral / (2 * math.pi), rel=0.02)


@pytest.mark.parametrize("hurst", [0.1, 0.9])
@pytest.mark.parametrize("n", [50, 900])
def test_trend_information_matches_dense_least_squares(hurst, n):
    params = {"sigma": 2, "hurst": hurst, "noise": 0.5, "trend": 0, "trend2": 0}
    model, params = fsde.FBM(window=1).resolve_params(params)
    design = np.diff((DT * np.arange(n))[:, None] ** [1, 2], axis=0)
    expected = design.T @ np.linalg.solve(build_fbm_increment_covariance(params, 1, n), design)
    actual = compute_mean_information(model, params, ["trend", "trend2"], DT, n)
    np.testing.assert_allclose(actual, expected, rtol=0.01)


@pytest.mark.parametrize("hurst", [0.1, 0.5, 0.9])
def test_mean_information_matches_long_memory_limit(hurst):
    # For fGn, 1'K⁻¹1 tends to n^(2−2H) Γ(3/2−H) / (2H Γ(3−2H) Γ(H+½)).
    n = 10**7
    expected = n ** (2 - 2 * hurst) * math.gamma(1.5 - hurst) / (2 * hurst)
    expected /= math.gamma(3 - 2 * hurst) * math.gamma(hurst + 0.5)
    actual = compute_mean_information(fsde.FGN(), {"sigma": 1, "hurst": hurst}, ["mean"], 1, n)
    assert actual.item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("level", [0.68, 0.99])
def test_plan_returns_least_sample_size_for_white_noise(level):
    steps, quantile = [0.25, 4], ndtri((1 + level) / 2)
    targets = {"sigma": 0.02, "mean": 0.03}
    plan = fsde.plan_experiment(
        fsde.FGN(), BROWNIAN, dt=steps, half_width=targets, level=level, fixed="hurst"
    )
    assert plan.index.name == "dt" and list(plan.columns) == ["n", "duration", "sigma", "mean"]
    # The standard errors are σ / √(2n) and σ √(dt / n). Each target decides at one step.
    assert plan.loc[0.25, "n"] == math.ceil((quantile / 0.02) ** 2 / 2)
    assert plan.loc[4, "n"] == pytest.approx(4 * (quantile / 0.03) ** 2, rel=0.005)
    np.testing.assert_allclose(plan["duration"], plan["n"] * steps)
    np.testing.assert_allclose(plan["sigma"], quantile / np.sqrt(2 * plan["n"]), rtol=1e-5)


def test_plan_does_not_depend_on_units():
    params = SMOOTH | {"noise": 0.02}
    expected = fsde.plan_experiment(fsde.FOU(), params, dt=DT, half_width={"hurst": 0.05})
    rescaled = {"xi": 2e-6, "sigma": 0.5e9 / 1e6**0.7, "hurst": 0.7, "noise": 2e7}
    actual = fsde.plan_experiment(fsde.FOU(), rescaled, dt=1e5, half_width={"hurst": 0.05})
    assert actual["n"].item() == pytest.approx(expected["n"].item(), rel=0.001)


def test_fixed_values_override_and_complete_params():
    options = {"dt": DT, "half_width": {"xi": 0.3}}
    expected = fsde.plan_experiment(fsde.FOU(), SMOOTH, fixed=["sigma", "hurst"], **options)
    fixed = {"sigma": 0.5, "hurst": 0.7}
    actual = fsde.plan_experiment(fsde.FOU(), {"xi": 2, "hurst": 0.2}, fixed=fixed, **options)
    pd.testing.assert_frame_equal(actual, expected)
    assert list(actual.columns) == ["n", "duration", "xi", "mean"]


def test_plan_accepts_mean_as_only_free_parameter():
    plan = fsde.plan_experiment(fsde.FGN(), {}, dt=1, half_width={"mean": 0.2}, fixed=BROWNIAN)
    assert plan["n"].item() == math.ceil((QUANTILE / 0.2) ** 2)


def test_plan_accepts_fitted_model_with_cycle():
    result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12, period=12, model_selection=False)
    target = {"hurst": QUANTILE * result.std_err["hurst"]}
    plan = fsde.plan_experiment(result.model, result.params, dt=1 / 12, half_width=target)
    assert plan["n"].item() == pytest.approx(len(fsde.datasets.load("nino12")), rel=0.3)
    with pytest.raises(ValueError, match="takes cos1 as known"):
        fsde.plan_experiment(result.model, result.params, dt=1 / 12, half_width={"cos1": 1})


def test_unreachable_step_does_not_lose_other_steps():
    with pytest.warns(UserWarning, match="unreachable at dt = 1e-08.*50,000,000 observations"):
        plan = fsde.plan_experiment(fsde.FOU(), SMOOTH, dt=[1e-8, DT], half_width={"xi": 0.2})
    assert plan.loc[1e-8].isna().all()
    assert plan.loc[DT, "xi"] == pytest.approx(0.2, rel=0.001)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"half_width": {"hurst": 1e-5}}, "50,000,000 observations.*hurst is 0.0004"),
        ({"params": SMOOTH | {"hurst": 0.5}, "dt": 50}, "singular.*determines xi, sigma\\."),
        ({"params": SMOOTH | {"noise": 0}}, "noise = 0"),
        ({"fixed": ["hurst"]}, "hurst is fixed"),
        ({"fixed": ["alpha"]}, "one of 'xi'.*not 'alpha'"),
        ({"half_width": {"noise": 0.1}}, "one of 'xi'.*not 'noise'"),
        ({"half_width": {"hurst": 0}}, "half-width of hurst must be a positive"),
        ({"half_width": {}}, "half_width must be a dict"),
        ({"half_width": 0.02}, "half_width must be a dict"),
        ({"params": {"xi": 2}}, "needs a value for sigma, hurst"),
        ({"dt": []}, "at least one step"),
        ({"dt": [0.1, -1]}, "dt must be a positive"),
        ({"level": 95}, "level must be"),
        ({"model": "fou"}, "model must be"),
        ({"model": fsde.SDE("-n*y"), "params": BROWNIAN | {"n": 1}}, "Rename the parameter 'n'"),
    ],
)
def test_plan_states_cause_of_error(arguments, message):
    defaults = {"model": fsde.FOU(), "params": SMOOTH, "dt": DT, "half_width": {"hurst": 0.05}}
    with pytest.raises(ValueError, match=message):
        fsde.plan_experiment(**defaults | arguments)


def test_sde_plan_reports_warning_of_pilot_fits(monkeypatch):
    monkeypatch.setattr(planning, "LONG_PILOT", (1500, 2))
    with pytest.raises(ValueError, match=r"Most pilot fits.*too coarse"):
        fsde.plan_experiment(fsde.SDE("-xi*y"), SMOOTH, dt=0.5, half_width={"hurst": 0.05})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "params", "half_width"),
    [
        (fsde.FOU(), SMOOTH, {"hurst": 0.05}),
        (fsde.FOU(window=1), SMOOTH | {"hurst": 0.3}, {"xi": 0.4}),
        (fsde.FBM(window=0.5), {"sigma": 1, "hurst": 0.4, "noise": 0.3}, {"hurst": 0.04}),
    ],
)
def test_plan_matches_monte_carlo_fits(model, params, half_width):
    plan = fsde.plan_experiment(model, params, dt=DT, half_width=half_width).iloc[0]
    fits = fsde.study(model, params, plan["n"], dt=DT, replications=300, intervals=True)
    for name, group in fits.groupby("parameter"):
        rmse = (group["estimate"] - group["truth"]).pow(2).mean() ** 0.5  # known to about 4%
        assert QUANTILE * rmse == pytest.approx(plan[name], rel=0.15)
        assert (group["upper"] - group["lower"]).median() / 2 == pytest.approx(plan[name], rel=0.15)


@pytest.mark.slow
def test_sde_plan_matches_fisher_information_for_linear_drift():
    # The target needs several times the longer pilot, so it depends on each error's exponent.
    options = {"dt": DT, "half_width": {"hurst": 0.01}}
    expected = fsde.plan_experiment(fsde.FOU(), SMOOTH, **options)
    actual = fsde.plan_experiment(fsde.SDE("-xi*(y - mean)"), SMOOTH | {"mean": 0}, **options)
    assert actual["n"].item() == pytest.approx(expected["n"].item(), rel=1.15**2 - 1)
    for name in [*SMOOTH, "mean"]:
        assert actual[name].item() == pytest.approx(expected[name].item(), rel=0.15)
