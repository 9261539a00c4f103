import pickle
import tracemalloc

import numpy as np
import pytest

import fsdelib as fsde
from fsdelib.theory.efficiency import cramer_rao

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")

METHODS = ["oracle", "euler"]
CUBIC_DRIFT = "-xi*y - lam*y**3"
CUBIC_PARAMS = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.7}
PLANAR_DRIFT = ["-a*y1 + b*y2", "-b*y1 - a*y2"]
PLANAR_PARAMS = {"a": 1, "b": 2, "sigma11": 1, "sigma21": 0.5, "sigma22": 1, "hurst": 0.6}


def compute_errors(model, params, n, path_count, **options):
    """Return the absolute errors of fits to simulated series, one series a row."""
    paths = fsde.simulate(model, params, n, dt=0.1, paths=path_count, seed=0)
    estimates = [fsde.fit(y, dt=0.1, model=model, **options).params[list(params)] for y in paths]
    return np.abs(np.array(estimates) - list(params.values()))


def compute_std_error_bounds(params, n):
    """Return the Cramér–Rao bounds of the fOU process at dt = 0.1."""
    return np.sqrt(np.diag(cramer_rao(params, n, dt=0.1, unknown=list(params))))


@pytest.fixture
def y(theta):
    return fsde.simulate(fsde.FOU(), theta, 1000, dt=0.1, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("hurst", [0.7, 0.3])
def test_oracle_errors_are_near_cramer_rao_bound_for_both_distances(theta, hurst):
    params = theta | {"hurst": hurst}
    cf_errors, sliced_errors = (
        np.median(compute_errors(fsde.FOU(), params, 1000, 50, method="oracle", distance=name), 0)
        for name in ("cf", "wasserstein")
    )
    # An efficient estimator has a median absolute error of 0.67 standard errors.
    assert (cf_errors < 1.2 * compute_std_error_bounds(params, 1000)).all()
    assert (sliced_errors < 1.5 * cf_errors).all()


@pytest.mark.slow
@pytest.mark.parametrize("distance", ["cf", "wasserstein"])
def test_euler_estimate_is_within_one_standard_error_of_oracle_estimate(theta, y, distance):
    oracle, euler = (
        fsde.fit(y, dt=0.1, method=method, distance=distance).params[list(theta)]
        for method in METHODS
    )
    assert (abs(euler - oracle) < compute_std_error_bounds(theta, 1000)).all()


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_long_series_is_fitted_without_bias_in_bounded_memory(theta, method):
    compute_errors(fsde.FOU(), theta, 100, 1, method=method)  # imports and compiles
    tracemalloc.start()
    errors = compute_errors(fsde.FOU(), theta, 10**5, 1, method=method)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    bounds = compute_std_error_bounds(theta, 1000) / 10  # they fall as 1/√n
    assert (errors < 4 * bounds).all()
    assert peak_bytes < 100 * 2**20  # one path of all the 7.2 million steps takes 1 GB


@pytest.mark.slow
@pytest.mark.parametrize("distance", ["cf", "wasserstein"])
@pytest.mark.parametrize(
    ("drift", "params"),
    [("-lam*y**3", {"lam": 1, "sigma": 1, "hurst": 0.6}), (PLANAR_DRIFT, PLANAR_PARAMS)],
)
def test_euler_estimator_recovers_general_drift(drift, params, distance):
    errors = compute_errors(fsde.SDE(drift), params, 5000, 1, method="euler", distance=distance)
    # Four standard errors, which are about √(2 rate / duration) = 0.07 to 0.1 for the drift.
    assert errors.max() < 0.4
    assert errors[0, -1] < 0.06


@pytest.mark.parametrize("method", ["oracle", pytest.param("euler", marks=pytest.mark.slow)])
@pytest.mark.parametrize("options", [{}, {"distance": "wasserstein", "p": 3}])
def test_estimate_is_local_minimum_of_distance(y, method, options):
    options = options | {"dt": 0.1, "method": method, "gamma": 0.05, "n_simulated": 4000}
    result = fsde.fit(y, **options)
    for name, value in result.params.items():
        for step in (0.01, -0.01):
            shifted = dict(result.params) | {name: value + step}
            assert fsde.fit(y, fixed=shifted, **options).distance > result.distance


@pytest.mark.slow
def test_two_lags_find_twin_and_default_lags_do_not(theta):
    y = fsde.simulate(fsde.FOU(), theta, 200_000, dt=0.1, seed=2)
    (twin,) = fsde.identifiability.twins(theta, 0.1)
    result = fsde.fit(y, dt=0.1, method="oracle", lags=2)
    assert result.params["xi"] == pytest.approx(theta["xi"], rel=0.15)
    assert result.alternatives[0].params["xi"] == pytest.approx(twin["xi"], rel=0.15)
    assert not fsde.fit(y, dt=0.1, method="oracle").alternatives


def test_hurst_from_marginal_law_alone_warns(theta):
    fixed = {"xi": 2, "sigma": 0.5, "mean": 0}  # the variance is then least near H = 0.74
    for y in fsde.simulate(fsde.FOU(), theta, 1000, dt=0.1, paths=20, seed=3):
        with pytest.warns(fsde.FitWarning, match="cannot separate"):
            fsde.fit(y, dt=0.1, method="oracle", lags=0, fixed=fixed)


@pytest.mark.slow
def test_identifiable_cubic_drift_gets_note_on_precision_and_no_warning():
    model = fsde.SDE(CUBIC_DRIFT)
    paths = fsde.simulate(model, CUBIC_PARAMS, 500, dt=0.1, paths=3, seed=1)
    for y in paths:
        result = fsde.fit(y, dt=0.1, model=model, method="euler")
        assert "cannot separate" not in " ".join(result.warnings)
        assert "only roughly" in " ".join(result.summary().split())


@pytest.mark.slow
def test_fit_and_local_identifiability_agree_on_hidden_direction():
    # A linear drift has a normal marginal law, whose three covariances cannot fix four parameters.
    model = fsde.SDE(["-a*y1 + b*y2", "-c*y2 + d*y1"])
    fixed = {"sigma11": 1, "sigma21": 0, "sigma22": 1, "hurst": 0.5}
    params = {"a": 1, "b": 0.5, "c": 2, "d": -0.5} | fixed
    y = fsde.simulate(model, params, 1000, dt=0.2, seed=0)
    assert len(fsde.local_identifiability(model, params, dt=0.2, lags=0, fixed=fixed).hidden) == 1
    with pytest.warns(fsde.FitWarning, match="cannot separate"):
        fsde.fit(y, dt=0.2, model=model, method="euler", lags=0, fixed=fixed)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "options", [{"distance": "wasserstein"}, {"distance": "wasserstein", "p": 1}, {}]
)
def test_sigma_from_marginal_law_matches_sample_variance(y, theta, method, options):
    expected = theta["sigma"] * y.std() / np.sqrt(fsde.FOU().autocovariance(0, theta))
    result = fsde.fit(y, dt=0.1, method=method, lags=0, fixed={"xi": 2, "hurst": 0.7}, **options)
    assert result.params["sigma"] == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("distance", ["cf", "wasserstein"])
