"""Options that several commands share, and the parsing of their values."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import fsdelib as fsde

if TYPE_CHECKING:
    from fsdelib.models.base import Model

MODEL_NAMES = ("fou", "fou-noise", "fbm", "fgn")
PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg")


def declare_option(
    metavar: str, description: str, *names: str, default: object = None, minimum: int | None = None
) -> Any:
    """Declare an option whose help text states its own default."""
    return typer.Option(
        default, *names, metavar=metavar, help=description, show_default=False, min=minimum
    )


def declare_flag(name: str, description: str) -> Any:
    """Declare an option that takes no value. A pair "--on/--off" is None if neither is given."""
    return declare_option("", description, name, default=None if "/" in name else False)


# Typer does not resolve `type` statements, so these aliases are assignments.
Text = str | None
Texts = list[str] | None

MODEL = declare_option(
    "NAME",
    "fou (fractional Ornstein-Uhlenbeck, the default), fou-noise (the same with measurement "
    "error), fbm (no mean reversion) or fgn (increments of fbm).",
)
DRIFT = declare_option("TEXT", "Any drift, as '-xi*y - lam*y^3'. Repeat it for y1, y2, ...")
NOISE = declare_flag(
    "--noise/--no-noise",
    "Whether the values have measurement error, whose standard deviation is the parameter "
    "'noise'. For fou and fbm.",
)
WINDOW = declare_option(
    "FRACTION", "Each value is a mean over this fraction of a step, 0 to 1. For fou and fbm."
)
PARAM = declare_option("NAME=VALUE", "A parameter's value. Repeatable.")
STEP = declare_option(
    "STEP", "The time between observations, as 0.1 or 1/252. Default: 1.", default="1"
)
PLOT = declare_option("FILE", "Save a figure: .png, .pdf or .svg.")


def build_model(
    name: Text, drift: Texts, noise: bool | None = None, window: Text = None, default: str = "fou"
) -> Model:
    """Build the model that --model or --drift, --noise and --window describe."""
    if drift and name:
        raise ValueError("Give --model or --drift, not both.")
    name = (name or default).lower()
    if name not in MODEL_NAMES:
        raise ValueError(f"There is no model {name!r}; use {', '.join(MODEL_NAMES)}, or --drift.")
    fraction = None if window is None else parse_number(window, "--window")
    if drift or name == "fgn":
        if noise or fraction:
            raise ValueError(
                f"{'--noise' if noise else '--window'} applies only to --model fou and "
                f"--model fbm, not to {'--drift' if drift else '--model fgn'}."
            )
        return fsde.SDE(drift[0] if len(drift) == 1 else drift) if drift else fsde.FGN()
    if name == "fou-noise":
        if noise is False:
            raise ValueError("--no-noise contradicts --model fou-noise.")
        noise = True
    model_class = fsde.FBM if name == "fbm" else fsde.FOU
    return model_class(**drop_unstated(noise=noise, window=fraction))


def drop_unstated(**options: object) -> dict[str, Any]:
    """Keep the options that were given, so that the library's defaults apply to the others."""
    return {name: value for name, value in options.items() if value is not None}


def parse_number(text: str, option: str) -> float:
    """Parse a decimal number or a fraction."""
    numerator, slash, denominator = text.partition("/")
    try:
        value = float(numerator) / (float(denominator) if slash else 1)
    except ValueError, ZeroDivisionError:
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"{option} needs a number such as 0.1 or 1/252, not {text!r}.")
    return value


def parse_range(text: str, option: str) -> tuple[float, float]:
    """Parse LOW:HIGH."""
    if text.count(":") != 1:
        raise ValueError(f"{option} needs a range such as 0.1:10, not {text!r}.")
    low, high = text.split(":")
    return parse_number(low, option), parse_number(high, option)


def parse_assignments(items: Texts, option: str) -> dict[str, str]:
    """Parse a repeated NAME=VALUE option."""
    assignments = {}
    for item in items or ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise ValueError(f"{option} needs NAME=VALUE, not {item!r}.")
        if name in assignments:
            raise ValueError(f"{option} gives {name} twice.")
        assignments[name] = value
    return assignments


def parse_params(items: Texts, option: str) -> dict[str, float]:
    """Parse a repeated NAME=VALUE option whose values are numbers."""
    assignments = parse_assignments(items, option)
    return {name: parse_number(text, f"{option} {name}") for name, text in assignments.items()}


def validate_output_directory(path: Path, option: str) -> None:
    """Refuse, before any computation, a file that has no directory."""
    if not path.parent.is_dir():
        raise ValueError(f"{option}: there is no directory {path.parent}.")


def validate_plot_path(plot: Path | None, source: Path | None = None) -> None:
    """Refuse, before any computation, a figure that cannot or must not be saved."""
    if plot is None:
        return
    if source and source.exists() and plot.exists() and plot.samefile(source):
        raise ValueError(f"--plot {plot} would overwrite the input file.")
    if plot.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"--plot needs a file name that ends in .png, .pdf or .svg, not {plot}.")
    validate_output_directory(plot, "--plot")
