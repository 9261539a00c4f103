"""The interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from fsdelib.models.drift import Drift
from fsdelib.models.parameters import Parameter, Role
from fsdelib.numerics import integrators
from fsdelib.typedefs import Bounds, FloatArray, IntArray, Params
from fsdelib.validation import validate_choice


class Model(ABC):
    """The equation dY = b(Y) dt + σ dB^H, with named parameters."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters, in the order in which results list them."""

    @property
    @abstractmethod
    def drift(self) -> Drift:
        """The drift b."""

    @property
    def dimension(self) -> int:
        """The number of coordinates of Y."""
        return 1

    @property
    def regressor_names(self) -> tuple[str, ...]:
        """The names of the regressors in the mean."""
        return ()

    @property
    def nuisance_count(self) -> int:
        """The number of estimated quantities that are not among the parameters."""
        return 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def positive_names(self) -> tuple[str, ...]:
        """The names of the parameters whose domain is (0, ∞)."""
        return tuple(parameter.name for parameter in self.parameters if parameter.is_positive)

    def get_names(self, role: Role) -> tuple[str, ...]:
        """Return the names of the parameters that have this `role`."""
        return tuple(parameter.name for parameter in self.parameters if parameter.role == role)

    def get_parameter(self, name: str) -> Parameter:
        """Return the parameter called `name`, or raise a ValueError that lists the names."""
        if name not in self.names:
            validate_choice(f"A parameter of {self}", name, self.names)
        return self.parameters[self.names.index(name)]

    def validate_params(self, params: Mapping[str, float]) -> Params:
        """Return a value for every parameter, validated and in the order of `names`."""
        values = {p.name: p.default for p in self.parameters if p.default is not None}
        for name, value in dict(params).items():
            values[name] = self.get_parameter(name).validate_value(value)
        if missing := [name for name in self.names if name not in values]:
            raise ValueError(f"{self} needs a value for {', '.join(missing)}.")
        return {name: values[name] for name in self.names}

    def resolve_params(self, params: Mapping[str, float]) -> tuple[Self, Params]:
        """Return the model that a user's `params` describe, and their validated values."""
        return self, self.validate_params(params)

    def describe_fitted_terms(self) -> dict[str, object]:
        """Return what `resolve_params` of another model needs to accept this one's parameters."""
        return {}

    def bind_step(self, dt: float, on_grid: bool) -> Self:
        """Return the model for observations whose step is `dt`."""
        return self

    def restrict_bounds(self, bounds: Bounds, dt: float, step_count: float) -> Bounds:
        """Return `bounds`, limited to the values that `step_count` steps of `dt` can resolve."""
        return bounds

    def get_coefficients(self, params: Params) -> tuple[FloatArray, FloatArray]:
        """Return the vector ξ of the drift's parameters, and the lower-triangular matrix σ."""
        xi = np.array([params[name] for name in self.drift.names], dtype=float)
        sigma = np.zeros((self.dimension, self.dimension))
        lower_triangle = np.tri(self.dimension, dtype=bool)
        sigma[lower_triangle] = [params[name] for name in self.get_names("diffusion")]
        return xi, sigma

    def compute_rate(self, params: Params, path: FloatArray) -> float:
        """Return the drift's rate along `path`, per unit of time: ξ for b = −ξy."""
        xi, _ = self.get_coefficients(params)
        return self.drift.compute_rate(path, xi)

    def get_stationary_series(self, values: FloatArray) -> FloatArray:
        """Return the function of the observations that has a stationary law."""
        return values

    @abstractmethod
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
        """Return paths of shape (path_count, n, d); `simulate` describes the arguments."""

    def integrate_euler(
        self,
        params: Params,
        y0: FloatArray,
        gamma: float,
        output_steps: IntArray,
        noise: FloatArray,
        noise_derivative: FloatArray | None = None,
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return the stationary series of the Euler scheme (2.12) after `output_steps` steps.

        Given `noise_derivative`, the derivative of `noise` in H, also return its tangents.
        """
        xi, sigma = self.get_coefficients(params)
        path = integrators.integrate_paths(
            self.drift, xi, sigma, y0, noise[None], gamma, output_steps
        )[0]
        if noise_derivative is None:
            return path, {}
        tangents = integrators.integrate_tangents(
            self.drift, xi, sigma, y0, noise, noise_derivative, gamma, output_steps
        )
        names = (*self.drift.names, *self.get_names("diffusion"), "hurst")
        return path, dict(zip(names, tangents, strict=True))
