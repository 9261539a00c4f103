"""Open copies of the chapters in JupyterLab. Other options are passed to `jupyter lab`."""

import argparse
from pathlib import Path

from tooling import BOOK_DIRECTORY, list_notebooks
from tooling.plain_notebooks import write_plain_notebooks


def copy_chapters(output_directory: Path) -> None:
    """Write each chapter that `output_directory` lacks. Existing copies may have been edited."""
    paths = list_notebooks()
    missing_paths = [path for path in paths if not (output_directory / path.name).exists()]
    write_plain_notebooks(missing_paths, output_directory)
    if kept_count := len(paths) - len(missing_paths):
        print(
            f"Kept {kept_count} existing notebooks in {output_directory}; delete one to renew it."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--directory",
        type=Path,
        default=BOOK_DIRECTORY / "_lab",
        help="where the copies are kept (default book/_lab)",
    )
    arguments, jupyter_options = parser.parse_known_args()
    copy_chapters(arguments.directory)

    from jupyterlab.labapp import LabApp  # slow to import, and not needed by --help

    LabApp.launch_instance([f"--notebook-dir={arguments.directory.resolve()}", *jupyter_options])


if __name__ == "__main__":
    main()
