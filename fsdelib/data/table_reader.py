"""Selection of a table's rows and columns, and reading of its values."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fsdelib.data.columns import CellKind, build_column, format_option, normalize_name
from fsdelib.data.conversion import warn_user
from fsdelib.data.files import Source, read_text
from fsdelib.data.number_parsing import find_missing_codes, parse_numbers, parse_option_number
from fsdelib.data.table_parsing import Table, parse_table
from fsdelib.typedefs import BoolArray, FloatArray

type ColumnKey = str | int  # a name, or a position from 1
type ColumnKeys = ColumnKey | Sequence[ColumnKey] | None
type MissingCodes = str | float | Sequence[str | float]

MAX_LISTED_VALUES = 10


def list_items[T: float](items: str | T | Sequence[str | T] | None) -> list[str | T]:
    """Return an option that takes none, one or several values as a list."""
    return [] if items is None else np.atleast_1d(np.array(items, dtype=object)).tolist()


class TableReader:
    """A table and its reading options. Columns are identified by their index from 0."""

    def __init__(
        self,
        source: Source | pd.DataFrame,
        where: Mapping[str, object] | None,
        decimal: str | None,
        dayfirst: bool | None,
        missing: MissingCodes | None,
        sheet: str | None,
        encoding: str,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
        self.decimal = decimal
        self.dayfirst = dayfirst
        self.missing = [str(code).strip() for code in list_items(missing)]
        if isinstance(source, pd.DataFrame):
            self.table = self._convert_frame(source)
        else:
            self.table = parse_table(
                read_text(source, encoding, sheet, decimal), decimal, self.missing
            )
        self.columns = self.table.columns
        self.excluded_columns: set[int] = set()  # those with a role, which are not candidates
        self._numbers: dict[int, FloatArray] = {}
        self._unmatched_codes = set(self.missing) - {"none"}
        for name, value in (where or {}).items():
            self._filter_rows(self.claim_column(name), str(value))

    def _convert_frame(self, frame: pd.DataFrame) -> Table:
        """Wrap a DataFrame, whose named index levels are columns too."""
        if frame.empty:
            raise ValueError("The table is empty.")
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
        if frame.select_dtypes("number").empty:  # text, such as extra header rows, is in the cells
            return parse_table(frame.to_csv(index=False).encode(), self.decimal, self.missing)
        return Table([build_column(series) for _, series in frame.items()])

    def _filter_rows(self, index: int, value: str) -> None:
        """Keep the rows whose cell equals `value`, as text or as a number."""
        column = self.columns[index]
        is_match = column.cells == value.encode()
        if column.kind == "number":
            with suppress(ValueError):  # a column with some text compares as text
                is_match |= self.read_numbers(index) == parse_option_number(value)
        if not is_match.any():
            examples = ", ".join(column.decode_cells().unique()[:MAX_LISTED_VALUES])
            raise ValueError(f"No row has {column.name} = {value}; its values include {examples}.")
        self.keep_rows(is_match)

    def keep_rows(self, is_kept: BoolArray) -> None:
        """Drop the other rows."""
        self.columns = [column.select_rows(is_kept) for column in self.columns]
        self._numbers = {index: numbers[is_kept] for index, numbers in self._numbers.items()}

    def list_names(self, indices: Sequence[int] | None = None) -> str:
        """Join the names of some columns, or of all."""
        return ", ".join(self.columns[i].name for i in indices or range(len(self.columns)))

    def claim_column(self, key: ColumnKey) -> int:
        """Find a column by its name in any header row or its position, and exclude it."""
        pattern = re.escape(normalize_name(key))
        matches = [i for i, column in enumerate(self.columns) if column.name == key]
        if isinstance(key, str) and not matches:
            matches = [i for i, column in enumerate(self.columns) if column.find_name(pattern)]
            if len(matches) == 1:
                column = self.columns[matches[0]]  # its name becomes the one that matched
                name = column.find_name(pattern) or key
                aliases = (*column.aliases, column.name)
                self.columns[matches[0]] = replace(column, name=name, aliases=aliases)
        if not matches and str(key).isdecimal() and 1 <= int(key) <= len(self.columns):
            matches = [int(key) - 1]
        if len(matches) != 1:
            raise ValueError(
                f"{'Several columns are' if matches else 'No column is'} called {key!r}; "
                f"give a name or position among: {self.list_names()}."
            )
        self.excluded_columns.add(matches[0])
        return matches[0]

    def find_candidates(
        self, kind: CellKind | None = None, name: re.Pattern[str] | str = ".*"
    ) -> list[int]:
        """Return the columns that have no role yet, of this kind and with a matching name."""
        return [
            i
            for i, column in enumerate(self.columns)
            if i not in self.excluded_columns
            and kind in (None, column.kind)
            and column.find_name(name)
        ]

    def find_value_columns(self, allow_several: bool) -> list[int]:
        """Return the remaining columns of numbers."""
        indices = self.find_candidates("number")
        if not indices:
            raise ValueError(
                f"No column holds numbers other than times; the columns are: {self.list_names()}."
            )
        if len(indices) > 1 and not allow_several:
            raise ValueError(
                f"Several columns hold numbers: {self.list_names(indices)}. "
                f"Choose one with {format_option('column')}."
            )
        return indices

    def read_numbers(self, index: int) -> FloatArray:
        """Parse a column of times, ids or other numbers that have no missing-value codes."""
        if index not in self._numbers:
            column = self.columns[index]
            self._numbers[index] = parse_numbers(column, self.decimal, self.table.delimiter)
        return self._numbers[index]

    def read_frame(self, indices: list[int], log: bool, times: pd.Index | None) -> pd.DataFrame:
        """Read columns of observations, in the order of the rows."""
        values = np.column_stack([self._read_values(index) for index in indices])
        if log:
            for index, is_invalid in zip(indices, (values <= 0).T, strict=True):
                if is_invalid.any():
                    time = "" if times is None else f"at {times[is_invalid][:1].astype(str)[0]} "
                    fault = f"{time}has no logarithm, as it is not positive"
                    self.columns[index].reject_rows(is_invalid, fault)
            np.log(values, out=values)
        return pd.DataFrame(values, times, [self.columns[i].name for i in indices], copy=False)

    def _read_values(self, index: int) -> FloatArray:
        """Parse a column of observations, with NaN for the missing-value codes."""
        column = self.columns[index]
        for code in self.missing:
            if (
                column.raw_cells.dtype.kind == "S"
                and (is_code := column.cells == code.encode()).any()
            ):
                self._unmatched_codes.discard(code)
                column = replace(column, raw_cells=np.where(is_code, b"", column.cells))
        values = parse_numbers(column, self.decimal, self.table.delimiter)
        for code in self.missing:
            if (is_code := values == parse_option_number(code)).any():
                self._unmatched_codes.discard(code)
                values = np.where(is_code, np.nan, values)
        if "none" not in self.missing:
            column.reject_rows(
                find_missing_codes(values),
                f"seems to mark a missing value; if so, give it to {format_option('missing')}, "
                "and if not, give that option 'none'",
            )
        return values

    def warn_unmatched_codes(self) -> None:
        """Report the missing-value codes that none of the values read has matched."""
        if self._unmatched_codes:
            codes = ", ".join(sorted(self._unmatched_codes))
            warn_user(f"No value matches {codes}, given to {format_option('missing')}.")
