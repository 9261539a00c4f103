"""The coverage of the default fit on measured series, and its cost on clean ones."""

import warnings

import numpy as np
import pandas as pd
from coverage_cases import CLEAN_CASES, DATES, MEASURED_CASES, Case
from joblib import Parallel, delayed
from measured_data import draw_observations
from reference import draw_fgn
from timing import print_table

import fsdelib as fsde

SERIES_COUNT = 200
BATCH_SIZE = 20
NILE_LENGTH = 663
NILE_HURST = 0.83


def fit_batch(case: Case, seed: list[int]) -> list[dict[str, float]]:
    """Fit a batch of series by default, with the right model stated, and as point samples."""
    warnings.simplefilter("ignore", fsde.FitWarning)
    truth, outcomes = pd.Series(case.truth), []
    for values in case.draw(BATCH_SIZE, np.random.default_rng(seed)):
        y = pd.Series(values, DATES) if case.has_dates else values
        results = {
            "default": fsde.fit(y, model=case.process),
            "stated": fsde.fit(y, **{"model": case.process} | case.stated, model_selection=False),
            "plain": fsde.fit(y, model=case.process, model_selection=False),
        }
        default = results["default"]
        outcome = {"warned": bool(default.warnings)}
        outcome["moved"] = default.model != results["plain"].model
        for label, result in results.items():
            ends = result.conf_int().loc[truth.index]
            is_covered = truth.between(ends["lower"], ends["upper"])
            outcome |= {f"{label} {name}": is_covered[name] for name in truth.index}
            errors = (result.params - truth).abs()
            outcome |= {f"{label} error {name}": errors[name] for name in truth.index}
            outcome[f"{label} width"] = ends.loc["hurst", "upper"] - ends.loc["hurst", "lower"]
        outcomes.append(outcome)
    return outcomes


def fit_case(case: Case, case_index: int) -> pd.DataFrame:
    """Return a row of outcomes for each of `SERIES_COUNT` series."""
    seeds = [[case_index, batch] for batch in range(SERIES_COUNT // BATCH_SIZE)]
    batches = Parallel(-1)(delayed(fit_batch)(case, seed) for seed in seeds)
    return pd.DataFrame([outcome for batch in batches for outcome in batch]).astype(float)


def measure_coverage() -> None:
    """Print the coverage of 95% intervals for each kind of measured series."""
    rows, pooled = [], {"default": [], "stated": []}
    for index, case in enumerate(MEASURED_CASES):
        outcomes = fit_case(case, index)
        row = [case.name, f"{100 * outcomes[f'plain {case.target}'].mean():.0f}"]
        for label, values in pooled.items():
            coverage = [100 * outcomes[f"{label} {name}"].mean() for name in case.truth]
            values += coverage
            row.append(" / ".join(f"{value:.0f}" for value in coverage))
        rows.append([*row, f"{outcomes['default width'].median():.2f}"])
    rows.append(["Pooled", "", *(f"{np.mean(values):.1f}" for values in pooled.values()), ""])
    print_table(["Data", "Plain model, %", "Default, %", "Right model, %", "Width for H"], rows)


def measure_clean_series() -> None:
    """Print what the selection costs where the plain model is right."""
    rows = []
    for index, case in enumerate(CLEAN_CASES, len(MEASURED_CASES)):
        outcomes = fit_case(case, index)
        medians, percentages = outcomes.median(), 100 * outcomes.mean()
        ratios = [medians[f"default error {n}"] / medians[f"plain error {n}"] for n in case.truth]
        rows.append(
            [
                case.truth["hurst"],
                f"{percentages['moved']:.1f}",
                f"{percentages['warned']:.1f}",
                " / ".join(f"{ratio:.2f}" for ratio in ratios),
                f"{medians['plain width']:.2f} → {medians['default width']:.2f}",
            ]
        )
    print_table(["H", "Other model, %", "Warned, %", "Error ratio", "Width for H"], rows)


def is_trend_significant(y: np.ndarray, options: dict) -> bool:
    """Return whether the fit has a trend whose 95% interval excludes zero."""
    warnings.simplefilter("ignore", fsde.FitWarning)
    result = fsde.fit(y, **options)
    return "trend" in result.params and result.conf_int().loc["trend"].prod() > 0


def estimate_hurst(y: np.ndarray, model_selection: bool) -> float:
    """Return the fOU fit's H."""
    warnings.simplefilter("ignore", fsde.FitWarning)
    return fsde.fit(y, model_selection=model_selection).params["hurst"]


def measure_long_memory() -> None:
    """Print the rates of false trends, and of estimates on the wrong side of ½."""
    rng, rows = np.random.default_rng(0), []
    samples = {
        fsde.FGN(): draw_fgn(1000, 0.8, 2 * SERIES_COUNT, rng),
        fsde.FOU(): draw_observations(0.1, 0.8, 1000, 2 * SERIES_COUNT, rng),
    }
    for model, series in samples.items():
        for label, options in [("`trend=1`", {"trend": 1}), ("default", {})]:
            jobs = (delayed(is_trend_significant)(y, {"model": model} | options) for y in series)
            rate = 100 * np.mean(Parallel(-1)(jobs))
            rows.append(
                [f"A zero trend is significant: `{model}`, H = 0.8, {label}", f"{rate:.1f}"]
            )
    samples = {
        "fGn with H = 0.83 gives H < ½": (draw_fgn(NILE_LENGTH, NILE_HURST, SERIES_COUNT, rng), -1),
        "fOU with H = 0.15, ξ dt = 0.05 gives H > ½": (
            draw_observations(0.05, 0.15, NILE_LENGTH, SERIES_COUNT, rng),
            1,
        ),
    }
    for name, (series, sign) in samples.items():
        for label, model_selection in [("plain model", False), ("default", True)]:
            hursts = Parallel(-1)(delayed(estimate_hurst)(y, model_selection) for y in series)
            rows.append(
                [f"{name}: {label}", f"{100 * np.mean(sign * (np.array(hursts) - 0.5) > 0):.1f}"]
            )
    print_table(["Event", "%"], rows)
