"""Vectorised parsing of dates and durations.

A cell's template is its text with every digit replaced by 0. A column has few templates, so each is
matched once, and the digits of all its cells are then read as columns of a byte matrix.
"""

import re
import string
from collections import defaultdict

import numpy as np
import pandas as pd

from fsdelib.data.columns import Column
from fsdelib.typedefs import BoolArray, IntArray

type Layout = dict[str, slice | int]  # for each field, the span of its digits or a constant
type Fields = defaultdict[str, IntArray]  # an absent field is 0

MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CHUNK_ROWS = 2**14  # read at a time, so that their digits stay in the processor's cache
NANOSECOND_DIGITS = 9

_MONTH = rf"(?:{'|'.join(MONTH_NAMES)})[a-z]*"
_PART = r"\d{1,4}(?:st|nd|rd|th)?"
_DATE = (
    r"\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}"
    r"|\d{4}[- ]?q\d|q\d[- /]?\d{4}"
    rf"|(?:{_PART}[-/. ]*)?{_MONTH}[-/., ]*{_PART}(?:[-/., ]+{_PART})?|\d{{4}}[- ]?{_MONTH}"
)
_SECOND = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_SUFFIX = (
    r" ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_CLOCK = rf"(?P<hour>\d{{1,6}}):(?P<minute>\d\d)(?::{_SECOND})?{_SUFFIX}"
_DATE_PATTERNS = (
    re.compile(
        rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{_DATE})(?:[t, ]+{_CLOCK})?"
    ),
    re.compile(
        r"(?P<date>\d{8}|\d{6}$)"
        rf"(?:[t ]?(?P<hour>\d\d|\d(?=:)):?(?P<minute>\d\d)(?::?{_SECOND})?{_SUFFIX})?"
    ),
)
_DURATION_PATTERNS = (
    re.compile(rf"(?P<sign>-)?{_CLOCK}"),
    re.compile(rf"(?P<day_sign>-)?(?P<day>\d{{1,6}}) days?(?:,? \+?{_CLOCK})?"),
    re.compile(r"(?P<sign>-)?(?P<minute>\d\d?):(?P<second>\d\d)[.,](?P<fraction>\d+)"),
)
_DATE_TOKEN = re.compile(rf"(?<=^\d{{4}})\d\d|\d{{1,4}}|{_MONTH}")  # it also splits 20240131
_COMPACT_DATE = re.compile(rb"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?")
_TEMPLATE_MAP = bytes.maketrans(
    (string.digits + string.ascii_uppercase).encode(), ("0" * 10 + string.ascii_lowercase).encode()
)

# The fields that a date's tokens hold: Y has 4 digits, n has 1 or 2, and b is a month's name.
_FIELD_ORDERS = {
    "nnY": ("day", "month", "year"),
    "nnn": ("day", "month", "short_year"),
    "Ynn": ("year", "month", "day"),
    "Ybn": ("year", "month", "day"),
    "nbY": ("day", "month", "year"),
    "nbn": ("day", "month", "short_year"),
    "bnY": ("month", "day", "year"),
    "bnn": ("month", "day", "short_year"),
    "Yn": ("year", "month"),
    "Yb": ("year", "month"),
    "nY": ("month", "year"),
    "bY": ("month", "year"),
    "bn": ("month", "short_year"),
}
_TOKEN_SYMBOLS = {1: "n", 2: "n", 4: "Y"}
_SIGNATURES = tuple(_FIELD_ORDERS)


def is_date(text: str) -> bool:
    """Return whether `text` has the form of a date, with or without a time of day."""
    return any(pattern.fullmatch(text.lower()) for pattern in _DATE_PATTERNS)


def is_duration(text: str) -> bool:
    """Return whether `text` has the form of a duration or a time of day."""
    return any(pattern.fullmatch(text.lower()) for pattern in _DURATION_PATTERNS)


