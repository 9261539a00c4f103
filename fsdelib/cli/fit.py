"""`fsdelib fit`: estimate a model from a file."""

# Typer reads each option from its argument's default.
# ruff: noqa: B008

import json
import warnings
from pathlib import Path

import typer

import fsdelib as fsde
from fsdelib.cli import options
from fsdelib.cli.options import Text, Texts, declare_flag, declare_option


def run_fit(
    file: str = typer.Argument(help="CSV, TSV, plain columns or a workbook; - is standard input."),
    column: Texts = declare_option("NAME", "The values, by name or position from 1. Repeatable."),
    time: Text = declare_option("NAME", "The column of dates or times; 'none' for one step a row."),
    track: Text = declare_option(
        "NAME", "The column of track ids: fit all tracks, by default as fbm."
    ),
    dt: Text = declare_option("STEP", "One step's length, as 1/252. Default: the file's, or 1."),
    log: bool = declare_flag("--log", "Fit the logarithm of the values."),
    model: Text = options.MODEL,
    drift: Texts = options.DRIFT,
    noise: bool | None = options.NOISE,
    window: Text = options.WINDOW,
    trend: int | None = declare_option("DEGREE", "The degree of a polynomial trend, 0 to 2."),
    period: Text = declare_option("STEPS", "The length of a cycle, as 12 or 365.25; 0 for none."),
    exog: Texts = declare_option("NAME", "A column of regressors. Repeatable."),
    stationary: bool | None = declare_flag(
        "--stationary/--no-stationary", "Whether the path starts in equilibrium."
    ),
    no_model_selection: bool = declare_flag(
        "--no-model-selection",
        "Take the noise, window, trend, cycle and free start that are not stated as absent. "
        "By default they are selected from the data.",
    ),
    method: Text = declare_option(
        "NAME", "likelihood (the default), or the paper's oracle or euler."
    ),
    fix: Texts = declare_option("NAME=VALUE", "Fix a parameter. Repeatable."),
    bounds: Texts = declare_option("NAME=LO:HI", "Bound a parameter. Repeatable."),
    seed: int | None = declare_option("N", "For methods that simulate. Default: 0.", minimum=0),
    bootstrap: bool = declare_flag("--bootstrap", "Add standard errors to oracle or euler (slow)."),
    plot: Path | None = options.PLOT,
    as_json: bool = declare_flag("--json", "Print JSON, not the summary."),
    where: Texts = declare_option("NAME=VALUE", "Use only such rows. Repeatable."),
    decimal: Text = declare_option("MARK", "'.' or ',', if it is ambiguous."),
    dayfirst: bool | None = declare_flag("--dayfirst/--monthfirst", "How to read 01/02/2024."),
    missing: Texts = declare_option("CODE", "A code for a missing value, as -999. Repeatable."),
    sheet: Text = declare_option("NAME", "The sheet, if several hold data."),
    encoding: str = declare_option("NAME", "Of a text file. Default: utf-8.", default="utf-8"),
) -> None:
    """Estimate a model from a series, or from many tracks, in a file.

    Example: fsdelib fit myfile.csv --column close --log --dt 1/252
    """
    options.validate_plot_path(plot, source=Path(file).expanduser())
    if track and exog:
        raise ValueError("--exog applies to one series, and cannot be combined with --track.")
    ranges = options.parse_assignments(bounds, "--bounds")
    fit_options = options.drop_unstated(
        dt=None if dt is None else options.parse_number(dt, "--dt"),
        fixed=options.parse_params(fix, "--fix") or None,
        bounds={name: options.parse_range(ranges[name], "--bounds") for name in ranges} or None,
        period=None if period is None else options.parse_number(period, "--period"),
        trend=trend,
        stationary=stationary,
        model_selection=False if no_model_selection else None,
        method=method,
        seed=seed,
        model=options.build_model(model, drift, noise, window, "fbm" if track else "fou"),
    )

    from fsdelib.data.reader import extract_series, extract_tracks
    from fsdelib.data.table_reader import TableReader

    filters = options.parse_assignments(where, "--where")
    reader = TableReader(file, filters, decimal, dayfirst, missing, sheet, encoding)
    warnings.simplefilter("ignore", fsde.FitWarning)  # the summary and the JSON include them
    if track:
        tracks = extract_tracks(reader, track, column, time, log)
        del reader  # the cells take more memory than the fit
        result = fsde.fit_tracks(tracks, **fit_options)
    else:
        columns = column or (["*"] if len(drift or ()) > 1 else None)
        series, regressors = extract_series(reader, columns, time, log, exog or ())
        del reader
        result = fsde.fit(series, **fit_options, **options.drop_unstated(exog=regressors))
    if bootstrap:
        result.conf_int()
    if plot:
        result.plot().savefig(plot)
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result.summary())
