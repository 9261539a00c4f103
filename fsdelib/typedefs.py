"""Type aliases that several packages share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
type Params = dict[str, float]
type Bounds = dict[str, tuple[float, float]]  # a fixed parameter has equal bounds
type Seed = (
    int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator
) | None
