"""Simulation of any drift by numerical integration on a fine grid."""

import math
from typing import NamedTuple

import numpy as np

from fsdelib.models.base import Model
from fsdelib.noise import fgn
from fsdelib.numerics.integrators import Scheme, integrate_paths
from fsdelib.parallel import show_progress
from fsdelib.typedefs import FloatArray, IntArray, Params

SIMULATION_RESOLUTION = 0.025  # rate × step at which Heun's scheme has a bias of about 0.1%
COARSE_RESOLUTION = 0.05  # rate × step of pilot paths, forecasts and the bias correction
SUBSTEP_RANGE = (8, 64)  # of the last two; fewer than 8 steps do not resolve rough noise
MAX_REFINEMENTS = 4
MAX_PATH_VALUES = 2**26  # noise values of one path, which one FFT must hold in memory
BATCH_VALUES = 2**22  # noise values that are drawn at once, if the paths are short enough

INITIAL_STATES = (0.0, 1.0, 0.5, -1.0, 10.0)  # a pilot starts at the first in the drift's domain
PILOT_STEP_RANGE = (2**8, 2**17)  # the longest pilot covers about 6,000 time constants
MAX_PILOT_ATTEMPTS = 80
BURN_IN_TOLERANCE = 1e-5  # the fraction of an initial difference that a burn-in leaves
DIVERGENCE_THRESHOLD = 1e100
DIVERGENCE_MESSAGE = (
    "The path explodes, or leaves the region where the drift is defined. "
    "Check the signs of the drift's parameters."
)


class BurnIn(NamedTuple):
    """What a simulation needs to start in the stationary law."""

    state: FloatArray  # a typical state
    rate: float  # the drift's rate per unit of time
    duration: float  # the time after which the initial state has no influence


def simulate_on_grid(
    model: Model,
    params: Params,
    n: int,
    dt: float,
    path_count: int,
    y0: FloatArray | None,
    gamma: float | None,
    rng: np.random.Generator,
) -> FloatArray:
    """Return paths of shape (path_count, n, d), by Heun's scheme or by Euler's of step `gamma`."""
    xi, sigma = model.get_coefficients(params)
    d = model.dimension
    if y0 is None:
        burn_in = estimate_burn_in(model, params, dt)
    elif not np.isfinite(model.drift.evaluate(y0 * np.ones((1, d)), xi)[0]).all():
        raise ValueError(f"The drift of {model} is not finite at y0 = {y0.tolist()}.")
    else:
        burn_in = BurnIn(y0, model.compute_rate(params, y0 * np.ones(d)), duration=0.0)

    def integrate_batches(step: float, scheme: Scheme) -> FloatArray:
        _validate_path_size(d * (n * dt + burn_in.duration) / step)
        output_steps = (np.arange(n) * (dt / step) + 1e-6).astype(int)  # 1e-6 absorbs rounding
        output_steps += math.ceil(burn_in.duration / step)
        step_count = max(1, int(output_steps[-1]))
        paths = np.empty((path_count, n, d))
        batch_count = min(path_count, math.ceil(path_count * d * step_count / BATCH_VALUES))
        for batch in show_progress(np.array_split(paths, batch_count), "simulation"):
            noise = fgn(step_count, params["hurst"], dt=step, paths=len(batch) * d, seed=rng)
            noise = noise.reshape(-1, d, step_count)
            batch[:] = integrate_paths(
                model.drift, xi, sigma, burn_in.state, noise, step, output_steps, scheme
            )
        return paths

    if gamma is not None:
        paths = integrate_batches(gamma, "euler")
        _validate_euler_stability(model, xi, paths, gamma)
        return paths
    substep_count = max(1, math.ceil(min(burn_in.rate * dt / SIMULATION_RESOLUTION, 1e18)))
    for _ in range(MAX_REFINEMENTS):  # a path may reach states where the drift has a higher rate
        paths = integrate_batches(dt / substep_count, "heun")
        if np.isfinite(paths).all():
            required_count = model.compute_rate(params, paths) * dt / SIMULATION_RESOLUTION
            if required_count < 2 * substep_count:
                return paths
        del paths  # frees the memory before the next attempt
        substep_count *= 4
    raise ValueError(DIVERGENCE_MESSAGE)


