"""Format the entries of references.bib as Markdown, for notebooks read outside the book."""

from functools import cache

from pybtex.database import BibliographyData, parse_file
from pybtex.richtext import Text

from tooling import BOOK_DIRECTORY


@cache
def load_bibliography() -> BibliographyData:
    return parse_file(BOOK_DIRECTORY / "references.bib")


def decode_latex(latex: str) -> str:
    return Text.from_latex(latex).render_as("text")


def format_authors(key: str) -> str:
    """Return "Hu", "Haress and Hu" or, for three authors or more, "Wang et al."."""
    persons = load_bibliography().entries[key].persons["author"]
    names = [decode_latex(" ".join(p.prelast_names + p.last_names)) for p in persons]
    if len(names) > 2 or "others" in names:
        return f"{names[0]} et al."
    return " and ".join(names)


def get_year(key: str) -> str:
    return load_bibliography().entries[key].fields["year"]


def format_reference(key: str) -> str:
    """Return the authors, year, title and place of publication."""
    fields = load_bibliography().entries[key].fields
    parts = [f"{format_authors(key)} ({get_year(key)})", f"*{decode_latex(fields['title'])}*"]
    for name in ("journal", "booktitle", "publisher", "howpublished"):
        if name in fields:
            parts.append(decode_latex(fields[name]))
    return ". ".join(parts) + "."
