"""Fractional Brownian motion and fractional Gaussian noise."""

from dataclasses import dataclass, field
from typing import override

import numpy as np

from fsdelib.models.drift import Drift
from fsdelib.models.gaussian import GaussianModel
from fsdelib.models.mean_model import MeanModel
from fsdelib.models.parameters import HURST, SIGMA
from fsdelib.noise import fbm, fgn
from fsdelib.numerics.exponential_kernel import ExponentialKernel
from fsdelib.numerics.innovations_solver import Increments
from fsdelib.typedefs import FloatArray, IntArray, Params


class _DriftlessModel(GaussianModel):
    """A model whose stationary series is the driving noise, so that the Euler scheme is exact."""

    process_parameters = (SIGMA, HURST)

    @property
    @override
    def drift(self) -> Drift:
        raise ValueError(f"{self} has no drift. Use FOU() or an SDE.")

    @override
    def integrate_euler(
        self,
        params: Params,
        y0: FloatArray,
        gamma: float,
        output_steps: IntArray,
        noise: FloatArray,
        noise_derivative: FloatArray | None = None,
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        increments = np.add.reduceat(noise[0], output_steps)[:, None]
        tangents = {"sigma": increments, "mean": np.ones_like(increments)}
        if noise_derivative is not None:
            derivative = np.add.reduceat(noise_derivative[0], output_steps)[:, None]
            tangents["hurst"] = params["sigma"] * derivative
        return params.get("mean", 0) + params["sigma"] * increments, tangents


@dataclass(frozen=True, repr=False)
class FBM(_DriftlessModel):
    """Fractional Brownian motion, Y = Y(0) + sigma B^H. Only its increments are modelled.

    Its parameters are `sigma` and `hurst`.

    Parameters
    ----------
    noise : bool, optional
        Whether each observation has an independent Gaussian error, such as a localisation error,
        whose standard deviation is the parameter `noise`. By default `fit` decides from the data.
    window : float, optional
        Each observation is the mean of Y over this fraction of a step, such as a camera's
        exposure, from 0 to 1. By default `fit` chooses 0 or 1 from the data.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.FBM(noise=True, window=0.5).names
    ('sigma', 'hurst', 'noise')
    """

    @override
    def get_stationary_series(self, values: FloatArray) -> FloatArray:
        return np.diff(values, axis=0)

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
        if self.window:
            paths = dt ** params["hurst"] * self.sample_by_recursion(params, n, dt, path_count, rng)
        else:
            paths = fbm(n, params["hurst"], dt=dt, paths=path_count, seed=rng)
        paths *= params["sigma"]
        return paths if y0 is None else paths + y0


@dataclass(frozen=True, repr=False)
class FGN(_DriftlessModel):
    """Fractional Gaussian noise: `mean` + `sigma` × the increment of B^H over each step.

    Its parameters are `sigma`, `hurst` and `mean`. It takes no window and no observation noise.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> series = fsde.fgn(1000, 0.8, seed=0)
    >>> print(f"{fsde.fit(series, model=fsde.FGN()).params['hurst']:.1f}")
    0.8
    """

    noise: bool | None = field(default=False, init=False)
    window: float | None = field(default=0.0, init=False)
    mean_model: MeanModel = field(default=MeanModel(has_constant=True), kw_only=True)

    def __repr__(self) -> str:
        return "FGN()"

    @property
    @override
    def description(self) -> str:
        return ", ".join(["increments", *self.mean_model.descriptions])

    @override
    def build_path(self, series: FloatArray) -> FloatArray:
        return np.cumulative_sum(series, axis=1, include_initial=True)

    @override
    def build_increments(self, steps: FloatArray, columns: FloatArray) -> Increments:
        if np.any(steps != np.rint(steps)):
            raise ValueError(
                "FGN() needs times on a grid. To count one step a row, pass the values alone "
                "(--time none at a shell). For a path at any times, use FBM()."
            )
        return Increments(steps - 1, steps, columns)

    @override
    def compute_variogram(self, kernel: ExponentialKernel, lags: FloatArray) -> FloatArray:
        covariances = kernel.compute_increment_covariance(np.append(0, lags))
        return covariances[:, :1] - covariances[:, 1:]

    @override
    def build_future_increments(self, steps: FloatArray, columns: FloatArray) -> Increments:
        return self.build_increments(steps[1:], columns[1:])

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
        if y0 is not None:
            raise ValueError("FGN() is a noise, not a path, so it takes no y0.")
        paths = fgn(n, params["hurst"], dt=dt, paths=path_count, seed=rng)
        paths *= params["sigma"]
        paths += params.get("mean", 0)
        return paths
