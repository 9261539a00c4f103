"""Convert the chapters to notebooks that read and run in JupyterLab with no extension.

As a Sphinx extension, this puts them behind each page's download button.
"""

import ast
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output
from sphinx.application import Sphinx

from tooling import citations, list_notebooks
from tooling.plain_markdown import MarkdownConverter

GLUE_MIME_TYPE = "application/papermill.record/text/plain"
GLUE_IMPORT = "from myst_nb import glue\n"
# Replaces `glue`, so that a reader who edits a cell sees the new value of each quoted number.
PRINT_VALUE_DEFINITION = '''


def print_value(name, value):
    """Print a value that the text quotes. The text keeps the value from the book's run."""
    print(f"{name}: {value}")'''
LABEL_OR_HEADING = re.compile(
    r"^```.*?^```$"  # skips fenced code, whose comments resemble headings
    r"|^(?:\((?P<label>[\w-]+)\)=|:label: (?P<option>[\w-]+)|#+ (?P<heading>[^\n]+))$",
    re.MULTILINE | re.DOTALL,
)


def find_label_urls(path: Path) -> dict[str, str]:
    """Map a chapter's labels to the URLs of their sections: JupyterLab anchors only headings."""
    cells = nbformat.read(path, as_version=4).cells
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    label_urls: dict[str, str] = {}
    section_url = path.name
    adjacent_labels: list[str] = []  # a label directly above a heading belongs to that heading
    previous_end = 0
    for match in LABEL_OR_HEADING.finditer(text):
        if text[previous_end : match.start()].strip():
            adjacent_labels = []
        previous_end = match.end()
        if label := match["label"] or match["option"]:
            adjacent_labels.append(label)
        elif heading := match["heading"]:
            section_url = path.name
            if not re.search(r"[$`*]", heading):  # the anchor is the rendered text
                section_url += "#" + quote(heading.replace(" ", "-"), safe=":,")
        label_urls |= dict.fromkeys(adjacent_labels, section_url)
    return label_urls


def read_glued_value(output: NotebookNode) -> tuple[str, str] | None:
    """Return the name and text that a `glue` call stored in `output`, or None for other outputs."""
    if GLUE_MIME_TYPE not in output.get("data", {}):
        return None
    text = output.data[GLUE_MIME_TYPE]
    if text.startswith(("'", '"')):
        text = ast.literal_eval(text)
    return output.metadata.scrapbook.name, text


def convert_code_cell(cell: NotebookNode) -> None:
    """Replace `glue` by printing, and the book's folding tags by JupyterLab's metadata."""
    cell.source = re.sub(r"\bglue\(", "print_value(", cell.source)
    cell.source = re.sub(r",\s*display=False", "", cell.source)
    if GLUE_IMPORT in cell.source:
        cell.source = cell.source.replace(GLUE_IMPORT, "") + PRINT_VALUE_DEFINITION

    outputs: list[NotebookNode] = []
    for output in cell.outputs:
        if glued_value := read_glued_value(output):
            output = new_output("stream", name="stdout", text="{}: {}\n".format(*glued_value))
        if outputs and output.output_type == outputs[-1].output_type == "stream":
            outputs[-1].text += output.text
        else:
            outputs.append(output)
    cell.outputs = outputs

    tags = cell.metadata.get("tags", [])
    cell.metadata = NotebookNode()
    if "hide-input" in tags:
        cell.metadata.jupyter = {"source_hidden": True}
    if "hide-cell" in tags:
        cell.metadata.jupyter = {"source_hidden": True, "outputs_hidden": True}


def convert_notebook(path: Path, label_urls: dict[str, str]) -> NotebookNode:
    """Read a chapter and return its plain form."""
    notebook = nbformat.read(path, as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    glued_values = dict(filter(None, map(read_glued_value, outputs)))
    converter = MarkdownConverter(path.name, glued_values, label_urls)

    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type == "markdown":
            cell.source = converter.convert_text(cell.source)
            continue
        # A caption is a Markdown cell, since an output would be lost on execution.
        if caption := cell.metadata.get("mystnb", {}).get("figure", {}).get("caption"):
            cells.append(new_markdown_cell(f"**Figure.** {converter.convert_text(caption)}"))
        convert_code_cell(cell)

    if converter.cited_keys:
        items = sorted(f"- {citations.format_reference(key)}" for key in converter.cited_keys)
        cells.append(new_markdown_cell("\n".join(["## References", "", *items])))
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
    notebook.cells = cells
    return notebook


def write_plain_notebooks(paths: Iterable[Path], output_directory: Path) -> None:
    """Convert the chapters at `paths`, and write them under the same file names."""
    label_urls: dict[str, str] = {}
    for path in list_notebooks():
        label_urls |= find_label_urls(path)
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        nbformat.write(convert_notebook(path, label_urls), output_directory / path.name)


def replace_downloads(app: Sphinx, exception: Exception | None) -> None:
    if exception is None:
        write_plain_notebooks(list_notebooks(), app.outdir / "_sources/notebooks")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", replace_downloads)
