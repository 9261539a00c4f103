import numpy as np
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox

import fsdelib as fsde
from fsdelib.inference.diagnostics import compute_ljung_box_p_value

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")


def test_ljung_box_matches_statsmodels():
    residuals = np.random.default_rng(0).standard_normal(500)
    residuals -= residuals.mean()
    expected = acorr_ljungbox(residuals, [20])["lb_pvalue"].item()
    assert compute_ljung_box_p_value(residuals[:, None]) == pytest.approx(expected)


def test_unmodelled_cycle_is_reported(theta):
    y = fsde.simulate(fsde.FOU(), theta, 600, dt=0.1, seed=1)
    assert not fsde.fit(y).warnings
    with pytest.warns(fsde.FitWarning, match="correlated"):
        fsde.fit(y + np.sin(np.arange(600)) / 8)


@pytest.mark.parametrize("model_selection", [False, True])
def test_early_outlier_in_long_series_is_located_and_covered(theta, model_selection):
    y = fsde.simulate(fsde.FOU(), theta, 50_000, dt=0.1, seed=1)
    y[1000] += 3.5
    with pytest.warns(fsde.FitWarning, match="Residual 1,00[01] .* outlier"):
        result = fsde.fit(y, dt=0.1, model_selection=model_selection)
    lower, upper = result.conf_int().loc["hurst"]
    assert len(result.residuals) == 50_000 and lower < 0.7 < upper


@pytest.mark.parametrize("hurst", [0.02, 0.5, 0.98])
@pytest.mark.parametrize("rate", [None, 1e-4, 3])
def test_residuals_of_long_series_are_white(rate, hurst):
    """The filter's gain is held after a few thousand steps, which must leave no trace."""
    model = fsde.FOU() if rate else fsde.FBM()
    params = {"sigma": 1, "hurst": hurst} | ({"xi": rate, "mean": 0} if rate else {})
    y = fsde.simulate(model, params, 200_000, dt=1, seed=2)
    residuals = fsde.fit(y, model=model, fixed=params, model_selection=False).residuals
    assert np.mean(residuals**2) == pytest.approx(1, abs=0.013)  # four standard errors
    assert compute_ljung_box_p_value(residuals) > 1e-3