def test_descent_approaches_least_squares_minimum(y, method, distance):
    options = {"dt": 0.1, "method": method, "distance": distance, "lags": 0, "p": 2}
    options |= {"standardize": False, "gamma": 0.1, "n_simulated": 2000}
    options["fixed"] = {"xi": 2, "hurst": 0.7, "mean": 0}
    descent = fsde.fit(y, solver="sgd", start={"sigma": 1}, **options)
    expected = fsde.fit(y, **options).params["sigma"]
    assert descent.trace["sigma"].iloc[0] == 1
    assert descent.params["sigma"] == pytest.approx(expected, abs=0.01)


def test_forward_difference_shifts_hurst_by_half_its_step(y):
    options = {"dt": 0.1, "method": "oracle", "solver": "sgd", "start": {"hurst": 0.5}}
    options["fixed"] = {"xi": 2, "sigma": 0.5}
    exact = fsde.fit(y, **options).params["hurst"]
    forward = fsde.fit(y, finite_difference=0.1, **options).params["hurst"]
    assert exact - forward == pytest.approx(0.05, abs=0.02)  # F(H + δ) = F(H) for a parabola F


@pytest.mark.parametrize("method", ["oracle", pytest.param("euler", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("model", "params"),
    [
        (fsde.FGN(), {"sigma": 2, "hurst": 0.3, "mean": 1}),
        (fsde.FBM(), {"sigma": 2, "hurst": 0.6}),
        (fsde.FBM(noise=True), {"sigma": 1, "hurst": 0.6, "noise": 0.2}),
        (fsde.FOU(noise=True), {"xi": 1, "sigma": 1, "hurst": 0.6, "mean": 1, "noise": 0.3}),
    ],
)
def test_other_gaussian_models_are_recovered_with_missing_values(method, model, params):
    y = fsde.simulate(model, params, 20_000, dt=0.1, seed=4)
    y[5::50] = np.nan
    result = fsde.fit(y, dt=0.1, model=model, method=method)
    np.testing.assert_allclose(result.params[list(params)], list(params.values()), rtol=0.3)


@pytest.mark.slow
def test_bootstrap_is_lazy_and_matches_monte_carlo_spread(y, theta):
    options = {"dt": 0.1, "method": "oracle", "fixed": {"hurst": 0.7}}
    result = fsde.fit(y, n_bootstrap=100, **options)
    assert result.to_dict()["std_err"] is None
    paths = fsde.simulate(fsde.FOU(), result.params, 1000, dt=0.1, paths=100, seed=5)
    expected = np.std([fsde.fit(path, **options).params for path in paths], axis=0)
    # The ratio of two standard deviations of 100 values has a standard error of 0.1.
    np.testing.assert_allclose(result.std_err, expected, rtol=0.35, atol=1e-12)
    assert result.to_dict()["std_err"] is not None
    intervals = result.conf_int()
    np.testing.assert_allclose(
        intervals["upper"] - intervals["lower"], 2 * 1.96 * expected, rtol=0.45, atol=1e-12
    )


def test_unpickled_result_runs_same_bootstrap(y):
    result = fsde.fit(y, dt=0.1, method="oracle", n_bootstrap=3)
    assert pickle.loads(pickle.dumps(result)).std_err.equals(result.std_err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 1}, "Too few lags"),
        ({"lags": 3, "p": 2}, "p > D/2"),
        ({"method": "euler", "gamma": 0.03}, "must divide"),
        ({"method": "euler", "gamma": 0.01, "n_simulated": 50}, "at least 100"),
        ({"model": fsde.SDE("-xi*y")}, "closed form"),
        ({"lag": 2}, "lag"),
        ({"start": {"hurst": 2}}, "hurst"),
    ],
)
def test_fit_rejects_options_that_do_not_suit_problem(y, options, message):
    with pytest.raises(ValueError, match=message):
        fsde.fit(y, dt=0.1, **{"method": "oracle"} | options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lags", -1),
        ("distance", "energy"),
        ("p", 0),
        ("standardize", "no"),
        ("gamma", -0.1),
        ("n_simulated", 0.5),
        ("start", [1, 2]),
        ("solver", "newton"),
        ("iterations", 0),
        ("batch", None),
        ("learning_rate", -1),
        ("finite_difference", 0.7),
        ("n_bootstrap", 0),
    ],
)
def test_distance_options_reject_invalid_value(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        fsde.DistanceOptions(**{name: value})
