"""The accuracy of `fit_tracks` on 300 blurred, noisy planar tracks of 5 to 60 frames."""

import warnings

import measured_data as measured
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from timing import print_table

import fsdelib as fsde

TRACK_COUNT = 300
MAX_LENGTH = 60
NOISE = 0.5
FOU_RATE = 0.05
UNEQUAL_SIGMAS = (1, 2)


def fit_replication(truth: dict, factor: np.ndarray, seed: list[int]) -> dict[str, pd.Series]:
    """Return the errors under the right model, and whether each kind of interval covers."""
    warnings.simplefilter("ignore", fsde.FitWarning)
    rng, process = np.random.default_rng(seed), fsde.FOU if "xi" in truth else fsde.FBM
    tracks = measured.draw_tracks(factor, TRACK_COUNT, rng, NOISE, (1,))
    unequal = measured.draw_tracks(factor, TRACK_COUNT, rng, NOISE, UNEQUAL_SIGMAS)
    expected = pd.Series(truth)
    # With unequal σ the pooled one is the root of the mean square.
    pooled = pd.Series(truth | {"sigma": np.sqrt(np.mean(np.square(UNEQUAL_SIGMAS)))})
    stated = fsde.fit_tracks(tracks, model=process(noise=True, window=1), model_selection=False)
    outcomes = {"error": stated.params[expected.index] - expected}
    for name, result, values in [
        ("stated", stated, expected),
        ("selected", fsde.fit_tracks(tracks, model=process()), expected),
        ("unequal", fsde.fit_tracks(unequal, model=process()), pooled),
    ]:
        ends = result.conf_int().loc[values.index]
        outcomes[name] = values.between(ends["lower"], ends["upper"])
    return outcomes


def measure_tracks(replication_count: int = 100) -> None:
    """Print the bias and the coverage for each process and H."""
    rows, coverages = [], []
    for rate in (0, FOU_RATE):
        for hurst in (0.2, 0.5, 0.8):
            truth = ({"xi": rate} if rate else {}) | {"sigma": 1, "hurst": hurst}
            covariance = measured.compute_blurred_covariance(rate, hurst, MAX_LENGTH - 1)
            factor = np.linalg.cholesky(covariance)
            outcomes = Parallel(-1)(
                delayed(fit_replication)(truth, factor, [len(rows), index])
                for index in range(replication_count)
            )
            tables = {key: pd.DataFrame([o[key] for o in outcomes]) for key in outcomes[0]}
            errors = tables.pop("error").drop(columns="sigma")
            coverage = [100 * table.to_numpy().mean() for table in tables.values()]
            coverages.append([rate, *coverage])
            relative_bias = " / ".join(f"{x:+.2f}" for x in errors.mean() / errors.std())
            bias = f"{errors['hurst'].mean():+.3f}"
            rows.append(["fOU" if rate else "fBm", hurst, bias, relative_bias])
            rows[-1] += [f"{value:.0f}" for value in coverage]
    for rate, pooled in pd.DataFrame(coverages).groupby(0).mean().iterrows():
        rows.append(["fOU" if rate else "fBm", "pooled", "", "", *(f"{x:.1f}" for x in pooled)])
    header = ["Process", "H", "Bias in H", "Bias / s.d. of (ξ /) H"]
    print_table([*header, "Right model, %", "Process only, %", "Unequal σ, %"], rows)
