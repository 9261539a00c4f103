"""Detection and reading of a table's column of times."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from fsdelib.data import date_parsing
from fsdelib.data.columns import POSSIBLE_TIME_NAME, TIME_NAME, normalize_name
from fsdelib.data.table_reader import ColumnKey, TableReader
from fsdelib.data.time_grid import infer_time_grid

MAX_FIRST_ROW_LABEL = 10**5  # a counter that starts higher is a date or a time stamp
SERIAL_DAY_RANGE = (10_000, 80_000)  # a spreadsheet's dates from 1927 to 2119, shown as numbers
SERIAL_DAY_ORIGIN = pd.Timestamp("1899-12-30")

_ROW_LABEL_NAME = re.compile(r"index|idx|id|i|n|no\.?|nr|obs|row(names)?|unnamed: 0|1")
_CLOCK_UNITS = {"hour": "m8[h]", "minute": "m8[m]", "second": "m8[s]"}
_DATE_PART_NAME = re.compile("quarter|month|day|hour|minute|second")


def select_time_column(reader: TableReader, key: ColumnKey | None, has_values: bool) -> int | None:
    """Return the column of times, if any, and exclude every column that counts time or rows."""
    given = None if key is None or key == "none" else reader.claim_column(key)
    numeric = reader.find_candidates("number")
    if not has_values and len(numeric) == 1 and not reader.find_candidates("number", TIME_NAME):
        numeric = []  # the only numbers are the values, even if they happen to increase
    roles = {i: _classify_numbers(reader, i) for i in numeric}
    reader.excluded_columns.update(i for i, role in roles.items() if role)
    if key is not None:
        return given
    counters = [i for i, role in roles.items() if role == "time"]
    counters.sort(key=lambda i: not reader.columns[i].find_name("(date|time|year).*"))
    # A column that is named as a time is parsed, so that an unknown format is reported.
    candidates = reader.find_candidates("date") + reader.find_candidates("duration") + counters
    return next(iter(candidates + reader.find_candidates("text", TIME_NAME)), None)


def _classify_numbers(reader: TableReader, index: int) -> Literal["time", "label"] | None:
    """Return whether a column of numbers holds times, row labels or neither."""
    column = reader.columns[index]
    has_year = any(other.find_name("year") for other in reader.columns)
    if column.find_name(TIME_NAME) or (has_year and column.find_name(_DATE_PART_NAME)):
        return "time"
    is_named = column.find_name(POSSIBLE_TIME_NAME) is not None
    if index and not is_named:
        return None
    try:
        values = pd.Index(reader.read_numbers(index))
    except ValueError:  # a fault in a column of values is reported if that column is chosen
        return None
    if len(values) < 2 or values.hasnans or not values.is_unique:
        return None
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    has_label_name = reader.table.has_header and column.find_name(_ROW_LABEL_NAME)
    is_counter = not (values % 1).any() and values.min() < MAX_FIRST_ROW_LABEL
    if has_label_name and is_counter and (is_sorted or column.name == "1"):
        return "label"
    if not is_sorted:
        return None
    if is_named or not reader.table.has_header or date_parsing.has_compact_dates(column):
        return "time"
    return "time" if infer_time_grid(values.sort_values()).on_grid else None


def read_times(reader: TableReader, index: int) -> pd.Index:
    """Parse a column of dates, durations or numeric times."""
    column = reader.columns[index]
    if column.raw_cells.dtype.kind == "S":
        column.reject_rows(column.cells == b"", "is missing, and a row needs its date or time")
    if column.kind == "duration":
        times = date_parsing.parse_durations(column)
    elif column.kind == "number" and (dates := _combine_date_parts(reader, index)) is not None:
        times = dates
    elif column.kind == "number" and not date_parsing.has_compact_dates(column):
        times = _read_numeric_times(reader, index)
    else:
        if index + 1 < len(reader.columns) and reader.columns[index + 1].kind == "duration":
            cells = column.cells + b" " + reader.columns[index + 1].cells
            column = replace(column, raw_cells=cells)
        times = date_parsing.parse_dates(column, reader.dayfirst)
    return times.rename(column.name)


def _read_numeric_times(reader: TableReader, index: int) -> pd.Index:
    """Parse plain numbers, or a spreadsheet's serial dates."""
    times = reader.read_numbers(index)
    reader.columns[index].reject_rows(np.isnan(times), "is not a time")
    is_serial = SERIAL_DAY_RANGE[0] <= times.min() and times.max() <= SERIAL_DAY_RANGE[1]
    if is_serial and reader.columns[index].find_name("dat.*"):
        return SERIAL_DAY_ORIGIN + pd.to_timedelta(times, unit="D").round("s").as_unit("s")
    return pd.Index(times)


def _combine_date_parts(reader: TableReader, index: int) -> pd.DatetimeIndex | None:
    """Combine a column of years with those of months, days and so on, if there are any."""
    if not reader.columns[index].find_name("year"):
        return None
    indices = {"year": index}
    for i, column in enumerate(reader.columns):
        if name := column.find_name(_DATE_PART_NAME):
            indices[normalize_name(name)] = i
    if "month" not in indices and "quarter" not in indices:
        return None
    parts = {name: _read_date_part(reader, i) for name, i in indices.items()}
    year = parts["year"]
    reader.columns[index].reject_rows((year < 100) | (year > 9999), "is not a year in full")
    month = parts["month"] if "month" in parts else 3 * parts["quarter"] - 2
    day = parts.get("day", np.ones_like(year))
    dates, is_invalid = date_parsing.compose_days(year, month, day)
    reader.columns[index].reject_rows(is_invalid, "has a month or day that is not a date")
    for name, unit in _CLOCK_UNITS.items():
        if name in parts:
            dates = dates + parts[name].astype(unit)
    return pd.DatetimeIndex(dates.astype("M8[us]"))


def _read_date_part(reader: TableReader, index: int) -> np.ndarray:
    """Parse whole numbers, months' names, or quarters such as Q1."""
    column = reader.columns[index]
    if column.kind == "number":
        numbers = reader.read_numbers(index)
    else:
        names = {name: k for k, name in enumerate(date_parsing.MONTH_NAMES, start=1)}
        names |= {f"q{k}": k for k in range(1, 5)}
        numbers = column.decode_cells().str[:3].str.lower().map(names).to_numpy(float)
    column.reject_rows(numbers != np.floor(numbers), "is not part of a date")
    return numbers.astype(np.int64)
