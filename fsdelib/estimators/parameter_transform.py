"""Dimensionless coordinates for a search over the free parameters."""

import math

import numpy as np

from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

HURST_SCALE = 0.25
MAX_LOG_RATIO = 99.0  # keeps a positive parameter finite wherever a search goes


class ParameterTransform:
    """Coordinates for the free parameters, 0 at `origin`, in which a change of 1 is large.

    Positive parameters move in logarithm, and others in multiples of their entry in `scales`.
    Unless it is bounded, σ moves with H so that σ dt^H stays the same, which makes a search
    independent of the unit of time. `lower` and `upper` bound the coordinates, which are in the
    order of `names`.
    """

    def __init__(self, problem: Problem, origin: Params, scales: Params) -> None:
        self.problem = problem
        self.names = problem.free_names
        self.origin = problem.clip_params(origin)
        self._scales = scales | {"hurst": HURST_SCALE}
        self._start = np.array([self.origin[name] for name in self.names])
        self._bounds = np.array([problem.bounds[name] for name in self.names]).reshape(-1, 2).T
        self._is_logarithmic = np.isin(self.names, problem.model.positive_names)
        self._is_hurst = np.isin(self.names, ["hurst"])
        moves_with_hurst = np.isin(self.names, _find_unbounded_diffusion_names(problem))
        # The derivative of log(value) in the coordinate of H.
        self._hurst_slopes = np.where(moves_with_hurst, -HURST_SCALE * math.log(problem.data.dt), 0)
        self._basis = np.diag([self._scales.get(name, 1.0) for name in self.names])
        with np.errstate(divide="ignore", invalid="ignore"):
            log_limits = np.log(self._bounds / self._start)
        linear_limits = (self._bounds - self._start) / self._basis.diagonal()
        self.lower, self.upper = np.where(self._is_logarithmic, log_limits, linear_limits)

    def move_origin(self, origin: Params) -> ParameterTransform:
        """Return the same kind of coordinates about another origin."""
        return ParameterTransform(self.problem, origin, self._scales)

    def to_params(self, x: FloatArray) -> Params:
        """Return every parameter, the fixed ones included, at the coordinates `x`."""
        values = self._compute_values(x)
        for limits, bounds in zip((self.lower, self.upper), self._bounds, strict=True):
            values = np.where(x == limits, bounds, values)  # rounding would miss a bound of 0
        return self.origin | dict(zip(self.names, values.tolist(), strict=True))

    def compute_jacobian(self, x: FloatArray) -> FloatArray:
        """Return the derivatives of the free parameters, a row for each, in the coordinates."""
        values = self._compute_values(x)
        linear_rows = self._compute_diffusion_factors(x)[:, None] * self._basis
        jacobian = np.where(self._is_logarithmic[:, None], np.diag(values), linear_rows)
        return jacobian + np.outer(self._hurst_slopes * values, self._is_hurst)

    def _compute_values(self, x: FloatArray) -> FloatArray:
        """Return the values of the free parameters."""
        ratios = np.exp(x.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO) * self._is_logarithmic)
        values = np.where(self._is_logarithmic, self._start * ratios, self._start + self._basis @ x)
        return values * self._compute_diffusion_factors(x)

    def _compute_diffusion_factors(self, x: FloatArray) -> FloatArray:
        """Return dt^(H₀ − H) for each entry of σ that moves with H, and 1 for other parameters."""
        return np.exp(self._hurst_slopes * (x @ self._is_hurst))


def _find_unbounded_diffusion_names(problem: Problem) -> list[str]:
    """Return the entries of σ whose bounds are their whole domain."""
    return [
        parameter.name
        for parameter in problem.model.parameters
        if parameter.role == "diffusion"
        and problem.bounds[parameter.name] == (parameter.lower, parameter.upper)
    ]
