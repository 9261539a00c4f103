"""An estimation problem: a model, observations and the parameter set Θ."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fsdelib.data.observations import Observations
from fsdelib.data.tracks import Tracks
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.typedefs import Bounds, FloatArray, Params

type UserBounds = Mapping[str, tuple[float | None, float | None]]

DEFAULT_HURST_BOUNDS = (0.01, 0.99)
WIDEST_HURST_BOUNDS = (0.001, 0.999)  # these replace user bounds of 0 and 1
TIE_LOGLIK_GAP = 1.92  # half the 95% quantile of χ²(1)
ALTERNATIVE_LOGLIK_GAP = 3.0  # a local maximum this close to the global one is reported
SAME_HURST_TOLERANCE = 0.01
SAME_RATE_TOLERANCE = 0.2
AT_BOUND_TOLERANCE = 1e-5
MAX_MAGNITUDE = 1e100
MAX_DT = 1e50


class Optimum(NamedTuple):
    """A local optimum of an estimator's criterion."""

    params: Params
    loglik: float | None = None  #: None unless the method has a likelihood
    distance: float | None = None  #: None unless the method minimises a distance


class Maximum(NamedTuple):
    """A local maximum of a log-likelihood."""

    params: Params
    loglik: float


@dataclass(frozen=True)
class Problem[M: Model = Any, D: Observations | Tracks = Any]:
    """The input of an estimator. In `bounds`, the paper's Θ, a fixed parameter has equal ends."""

    model: M
    data: D
    bounds: Bounds
    seed: int = 0
    regressors: FloatArray | None = None  # a row for each observation

    @cached_property
    def free_names(self) -> list[str]:
        """The names of the parameters to estimate."""
        return [name for name, (lower, upper) in self.bounds.items() if lower < upper]

    def fix_params(self, params: Params) -> Self:
        """Return the same problem with `params` fixed."""
        fixed_bounds = {name: (value, value) for name, value in params.items()}
        return replace(self, bounds=self.bounds | fixed_bounds)

    def replace_model(self, model: M) -> Self:
        """Return the problem for `model`, whose additional parameters are unconstrained."""
        bounds = {p.name: self.bounds.get(p.name, (p.lower, p.upper)) for p in model.parameters}
        return replace(self, model=model, bounds=bounds)

    def clip_params(self, params: Params) -> Params:
        """Return the point of Θ that is nearest to `params`."""
        return {
            name: float(min(max(params[name], lower), upper))
            for name, (lower, upper) in self.bounds.items()
        }

    def find_names_at_bounds(self, params: Params) -> list[str]:
        """Return the names of the free parameters whose values lie on a bound."""
        return [
            name
            for name in self.free_names
            for bound in self.bounds[name]
            if math.isclose(params[name], bound, rel_tol=AT_BOUND_TOLERANCE)
        ]

    def compute_dimensionless_rate(self, params: Params) -> float:
        """Return the drift's rate times the step: ξ dt for the fOU process."""
        return self.model.compute_rate(params, self.data.values) * self.data.dt

    def is_same_optimum(self, first: Params, second: Params) -> bool:
        """Return whether two searches ended at one optimum, up to their tolerance."""
        if abs(first["hurst"] - second["hurst"]) >= SAME_HURST_TOLERANCE:
            return False
        rates = map(self.compute_dimensionless_rate, (first, second))
        return math.isclose(*rates, rel_tol=SAME_RATE_TOLERANCE)

    def select_distinct_optima[T](
        self, optima: Iterable[T], get_params: Callable[[T], Params]
    ) -> list[T]:
        """Return `optima`, which come best first, without those that repeat a better one."""
        distinct: list[T] = []
        for optimum in optima:
            params = get_params(optimum)
            if not any(self.is_same_optimum(params, get_params(other)) for other in distinct):
                distinct.append(optimum)
        return distinct

    def select_maximum(self, maxima: list[Maximum]) -> tuple[Maximum, list[Maximum]]:
        """Return the maximum with the smallest rate among those tied, and its alternatives."""
        max_loglik = max(maximum.loglik for maximum in maxima)
        close = [m for m in maxima if m.loglik >= max_loglik - ALTERNATIVE_LOGLIK_GAP]
        tied = [m for m in close if m.loglik >= max_loglik - TIE_LOGLIK_GAP]
        selected = min(tied, key=lambda maximum: self.compute_dimensionless_rate(maximum.params))
        return selected, [maximum for maximum in close if maximum is not selected]


type GaussianProblem = Problem[GaussianModel, Observations | Tracks]


def build_bounds(
    model: Model, data: Observations | Tracks, fixed: Mapping[str, float], user_bounds: UserBounds
) -> Bounds:
    """Return Θ for these data, whose scale must leave room for squares in double precision."""
    magnitude = max(data.values.max(), -data.values.min())
    for name, value, limit in (
        ("The data's size", magnitude, MAX_MAGNITUDE),
        ("dt", data.dt, MAX_DT),
    ):
        if not 1 / limit <= value <= limit:
            raise ValueError(
                f"{name} is {value:.3g}, outside [{1 / limit:g}, {limit:g}]. Use another unit."
            )
    bounds = validate_constraints(model, fixed, user_bounds)
    return model.restrict_bounds(bounds, data.dt, float(data.steps.max()))


def validate_constraints(
    model: Model, fixed: Mapping[str, float], user_bounds: UserBounds
) -> Bounds:
    """Combine the domains of the model's parameters with the user's fixed values and bounds."""
    bounds = {parameter.name: (parameter.lower, parameter.upper) for parameter in model.parameters}
    bounds["hurst"] = DEFAULT_HURST_BOUNDS
    for name, pair in user_bounds.items():
        bounds[name] = _validate_bounds(model, name, pair)
    for name, value in fixed.items():
        value = model.get_parameter(name).validate_value(value)
        if name in user_bounds and not bounds[name][0] <= value <= bounds[name][1]:
            raise ValueError(
                f"{name} is fixed at {value:g}, outside its bounds {user_bounds[name]}."
            )
        bounds[name] = value, value
    if bounds["hurst"][0] < bounds["hurst"][1]:
        lower, upper = np.clip(bounds["hurst"], *WIDEST_HURST_BOUNDS).tolist()
        bounds["hurst"] = lower, upper
    return bounds


def _validate_bounds(
    model: Model, name: str, pair: tuple[float | None, float | None]
) -> tuple[float, float]:
    parameter = model.get_parameter(name)
    if not isinstance(pair, Collection) or len(pair) != 2:
        raise ValueError(f"The bounds of {name} must be a pair (lower, upper), not {pair!r}.")
    lower = parameter.lower if pair[0] is None else float(pair[0])
    upper = parameter.upper if pair[1] is None else float(pair[1])
    if not parameter.lower <= lower <= upper <= parameter.upper:
        raise ValueError(
            f"The bounds of {name} must be in order and within "
            f"[{parameter.lower:g}, {parameter.upper:g}], not {tuple(pair)!r}."
        )
    if lower == upper:
        parameter.validate_value(lower)
    return lower, upper
