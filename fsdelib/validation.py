"""Validation of user-supplied numbers, with errors that name the cause."""

import math
from collections.abc import Iterable
from numbers import Real

MAX_SIMULATED_VALUES = 2**27  # 1 GiB in double precision


def validate_number(
    name: str, value: object, lower: float = -math.inf, upper: float = math.inf
) -> float:
    """Return `value` as a float strictly between `lower` and `upper`."""
    if isinstance(value, Real) and lower < float(value) < upper:
        return float(value)
    if (lower, upper) == (-math.inf, math.inf):
        expected = "a finite number"
    elif (lower, upper) == (0, math.inf):
        expected = "a positive number"
    else:
        expected = f"a number strictly between {lower:g} and {upper:g}"
    raise ValueError(f"{name} must be {expected}, not {value!r}.")


def validate_count(name: str, value: object) -> int:
    """Return `value` as a positive integer."""
    if not isinstance(value, Real) or not 1 <= float(value) < math.inf or value % 1:
        raise ValueError(f"{name} must be a positive whole number, not {value!r}.")
    return int(float(value))


def validate_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Require `value` to be one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def validate_size(
    value_count: float, remedy: str = "Ask for fewer points or paths at a time."
) -> None:
    """Refuse a simulation that would hold more than `MAX_SIMULATED_VALUES` numbers."""
    if value_count > MAX_SIMULATED_VALUES:
        raise ValueError(
            f"This needs {value_count:,.0f} simulated values; "
            f"the limit is {MAX_SIMULATED_VALUES:,}. {remedy}"
        )
