"""Validation of one series, and its conversion to the form that the estimators read."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsdelib.data.columns import is_time_name
from fsdelib.data.conversion import (
    MAX_VALUES,
    build_default_names,
    convert_dates,
    convert_times,
    convert_values,
    warn_user,
)
from fsdelib.data.time_grid import TimeGrid, infer_time_grid
from fsdelib.typedefs import BoolArray, FloatArray, IntArray
from fsdelib.validation import validate_number

MIN_OBSERVATIONS = 10
MIN_CYCLE_STEPS = 3  # a shorter cycle has no harmonic below the Nyquist frequency
MIN_CYCLE_COUNT = 2  # a series must span this many cycles to tell one from a trend


@dataclass(frozen=True, eq=False)
class Observations:
    """A series ready for estimation.

    Attributes
    ----------
    values : ndarray of shape (n, d)
        The complete rows, in time order.
    steps : ndarray of shape (n,)
        Each row's time from the first, in units of `dt`.
    dt : float
        The step in the user's unit of time; for irregular times, the median spacing.
    sampling : str
        The step and its unit, in words.
    names : tuple of str
        The columns' names.
    input_row_count : int
        The number of rows in the input, incomplete ones included.
    """

    values: FloatArray
    steps: FloatArray
    dt: float
    sampling: str
    names: tuple[str, ...]
    input_row_count: int
    _grid: TimeGrid = field(repr=False)
    _labels: pd.Index | None = field(repr=False)  # None if the input has no times
    _input_rows: IntArray | None = field(repr=False)  # None if no row was moved or dropped

    @property
    def on_grid(self) -> bool:
        """Whether the rows are whole numbers of steps apart."""
        return self._grid.on_grid

    @property
    def is_complete(self) -> bool:
        """Whether every row is one step after the previous one."""
        return self.on_grid and bool(self.steps[-1] == len(self.steps) - 1)

    @property
    def input_rows(self) -> IntArray:
        """The position in the input of each row of `values`."""
        return np.arange(len(self.steps)) if self._input_rows is None else self._input_rows

    @property
    def calendar_periods(self) -> tuple[float, ...]:
        """The lengths in steps of a day and a year, where the dates can resolve those cycles."""
        max_period = (self.steps[-1] + 1) / MIN_CYCLE_COUNT
        lengths = self._grid.cycle_lengths
        return tuple(length for length in lengths if MIN_CYCLE_STEPS <= length <= max_period)

    @cached_property
    def index(self) -> pd.Index:
        """The rows' dates if there are any, and otherwise their times."""
        if self._labels is None:
            return pd.Index(self.input_rows * self.dt, name="time")
        return self._labels

    def build_future_index(self, step_count: int) -> pd.Index:
        """Label the `step_count` steps after the last row; dates follow their calendar."""
        last = self.index[-1]
        stride = self._grid.stride
        if isinstance(last, pd.Period):
            labels = _advance_date(last.to_timestamp(), stride, step_count).to_period(last.freq)
        elif isinstance(last, pd.Timestamp):
            labels = _advance_date(last, stride, step_count)
        else:
            labels = pd.Index(np.arange(1, step_count + 1)) * stride + last
        return labels.rename(self.index.name)


def _advance_date(
    start: pd.Timestamp, stride: pd.Timedelta | pd.offsets.BaseOffset, step_count: int
) -> pd.DatetimeIndex:
    """Return the `step_count` dates that follow `start`."""
    if start.nanosecond == 0:
        start = start.as_unit("us")  # nanosecond dates end in 2262
    if isinstance(stride, pd.Timedelta):
        if stride.nanoseconds == 0:
            stride = stride.as_unit("us")
        return start + pd.Index(np.arange(1, step_count + 1)) * stride
    # A calendar advances in local time, where summer time can skip or repeat an hour.
    local_start = start.tz_localize(None)
    dates = pd.DatetimeIndex([local_start + k * stride for k in range(1, step_count + 1)])
    return dates.tz_localize(start.tz, ambiguous=True, nonexistent="shift_forward")


def prepare_observations(
    y: ArrayLike, dt: float | None = None, times: ArrayLike | None = None
) -> Observations:
    """Validate a series, and find the time of each row.

    Parameters
    ----------
    y : array_like, Series or DataFrame
        One observation a row. A row that holds NaN, None or a masked value is missing, and leaves
        a gap. An index of dates, durations or floats gives the times, as does a DataFrame's column
        of dates. An integer index gives them only if it is named like a time, such as "frame".
    dt : float, optional
        The length of one step, in the unit of time that the estimates should have. By default it
        is the step of the times, or 1 for trading days, months, quarters, years and plain rows.
        With times it renames their step: frame numbers with ``dt=1/24`` are in seconds. Times
        with no single usual step take no `dt`.
    times : array_like, optional
        A number or date for each row, in any order. It overrides the index.

    Raises
    ------
    ValueError
        If the values are not real, finite and varying, are fewer than 10 or more than 50 million,
        or if a time is missing or repeated.

    Examples
    --------
    >>> from fsdelib.data.observations import prepare_observations
    >>> prepare_observations([3, 1, 4, 1, 5, None, 2, 6, 5, 3, 5], dt=0.5).sampling
    'step 0.5, 1 missing'
    """
    if dt is not None:
        dt = validate_number("dt", dt, lower=0)
    values, names, labels = _split_input(y)
    input_row_count = len(values)
    if times is not None:
        if np.shape(times) != (input_row_count,):
            raise ValueError(
                f"times has shape {np.shape(times)}, but the series has {input_row_count:,} rows."
            )
        labels = convert_times(times)
    elif labels is None and isinstance(y, pd.Series | pd.DataFrame):
        labels = _convert_index(y.index)

    rows = None if labels is None else _sort_rows(values, labels)
    if labels is not None and rows is not None:
        values = values[rows]
        labels = labels[rows]
    is_kept = _find_complete_rows(values, labels)
    if is_kept is not None:
        values = values[is_kept]
    _validate_values(values, names)

    if labels is None:
        grid = TimeGrid(np.arange(input_row_count, dtype=float), step=dt or 1.0, stride=dt or 1.0)
    else:
        _validate_unique(labels)
        grid = infer_time_grid(labels)
        if dt is not None:
            grid.validate_dt(dt)
    steps = grid.steps
    if is_kept is not None:
        steps = steps[is_kept] - steps[is_kept.argmax()]
        rows = np.flatnonzero(is_kept) if rows is None else rows[is_kept]
        labels = None if labels is None else labels[is_kept]
    sampling = grid.describe_step(dt)
    if grid.on_grid and (missing_count := int(steps[-1]) + 1 - len(steps)):
        sampling += f", {missing_count:,} missing"
    step = dt or grid.step
    return Observations(values, steps, step, sampling, names, input_row_count, grid, labels, rows)


