"""Validation of many short series, and their concatenation for a joint fit."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsdelib.data.columns import TIME_NAME, is_frame_name, is_time_name, normalize_name
from fsdelib.data.conversion import (
    MAX_VALUES,
    build_default_names,
    convert_dates,
    convert_values,
    warn_user,
)
from fsdelib.data.time_grid import (
    GRID_TOLERANCE,
    MAX_SINGLE_STEP_RATIO,
    TimeGrid,
    estimate_rounding_error,
    infer_time_grid,
)
from fsdelib.typedefs import BoolArray, FloatArray, IntArray
from fsdelib.validation import validate_number

MIN_TRACK_LENGTH = 3  # two increments, the fewest that have a correlation
MAX_TRACKS = 1_000_000
MAX_COORDINATES = 10  # a track with more columns has probably been transposed

type TrackCollection = Mapping[Hashable, ArrayLike] | Iterable[ArrayLike]


@dataclass(frozen=True, eq=False)
class Tracks:
    """Tracks ready for a joint fit.

    Attributes
    ----------
    values : ndarray of shape (N, d)
        The complete rows of every usable track, each track in time order.
    steps : ndarray of shape (N,)
        Each row's time from the first row of its track, in whole frames.
    offsets : ndarray of shape (track_count + 1,)
        Track i has the rows from ``offsets[i]`` up to ``offsets[i + 1]``.
    dt : float
        The length of a frame in the user's unit of time.
    names : tuple of str
        The coordinates' names.
    sampling : str
        The step and its unit, in words.
    excluded : dict
        The number of tracks left out for each reason that occurred.
    """

    values: FloatArray
    steps: FloatArray
    offsets: IntArray
    dt: float
    names: tuple[str, ...]
    sampling: str
    excluded: dict[str, int]


def prepare_tracks(tracks: TrackCollection, dt: float | None = None) -> Tracks:
    """Validate tracks, and put them on one grid of frames.

    Parameters
    ----------
    tracks : dict or list of array_like, Series or DataFrame
        Each of shape (n,) or (n, d). A row that holds NaN is a missing frame. A pandas index gives
        the frames or times, unless it is the row labels of one table: integers that are not named
        like a time and that no two tracks share. Tracks with fewer than 3 points, a repeated
        frame (a split or a merge) or a constant coordinate are left out.
    dt : float, optional
        The length of one frame, in the unit of time that the estimates should have. By default it
        is the step of the times, or 1 for plain rows.

    Raises
    ------
    ValueError
        If no track is usable, the times are not on one grid, or there are over a million tracks
        or 50 million values.

    Examples
    --------
    >>> from fsdelib.data.tracks import prepare_tracks
    >>> tracks = prepare_tracks([[0.0, 1.2, None, 0.7], [0.3, 0.1]])
    >>> tracks.steps, tracks.excluded
    (array([0., 1., 3.]), {'fewer than 3 points': 1})
    """
    if dt is not None:
        dt = validate_number("dt", dt, lower=0)
    ids, items = _list_tracks(tracks)
    arrays, names = _convert_tracks(ids, items)
    values = np.concatenate(arrays)
    track_numbers = np.repeat(np.arange(len(ids)), [len(array) for array in arrays])
    indexes = [item.index for item in items if isinstance(item, pd.Series | pd.DataFrame)]
    times, unit = _concatenate_times(indexes, track_numbers, len(items))

    is_same_track = np.diff(track_numbers) == 0
    if (np.diff(times)[is_same_track] < 0).any():
        order = np.lexsort((times, track_numbers))
        values = values[order]
        times = times[order]
    for is_invalid, fault in (
        (np.isinf(values).any(axis=1), "has an infinite value; use NaN for a missing frame"),
        (~np.isfinite(times), "has a missing or infinite time"),
    ):
        if is_invalid.any():
            raise ValueError(f"Track {ids[track_numbers[is_invalid.argmax()]]!r} {fault}.")

    repeated_tracks = track_numbers[1:][is_same_track & (np.diff(times) == 0)]
    is_kept, excluded = _select_rows(values, track_numbers, len(ids), repeated_tracks)
    steps, step = _infer_common_grid(times, track_numbers, ids)
    counts_frames = step == 1 or (bool(indexes) and is_frame_name(indexes[0].name))
    grid = TimeGrid(steps, step, step, unit, counts_frames=counts_frames)
    if dt is not None:
        grid.validate_dt(dt)
    offsets = _compute_offsets(track_numbers[is_kept])
    steps = _subtract_first(steps[is_kept], offsets)
    sampling = grid.describe_step(dt)
    if missing_count := int((steps[offsets[1:] - 1] + 1).sum()) - len(steps):
        sampling += f", {missing_count:,} missing"
    return Tracks(values[is_kept], steps, offsets, dt or step, names, sampling, excluded)


def _list_tracks(tracks: TrackCollection) -> tuple[Sequence[Hashable], list[ArrayLike]]:
    """Return the tracks' ids and the tracks."""
    if isinstance(tracks, str | PathLike | pd.DataFrame):
        raise ValueError("tracks must be a dict or list: split a file or table with read_tracks.")
    if not isinstance(tracks, Iterable):
        raise ValueError(f"tracks must be a dict or list, not a {type(tracks).__name__}.")
    items = list(islice(tracks.values() if isinstance(tracks, Mapping) else tracks, MAX_TRACKS + 1))
    if not items:
        raise ValueError("There are no tracks.")
    if len(items) > MAX_TRACKS:
        raise ValueError(f"There are too many tracks: the limit is {MAX_TRACKS:,}.")
    return list(tracks) if isinstance(tracks, Mapping) else range(len(items)), items


