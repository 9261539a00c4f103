"""What nbval does not check: that each chapter is listed, complete, and free of local paths."""

import ast
import re

import nbformat
import pytest
import yaml

from tooling import REPOSITORY, list_notebooks

NOTEBOOKS = list_notebooks()
MAX_BYTES = 15_000_000
LOCAL_PATH = re.compile(
    r"(?<![\w.<>)/-])/(?:home|Users|root|tmp|var|usr|opt|mnt|private)/"
    r"|\b[A-Z]:\\\w{3}|site-packages|ipykernel_\d"
    rf"|{re.escape(str(REPOSITORY))}"
)


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def notebook(request):
    return nbformat.read(request.param, as_version=4)


@pytest.fixture
def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture
def outputs(code_cells):
    return [output for cell in code_cells for output in cell.outputs]


def test_table_of_contents_lists_every_page_once():
    toc = yaml.safe_load((REPOSITORY / "book/_toc.yml").read_text(encoding="utf-8"))
    listed = [toc["root"]] + [page["file"] for part in toc["parts"] for page in part["chapters"]]
    pages = [*NOTEBOOKS, *(REPOSITORY / "book").glob("*.md")]
    assert sorted(listed) == sorted(f"{path.parent.name}/{path.stem}" for path in pages)


def test_labels_are_unique():
    cells = [cell for path in NOTEBOOKS for cell in nbformat.read(path, as_version=4).cells]
    labels = re.findall(r"^\(([\w-]+)\)=$", "\n".join(cell.source for cell in cells), re.MULTILINE)
    assert labels and not {label for label in labels if labels.count(label) > 1}


def test_total_notebook_size_is_within_limit():
    assert sum(path.stat().st_size for path in NOTEBOOKS) <= MAX_BYTES


def test_every_cell_was_executed_in_order(code_cells):
    assert [cell.execution_count for cell in code_cells] == list(range(1, len(code_cells) + 1))


def test_no_cell_is_skipped_by_nbval(code_cells):
    for cell in code_cells:
        assert "nbval" not in f"{cell.source} {cell.metadata.get('tags')}".lower()


def test_chapter_has_an_assertion(code_cells):
    nodes = [node for cell in code_cells for node in ast.walk(ast.parse(cell.source))]
    assert any(isinstance(node, ast.Assert) for node in nodes)


def test_chapter_has_a_figure(outputs):
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_no_output_is_a_warning_or_an_error(outputs):
    assert not [out for out in outputs if out.output_type == "error" or out.get("name") == "stderr"]


def test_chapter_contains_no_local_path(notebook, outputs):
    texts = [cell.source for cell in notebook.cells] + [str(notebook.metadata)]
    for output in outputs:
        texts.append(output.get("text", ""))
        texts += [str(value) for kind, value in output.get("data", {}).items() if "text/" in kind]
    assert not [line for text in texts for line in text.splitlines() if LOCAL_PATH.search(line)]
