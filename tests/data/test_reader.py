"""Expected values are those from which each file is written."""

import gzip
import io
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fsdelib.data import files
from fsdelib.data.observations import prepare_observations
from fsdelib.data.reader import read_series

pytestmark = pytest.mark.filterwarnings("error")

VALUES = [1234.5, -2.25, 987.0]
DATES = pd.to_datetime(["2024-01-02", "2024-01-15", "2024-02-01"])
PLAIN = "date,price\n2024-01-02,1234.5\n2024-01-15,-2.25\n2024-02-01,987\n"


def read_text(text, **options):
    return read_series(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", " | "),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("\n", "\n\n,\n"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " ").replace(".", ","),
        PLAIN.replace("1234.5", '"$1,234.50"').replace("-2.25", "(2.25)"),
        PLAIN.replace("1234", "1 234").replace("-2.", "−2."),
        PLAIN.replace("price\n", "price\n-,(USD)\n"),
        PLAIN.replace("price", '"closing\nprice"'),
        PLAIN.replace("price", "°C").encode("latin-1"),
        PLAIN.partition("\n")[2],
        "Prices, 2024\nRows,3\nExported,2024-03-01\n\n# a comment\n" + PLAIN,
        PLAIN + "Total,2219.25\n\nSource: a survey of 12 shops\n",
        "Datum;Preis\n01.02.2024;987\n15.01.2024;-2,25\n02.01.2024;1.234,5\n",
        ",DateID,rv\n0,20240102,1234.5\n1,20240115,-2.25\n2,20240201,987\n",
        "Year,Month,Day,x\n2024,1,2,1234.5\n2024,1,15,-2.25\n2024,2,1,987\n",
        "Year,Month,Day,x\n2024,Jan,2,1234.5\n2024,Jan,15,-2.25\n2024,Feb,1,987\n",
        PLAIN.replace("price\n", "price\n20d,14n\n").replace(",", "\t"),
        PLAIN.replace("\n2024-02", '\n# a "comment\n2024-02'),
        gzip.compress(PLAIN.encode(), mtime=0),
        "Date,x\n45293,1234.5\n45306,-2.25\n45323,987\n",
    ],
)
def test_table_variants_give_equal_series(text):
    series = read_text(text)
    assert list(series) == VALUES
    assert list(series.index) == list(DATES)


@pytest.mark.parametrize(
    "date_format",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
        *("%d%b%Y", "%a, %d %b %Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M"),
        *("%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M", "%A, %B %d, %Y"),
    ],
)
def test_date_formats_give_equal_index(date_format):
    text = pd.Series(VALUES, DATES.strftime(date_format)).to_csv()
    assert list(read_text(text).index) == list(DATES)


@pytest.mark.parametrize(
    ("labels", "last"),
    [
        (["1950-01", "1950-04"], "1950-04-01"),
        (["195001", "195002", "195004"], "1950-04-01"),
        (["1950M01", "1950M04"], "1950-04-01"),
        (["Jan-50", "Apr-50"], "1950-04-01"),
        (["year,quarter", "1950.0,1.0", "1950.0,2.0"], "1950-04-01"),
        (["1950 Q1", "1950 Q2"], "1950-04-01"),
        (["2024-03-30 00:00+01:00", "2024-04-01 00:00+02:00"], "2024-04-01"),
        (["2024-03-31 01:00+01:00", "2024-03-31 03:00+02:00"], "2024-03-31 01:00"),
        (["2024-01-02,11:00", "2024-01-02,1:30 PM"], "2024-01-02 13:30"),
    ],
)
def test_months_quarters_and_clock_times_are_parsed(labels, last):
    assert read_text(
        "".join(f"{label},{'x' if 'year' in label else 1.5}\n" for label in labels)
    ).index[-1] == pd.Timestamp(last)


@pytest.mark.parametrize(
    "text",
    [
        "1234.5\n-2.25\n987",
        "1234,5\n-2,25\n987,00\n",
        'A title\n""\nlevel\n1234,5\n-2,25\n987\n',
        ",0\n0,1234.5\n1,-2.25\n2,987\n",
        '"","x"\n"1",1234.5\n"2",-2.25\n"5",987\n',
        '"x"\n"1" 1234.5\n"2" -2.25\n"3" 987\n',
        "site,level\nNew York,1.2345D3\nOslo,-2.25\nRome,987\n",
    ],
)
def test_table_without_times_has_range_index(text):
    series = read_text(text)
    assert list(series) == VALUES and isinstance(series.index, pd.RangeIndex)


