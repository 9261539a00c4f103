"""Conversion of in-memory values and time labels, shared by series and tracks."""

import contextlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsdelib.data import date_parsing
from fsdelib.data.columns import build_column, normalize_name
from fsdelib.typedefs import FloatArray

MAX_VALUES = 50_000_000


def warn_user(message: str) -> None:
    """Issue a warning that points at the first caller outside the library."""
    warnings.warn(
        message, skip_file_prefixes=(str(Path(__file__).parents[1]), contextlib.__file__[:-3])
    )


def convert_values(data: ArrayLike, subject: str) -> FloatArray:
    """Copy into a float64 array of shape (n, d), with NaN for every kind of missing value."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{subject} has rows of different lengths.") from None
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        actual = f"shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(f"{subject} must be an array of shape (n,) or (n, d), not {actual}.")
    if array.dtype.kind in "OUST":
        array = np.array(data, dtype=object)
        array[pd.isna(array)] = np.nan
        for item in array.flat:
            if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
                kind = "text" if isinstance(item, str | bytes) else type(item).__name__
                raise ValueError(f"{subject} must hold real numbers, not {kind} such as {item!r}.")
    elif array.dtype.kind not in "fiub":
        raise ValueError(f"{subject} must hold real numbers, not {array.dtype.name} values.")
    values = array.astype(float, order="C")
    if isinstance(data, np.ma.MaskedArray):
        values[np.ma.getmaskarray(data)] = np.nan
    return values[:, None] if values.ndim == 1 else values


def build_default_names(column_count: int) -> tuple[str, ...]:
    """Name the columns of an array."""
    if column_count == 1:
        return ("y",)
    return tuple(f"y{number}" for number in range(1, column_count + 1))


def convert_dates(labels: pd.Index) -> pd.Index | None:
    """Return the labels as dates or durations, or None if they are neither."""
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return labels
    if labels.inferred_type in ("date", "datetime"):
        return _convert_datetime_objects(labels)
    if labels.inferred_type == "timedelta":
        return pd.to_timedelta(labels)
    if labels.inferred_type != "string" or labels.empty:
        return None
    first = str(labels[0]).strip()
    is_date = date_parsing.is_date(first) and not first.isdigit()
    if not (is_date or date_parsing.is_duration(first)):
        return None
    column = build_column(labels.to_series(name=labels.name or "index"))
    dates = date_parsing.parse_dates(column) if is_date else date_parsing.parse_durations(column)
    return dates.rename(labels.name)


def _convert_datetime_objects(labels: pd.Index) -> pd.DatetimeIndex:
    """Convert Python dates and datetimes, whose UTC offsets may differ."""
    known = labels.dropna()
    time_zones = {getattr(label, "tzinfo", None) for label in known}
    if len(time_zones) == 1:
        return pd.to_datetime(labels)
    if None in time_zones:
        raise ValueError("Some times have a time zone and others have none: give all or none one.")
    # One local time of day means calendar days, whatever the offsets; other times are instants.
    if len({label.time() for label in known}) == 1:
        return pd.to_datetime(labels.map(lambda label: label.replace(tzinfo=None), "ignore"))
    return pd.to_datetime(labels, utc=True).tz_convert(known[-1].tzinfo)


def convert_times(times: ArrayLike) -> pd.Index:
    """Copy numbers, dates or durations into an index."""
    labels = pd.Index(times, name=getattr(times, "name", None) or "time", copy=True)
    if labels.dtype.kind in "iu" and normalize_name(labels.name).startswith("dat"):
        column = build_column(labels.to_series())
        if date_parsing.has_compact_dates(column):
            return date_parsing.parse_dates(column).rename(labels.name)
    if labels.dtype in (np.int64, np.float32, np.float64):  # these keep their own precision
        return labels
    dates = convert_dates(labels)
    if dates is not None:
        return dates
    return pd.Index(convert_values(times, "times")[:, 0], name=labels.name)
