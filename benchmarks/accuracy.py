"""Measure bias, error and coverage by Monte Carlo, and print Markdown tables.

Usage: uv run python benchmarks/accuracy.py [SECTION ...]
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from planning import measure_planning
from reference import integrate_paths, maximize_dense_likelihood, whiten_by_levinson
from selection import measure_clean_series, measure_coverage, measure_long_memory
from timing import print_table
from tracks import measure_tracks

import fsdelib as fsde
from fsdelib.theory.efficiency import brouste_iacus, wang_xiao_yu

DT, NAMES = 0.1, ("xi", "sigma", "hurst")
CUBIC, ROTATION = "-xi*y - lam*y**3", np.array([[-1.0, 2], [-2, -1]])
EULER_PATH_COUNT = 25  # each such fit takes seconds
DRIFTS = {  # the model, its true parameters but H, and the same drift and σ for the integrator
    "cubic": (CUBIC, [1, 1, 1], lambda y: -y - y * y * y, [[1]]),
    "double well": (CUBIC, [-1, 1, 0.7], lambda y: y - y * y * y, [[0.7]]),
    "perturbed OU": ("-xi*y + lam*sin(y)", [2, 1, 1], lambda y: np.sin(y) - 2 * y, [[1]]),
    "rotation": (
        ["-a*y1 + b*y2", "-b*y1 - a*y2"],
        [1, 2, 1, 0.5, 0.8],
        lambda y: ROTATION @ y,
        [[1, 0], [0.5, 0.8]],
    ),
    "linear": ("-xi*y", [2, 1], lambda y: -2 * y, [[1]]),
}


def fit_series(y: np.ndarray, intervals: bool = False, **options: object) -> np.ndarray:
    """Return rows of estimates and, if asked, of the intervals' two ends."""
    with warnings.catch_warnings(action="ignore", category=fsde.FitWarning):
        result = fsde.fit(y, dt=DT, model_selection=False, **options)
    return np.vstack([result.params, result.conf_int().T] if intervals else [result.params])


def map_paths(function: object, paths: np.ndarray, *args: object, **options: object) -> np.ndarray:
    return np.array(Parallel(-1)(delayed(function)(y, *args, **options) for y in paths))


def draw_fou_paths(theta: tuple, n: int, paths: int) -> np.ndarray:
    params = dict(zip(NAMES, theta, strict=True))
    return fsde.simulate(fsde.FOU(), params, n, dt=DT, paths=paths, seed=0)


def format_values(values: np.ndarray, form: str = ".3f") -> str:
    return " / ".join(format(value, form) for value in values)


def format_median_errors(estimates: np.ndarray, theta: tuple) -> str:
    return format_values(np.median(np.abs(estimates.reshape(len(estimates), -1)[:, :3] - theta), 0))


def estimate_by_moments(paths: np.ndarray, method: object) -> np.ndarray:
    return np.array([[method(y, dt=DT)[name] for name in NAMES] for y in paths])


def measure_paper() -> None:
    rows = []
    settings = [{"method": "oracle"}, {"method": "euler"}]
    sliced = [options | {"distance": "wasserstein"} for options in settings]
    for theta in [(2, 0.5, 0.7), (2, 0.5, 0.3)]:
        for n, count in [(1000, 100), (100_000, 10)]:
            paths = draw_fou_paths(theta, n, count)
            used = settings + sliced if n == 1000 else settings
            errors = [format_median_errors(map_paths(fit_series, paths, **o), theta) for o in used]
            rows.append([theta, f"{n:,}", count, *errors, *[""] * (4 - len(used))])
    header = ["(ξ, σ, H)", "n", "Paths", "Oracle", "Euler", "Oracle, sliced", "Euler, sliced"]
    print_table(header, rows)


def measure_likelihood() -> None:
    rows, covered = [], []
    thetas = [(2, 0.5, 0.7), (2, 0.5, 0.3), (0.5, 1, 0.15), (1, 1, 0.85)]
    for theta in thetas:
        paths = draw_fou_paths(theta, 1000, 200)
        actual = map_paths(fit_series, paths, intervals=True)[..., :3]
        dense = map_paths(
            maximize_dense_likelihood, paths, DT, whiten_by_levinson, ((0.5, 0.3), (10, 0.8))
        )
        covered.append(((actual[:, 1] < theta) & (theta < actual[:, 2])).mean(0))
        errors = (
            format_median_errors(x, theta)
            for x in (actual, dense, estimate_by_moments(paths, brouste_iacus))
        )
        rows.append([theta, *errors, format_values(100 * covered[-1], ".1f")])
    print_table(["(ξ, σ, H)", "`fit`", "Dense likelihood", "Brouste–Iacus", "Coverage, %"], rows)
    print(f"Pooled coverage: {np.mean(covered):.1%}\n")
    paths = draw_fou_paths(thetas[0], 100_000, 50)
    estimates = (
        map_paths(fit_series, paths),
        estimate_by_moments(paths, brouste_iacus),
        estimate_by_moments(paths, wang_xiao_yu),
    )
    errors = [format_median_errors(x, thetas[0]) for x in estimates]
    print_table(["n", "`fit`", "Brouste–Iacus", "Wang–Xiao–Yu"], [["100,000", *errors]])


def measure_drifts() -> None:
    rows, covered = [], []
    for seed, (name, (text, values, drift, sigma)) in enumerate(DRIFTS.items()):
        for hurst in (0.3, 0.7):
            model, truth = fsde.SDE(text), np.append(values, hurst)
            paths = integrate_paths(drift, np.array(sigma), hurst, 4096, DT, 100, seed)
            actual = map_paths(fit_series, paths, intervals=True, model=model)
            if name == "linear":
                other = map_paths(fit_series, paths, fixed={"mean": 0})[:, 0, :3]
            else:
                other = map_paths(
                    fit_series, paths[:EULER_PATH_COUNT], model=model, method="euler"
                )[:, 0]
            errors, is_covered = (
                actual[:, 0] - truth,
                (actual[:, 1] < truth) & (truth < actual[:, 2]),
            )
            ratio = np.sqrt(
                np.mean(errors[: len(other)] ** 2, 0) / np.mean((other - truth) ** 2, 0)
            )
            covered += [] if name == "linear" else is_covered.mean(0).tolist()
            bias, coverage = errors.mean(0) / errors.std(0), 100 * is_covered.mean(0)
            cells = (
                format_values(bias, "+.2f"),
                format_values(coverage, ".0f"),
                format_values(ratio, ".2f"),
            )
            rows.append([name, hurst, *cells])
            print(*rows[-1], file=sys.stderr)
    print_table(["Drift", "H", "Bias / s.d.", "Coverage, %", "Error ratio"], rows)
    print(f"Pooled coverage, without the linear drift: {np.mean(covered):.1%}\n")


if __name__ == "__main__":
    sections = {
        "coverage": measure_coverage,
        "clean": measure_clean_series,
        "memory": measure_long_memory,
        "tracks": measure_tracks,
        "planning": measure_planning,
        "likelihood": measure_likelihood,
        "paper": measure_paper,
        "drifts": measure_drifts,
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
