"""The law of the augmented process as a function of θ: in closed form, or by the Euler scheme."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, singledispatch
from typing import Protocol

import numpy as np

from fsdelib.estimators.augmentation import LagMaps
from fsdelib.estimators.laws import EmpiricalLaw, Law, NormalLaw
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.noise import SharedNoise
from fsdelib.numerics.optimization import compute_jacobian
from fsdelib.parallel import show_progress
from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_size

DIFFERENCE_SCALE = 0.005  # shortens the relative step to 1e-5, as a test of rank needs
STEP_BIAS = 0.1  # rate × γ × n^(1/4), which keeps the scheme's bias below the sampling error
MAX_STRIDE = 256  # Euler steps in one observation step
PATH_STEP_COUNT = 2**19  # a longer simulation is split into paths of half this length
MAX_STEP_COUNT = 2**23  # of a default simulation
MIN_PATH_DURATION = 200  # in time constants of the drift, so that each burn-in forgets its start
POINTS_PER_OBSERVATION = 10  # if one path holds them; the simulation adds 10% to the variance
MIN_POINTS_PER_OBSERVATION = 2
MIN_DEFAULT_POINT_COUNT = 10_000
MIN_POINT_COUNT = 10
BURN_IN_RATIO = 10  # points kept for each point discarded
VALUES_PER_STEP = 8  # normals, increments and their derivatives in H, with temporary copies


class LawFamily(Protocol):
    """The map from θ to the law of the augmented process."""

    @property
    def description(self) -> str:
        """The estimator that uses this family, as the summary names it."""

    @property
    def path_count(self) -> int:
        """The number of independent draws whose average is the law that the estimator uses."""

    def compute_law(self, params: Params, names: Sequence[str]) -> Law:
        """Return the law at `params`, with its derivatives in the parameters `names`."""

    def draw_laws(self, params: Params, names: Sequence[str], indices: range) -> Iterator[Law]:
        """Yield the independent draws with these indices. Draw 0 is `compute_law`."""


@dataclass(frozen=True)
class OracleFamily:
    """The stationary laws μ_θ of a Gaussian model, as in (1.2)."""

    model: GaussianModel
    lag_maps: LagMaps
    dt: float
    description = "oracle estimator (1.2)"
    path_count = 1

    def compute_law(self, params: Params, names: Sequence[str]) -> NormalLaw:
        """Return the law at `params`, with its derivatives in `names` by central differences."""

        def compute_autocovariances(rows: FloatArray) -> FloatArray:
            params_list = [params | dict(zip(names, row, strict=True)) for row in rows]
            return self.model.compute_autocovariances(params_list, self.lag_maps.lags, self.dt)

        theta = np.array([params[name] for name in names])
        values = compute_autocovariances(theta[None])
        if names:
            # The mean and the measurement noise may be 0, so they take the scale of the series.
            is_relative = np.isin(names, [*self.model.positive_names, "hurst"])
            scales = DIFFERENCE_SCALE * np.where(is_relative, theta, math.sqrt(values[0, 0]))
            slopes = compute_jacobian(compute_autocovariances, theta, np.diag(scales))
            values = np.vstack([values, slopes / scales[:, None]])
        covariances = self.lag_maps.build_covariances(values)
        means = [params.get("mean", 0.0), *(float(name == "mean") for name in names)]
        return NormalLaw(np.outer(means, self.lag_maps.maps.sum(axis=1)), covariances)

    def draw_laws(self, params: Params, names: Sequence[str], indices: range) -> Iterator[Law]:
        """Yield the exact law once, since all draws are equal."""
        yield self.compute_law(params, names)


@singledispatch
def build_oracle_family(model: Model, lag_maps: LagMaps, dt: float) -> OracleFamily | None:
    """Return the model's stationary laws, or None if they have no closed form."""
    return None


build_oracle_family.register(GaussianModel, OracleFamily)


@dataclass(frozen=True)
class EulerGrid:
    """The step and the length of the simulation behind (1.3)."""

    gamma: float
    stride: int  # Euler steps in one observation step
    point_count: int  # of each path, after its burn-in
    path_count: int = 1
    antithetic: bool = True  # whether each noise also drives a path with its sign reversed


