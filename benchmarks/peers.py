# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#     "fbm==0.3.0", "mfbm==0.1.5", "stochastic==0.6.0",
#     "stochastic-rs==2.6.0", "whittlehurst==1.4",
# ]
# ///
"""Measure the peers on the inputs that `speed.py` saved. One pins NumPy 1, so they run apart."""

import json
import sys
import warnings

import fbm
import mfbm
import numpy as np
import stochastic_rs
import whittlehurst
from stochastic.processes.noise import FractionalGaussianNoise
from timing import format_noise_error, measure_cost

warnings.simplefilter("ignore")
inputs, rows, LONG = np.load(sys.argv[1]), [], 2**20
SAMPLERS = {  # each takes H and n, and returns a function that draws unit fGn
    "stochastic-rs": lambda h, n: stochastic_rs.PyFgn(h, n, t=float(n), seed=1).sample,
    "stochastic": lambda h, n: lambda g=FractionalGaussianNoise(h, t=n): g.sample(n),
    "whittlehurst": lambda h, n: lambda: np.diff(whittlehurst.fbm(h, n, n)),
    "mfbm": lambda h, n: lambda g=mfbm.MFBM(np.array([h])): np.diff(g.sample(n)[0]),
}
hursts = iter(np.random.default_rng(0).uniform(0.6, 0.8, 10**4).tolist())


def record_cost(work: str, package: str, function: object, accuracy: str = "") -> None:
    rows.append([work, package, *measure_cost(function), accuracy])


for package, build_sampler in SAMPLERS.items():
    record_cost(
        "fgn first",
        package,
        lambda: build_sampler(next(hursts), LONG)(),
        format_noise_error(build_sampler(0.99, LONG)(), 0.99),
    )
    record_cost("fgn repeated", package, build_sampler(0.7, LONG))
    short = build_sampler(0.7, 1024)
    record_cost("fgn short", package, short)
    if package == "stochastic-rs":
        record_cost("fgn batch", package, lambda: short.__self__.sample_par(1000))
    else:
        record_cost("fgn batch", package, lambda: [short() for _ in range(1000)])
record_cost("fgn short", "fbm", fbm.FBM(1024, 0.7, 1024).fgn)

for method, size in [("tdml", "short"), ("whittle", "short"), ("whittle", "long")]:
    series, fit = inputs[f"FGN {size}"], getattr(whittlehurst, method)
    error = np.sqrt(np.mean([(fit(x) - 0.7) ** 2 for x in series]))
    record_cost(f"FGN {size}", f"whittlehurst `{method}`", lambda: fit(series[0]), f"{error:.4f}")

for size in ("short", "medium"):
    series = inputs[f"FOU {size}"]
    fits = [stochastic_rs.FouEstimate.v2(y, 0.1) for y in series]
    errors = np.median(np.abs([[f.theta - 2, f.sigma - 0.5, f.hurst - 0.7] for f in fits]), 0)
    accuracy = " / ".join(f"{error:.3f}" for error in errors)
    record_cost(
        f"FOU {size}",
        "stochastic-rs moments",
        lambda: stochastic_rs.FouEstimate.v2(series[0], 0.1),
        accuracy,
    )


json.dump(rows, sys.stdout)