def _split_input(y: ArrayLike) -> tuple[FloatArray, tuple[str, ...], pd.Index | None]:
    """Return a new (n, d) array, the columns' names, and a table's column of dates if any."""
    if isinstance(y, str | PathLike):
        raise ValueError(f"The data must be numbers: to read a file, use read_series({y!r}).")
    size = len(y) if isinstance(y, list | tuple | range) else math.prod(getattr(y, "shape", ()))
    if size > MAX_VALUES:
        raise ValueError(f"The series has {size:,} values; the limit is {MAX_VALUES:,}.")
    if isinstance(y, pd.Series):
        name = "y" if y.name is None else str(y.name)
        return convert_values(y, f"Column {name!r}"), (name,), None
    if not isinstance(y, pd.DataFrame):
        values = convert_values(y, "The series")
        return values, build_default_names(values.shape[1]), None

    dates = None
    columns = []
    names = []
    for name, column in y.items():
        if dates is None and y.shape[1] > 1 and column.dtype.kind not in "fiub":
            dates = convert_dates(pd.Index(column))
            if dates is not None:
                continue
        columns.append(convert_values(column, f"Column {name!r}"))
        names.append(str(name))
    if not columns:
        raise ValueError("The table has no columns.")
    return np.hstack(columns), tuple(names), dates


def _convert_index(index: pd.Index) -> pd.Index | None:
    """Return the times that an index holds, or None if it only labels the rows."""
    if index.dtype.kind == "f":
        return convert_times(index)
    if index.dtype.kind not in "iu":
        return convert_dates(index)
    if is_time_name(index.name):
        return convert_times(index)
    if not isinstance(index, pd.RangeIndex) and index.is_monotonic_increasing:
        spacings = np.diff(index)
        if spacings.size and 0 < spacings.min() < spacings.max():
            warn_user(
                "The integer index has gaps, and may hold either times or row labels. The rows "
                "were taken as consecutive. If it holds times, pass times=y.index; if it does "
                "not, pass y.reset_index(drop=True)."
            )
    return None


def _sort_rows(values: FloatArray, labels: pd.Index) -> IntArray | None:
    """Return the positions of the rows that have a time, in time order; None if that is all."""
    is_unknown = ~np.isfinite(labels.to_numpy(float)) if labels.dtype.kind == "f" else labels.isna()
    if not is_unknown.any():
        return None if labels.is_monotonic_increasing else labels.argsort()
    is_invalid = is_unknown & ~np.isnan(values).any(axis=1)
    if is_invalid.any():
        raise ValueError(f"The time at position {is_invalid.argmax()} is missing or infinite.")
    rows = np.flatnonzero(~is_unknown)
    return rows[labels[rows].argsort()]


def _validate_unique(labels: pd.Index) -> None:
    """Refuse repeated times."""
    if labels.is_unique:
        return
    repeated = labels[labels.duplicated()].unique()
    examples = ", ".join(repeated[:3].astype(str))
    if len(repeated) > 3:
        examples += f" and {len(repeated) - 3:,} more"
    raise ValueError(
        f"Some {'times' if labels.dtype.kind in 'fim' else 'dates'} are repeated: {examples}. "
        "If the rows mix several series, keep one of them, or use fit_tracks."
    )


def _find_complete_rows(values: FloatArray, labels: pd.Index | None) -> BoolArray | None:
    """Mark the rows that have no missing value; None if that is all of them."""
    if np.isfinite(values).all():
        return None
    is_infinite = np.isinf(values).any(axis=1)
    if is_infinite.any():
        row = is_infinite.argmax()
        location = f"position {row}" if labels is None else labels[[row]].astype(str)[0]
        raise ValueError(f"The series is infinite at {location}. Use NaN for a missing value.")
    is_complete = ~np.isnan(values).any(axis=1)
    if not is_complete.any():
        raise ValueError("Every observation is missing (NaN).")
    return is_complete


def _validate_values(values: FloatArray, names: tuple[str, ...]) -> None:
    """Refuse a series that is too short or constant."""
    row_count, column_count = values.shape
    if row_count < MIN_OBSERVATIONS:
        hint = " Observations go in rows: transpose it?" if column_count >= MIN_OBSERVATIONS else ""
        raise ValueError(
            f"Too few observations: {row_count}, where at least {MIN_OBSERVATIONS} are needed."
            + hint
        )
    for name, column in zip(names, values.T, strict=True):
        if column[0] == column[-1] and (column == column[0]).all():
            subject = "The series" if column_count == 1 else f"Column {name!r}"
            raise ValueError(f"{subject} is constant at {column[0]:g}: there is nothing to fit.")
