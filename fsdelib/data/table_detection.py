"""Detection of a table's delimiter, header and extent from a sample of a file's lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

import pandas as pd

from fsdelib.data.columns import MISSING_SPELLINGS, CellKind, format_option
from fsdelib.data.date_parsing import is_date, is_duration
from fsdelib.data.lines import MAX_MARGIN, Lines
from fsdelib.data.number_parsing import is_number

MAX_COLUMNS = 1000
MAX_LINE_LENGTH = 100 * MAX_COLUMNS
MAX_TYPED_LENGTH = 60  # a longer cell is text
MAX_HEADER_ROWS = 6
NO_DELIMITER = "\x1f"  # a character that no file uses, for a single column

_SUMMARY_LABEL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_DAMAGED_NUMBER = re.compile(r"[-+<>~]?\d*[.,]\d+\S{1,2}|[<>~][\d.,]+")  # such as 1.2x or <5
_ANNOTATION = re.compile(r"[(\[].*[)\]]|[-=: ]*|\d+[sdn]")  # a unit, a rule or an RDB field format


def classify_cell(cell: str, missing: Collection[str] = ()) -> CellKind:
    """Return what one cell holds."""
    cell = cell.strip()
    if cell in MISSING_SPELLINGS or cell in missing:
        return "missing"
    if len(cell) > MAX_TYPED_LENGTH:
        return "text"
    if is_number(cell):
        return "number"
    if is_date(cell):
        return "date"
    return "duration" if is_duration(cell) else "text"


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line, without the empty ones at its end."""
    if len(line) > MAX_LINE_LENGTH:
        raise ValueError("A line is very long: observations go in rows, one to a line.")
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    while cells and not cells[-1]:
        cells.pop()
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"A line has over {MAX_COLUMNS:,} cells: observations go in rows.")
    return cells


def detect_delimiter(lines: Lines, decimal: str | None) -> str:
    """Return the delimiter, or `NO_DELIMITER` for a single column."""
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in lines.sample]
    candidates = [c for c in ";|\t, " if 2 * sum(c in line for line in unquoted) > len(unquoted)]
    if not candidates:
        return NO_DELIMITER

    def compute_text_fraction(delimiter: str) -> float:
        cells = [cell for line in lines.sample for cell in split_line(line, delimiter)]
        return sum(classify_cell(cell) == "text" for cell in cells) / max(len(cells), 1)

    delimiter = candidates[0]
    if candidates == [",", " "]:  # both also occur inside numbers and dates
        delimiter = min(candidates, key=compute_text_fraction)
    if delimiter in ", " and _is_single_column(lines, delimiter, decimal):
        return NO_DELIMITER
    return delimiter


def _is_single_column(lines: Lines, delimiter: str, decimal: str | None) -> bool:
    """Distinguish the number 1,5 from the two cells 1 and 5; likewise 1 234."""
    numbers = [line for line in lines.sample if classify_cell(line) == "number"]
    if 2 * len(numbers) <= len(lines.sample):
        return False
    start = next((i for i, line in enumerate(lines.head) if classify_cell(line) == "number"), 0)
    if delimiter == "," and detect_header(lines, start, delimiter, column_count=2):
        return False
    rows = [split_line(line, delimiter) for line in numbers]
    if decimal == delimiter or any(len(row) != 2 or re.match(r"0\d", row[1]) for row in rows):
        return True
    leading = pd.Index(pd.to_numeric([row[0] for row in rows], errors="coerce"))
    if leading.is_unique and (leading.is_monotonic_increasing or leading.is_monotonic_decreasing):
        return False  # a counter, then the values
    if start:
        return delimiter == "," or len(split_line(lines.head[start - 1], " ")) != 2
    if decimal is None and delimiter == ",":
        raise ValueError(
            f"Line {lines.content[0]}: {lines.head[0]!r} may be one number or two; "
            f"add a header, or give the decimal mark with {format_option('decimal')}."
        )
    return False


