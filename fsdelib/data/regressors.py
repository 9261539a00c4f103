"""Validation of regressors, and their alignment with the rows of a series."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsdelib.data.conversion import convert_values
from fsdelib.data.observations import Observations
from fsdelib.typedefs import FloatArray


def get_regressor_names(exog: ArrayLike | None) -> tuple[str, ...]:
    """Return the names of the columns of `exog`: their own, or else x1, x2 and so on."""
    if exog is None:
        return ()
    if isinstance(exog, pd.Series) and isinstance(exog.name, str):
        return (exog.name,)
    if isinstance(exog, pd.DataFrame) and not isinstance(exog.columns, pd.RangeIndex):
        return tuple(map(str, exog.columns))
    return tuple(f"x{index + 1}" for index in range(convert_values(exog, "exog").shape[1]))


def align_regressors(exog: ArrayLike, y: ArrayLike, data: Observations) -> FloatArray:
    """Return a row of `exog` for each observation in `data`, which was prepared from `y`.

    Two pandas objects with the same labels in another order are matched by label.
    """
    labelled = pd.Series | pd.DataFrame
    if isinstance(exog, labelled) and isinstance(y, labelled) and not exog.index.equals(y.index):
        if exog.index.is_unique and y.index.isin(exog.index).all():
            exog = exog.reindex(y.index)
        elif not any(isinstance(table.index, pd.RangeIndex) for table in (exog, y)):
            raise ValueError("exog and the series have different indexes. Give them the same one.")
    values = convert_values(exog, "exog")
    if len(values) != data.input_row_count:
        raise ValueError(
            f"exog has {len(values):,} rows, but the series has {data.input_row_count:,}."
        )
    values = values[data.input_rows]
    if (is_invalid := ~np.isfinite(values).all(axis=1)).any():
        raise ValueError(
            f"exog is missing or infinite at position {data.input_rows[is_invalid.argmax()]}, "
            "where the series has a value. Fill it in, or mark that observation as missing."
        )
    return values


def prepare_future_regressors(
    exog: ArrayLike | None, names: tuple[str, ...], index: pd.Index
) -> FloatArray | None:
    """Return the regressors called `names` at the future times `index`. Dates are matched."""
    step_count = len(index)
    if not names:
        if exog is not None:
            raise ValueError("The fit has no regressors, so its forecast takes no exog.")
        return None
    expected = f"exog with {step_count} rows of finite future values of {', '.join(names)}"
    if exog is None:
        raise ValueError(f"The forecast needs {expected}.")
    if isinstance(exog, pd.DataFrame) and not isinstance(exog.columns, pd.RangeIndex):
        exog = exog.rename(columns=str).reindex(columns=list(names))
    if (
        isinstance(exog, pd.Series | pd.DataFrame)
        and exog.index.dtype.kind == index.dtype.kind == "M"
    ):
        if not index.isin(exog.index).all():
            raise ValueError(
                f"The forecast runs from {index[0]} to {index[-1]}; exog lacks some of those dates."
            )
        exog = exog.reindex(index)
    values = convert_values(exog, "exog")
    if values.shape != (step_count, len(names)) or not np.isfinite(values).all():
        raise ValueError(f"The forecast needs {expected}; check its shape and its columns' names.")
    return values
