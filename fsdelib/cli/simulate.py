"""`fsdelib simulate`: write a simulated path as CSV."""

# Typer reads each option from its argument's default.
# ruff: noqa: B008

import sys
from contextlib import nullcontext
from pathlib import Path

import fsdelib as fsde
from fsdelib.cli import options
from fsdelib.cli.options import Text, Texts, declare_option

CHUNK_ROWS = 2**16  # formatted at a time, since text takes many times the memory of the path
ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".xlsx", ".xls", ".ods"}


def run_simulate(
    param: Texts = options.PARAM,
    n: int = declare_option(
        "N", "The number of observations. Default: 1000.", "--n", "-n", default=1000, minimum=1
    ),
    dt: str = options.STEP,
    model: Text = options.MODEL,
    drift: Texts = options.DRIFT,
    noise: bool | None = options.NOISE,
    window: Text = options.WINDOW,
    y0: Texts = declare_option("VALUE", "The start, once for each dimension. Default: stationary."),
    seed: int | None = declare_option("N", "For a repeatable path.", minimum=0),
    output: Path | None = declare_option(
        "FILE",
        "Compressed if it ends in .gz, .bz2, .xz or .zst. Default: standard output.",
        "--output",
        "-o",
    ),
) -> None:
    """Write a simulated path as a CSV file that `fit` reads.

    Example: fsdelib simulate --param xi=2 --param sigma=0.5 --param hurst=0.7 --dt 0.1 -o path.csv
    """
    from fsdelib.data.conversion import build_default_names
    from fsdelib.data.files import open_output

    if output:
        options.validate_output_directory(output, "--output")
        if ARCHIVE_SUFFIXES.intersection(suffix.lower() for suffix in output.suffixes):
            raise ValueError(
                f"--output is CSV, so name it like path.csv or path.csv.gz, not {output}."
            )
    step = options.parse_number(dt, "--dt")
    params = options.parse_params(param, "--param")
    start = [options.parse_number(text, "--y0") for text in y0] if y0 else None
    process = options.build_model(model, drift, noise, window)
    path = fsde.simulate(process, params, n, dt=step, y0=start, seed=seed).reshape(n, -1)

    # Fifteen digits write 3 * 0.1 as 0.3; the values are written exactly.
    row_format = "{:.15g}" + ",{!r}" * path.shape[1] + "\n"
    with open_output(output) if output else nullcontext(sys.stdout) as file:
        file.write(",".join(["time", *build_default_names(path.shape[1])]) + "\n")
        for first in range(0, n, CHUNK_ROWS):
            rows = enumerate(path[first : first + CHUNK_ROWS].tolist(), start=first)
            file.write("".join(row_format.format(k * step, *row) for k, row in rows))
