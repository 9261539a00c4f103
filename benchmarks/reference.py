"""Plain baselines, which share none of the library's solvers or samplers."""

from collections.abc import Callable

import numpy as np
from numba import njit
from scipy import linalg, optimize

import fsdelib as fsde


def whiten_by_cholesky(row: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, float]:
    """Whiten columns by a dense factor; return them, and half the log-determinant."""
    root = linalg.cholesky(linalg.toeplitz(row), lower=True, check_finite=False)
    white = linalg.solve_triangular(root, series, lower=True, check_finite=False)
    return white, np.log(root.diagonal()).sum()


@njit(fastmath=True)
def whiten_by_levinson(row: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, float]:
    """Do the same by the Durbin–Levinson recursion, which is quick enough for 800 fits."""
    white, coefficients, variance, total = np.empty_like(series), np.zeros(0), row[0], 0.0
    for k in range(row.size):
        if k:  # the coefficients apply to the oldest observation first
            reflection = (row[k] - coefficients @ row[1:k]) / variance
            coefficients = np.append(reflection, coefficients - reflection * coefficients[::-1])
            variance *= 1 - reflection**2
        white[k] = (series[k] - coefficients @ series[:k]) / np.sqrt(variance)
        total += np.log(variance) / 2
    return white, total


def maximize_dense_likelihood(
    y: np.ndarray, dt: float, whiten: Callable = whiten_by_cholesky, starts: tuple = ((1.0, 0.5),)
) -> np.ndarray:
    """Return the exact maximum-likelihood (ξ, σ, H) by L-BFGS-B, from the best of `starts`."""
    lags, series = dt * np.arange(y.size), np.column_stack([y, np.ones(y.size)])

    def compute_profile(x: np.ndarray) -> tuple[float, float]:
        row = fsde.FOU().autocovariance(lags, {"xi": np.exp(x[0]), "sigma": 1, "hurst": x[1]})
        white, half_logdet = whiten(row, series)
        data, ones = white.T
        variance = (data @ data - (data @ ones) ** 2 / (ones @ ones)) / y.size
        return half_logdet / y.size + np.log(variance) / 2, variance

    bounds = [(np.log(1e-3 / dt), np.log(20 / dt)), (0.01, 0.99)]
    fits = [
        optimize.minimize(
            lambda x: compute_profile(x)[0], [np.log(xi), hurst], bounds=bounds, tol=1e-9
        )
        for xi, hurst in starts
    ]
    x = min(fits, key=lambda fit: fit.fun).x
    return np.array([np.exp(x[0]), np.sqrt(compute_profile(x)[1]), x[1]])


def draw_fgn(n: int, hurst: float, paths: int, rng: np.random.Generator) -> np.ndarray:
    """Return unit fGn by the complex FFT of the circulant embedding."""
    lags = np.arange(n + 2.0) ** (2 * hurst)
    row = np.append(1, np.diff(lags, 2) / 2)
    root = np.sqrt(np.fft.fft(np.append(row, row[-2:0:-1])).real / (2 * n))
    out = np.empty((paths, n))
    for path in out:
        path[:] = np.fft.fft(root * rng.standard_normal(4 * n).view(complex))[:n].real
    return out


def integrate_paths(
    drift: Callable, sigma: np.ndarray, hurst: float, n: int, dt: float, paths: int, seed: int
) -> np.ndarray:
    """Return paths of shape (paths, n, d), by midpoint steps 64 times finer than `dt`.

    `drift` maps an array of shape (d, paths) to another. A tenth more is run first and dropped.
    """
    fine, burn_in, d = 64, n // 10, len(sigma)
    step, steps = dt / fine, (n + burn_in) * fine
    noise = draw_fgn(steps, hurst, d * paths, np.random.default_rng(seed))
    increments = np.einsum(
        "ij,jpk->kip", sigma * step**hurst, noise.reshape(d, paths, steps), order="C"
    )
    y, out = np.zeros((d, paths)), []
    for k, increment in enumerate(increments):
        y = y + step * drift(y + (step * drift(y) + increment) / 2) + increment
        if k % fine == 0:
            out.append(y)
    return np.array(out[burn_in:]).transpose(2, 0, 1)