@pytest.mark.parametrize("cell", ['""', "NA", "n/a", "NaN", ".", "-", "#N/A", "null"])
def test_missing_values_keep_their_rows(cell):
    series = read_text(f"x\n{cell}\n1.5\n{cell}\n2.5\n")
    assert_array_equal(series, [np.nan, 1.5, np.nan, 2.5])


def test_blank_rows_without_times_warn():
    with pytest.warns(UserWarning, match="line 3"):
        assert list(read_text("x\n1.5\n\n2.5\n")) == [1.5, 2.5]


@pytest.mark.parametrize("header", ["frame,x\n", "Year,x\n", "Elapsed time (s),x\n", "# t,x\n", ""])
def test_omitted_time_is_gap(header):
    frames = np.delete(np.arange(1, 15), 4)
    data = prepare_observations(
        read_text(header + "".join(f"{k},{k * k % 7 + 10}\n" for k in frames))
    )
    assert_array_equal(data.steps, frames - 1)
    assert_array_equal(data.values[:, 0], frames**2 % 7 + 10)


def test_column_and_where_select_cells():
    text = "id,frame,X,Y\n0,0,1,2\n0,2,3,4\n1,0,5,6\n1,1,7,8\n"
    assert read_text(text, column="y", where={"id": 0}, log=True).to_dict() == {
        0: np.log(2),
        2: np.log(4),
    }
    assert read_text(text, column=[4, "x"], where={"ID": "1"}).to_numpy().tolist() == [
        [6, 5],
        [8, 7],
    ]
    assert list(read_text(text, column="*", where={"id": 1})) == ["X", "Y"]
    assert list(read_text(text, column="y", time="x").index) == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("text", "cause", "remedy", "first"),
    [
        (
            "d,x\n01/02/2024,2\n01/01/2024,1\n",
            "Line 2.*01/02/2024.*dayfirst",
            {"dayfirst": True},
            1,
        ),
        ("t;x\n1;1.234\n2;2.345\n", "Line 2.*'1.234'.*decimal", {"decimal": ","}, 1234),
        ("x\n1.234\n987\n", "Line 2.*'1.234'.*decimal", {"decimal": "."}, 1.234),
        ('x\n"1,234"\n987\n', "Line 2.*'1,234'.*decimal", {"decimal": "."}, 1234),
        ("3,5\n1,2\n3,7\n", "one number or two", {"decimal": ","}, 3.5),
        ("x\n1.5\n-999\n2.5\n", "Line 3.*-999.*missing", {"missing": "-999"}, 1.5),
        ("a,b\n1.5,2\n0.5,1\n3.5,5\n", "a, b.*--column", {"column": "B"}, 2),
        ("s,year,x\na,2000,1\nb,2000,2\n", "repeated.*line 3: 2000", {"where": {"s": "b"}}, 2),
        (PLAIN.encode("utf-16"), "encoding", {"encoding": "utf-16"}, 1234.5),
    ],
)
def test_ambiguous_table_error_names_option(text, cause, remedy, first):
    with pytest.raises(ValueError, match=cause):
        read_text(text)
    assert read_text(text, **remedy).iloc[0] == first


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "no numbers"),
        ("year\n2001\n2002\n", {}, "other than times"),
        (PLAIN, {"log": True}, "Line 3.*'-2.25' at 2024-01-15"),
        (PLAIN, {"column": "cost"}, "date, price"),
        (PLAIN, {"where": {"price": 1}}, "No row"),
        (PLAIN, {"encoding": "utf-9"}, "no encoding"),
        (PLAIN.replace("1234.5", "12x4"), {}, "Line 2.*12x4"),
        (PLAIN.replace("987", "9x7"), {}, "Line 4.*9x7"),
        (PLAIN.replace("987", "inf"), {}, "Line 4.*infinite"),
        (PLAIN.replace("2024-01-02", "soon"), {}, "Line 2.*soon"),
        (PLAIN.replace("01-15", "13-15"), {}, "Line 3.*not a date"),
        (PLAIN.replace("2024-01-15", ""), {}, "Line 3.*missing"),
        (PLAIN.replace(".", ","), {}, "Line 2.*quotes"),
        (PLAIN.replace("-2.25", '"-2.25'), {}, "quotation mark"),
        ("x\nabout 1.5\n2.5\n3.5\n4.5\n", {}, "Line 2"),
        ("time,x\nPT1S,1.5\nPT3S,2.5\n", {}, "Line 2.*PT1S.*--time none"),
        (PLAIN.replace("01-15", "02-30"), {}, "Line 3.*not a date"),
        (PLAIN.replace("01-15", "01"), {}, "Line 3.*not a date like the others"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:30], {}, "damaged"),
        ("year,month,x\n99,12,1.5\n00,1,2.5\n", {}, "Line 2.*year in full"),
        (PLAIN.replace("2024-01-15", "202-01-15"), {}, "Line 3.*not a date"),
        ("1.5x\n2.5\n3.5\n", {}, "Line 1"),
        ("t a b\n0 1 2\n1 3\n2 4 5\n3 6 7\n", {"column": "a"}, "Line 3 is short"),
        (",".join(["1.5"] * 2000), {}, "go in rows"),
        (b"PK\x03\x04 damaged", {}, "not a workbook"),
    ],
    ids=lambda item: str(item)[:20],
)
def test_invalid_table_error_names_cause(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_text(text, **options)


def test_workbook_sheet_is_selected(tmp_path):
    table = pd.DataFrame({"date": DATES, "price": VALUES})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame(["Notes"]).to_excel(book, sheet_name="cover")
        table.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    series = read_series(tmp_path / "a.xlsx", sheet="data")
    assert (series.name, list(series), list(series.index)) == ("price", VALUES, list(DATES))
    with pytest.raises(ValueError, match=r"cover.*--sheet"):
        read_series(tmp_path / "a.xlsx", sheet="other")


def test_oversized_file_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "MAX_BYTES", 40)
    (tmp_path / "a.csv").write_text(PLAIN)
    for source in (tmp_path / "a.csv", io.StringIO(PLAIN), io.BytesIO(gzip.compress(b"1\n" * 50))):
        with pytest.raises(ValueError, match="too large"):
            read_series(source)


