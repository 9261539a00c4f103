"""Expected steps are the row numbers from which each input is built."""

import pickle
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fsdelib.data.observations import prepare_observations

pytestmark = pytest.mark.filterwarnings("error")

ROW_COUNT = 60
VALUES = np.random.default_rng(0).integers(-500, 500, ROW_COUNT).astype(float)
ROWS = np.arange(ROW_COUNT)
KEPT_ROWS = np.delete(ROWS, [7, 20, 21])


def build_series(index):
    return pd.Series(np.resize(VALUES, len(index)), index)


@pytest.mark.parametrize(
    "y",
    [
        VALUES,
        list(VALUES),
        VALUES.astype(np.int16),
        VALUES.astype(np.float32),
        VALUES[:, None],
        [Decimal(int(value)) for value in VALUES],
        pd.Series(VALUES, np.random.default_rng(1).permutation(ROW_COUNT) * 3 + 5),
        pd.Series(VALUES, [f"row {i}" for i in ROWS]),
        pd.Series(VALUES, dtype="Int64"),
        pd.DataFrame({"level": VALUES}),
    ],
)
def test_containers_give_equal_copies(y):
    data = prepare_observations(y, dt=0.5)
    assert data.values.dtype == np.float64 and not np.shares_memory(data.values, VALUES)
    assert_array_equal(data.values, VALUES[:, None])
    assert_array_equal(data.steps, ROWS)
    assert (data.dt, data.is_complete, data.sampling) == (0.5, True, "step 0.5")
    assert list(data.build_future_index(2)) == [30, 30.5]


def test_missing_values_leave_gaps():
    is_missing = ~np.isin(ROWS, KEPT_ROWS)
    with_nan = np.where(is_missing, np.nan, VALUES)
    for y in (
        with_nan,
        np.ma.array(VALUES, mask=is_missing),
        [None if g else value for g, value in zip(is_missing, VALUES, strict=True)],
        pd.Series(with_nan).astype("Int64"),
        np.c_[VALUES, with_nan],
    ):
        data = prepare_observations(y)
        assert_array_equal(data.steps, KEPT_ROWS)
        assert_array_equal(data.values[:, 0], VALUES[KEPT_ROWS])
        assert data.on_grid and not data.is_complete and data.sampling == "step 1, 3 missing"
    assert np.isnan(with_nan).sum() == 3 and np.isfinite(VALUES).all()


def test_missing_ends_are_trimmed():
    data = prepare_observations([np.nan, *VALUES, np.nan], dt=2)
    assert data.is_complete and data.steps[0] == 0 and data.index[0] == 2


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (np.ones(ROW_COUNT), {}, "constant"),
        (pd.DataFrame({"a": VALUES, "b": 1}), {}, "'b' is constant"),
        (VALUES[:5], {}, "Too few"),
        ([], {}, "Too few"),
        (VALUES[None], {}, "transpose"),
        (VALUES * np.nan, {}, "missing"),
        ([*VALUES, np.inf], {}, "infinite at position 60"),
        (VALUES + 1j, {}, "complex"),
        ([*VALUES, "1.5"], {}, "text such as '1.5'"),
        (pd.DataFrame({"a": VALUES, "site": "x"}), {}, "'site'"),
        (pd.date_range("2020", periods=ROW_COUNT), {}, "datetime"),
        ("prices.csv", {}, "read_series"),
        (3.0, {}, "shape"),
        (np.ones((ROW_COUNT, 2, 2)), {}, "shape"),
        ([[1, 2], [3]], {}, "different lengths"),
        (np.broadcast_to(0.0, 10**9), {}, "limit"),
        (VALUES, {"dt": 0}, "dt must"),
        (VALUES, {"dt": "1/12"}, "dt must"),
        (VALUES, {"times": ROWS[1:]}, "60 rows"),
        (VALUES, {"times": [np.nan, *ROWS[1:]]}, "position 0 is missing"),
        (VALUES, {"times": [3, *ROWS[1:]]}, "repeated: 3"),
        (VALUES, {"times": np.sqrt(ROWS), "dt": 0.1}, "irregular"),
        (
            build_series(pd.date_range("2020", periods=ROW_COUNT).repeat(2)),
            {},
            "repeated: 2020-01-01, 2020-01-02",
        ),
    ],
)
def test_invalid_input_error_names_cause(y, options, cause):
    with pytest.raises(ValueError, match=cause):
        prepare_observations(y, **options)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (KEPT_ROWS + 100, 1),
        (KEPT_ROWS.astype(np.uint8), 1),
        (KEPT_ROWS * 0.1, 0.1),
        (KEPT_ROWS * 1e-9, 1e-9),
        (1.7e9 + KEPT_ROWS / 1000, 0.001),
        (1_700_000_000_000_000_000 + KEPT_ROWS * 10, 10),
        ((KEPT_ROWS / 24).round(2), 1 / 24),
        ((KEPT_ROWS * 1000 / 30).round(), 1000 / 30),
        ((1950 + KEPT_ROWS / 12).astype(np.float32), 1 / 12),
    ],
)
def test_rounded_times_are_assigned_to_grid(times, step):
    for data in (
        prepare_observations(VALUES[KEPT_ROWS], times=times),
        prepare_observations(VALUES[KEPT_ROWS][::-1], times=times[::-1]),
    ):
        assert_array_equal(data.steps, KEPT_ROWS)
        assert_array_equal(data.values[:, 0], VALUES[KEPT_ROWS])
        assert data.on_grid and data.dt == pytest.approx(step, rel=5e-3)


