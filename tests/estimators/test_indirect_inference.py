"""The default fit of an SDE, against the generating parameters and the exact fOU likelihood."""

import warnings

import numpy as np
import pytest
from scipy import signal

import fsdelib as fsde

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
CUBIC = fsde.SDE("-xi*y - lam*y**3")
LINEAR = fsde.SDE("-xi*(y - mean)")
ROUGH_PARAMS = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.3}
MAX_Z_SCORE = 3.5  # exceeded with probability 0.0005


def compute_z_scores(result, params):
    return np.array([(result.params[k] - value) / result.std_err[k] for k, value in params.items()])


def has_warning(result, text):
    return any(text in warning for warning in result.warnings)


def simulate_ou(innovations, decay):
    """Return the exact Brownian OU recursion for these innovations, after a burn-in of 200."""
    return signal.lfilter([1], [1, -decay], innovations)[200:]


@pytest.mark.slow
def test_correction_removes_a_bias_of_several_standard_errors():
    y = fsde.simulate(CUBIC, ROUGH_PARAMS, 50_000, dt=0.1, gamma=0.1 / 64, seed=1)
    result = fsde.fit(y, dt=0.1, model=CUBIC)
    assert np.abs(compute_z_scores(result, ROUGH_PARAMS)).max() < MAX_Z_SCORE
    assert (1 - result.uncorrected["lam"]) / result.std_err["lam"] > 3
    assert not result.warnings  # the same bias must not pass for averaging or noise
    assert len(result.residuals) == len(y) - 1


@pytest.mark.slow
def test_standard_errors_are_calibrated():
    paths = fsde.simulate(CUBIC, ROUGH_PARAMS, 2048, dt=0.1, gamma=0.1 / 64, paths=24, seed=2)
    results = [fsde.fit(y, dt=0.1, model=CUBIC) for y in paths]
    z_scores = np.array([compute_z_scores(result, ROUGH_PARAMS) for result in results])
    assert np.abs(z_scores.mean(axis=0)).max() < MAX_Z_SCORE / np.sqrt(len(paths))
    assert 0.65 < np.sqrt(np.mean(z_scores**2)) < 1.35
    assert all(result.converged for result in results)
    assert sum(bool(result.warnings) for result in results) <= 1


@pytest.mark.parametrize("hurst", [0.3, 0.7])
def test_linear_drift_agrees_with_the_exact_likelihood(theta, hurst):
    y = fsde.simulate(fsde.FOU(), theta | {"hurst": hurst, "mean": 50}, 4096, dt=0.1, seed=3)
    expected = fsde.fit(y, dt=0.1, model_selection=False)
    actual = fsde.fit(y, dt=0.1, model=LINEAR)
    assert ((actual.params - expected.params).abs() / expected.std_err < 1.3).all()
    assert (actual.std_err / expected.std_err).between(0.8, 1.4).all()
    np.testing.assert_allclose(actual.forecast(20), expected.forecast(20), atol=0.25 * y.std())


@pytest.mark.slow
def test_mean_error_under_rough_noise_agrees_with_the_exact_likelihood():
    params = {"xi": 2, "sigma": 1, "hurst": 0.15, "mean": 50}
    y = fsde.simulate(fsde.FOU(), params, 12_000, dt=0.1, seed=10)
    expected = fsde.fit(y, dt=0.1, model_selection=False)
    actual = fsde.fit(y, dt=0.1, model=LINEAR)
    assert (actual.std_err / expected.std_err).between(0.8, 1.5).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drift", "params", "y0"),
    [
        ("-a*tanh(b*(y - c))", {"a": 3, "b": 2, "c": 10, "sigma": 1}, 10),
        ("a*y*(1 - y/K)", {"a": 2, "K": 500, "sigma": 60}, 500),
        ("-lambda*log(y/S)", {"lambda": 4, "S": 3, "sigma": 0.7}, 3),
        ("1/y^2 - b*y", {"b": 1, "sigma": 0.5}, 1),
        ("-y + a*sin(w*y)", {"a": 2, "w": 4, "sigma": 1.5}, 0),
        ("-y", {"sigma": 2}, 0),
        (
            ["-a*y1 + b*y2", "-b*y1 - a*y2"],
            {"a": 1, "b": 2, "sigma11": 1, "sigma21": -0.5, "sigma22": 0.8},
            0,
        ),
    ],
)
def test_fit_needs_no_starting_point(drift, params, y0):
    model = fsde.SDE(drift)
    params = params | {"hurst": 0.6}
    y = fsde.simulate(model, params, 4096, dt=0.05, y0=y0, seed=4)
    result = fsde.fit(y, dt=0.05, model=model)
    assert result.converged
    assert np.abs(compute_z_scores(result, params)).max() < MAX_Z_SCORE
    assert result.std_err["hurst"] < 0.04


