"""Reading of one series, or of many tracks, from a file."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from fsdelib.data.columns import FRAME_NAME, format_option
from fsdelib.data.conversion import warn_user
from fsdelib.data.date_parsing import MONTH_NAMES, compose_days
from fsdelib.data.files import Source
from fsdelib.data.table_reader import ColumnKey, ColumnKeys, MissingCodes, TableReader, list_items
from fsdelib.data.time_column import read_times, select_time_column
from fsdelib.data.tracks import MAX_TRACKS
from fsdelib.typedefs import IntArray

MAX_EXACT_INTEGER = 2**53  # in double precision

# These match normalised names: those of trackpy, TrackMate and Mosaic, and close variants.
_TRACK_NAME = re.compile(r"(particle|track|trajectory|traj) ?(id|no|number|n°)?")
_TRACK_TIME_NAME = re.compile(r"(position )?t( ?[(\[].*| m?s)?")
_COORDINATE_NAME = r"(pos(ition)? ?)?{}( ?(pos(ition)?|px|pixels?|[uμn]m))?( ?[(\[].*)?"

# The names of the columns that divide a year, in a table with one row a year.
_YEAR_DIVISIONS = (
    [rf"{name}[a-z]*\.?|m?0?{k}" for k, name in enumerate(MONTH_NAMES, start=1)],
    [f"(q|qtr|quarter) ?{k}" for k in range(1, 5)],
)


def read_series(
    source: Source,
    *,
    column: ColumnKey | Sequence[ColumnKey] | None = None,
    time: ColumnKey | None = None,
    log: bool = False,
    where: Mapping[str, object] | None = None,
    decimal: Literal[".", ","] | None = None,
    dayfirst: bool | None = None,
    missing: MissingCodes = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.Series | pd.DataFrame:
    """Read a series from CSV, TSV, plain columns or a workbook, ready for `fit`.

    Parameters
    ----------
    source : path or open file
        At most 250 MB, after decompression if it is gzip, bzip2, xz or Zstandard. ``"-"`` is
        standard input.
    column : str, int or list of them, optional
        The values, by name in any header row and letter case, or by position from 1; ``"*"`` is
        every column of data. By default it is the only column of data, or the twelve months or
        four quarters of a table with one row a year.
    time : str or int, optional
        The column of dates or times; by default it is detected. ``"none"`` counts one step a row,
        in the file's order.
    log : bool, default False
        Take natural logarithms.
    where : dict, optional
        Keep only the rows with these cells, as ``{"particle": 3}``. Numbers compare as numbers.
    decimal : {".", ","}, optional
        The decimal mark, if the file leaves it in doubt, as 1,234 does.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, if no date in the file settles it.
    missing : str, number or list of them, default ()
        More codes for a missing value, such as -999. Numbers compare as numbers, and a code that
        matches nothing gives a warning. ``"none"`` accepts values that look like such a code.
    sheet : str, optional
        The name of the sheet, if a workbook has data on several.
    encoding : str, default "utf-8"
        The encoding of a text file.

    Returns
    -------
    Series, or DataFrame for several columns
        In time order, with NaN for missing values. The index holds dates, durations or times as
        floats, or else counts the rows.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names the line and the remedy.

    Examples
    --------
    >>> import io
    >>> import fsdelib as fsde
    >>> file = io.StringIO("year;level\\n2001;1,5\\n2002;-999\\n2003;2,25")
    >>> fsde.read_series(file, missing=-999).to_dict()
    {2001.0: 1.5, 2002.0: nan, 2003.0: 2.25}
    """
    reader = TableReader(source, where, decimal, dayfirst, missing, sheet, encoding)
    series, _ = extract_series(reader, column, time, log)
    return series


def extract_series(
    reader: TableReader,
    column: ColumnKeys,
    time: ColumnKey | None,
    log: bool,
    regressors: Sequence[ColumnKey] = (),
) -> tuple[pd.Series | pd.DataFrame, pd.DataFrame | None]:
    """Return a table's series and, on the same rows, its regressors if any are named."""
    keys = list_items(column)
    indices = [] if keys == ["*"] else [reader.claim_column(key) for key in keys]
    regressor_indices = [reader.claim_column(key) for key in regressors]
    if shared := sorted(set(indices) & set(regressor_indices)):
        raise ValueError(f"Column {reader.list_names(shared)} is both the series and a regressor.")
    time_index = select_time_column(reader, time, has_values=bool(indices))
    times = None if time_index is None else _read_unique_times(reader, time_index)
    if times is None and reader.table.first_blank_line:
        warn_user(
            f"Blank rows, the first on line {reader.table.first_blank_line}, were skipped. "
            "If they are missing values, write NA in them."
        )
    series = None
    if times is not None and not keys and not regressors:
        series = _stack_year_divisions(reader, times, log)
    if series is None:
        indices = indices or reader.find_value_columns(allow_several=bool(keys))
        frame = reader.read_frame(indices, log, times).sort_index()
        series = frame.iloc[:, 0] if len(indices) == 1 else frame
    exog = reader.read_frame(regressor_indices, False, times).sort_index() if regressors else None
    reader.warn_unmatched_codes()
    return series, exog