def detect_kinds(lines: Lines, delimiter: str, missing: Collection[str]) -> list[CellKind]:
    """Return what each column mostly holds, up to the width that a quarter of the rows reach."""
    rows = []
    for line in lines.sample:
        row = [classify_cell(cell, missing) for cell in split_line(line, delimiter)]
        if "number" in row:
            rows.append(row)
    if not rows:
        raise ValueError("The file has no column of numbers.")
    column_count = sorted(map(len, rows))[len(rows) * 3 // 4]
    kinds: list[CellKind] = []
    for column in zip_longest(*rows, fillvalue="missing"):
        counts = Counter(kind for kind in column if kind != "missing")
        kinds.append(counts.most_common(1)[0][0] if counts else "missing")
    return kinds[:column_count]


def detect_margins(
    lines: Lines, delimiter: str, kinds: list[CellKind], missing: Collection[str]
) -> tuple[int, int]:
    """Count the lines above and below the rows. A damaged row is kept, so that it is reported."""

    def match_cells(line: str) -> list[bool | None]:
        """Return whether each typed cell is like its column; None for a missing one."""
        cells = split_line(line, delimiter) + [""] * len(kinds)
        # A spreadsheet's last row, and the header that pandas gives to unnamed columns.
        if _SUMMARY_LABEL.fullmatch(cells[0]) or cells[:2] == ["", "0"]:
            return [False]
        matches: list[bool | None] = []
        for cell, expected in zip(cells, kinds, strict=False):
            if expected not in ("text", "missing"):
                actual = classify_cell(cell, missing)
                is_match = actual == expected or bool(_DAMAGED_NUMBER.fullmatch(cell))
                matches.append(None if actual == "missing" else is_match)
        return matches

    def is_row(line: str) -> bool:
        matches = match_cells(line)
        return matches[:1] == [True] or matches == [None]

    head = lines.head
    clean_rows = (i for i, line in enumerate(head) if set(match_cells(line)) - {None} == {True})
    top = next(clean_rows, None)
    if top is None:
        raise ValueError(f"No table begins in the first {MAX_MARGIN:,} lines.")
    # The line between a header and the rows is a row if any part of it looks like one.
    if top == 2 and len(split_line(head[0], delimiter)) == len(kinds):
        has_row_part = any(match_cells(head[1])) or re.search(r" [-+]?\d*\.\d+$", head[1])
        if has_row_part and not any(match_cells(head[0])):
            top = 1
    while top and is_row(head[top - 1]):
        top -= 1
    for bottom, line in enumerate(reversed(lines.tail)):
        matches = match_cells(line)
        if is_row(line) or (any(matches) and (re.match(r'[\s"]*\d', line) or False not in matches)):
            return top, bottom
    raise ValueError(f"No table ends in the last {MAX_MARGIN:,} lines.")


def detect_header(lines: Lines, top: int, delimiter: str, column_count: int) -> list[list[str]]:
    """Return the rows of names above line `top`, from the top down, but with the main one last."""
    rows: list[list[str]] = []
    for line in reversed(lines.head[max(top - MAX_HEADER_ROWS, 0) : top]):
        cells = split_line(line, delimiter)
        if all(cell in MISSING_SPELLINGS or _ANNOTATION.fullmatch(cell) for cell in cells):
            continue
        if delimiter == " " and len(cells) > column_count:
            cells = re.split(r"\s{2,}", line.strip())  # names of several words
        if not rows and len(cells) == column_count - 1 and delimiter in " \t":
            cells = ["", *cells]  # R and pandas leave row labels unnamed
        is_text = all(classify_cell(cell) in ("text", "missing") for cell in cells)
        if len(cells) >= column_count and (is_text or not rows):
            rows.append(cells)
        elif not rows and len(cells) > 1 and delimiter != " ":
            return [cells]
    if not rows:  # NumPy writes its header as a comment
        comment = lines.get_comment(lines.content[top] - 1)
        cells = split_line(comment.lstrip("#%/ "), delimiter)
        return [cells] if len(cells) == column_count else []
    # The main row is the nearest to the data that gives no name twice.
    main_row = next((row for row in rows if pd.Index(filter(None, row)).is_unique), rows[0])
    return [*(row for row in reversed(rows) if row is not main_row), main_row]
