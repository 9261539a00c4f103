"""A table's column as an array of UTF-8 cells, and the conventions for columns' names."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsdelib.typedefs import BoolArray, IntArray

type CellArray = NDArray[np.bytes_]
type CellKind = Literal["missing", "number", "date", "duration", "text"]

MAX_QUOTED_LENGTH = 40  # characters of a cell that an error message shows
MISSING_SPELLINGS = frozenset(
    spelling
    for word in (
        *("", ".", "..", "...", "-", "--", "---", "–", "—", "?", "*", "***", "****", ":", "\\N"),
        *("NaN", "NaT", "-nan", "na", "n/a", "n.a.", "<na>", "nd", "null", "none", "nil"),
        *("missing", "#n/a", "#nv", "#value!", "#div/0!", "#num!", "#ref!"),
    )
    for spelling in (word, word.lower(), word.upper(), word.title())
)

# These match normalised names: a time, a time if its values are sorted, and a frame number.
TIME_NAME = re.compile(
    r"(date|datetime|datum|time|timestamp|year|frame) ?(id|no|number|index|[mun]?s|[(\[/].*)?"
)
POSSIBLE_TIME_NAME = re.compile(
    r"(t|s|ms|yr)\b.*|.*\b(date|time|year|frame|step|month|week|day|hour|minute|second|sec)s?\b.*"
)
FRAME_NAME = re.compile(r"frame ?(id|no|number|index)?")


def normalize_name(name: object) -> str:
    """Return a column's name in lower case, with single spaces between its words."""
    return " ".join(str(name).casefold().replace("_", " ").split())


def is_time_name(name: object) -> bool:
    """Return whether an index with this name holds times."""
    name = normalize_name(name)
    return bool(TIME_NAME.fullmatch(name) or POSSIBLE_TIME_NAME.fullmatch(name))


def is_frame_name(name: object) -> bool:
    """Return whether an index with this name holds frame numbers."""
    return bool(FRAME_NAME.fullmatch(normalize_name(name)))


def format_option(name: str) -> str:
    """Name an option for users of the command and of the library alike."""
    return f"--{name} ({name}= in Python)"


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Fixed-width bytes take a fraction of the time and memory of Python strings."""

    name: str
    kind: CellKind  # of most cells
    raw_cells: np.ndarray  # bytes, or the numbers of an in-memory table
    line_numbers: IntArray
    aliases: tuple[str, ...] = ()  # its names in the other header rows

    @cached_property
    def cells(self) -> CellArray:
        """The cells without surrounding spaces; a missing one is empty."""
        cells = self.raw_cells.astype(np.bytes_, copy=False)  # cleaned in place, to save memory
        cells[:] = np.strings.strip(cells)
        # Every spelling is short and ends in no digit, which spares most cells the comparison.
        rows = np.flatnonzero(np.strings.str_len(cells) <= max(map(len, MISSING_SPELLINGS)))
        rows = rows[~np.strings.isdigit(np.strings.slice(cells[rows], -1, None))]
        cells[rows[np.isin(cells[rows], [word.encode() for word in MISSING_SPELLINGS])]] = b""
        return cells

    def find_name(self, pattern: re.Pattern[str] | str) -> str | None:
        """Return the topmost of the column's names whose normalised form matches `pattern`."""
        names = (*self.aliases, self.name)
        return next((name for name in names if re.fullmatch(pattern, normalize_name(name))), None)

    def select_rows(self, rows: BoolArray | IntArray) -> Self:
        """Return the column with only these rows."""
        return replace(self, raw_cells=self.raw_cells[rows], line_numbers=self.line_numbers[rows])

    def decode_cells(self) -> pd.Series:
        """Return the cells as Python strings."""
        return pd.Series(np.strings.decode(self.cells, errors="replace"), dtype=object)

    def reject_rows(self, is_invalid: BoolArray, fault: str) -> None:
        """Raise an error that points at the first invalid cell, if there is one."""
        if is_invalid.any():
            row = is_invalid.argmax()
            cell = self.cells[row].decode(errors="replace")[:MAX_QUOTED_LENGTH]
            location = f"Line {self.line_numbers[row]}, column {self.name!r}"
            raise ValueError(f"{location}: {cell!r} {fault}.")


def build_column(series: pd.Series) -> Column:
    """Wrap an in-memory column, whose lines are its rows counted from 1."""
    line_numbers = np.arange(1, len(series) + 1)
    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
        return Column(str(series.name), "number", numbers, line_numbers)
    cells = np.array([cell.encode() for cell in series.astype(str).fillna("").tolist()], np.bytes_)
    kinds: dict[str, CellKind] = {"M": "date", "m": "duration"}
    return Column(str(series.name), kinds.get(series.dtype.kind, "text"), cells, line_numbers)
