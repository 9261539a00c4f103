"""The lines of a text file, and the samples of them from which its layout is detected."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fsdelib.typedefs import IntArray

MAX_LINES = 50_000_000
MAX_MARGIN = 1000  # lines of titles above the table, or of notes below it
SAMPLE_SIZE = 200

_COMMENT = rb"[ \t]*(?:#(?!N/A|NV|[A-Z/0]+!)|%|//)"  # but "#N/A" is a spreadsheet's error value
_SKIPPED_LINE = re.compile(rb"\n(?=[ \t,;]*\n|" + _COMMENT + rb")")
_SKIPPED_LINE_INITIALS = list(b"\n \t,;#%/")


class Lines:
    """Access to lines by number, from 1, without a Python string for each.

    `content` numbers the lines that are neither blank nor comments. `head` and `tail` are the
    first and last `MAX_MARGIN` of those, and `sample` is spread evenly over those with a digit.
    """

    def __init__(self, text: bytes) -> None:
        text = text.rstrip(b"\x1a")
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if len(text) > MAX_LINES and text.count(b"\n") > MAX_LINES:
            raise ValueError(f"The file has too many lines: the limit is {MAX_LINES:,}.")
        self.text = b"".join([b"\n", _join_quoted_lines(text), b"\n"])
        # Line k lies between the newlines at ends[k - 1] and ends[k].
        self.ends = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))
        self.content = self._find_content()
        self.head = [self.get_line(number) for number in self.content[:MAX_MARGIN]]
        self.tail = [self.get_line(number) for number in self.content[-MAX_MARGIN:]]
        self.sample = [line for line in self.sample_lines(self.content) if re.search(r"\d", line)]
        if not self.sample:
            raise ValueError("The file holds no numbers.")

    def get_line(self, number: int) -> str:
        """Return one line."""
        return self.text[self.ends[number - 1] + 1 : self.ends[number]].decode()

    def get_comment(self, number: int) -> str:
        """Return a line if it is a comment, and otherwise an empty string."""
        line = self.get_line(number)
        return line if re.match(_COMMENT, line.encode()) else ""

    def sample_lines(self, numbers: IntArray) -> list[str]:
        """Return up to `SAMPLE_SIZE` of these lines, evenly spaced."""
        return [self.get_line(number) for number in numbers[:: len(numbers) // SAMPLE_SIZE + 1]]

    def join_lines(self, first_line: bytes, numbers: IntArray) -> bytes:
        """Return `first_line` and then these lines."""
        view = memoryview(self.text)
        return b"".join([first_line, *(view[a:b] for a, b in self._find_spans(numbers))])

    def _find_content(self) -> IntArray:
        """Return the numbers of the lines that are neither blank nor comments."""
        numbers = np.arange(1, len(self.ends))
        initials = np.frombuffer(self.text, np.uint8)[self.ends[:-1] + 1]
        offsets = [
            match.start()
            for start, stop in self._find_spans(numbers[np.isin(initials, _SKIPPED_LINE_INITIALS)])
            for match in _SKIPPED_LINE.finditer(self.text, start, stop + 1)
        ]
        return np.delete(numbers, np.searchsorted(self.ends, offsets))

    def _find_spans(self, numbers: IntArray) -> Iterator[tuple[int, int]]:
        """Return the offsets of the newlines around each run of consecutive line numbers."""
        starts = numbers[np.diff(numbers, prepend=-1) > 1]
        stops = numbers[np.diff(numbers, append=len(self.ends) + 1) > 1]
        return zip(self.ends[starts - 1], self.ends[stops], strict=True)


def _join_quoted_lines(text: bytes) -> bytes:
    """Move a quoted cell with line breaks to its first line, and keep the lines' numbers."""
    if b'"' not in text:
        return text
    quotes = text.translate(None, bytes(set(range(256)) - set(b'"\n')))
    if b'"' not in quotes.replace(b'""', b""):
        return text
    lines = text.split(b"\n")
    unbalanced = [i for i, line in enumerate(lines) if line.count(b'"') % 2]
    for start, end in pairwise(unbalanced):
        if re.search(rb'(^|[,;\t])"[^"]*$', lines[start]) and not re.match(_COMMENT, lines[start]):
            lines[start : end + 1] = [b" ".join(lines[start : end + 1])] + [b"#"] * (end - start)
    return b"\n".join(lines)
