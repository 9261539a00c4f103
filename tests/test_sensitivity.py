import numpy as np
import pytest

import fsdelib as fsde

CUBIC_PARAMS = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.7}


@pytest.mark.slow
def test_sum_of_parameters_hides_their_difference():
    model = fsde.SDE("-(a + b)*y")
    params = {"a": 1, "b": 1, "sigma": 1, "hurst": 0.6}
    check = fsde.local_identifiability(model, params, dt=0.1, lags=2)
    expected = np.array([1, 1, 0, 0]) / np.sqrt(2)
    np.testing.assert_allclose(check.directions.iloc[-1].abs(), expected, atol=0.01)
    assert len(check.hidden) == 1
    assert str(check).startswith("Not identifiable:")


@pytest.mark.slow
def test_simulated_jacobian_matches_closed_form(theta):
    exact = fsde.local_identifiability(fsde.FOU(), theta, dt=0.1, lags=1, fixed=["mean"])
    simulated = fsde.local_identifiability(fsde.SDE("-xi*y"), theta, dt=0.1, lags=1)
    assert len(exact.hidden) == len(simulated.hidden) == 1
    assert exact.directions.iloc[-1] @ simulated.directions.iloc[-1] > 0.999


def test_hidden_direction_keeps_marginal_variance_constant(theta):
    check = fsde.local_identifiability(fsde.FOU(), theta, dt=0.1, lags=0, fixed=["hurst", "mean"])
    expected = np.array([1, theta["hurst"]])  # the variance is proportional to σ² ξ^(−2H)
    np.testing.assert_allclose(check.directions.iloc[-1], expected / np.hypot(*expected), rtol=1e-6)
    assert check.singular_values["visible"].tolist() == [True, False]
    assert [text.get_text() for text in check.plot().axes[0].texts] == ["", "hidden"]


@pytest.mark.parametrize("sigma", [1e-9, 1, 1e9])
def test_verdict_does_not_depend_on_unit_of_data(theta, sigma):
    params = theta | {"sigma": sigma}
    assert fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=2).identifiable
    assert len(fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=1).hidden) == 1


def test_selected_trend_is_not_reported_as_hidden(theta):
    y = fsde.simulate(fsde.FOU(), theta, 300, dt=0.1, seed=0) + np.linspace(0, 1, 300)
    result = fsde.fit(y, dt=0.1, trend=1, model_selection=False)
    assert fsde.local_identifiability(result.model, result.params, dt=0.1).identifiable


@pytest.mark.slow
def test_coarse_step_hardly_determines_time_scale():
    check = fsde.local_identifiability(fsde.SDE("-xi*y - lam*y**3"), CUBIC_PARAMS, dt=5)
    # Running time c times faster multiplies (xi, lam, sigma) by (c, c, c^H), and keeps the
    # marginal law. Observations a dozen time constants apart hardly show it.
    time_scale = np.array([1, 1, 0.7, 0]) / np.linalg.norm([1, 1, 0.7])
    weights = check.directions @ time_scale
    values = check.singular_values["value"]
    assert np.linalg.norm(weights * values) < 0.02 * values.max()
    assert check.singular_values["visible"].sum() >= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dt": 1e4}, "the limit is 1000"),
        ({"dt": 0.1, "fixed": ["H"]}, "'H'"),
        ({"dt": 0.1, "fixed": list(CUBIC_PARAMS)}, "at least one must be free"),
    ],
)
def test_local_identifiability_rejects_invalid_input(options, message):
    with pytest.raises(ValueError, match=message):
        fsde.local_identifiability(fsde.SDE("-xi*y - lam*y**3"), CUBIC_PARAMS, **options)
