"""What the Gaussian models share: a process, an observation model and a mean model."""

import re
import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, override

import numpy as np

from fsdelib.models.base import Model
from fsdelib.models.mean_model import TREND_NAMES, MeanModel
from fsdelib.models.observation_model import ObservationModel
from fsdelib.models.parameters import Parameter
from fsdelib.numerics.exponential_kernel import (
    EXACT_TOLERANCE,
    ExponentialKernel,
    LagRange,
    build_fou_kernel,
)
from fsdelib.numerics.innovations_solver import Increments, InnovationsFilter
from fsdelib.typedefs import FloatArray, IntArray, Params
from fsdelib.validation import validate_choice

DERIVATIVE_TOLERANCE = 1e-13  # of a kernel that is differenced in its parameters
HARMONIC_NAME = re.compile(r"(cos|sin)[1-6]")


class Shapes(NamedTuple):
    """A batch of dimensionless parameters, which fix the covariance up to its scale σ dt^H."""

    rates: FloatArray  # ξ dt
    hursts: FloatArray
    noise_ratios: FloatArray  # the variance of the noise over σ² dt^2H


@dataclass(frozen=True, repr=False)
class GaussianModel(Model):
    """A model whose covariance is that of the fOU process or of its limit at ξ = 0, fBm.

    A subclass names its `process_parameters` and draws the process. By default the likelihood is
    that of the increments of the observations. `fit` sets `mean_model` and `dt` in the model that
    it returns.
    """

    process_parameters: ClassVar[tuple[Parameter, ...]]

    noise: bool | None = None
    window: float | None = None
    mean_model: MeanModel = field(default=MeanModel(), kw_only=True)
    dt: float | None = field(default=None, kw_only=True, compare=False)

    def __post_init__(self) -> None:
        validate_choice("noise", self.noise, [None, True, False])
        self.observation_model  # noqa: B018  (validates the window)

    def __repr__(self) -> str:
        options = [] if self.noise is None else [f"noise={bool(self.noise)}"]
        if self.window is not None:
            options.append(f"window={self.window:g}")
        return f"{type(self).__name__}({', '.join(options)})"

    @cached_property
    def observation_model(self) -> ObservationModel:
        """The window and the noise. What is not stated is absent."""
        return ObservationModel(0.0 if self.window is None else self.window, bool(self.noise))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters of the process, the constant, the noise and the other mean terms."""
        constant_count = int(self.mean_model.has_constant and not self.mean_model.coordinates)
        coefficients = self.mean_model.parameters
        return (
            *self.process_parameters,
            *coefficients[:constant_count],
            *self.observation_model.parameters,
            *coefficients[constant_count:],
        )

    @property
    def has_level(self) -> bool:
        """Whether the likelihood models the level of the path, and not only its increments."""
        return False

    @property
    def description(self) -> str:
        """The observation model and the mean's terms, in words."""
        return ", ".join([self.observation_model.description, *self.mean_model.descriptions])

    @property
    @override
    def regressor_names(self) -> tuple[str, ...]:
        return self.mean_model.regressor_names

    @property
    @override
    def nuisance_count(self) -> int:
        return int(self.mean_model.has_free_start)

    def replace_mean(self, **terms: object) -> Self:
        """Return the model with these fields of its mean model replaced."""
        return replace(self, mean_model=replace(self.mean_model, **terms))  # type: ignore[arg-type]  # dataclass fields

    def include_terms(self, names: Sequence[str]) -> Self:
        """Return the model with the noise and the trend that the parameter `names` imply."""
        model = self
        if "noise" in names and self.noise is None:
            model = replace(model, noise=True)
        for degree, name in enumerate(TREND_NAMES, 1):
            if name in names and degree > model.mean_model.trend_degree:
                model = model.replace_mean(trend_degree=degree)
        return model

    @override
    def resolve_params(self, params: Mapping[str, float]) -> tuple[Self, Params]:
        """Also accept `Result.params`, whose `attrs` supply the terms that this model leaves open.

        A plain dict states the noise and the trend by naming them, but cannot give a period.
        """
        model, values, fitted = self, dict(params), getattr(params, "attrs", {})
        if fitted.get("process") == type(self).__name__:
            model = replace(model, dt=model.dt or fitted["dt"])
            if model.window is None and fitted["window"]:
                model = replace(model, window=fitted["window"])
            if not model.mean_model.descriptions:
                model = replace(model, mean_model=MeanModel(**fitted["mean_model"]))
        model = model.include_terms(list(values))
        unknown = [str(name) for name in values if name not in model.names]
        if harmonics := [name for name in unknown if HARMONIC_NAME.fullmatch(name)]:
            warnings.warn(
                f"{self} has no period, so {', '.join(harmonics)} are ignored. "
                "Use result.model to include the cycle.",
                stacklevel=3,
            )
        return model, model.validate_params({n: v for n, v in values.items() if n not in harmonics})

    @override
    def describe_fitted_terms(self) -> dict[str, object]:
        terms = {"dt": self.dt, "window": self.window, "mean_model": asdict(self.mean_model)}
        return {"process": type(self).__name__, **terms}

    @override
    def bind_step(self, dt: float, on_grid: bool) -> Self:
        if self.window and not on_grid:
            raise ValueError(
                "window is a fraction of a step, and these times are not on a grid. "
                "Round them to one, or leave the window out."
            )
        return replace(self, dt=dt)

    def compute_rate(self, params: Params, path: FloatArray) -> float:
        """Return ξ, which is 0 without a drift."""
        return params.get("xi", 0.0)

    def compute_shapes(self, params_list: Sequence[Params], dt: float) -> tuple[Shapes, FloatArray]:
        """Return the shape of each parameter set, and its scale σ dt^H."""
        rows = [(p.get("xi", 0), p["sigma"], p["hurst"], p.get("noise", 0)) for p in params_list]
        xi, sigma, hurst, noise = np.array(rows, dtype=float).T
        scales = sigma * dt**hurst
        return Shapes(xi * dt, hurst, (noise / scales) ** 2), scales

    def build_kernel(
        self, shapes: Shapes, lag_range: LagRange, tolerance: float = EXACT_TOLERANCE
    ) -> ExponentialKernel:
        """Return the covariance of the observed path at unit scale, with lags in steps."""
        process_lags = self.observation_model.extend_lag_range(lag_range, tolerance)
        kernel = build_fou_kernel(shapes.rates, shapes.hursts, process_lags, tolerance)
        return self.observation_model.transform_kernel(kernel, shapes.noise_ratios)

    def build_path(self, series: FloatArray) -> FloatArray:
        """Return the paths, one a row, that the kernel describes, from complete `series`."""
        return series

    def build_increments(self, steps: FloatArray, columns: FloatArray) -> Increments:
        """Restate observations at the times `steps` as increments of the path."""
        return Increments(steps[:-1], steps[1:], np.diff(columns, axis=0))

    def build_future_increments(self, steps: FloatArray, columns: FloatArray) -> Increments:
        """Restate each later row as one increment, given that the first row is observed."""
        return Increments(np.full(len(steps) - 1, steps[0]), steps[1:], columns[1:] - columns[0])

    def compute_variogram(self, kernel: ExponentialKernel, lags: FloatArray) -> FloatArray:
        """Return half the mean squared difference of observations `lags` apart."""
        return kernel.compute_variogram(lags)

    def compute_stationary_covariances(
        self, kernel: ExponentialKernel, lags: IntArray
    ) -> FloatArray:
        """Return the autocovariance of the stationary series under each row of `kernel`."""
        return kernel.compute_increment_covariance(lags.astype(float))

    def compute_autocovariances(
        self, params_list: Sequence[Params], lags: IntArray, dt: float
    ) -> FloatArray:
        """Return the stationary series' autocovariance at whole `lags`, a row for each params."""
        shapes, scales = self.compute_shapes(params_list, dt)
        kernel = self.build_kernel(shapes, (1, lags.max() + 1.0), DERIVATIVE_TOLERANCE)
        return self.compute_stationary_covariances(kernel, lags) * scales[:, None] ** 2

    def sample_paths(
        self,
        params: Params,
        n: int,
        dt: float,
        path_count: int,
        y0: FloatArray | None,
        gamma: float | None,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Return paths of shape (path_count, n, 1); `simulate` describes the arguments."""
        paths = self.sample_process(params, n, dt, path_count, y0, gamma, rng)
        if set(self.mean_model.column_names) - {"mean"}:
            mean = self.mean_model.compute_mean(params, np.arange(float(n)), dt)[:, 0]
            paths += mean - params.get("mean", 0)
        if self.noise:
            paths += params["noise"] * rng.standard_normal(paths.shape)
        return paths[..., None]

    @abstractmethod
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
        """Return paths, one a row, with the window and the constant but no other term."""

    def sample_by_recursion(
        self, params: Params, n: int, dt: float, path_count: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return centred paths at unit scale, with no noise, from the Cholesky recursion."""
        shapes, _ = self.compute_shapes([params | {"noise": 0}], dt)
        kernel = self.build_kernel(shapes, (1, n), DERIVATIVE_TOLERANCE / 10)
        starts, ends, _ = self.build_increments(np.arange(float(n)), np.empty((n, 0)))
        increments = np.zeros((n, path_count))
        if ends.size:
            normals = rng.standard_normal((len(ends), path_count))
            increments[-len(ends) :] = InnovationsFilter(kernel).apply_cholesky_factor(
                starts, ends, normals
            )
        return np.ascontiguousarray(increments.cumsum(0).T)
