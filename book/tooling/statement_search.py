"""Sphinx extension: list the paper's numbered statements for _static/statement_search.js.

Sphinx's own search drops numbers, so that "Lemma 5.1" would match every page with a lemma.
"""

import json
import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

# For example `lemma-5-1` on a statement, and `check-lemma-5-1` on its experiment.
STATEMENT_ID = re.compile(
    r"(?P<experiment>check-)?"
    r"(?P<kind>lemma|proposition|theorem|remark|assumption|equation|figure)-"
    r"(?P<number>[\dab]-\d+|\d|a\d|i[sw])"
)
EQUATION_TAG = re.compile(r"\\tag\{(?P<section>[\dAB])\.(?P<number>\d+)\}")


def add_equation_ids(app: Sphinx, doctree: nodes.document) -> None:
    """Give an anchor to each equation that carries one of the paper's numbers."""
    for node in doctree.findall(nodes.math_block):
        for tag in EQUATION_TAG.finditer(node.astext()):
            equation_id = f"equation-{tag['section'].lower()}-{tag['number']}"
            if equation_id not in doctree.ids:
                node["ids"].append(equation_id)
                doctree.ids[equation_id] = node


def collect_statements(environment: BuildEnvironment) -> list[dict[str, str | bool]]:
    statements: list[dict[str, str | bool]] = []
    for page_name in sorted(environment.found_docs):
        elements = environment.get_doctree(page_name).findall(nodes.Element)
        element_ids = {element_id for element in elements for element_id in element["ids"]}
        for match in filter(None, map(STATEMENT_ID.fullmatch, sorted(element_ids))):
            statements.append(
                {
                    "kind": match["kind"],
                    "number": match["number"].replace("-", ".").capitalize(),
                    "isExperiment": bool(match["experiment"]),
                    "pageName": page_name,
                    "pageTitle": environment.titles[page_name].astext(),
                    "anchor": f"#{match[0]}",
                }
            )
    return statements


def add_search_scripts(app: Sphinx, page_name: str, *_: object) -> None:
    if page_name == "search":
        statements = json.dumps(collect_statements(app.env))
        app.add_js_file(None, body=f"const STATEMENTS = {statements};")
        app.add_js_file("statement_search.js")


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", add_equation_ids)
    app.connect("html-page-context", add_search_scripts)