def plan_euler_grid(
    dt: float, dimensionless_rate: float, n: int, gamma: float | None, n_simulated: int | None
) -> EulerGrid:
    """Return a grid whose bias and simulation error are below the sampling error of n points."""
    if gamma is None:
        stride = min(max(1, math.ceil(dimensionless_rate * n**0.25 / STEP_BIAS)), MAX_STRIDE)
    else:
        stride = round(dt / gamma)
        if not math.isclose(stride * gamma, dt, rel_tol=1e-6):
            raise ValueError(f"gamma = {gamma:g} must divide dt = {dt:g}, or no lag is exact.")
    if n_simulated is not None:
        if n_simulated < MIN_POINT_COUNT * stride:
            raise ValueError(
                f"n_simulated = {n_simulated} counts Euler steps, and one dt takes {stride}. "
                f"It must be at least {MIN_POINT_COUNT * stride}."
            )
        return EulerGrid(dt / stride, stride, int(n_simulated) // stride, antithetic=False)
    path_capacity = PATH_STEP_COUNT / stride
    point_count = min(max(POINTS_PER_OBSERVATION * n, MIN_DEFAULT_POINT_COUNT), path_capacity)
    long_point_count = min(MIN_POINTS_PER_OBSERVATION * n, MAX_STEP_COUNT / stride)
    if long_point_count <= path_capacity:
        return EulerGrid(dt / stride, stride, max(int(point_count), MIN_POINT_COUNT))
    max_path_count = long_point_count * dimensionless_rate / MIN_PATH_DURATION
    path_count = max(1, int(min(2 * long_point_count / path_capacity, max_path_count)))
    point_count = max(int(long_point_count / path_count), MIN_POINT_COUNT)
    return EulerGrid(dt / stride, stride, point_count, path_count)


class EulerFamily:
    """The empirical laws (2.13) of one path of the Euler scheme, kept once every observation step.

    One draw of noise serves every θ. On an antithetic grid, the errors of the two paths in the
    mean cancel. Under long memory they would otherwise be large, and bias the other parameters.
    """

    def __init__(
        self,
        model: Model,
        lag_maps: LagMaps,
        grid: EulerGrid,
        y0: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        self.model = model
        self.lag_maps = lag_maps
        self.grid = grid
        self.y0 = y0
        self.path_count = grid.path_count
        burn_in_count = math.ceil(grid.point_count / BURN_IN_RATIO)
        row_count = burn_in_count + grid.point_count + lag_maps.span - 1
        step_count = row_count * grid.stride
        validate_size(VALUES_PER_STEP * step_count * model.dimension, "Raise gamma.")
        self._output_steps = grid.stride * np.arange(burn_in_count, row_count)
        self._noise = SharedNoise(step_count, dt=grid.gamma, paths=model.dimension, seed=rng)
        errors = rng.standard_normal((self._output_steps.size, 1))
        # The measurement errors of a series that is differenced are differenced too.
        self._errors = model.get_stationary_series(np.vstack([errors, errors[:1]]))[: len(errors)]
        self._get_increments = lru_cache(maxsize=1)(self._noise.increments)
        self._seed = int(rng.spawn(1)[0].integers(2**63))  # of the other paths

    @property
    def description(self) -> str:
        """The estimator, with its step γ and its total number N of steps."""
        step_count = self.path_count * self.grid.point_count * self.grid.stride
        return f"Euler estimator (1.3), gamma = {self.grid.gamma:.3g}, N = {step_count:,}"

    def compute_law(self, params: Params, names: Sequence[str]) -> EmpiricalLaw:
        """Return the law at `params`, with the tangents of its points in `names`."""
        increments = self._get_increments(params["hurst"])
        # Where H is fixed its tangent is discarded, so any array serves as the derivative.
        derivative = self._noise.derivative(params["hurst"]) if "hurst" in names else increments
        samples = [self._simulate_points(params, names, increments, derivative)]
        if self.grid.antithetic:
            samples.append(self._simulate_points(params, names, -increments, -derivative))
        return EmpiricalLaw(np.concatenate(samples, axis=1))

    def draw_laws(self, params: Params, names: Sequence[str], indices: range) -> Iterator[Law]:
        """Yield the laws of independent paths, one at a time in memory. Path 0 is this one."""
        for index in show_progress(indices, "Euler paths"):
            family = self
            if index > 0:
                rng = np.random.default_rng([self._seed, index])
                family = EulerFamily(self.model, self.lag_maps, self.grid, self.y0, rng)
            yield family.compute_law(params, names)

    def _simulate_points(
        self, params: Params, names: Sequence[str], increments: FloatArray, derivative: FloatArray
    ) -> FloatArray:
        path, tangents = self.model.integrate_euler(
            params,
            self.y0,
            self.grid.gamma,
            self._output_steps,
            increments,
            derivative if names else None,
        )
        for name in self.model.get_names("noise"):
            path = path + params[name] * self._errors
            tangents[name] = self._errors
        rows = [path, *(tangents[name] for name in names)]
        with np.errstate(all="ignore"):  # callers detect a path that diverges
            return np.array([self.lag_maps.augment_series(row) for row in rows])