def test_dt_overrides_step_of_times():
    assert prepare_observations(VALUES[KEPT_ROWS], 1 / 24, KEPT_ROWS).dt == 1 / 24
    assert prepare_observations(VALUES, 0.1, ROWS * 0.1).sampling == "step 0.1"
    assert prepare_observations(pd.Series(VALUES, ROWS * 0.1)).dt == 0.1


@pytest.mark.parametrize("seed", range(9))
def test_irregular_times_are_kept_exactly(seed):
    rng = np.random.default_rng(seed)
    spacings = [
        rng.exponential(size=ROW_COUNT),
        rng.uniform(0.9, 1.1, ROW_COUNT),
        rng.integers(3, 5, ROW_COUNT),
    ][seed % 3]
    times = spacings.cumsum()
    data = prepare_observations(VALUES, times=times)
    assert not data.on_grid and data.dt == np.median(np.diff(times))
    assert_allclose(data.steps * data.dt, times - times[0])


@pytest.mark.parametrize(
    ("freq", "dt", "sampling"),
    [
        ("MS", 1, "step 1, one row per calendar month"),
        ("ME", 1, "step 1, one row per calendar month"),
        ("QE", 1, "step 1, one row per calendar quarter"),
        ("YS", 1, "step 1, one row per calendar year"),
        ("W", 1, "step 1 week"),
        ("28D", 28, "step 28 days"),
        ("D", 1, "step 1 day"),
        ("h", 1, "step 1 hour"),
        ("15min", 15, "step 15 minutes"),
        ("100ms", 0.1, "step 0.1 seconds"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])  # summer time begins on 29 March
def test_omitted_date_is_gap(freq, dt, sampling, zone):
    dates = pd.date_range("2020-03-28 20:00", periods=ROW_COUNT + 3, freq=freq, tz=zone)
    data = prepare_observations(pd.Series(VALUES[KEPT_ROWS], dates[KEPT_ROWS])[::-1])
    assert_array_equal(data.steps, KEPT_ROWS)
    assert_array_equal(data.values[:, 0], VALUES[KEPT_ROWS])
    assert (data.dt, data.sampling) == (dt, sampling + ", 3 missing")
    assert list(pickle.loads(pickle.dumps(data)).build_future_index(3)) == list(dates[ROW_COUNT:])


def test_trading_days_are_one_step_a_row():
    days = pd.bdate_range("2024-01-01", periods=ROW_COUNT)
    data = prepare_observations(build_series(days[KEPT_ROWS]), dt=1 / 252)
    assert data.is_complete and data.sampling == "step 0.003968, one row per trading day"
    assert data.build_future_index(1)[0] == pd.Timestamp("2024-03-25")  # the Monday
    assert prepare_observations(
        build_series(pd.bdate_range("2024", periods=ROW_COUNT, freq="C", weekmask="1111001"))
    ).is_complete
    assert prepare_observations(
        build_series(pd.date_range("2020", periods=ROW_COUNT, freq="BME"))
    ).is_complete


def test_long_market_closure_is_gap():
    days = pd.bdate_range("2024-01-01", periods=ROW_COUNT).delete(range(20, 40))
    assert prepare_observations(build_series(days)).sampling.endswith("trading day, 20 missing")


def test_irregular_dates_keep_elapsed_time():
    days = np.resize([3, 4], ROW_COUNT).cumsum()
    data = prepare_observations(
        build_series(pd.Timestamp("2020") + pd.to_timedelta(days, unit="D"))
    )
    assert_allclose(data.steps * data.dt, days - days[0])


def test_mostly_weekly_dates_accept_dt():
    days = 7 * ROWS - (ROWS == 9)
    data = prepare_observations(
        build_series(pd.Timestamp("2020") + pd.to_timedelta(days, unit="D")), dt=1 / 52
    )
    assert_allclose(data.steps * data.dt, days / 364)


def test_date_containers_give_equal_grids():
    months = pd.period_range("2000-01", periods=ROW_COUNT, freq="M")
    dates = months.to_timestamp()
    for data in (
        prepare_observations(build_series(months)),
        prepare_observations(build_series(months.astype(str))),
        prepare_observations(build_series(dates.date)),
        prepare_observations(VALUES, times=dates),
        prepare_observations(pd.DataFrame({"level": VALUES, "when": dates})),
        prepare_observations(pd.DataFrame({"when": dates.astype(str), "level": VALUES})[::-1]),
    ):
        assert_array_equal(data.values, VALUES[:, None])
        assert data.sampling == "step 1, one row per calendar month"
        assert str(data.build_future_index(1)[0]).startswith("2005-01")
    assert (
        prepare_observations(build_series(pd.to_timedelta(ROWS * 2, unit="s"))).sampling
        == "step 2 seconds"
    )


def test_input_rows_locate_kept_rows_in_input():
    times = np.random.default_rng(2).permutation(ROW_COUNT)
    values = np.where(np.isin(times, KEPT_ROWS), VALUES, np.nan)
    data = prepare_observations(values, times=times)
    assert data.input_row_count == ROW_COUNT
    assert_array_equal(times[data.input_rows], KEPT_ROWS)
    assert_array_equal(values[data.input_rows], data.values[:, 0])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.date_range("2000", periods=24, freq="MS"), (12,)),
        (pd.date_range("2000", periods=23, freq="MS"), ()),
        (pd.period_range("2000", periods=20, freq="Q"), (4,)),
        (pd.date_range("2000", periods=20, freq="YS"), ()),
        (pd.date_range("2000", periods=800), (365.2425,)),
        (pd.date_range("2000", periods=110, freq="W"), (365.2425 / 7,)),
        (pd.bdate_range("2000-01-03", periods=1001), (365.2425 * 5 / 7,)),
        (pd.date_range("2000", periods=100, freq="h"), (24,)),
        (pd.date_range("2000", periods=3000, freq="6h"), (4, 4 * 365.2425)),
        (1990 + np.arange(40) / 12, (12,)),
        (np.arange(40) / 12, ()),
    ],
)
def test_calendar_periods_need_two_cycles_of_three_steps(index, expected):
    assert prepare_observations(build_series(index)).calendar_periods == pytest.approx(expected)


