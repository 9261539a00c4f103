"""Validation of a box of fOU parameters, of parameter arrays and of lags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.typedefs import FloatArray
from fsdelib.validation import validate_number

type Interval = tuple[float, float]
type BoxSpecification = Mapping[str, float | Sequence[float]]

PARAMETER_NAMES = ("xi", "sigma", "hurst")


@dataclass(frozen=True)
class ParameterBox:
    """The paper's Θ. The interval of a known parameter has equal ends."""

    xi: Interval
    sigma: Interval
    hurst: Interval

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The names of the parameters whose interval has a positive length."""
        return tuple(name for name, (lower, upper) in asdict(self).items() if lower < upper)

    @property
    def default_lags(self) -> tuple[int, ...]:
        """The lags of (5.3) for three unknowns, and otherwise the lag of (5.1)."""
        return (1, 2) if self.unknowns == PARAMETER_NAMES else (1,)


def parse_box(bounds: BoxSpecification) -> ParameterBox:
    """Validate `bounds`. A `mean` entry is ignored, because no covariance depends on it."""
    if not hasattr(bounds, "keys") or set(bounds.keys()) - {"mean"} != set(PARAMETER_NAMES):
        raise ValueError(f"Expected an entry for each of xi, sigma and hurst, not {bounds!r}.")
    intervals = []
    for name in PARAMETER_NAMES:
        ends = validate_array(name, bounds[name])
        if ends.shape not in ((), (2,)):
            raise ValueError(f"{name} must be a number or a pair, not {bounds[name]!r}.")
        lower, upper = np.broadcast_to(ends, 2).tolist()
        if lower > upper:
            raise ValueError(f"The range of {name} is reversed: {lower:g} > {upper:g}.")
        intervals.append((lower, upper))
    return ParameterBox(*intervals)


def parse_lags(lags: int | Sequence[int]) -> tuple[int, ...]:
    """Return 1, ..., q for a count q, or the distinct entries of a list in increasing order."""
    array = np.asarray(lags)
    if array.dtype.kind in "iu":
        if array.ndim == 0 and array >= 0:
            return tuple(range(1, int(array) + 1))
        if array.ndim == 1 and np.all(array > 0):
            return tuple(np.unique(array).tolist())
    raise ValueError(f"lags must be a count or a list of positive integers, not {lags!r}.")


def validate_array(name: str, value: ArrayLike) -> FloatArray:
    """Return `value` as floats, which lie in (0, 1) for `hurst` and in (0, ∞) otherwise."""
    try:
        array = np.asarray(value, dtype=float)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be numeric, not {value!r}.") from None
    if array.size:
        for extreme in (array.min(), array.max()):
            validate_number(name, float(extreme), 0, 1 if name == "hurst" else math.inf)
    return array
