"""`fsdelib identify`: check whether the stationary law determines the parameters."""

# Typer reads each option from its argument's default.
# ruff: noqa: B008

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import fsdelib as fsde
from fsdelib.cli import options
from fsdelib.cli.options import Text, Texts, declare_option

type Box = dict[str, float | tuple[float, float]]
type Lags = int | list[int] | None
type Witness = Sequence[Mapping[str, float]] | None

ANSWERS = {"proved": "Yes", "refuted": "No", "undecided": "Unknown"}
RANGE = declare_option("LO:HI", "A range if unknown, or the known value.")


def run_identify(
    dt: str = options.STEP,
    xi: Text = RANGE,
    sigma: Text = RANGE,
    hurst: Text = RANGE,
    lags: Text = declare_option(
        "N|LIST",
        "A number of consecutive lags, or a list such as 1,2,3,6,12. Default: the paper's.",
    ),
    timeout: Text = declare_option(
        "SECONDS", "Stop the proof for a box after this time. Default: none."
    ),
    drift: Texts = options.DRIFT,
    param: Texts = options.PARAM,
    fix: Texts = declare_option("NAME=VALUE", "With --drift, a known parameter."),
    plot: Path | None = options.PLOT,
) -> None:
    """Check whether the parameters are identifiable at a step.

    For the fractional Ornstein-Uhlenbeck process, a proof or a counterexample over a whole box:

    fsdelib identify --xi 0.5:3 --sigma 0.1:2 --hurst 0.1:0.8 --dt 0.1

    Three values and no range list that point's twins: other points with the same moments.

    For any drift, a numerical check near one point:

    fsdelib identify --drift '-(a+b)*y' --param a=1 --param b=1 --sigma 1 --hurst 0.7 --dt 0.1
    """
    options.validate_plot_path(plot)
    step = options.parse_number(dt, "--dt")
    parsed_lags = _parse_lags(lags)
    seconds = None if timeout is None else options.parse_number(timeout, "--timeout")
    named = options.drop_unstated(xi=xi, sigma=sigma, hurst=hurst)
    items = [f"{name}={text}" for name, text in named.items()] + (param or []) + (fix or [])
    if drift:
        sensitivity = fsde.local_identifiability(
            options.build_model(None, drift),
            options.parse_params(items, "--param"),
            dt=step,
            lags=parsed_lags,
            fixed=tuple(options.parse_assignments(fix, "--fix")),
        )
        print(sensitivity)
        if plot:
            sensitivity.plot().savefig(plot)
        return

    box: Box = {}
    for name, text in options.parse_assignments(items, "--param").items():
        parse = options.parse_range if ":" in text else options.parse_number
        box[name] = parse(text, f"--{name}")
    if set(box) != {"xi", "sigma", "hurst"}:
        raise ValueError(
            "Give each of --xi, --sigma and --hurst a range such as 0.5:3, or a value."
        )
    point = {name: value for name, value in box.items() if isinstance(value, float)}
    if point == box:
        witness = _report_twins(point, step, parsed_lags)
    else:
        witness = _report_certificate(box, step, parsed_lags, seconds)
    if plot:
        fsde.identifiability.plot_box(box, step, witness).savefig(plot)


def _parse_lags(text: str | None) -> Lags:
    """Parse a number of lags, or a comma-separated list of them."""
    if text is None:
        return None
    if not re.fullmatch(r"\d+( *, *\d+)*,?", text.strip()):
        raise ValueError(f"--lags needs a count such as 3 or a list such as 1,2,6, not {text!r}.")
    return [int(lag) for lag in re.findall(r"\d+", text)] if "," in text else int(text)


def _report_certificate(box: Box, step: float, lags: Lags, timeout: float | None) -> Witness:
    """Print the certificate for a box, and return any pair with the same moments."""
    certificate = fsde.identifiability.certify(
        box, step, lags, **options.drop_unstated(timeout=timeout)
    )
    answer = ANSWERS[certificate.status]
    print(f"{answer}, at step {step:.4g} with {_describe_lags(certificate.lags)}; {certificate}.")
    _print_points(certificate.witness or ())
    # `max_step` concerns the paper's lags, so it would contradict a verdict on any others.
    if lags is None:
        max_step = fsde.identifiability.max_step(box)
        steps = "every step" if math.isinf(max_step) else f"every step below {max_step:.4g}"
        print(f"By a numerical search, these lags identify the box at {steps}.")
    if certificate.witness:
        print("Use a smaller step, narrower ranges or more lags, such as --lags 1,2,3,6,12.")
    return certificate.witness


def _describe_lags(lags: Sequence[int]) -> str:
    """List the lags in words."""
    if not lags:
        return "the variance alone"
    return f"{'lag' if len(lags) == 1 else 'lags'} {', '.join(map(str, lags))}"


def _report_twins(point: dict[str, float], step: float, lags: Lags) -> Witness:
    """Print the twins of one point, and return it with the first of them."""
    if lags not in (None, 2, [1, 2]):
        raise ValueError("Twins are found for two lags. For other --lags, give ranges as LO:HI.")
    twins = fsde.identifiability.twins(point, step)
    answer = "No: these parameters have a twin, with" if twins else "Yes: no other parameters have"
    print(f"{answer} the same variance and covariances at two lags of {step:.4g}.")
    _print_points(twins)
    return (point, twins[0]) if twins else None


def _print_points(points: Sequence[Mapping[str, float]]) -> None:
    """Print one parameter set a line."""
    for point in points:
        print("  " + ", ".join(f"{name} = {value:.6g}" for name, value in point.items()))
