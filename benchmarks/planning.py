"""Compare planned half-widths with those of Monte Carlo fits at the planned sample size.

Run `python benchmarks/planning.py`. Each cell gives two ratios to the planned half-width: the
median half-width of the 95% intervals, and 1.96 times the root mean squared error. Over R fits
the second has a relative sampling error of about 1 / √(2R).
"""

import time

from scipy.special import ndtri
from timing import print_table

import fsdelib as fsde

QUANTILE = ndtri(0.975)
SMOOTH = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
ROUGH = {"xi": 0.5, "sigma": 1, "hurst": 0.15}
WEAK_NOISE = {"xi": 2, "sigma": 0.5, "hurst": 0.3, "noise": 0.05}  # skews the estimate of noise
TRACK = {"sigma": 1, "hurst": 0.4, "noise": 0.3, "trend": 0.1}
CUBIC = {"xi": 1, "lam": 1, "sigma": 1, "hurst": 0.7}
# The model, its parameters, the target half-width and the number of fits; the step is DT.
CASES = [
    (fsde.FOU(), SMOOTH, {"hurst": 0.05}, 200),
    (fsde.FOU(), ROUGH, {"xi": 0.15}, 200),
    (fsde.FOU(window=1, noise=True), WEAK_NOISE, {"xi": 0.3}, 200),
    (fsde.FBM(window=1, noise=True), TRACK, {"hurst": 0.04}, 200),
    (fsde.FGN(), {"sigma": 1, "hurst": 0.8}, {"mean": 0.08}, 200),
    (fsde.SDE("-xi*y - lam*y**3"), CUBIC, {"hurst": 0.05}, 60),
]
DT = 0.1


def measure_planning() -> None:
    """Print a row for each case."""
    rows = []
    for model, params, half_width, fit_count in CASES:
        start = time.process_time()
        plan = fsde.plan_experiment(model, params, dt=DT, half_width=half_width).iloc[0]
        seconds = time.process_time() - start
        n = int(plan["n"])
        fits = fsde.study(model, params, n, dt=DT, replications=fit_count, intervals=True, seed=1)
        cells = []
        for name, group in fits.groupby("parameter", sort=False):
            interval_ratio = (group["upper"] - group["lower"]).median() / 2 / plan[name]
            rmse = (group["estimate"] - group["truth"]).pow(2).mean() ** 0.5
            cells.append(f"{name} {interval_ratio:.2f}, {QUANTILE * rmse / plan[name]:.2f}")
        target = ", ".join(f"{name} ± {value}" for name, value in half_width.items())
        rows.append([f"`{model}`", target, f"{n:,}", f"{seconds:.2g}", fit_count, "; ".join(cells)])
    print_table(["Model", "Target", "n", "Plan (CPU s)", "Fits", "Interval, error ÷ plan"], rows)
