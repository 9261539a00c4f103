"""Each public name, and each name that a chapter uses, has a complete entry in the API reference.

pytest runs the examples themselves, as doctests.
"""

import ast
import inspect
import pkgutil
import re

import nbformat
import pytest
from bs4 import BeautifulSoup

import fsdelib
from tooling import list_notebooks


def find_library_names(source):
    """Return the dotted names from fsdelib that `source` imports, or reads from an import."""
    nodes = list(ast.walk(ast.parse(source)))
    imported_names = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imported_names[alias.asname or alias.name] = prefix + alias.name
    names = set(imported_names.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            root, _, attributes = ast.unparse(node).partition(".")
            if root in imported_names and attributes.replace(".", "").isidentifier():
                names.add(f"{imported_names[root]}.{attributes}")
    return {name for name in names if name.startswith("fsdelib.")}


def is_function_or_class(name):
    return callable(pkgutil.resolve_name(name))


def list_required_names():
    names = {f"fsdelib.{name}" for name in fsdelib.__all__}
    names |= {f"fsdelib.identifiability.{name}" for name in fsdelib.identifiability.__all__}
    for path in list_notebooks():
        cells = nbformat.read(path, as_version=4).cells
        code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
        names |= find_library_names(code)
    return set(filter(is_function_or_class, names))


def read_html(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.fixture(scope="module")
def entries(html_directory):
    """The entries of the built page, by dotted name."""
    page = read_html(html_directory / "book/api.html")
    return {entry.dt["id"]: entry for entry in page.select("dl.py") if entry.dt.has_attr("id")}


@pytest.fixture(scope="module")
def callable_entries(entries):
    kinds = {"function", "class", "exception", "method"}
    return {name: entry for name, entry in entries.items() if kinds & set(entry["class"])}


def test_find_library_names_follows_imports_and_attributes():
    source = "import fsdelib as f, os\nfrom fsdelib.theory import laws\nf.fit(laws.x).y(os.sep)"
    expected = {"fsdelib.theory.laws", "fsdelib.theory.laws.x", "fsdelib.fit"}
    assert find_library_names(source) == expected


def test_every_required_name_has_an_entry(callable_entries):
    # A chapter may import from the defining module what the page lists under fsdelib.
    documented = [pkgutil.resolve_name(name) for name in callable_entries]
    names = sorted(list_required_names())
    missing_names = [name for name in names if pkgutil.resolve_name(name) not in documented]
    assert not missing_names, f"add to book/api.md: {', '.join(missing_names)}"


def test_every_entry_has_its_own_example(callable_entries):
    def has_example(entry):
        examples = entry.select(".doctest")
        return any(example.find_parent("dl", class_="py") is entry for example in examples)

    names = [name for name, entry in callable_entries.items() if not has_example(entry)]
    assert not names, f"no example: {', '.join(names)}"


def test_every_entry_links_to_its_definition(callable_entries, html_directory):
    source_pages = {}
    unlinked_names = []
    for name, entry in callable_entries.items():
        link = entry.dt.select_one("a:has(.viewcode-link)")
        if link is None:
            unlinked_names.append(name)
            continue
        path, _, anchor = link["href"].partition("#")
        if path not in source_pages:
            source_pages[path] = read_html(html_directory / "book" / path)
        definition = source_pages[path].find(id=anchor).get_text()
        short_name = name.rpartition(".")[2]
        assert f"def {short_name}" in definition or f"class {short_name}" in definition
    assert not unlinked_names, f"no source link: {', '.join(unlinked_names)}"


def test_every_argument_is_described(callable_entries):
    undescribed = []
    for name, entry in callable_entries.items():
        described = {term.get_text().strip("*") for term in entry.select(".field-list strong")}
        for parameter in entry.dt.select(".sig-param .n"):
            if parameter.get_text() not in described:
                undescribed.append(f"{name}({parameter.get_text()})")
    assert not undescribed, f"not described: {', '.join(undescribed)}"


def test_no_summary_is_parsed_as_a_type(entries):
    # Napoleon reads what precedes a colon, in the first line about a property, as its type.
    for name, entry in entries.items():
        if "property" in entry["class"]:
            expected_word = re.search(r"\w+", inspect.getdoc(pkgutil.resolve_name(name)))[0]
            assert re.search(r"\w+", entry.dd.get_text())[0] == expected_word, name