@pytest.mark.parametrize(("freq", "rate"), [("MS", 12), ("ME", 12), ("QS", 4), ("D", 365.25)])
def test_decimal_years_are_assigned_to_calendar_grid(freq, rate):
    dates = pd.date_range("1971-11-01", periods=ROW_COUNT, freq=freq)[KEPT_ROWS]
    years = np.round(dates.year + (dates.day_of_year - 1) / (365 + dates.is_leap_year), 4)
    data = prepare_observations(VALUES[KEPT_ROWS], times=years)
    assert_array_equal(data.steps, KEPT_ROWS)
    assert data.dt == 1 / rate


@pytest.mark.parametrize("first_month", [1, 10])  # calendar years and water years
def test_annual_maxima_are_one_step_a_year(first_month):
    starts = pd.DatetimeIndex([f"{1940 + k}-{first_month}-01" for k in KEPT_ROWS])
    delays = np.random.default_rng(3).integers(0, 365, len(starts))
    data = prepare_observations(build_series(starts + pd.to_timedelta(delays, unit="D")))
    assert_array_equal(data.steps, KEPT_ROWS)


def test_integer_index_named_as_time_gives_times():
    for name in ("frame", "Year", "t"):
        series = build_series(pd.Index(KEPT_ROWS + 100, name=name))
        assert_array_equal(prepare_observations(series).steps, KEPT_ROWS)
    stamps = pd.date_range("2020-01-20", periods=ROW_COUNT).strftime("%Y%m%d").astype(int)
    assert prepare_observations(build_series(stamps.rename("DateID"))).sampling == "step 1 day"


