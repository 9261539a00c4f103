"""Reading of text files, compressed files and workbooks as UTF-8 bytes."""

import csv
import importlib
import io
import sys
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO

from fsdelib.data.columns import format_option
from fsdelib.data.number_parsing import AMBIGUOUS_NUMBER, is_number

type Source = str | PathLike[str] | IO[bytes] | IO[str]

MAX_BYTES = 250_000_000
MIN_SHEET_NUMBERS = 10  # a sheet with fewer numbers in its first rows is a cover or notes
SHEET_SAMPLE_ROWS = 200
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .ods, and .xls
COMPRESSION_FORMATS = {  # suffix: module and file signature
    ".gz": ("gzip", b"\x1f\x8b"),
    ".bz2": ("bz2", b"BZh"),
    ".xz": ("lzma", b"\xfd7zXZ"),
    ".zst": ("compression.zstd", b"\x28\xb5\x2f\xfd"),
}


def open_output(path: Path) -> IO[str]:
    """Open a text file for writing, compressed as its suffix says."""
    if path.suffix.lower() in COMPRESSION_FORMATS:
        module, _ = COMPRESSION_FORMATS[path.suffix.lower()]
        return importlib.import_module(module).open(path, "wt", encoding="utf-8", newline="")
    return path.open("w", encoding="utf-8", newline="")


def read_text(source: Source, encoding: str, sheet: str | None, decimal: str | None) -> bytes:
    """Return the table in `source` as delimited text in UTF-8."""
    data = _read_limited(sys.stdin.buffer if source == "-" else source)
    if isinstance(data, bytes):
        if data.startswith(WORKBOOK_SIGNATURES):
            return _convert_workbook(data, sheet, decimal).encode()
        try:  # A character that is replaced can alter a name, but is never taken for a digit.
            data = data.decode(encoding, errors="replace")
        except LookupError:
            raise ValueError(f"There is no encoding called {encoding!r}.") from None
    if "\0" in data:
        raise ValueError(
            f"The file is not {encoding} text; if it is utf-16, say so with "
            f"{format_option('encoding')}."
        )
    return data.removeprefix("\ufeff").encode()


def _read_limited(source: Source) -> bytes | str:
    """Read and decompress a file, refusing one of more than `MAX_BYTES`."""
    if isinstance(source, str | PathLike):
        with Path(source).expanduser().open("rb") as file:
            return _read_limited(file)
    if not hasattr(source, "read"):
        raise ValueError(f"source must be a path or an open file, not a {type(source).__name__}.")
    data = source.read(MAX_BYTES + 1)
    if isinstance(data, bytes) and len(data) <= MAX_BYTES:
        data = _decompress(data)
    if len(data) > MAX_BYTES:
        raise ValueError(f"The file is too large: the limit is {MAX_BYTES // 10**6} MB of text.")
    return data


def _decompress(data: bytes) -> bytes:
    """Decompress the data if they begin with the signature of a compression format."""
    for suffix, (module, signature) in COMPRESSION_FORMATS.items():
        if data.startswith(signature):
            with importlib.import_module(module).open(io.BytesIO(data)) as file:
                try:
                    return file.read(MAX_BYTES + 1)
                except Exception as error:  # each module has its own classes, with no common base
                    raise ValueError(f"The {suffix} file is damaged: {error}.") from None
    return data


def _convert_workbook(data: bytes, sheet: str | None, decimal: str | None) -> str:
    """Write a workbook's one sheet of data as tab-separated text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = []
        for name in workbook.sheet_names:
            if sheet in (None, name):
                worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                sheets.append(worksheet.to_python(skip_empty_area=False))
    except CalamineError as error:
        raise ValueError(
            f"The file is not a workbook that can be read ({error}). If it is a zip archive, "
            "extract it."
        ) from None
    if len(sheets) > 1:
        sheets = [rows for rows in sheets if _count_numbers(rows) >= MIN_SHEET_NUMBERS]
    if len(sheets) != 1:
        raise ValueError(
            f"Choose one of the sheets {workbook.sheet_names} with {format_option('sheet')}."
        )
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_format_cell(cell, decimal) for cell in row] for row in sheets[0])
    return text.getvalue()


def _count_numbers(rows: Sequence[Sequence[object]]) -> int:
    """Count the numbers in a sheet's first rows."""
    return sum(is_number(str(cell)) for row in rows[:SHEET_SAMPLE_ROWS] for cell in row)


def _format_cell(cell: object, decimal: str | None) -> str:
    """Write a cell so that a typed number keeps its value under the decimal mark of the text."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    if AMBIGUOUS_NUMBER.fullmatch(text):
        text += "0"  # four decimals are not a group of thousands
    return text.replace(".", decimal or ".")
