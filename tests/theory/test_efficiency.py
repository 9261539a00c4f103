import mpmath
import numpy as np
import pytest
from scipy.linalg import toeplitz

import fsdelib as fsde
from fsdelib.theory.efficiency import brouste_iacus, cramer_rao, wang_xiao_yu

NAMES = ["xi", "sigma", "hurst"]
DT = 0.1


def build_params(values):
    return dict(zip(NAMES, values, strict=True))


def compute_reference_autocovariance(values, n):
    """Return (5.2) at lags 0, DT, ... from its ₁F₂ form in mpmath, without using the library."""
    with mpmath.workdps(30 + int(values[0] * DT * n / 2)):  # cosh(ξt) cancels this many digits
        xi, sigma, hurst = map(mpmath.mpf, values)
        gamma = mpmath.gamma(2 * hurst + 1)
        autocovariance = []
        for lag in range(n):
            u = xi * DT * lag
            series = mpmath.hyp1f2(1, hurst + 0.5, hurst + 1, u * u / 4)
            difference = gamma * mpmath.cosh(u) - u ** (2 * hurst) * series
            autocovariance.append(float(sigma**2 / 2 * xi ** (-2 * hurst) * difference))
    return np.array(autocovariance)


def compute_reference_information(truth, n):
    """Return the Fisher information ½ tr(K⁻¹ ∂ᵢK K⁻¹ ∂ⱼK) by dense linear algebra."""
    derivatives = []
    for step in 1e-5 * np.diag(truth):
        upper = compute_reference_autocovariance(truth + step, n)
        lower = compute_reference_autocovariance(truth - step, n)
        derivatives.append(toeplitz(upper - lower) / (2 * step.sum()))
    scores = np.linalg.solve(toeplitz(compute_reference_autocovariance(truth, n)), derivatives)
    return np.einsum("iab,jba->ij", scores, scores) / 2


@pytest.mark.parametrize(
    ("truth", "n"),
    [
        pytest.param((2, 0.5, 0.7), 1000, marks=pytest.mark.slow),  # the setting of §5.4
        ((2, 0.5, 0.3), 100),
        ((0.5, 1, 0.15), 100),
        ((0.01, 3, 0.95), 200),
        ((30, 1, 0.05), 40),
    ],
)
def test_bound_matches_dense_fisher_information(truth, n):
    information = compute_reference_information(truth, n)
    joint_bound = cramer_rao(build_params(truth), n, dt=DT)
    np.testing.assert_allclose(joint_bound, np.linalg.inv(information), rtol=1e-3)
    for index, name in enumerate(NAMES):
        bound = cramer_rao(build_params(truth), n, dt=DT, unknown=[name])
        assert bound.loc[name, name] == pytest.approx(1 / information[index, index], rel=1e-3)


def test_bound_for_scale_parameter_is_sigma_squared_over_2n():
    bound = cramer_rao(build_params((2, 0.5, 0.7)), 100_000, dt=DT, unknown=["sigma"])
    assert bound.loc["sigma", "sigma"] == pytest.approx(0.5**2 / 200_000, rel=1e-6)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (brouste_iacus, (1.62, 0.429, 0.660)),  # from qgv and mmfrac of the R package yuima
        (wang_xiao_yu, (1.69, 0.440, 0.667)),  # from FouEstimate.v2 of stochastic-rs 2.6
    ],
)
def test_moment_estimators_have_same_bias_as_other_implementations(estimator, expected):
    # The expected values were estimated from 100,000 points; the tolerance is for sampling error.
    y = fsde.simulate(fsde.FOU(), build_params((2, 0.5, 0.7)), 10**6, dt=DT, seed=0)
    estimate = estimator(y, dt=DT)
    assert [estimate[name] for name in NAMES] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("estimator", [brouste_iacus, wang_xiao_yu])
def test_moment_estimators_are_consistent_at_small_step(estimator):
    truth = build_params((2, 0.5, 0.3)) | {"mean": 7}
    y = fsde.simulate(fsde.FOU(), truth, 10**6, dt=0.005, seed=0)
    assert estimator(y, dt=0.005) == pytest.approx(truth, rel=0.08)


@pytest.mark.parametrize(
    ("n", "unknown", "message"),
    [(100, ["mean"], "Each name"), (100, ["xi", "xi"], "distinct"), (2, NAMES, "n must")],
)
def test_bound_rejects_invalid_arguments(n, unknown, message):
    with pytest.raises(ValueError, match=message):
        cramer_rao(build_params((2, 0.5, 0.7)), n, dt=DT, unknown=unknown)


@pytest.mark.parametrize(
    ("y", "message"), [([1, 2, np.nan, 4, 3, 2, 1], "no gaps"), ([3] * 9, "constant")]
)
def test_moment_estimator_rejects_invalid_series(y, message):
    with pytest.raises(ValueError, match=message):
        wang_xiao_yu(y, dt=1)
