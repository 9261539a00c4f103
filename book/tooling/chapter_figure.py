"""Sphinx extension: show a chapter's stored figure on another page."""

import itertools
from typing import ClassVar

import nbformat
from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from tooling import list_notebooks


def find_png(label: str) -> str | None:
    """Return the first figure after `label` in its chapter, as a base64-encoded PNG."""
    for path in list_notebooks():
        cells = nbformat.read(path, as_version=4).cells
        for cell in itertools.dropwhile(lambda cell: f"({label})=" not in cell.source, cells):
            for output in cell.get("outputs", []):
                if png := output.get("data", {}).get("image/png"):
                    return png.strip()
    return None


class ChapterFigure(SphinxDirective):
    """`{chapter-figure} LABEL`, with the option `alt` and a caption as its content."""

    required_arguments = 1
    has_content = True
    option_spec: ClassVar = {"alt": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        (label,) = self.arguments
        png = find_png(label)
        if png is None:
            raise self.error(f"no chapter has a figure after the label {label!r}")
        image = nodes.image(uri=f"data:image/png;base64,{png}", alt=self.options["alt"])
        caption_nodes, messages = self.parse_inline("\n".join(self.content), lineno=self.lineno)
        return [nodes.figure("", image, nodes.caption("", "", *caption_nodes)), *messages]


def setup(app: Sphinx) -> None:
    app.add_directive("chapter-figure", ChapterFigure)
