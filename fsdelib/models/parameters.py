"""Named parameters: their roles and their domains."""

import math
from dataclasses import dataclass
from typing import Literal

from fsdelib.validation import validate_number

type Role = Literal["drift", "diffusion", "hurst", "noise", "mean"]


@dataclass(frozen=True)
class Parameter:
    """One scalar parameter of a model, with the open interval on which it is defined."""

    name: str
    role: Role
    lower: float = -math.inf
    upper: float = math.inf
    default: float | None = None  # None if the caller must supply a value
    allows_zero: bool = False  # whether the domain includes its lower bound 0

    @property
    def is_positive(self) -> bool:
        """Whether the domain is (0, ∞), so that searches use the parameter's logarithm."""
        return (self.lower, self.upper) == (0, math.inf) and not self.allows_zero

    def validate_value(self, value: object) -> float:
        """Return `value` as a float, or raise a ValueError if it is outside the domain."""
        if self.allows_zero and value == 0:
            return 0.0
        return validate_number(self.name, value, self.lower, self.upper)


HURST = Parameter("hurst", "hurst", lower=0, upper=1)
SIGMA = Parameter("sigma", "diffusion", lower=0)
