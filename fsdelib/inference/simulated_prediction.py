"""Forecasts for a general drift, by simulation conditional on the observed past."""

import numpy as np

from fsdelib.likelihoods.quasi import QuasiLikelihood
from fsdelib.models.grid_simulation import DIVERGENCE_MESSAGE, choose_substep_count, refine_grid
from fsdelib.numerics.innovations_solver import InnovationsFilter, compute_lag_range
from fsdelib.numerics.integrators import integrate_paths
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

PATH_COUNT = 2000  # in antithetic pairs
MAX_NOISE_VALUES = 2**26  # 512 MB, of which three copies exist at once


def simulate_continuations(problem: Problem, params: Params, step_count: int) -> FloatArray:
    """Return draws of the next `step_count` observations, with shape (paths, step_count, d).

    The residuals give the past noise; its future is drawn from the conditional law.
    """
    model = problem.model
    data = problem.data
    substep_count = choose_substep_count(problem.compute_dimensionless_rate(params))
    max_step_count = MAX_NOISE_VALUES // (substep_count * PATH_COUNT * model.dimension)
    if step_count > max_step_count:
        raise ValueError(
            f"The limit for a forecast of this SDE is {max_step_count:,} steps, not {step_count:,}."
        )
    grid, output_steps = refine_grid(data.steps[-1] + np.arange(step_count + 1), substep_count)
    min_lag, max_lag = compute_lag_range(data.steps, step_count)
    lag_range = (min(min_lag, grid[1] - grid[0]), max_lag)
    noise_filter = InnovationsFilter.for_fbm(params["hurst"], lag_range)
    QuasiLikelihood(problem).compute_innovations(data.values[None], params, noise_filter)

    rng = np.random.default_rng(problem.seed)
    normals = rng.standard_normal((len(grid) - 1, PATH_COUNT // 2 * model.dimension))
    noise = noise_filter.apply_cholesky_factor(grid[:-1], grid[1:], np.hstack([normals, -normals]))
    noise *= data.dt ** params["hurst"]
    noise = noise.T.reshape(PATH_COUNT, model.dimension, -1)
    xi, sigma = model.get_coefficients(params)
    step_sizes = np.diff(grid) * data.dt
    paths = integrate_paths(
        model.drift, xi, sigma, data.values[-1], noise, step_sizes, output_steps, "heun"
    )
    if not np.isfinite(paths).all():
        raise ValueError(f"{DIVERGENCE_MESSAGE} A shorter forecast may still exist.")
    return paths[:, 1:]
