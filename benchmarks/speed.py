"""Time every feature, beside its peers where it has any, and print Markdown tables.

Usage, on Linux: uv run python benchmarks/speed.py [SECTION ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from accuracy import NAMES, format_median_errors
from measured_data import compute_blurred_covariance, draw_tracks
from reference import draw_fgn, maximize_dense_likelihood
from scipy import integrate, special
from timing import format_noise_error, measure_cost, measure_unit, print_table

import fsdelib as fsde
from fsdelib import identifiability

THETA, LONG = dict(zip(NAMES, (2, 0.5, 0.7), strict=True)), 2**20
CUBIC, PLANE = fsde.SDE("-xi*y - lam*y**3"), fsde.SDE(["-a*y1 + b*y2", "-b*y1 - a*y2"])
fit_stated = partial(fsde.fit, model_selection=False)
WORK = {
    "FOU short": "fOU fit, n = 1000",
    "FOU medium": "fOU fit, n = 10⁵",
    "FOU long": "fOU fit, n = 10⁶",
    "cubic": "Cubic drift, n = 4096",
    "FGN short": "fGn fit, n = 1024",
    "FGN long": "fGn fit, n = 2²⁰",
    "tracks": "50 planar tracks of 100 points",
    "fgn first": "`fgn`, n = 2²⁰, new H",
    "fgn repeated": "`fgn`, n = 2²⁰, again",
    "fgn batch": "`fgn`, 1000 × 1024",
    "fgn short": "`fgn`, n = 1024",
    "fou": "fOU path, n = 2²⁰",
    "covariance": "Covariance, 1000 lags",
}


def draw_fou(n: int, paths: int | None = None, **changes: float) -> np.ndarray:
    return fsde.simulate(fsde.FOU(), THETA | changes, n, dt=0.1, paths=paths, seed=0)


def draw_path(model: fsde.SDE, n: int) -> np.ndarray:
    params = dict.fromkeys(model.names, 1.0) | {"hurst": 0.3}
    return fsde.simulate(model, params, n, dt=0.1, seed=0)


def integrate_covariance(t: float) -> float:
    """Evaluate (5.2) at θ₀ as a user would."""

    def compute_density(x: float) -> float:
        return x**-0.4 / (4 + x * x)

    head = integrate.quad(lambda x: np.cos(t * x) * compute_density(x), 0, 1, limit=200)[0]
    tail = integrate.quad(compute_density, 1, np.inf, weight="cos", wvar=t)[0]
    return 0.25 * special.gamma(2.4) * np.sin(0.7 * np.pi) / np.pi * (head + tail)


def measure_peers(directory: Path) -> None:
    inputs = {
        "FOU short": draw_fou(1000, 40),
        "FOU medium": draw_fou(10**5, 10),
        "FOU long": draw_fou(10**6, 5),
    }
    inputs["FGN short"] = fsde.fgn(1024, 0.7, paths=100, seed=0)
    inputs["FGN long"] = fsde.fgn(LONG, 0.7, paths=5, seed=0)
    rng = np.random.default_rng(0)
    paths = draw_fgn(100, 0.3, 20 * 50 * 2, rng).cumsum(1).reshape(20, 50, 2, 100).swapaxes(2, 3)
    inputs["tracks"] = paths + rng.normal(0, 0.5, paths.shape)
    np.savez(directory / "inputs.npz", **inputs)
    rows, hursts = [], iter(np.random.default_rng(0).uniform(0.6, 0.8, 10**4).tolist())

    def record_cost(work: str, function: Callable, accuracy: str = "", package: str = "") -> None:
        rows.append([work, package or "**fsdelib**", *measure_cost(function), accuracy])

    def compare_fit(work: str, fit: Callable, package: str = "") -> None:
        estimates = np.array([fit(y) for y in inputs[work]])
        record_cost(
            work,
            partial(fit, inputs[work][0]),
            format_median_errors(estimates, (2, 0.5, 0.7)),
            package,
        )

    for work in ("FOU short", "FOU medium", "FOU long"):
        compare_fit(work, lambda y: ((result := fit_stated(y, dt=0.1)).params, result.std_err)[0])
    for method in ("oracle", "euler"):
        fit = partial(fsde.fit, dt=0.1, method=method)
        compare_fit("FOU short", lambda y, fit=fit: fit(y).params, f"**fsdelib** {method}")
    compare_fit("FOU short", partial(maximize_dense_likelihood, dt=0.1), "dense likelihood")
    record_cost("cubic", partial(fsde.fit, draw_path(CUBIC, 4096), dt=0.1, model=CUBIC))
    for work in ("FGN short", "FGN long"):
        errors = [fit_stated(x, model=fsde.FGN()).params["hurst"] - 0.7 for x in inputs[work]]
        accuracy = f"{np.sqrt(np.mean(np.square(errors))):.4f}"
        record_cost(work, partial(fit_stated, inputs[work][0], model=fsde.FGN()), accuracy)
    stated = {"model": fsde.FBM(noise=True), "model_selection": False}
    for package, options in [("**fsdelib**", stated), ("**fsdelib**, selecting", {})]:
        fits = [partial(fsde.fit_tracks, list(tracks), **options) for tracks in inputs["tracks"]]
        errors = [2 * fit().params["hurst"] - 0.6 for fit in fits]
        record_cost("tracks", fits[0], f"{np.sqrt(np.mean(np.square(errors))):.3f}", package)
    accuracy = format_noise_error(fsde.fgn(LONG, 0.99, seed=0), 0.99)
    record_cost("fgn first", lambda: fsde.fgn(LONG, next(hursts)), accuracy)
    record_cost("fgn repeated", partial(fsde.fgn, LONG, 0.7))
    record_cost("fgn batch", partial(fsde.fgn, 1024, 0.7, paths=1000))
    record_cost("fgn short", partial(fsde.fgn, 1024, 0.7, seed=rng))
    record_cost("fgn short", partial(rng.standard_normal, 2048), package="our normals alone")
    record_cost("fou", lambda: draw_fou(LONG, hurst=next(hursts)), package="**fsdelib**, new H")
    record_cost("fou", partial(draw_fou, LONG), package="**fsdelib**, again")
    lags = 0.1 * np.arange(1, 1001)
    exact = partial(fsde.FOU().autocovariance, lags, THETA)
    record_cost("covariance", exact)
    accuracy = f"{np.abs([integrate_covariance(t) for t in lags] - exact()).max():.0e}"
    record_cost(
        "covariance", lambda: [integrate_covariance(t) for t in lags], accuracy, "quadrature"
    )

    for name in ("peers.py", "track_peers.py"):
        command = ["uv", "run", "-q", Path(__file__).with_name(name), directory / "inputs.npz"]
        rows += json.loads(subprocess.check_output(command))
    rows.sort(key=lambda row: list(WORK).index(row[0]))
    unit = measure_unit()
    print(f"One unit: {1000 * unit:.1f} ms\n")
    rows = [
        [WORK[w], package, f"{t / unit:.3g}", f"{mb:.0f}", error]
        for w, package, t, mb, error in rows
    ]
    print_table(["Work", "By", "Units", "MB", "Error"], rows)


def build_sampling_options(sampling: str, n: int) -> dict[str, object]:
    """Return the arguments of `fit` for an fOU series that is sampled in this way."""
    rng, y = np.random.default_rng(0), draw_fou(n)
    if sampling == "irregular times":
        rows = np.sort(rng.choice(4 * n, n, replace=False))
        return {"y": draw_fou(4 * n)[rows], "times": rows + rng.uniform(0, 0.1, n)}
    if sampling == "hourly dates":
        return {"y": pd.Series(y, pd.date_range("2000", periods=n, freq="h"))}
    if sampling == "one missing":
        y[n // 3] = np.nan
    if sampling == "3% missing":
        y[rng.random(n) < 0.03] = np.nan
    return {"y": y, "dt": 0.1}


def measure_fits(directory: Path) -> None:
    """Time the stated and the default fit, alone and with intervals, in units."""
    unit, rows = measure_unit(), []
    for sampling, sizes in {
        "complete": (10**3, 10**5, 10**6),
        "one missing": (10**3, 10**5),
        "3% missing": (10**3, 10**5),
        "irregular times": (10**3, 10**4),
        "hourly dates": (10**3, 10**5),
    }.items():
        for n in sizes:
            row = [sampling, f"{n:,}"]
            for fit in (fit_stated, fsde.fit):
                run = partial(fit, **build_sampling_options(sampling, n))
                for work in (run, lambda: run().conf_int()):
                    row.append(f"{measure_cost(work, needs_warmup=n == 10**3)[0] / unit:.3g}")
            rows.append(row)
    print(f"One unit: {1000 * unit:.1f} ms\n")
    print_table(["Sampling", "n", "Stated", "+ intervals", "Default", "+ intervals"], rows)


def measure_features(directory: Path) -> None:
    """Time every other feature at three sizes, in milliseconds."""
    rng = np.random.default_rng(0)
    factor = np.linalg.cholesky(compute_blurred_covariance(0, 0.3, 59))

    def prepare_fit(y: np.ndarray, **options: object) -> Callable:
        return partial(fit_stated, y, dt=0.1, **options)

    def prepare_track_fit(
        track_count: int, missing_fraction: float = 0, **options: object
    ) -> Callable:
        tracks = draw_tracks(factor, track_count, rng, 0.5, (1,))
        for track in tracks:
            track[rng.random(len(track)) < missing_fraction] = np.nan
        return lambda: fsde.fit_tracks(tracks, **options).conf_int()

    def prepare_plot(n: int) -> Callable:
        result = prepare_fit(draw_fou(n))()
        return lambda: (result.plot().savefig(directory / "plot.png"), plt.close("all"))

    def prepare_reading(n: int, date_format: str | None = None) -> Callable:
        dates = pd.date_range("2000", periods=n, freq="min", name="date")
        path = directory / "series.csv"
        pd.Series(draw_fou(n), dates, name="y").to_csv(path, date_format=date_format)
        return partial(fsde.read_series, path, dayfirst=True)

    def prepare_distance(function: Callable, dimension: int) -> Callable:
        return lambda n: partial(function, *rng.standard_normal((2, n, dimension)), p=2)

    wide, medium, small = (10**3, 10**5, 10**7), (10**3, 10**4, 10**5), (10**2, 10**3, 10**4)
    primes, large = (1009, 100_003, 9_999_991), (10**4, 10**5, 10**6)
    blurred = {"model": fsde.FBM(noise=True, window=1), "model_selection": False}
    averaged = fsde.FOU(window=1)
    cases = {
        "Stated fit": (lambda n: prepare_fit(draw_fou(n)), wide),
        "Stated fit, prime n": (lambda n: prepare_fit(draw_fou(n)), primes),
        "Default fit and intervals, H = 0.15": (
            lambda n: lambda y=draw_fou(n, hurst=0.15): fsde.fit(y).conf_int(),
            medium,
        ),
        "Tracks, stated, with intervals": (partial(prepare_track_fit, **blurred), medium),
        "Tracks, default, with intervals": (prepare_track_fit, medium),
        "The same, 3% of frames missing": (
            partial(prepare_track_fit, missing_fraction=0.03),
            small,
        ),
        "Oracle fit": (lambda n: prepare_fit(draw_fou(n), method="oracle"), medium),
        "Euler fit": (lambda n: prepare_fit(draw_fou(n), method="euler"), medium),
        "Euler fit, sliced distance": (
            lambda n: prepare_fit(draw_fou(n), method="euler", distance="wasserstein"),
            medium,
        ),
        "Cubic fit": (lambda n: prepare_fit(draw_path(CUBIC, n), model=CUBIC), large),
        "Two-dimensional fit": (lambda n: prepare_fit(draw_path(PLANE, n), model=PLANE), medium),
        "Forecast, 100 steps": (
            lambda n: partial(prepare_fit(draw_fou(n))().forecast, 100),
            medium,
        ),
        "Plot": (prepare_plot, medium),
        "`fgn`, prime n, H = 0.99": (lambda n: partial(fsde.fgn, n, 0.99), primes),
        "fOU path, H = 0.98, ξ dt = 10⁻⁶": (
            lambda n: partial(draw_fou, n, hurst=0.98, xi=1e-5),
            medium,
        ),
        "Averaged fOU path": (lambda n: partial(fsde.simulate, averaged, THETA, n, dt=0.1), large),
        "Cubic path": (lambda n: partial(draw_path, CUBIC, n), medium),
        "`cf_distance`, D = 3": (prepare_distance(fsde.cf_distance, 3), small),
        "`wasserstein`, D = 1": (prepare_distance(fsde.wasserstein, 1), medium),
        "`wasserstein`, D = 3": (prepare_distance(fsde.wasserstein, 3), (30, 300, 3000)),
        "`read_series`, ISO dates": (prepare_reading, large),
        "`read_series`, 31/01/2024 13:05": (
            partial(prepare_reading, date_format="%d/%m/%Y %H:%M"),
            large,
        ),
        "`g_prime`": (
            lambda n: partial(identifiability.g_prime, rng.random(n), rng.uniform(0, 30, n), 1),
            (2500, 25_000, 250_000),
        ),
    }
    print_cost_table(cases)


def measure_limits(directory: Path) -> None:
    """Time the largest inputs that the library accepts."""
    print_cost_table(
        {
            "Stated fit": (lambda n: partial(fit_stated, draw_fou(n)), (5 * 10**7,)),
            "Stated fit, 3% missing": (
                lambda n: partial(fit_stated, **build_sampling_options("3% missing", n)),
                (10**6,),
            ),
            "`fgn`": (lambda n: partial(fsde.fgn, n, 0.6), (2**26,)),
        }
    )


def print_cost_table(cases: dict[str, tuple[Callable, tuple[int, ...]]]) -> None:
    """Measure each case at each of its sizes. The smallest also serves as the warm-up."""
    rows = []
    for name, (prepare, sizes) in cases.items():
        costs = [
            measure_cost(prepare(n), needs_warmup=n < max(sizes) and n == sizes[0]) for n in sizes
        ]
        times = (f"{1000 * seconds:,.{int(seconds < 0.01)}f}" for seconds, _ in costs)
        rows.append(
            [name, " / ".join(f"{n:,}" for n in sizes), " / ".join(times), f"{costs[-1][1]:.0f}"]
        )
        print(*rows[-1], file=sys.stderr)
    print_table(["Work", "n", "Time, ms", "MB at the largest"], rows)


def measure_processes(directory: Path) -> None:
    """Time whole commands, with and without Python's and Numba's caches."""
    np.savetxt(directory / "series.txt", draw_fou(1000))
    command, fit = Path(sys.executable).with_name("fsdelib"), ["fit", directory / "series.txt"]

    def time_command(
        *arguments: object, has_bytecode: bool = True, is_compiled: bool = True
    ) -> float:
        environment = os.environ | {
            "PYTHONPYCACHEPREFIX": str(directory / f"bytecode-{has_bytecode}"),
            "PYTHONDONTWRITEBYTECODE": "" if has_bytecode else "1",
            "NUMBA_CACHE_DIR": str(directory / "numba")
            if is_compiled
            else tempfile.mkdtemp(dir=directory),
        }
        run = partial(subprocess.check_output, [command, *arguments], env=environment)
        return measure_cost(run, needs_warmup=is_compiled)[0]

    def time_study(job_count: int) -> float:
        options = {"dt": 0.1, "replications": 500, "intervals": True, "n_jobs": job_count}
        return measure_cost(partial(fsde.study, fsde.FOU(), THETA, 1000, **options))[0]

    plan = partial(fsde.plan_experiment, fsde.FOU(), THETA, dt=0.1, half_width={"hurst": 0.02})
    times = {
        "`fsdelib --help`": time_command("--help"),
        "`fsdelib fit`, 1000 rows": time_command(*fit),
        "The same, first run: Numba compiles": time_command(*fit, is_compiled=False),
        "The same, with no bytecode cache": time_command(*fit, has_bytecode=False),
        "The same, with neither cache": time_command(*fit, has_bytecode=False, is_compiled=False),
        "`fsdelib fit` with a cubic `--drift`": time_command(*fit, "--drift", "-a*y - b*y^3"),
        "`plan_experiment`, fOU, one step": measure_cost(plan)[0],
        "`study`, 500 fits with intervals, one process": time_study(1),
        "The same, two processes": time_study(2),
    }
    print_table(["Work", "Time, s"], [[name, f"{seconds:.2f}"] for name, seconds in times.items()])


if __name__ == "__main__":
    warnings.simplefilter("ignore", fsde.FitWarning)
    sections = {
        "peers": measure_peers,
        "fits": measure_fits,
        "features": measure_features,
        "limits": measure_limits,
        "processes": measure_processes,
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or sections:
            sections[name](Path(temporary_directory))
