"""Build the book's HTML pages, and serve them on the loopback interface."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tooling import BOOK_DIRECTORY, REPOSITORY

HTML_DIRECTORY = BOOK_DIRECTORY / "_build/html"


def build_html(output_directory: Path = BOOK_DIRECTORY) -> int:
    """Build into `output_directory`/_build/html and return the exit status."""
    # Sphinx reports a page's warnings only when it reads the page, so keep nothing cached.
    shutil.rmtree(output_directory / "_build", ignore_errors=True)
    # The source directory is the repository, because notebooks/ lies outside book/.
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    command += ["build", str(REPOSITORY), "--path-output", str(output_directory)]
    command += ["--config", str(BOOK_DIRECTORY / "_config.yml")]
    command += ["--toc", str(BOOK_DIRECTORY / "_toc.yml")]
    command += ["--warningiserror", "--keep-going", "--quiet"]
    # `python -c` imports from its working directory, where Sphinx finds this package's extensions.
    # Warnings go to stderr; stdout only advises opening the pages from disk, which breaks search.
    return subprocess.run(command, cwd=BOOK_DIRECTORY, stdout=subprocess.DEVNULL).returncode


class QuietRequestHandler(SimpleHTTPRequestHandler):
    """Serves files without logging each request."""

    def log_message(self, format: str, *args: object) -> None:
        pass


def create_server(directory: Path, port: int) -> ThreadingHTTPServer:
    """Bind a server for `directory` to `port` of the loopback interface; 0 selects a free port."""
    handler = partial(QuietRequestHandler, directory=str(directory))
    return ThreadingHTTPServer(("127.0.0.1", port), handler)
