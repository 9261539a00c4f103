"""Simulators of measured series and tracks, which share no code with the library.

Each series is integrated on a grid `SUBSTEP_COUNT` times finer than the observations. Time is
counted in steps, and σ = 1.
"""

import numpy as np
from reference import draw_fgn
from scipy import linalg, signal, special

SUBSTEP_COUNT = 64
ALIAS_COUNT = 200
BURN_IN_RELAXATIONS = 30
GARCH_COEFFICIENTS = (0.1, 0.88)  # of the last square and of the last variance


def draw_fine_paths(
    rate: float, hurst: float, n: int, path_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return fOU paths, or fBm if `rate` is 0, with shape (paths, n, substeps)."""
    burn_in = round(BURN_IN_RELAXATIONS / rate) if rate else 0
    size = (n + burn_in) * SUBSTEP_COUNT
    noise = draw_fgn(size, hurst, path_count, rng) / SUBSTEP_COUNT**hurst
    return integrate_ou(noise, rate / SUBSTEP_COUNT).reshape(path_count, -1, SUBSTEP_COUNT)[
        :, burn_in:
    ]


def integrate_ou(noise: np.ndarray, rate: float) -> np.ndarray:
    """Solve dY = −rate Y dt + dB along the last axis by the trapezoid rule, with unit steps."""
    return signal.lfilter([1], [1 + rate / 2, rate / 2 - 1], noise)


def draw_observations(
    rate: float,
    hurst: float,
    n: int,
    path_count: int,
    rng: np.random.Generator,
    is_averaged: bool = False,
    noise: float = 0.0,
) -> np.ndarray:
    """Return point samples or step means, plus white noise of standard deviation `noise`."""
    fine = draw_fine_paths(rate, hurst, n, path_count, rng)
    values = fine.mean(2) if is_averaged else fine[..., -1]
    return values + noise * rng.standard_normal(values.shape)


def draw_log_realized_volatility(
    rate: float, hurst: float, n: int, path_count: int, rng: np.random.Generator, scale: float
) -> np.ndarray:
    """Return ½ log of each day's sum of squared returns, whose log-volatility is `scale` × fOU."""
    volatility = np.exp(scale * draw_fine_paths(rate, hurst, n, path_count, rng))
    returns = volatility * rng.standard_normal(volatility.shape)
    return np.log(np.mean(returns**2, axis=2)) / 2


def draw_student_innovations(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return t₅ variables of unit variance."""
    return rng.standard_t(5, shape) * np.sqrt(3 / 5)


def draw_garch_innovations(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return GARCH(1, 1) rows of unit variance."""
    alpha, beta = GARCH_COEFFICIENTS
    innovations, variance = rng.standard_normal(shape), np.ones(shape[0])
    for column in innovations.T:
        column *= np.sqrt(variance)
        variance = 1 - alpha - beta + alpha * column**2 + beta * variance
    return innovations


def filter_innovations(innovations: np.ndarray, rate: float, n: int) -> np.ndarray:
    """Return the last `n` values of the ordinary OU recursion on these innovations."""
    deviation = np.sqrt(-np.expm1(-2 * rate) / (2 * rate))
    return signal.lfilter([deviation], [1, -np.exp(-rate)], innovations)[:, -n:]


def compute_blurred_covariance(rate: float, hurst: float, n: int) -> np.ndarray:
    """Return the covariance matrix of `n` successive increments of step means.

    The spectral density of the process, times the window's gain, is aliased and inverted.
    """
    size, aliases = 2**14, np.arange(-ALIAS_COUNT, ALIAS_COUNT + 1)[:, None]
    if rate == 0:  # the fourth difference of a power
        power = np.abs(np.arange(-2.0, n + 2)) ** (2 * hurst + 2)
        return linalg.toeplitz(np.diff(power, 4) / (2 * (2 * hurst + 1) * (2 * hurst + 2)))
    angles = np.pi * (np.arange(size) + 0.5) / size
    frequencies = np.abs(angles + 2 * np.pi * aliases)
    density = np.sum(frequencies ** (-1 - 2 * hurst) / (rate**2 + frequencies**2), axis=0)
    density *= special.gamma(2 * hurst + 1) * np.sin(np.pi * hurst) * (2 * np.sin(angles / 2)) ** 4
    return linalg.toeplitz(np.cos(np.outer(np.arange(n), angles)) @ density / size)


def draw_tracks(
    factor: np.ndarray, track_count: int, rng: np.random.Generator, noise: float, scales: tuple
) -> list[np.ndarray]:
    """Return planar tracks of 5 frames or more, whose increments have this Cholesky `factor`.

    Each has its own position, a σ drawn from `scales`, and localisation error.
    """
    tracks = []
    for length in rng.integers(5, len(factor) + 2, track_count):
        increments = factor[: length - 1] @ rng.standard_normal((len(factor), 2))
        track = rng.choice(scales) * np.cumulative_sum(increments, axis=0, include_initial=True)
        tracks.append(track + rng.normal(0, noise, track.shape) + rng.uniform(0, 100, 2))
    return tracks
