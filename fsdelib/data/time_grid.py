"""Inference of the sampling grid from numeric times, durations or dates."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fsdelib.data.columns import is_frame_name
from fsdelib.typedefs import FloatArray

GRID_TOLERANCE = 0.01  # times within this fraction of a step of a grid are on it
MIN_ADJACENT_FRACTION = 0.1  # a grid needs this fraction of its spacings to be one step
MAX_SINGLE_STEP_RATIO = 1.6  # to the smallest spacing: above 4/3 from rounding, below 2 for a gap
MAX_HOLIDAY_LENGTH = 10  # working days; a longer closure is a gap
MIN_WORKING_DAY_FRACTION = 0.1  # of the most frequent weekday's rows; a rarer one is a weekend day
MIN_WEEKEND_EVIDENCE_DAYS = 28  # the span needed to infer a weekend other than Saturday and Sunday
MONTH_TOLERANCE_DAYS = 6  # the range of "the first working day of the month"
MIN_CONSECUTIVE_YEAR_FRACTION = 0.9  # for dates, such as those of annual maxima, to count as years
DECIMAL_YEAR_RANGE = (1500, 2200)  # numeric times in this range may be years
DECIMAL_YEAR_RATES = (4, 12, 365.25)  # rows per year of quarterly, monthly and daily data
DECIMAL_YEAR_TOLERANCE = 0.2  # steps; February is 8% short, and rounding to 0.01 adds 12%
MAX_ROUNDED_DECIMALS = 6
DAYS_PER_YEAR = 365.2425
SECONDS_PER_UNIT = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class TimeGrid:
    """Increasing times, counted in steps from the first."""

    steps: FloatArray
    step: float  # the length of a step unless the user gives dt
    stride: float | pd.Timedelta | pd.offsets.BaseOffset  # advances a label by one step
    unit: str = ""  # of `step`; empty for plain numbers
    is_calendar: bool = False  # one step a row, although the rows are unequally far apart
    on_grid: bool = True
    cycle_lengths: tuple[float, ...] = ()  # of a day and a year, in steps, where there are dates
    counts_frames: bool = False  # the times are frame numbers

    def describe_step(self, dt: float | None) -> str:
        """State the step and its unit."""
        plural = "s" if self.unit and self.step != 1 else ""
        length = f"{self.step:.4g} {self.unit}{plural}".strip()
        if not self.on_grid:
            return f"irregular times, median step {length}" + (f" taken as {dt:.4g}" if dt else "")
        if self.unit and (dt or self.is_calendar):
            return f"step {dt or self.step:.4g}, one row per {length.removeprefix('1 ')}"
        if dt and not math.isclose(dt, self.step, rel_tol=1e-5):
            if self.counts_frames:
                frames = "frame" if self.step == 1 else f"{length} frames"
                return f"step {dt:.4g}, one row per {frames}"
            return f"step {dt:.4g}, which is {length} in the given times"
        return f"step {length}"

    def validate_dt(self, dt: float) -> None:
        """Refuse a `dt` for times that do not have one evident step."""
        spacings = np.diff(self.steps)
        if not self.on_grid:
            if np.mean(abs(spacings - 1) < GRID_TOLERANCE) <= 0.5:
                raise ValueError("The times are irregular, so they have no step for dt: omit dt.")
            return
        is_own_step = not self.unit and math.isclose(dt, self.step, rel_tol=GRID_TOLERANCE)
        if is_own_step or self.steps[-1] == len(spacings):
            return
        multiples, counts = np.unique(spacings[spacings > 0], return_counts=True)
        usual = counts.argmax()
        single_count = counts[multiples == 1].sum()
        # Randomly missing rows leave one step the most frequent spacing, up to counting error.
        is_significant = counts[usual] - single_count > 3 * math.sqrt(counts[usual] + single_count)
        fraction = counts[usual] / counts.sum()
        if multiples[usual] > 1 and (is_significant or fraction > 0.5):
            raise ValueError(
                f"dt={dt:.4g} is ambiguous, because the times have two sampling rates: the finer "
                f"has {self.describe_step(None)}, but {fraction:.0%} of the spacings are "
                f"{multiples[usual]:g} times that. Omit dt, and give the times in the unit that "
                "the estimates should have."
            )


def infer_time_grid(labels: pd.Index) -> TimeGrid:
    """Find the step of at least two strictly increasing numbers, durations or dates."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return _infer_date_grid(labels)
    if isinstance(labels, pd.TimedeltaIndex):
        return _infer_duration_grid(labels)
    times = labels.to_numpy()
    grid = _infer_numeric_grid(times, may_be_rounded=True)
    if DECIMAL_YEAR_RANGE[0] <= times[0] and times[-1] <= DECIMAL_YEAR_RANGE[1]:
        grid = _match_decimal_years(times.astype(float)) or grid
        grid = replace(grid, cycle_lengths=(1 / grid.step,))
    return replace(grid, counts_frames=is_frame_name(labels.name))