def assert_equivariant(y, drift, shift, scale, exponents, **options):
    """Compare fits of y and scale × y + shift; `exponents` are the parameters' powers of scale."""
    model = fsde.SDE(drift)
    expected = fsde.fit(y, dt=0.1, model=model)
    actual = fsde.fit(scale * y + shift, dt=0.1, model=model, **options)
    assert actual.converged
    for name, exponent in (exponents | {"sigma": 1, "hurst": 0}).items():
        interval = actual.conf_int().loc[name] / scale**exponent
        tolerance = 0.1 * expected.std_err[name]
        np.testing.assert_allclose(interval, expected.conf_int().loc[name], rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("drift", "shift", "scale", "exponents", "bounds"),
    [
        ("a - b*y", 296, 1, {"b": 0}, {}),
        ("a - b*y", 1e6, 1, {"b": 0}, {"a": (0, None), "b": (0, None)}),
        ("a - b*y", 0, 1e-8, {"a": 1, "b": 0}, {}),
        ("a + b*y + c*y^2 + d*y^3", 3e10, 1e8, {"d": -2}, {}),
        ("a + b*y + c*y^2 + d*y^3 + e*y^4", 296, 1, {"e": -3}, {}),
    ],
)
def test_polynomial_intervals_follow_shift_and_scale(drift, shift, scale, exponents, bounds):
    y = fsde.datasets.load("nino12").to_numpy()
    assert_equivariant(y, drift, shift, scale, exponents, bounds=bounds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drift", "params", "shift", "scale", "exponents"),
    [
        ("-a*tanh(b*(y - m))", {"a": 3, "b": 2, "m": 0}, 300, 1, {"a": 1, "b": -1}),
        ("-a*tanh(b*(y - m))", {"a": 3, "b": 2, "m": 0}, 0, 1e-8, {"a": 1, "b": -1, "m": 1}),
        ("a*exp(-b*y) - c", {"a": 2, "b": 1, "c": 2}, 100, 1, {"b": -1, "c": 1}),
        ("-a*sign(y)*abs(y)^p", {"a": 2, "p": 2}, 0, 1e8, {"p": 0}),
    ],
)
def test_nonlinear_intervals_follow_shift_and_scale(drift, params, shift, scale, exponents):
    params = params | {"sigma": 1, "hurst": 0.6}
    y = fsde.simulate(fsde.SDE(drift), params, 1500, dt=0.1, y0=0.1, seed=3)
    assert_equivariant(y, drift, shift, scale, exponents)


@pytest.mark.parametrize(
    ("drift", "shift", "scale", "dt", "cause"),
    [
        ("a - b*y", 0, 1e160, 1, "another unit"),
        ("a - b*y", 0, 1e-70, 1, "another unit"),
        ("a - b*y", 0, 1, 1e300, "another unit"),
        ("a + b*y + c*y^2 + d*y^3", 1e6, 1, 1, "subtract the mean"),
        ("-a*log(y)", 0, 1, 1, "not defined at some values"),
        ("-(a + b)*y - c*y**3", 0, 1, 1, ": a and b cannot be told apart"),
        ("-a*b*y + c", 0, 1, 1, ": a and b cannot be told apart"),
        ("-a*exp(b)*y + c", 0, 1, 1, ": a and b cannot be told apart"),
    ],
)
def test_fit_errors_name_the_cause(drift, shift, scale, dt, cause):
    y = scale * fsde.datasets.load("nino12").to_numpy() + shift
    with pytest.raises(ValueError, match=cause):
        fsde.fit(y, dt=dt, model=fsde.SDE(drift))


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["gaps", "irregular"])
def test_fit_allows_gaps_and_irregular_times(sampling):
    rng = np.random.default_rng(5)
    y = fsde.simulate(CUBIC, ROUGH_PARAMS, 400_000, dt=0.001, seed=rng)
    if sampling == "gaps":
        y = np.where(rng.random(4000) < 0.2, np.nan, y[::100])
        y[1000:1500] = np.nan
        result = fsde.fit(y, dt=0.1, model=CUBIC)
    else:
        rows = np.sort(rng.choice(y.size, 4000, replace=False))
        times = (rows + rng.uniform(0, 0.01, 4000)) / 1000
        result = fsde.fit(y[rows], times=times, model=CUBIC)
    assert np.abs(compute_z_scores(result, ROUGH_PARAMS)).max() < MAX_Z_SCORE
    assert not result.warnings


def test_fit_respects_fixed_values_and_bounds():
    y = fsde.simulate(CUBIC, ROUGH_PARAMS, 2000, dt=0.1, seed=6)
    bounded = fsde.fit(y, dt=0.1, model=CUBIC, fixed={"sigma": 1}, bounds={"lam": (3, 5)})
    assert bounded.params[["sigma", "lam"]].tolist() == [1, 3]
    assert has_warning(bounded, "lam is at its bound")
    assert bounded.converged
    assert bounded.params["hurst"] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("free_names", [{"hurst"}, set()])