def _read_unique_times(reader: TableReader, index: int) -> pd.Index:
    """Read the times of one series."""
    try:
        times = read_times(reader, index)
    except ValueError as error:
        if reader.columns[index].kind != "text":
            raise
        raise ValueError(
            f"{error} To count one step a row, use --time none (time='none' in Python)."
        ) from None
    if not times.is_unique:
        column = reader.columns[index].select_rows(times.duplicated())
        examples = ", ".join(column.decode_cells().unique()[:3])
        raise ValueError(
            f"Column {column.name!r} has {len(column.cells):,} repeated dates or times, from line "
            f"{column.line_numbers[0]}: {examples}. If the rows mix several series, keep one with "
            "--where NAME=VALUE (where= in Python), or fit them together with --track NAME "
            "(read_tracks in Python)."
        )
    return times


def _stack_year_divisions(reader: TableReader, times: pd.Index, log: bool) -> pd.Series | None:
    """Read a table of years by months or quarters as one series; None for any other table."""
    if not reader.table.has_header or times.dtype.kind != "f" or (times % 1).any():
        return None
    for patterns in _YEAR_DIVISIONS:
        matches = [reader.find_candidates(name=pattern) for pattern in patterns]
        if all(len(indices) == 1 for indices in matches):
            values = reader.read_frame([index for (index,) in matches], log, times).to_numpy()
            years = times.to_numpy(np.int64).repeat(len(patterns))
            months = np.tile(np.arange(1, 13, 12 // len(patterns)), len(times))
            days, _ = compose_days(years, months, np.ones_like(years))
            dates = pd.DatetimeIndex(days.astype("M8[us]"), name="date")
            return pd.Series(values.ravel(), dates, name="value").sort_index()
    return None


def read_tracks(
    source: Source | pd.DataFrame,
    *,
    track: ColumnKey | None = None,
    column: ColumnKey | Sequence[ColumnKey] | None = None,
    time: ColumnKey | None = None,
    log: bool = False,
    where: Mapping[str, object] | None = None,
    decimal: Literal[".", ","] | None = None,
    dayfirst: bool | None = None,
    missing: MissingCodes = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> dict[Hashable, pd.DataFrame]:
    """Read a table with one row for each point of each track, ready for `fit_tracks`.

    The tables that trackpy, TrackMate and Mosaic export need no option. The rows may be in any
    order. Rows with no track are left out, and so is a coordinate that no track varies in.

    Parameters
    ----------
    source : path, open file or DataFrame
        A file as for `read_series`, with at most a million tracks.
    track : str or int, optional
        The column of track ids. By default it is the one named like "particle", "track_id" or
        "trajectory".
    column : str, int or list of them, optional
        The coordinates. By default they are those named like "x", "y", "z" or "position_x", or
        else the only column of data; ``"*"`` is every column of data.
    time : str or int, optional
        The column of frames or times. By default it is "frame", or else a detected column of times.
        With ``"none"``, or with no such column, each track's rows are consecutive frames.
    log, where, decimal, dayfirst, missing, sheet, encoding
        As for `read_series`.

    Returns
    -------
    dict
        From each track's id to a DataFrame of its coordinates, indexed by frame or time.

    Raises
    ------
    ValueError
        If the table is damaged or ambiguous. The message names the option that settles it.

    Examples
    --------
    >>> import io
    >>> import fsdelib as fsde
    >>> file = io.StringIO("particle,frame,x,z\\n7,1,0.5,0\\n7,0,0.25,0\\n8,0,1.5,0")
    >>> tracks = fsde.read_tracks(file)
    >>> list(tracks), tracks[7].to_dict()
    ([7, 8], {'x': {0.0: 0.25, 1.0: 0.5}})
    """
    reader = TableReader(source, where, decimal, dayfirst, missing, sheet, encoding)
    return extract_tracks(reader, track, column, time, log)


def extract_tracks(
    reader: TableReader,
    track: ColumnKey | None,
    column: ColumnKeys,
    time: ColumnKey | None,
    log: bool,
) -> dict[Hashable, pd.DataFrame]:
    """Split a table into tracks."""
    keys = list_items(column)
    indices = [] if keys == ["*"] else [reader.claim_column(key) for key in keys]
    track_numbers, ids = _read_track_ids(reader, track)
    if time is None:
        named = reader.find_candidates(name=FRAME_NAME)
        named += reader.find_candidates(name=_TRACK_TIME_NAME)
        time = named[0] + 1 if named else None
    if not keys:
        indices = _find_coordinates(reader)
    time_index = select_time_column(reader, time, has_values=bool(indices))
    indices = indices or reader.find_value_columns(allow_several=bool(keys))
    if time_index is None:
        frames = pd.Series(track_numbers).groupby(track_numbers).cumcount()
        times = pd.Index(frames, dtype=float, name="frame")
    else:
        times = read_times(reader, time_index)
    frame = reader.read_frame(indices, log, times)
    reader.warn_unmatched_codes()

    order = np.lexsort((times.values, track_numbers))
    frame = frame.iloc[order]
    track_numbers = track_numbers[order]
    is_repeated = (np.diff(track_numbers) == 0) & (frame.index[1:] == frame.index[:-1])
    # A few such tracks have split or merged; `fit_tracks` leaves those out and counts them.
    if 2 * np.unique(track_numbers[1:][is_repeated]).size > len(ids):
        row = is_repeated.argmax() + 1
        raise ValueError(
            f"Most tracks have a repeated frame or time, such as track {ids[track_numbers[row]]!r} "
            f"on line {reader.columns[0].line_numbers[order[row]]}. If the table mixes several "
            "movies, keep one with --where NAME=VALUE (where= in Python); otherwise check "
            f"{format_option('track')} and {format_option('time')}."
        )
    groups = frame.groupby(track_numbers)
    is_varying = (groups.max() > groups.min()).any().to_numpy()
    if is_varying.any():
        frame = frame.loc[:, is_varying]
    offsets = np.searchsorted(track_numbers, np.arange(len(ids) + 1)).tolist()
    return {key: frame.iloc[a:b] for key, (a, b) in zip(ids, pairwise(offsets), strict=True)}


def _read_track_ids(reader: TableReader, key: ColumnKey | None) -> tuple[IntArray, list[Hashable]]:
    """Drop the rows with no track; return each other row's track number, and the sorted ids."""
    if key is None:
        candidates = reader.find_candidates(name=_TRACK_NAME)
        if len(candidates) != 1:
            raise ValueError(
                f"Name the column of track ids with {format_option('track')}, "
                f"among: {reader.list_names(candidates)}."
            )
        key = candidates[0] + 1
    index = reader.claim_column(key)
    numbers = None
    with suppress(ValueError):  # the ids are text
        numbers = reader.read_numbers(index)
    if numbers is None or (abs(numbers) >= MAX_EXACT_INTEGER).any():
        cells = reader.columns[index].decode_cells()
        labels = cells.where(cells != "")
    else:
        labels = pd.Series(numbers).convert_dtypes()  # 2.0 is the id 2
    track_numbers, ids = pd.factorize(labels, sort=True)
    if not 0 < len(ids) <= MAX_TRACKS:
        raise ValueError(
            f"Column {reader.columns[index].name!r} has {len(ids):,} track ids; "
            f"there must be from 1 to {MAX_TRACKS:,}."
        )
    has_track = track_numbers >= 0
    if not has_track.all():
        reader.keep_rows(has_track)
    return track_numbers[has_track], ids.tolist()


def _find_coordinates(reader: TableReader) -> list[int]:
    """Claim the columns that are named as the axes x, y and z."""
    indices = []
    for axis in "xyz":
        pattern = _COORDINATE_NAME.format(axis)
        candidates = reader.find_candidates(name=pattern)
        if len(candidates) > 1:
            raise ValueError(
                f"Several columns may be the {axis} coordinate: {reader.list_names(candidates)}. "
                f"Name each coordinate with {format_option('column')}."
            )
        for index in candidates:
            indices.append(reader.claim_column(reader.columns[index].find_name(pattern) or ""))
    return indices