def estimate_rounding_error(times: np.ndarray, step: float) -> float:
    """Return the scatter about a grid of `step` that the rounding of `times` can explain."""
    resolution = float(np.spacing(np.abs(times).max()))
    for decimals in range(MAX_ROUNDED_DECIMALS + 1):
        if np.array_equal(times, times.round(decimals)):
            resolution = 10.0**-decimals
            break
    # Small whole numbers are counts, which are exact.
    min_step = 10 if resolution == 1 else 3 * resolution
    # Rounding scatters a grid by one last digit, and tilts the line through its ends as much.
    return 2 * resolution if step >= min_step else 0.0


def _infer_numeric_grid(times: np.ndarray, may_be_rounded: bool) -> TimeGrid:
    """Find the grid of numbers, which may have been rounded, as in 0.04, 0.08, 0.12, 0.17."""
    elapsed = (times - times[0]).astype(float, copy=False)  # integers subtract exactly
    spacings = np.diff(elapsed)
    is_single = spacings < MAX_SINGLE_STEP_RATIO * spacings.min()
    steps = np.r_[0.0, np.rint(spacings / spacings[is_single].mean()).cumsum()]
    step = elapsed[-1] / steps[-1]
    scatter = np.ptp(elapsed - steps * step)
    on_grid = scatter <= GRID_TOLERANCE * step and is_single.mean() >= MIN_ADJACENT_FRACTION
    if may_be_rounded and not on_grid and is_single.mean() > 0.5:
        on_grid = scatter <= estimate_rounding_error(times, step)
    if on_grid:
        step = float(f"{step:.14g}")
        return TimeGrid(steps, step, step)
    step = float(np.median(spacings))
    return TimeGrid(elapsed / step, step, step, on_grid=False)


def _match_decimal_years(years: FloatArray) -> TimeGrid | None:
    """Recognise quarters, months or days written as decimal years, whose spacings are unequal."""
    for rate in DECIMAL_YEAR_RATES:
        spacings = np.diff(years) * rate
        counts = np.rint(spacings)
        if counts.min() != 1 or np.median(counts) != 1:
            continue
        errors = spacings - counts
        # The allowance for drift covers years of 365 days, and excludes any other rate.
        max_drift = DECIMAL_YEAR_TOLERANCE + counts.sum() / 1000
        if abs(errors).max() <= DECIMAL_YEAR_TOLERANCE and abs(errors.sum()) <= max_drift:
            return TimeGrid(np.r_[0.0, counts.cumsum()], 1 / rate, 1 / rate)
    return None


def _infer_duration_grid(labels: pd.TimedeltaIndex | pd.DatetimeIndex) -> TimeGrid:
    """Count elapsed time in the largest unit that the usual spacing fills."""
    # Unsigned differences hold spans of over 292 years in nanoseconds.
    ticks = (labels.asi8 - labels.asi8[0]).view(np.uint64)
    seconds = ticks / (np.timedelta64(1, "s") / np.timedelta64(1, labels.unit))
    usual_spacing = np.median(np.diff(seconds)) * (1 + GRID_TOLERANCE)
    units = ("day", "hour", "minute")
    unit = next((unit for unit in units if usual_spacing >= SECONDS_PER_UNIT[unit]), "second")
    grid = _infer_numeric_grid(seconds / SECONDS_PER_UNIT[unit], may_be_rounded=unit == "second")
    stride = pd.Timedelta(seconds=grid.step * SECONDS_PER_UNIT[unit])
    if grid.on_grid and unit == "day" and grid.step == 7:
        return replace(grid, step=1.0, stride=stride, unit="week")
    return replace(grid, stride=stride, unit=unit)


