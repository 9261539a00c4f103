"""`fsdelib plan`: find the sample size that a precision needs."""

# Typer reads each option from its argument's default.
# ruff: noqa: B008

import fsdelib as fsde
from fsdelib.cli import options
from fsdelib.cli.options import Text, Texts, declare_option


def run_plan(
    half_width: list[str] = declare_option(
        "NAME=VALUE",
        "The target half-width of an interval, as hurst=0.02. Repeatable.",
        default=...,
    ),
    param: Texts = options.PARAM,
    dt: Texts = declare_option("STEP", "A step, as 0.1 or 1/252. Repeatable. Default: 1."),
    model: Text = options.MODEL,
    drift: Texts = options.DRIFT,
    noise: bool | None = options.NOISE,
    window: Text = options.WINDOW,
    level: str = declare_option("P", "The confidence level. Default: 0.95.", default="0.95"),
    fix: Texts = declare_option("NAME=VALUE", "A parameter that will be known. Repeatable."),
) -> None:
    """Find how many observations a precision needs, at each step.

    Example: fsdelib plan --param xi=2 --param sigma=0.5 --param hurst=0.7 --dt 0.1 --dt 1
    --half-width hurst=0.02
    """
    fixed = options.parse_params(fix, "--fix")
    plan = fsde.plan_experiment(
        options.build_model(model, drift, noise, window),
        options.parse_params(param, "--param") | fixed,
        dt=[options.parse_number(text, "--dt") for text in dt or ["1"]],
        half_width=options.parse_params(half_width, "--half-width"),
        level=options.parse_number(level, "--level"),
        fixed=fixed or None,
    )
    print(plan.reset_index().to_string(index=False, float_format="{:.4g}".format))