@pytest.mark.parametrize("seed", range(12))
def test_pandas_output_round_trips_exactly(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=300) * 10.0 ** rng.integers(-9, 9)
    values[rng.integers(1, 299, 9)] = np.nan
    times = pd.Index(rng.exponential(size=300).cumsum(), name="time")
    sep, decimal = [",.", ";,", "\t.", "\t,", " .", " ,"][seed % 6]
    text = pd.Series(values, times, name="y").to_csv(sep=sep, decimal=decimal, na_rep="NA")
    series = read_text(text)
    assert_array_equal(series, values)
    assert_array_equal(series.index, times)


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d %H:%M:%S.%f", "%B %d, %Y %I:%M:%S.%f %p", "%a %d/%m/%Y %H:%M:%S,%f"]
)
def test_random_timestamps_round_trip_exactly(date_format):
    microseconds = np.random.default_rng(0).integers(-(10**16), 10**16, 500)
    dates = pd.DatetimeIndex(microseconds.astype("M8[us]"))
    series = read_text(pd.Series(1.5, dates.strftime(date_format)).to_csv())
    assert_array_equal(series.index, dates.sort_values())


def test_cell_wider_than_sample_is_not_truncated():
    cells = ["1"] * 1000
    cells[501] = "0." + "0" * 50 + "25"
    assert read_text("x\n" + "\n".join(cells))[501] == 2.5e-51


@pytest.mark.parametrize(
    ("cell", "code"),
    [("-9.990", -9.99), ("-9.99e0", "-9.990"), ("-999.0", -999), ("0", 0), ("M", "M")],
)
def test_missing_code_matches_values_as_number(cell, code):
    series = read_text(f"frame,x\n0,1.5\n1,{cell}\n2,2.5\n", missing=code)
    assert_array_equal(series, [1.5, np.nan, 2.5])
    assert list(series.index) == [0, 1, 2]