def has_compact_dates(column: Column) -> bool:
    """Return whether a column of numbers holds dates such as 202401, 20240131 or 202401311200."""
    if not _COMPACT_DATE.fullmatch(column.raw_cells[:1].astype(np.bytes_).tobytes().strip(b"\0 ")):
        return False
    # The month and the day are what tell dates from other numbers.
    prefixes = np.unique(column.cells.astype("S8"))
    is_uniform = np.ptp(np.strings.str_len(column.cells)) == 0
    return bool(is_uniform) and all(map(_COMPACT_DATE.fullmatch, prefixes))


def parse_dates(column: Column, dayfirst: bool | None = None) -> pd.DatetimeIndex:
    """Parse a column of dates, with or without times of day."""
    fields = _extract_fields(column, _DATE_PATTERNS, "is not a date")
    signature = np.bincount(fields["signature"]).argmax()
    column.reject_rows(fields["signature"] != signature, "is not a date like the others")
    days = _resolve_days(column, fields, _SIGNATURES[signature], dayfirst)
    column.reject_rows((fields["hour"] > 24) | (fields["minute"] > 59), "is not a date")
    times_of_day = _compute_clock_times(fields)
    # One local time of day means calendar days, whatever the offsets; other times are instants.
    offsets = fields["zone_sign"] * (60 * fields["zone_hour"] + fields["zone_minute"])
    if np.ptp(offsets) and np.ptp(times_of_day):
        times_of_day -= offsets.astype("m8[m]")
    is_utc = fields["zone"].all() and not offsets.any()
    return pd.DatetimeIndex(days + times_of_day, tz="UTC" if is_utc else None)


def parse_durations(column: Column) -> pd.TimedeltaIndex:
    """Parse a column such as 13:05, 26:00:30.5 or "1 days 02:00:30"."""
    fields = _extract_fields(column, _DURATION_PATTERNS, "is not a time such as 13:05:00")
    days = np.where(fields["day_sign"], -fields["day"], fields["day"]).astype("m8[D]")
    durations = days + _compute_clock_times(fields) * np.where(fields["sign"], -1, 1)
    # Times of day that only ever fall by over half a day have passed midnight.
    spacings = np.diff(durations, prepend=durations[0]) / np.timedelta64(1, "D")
    is_midnight = spacings < -0.5
    if np.ptp(durations) < np.timedelta64(1, "D") and (is_midnight | (spacings >= 0)).all():
        durations += is_midnight.cumsum().astype("m8[D]")
    return pd.TimedeltaIndex(durations)


def compose_days(year: IntArray, month: IntArray, day: IntArray) -> tuple[np.ndarray, BoolArray]:
    """Return the dates as datetime64, and mark those that are not in the calendar."""
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return days, (month < 1) | (month > 12) | (days.astype("M8[M]") != months)


