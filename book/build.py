"""Build the book into book/_build/html from the notebooks' stored outputs."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tooling import list_notebooks
from tooling.execution import execute_notebook
from tooling.website import HTML_DIRECTORY, build_html


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--execute",
        nargs="*",
        type=Path,
        metavar="NOTEBOOK",
        help="first execute these notebooks in place, or all of them if none is named",
    )
    parser.add_argument("--no-build", action="store_true", help="stop after --execute")
    arguments = parser.parse_args()

    if arguments.execute is not None:
        paths = arguments.execute or list_notebooks()
        for path in paths:
            if path.suffix != ".ipynb" or not path.is_file():
                parser.error(f"{path} is not a notebook; give a path such as notebooks/NAME.ipynb")
        # One worker for each core leaves none for BLAS threads. The kernels inherit the limit.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        with ProcessPoolExecutor() as pool:
            succeeded = list(pool.map(execute_notebook, paths))
        if not all(succeeded):
            return 1
    elif arguments.no_build:
        parser.error("--no-build requires --execute")

    if arguments.no_build:
        return 0
    exit_status = build_html()
    if exit_status == 0:
        print(f"The book is in {HTML_DIRECTORY}. To read it, run book/serve.py.")
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
