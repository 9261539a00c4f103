"""Sphinx extension: workarounds for autodoc and viewcode in Sphinx 7, which Jupyter Book 1 pins."""

import annotationlib
import inspect
import re
from collections.abc import Callable

from sphinx.application import Sphinx

BEFORE_AUTODOC = 400  # autodoc's own handlers have the default priority, 500
BACK_LINK = re.compile(r'<a class="viewcode-back"[^>]*>[^<]*</a>\n?')


def convert_annotations_to_strings(
    app: Sphinx, function: Callable[..., object], is_bound_method: bool
) -> None:
    """Keep autodoc from evaluating deferred annotations, whose names may exist only for mypy."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    if inspect.isfunction(function):
        function.__annotations__ = annotationlib.get_annotations(
            function, format=annotationlib.Format.STRING
        )


def remove_back_links(
    app: Sphinx, page_name: str, template_name: str, context: dict[str, str], doctree: object
) -> None:
    """Remove links that assume every name of a module to be documented under one prefix."""
    if page_name.startswith("_modules/"):
        context["body"] = BACK_LINK.sub("", context["body"])


def setup(app: Sphinx) -> None:
    app.connect("autodoc-before-process-signature", convert_annotations_to_strings, BEFORE_AUTODOC)
    app.connect("html-page-context", remove_back_links)