def test_unmatched_missing_code_warns():
    with pytest.warns(UserWarning, match="No value matches -99,"):
        read_text(PLAIN, missing=[-99, 987])


@pytest.mark.parametrize("scale", [0.1, 20])  # the code is outside or inside the values' range
def test_block_of_missing_codes_is_refused(scale):
    values = np.r_[np.full(30, -9.99), np.random.default_rng(0).normal(0, scale, 100)]
    text = "x\n" + "\n".join(f"{value:f}" for value in values)
    with pytest.raises(ValueError, match=r"Line 2.*-9\.990000.*--missing"):
        read_text(text)
    assert read_text(text, missing=-9.99).count() == 100
    assert read_text(text, missing="none").count() == 130


@pytest.mark.parametrize(("cell", "value"), [("2.0", 2), ("2", "2.0"), ("02", 2), ("b", "b")])
def test_where_matches_numbers_and_text(cell, value):
    text = f"id,frame,x\n{cell},0,1.5\n{cell},1,2.5\n7,0,3.5\n"
    assert list(read_text(text, where={"id": value})) == [1.5, 2.5]


@pytest.mark.parametrize("name", ["POSITION_X", "position x", "X"])
def test_column_is_found_in_any_header_row(name):
    text = (
        "TRACK_ID,POSITION_X,POSITION_Y,FRAME\nTrack ID,X,Y,Frame\n,(micron),(micron),\n"
        "0,2.5,0.5,1\n0,1.5,0.25,0\n1,3.5,0.75,0\n"
    )
    assert read_text(text, column=name, where={"TRACK_ID": 0}).to_dict() == {0: 1.5, 1: 2.5}


@pytest.mark.parametrize(
    ("names", "freq"),
    [
        (list(pd.date_range("2000", periods=12, freq="MS").strftime("%b")), "MS"),
        (list(range(1, 13)), "MS"),
        (["Q1", "Q2", "Q3", "Q4"], "QS"),
    ],
)
def test_year_by_month_table_is_one_series(names, freq):
    values = np.random.default_rng(0).normal(size=(5, len(names)))
    table = pd.DataFrame(values, pd.Index(range(1951, 1956), name="Year"), names)
    text = "Anomalies\n" + table.assign(annual=table.mean(axis=1))[::-1].to_csv()
    series = read_text(text)
    assert_array_equal(series, values.ravel())
    assert_array_equal(series.index, pd.date_range("1951", periods=values.size, freq=freq))
    assert_array_equal(read_text(text, column=2), values[:, 0])


def test_time_none_counts_rows():
    assert read_text(PLAIN.replace("01-15", "01-02"), time="none").to_dict() == dict(
        enumerate(VALUES)
    )


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["23:00:00", "25:00:00", "100:00:30.5"], [82800, 90000, 360030.5]),
        (["0 days 00:00:30", "0 days 00:01:30", "1 days 00:00:00"], [30, 90, 86400]),
        (["-1 days +23:59:30", "0 days", "2 days"], [-30, 0, 172800]),
        (["00:01.5", "00:59.5", "01:00.0"], [1.5, 59.5, 60]),
        (["23:58", "23:59", "00:01"], [86280, 86340, 86460]),
    ],
)
def test_durations_give_times(cells, seconds):
    series = read_text(pd.Series(VALUES, pd.Index(cells, name="elapsed"), name="x").to_csv())
    assert list(series) == VALUES
    assert list(series.index.total_seconds()) == seconds


def read_workbook(rows, **options):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    file = io.BytesIO()
    workbook.save(file)
    return read_text(file.getvalue(), **options)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_typed_workbook_numbers_ignore_decimal_mark(decimal):
    assert list(read_workbook([["x"], [1.156], [987], [2.5]], decimal=decimal)) == [1.156, 987, 2.5]


def test_workbook_text_cells_follow_decimal_mark():
    assert list(read_workbook([["x"], [1.156], ["1.156"], ["2,5"]], decimal=",")) == [
        1.156,
        1156,
        2.5,
    ]


def test_workbook_durations_give_times():
    durations = [timedelta(hours=hours) for hours in (12, 24, 60)]
    series = read_workbook([["elapsed", "x"], *zip(durations, VALUES, strict=True)])
    assert list(series.index) == durations