def test_fit_allows_a_known_drift_and_sigma(free_names):
    y = fsde.simulate(CUBIC, ROUGH_PARAMS, 2000, dt=0.1, seed=6)
    fixed = {name: value for name, value in ROUGH_PARAMS.items() if name not in free_names}
    result = fsde.fit(y, dt=0.1, model=CUBIC, fixed=fixed)
    assert result.converged
    assert dict(result.params) == pytest.approx(ROUGH_PARAMS, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drift", "params", "bounds"),
    [
        ("-a*tanh(b*y)", {"a": 2, "b": 1.5}, {}),  # the data determine little but the product ab
        ("-xi*y + lam*sin(y)", {"xi": 2, "lam": 1}, {"lam": (0.5, 1.5)}),
    ],
)
def test_intervals_cover_weakly_identified_parameters(drift, params, bounds):
    model = fsde.SDE(drift)
    noise_params = {"sigma": 0.8, "hurst": 0.3}
    miss_count = 0
    for y in fsde.simulate(model, params | noise_params, 1500, dt=0.1, paths=8, seed=11):
        intervals = fsde.fit(y, dt=0.1, model=model, bounds=bounds).conf_int(0.999)
        lower, upper = intervals.loc[list(params)].to_numpy().T
        miss_count += not ((lower <= [*params.values()]) & ([*params.values()] <= upper)).all()
    assert miss_count <= 1


def test_summary_notes_a_drift_outside_the_assumptions():
    params = {"xi": -1, "lam": 1, "sigma": 0.7, "hurst": 0.7}
    result = fsde.fit(fsde.simulate(CUBIC, params, 4096, dt=0.1, seed=7), dt=0.1, model=CUBIC)
    assert "not contractive and not Lipschitz" in result.summary()
    assert "sandwich" not in result.summary()
    assert not result.warnings


@pytest.mark.parametrize(("dt", "is_coarse"), [(0.25, False), (1.2, True)])
def test_coarse_step_warning_depends_on_rate_times_dt(dt, is_coarse):
    y = simulate_ou(np.random.default_rng(9).standard_normal(2200), np.exp(-dt))
    result = fsde.fit(y, dt=dt, model=LINEAR, fixed={"hurst": 0.5})
    assert has_warning(result, "too coarse") is is_coarse
    assert abs(compute_z_scores(result, {"xi": 1})) < MAX_Z_SCORE


@pytest.mark.parametrize("cause", ["averaging", "measurement noise", None])
def test_fit_warns_of_averaging_and_noise(cause):
    rng = np.random.default_rng(12)
    params = {"xi": 1, "sigma": 1, "hurst": 0.7}
    fine_path = fsde.simulate(fsde.FOU(), params, 8000 * 16, dt=0.1 / 16, seed=rng).reshape(-1, 16)
    y = fine_path.mean(axis=1) if cause == "averaging" else fine_path[:, 0]
    if cause == "measurement noise":
        y = y + 0.5 * 0.1**0.7 * rng.standard_normal(len(y))
    result = fsde.fit(y, dt=0.1, model=LINEAR)
    assert has_warning(result, "point to averaging") is (cause == "averaging")
    assert has_warning(result, "point to measurement noise") is (cause == "measurement noise")


@pytest.mark.parametrize("departure", ["heavy tails", "clustered variance"])
def test_sandwich_error_of_sigma_matches_its_closed_form(departure):
    rng = np.random.default_rng(13)
    if departure == "heavy tails":  # a Laplace variable's square has variance 5
        innovations = rng.laplace(scale=0.5**0.5, size=8200)
        square_variance = 5
    else:  # the variance is 0.2 or 1.8 in independent blocks of 10
        variances = rng.choice([0.2, 1.8], 820).repeat(10)
        innovations = np.sqrt(variances) * rng.standard_normal(8200)
        square_variance = 2 * (1 + 0.8**2) + 10 * 0.8**2
    y = simulate_ou(innovations, np.exp(-0.1))
    result = fsde.fit(y, dt=0.1, model=LINEAR, fixed={"hurst": 0.5, "xi": 1})
    expected = np.sqrt(square_variance / len(y)) / 2
    assert result.std_err["sigma"] / result.params["sigma"] == pytest.approx(expected, rel=0.2)
    assert "sandwich" in result.summary()


@pytest.mark.slow
def test_intervals_cover_level_when_drift_is_undetermined():
    """On a short path −a tanh(b (y − m)) is often linear, which determines only the product ab."""
    model = fsde.SDE("-a*tanh(b*(y - m))")
    params = {"a": 1, "b": 1, "m": 0, "sigma": 0.5, "hurst": 0.6}
    with warnings.catch_warnings(action="ignore", category=fsde.FitWarning):
        paths = fsde.simulate(model, params, 1000, dt=0.1, paths=12, seed=0)
        results = [fsde.fit(path + 300, dt=0.1, model=model) for path in paths]
    intervals = np.array([result.conf_int().loc["m"] for result in results])
    assert any("do not determine" in " ".join(result.warnings) for result in results)
    assert np.ptp(intervals, axis=1).min() > 0.1  # the standard deviation of the mean is about 0.08
    assert np.mean((intervals[:, 0] < 300) & (intervals[:, 1] > 300)) >= 0.75
