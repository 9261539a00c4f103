"""Downloaded chapters hold no MyST markup, and read the same after they are executed."""

import ast
import re
from urllib.parse import unquote

import nbformat
import pytest

from lab import copy_chapters
from tooling import list_notebooks
from tooling.execution import execute_notebook
from tooling.plain_markdown import MarkdownConverter

NOTEBOOK_NAMES = [path.name for path in list_notebooks()]
# A role, a directive, its fence or option, a label, a definition list, a footnote or a comment.
MYST_MARKUP = re.compile(
    r"\{[\w:-]+\}`|```\{|:::|^[> ]*(?::[\w-]+:|\([\w-]+\)=|: |\[\^|% )", re.MULTILINE
)


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("chapters")
    copy_chapters(output_directory)
    return output_directory


def read_cells(path, cell_type):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == cell_type]


def read_text(path):
    return "\n\n".join(cell.source for cell in read_cells(path, "markdown"))


def read_printed_text(path):
    outputs = [output for cell in read_cells(path, "code") for output in cell.outputs]
    return "".join(output.text for output in outputs if output.output_type == "stream")


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_no_markup_remains(output_directory, name):
    path = output_directory / name
    nbformat.validate(nbformat.read(path, as_version=4))
    assert MYST_MARKUP.findall(read_text(path)) == []
    # Code, outputs and metadata hold neither roles nor any trace of myst-nb.
    pattern = r"\{[a-z:]+\}`|myst_?nb|\bglue\(|papermill"
    assert re.findall(pattern, path.read_text(encoding="utf-8")) == []
    for cell in read_cells(path, "code"):
        ast.parse(cell.source)


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_links_lead_to_existing_headings(output_directory, name):
    text = read_text(output_directory / name)
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target_text = read_text(output_directory / (file_name or name))
        headings = re.findall(r"^#+ (.+)$", target_text, re.MULTILINE)
        assert not anchor or unquote(anchor) in [heading.replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("source", list_notebooks(), ids=lambda path: path.name)
def test_every_caption_is_kept(output_directory, source):
    caption_count = source.read_text(encoding="utf-8").count('"caption":')
    assert read_text(output_directory / source.name).count("**Figure.** ") == caption_count


@pytest.mark.slow
def test_execution_reproduces_the_quoted_values(tmp_path):
    copy_chapters(tmp_path)
    path = tmp_path / "05_main_results.ipynb"
    stored_text = read_printed_text(path)
    assert re.search(r"^\w+: ", stored_text, re.MULTILINE)
    assert execute_notebook(path)
    assert read_printed_text(path) == stored_text


def test_copy_chapters_keeps_an_edited_copy(tmp_path):
    edited_path = tmp_path / NOTEBOOK_NAMES[0]
    edited_path.write_text("edited")
    copy_chapters(tmp_path)
    assert edited_path.read_text() == "edited"
    assert sorted(path.name for path in tmp_path.iterdir()) == NOTEBOOK_NAMES


@pytest.fixture
def converter():
    label_urls = {"here": "a.ipynb#Here", "there": "b.ipynb#There"}
    return MarkdownConverter("a.ipynb", {"months": "6"}, label_urls)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("about {glue:text}`months` months", "about 6 months"),
        ("{cite:t}`haress_richard`", "Haress and Richard (2023)"),
        ("{cite:p}`cheridito_kawaguchi_maejima`", "(Cheridito et al., 2003)"),
        ("(here)=\n## Here", "## Here"),
        ("[this](#here), [that](#there)", "[this](#Here), [that](b.ipynb#There)"),
        ("{prf:ref}`Lemma\n5.1 <there>`", "[Lemma\n5.1](b.ipynb#There)"),
        ("the [errata](../book/errata.md)", "the errata"),
        ("$[0, 1](x)$", "$[0, 1](x)$"),
        ("{func}`~fsdelib.fit`", "`fit`"),
        (
            ":::{prf:lemma} 3.2\n:nonumber:\n:label: lemma-3-2\n\nIf\n\n$$\na > b\n$$\n:::",
            "> **Lemma 3.2**\n>\n> If\n>\n> $$ a > b $$",
        ),
        (
            ":::{dropdown} Solution\nTwo.\n:::",
            "<details><summary><b>Solution</b></summary>\n\nTwo.\n\n</details>",
        ),
    ],
)
def test_markup_conversion(converter, markup, expected):
    assert converter.convert_text(markup) == expected


@pytest.mark.parametrize("markup", ["{term}`twin`", ":::{tab-set}\nText\n:::"])
def test_unsupported_markup_is_refused(converter, markup):
    with pytest.raises(ValueError, match=r"a\.ipynb: the .* has no plain Markdown form"):
        converter.convert_text(markup)