def estimate_burn_in(model: Model, params: Params, dt: float) -> BurnIn:
    """Run two pilot paths on the same noise, adapting the step and length, until they coalesce."""
    xi, sigma = model.get_coefficients(params)
    candidates = np.outer(INITIAL_STATES, np.ones(model.dimension))
    is_defined = np.isfinite(model.drift.evaluate(candidates, xi)[0]).all(axis=1)
    starts = np.tile(candidates[np.argmax(is_defined)], (2, 1))
    step = dt
    step_count, max_step_count = PILOT_STEP_RANGE
    for attempt in range(MAX_PILOT_ATTEMPTS):
        noise = fgn(step_count, params["hurst"], dt=step, paths=model.dimension, seed=attempt)
        output_steps = np.arange(step_count + 1)
        pair = integrate_paths(
            model.drift, xi, sigma, starts, np.array([noise, noise]), step, output_steps, "heun"
        )
        if not (np.abs(pair) < DIVERGENCE_THRESHOLD).all():
            step /= 4
            continue
        path = pair[0]
        rate = model.compute_rate(params, path)
        if rate * step > 2 * COARSE_RESOLUTION:
            step = max(step / 16, COARSE_RESOLUTION / rate)
            continue
        if _have_coalesced(pair):
            return BurnIn(path[-1], rate, step * step_count)
        if rate * step < COARSE_RESOLUTION / 4:
            step *= 4
        elif step_count < max_step_count:
            step_count *= 2
        elif np.abs(path[-1] - path[0]).max() < 8 * path[: step_count // 16].std(axis=0).max():
            # The path is bounded, but chaos or a high potential barrier prevents coalescence.
            return BurnIn(path[-1], rate, step * step_count)
        farthest_index = np.argmax(np.abs(path - path[-1]).min(axis=1))
        starts = path[[-1, farthest_index]]
    raise ValueError(
        "The path explodes or is not mean-reverting, so there is no stationary law to start from. "
        "Check the signs of the drift's parameters, or give y0."
    )


def choose_substep_count(dimensionless_rate: float) -> int:
    """Return a power of two of fine steps per step that resolves the drift and the noise."""
    required_count = np.clip(dimensionless_rate / COARSE_RESOLUTION, *SUBSTEP_RANGE)
    return 1 << math.ceil(math.log2(required_count))


def refine_grid(steps: FloatArray, substep_count: int) -> tuple[FloatArray, IntArray]:
    """Return a fine grid through the times `steps`, and the index of each of them in it."""
    counts = np.ceil(np.diff(steps) * substep_count - 1e-9).clip(min=2).astype(int)
    indices = np.append(0, np.cumsum(counts))
    return np.interp(np.arange(indices[-1] + 1), indices, steps), indices


def _have_coalesced(pair: FloatArray) -> bool:
    """Return whether two paths started apart and ended within `BURN_IN_TOLERANCE`."""
    distance = np.abs(pair[0] - pair[1])
    scale = np.minimum(distance[0], pair[0, pair.shape[1] // 2 :].std(axis=0))
    return bool(distance[0].all() and (distance[-1] <= BURN_IN_TOLERANCE * scale).all())


def _validate_path_size(value_count: float) -> None:
    """Refuse a path whose noise would not fit in memory."""
    if value_count > MAX_PATH_VALUES:
        raise ValueError(
            f"One path needs {value_count:.3g} noise values on the integration grid; the limit is "
            f"{MAX_PATH_VALUES:,}. Reduce n or dt, or give y0 if the drift is slow."
        )


def _validate_euler_stability(
    model: Model, xi: FloatArray, paths: FloatArray, gamma: float
) -> None:
    """Refuse Euler paths that diverge, or that amplify a decaying mode at most states."""
    if np.isfinite(paths).all():
        eigenvalues = model.drift.compute_eigenvalues(paths, xi)
        is_amplified = (eigenvalues.real < 0) & (np.abs(1 + gamma * eigenvalues) >= 1)
        if is_amplified.any(axis=-1).mean() <= 0.5:
            return
    raise ValueError(
        f"The Euler scheme explodes: the step gamma = {gamma:g} is too large for this "
        "drift, or the drift itself explodes. Try a smaller gamma."
    )
