"""The code that runs, converts and builds the book. It is not part of the library."""

from pathlib import Path

BOOK_DIRECTORY = Path(__file__).resolve().parents[1]
REPOSITORY = BOOK_DIRECTORY.parent


def list_notebooks() -> list[Path]:
    """Return the paths of the chapters, sorted by file name."""
    return sorted((REPOSITORY / "notebooks").glob("*.ipynb"))