def _convert_tracks(
    ids: Sequence[Hashable], items: list[ArrayLike]
) -> tuple[list[FloatArray], tuple[str, ...]]:
    """Return each track as an (n, d) array, and the coordinates' names."""
    columns = next((item.columns for item in items if isinstance(item, pd.DataFrame)), None)
    column_list = [] if columns is None else columns.tolist()
    arrays: list[FloatArray] = []
    value_count = 0
    for track_id, item in zip(ids, items, strict=True):
        if isinstance(item, pd.DataFrame):
            if not item.columns.is_(columns) and item.columns.tolist() != column_list:
                if set(item.columns) != set(column_list):
                    raise ValueError(
                        f"Track {track_id!r} has the columns {list(item.columns)}, "
                        f"but an earlier track has {column_list}."
                    )
                item = item[column_list]
            item = item.values
        value_count += getattr(item, "size", 0)
        if value_count > MAX_VALUES:
            raise ValueError(f"The tracks have too many values: the limit is {MAX_VALUES:,}.")
        array = convert_values(item, f"Track {track_id!r}")
        if arrays and array.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"Track {track_id!r} has {array.shape[1]} coordinates, but track {ids[0]!r} has "
                f"{arrays[0].shape[1]}. Each track must have shape (n,) or (n, d), with one d."
            )
        arrays.append(array)
    coordinate_count = arrays[0].shape[1]
    if coordinate_count > MAX_COORDINATES:
        raise ValueError(
            f"The tracks have {coordinate_count:,} coordinates; the limit is {MAX_COORDINATES}. "
            "Frames go in rows: transpose each track?"
        )
    for name in column_list:
        if TIME_NAME.fullmatch(normalize_name(name)):
            raise ValueError(
                f"Column {name!r} is a time and not a coordinate: make it the index of each "
                "track, or pass the whole table to read_tracks."
            )
    return arrays, tuple(map(str, column_list)) or build_default_names(coordinate_count)


def _concatenate_times(
    indexes: list[pd.Index], track_numbers: IntArray, track_count: int
) -> tuple[np.ndarray, str]:
    """Return the time of every row, and the unit if it is known."""
    row_numbers = np.arange(len(track_numbers))
    kinds = {index.dtype.kind for index in indexes if len(index)}
    if not kinds:
        return row_numbers, ""
    if len(indexes) < track_count:
        if all(isinstance(index, pd.RangeIndex) and index.step == 1 for index in indexes):
            return row_numbers, ""
        raise ValueError("Some tracks have an index of times and others are plain arrays.")
    if not kinds <= set("iuf"):
        if len(kinds) > 1:
            raise ValueError("The tracks' indexes must be all numbers, all durations or all dates.")
        dates = convert_dates(indexes[0].append(indexes[1:]))
        return (row_numbers, "") if dates is None else _measure_dates(dates)
    times = np.concatenate([index.values for index in indexes if len(index)])
    if times.dtype.kind == "f":
        return times, ""
    times = times.astype(np.int64)
    if is_time_name(indexes[0].name) or not pd.Index(times).is_unique:
        return times, ""
    if np.unique(np.diff(times)[np.diff(track_numbers) == 0]).size > 1:
        warn_user(
            "The tracks' integer indexes have gaps, and may hold either frames or row labels. The "
            'rows were taken as consecutive. If they hold frames, name each index "frame".'
        )
    return row_numbers, ""