def test_sampling_with_dt_counts_frames():
    series = build_series(pd.Index(ROWS, name="frame"))
    assert prepare_observations(series, dt=0.05).sampling == "step 0.05, one row per frame"


def test_unnamed_integer_index_with_gaps_warns():
    with pytest.warns(UserWarning, match="times=y.index") as records:
        assert prepare_observations(build_series(KEPT_ROWS)).is_complete
    assert records[0].filename == __file__


def test_dt_with_two_sampling_rates_is_refused():
    times = np.r_[np.full(15, 0.5), np.full(45, 1.0)].cumsum()
    with pytest.raises(ValueError, match=r"two sampling rates.*76% of the spacings are 2 times"):
        prepare_observations(VALUES, dt=1 / 12, times=times)
    for dt in (None, 0.5):
        data = prepare_observations(VALUES, dt=dt, times=times)
        assert_allclose(data.steps * data.dt, times - times[0])


def test_dt_with_most_frames_missing_at_random_is_accepted():
    frames = np.flatnonzero(np.random.default_rng(4).random(2000) < 0.3)
    data = prepare_observations(np.resize(VALUES, len(frames)), dt=0.04, times=frames)
    assert_array_equal(data.steps, frames - frames[0])


@pytest.mark.parametrize(("freq", "sampling"), [("h", "step 1 hour"), ("D", "step 1 day")])
def test_datetimes_with_two_utc_offsets_keep_their_step(freq, sampling):
    dates = pd.date_range("2024-03-30", periods=ROW_COUNT, freq=freq, tz="Europe/Paris")
    times = [datetime.fromisoformat(date.isoformat()) for date in dates]
    assert prepare_observations(VALUES, times=times).sampling == sampling
    times[0] = times[0].replace(tzinfo=None)
    with pytest.raises(ValueError, match="time zone"):
        prepare_observations(VALUES, times=times)


@pytest.mark.parametrize("freq", ["B", "D"])
def test_future_index_crosses_skipped_midnight(freq):
    # In Cairo, 2024-04-26 began at 01:00.
    dates = pd.date_range(end="2024-04-23", periods=ROW_COUNT, freq=freq, tz="Africa/Cairo")
    future = prepare_observations(build_series(dates)).build_future_index(3)
    assert list(future.strftime("%d %H")) == ["24 00", "25 00", "26 01"]
    assert prepare_observations(build_series(dates.append(future))).is_complete


@pytest.mark.parametrize("freq", ["7D", "36h"])
def test_nanosecond_dates_may_span_over_292_years(freq):
    dates = pd.date_range("1940", "2262-04", freq=freq, unit="us")
    data = prepare_observations(build_series(dates.as_unit("ns")))
    assert data.is_complete
    assert data.build_future_index(50)[-1] == dates[-1] + 50 * (dates[1] - dates[0])
