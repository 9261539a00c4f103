"""Splitting of delimited text into columns, without titles, comments, blank rows and footers."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fsdelib.data import table_detection as detection
from fsdelib.data.columns import CellArray, Column
from fsdelib.data.lines import Lines
from fsdelib.typedefs import IntArray

CHUNK_ROWS = 2**15  # parsed at a time, so that pandas reuses its buffers
MAX_CELL_BYTES = 256  # a longer cell is truncated
MAX_TABLE_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Table:
    """The columns of a file or DataFrame. A column with no name is called by its position."""

    columns: list[Column]
    has_header: bool = True
    delimiter: str = ","
    first_blank_line: int | None = None  # between two rows


def parse_table(text: bytes, decimal: str | None, missing: Collection[str]) -> Table:
    """Find the table in UTF-8 text, and split it into columns."""
    lines = Lines(text)
    del text  # a large file is held once
    delimiter = detection.detect_delimiter(lines, decimal)
    kinds = detection.detect_kinds(lines, delimiter, missing)
    top, bottom = detection.detect_margins(lines, delimiter, kinds, missing)
    header = detection.detect_header(lines, top, delimiter, len(kinds))
    numbers = lines.content[top : len(lines.content) - bottom]
    names = header[-1] if header else []
    column_count = max(len(names), len(kinds))
    if delimiter == "," and header:  # a wider row probably has a decimal comma
        column_count = len(names)

    columns = []
    for i, cells in enumerate(_split_rows(lines, numbers, delimiter, column_count)):
        name = names[i] if i < len(names) and names[i] else str(i + 1)
        aliases = tuple(row[i] for row in header[:-1] if i < len(row) and row[i])
        column = Column(name, kinds[i] if i < len(kinds) else "missing", cells, numbers, aliases)
        # A column that is empty in the sample may have a few entries elsewhere.
        if column.kind == "missing":
            cell = column.cells[(column.cells != b"").argmax()].decode(errors="replace")
            column = replace(column, kind=detection.classify_cell(cell, missing))
        columns.append(column)
    skipped = np.setdiff1d(np.arange(numbers[0], numbers[-1]), numbers, assume_unique=True)
    first_blank_line = next((k for k in skipped.tolist() if not lines.get_comment(k)), None)
    return Table(columns, bool(header), delimiter, first_blank_line)


def _split_rows(
    lines: Lines, numbers: IntArray, delimiter: str, column_count: int
) -> list[CellArray]:
    """Split the rows into columns, refusing a row with too many cells."""
    sample = lines.sample_lines(numbers)
    # Spare columns take trailing delimiters, and must be empty.
    trailing_count = max(len(line) - len(line.rstrip(delimiter + " ")) for line in sample)
    widths = np.ones(column_count + min(trailing_count, detection.MAX_COLUMNS) + 1, dtype=int)
    for line in sample:
        for i, cell in enumerate(detection.split_line(line, delimiter)[:column_count]):
            widths[i] = max(widths[i], min(len(cell.encode()) + 4, MAX_CELL_BYTES))
    # The first line fixes the number of cells, so that pandas reports any row with more.
    text = lines.join_lines(delimiter.join("x" * len(widths)).encode(), numbers)

    too_wide = (
        f"has more than the table's {column_count} cell(s); "
        "a value that holds the delimiter needs quotes."
    )
    try:
        columns = _read_cells(text, delimiter, widths, column_count, len(numbers))
    except pd.errors.ParserError as error:
        if match := re.search(r"fields in line (\d+)", str(error)):
            raise ValueError(f"Line {numbers[int(match[1]) - 2]} {too_wide}") from None
        raise ValueError("A quotation mark in the file is never closed.") from None
    has_extra = np.any([np.strings.strip(cells) != b"" for cells in columns[column_count:]], axis=0)
    if has_extra.any():
        raise ValueError(f"Line {numbers[has_extra.argmax()]} {too_wide}")
    if delimiter == " ":  # spaces cannot show which cell of a short row is the empty one
        for number in numbers[columns[column_count - 1] == b""]:
            if 1 < len(detection.split_line(lines.get_line(number), " ")) < column_count:
                raise ValueError(f"Line {number} is short of cells; write NA for a missing one.")
    return columns[:column_count]


def _read_cells(
    text: bytes, delimiter: str, widths: IntArray, column_count: int, row_count: int
) -> list[CellArray]:
    """Read fixed-width cells, widening the first `column_count` columns until none is truncated."""
    while True:
        if row_count * widths.sum() > MAX_TABLE_BYTES:
            raise ValueError(
                f"The table is too large: the limit is {MAX_TABLE_BYTES // 10**9} GB of cells, "
                "each as wide as the widest in its column. Remove the columns that are not needed."
            )
        chunks = pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            dtype={i: f"S{width}" for i, width in enumerate(widths)},
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            chunksize=CHUNK_ROWS,
        )
        columns = [np.empty(row_count + 1, f"S{width}") for width in widths]
        for chunk in chunks:
            for i, cells in enumerate(columns):
                cells[chunk.index.start : chunk.index.stop] = chunk[i].array
        if chunk.index.stop != row_count + 1:
            raise pd.errors.ParserError("A quoted cell spans several rows.")
        columns = [cells[1:] for cells in columns]
        lengths = [np.strings.str_len(cells).max() for cells in columns]
        is_full = (widths == lengths) & (widths < MAX_CELL_BYTES)
        if not is_full[:column_count].any():
            return columns
        widths[is_full] = np.minimum(2 * widths[is_full] + 16, MAX_CELL_BYTES)