def _measure_dates(dates: pd.Index) -> tuple[FloatArray, str]:
    """Return dates or durations as numbers, and their unit: that of their grid, or seconds."""
    codes, distinct_dates = pd.factorize(dates, sort=True)
    if len(distinct_dates) < MIN_TRACK_LENGTH or dates.hasnans:
        raise ValueError("The tracks' dates must all be known, and take at least 3 values.")
    grid = infer_time_grid(distinct_dates)
    if grid.on_grid:
        return grid.steps[codes] * grid.step, grid.unit
    return (dates - distinct_dates[0]).total_seconds().to_numpy(), "second"


def _compute_offsets(track_numbers: IntArray) -> IntArray:
    """Return the first row of each run of equal track numbers, and the row count."""
    return np.r_[0, np.flatnonzero(np.diff(track_numbers)) + 1, len(track_numbers)]


def _subtract_first(array: np.ndarray, offsets: IntArray) -> FloatArray:
    """Subtract from each row the first row of its track."""
    return (array - np.repeat(array[offsets[:-1]], np.diff(offsets), axis=0)).astype(float)


def _select_rows(
    values: FloatArray, track_numbers: IntArray, track_count: int, repeated_tracks: IntArray
) -> tuple[BoolArray, dict[str, int]]:
    """Mark the complete rows of the usable tracks, and count the other tracks by reason."""
    is_complete = ~np.isnan(values).any(axis=1)
    numbers = track_numbers[is_complete]
    is_short = np.bincount(numbers, minlength=track_count) < MIN_TRACK_LENGTH
    is_constant = np.zeros(track_count, dtype=bool)
    for column in values.T:
        is_change = (np.diff(column[is_complete]) != 0) & (np.diff(numbers) == 0)
        is_constant |= np.bincount(numbers[1:][is_change], minlength=track_count) == 0
    excluded = {}
    is_usable = np.ones(track_count, dtype=bool)
    for reason, is_excluded in (
        (f"fewer than {MIN_TRACK_LENGTH} points", is_short),
        ("a repeated frame", np.isin(np.arange(track_count), repeated_tracks)),
        ("a constant coordinate", is_constant),
    ):
        if count := int((is_usable & is_excluded).sum()):
            excluded[reason] = count
        is_usable &= ~is_excluded
    if not is_usable.any():
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in excluded.items())
        raise ValueError(f"No track is usable: {reasons}.")
    return is_complete & is_usable[track_numbers], excluded


def _infer_common_grid(
    times: np.ndarray, track_numbers: IntArray, ids: Sequence[Hashable]
) -> tuple[FloatArray, float]:
    """Return each row's steps from the start of its track, and the step that all tracks share."""
    offsets = _compute_offsets(track_numbers)
    elapsed = _subtract_first(times, offsets)
    spacings = np.diff(elapsed)
    within_track = spacings[spacings > 0]
    step: float = within_track[within_track < MAX_SINGLE_STEP_RATIO * within_track.min()].mean()
    if within_track.min() < 10 and not (within_track % 1).any():  # frame numbers are exact
        step = np.gcd.reduce(within_track.astype(np.int64))
    steps = _subtract_first(np.r_[0.0, np.rint(spacings / step).cumsum()], offsets)
    step = float(f"{elapsed @ steps / (steps @ steps):.12g}")
    errors = abs(elapsed - steps * step)
    is_off_grid = errors.max() > GRID_TOLERANCE * step
    if is_off_grid and errors.max() > estimate_rounding_error(times, step):
        raise ValueError(
            f"The times of track {ids[track_numbers[errors.argmax()]]!r} are not whole numbers of "
            f"one common step (about {step:.4g}). Index the tracks by frame number and give dt."
        )
    return steps, step
