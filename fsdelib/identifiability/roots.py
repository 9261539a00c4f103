"""Elementwise root finding on an interval that may hold no root."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from fsdelib.typedefs import FloatArray

INVALID_BRACKET = -1  # the status of `find_root` if the function has one sign at both ends


def find_sign_change(
    function: Callable[..., FloatArray], start: ArrayLike, end: ArrayLike, *args: ArrayLike
) -> FloatArray:
    """Return where `function(x, *args)` turns from positive to negative between two ends.

    The result is `end` where the function is positive at both ends, and `start` where it is
    negative at both.
    """
    bracket = np.minimum(start, end), np.maximum(start, end)
    result = find_root(function, bracket, args=args, tolerances={"xatol": 1e-16, "fatol": 0})
    nearest_end = np.where(result.f_bracket[0] > 0, end, start)
    return np.where(result.status == INVALID_BRACKET, nearest_end, result.x)
