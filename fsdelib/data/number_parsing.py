"""Parsing of numbers with either decimal mark, grouped thousands and missing-value codes."""

import csv
import io
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from fsdelib.data.columns import MISSING_SPELLINGS, CellArray, Column, format_option
from fsdelib.typedefs import BoolArray, FloatArray

# Values that data providers write in place of a missing one.
NEGATIVE_CODES = (-9.9, -9.99, -9.999, -99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9)
OTHER_CODES = (-99999, -999999, -32768, 99.99, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 1e20)
MAX_CODE_DISTANCE = 2  # in ranges of the other values; a code that is farther away is not data
MAX_CODE_FREQUENCY_RATIO = 4  # to the most frequent other value; the same for a negative code

AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # decimals or thousands

# Currency and percent signs are dropped, and every kind of space or apostrophe groups thousands.
_CHARACTER_MAP = str.maketrans("−–－．dD\xa0\u202f\u2009'’", "---.ee     ", "$€£¥%")
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group} ]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def is_number(text: str) -> bool:
    """Return whether `text` is a number under either decimal mark."""
    if re.fullmatch(r"[-+]?inf(inity)?", text.lower()):
        return True
    return any(pattern.fullmatch(_normalize_number(text)) for pattern in _NUMBER_PATTERNS.values())


def parse_option_number(text: str) -> float:
    """Return the number that an option's value spells, or NaN if it is text."""
    try:
        return float(_normalize_number(text).replace(",", "."))
    except ValueError:
        return np.nan


def parse_numbers(column: Column, decimal: str | None, delimiter: str) -> FloatArray:
    """Parse finite numbers, with NaN for missing cells. Without `decimal`, infer the mark."""
    numbers = None
    if column.raw_cells.dtype.kind != "S":
        numbers = column.raw_cells.astype(float)
    elif mark := decimal or _infer_decimal_mark(column.cells, delimiter):
        with suppress(ValueError):
            numbers = _parse_plain_numbers(column.cells, mark)
    if numbers is None:
        numbers = _parse_formatted_numbers(column, decimal)
    column.reject_rows(np.isinf(numbers), "is infinite")
    return numbers


def find_missing_codes(values: FloatArray) -> BoolArray:
    """Mark the values that are a conventional missing-value code and implausible as data."""
    is_code = np.isin(values, NEGATIVE_CODES + OTHER_CODES)
    others = values[~is_code & ~np.isnan(values)] if is_code.any() else values[:0]
    if not others.size:
        return np.zeros_like(is_code)
    margin = MAX_CODE_DISTANCE * np.ptp(others)
    is_distant = (values < others.min() - margin) | (values > others.max() + margin)
    max_count = MAX_CODE_FREQUENCY_RATIO * pd.Series(others).value_counts().max()
    frequent_codes = [code for code in NEGATIVE_CODES if (values == code).sum() > max_count]
    return (is_code & is_distant) | np.isin(values, frequent_codes)


def _normalize_number(text: str) -> str:
    """Reduce a number to ASCII digits, signs and marks."""
    text = text.translate(_CHARACTER_MAP).strip()
    if text.endswith((")", "-")):  # negative, in accounting notation
        return re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    return text


def _infer_decimal_mark(cells: CellArray, delimiter: str) -> str | None:
    """Return the mark of the first cell where it cannot group thousands; None if in doubt."""
    has_comma = np.strings.find(cells, b",") >= 0
    has_mark = has_comma | (np.strings.find(cells, b".") >= 0)
    for row in np.flatnonzero(has_mark):
        if not AMBIGUOUS_NUMBER.fullmatch(cells[row].decode(errors="replace")):
            return "," if has_comma[row] else "."
    if not has_mark.any():
        return "."
    # 1.234 has decimals, except in a semicolon-separated file or beside a number such as 987.
    has_hundreds = (np.strings.isdigit(cells) & (np.strings.str_len(cells) == 3)).any()
    return None if has_comma.any() or delimiter == ";" or has_hundreds else "."


def _parse_plain_numbers(cells: CellArray, mark: str) -> FloatArray:
    """Parse numbers that have only a decimal mark. pandas is twice as fast at this as `astype`."""
    frame = pd.read_csv(
        io.BytesIO(np.strings.add(cells, b"\n").tobytes().translate(None, b"\0")),
        names=["number"],
        dtype=float,
        sep="\0",
        decimal=mark,
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
    )
    return frame["number"].to_numpy()


def _parse_formatted_numbers(column: Column, decimal: str | None) -> FloatArray:
    """Parse cell by cell, with the decimal mark that fits the most cells."""
    cells = column.decode_cells().str.strip()
    is_present = ~cells.isin(MISSING_SPELLINGS).to_numpy()
    cells = cells.map(_normalize_number)
    is_invalid = {
        mark: is_present & ~cells.str.fullmatch(pattern).to_numpy(bool)
        for mark, pattern in _NUMBER_PATTERNS.items()
        if decimal in (None, mark)
    }
    mark = min(is_invalid, key=lambda mark: is_invalid[mark].sum())
    column.reject_rows(
        is_invalid[mark],
        f"is not a number like the others; correct it, or name it with {format_option('missing')}",
    )
    if decimal is None and not any(rows.any() for rows in is_invalid.values()):
        column.reject_rows(
            cells.str.fullmatch(AMBIGUOUS_NUMBER).to_numpy(bool),
            f"may have decimals or thousands; give the mark with {format_option('decimal')}",
        )
    ungrouped = cells.str.translate(str.maketrans(mark, ".", " ,.".replace(mark, "")))
    return ungrouped.where(is_present).to_numpy(float)
