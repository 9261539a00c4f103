"""The text and the tables that describe an estimate."""

import html
import math
import textwrap

import pandas as pd

from fsdelib.data.tracks import Tracks
from fsdelib.estimators.estimate import Estimate
from fsdelib.inference.profile_uncertainty import ProfileUncertainty
from fsdelib.models.gaussian import GaussianModel

LINE_WIDTH = 88
DIGIT_RANGE = (4, 15)
SUMMARY_LEVEL = 0.95
MAIN_PARAMETERS = ("xi", "sigma", "hurst", "noise", "trend")


class Summary(str):
    """Text that a notebook shows as a table."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def build_summary(
    estimate: Estimate, table: pd.DataFrame, footer: list[str], warnings: list[str]
) -> Summary:
    """Lay out the parameters' `table` with the lines of `footer`, the notes and the warnings."""
    problem = estimate.problem
    header = [f"{problem.model}: {estimate.description}"]
    if isinstance(problem.data, Tracks):
        header += _describe_tracks(problem.data)
        footer = [*_describe_diffusion(table), *footer]
    else:
        header.append(f"{len(problem.data.steps):,} observations, {problem.data.sampling}")
    if estimate.profile is not None:
        footer += _describe_selection(estimate.profile)
    footer += [f"Note: {note}" for note in estimate.notes]
    footer += [f"Warning: {warning}" for warning in warnings]
    text = table.apply(_format_row, axis=1).replace("nan", "-")
    text = text.rename(lambda name: name if name in problem.free_names else f"{name} (fixed)")
    wrapped = [
        textwrap.fill(line, LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for line in footer
    ]
    summary = Summary("\n".join([*header, "", text.to_string(col_space=10), "", *wrapped]))
    above = "<br>".join(map(html.escape, header))
    below = "".join(f'<p style="margin: 0.4em 0">{html.escape(line)}</p>' for line in footer)
    summary.html = f"<p>{above}</p>{text.to_html(border=0)}{below}"
    return summary


def build_comparison(estimate: Estimate) -> pd.DataFrame:
    """Return a row for each candidate model."""
    optimum, profile = estimate.optimum, estimate.profile
    if profile is None:
        row = {"selected": True, "loglik": optimum.loglik, "penalty": 0.0} | optimum.params
        return pd.DataFrame([row], pd.Index([repr(estimate.problem.model)], name="model"))
    rows = {}
    for fit, penalty in profile.candidates:
        is_selected = fit is profile.selected
        params, loglik = optimum[:2] if is_selected else fit.reported
        row = {"selected": is_selected, "loglik": loglik, "penalty": penalty}
        main_params = {name: params[name] for name in MAIN_PARAMETERS if name in params}
        rows[fit.problem.model.description] = row | main_params
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))


def _describe_selection(profile: ProfileUncertainty) -> list[str]:
    """Say what was selected, and what stating it would give."""
    model = profile.selected.problem.model
    if len(profile.candidates) == 1:
        return [f"Model: {model.description}"] if model.mean_model.descriptions else []
    lines = [f"Selected from {len(profile.candidates)} candidates: {model.description}"]
    if "hurst" in profile.selected.problem.free_names:
        lower, upper = profile.compute_selected_intervals(SUMMARY_LEVEL)["hurst"]
        lines.append(
            "The intervals and the test span every candidate that the data cannot exclude. Under "
            f"the selected one alone, hurst is in [{lower:.3f}, {upper:.3f}]. If you know that it "
            f"holds, pass {_format_statement(model)}."
        )
    return lines


def _format_statement(model: GaussianModel) -> str:
    """Return the arguments, and the command-line options, that state `model`."""
    mean, arguments, flags = model.mean_model, [], []
    if model.noise or model.window:
        arguments.append(f"model={model}")
    if model.noise:
        flags.append("--noise")
    if model.window:
        flags.append(f"--window {model.window:g}")
    for name, value in (("trend", mean.trend_degree), ("period", mean.period)):
        if value:
            arguments.append(f"{name}={value:.7g}")
            flags.append(f"--{name} {value:.7g}")
    if mean.has_free_start:
        arguments.append("stationary=False")
        flags.append("--no-stationary")
    arguments.append("model_selection=False")
    flags.append("--no-model-selection")
    return f"{', '.join(arguments)} (at a shell, {' '.join(flags)})"


def _describe_tracks(data: Tracks) -> list[str]:
    lines = [
        f"{len(data.offsets) - 1:,} tracks used, with {len(data.steps):,} points in "
        f"{len(data.names)} dimension(s), {data.sampling}"
    ]
    return lines + [f"{count:,} left out: {reason}" for reason, count in data.excluded.items()]


def _describe_diffusion(table: pd.DataFrame) -> list[str]:
    """Restate H and σ as particle tracking does: a free coordinate's MSD is 2 D t^α."""
    columns = ["estimate", "lower", "upper"]
    exponent, coefficient = 2 * table.loc["hurst", columns], table.loc["sigma", columns] ** 2 / 2
    return [
        "Anomalous exponent alpha = 2H: {:.4g} [{:.4g}, {:.4g}]".format(*exponent),
        "Generalised diffusion coefficient D = sigma^2/2: {:.4g} [{:.4g}, {:.4g}]".format(
            *coefficient
        ),
    ]


def _format_row(row: pd.Series) -> pd.Series:
    """Show four digits, or as many more as it takes to see the standard error."""
    ratio = abs(row["estimate"]) / row["std err"] if row.get("std err", 0) > 0 else 1
    digits = min(max(int(math.log10(max(ratio, 1))) + 2, DIGIT_RANGE[0]), DIGIT_RANGE[1])
    return pd.Series({k: f"{v:.{3 if k == 'std err' else digits}g}" for k, v in row.items()})
