"""The fractional Ornstein–Uhlenbeck process."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.covariance import compute_decorrelation, correlation, stationary_variance
from fsdelib.models.drift import Drift
from fsdelib.models.gaussian import DERIVATIVE_TOLERANCE, GaussianModel
from fsdelib.models.grid_simulation import simulate_on_grid
from fsdelib.models.mean_model import MeanModel
from fsdelib.models.observation_model import compute_window_covariance
from fsdelib.models.parameters import HURST, SIGMA, Parameter
from fsdelib.noise import compute_embedding_size, eigenvalues, sample_embedding
from fsdelib.numerics.exponential_kernel import ExponentialKernel, build_fou_kernel
from fsdelib.numerics.innovations_solver import Increments
from fsdelib.typedefs import Bounds, FloatArray, IntArray, Params
from fsdelib.validation import validate_number

MIN_RATE_TIMES_DURATION = 0.01  # below it no data can tell the process from fBm
MAX_RATE_TIMES_STEP = 20.0  # above it the path relaxes completely between observations

_build_drift = cache(Drift)


@dataclass(frozen=True, repr=False)
class FOU(GaussianModel):
    """The fractional Ornstein–Uhlenbeck process (2.15), dY = −xi (Y − mean) dt + sigma dB^H.

    Its parameters are `xi`, `sigma`, `hurst` and `mean`.

    Parameters
    ----------
    noise : bool, optional
        Whether each observation has an independent Gaussian error, whose standard deviation is
        the parameter `noise`. By default `fit` decides from the data.
    window : float, optional
        Each observation is the mean of Y over this fraction of a step, from 0 (point samples) to
        1. By default `fit` chooses 0 or 1 from the data.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.FOU(noise=True, window=1).names
    ('xi', 'sigma', 'hurst', 'mean', 'noise')
    """

    process_parameters = (Parameter("xi", "drift", lower=0), SIGMA, HURST)

    mean_model: MeanModel = field(default=MeanModel(has_constant=True), kw_only=True)

    def autocovariance(
        self, t: ArrayLike, params: Mapping[str, float], *, dt: float | None = None
    ) -> FloatArray:
        """Return the stationary covariance of the observations: (5.2) for point samples.

        Parameters
        ----------
        t : array_like
            Time lags. Observation noise adds its variance at lag 0.
        params : dict or Series
            A value for each parameter, such as `Result.params`.
        dt : float, optional
            The step of which `window` is a fraction. By default it is that of the fit from which
            the model or `params` came, and otherwise 1.

        Returns
        -------
        ndarray
            The covariance at each lag, to about 1e-12 of the variance.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> fsde.FOU().autocovariance([0, 1], {"xi": 2, "sigma": 2, "hurst": 0.5}).round(4)
        array([1.    , 0.1353])
        """
        model, values = self.resolve_params(params)
        lags = np.abs(np.asarray(t, dtype=float))
        xi, sigma, hurst = values["xi"], values["sigma"], values["hurst"]
        if model.window:
            step = model.dt or 1.0 if dt is None else validate_number("dt", dt, 0)
            lag_range = 1.0, lags.max(initial=0) / step + 1
            lag_range = model.observation_model.extend_lag_range(lag_range, DERIVATIVE_TOLERANCE)
            shapes, scales = self.compute_shapes([values], step)
            kernel = build_fou_kernel(shapes.rates, shapes.hursts, lag_range, DERIVATIVE_TOLERANCE)
            covariance = scales[0] ** 2 * compute_window_covariance(
                kernel, model.window, lags / step
            )
        else:
            covariance = stationary_variance(xi, sigma, hurst) * correlation(xi * lags, hurst)
        return covariance + values.get("noise", 0) ** 2 * (lags == 0)

    @property
    @override
    def drift(self) -> Drift:
        return _build_drift("-xi*(y - mean)" if "mean" in self.names else "-xi*y")

    @property
    @override
    def has_level(self) -> bool:
        return self.mean_model.has_constant

    @override
    def restrict_bounds(self, bounds: Bounds, dt: float, step_count: float) -> Bounds:
        lower, upper = bounds["xi"]
        if lower == 0:
            lower = min(MIN_RATE_TIMES_DURATION / step_count / dt, upper / 100)
        if upper == math.inf:
            upper = max(MAX_RATE_TIMES_STEP / dt, 10 * lower)
        return bounds | {"xi": (lower, upper)}

    @override
    def build_increments(self, steps: FloatArray, columns: FloatArray) -> Increments:
        if not self.has_level:
            return super().build_increments(steps, columns)
        starts = np.append(-np.inf, steps[:-1])
        return Increments(starts, steps, np.diff(columns, axis=0, prepend=0))

    @override
    def compute_stationary_covariances(
        self, kernel: ExponentialKernel, lags: IntArray
    ) -> FloatArray:
        return kernel.weights.sum(1, keepdims=True) - kernel.compute_variogram(lags.astype(float))

    @override
    def sample_process(
        self,
        params: Params,
        n: int,
        dt: float,
        path_count: int,
        y0: FloatArray | None,
        gamma: float | None,
        rng: np.random.Generator,
    ) -> FloatArray:
        if gamma is not None:
            if self.window:
                raise ValueError("The Euler scheme gives point samples: drop gamma or the window.")
            return simulate_on_grid(self, params, n, dt, path_count, y0, gamma, rng)[..., 0]
        rate, hurst = params["xi"] * dt, params["hurst"]
        size = compute_embedding_size(n)
        amplitudes = None if self.window else _compute_amplitudes(rate, hurst, size)
        if amplitudes is None:
            paths = FOU(window=self.window).sample_by_recursion(params, n, dt, path_count, rng)
        else:
            paths = sample_embedding(amplitudes, n, path_count, rng)
        paths *= params["sigma"] * dt**hurst
        paths += params.get("mean", 0)
        if y0 is not None:  # two solutions on one noise differ by a decaying exponential
            paths += (y0 - paths[:, :1]) * np.exp(-rate * np.arange(n))
            paths[:, :1] = y0
        return paths


@lru_cache(maxsize=2)
def _compute_amplitudes(rate: float, hurst: float, size: int) -> FloatArray | None:
    """Return the amplitudes of the circulant embedding, or None if it is indefinite."""
    # 1 − ρ keeps the digits that ρ itself would lose.
    spectrum = eigenvalues(compute_decorrelation(rate * np.arange(size + 1.0), hurst))
    spectrum[0] -= 2 * size
    spectrum *= -stationary_variance(rate, 1, hurst) / (4 * size)
    return np.sqrt(spectrum, out=spectrum) if spectrum.min() >= 0 else None