def _infer_date_grid(dates: pd.DatetimeIndex) -> TimeGrid:
    """Count calendar months, trading days, calendar days or elapsed time, in that order."""
    local_dates = dates.tz_localize(None)
    days = local_dates.normalize()
    is_daily = False
    if np.diff(days.asi8).all():
        if calendar_grid := _match_months(days) or _match_trading_days(days):
            return calendar_grid
        # A change to summer time shifts the time of day by an hour, and does not alter the step.
        times_of_day = (local_dates - days).unique()
        shift = times_of_day.max() - times_of_day.min()
        is_daily = len(times_of_day) <= 2 and shift in (pd.Timedelta(0), pd.Timedelta(hours=1))
    grid = _infer_duration_grid(days if is_daily else dates)
    if not grid.on_grid and (annual_grid := _match_years(days)):
        return annual_grid
    step_days = grid.step * SECONDS_PER_UNIT[grid.unit] / SECONDS_PER_UNIT["day"]
    if is_daily and step_days.is_integer():
        grid = replace(grid, stride=pd.DateOffset(days=int(step_days)))
    return replace(grid, cycle_lengths=(round(1 / step_days, 9), DAYS_PER_YEAR / step_days))


def _match_months(days: pd.DatetimeIndex) -> TimeGrid | None:
    """Recognise one row a month, a quarter or a year, on about the same day of the month."""
    months = days.to_numpy().astype("M8[M]").astype(np.int64)
    if not np.diff(months).all():
        return None
    if min(np.ptp(days.day), np.ptp(days.days_in_month - days.day)) > MONTH_TOLERANCE_DAYS:
        return None
    month_count = int(np.gcd.reduce(np.diff(months)))
    unit = f"{month_count} months" if month_count % 12 else f"{month_count // 12} years"
    unit = {1: "calendar month", 3: "calendar quarter", 12: "calendar year"}.get(month_count, unit)
    stride = pd.DateOffset(months=month_count)
    if days.is_month_end.all():
        stride = pd.offsets.MonthEnd(month_count)
    steps = (months - months[0]) / month_count
    return TimeGrid(steps, 1.0, stride, unit, is_calendar=True, cycle_lengths=(12 / month_count,))


def _match_years(days: pd.DatetimeIndex) -> TimeGrid | None:
    """Recognise one row a year on any day, in years that may start in any month."""
    months = days.to_numpy().astype("M8[M]").astype(np.int64)
    for first_month in range(12):
        spacings = np.diff((months - first_month) // 12)
        if spacings.all() and np.mean(spacings == 1) >= MIN_CONSECUTIVE_YEAR_FRACTION:
            steps = np.r_[0.0, spacings.cumsum()]
            return TimeGrid(steps, 1.0, pd.DateOffset(years=1), "year", is_calendar=True)
    return None


def _match_trading_days(days: pd.DatetimeIndex) -> TimeGrid | None:
    """Recognise one row a day, except at weekends and on holidays."""
    day_numbers = days.to_numpy().astype("M8[D]")
    spacings = np.diff(day_numbers).astype(np.int64)
    if np.median(spacings) > 1:
        return None
    counts = np.bincount(days.day_of_week, minlength=7)
    is_working = counts > MIN_WORKING_DAY_FRACTION * counts.max()
    is_working[:4] = True
    if is_working.all() or (is_working[5:].any() and spacings.sum() < MIN_WEEKEND_EVIDENCE_DAYS):
        return None
    step_counts = np.busday_count(day_numbers[:-1], day_numbers[1:], weekmask=is_working)
    step_counts[step_counts <= MAX_HOLIDAY_LENGTH + 1] = 1
    steps = np.r_[0.0, step_counts.cumsum()]
    stride = pd.offsets.CustomBusinessDay(weekmask="".join(str(int(day)) for day in is_working))
    year_length = float(DAYS_PER_YEAR * steps[-1] / spacings.sum())
    return TimeGrid(
        steps, 1.0, stride, "trading day", is_calendar=True, cycle_lengths=(year_length,)
    )
