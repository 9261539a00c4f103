import itertools
from functools import partial

import numpy as np
import pytest
from scipy import linalg, signal, stats

import fsdelib as fsde

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
fit_stated = partial(fsde.fit, model_selection=False)


@pytest.mark.parametrize(
    ("model", "params", "missing_fraction"),
    [
        (fsde.FOU(), {"xi": 2, "sigma": 0.5, "hurst": 0.7, "mean": 3}, 0),
        (fsde.FOU(), {"xi": 2, "sigma": 0.5, "hurst": 0.7, "mean": 3}, 0.03),
        (fsde.FOU(), {"xi": 0.5, "sigma": 1, "hurst": 0.15, "trend": 0.1}, 0),
        (fsde.FOU(noise=True), {"xi": 1, "sigma": 1, "hurst": 0.7, "noise": 0.2}, 0),
        (fsde.FGN(), {"sigma": 2, "hurst": 0.85, "mean": 1}, 0),
        (fsde.FBM(window=1, noise=True), {"sigma": 2, "hurst": 0.6, "noise": 0.4}, 0.03),
    ],
)
def test_intervals_end_at_chi_square_quantile_of_profile(model, params, missing_fraction):
    y = fsde.simulate(model, params, 3000, dt=0.1, seed=3)
    y[np.random.default_rng(0).random(3000) < missing_fraction] = np.nan
    fit = partial(fit_stated, y, dt=0.1, model=model, trend=int("trend" in params))
    result = fit()
    for name, ends in result.conf_int(0.9).iterrows():
        for end in ends:
            statistic = 2 * (result.loglik - fit(fixed={name: end}).loglik)
            assert statistic == pytest.approx(stats.chi2.ppf(0.9, 1), abs=0.03), name


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.05, 0.8])
@pytest.mark.parametrize("hurst", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("xi", [0.03, 1])
def test_intervals_contain_dense_likelihood_region(xi, hurst, noise):
    """With observation noise the confidence region is curved, and its profiles branch."""
    model, n = fsde.FOU(noise=True), 100
    truth = {"xi": xi, "sigma": 1, "hurst": hurst, "noise": noise}
    y = fsde.simulate(model, truth, n, dt=1, seed=5)
    result, region = fit_stated(y, model=model), []
    ratios = np.append(0, np.geomspace(0.02, 20, 20))  # of the noise to σ
    for u, h in itertools.product(np.geomspace(0.003, 19, 20), np.linspace(0.02, 0.98, 17)):
        column = model.autocovariance(np.arange(n), {"xi": u, "sigma": 1, "hurst": h, "noise": 0})
        values, axes = np.linalg.eigh(linalg.toeplitz(column))
        data, ones, weights = y @ axes, axes.sum(0), 1 / (values + ratios[:, None] ** 2)
        mean = weights @ (data * ones) / (weights @ ones**2)
        sigma = np.sqrt(np.mean(weights * (data - mean[:, None] * ones) ** 2, 1))
        loglik = np.log(weights).sum(1) / 2 - n * np.log(sigma * np.sqrt(2 * np.pi * np.e))
        points = np.column_stack(np.broadcast_arrays(u, sigma, h, mean, ratios * sigma))
        region += list(points[loglik > result.loglik - 1.85])
    ends = result.conf_int()
    assert len(region) > 3
    assert (ends["lower"] <= np.min(region, 0)).all()
    assert (np.max(region, 0) <= ends["upper"]).all()


def test_sigma_interval_reaches_zero_if_noise_alone_fits():
    y = np.random.default_rng(0).standard_normal(300)
    result = fit_stated(y, model=fsde.FOU(noise=True))
    assert stats.norm.logpdf(y, y.mean(), y.std()).sum() > result.loglik - 1.92
    assert result.conf_int().loc["sigma", "lower"] == 0


def test_tiny_level_gives_tiny_interval(theta):
    result = fsde.fit(fsde.simulate(fsde.FOU(window=1), theta, 3000, dt=0.1, seed=0), dt=0.1)
    ends = result.conf_int(1e-9)
    assert (ends["lower"] <= result.params).all() and (result.params <= ends["upper"]).all()
    assert (ends["upper"] - ends["lower"] < 0.05 * result.std_err).all()


def test_intervals_exist_under_absurd_fixed_sigma(theta):
    y = fsde.simulate(fsde.FOU(), theta, 600, dt=0.1, seed=0)
    result = fsde.fit(y, dt=0.1, fixed={"sigma": 1e-8}, model_selection=False)
    ends = result.conf_int()
    assert (ends["lower"] <= result.params).all() and (result.params <= ends["upper"]).all()
    assert result.warnings


def draw_ar1(innovations, coefficient):
    return signal.lfilter([1], [1, -coefficient], innovations)[..., 200:]


@pytest.mark.slow
def test_intervals_cover_and_brownian_test_keeps_its_level():
    paths = draw_ar1(np.random.default_rng(7).standard_normal((120, 1200)), np.exp(-0.2))
    truth = [0.2, np.sqrt(0.4 / -np.expm1(-0.4)), 0.5]
    results = [fit_stated(y) for y in paths]
    ends = np.array([result.conf_int().to_numpy()[:3] for result in results])
    is_covered = (ends[..., 0] < truth) & (truth < ends[..., 1])
    assert 0.89 < is_covered.mean() < 1  # three standard errors below 95%
    assert np.mean([result.test_brownian().p_value < 0.05 for result in results]) < 0.11
    assert np.mean([bool(result.warnings) for result in results]) < 0.05
    assert np.mean(["sandwich" in result.summary() for result in results]) < 0.05


def test_sandwich_matches_known_kurtosis():
    """With H and ξ known, the variance of σ̂ is (κ − 1)/2 times the Gaussian one; κ = 6 here."""
    rng, n = np.random.default_rng(0), 20_000
    ratios = []
    for y in draw_ar1(rng.laplace(size=(20, n + 200)), np.exp(-0.2)):
        result = fit_stated(y, fixed={"xi": 0.2, "hurst": 0.5})
        ratios.append((result.std_err["sigma"] / result.params["sigma"]) ** 2 * 2 * n)
    assert "sandwich" in result.summary() and not any("narrow" in w for w in result.warnings)
    assert np.mean(ratios) == pytest.approx(2.5, rel=0.17)  # three standard errors


def test_clustered_variance_widens_interval_of_sigma():
    rng = np.random.default_rng(0)
    normals = rng.standard_normal(4200)
    scales = np.repeat(rng.choice([0.9, 1.1], 21), 200)  # too mild to show as kurtosis
    errors = [
        fit_stated(draw_ar1(innovations, 0.8), fixed={"hurst": 0.5}).std_err["sigma"]
        for innovations in (normals, normals * scales**1.5)
    ]
    assert errors[1] > 1.8 * errors[0]
