"""Fits of stated models, against dense Cholesky factors."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize

import fsdelib as fsde
import reference_laws

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
fit_stated = partial(fsde.fit, model_selection=False)
DT = 0.1
NOISY_FOU = {"xi": 1, "sigma": 1, "hurst": 0.7, "mean": -1, "noise": 0.2}
CASES = [
    (fsde.FOU(), {"xi": 2, "sigma": 0.5, "hurst": 0.7, "mean": 3}),
    (fsde.FOU(), {"xi": 0.5, "sigma": 1, "hurst": 0.15, "mean": 0}),
    (fsde.FOU(noise=True), NOISY_FOU),
    (fsde.FOU(window=1), {"xi": 2, "sigma": 1, "hurst": 0.3, "mean": 1}),
    (fsde.FGN(), {"sigma": 2, "hurst": 0.85, "mean": 1}),
    (fsde.FBM(), {"sigma": 2, "hurst": 0.3}),
    (fsde.FBM(noise=True, window=0.5), {"sigma": 2, "hurst": 0.7, "noise": 0.3}),
]
MISSING_COUNTS = {"complete": 0, "few gaps": 3, "many gaps": 40}


def draw_sample(model, params, sampling, n=200):
    """Return the series, the options that give its times, and the observed times and values."""
    y, times = fsde.simulate(model, params, n, dt=DT, seed=1), DT * np.arange(n)
    rng = np.random.default_rng(2)
    if sampling == "irregular":
        times = np.cumsum(rng.uniform(0.03, 0.17, n))
        return y, {"times": times}, times - times[0], y
    y[rng.choice(np.arange(1, n - 1), MISSING_COUNTS[sampling], replace=False)] = np.nan
    return y, {"dt": DT}, times[~np.isnan(y)], y[~np.isnan(y)]


def compute_loglik(model, params, times, y):
    return reference_laws.compute_loglik(model, params, times, y - params.get("mean", 0), DT)


def assert_is_maximum(result, compute_dense_loglik):
    assert result.converged
    assert result.loglik == pytest.approx(compute_dense_loglik(result.params), abs=1e-4)
    for name, error in result.std_err.dropna().items():
        for sign in (1, -1):
            moved = dict(result.params) | {name: result.params[name] + sign * error / 30}
            assert compute_dense_loglik(moved) < result.loglik + 2e-4


@pytest.mark.parametrize("sampling", [*MISSING_COUNTS, "irregular"])
@pytest.mark.parametrize(("model", "params"), CASES)
def test_fit_maximizes_dense_likelihood(model, params, sampling):
    y, options, times, observed = draw_sample(model, params, sampling)
    if sampling == "irregular" and (model.window or isinstance(model, fsde.FGN)):
        with pytest.raises(ValueError, match="grid"):
            fit_stated(y, model=model, **options)
        return
    result = fit_stated(y, model=model, **options)
    assert_is_maximum(result, lambda p: compute_loglik(model, p, times, observed))


@pytest.mark.parametrize("sampling", ["complete", "many gaps"])
@pytest.mark.parametrize("window", [1e-3, 0.4, 0.999, 1])
@pytest.mark.parametrize("hurst", [0.02, 0.5, 0.98])
@pytest.mark.parametrize("xi", [None, 0.3, 150])
def test_averaged_likelihood_matches_quadrature(xi, hurst, window, sampling):
    model = (fsde.FOU if xi else fsde.FBM)(window=window)
    params = {"sigma": 1, "hurst": hurst} | ({"xi": xi, "mean": 0} if xi else {})
    y, options, times, observed = draw_sample(model, params, sampling, 100)
    result = fit_stated(y, model=model, fixed=params, **options)
    assert result.loglik == pytest.approx(compute_loglik(model, params, times, observed), abs=1e-4)


@pytest.mark.parametrize("sampling", list(MISSING_COUNTS))
@pytest.mark.parametrize("case", [0, 3, 4, 6])
def test_mean_terms_maximize_dense_likelihood(case, sampling):
    model, params = CASES[case]
    y, options, times, _ = draw_sample(model, params, sampling)
    all_times, regressor = DT * np.arange(200), 1e4 + np.random.default_rng(3).normal(size=200)
    y = y + 0.3 * all_times + np.sin(2 * np.pi * all_times / 0.75) + 2 * regressor
    y += 5 * np.exp(-2 * all_times) * ("xi" in params)
    is_observed = ~np.isnan(y)
    stationary = False if "xi" in params else None
    result = fit_stated(
        y, model=model, trend=2, period=7.5, exog=regressor, stationary=stationary, **options
    )

    def compute_dense_loglik(p):
        mean = p.get("mean", 0) + p["trend"] * times + p["trend2"] * times**2
        mean += p["x1"] * regressor[is_observed]
        for k in (1, 2, 3):
            angles = 2 * np.pi * k * times / 0.75
            mean += p.get(f"cos{k}", 0) * np.cos(angles) + p.get(f"sin{k}", 0) * np.sin(angles)
        transient = np.exp(-p["xi"] * times) if "xi" in p else None
        return reference_laws.compute_loglik(model, p, times, y[is_observed] - mean, DT, transient)

    assert_is_maximum(result, compute_dense_loglik)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "params"), CASES)
def test_std_errors_invert_dense_hessian(model, params):
    y, options, times, _ = draw_sample(model, params, "complete", 300)
    result = fit_stated(y, model=model, **options)
    steps = np.diag(result.std_err / 200)

    def f(shift):
        return compute_loglik(model, result.params + shift, times, y)

    hessian = [[f(a + b) - f(a - b) - f(b - a) + f(-a - b) for a in steps] for b in steps]
    ratios = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4))) / 200
    np.testing.assert_allclose(ratios, 1, rtol=0.03)


@pytest.mark.slow
def test_search_finds_global_maximum():
    rng = np.random.default_rng(5)
    for _ in range(25):
        params = {"xi": np.exp(rng.uniform(-7, 1.5)), "sigma": 1, "hurst": rng.uniform(0.05, 0.95)}
        y = fsde.simulate(fsde.FOU(), params, int(10 ** rng.uniform(1.5, 5)), dt=1, seed=rng)
        result = fit_stated(y)
        best = max(optimum.loglik for optimum in [result, *result.alternatives])
        rates = np.geomspace(0.02 / y.size, 20, 30)
        assert best > max(fit_stated(y, fixed={"xi": xi}).loglik for xi in rates) - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("model", [fsde.FOU(), fsde.FOU(window=1), fsde.FOU(noise=True, window=1)])
def test_nino12_fit_matches_dense_optimizer(model):
    y = fsde.datasets.load("nino12").to_numpy()[:300]
    result = fit_stated(y, dt=DT, model=model)

    def compute_cost(x):
        return -compute_loglik(
            model, dict(zip(model.names, x, strict=True)), DT * np.arange(300), y
        )

    start = [2, 2, 0.6, 0, 0.1][: len(model.names)]
    bounds = [(0.1, 20), (0.1, 20), (0.05, 0.95), (-2, 2), (0, 1)][: len(start)]
    expected = optimize.minimize(compute_cost, start, bounds=bounds, tol=1e-7)
    assert result.loglik == pytest.approx(-expected.fun, abs=0.01)


@pytest.mark.slow
def test_tie_reports_smaller_xi_and_interval_spans_both_maxima():
    params = {"xi": 0.5, "sigma": 1, "hurst": 0.15}
    paths = fsde.simulate(fsde.FOU(), params, 300, dt=DT, paths=100, seed=6)
    pairs = [(r, a) for r in (fit_stated(y, dt=DT) for y in paths) for a in r.alternatives]
    assert any(alternative.loglik > result.loglik for result, alternative in pairs)
    for result, alternative in pairs:
        assert any("Another optimum" in warning for warning in result.warnings)
        assert -3 <= alternative.loglik - result.loglik <= 1.92
        if abs(alternative.loglik - result.loglik) < 1.9:
            assert result.params["xi"] < alternative.params["xi"]
            assert result.conf_int().loc["xi", "upper"] >= alternative.params["xi"]


@pytest.mark.parametrize(
    ("fixed", "bounds"),
    [
        ({"sigma": 0.8}, {}),
        ({"noise": 0.3}, {}),
        ({"noise": 0}, {"hurst": (0.6, 0.9)}),
        ({"noise": 0.3, "sigma": 0.8}, {}),
        ({"mean": 0, "hurst": 0.5}, {}),
        ({}, {"sigma": (2, 3), "mean": (0, 5)}),
        ({}, {"noise": (0.25, 1), "xi": (3, 9)}),
        ({"noise": 1e-3}, {}),
        ({"noise": 1e-9}, {"sigma": (0.5, 2)}),
        ({"sigma": 1}, {"noise": (0.15, 0.25)}),
        ({}, {"noise": (1e-4, 2e-4)}),
        ({"trend": 0.1}, {}),
        ({}, {"trend": (0.3, 1), "mean": (0, 5)}),
    ],
)
def test_constraints_give_constrained_maximum(fixed, bounds):
    model = fsde.FOU(noise=True)
    y, options, times, _ = draw_sample(model, NOISY_FOU, "complete", 120)
    result = fit_stated(y, model=model, fixed=fixed, bounds=bounds, **options)
    box = {"xi": (1e-4, 99), "sigma": (0.01, 99), "hurst": (0.01, 0.99), "mean": (-9, 9)}
    box |= {"noise": (0, 9)} | bounds | {name: (value, value) for name, value in fixed.items()}

    def compute_cost(x):
        params = dict(zip(box, x, strict=True))
        return -compute_loglik(model, params, times, y - params.get("trend", 0) * times)

    assert result.loglik == pytest.approx(-compute_cost(result.params), abs=1e-4)
    polished = optimize.minimize(compute_cost, result.params, bounds=box.values())
    assert -polished.fun < result.loglik + 0.01
