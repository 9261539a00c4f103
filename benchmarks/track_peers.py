# /// script
# requires-python = ">=3.14"
# dependencies = ["bayesmsd==0.2.2", "trackpy==0.7"]
# ///
"""Measure the particle-tracking peers on the inputs that `speed.py` saved."""

import json
import sys
from functools import partial

import bayesmsd
import numpy as np
import pandas as pd
import trackpy
from timing import measure_cost


def fit_bayesmsd(tracks: np.ndarray) -> float:
    """Return α from the exact likelihood with localisation error."""
    fit = bayesmsd.lib.NPXFit(list(tracks), ss_order=1, n=0)
    return fit.run(verbosity=0)["params"]["α (dim 0)"]


def fit_trackpy(tracks: np.ndarray) -> float:
    """Return α from a power law through the ensemble's mean squared displacement."""
    index = pd.MultiIndex.from_product(map(range, tracks.shape[:2]), names=["particle", "frame"])
    table = pd.DataFrame(tracks.reshape(-1, 2), index, ["x", "y"]).reset_index()
    msd = trackpy.emsd(table, mpp=1, fps=1, max_lagtime=25)
    return np.polyfit(np.log(msd.index), np.log(msd), 1)[0]


samples, rows = np.load(sys.argv[1])["tracks"], []
for package, fit in [("bayesmsd", fit_bayesmsd), ("trackpy `emsd`", fit_trackpy)]:
    error = np.sqrt(np.mean([(fit(tracks) - 0.6) ** 2 for tracks in samples]))
    rows.append(["tracks", package, *measure_cost(partial(fit, samples[0])), f"{error:.3f}"])
json.dump(rows, sys.stdout)
