import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fsdelib as fsde
import reference_laws

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")
CASES = [
    (fsde.FBM(noise=True, window=1), {"sigma": 2, "hurst": 0.35, "noise": 0.8}),
    (fsde.FOU(window=0.5), {"xi": 0.2, "sigma": 1, "hurst": 0.7}),
    (fsde.FGN(), {"sigma": 1, "hurst": 0.8}),
]


def draw_tracks(model, params, lengths, seed=0):
    rng = np.random.default_rng(seed)
    series = reference_laws.draw_series(model, params, max(lengths), rng, 2 * len(lengths))
    offsets = rng.uniform(0, 100, (len(lengths), 2)) * (not isinstance(model, fsde.FGN))
    return [series[2 * i : 2 * i + 2, :n].T + offsets[i] for i, n in enumerate(lengths)]


@pytest.mark.parametrize(("model", "params"), CASES)
def test_fit_maximizes_sum_of_dense_restricted_likelihoods(model, params):
    tracks = draw_tracks(model, params, [3, 4, 9, 9, 30, 30, 45, 140])
    tracks = [track + np.outer(range(len(track)), [0.5, -1]) for track in tracks]
    tracks[3][4] = tracks[5][[1, 2, 20]] = np.nan
    result = fsde.fit_tracks(tracks, model=model, trend=1, model_selection=False)

    def compute_loglik(p):
        total = 0
        for track in tracks:
            times = np.flatnonzero(~np.isnan(track[:, 0]))
            contrasts = np.eye(len(times))
            if not isinstance(model, fsde.FGN):
                contrasts = np.diff(contrasts, axis=0)
            covariance = (
                contrasts @ reference_laws.build_covariance(model, p, times, 1) @ contrasts.T
            )
            for values, axis in zip(track[times].T, ("y1", "y2"), strict=True):
                residuals = values - p.get(f"mean_{axis}", 0) - p[f"trend_{axis}"] * times
                total += stats.multivariate_normal.logpdf(contrasts @ residuals, cov=covariance)
        return total

    assert result.loglik == pytest.approx(compute_loglik(result.params), abs=1e-4)
    for name, error in result.std_err.dropna().items():
        for step in (error / 10, -error / 10):
            moved = dict(result.params) | {name: result.params[name] + step}
            assert compute_loglik(moved) < result.loglik + 2e-4


def test_selection_finds_blur_and_velocity():
    params = {"sigma": 1, "hurst": 0.5}
    tracks = draw_tracks(fsde.FBM(window=1), params, [5, 20, 40] * 100)
    result = fsde.fit_tracks([t + np.outer(range(len(t)), [0.2, 0]) for t in tracks], dt=0.5)
    assert result.model.description == "step means, linear trend"
    expected = pd.Series({"sigma": 2**0.5, "hurst": 0.5, "trend_y1": 0.4, "trend_y2": 0})
    assert ((result.params - expected).abs() < 4 * result.std_err).all()


def test_clustered_error_matches_closed_form_for_unequal_sigmas():
    """With H = ½ known, σ̂² is the mean of the tracks' mean squared steps."""
    rng = np.random.default_rng(0)
    steps = rng.standard_normal((200, 30)) * rng.choice([1, 2], (200, 1))
    tracks = list(np.cumulative_sum(steps, axis=1, include_initial=True))
    result = fsde.fit_tracks(tracks, fixed={"hurst": 0.5}, model_selection=False)
    variances = np.mean(steps**2, axis=1)
    expected = stats.sem(variances) / (2 * np.sqrt(variances.mean()))
    assert result.std_err["sigma"] == pytest.approx(expected, rel=0.01)
    assert not result.warnings


def test_summary_counts_tracks_and_restates_parameters():
    tracks = draw_tracks(fsde.FBM(), {"sigma": 2, "hurst": 0.3}, [2, 2] + [10] * 50)
    result = fsde.fit_tracks(dict(enumerate(tracks)), fixed={"trend": 0})
    summary = result.summary()
    assert "50 tracks used" in summary and "2 left out: fewer than 3 points" in summary
    assert f"alpha = 2H: {2 * result.params['hurst']:.4g}" in summary
    assert f"sigma^2/2: {result.params['sigma'] ** 2 / 2:.4g}" in summary
    assert "clustered by track" in summary


@pytest.mark.parametrize(("model", "params"), CASES)
def test_plot_compares_measured_and_fitted_msd(model, params):
    tracks = draw_tracks(model, params, [20] * 200)
    figure = fsde.fit_tracks(tracks, model=model, model_selection=False).plot()
    ax = figure.axes[0]
    measured, fitted = (line.get_ydata() for line in ax.lines)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert measured[0] == pytest.approx(np.mean(np.diff(tracks, axis=1) ** 2) * 2)
    np.testing.assert_allclose(fitted[:5], measured[:5], rtol=0.1)
    plt.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": fsde.SDE("-a*y")}, r"takes FBM\(\), FOU\(\) or FGN\(\)"),
        ({"method": "oracle"}, "method applies to one series"),
        ({"period": 12}, "period applies to one series"),
        ({"exog": np.ones(10)}, "exog applies to one series"),
        ({"lags": 2}, "An option of fit_tracks"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fsde.fit_tracks(list(fsde.fbm(10, 0.5, paths=20, seed=0)), **options)


def test_forecast_is_refused():
    with pytest.raises(ValueError, match="one series"):
        fsde.fit_tracks(list(fsde.fbm(10, 0.5, paths=20, seed=0))).forecast(3)