def _extract_fields(column: Column, patterns: tuple[re.Pattern[str], ...], fault: str) -> Fields:
    """Read the numeric fields of every cell."""
    cells = column.cells
    templates = np.frombuffer(cells.tobytes().translate(_TEMPLATE_MAP), cells.dtype)
    is_run_start = np.r_[True, templates[1:] != templates[:-1]]
    run_codes, templates = pd.factorize(templates[is_run_start])
    codes = run_codes[is_run_start.cumsum() - 1]
    fields: Fields = defaultdict(lambda: np.zeros(len(cells), dtype=np.int32))
    for code, group in pd.Series(codes).groupby(codes).indices.items():
        layout = _match_layout(templates[code].decode("latin-1"), patterns)  # one character a byte
        if not layout:
            column.reject_rows(codes == code, fault)
        for rows in np.array_split(group, len(group) // CHUNK_ROWS + 1):
            digits = cells[rows].view(np.uint8).reshape(len(rows), -1) - ord("0")
            for name, source in layout.items():
                if isinstance(source, slice):
                    fields[name][rows] = _join_digits(digits[:, source])
                else:
                    fields[name][rows] = source
    return fields


def _join_digits(digits: np.ndarray) -> np.ndarray:
    """Return the number that each row of decimal digits spells."""
    numbers = np.zeros(len(digits), dtype=np.int32)
    for digit in digits.T:
        numbers = 10 * numbers + digit
    return numbers


def _match_layout(template: str, patterns: tuple[re.Pattern[str], ...]) -> Layout:
    """Locate the named groups of the first pattern that matches; none if no pattern does."""
    match = next(filter(None, (pattern.fullmatch(template) for pattern in patterns)), None)
    if match is None:
        return {}
    layout: Layout = {}
    for name, text in match.groupdict().items():
        if text is None:
            continue
        if name == "date":
            layout = _locate_date_fields(template, *match.span(name))
            if not layout:
                return {}
        elif name == "fraction":
            digit_count = min(len(text), NANOSECOND_DIGITS)
            layout[name] = slice(match.start(name), match.start(name) + digit_count)
            layout["fraction_scale"] = 10 ** (NANOSECOND_DIGITS - digit_count)
        elif text.isdigit():
            layout[name] = slice(*match.span(name))
        else:  # a sign, a zone or a half of the day
            layout[name] = -1 if text in ("-", "am") else 1
    return layout


def _locate_date_fields(template: str, start: int, stop: int) -> Layout:
    """Locate the year, month and day, taking the day before the month where that is in doubt."""
    tokens = list(_DATE_TOKEN.finditer(template, start, stop))
    signature = "".join(
        "b" if token[0].isalpha() else _TOKEN_SYMBOLS.get(len(token[0]), "?") for token in tokens
    )
    if signature not in _FIELD_ORDERS:
        return {}
    layout: Layout = {"day": 1, "signature": _SIGNATURES.index(signature)}
    layout["is_quarter"] = "q" in template[start:stop]
    for name, token in zip(_FIELD_ORDERS[signature], tokens, strict=True):
        is_name = token[0].isalpha()
        layout[name] = MONTH_NAMES.index(token[0][:3]) + 1 if is_name else slice(*token.span())
    return layout


def _resolve_days(
    column: Column, fields: Fields, signature: str, dayfirst: bool | None
) -> np.ndarray:
    """Find the one order of day and month, and the centuries, that fit the whole column."""
    has_short_year = "short_year" in _FIELD_ORDERS[signature]
    year = fields["year"]
    if has_short_year:
        year = 2000 + fields["short_year"]
        year[year > pd.Timestamp.now().year] -= 100
    month = np.where(fields["is_quarter"], 3 * fields["month"] - 2, fields["month"])
    orders = [(month, fields["day"])]
    if signature.startswith("nn"):
        if dayfirst is None and re.match(rb"\d\d?\. ?\d\d?\.", column.cells[0]):
            dayfirst = True  # month.day.year is not in use
        if dayfirst is None:
            orders.append((fields["day"], month))
        elif not dayfirst:
            orders = [(fields["day"], month)]
    candidates = [compose_days(year, *order) for order in orders]
    days, is_invalid = min(candidates, key=lambda candidate: candidate[1].sum())
    column.reject_rows(is_invalid, "is not a date like the others")
    for other_days, is_invalid in candidates:
        if not is_invalid.any():
            column.reject_rows(
                other_days != days,
                "may be day/month or month/day; say which with --dayfirst or --monthfirst "
                "(dayfirst= in Python)",
            )
    if has_short_year and (days[1:] > days[:-1]).any():
        column.reject_rows(
            days < np.maximum.accumulate(days),
            "is out of order, so its century is in doubt; write years with four digits",
        )
    return days


def _compute_clock_times(fields: Fields) -> np.ndarray:
    """Combine hours, minutes and seconds, in microseconds unless there are nanoseconds."""
    hours = np.where(
        fields["half"], fields["hour"] % 12 + 12 * (fields["half"] > 0), fields["hour"]
    )
    seconds = (60 * hours.astype(np.int64) + fields["minute"]) * 60 + fields["second"]
    nanoseconds = fields["fraction"] * fields["fraction_scale"]
    fractions = nanoseconds.astype("m8[ns]")
    if not (nanoseconds % 1000).any():
        fractions = fractions.astype("m8[us]")
    return seconds.astype("m8[s]") + fractions
