import math
import re
from fractions import Fraction

import numpy as np
import pytest

from fsdelib.validation import (
    MAX_SIMULATED_VALUES,
    validate_choice,
    validate_count,
    validate_number,
    validate_size,
)


@pytest.mark.parametrize("value", [0.5, np.float32(0.5), Fraction(1, 2)])
def test_validate_number_converts_real_types_to_float(value):
    actual = validate_number("hurst", value, 0, 1)
    assert type(actual) is float
    assert actual == 0.5


@pytest.mark.parametrize(
    ("value", "bounds", "expected"),
    [
        (0, (0, 1), "a number strictly between 0 and 1, not 0"),
        (1, (0, 1), "a number strictly between 0 and 1, not 1"),
        (-2, (0,), "a positive number, not -2"),
        (math.inf, (0,), "a positive number, not inf"),
        (math.nan, (), "a finite number, not nan"),
        ("1", (), "a finite number, not '1'"),
        (None, (), "a finite number, not None"),
        (1j, (), "a finite number, not 1j"),
    ],
)
def test_validate_number_names_argument_range_and_value(value, bounds, expected):
    with pytest.raises(ValueError, match=re.escape(f"x must be {expected}.")):
        validate_number("x", value, *bounds)


@pytest.mark.parametrize("value", [1000, 1e3, np.int16(1000)])
def test_validate_count_converts_whole_numbers_to_int(value):
    actual = validate_count("n", value)
    assert type(actual) is int
    assert actual == 1000


@pytest.mark.parametrize("value", [0, -1, 2.5, math.nan, math.inf, "3", None, [3]])
def test_validate_count_rejects_other_values(value):
    with pytest.raises(ValueError, match="n must be a positive whole number"):
        validate_count("n", value)


def test_validate_choice_lists_choices_from_an_iterator():
    validate_choice("scheme", "heun", iter(["euler", "heun"]))
    with pytest.raises(ValueError, match="scheme must be one of 'euler', 'heun', not 'rk4'"):
        validate_choice("scheme", "rk4", iter(["euler", "heun"]))


def test_validate_size_accepts_limit_and_rejects_one_more():
    validate_size(MAX_SIMULATED_VALUES)
    with pytest.raises(ValueError, match=r"134,217,729 .* limit is 134,217,728\. Reduce n\."):
        validate_size(MAX_SIMULATED_VALUES + 1, "Reduce n.")
