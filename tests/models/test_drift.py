"""The compiled drift, against NumPy and finite differences."""

import numpy as np
import pytest
from scipy import special

from fsdelib.models.drift import Drift
from fsdelib.models.drift_parser import FUNCTIONS

NO_PARAMETERS = np.zeros(0)
REFERENCE_FUNCTIONS = {
    "erf": special.erf,
    "min": lambda x: np.minimum(x, 0.5),
    "max": lambda x: np.maximum(x, 0.5),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_and_derivatives_match_numpy(name):
    # SymPy cannot prove that log(y) is real, which is the harder case for abs and sign.
    second_argument = ", 0.5" if name in ("min", "max") else ""
    drift = Drift(f"{name}(a*log(y){second_argument})")
    function = REFERENCE_FUNCTIONS.get(name) or getattr(np, name)
    states = np.array([1.3, 2.0])
    step = 1e-6

    def compute_expected(y, a):
        return function(a * np.log(y))

    value, jacobian, sensitivity = drift.evaluate(states, np.array([0.9]))
    y_difference = compute_expected(states + step, 0.9) - compute_expected(states - step, 0.9)
    a_difference = compute_expected(states, 0.9 + step) - compute_expected(states, 0.9 - step)
    np.testing.assert_allclose(value.ravel(), compute_expected(states, 0.9), rtol=1e-13)
    np.testing.assert_allclose(jacobian.ravel(), y_difference / (2 * step), atol=1e-8)
    np.testing.assert_allclose(sensitivity.ravel(), a_difference / (2 * step), atol=1e-8)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("text", "expected_at_zero", "expected_at_two"),
    [
        ("1/y^2 - y", np.inf, -1.75),
        ("y^-1", np.inf, 0.5),
        ("exp(-y^-2)", 0, np.exp(-0.25)),
        ("(y + y^2)^-3", np.inf, 6.0**-3),
        ("y^-1.5", np.inf, 2**-1.5),
        ("1/sqrt(y)", np.inf, 2**-0.5),
        ("log(y)", -np.inf, np.log(2)),
        ("sqrt(y - 1)", np.nan, 1),
        ("exp(1000 - 500*y)", np.inf, 1),
    ],
)
def test_singularities_follow_ieee_arithmetic(text, expected_at_zero, expected_at_two):
    values = Drift(text).evaluate(np.array([0.0, 2.0]), NO_PARAMETERS).value
    np.testing.assert_allclose(values.ravel(), [expected_at_zero, expected_at_two])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b*y + c*y^2", ["a", "b", "c"]),
        ("a*(b - y) + c", ["a", "c"]),
        ("a*tanh(b*y) - c^2*y", ["a"]),
    ],
)
def test_find_linear_names_returns_a_jointly_affine_set(text, expected):
    drift = Drift(text)
    assert drift.find_linear_names(drift.names) == expected
