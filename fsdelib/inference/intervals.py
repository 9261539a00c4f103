"""Profile-likelihood intervals of one Gaussian model, with all their ends searched in one batch."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from fsdelib.inference.parameter_covariance import restore_params, transform_params
from fsdelib.likelihoods.gaussian import HURST, ProfileLikelihood
from fsdelib.likelihoods.maximization import GaussianFit
from fsdelib.numerics.optimization import maximize_objective
from fsdelib.problem import Maximum
from fsdelib.typedefs import Bounds, FloatArray, Params

PROFILE_TOLERANCE = 5e-3  # in log-likelihood
LOGLIK_SLACK = 0.02  # a point no further above the threshold is on the region's boundary
FINAL_STEP_RATIO = 0.025  # a secant step this small, relative to the distance, is not verified
MAX_SECANT_ITERATIONS = 40
MAX_RESTART_COUNT = 4
MAX_LOG_STEP = 0.5  # the longest first step, in the logarithm of a positive parameter
DEFAULT_STEP = 0.05  # the first step where there is no standard error
LONG_MEMORY_ENDS = (("xi", -1), ("hurst", 1))


@dataclass
class _EndSearch:
    """The secant search for one end of an interval, along one branch of the profile.

    The position t is the distance from the `start`, in the parameter or its logarithm. The root
    √(2 × fall in log-likelihood) is nearly linear in t.
    """

    name: str
    side: int  # −1 for the lower end, 1 for the upper
    start: Maximum
    origin: FloatArray  # the start's transformed parameters
    direction: FloatArray  # their predicted change for a unit of t
    target: float  # the root at the end
    position: float  # the next t to evaluate
    max_position: float
    inner: tuple[float, float] = (0.0, 0.0)  # t and the root, at the last point inside
    outer: tuple[float, float] | None = None
    last: Maximum | None = None
    is_done: bool = False

    def record_profile(self, found: Maximum, values: FloatArray) -> None:
        """Take the profile at `position`, whose transformed parameters are `values`."""
        t, (inner_t, inner_root) = self.position, self.inner
        root = math.sqrt(max(0, 2 * (self.start.loglik - found.loglik)))
        if root < self.target or abs(root / self.target - 1) < 4 * FINAL_STEP_RATIO:
            self.last = found
            self.direction = (values - self.origin) / t
        if root < self.target:
            self.inner = t, root
        else:
            self.outer = t, min(root, 2 * self.target)

        if self.outer is None:
            slope = (root - inner_root) / (t - inner_t)
            self.position = t + min(1.5 * t, (self.target - root) / max(slope, 1e-300))
            self.position = min(self.position, self.max_position)
            self.is_done = self.position - t < FINAL_STEP_RATIO * t
            return
        (inner_t, inner_root), (outer_t, outer_root) = self.inner, self.outer
        fraction = (self.target - inner_root) / (outer_root - inner_root)
        self.position = inner_t + fraction * (outer_t - inner_t)
        is_near_root = abs(root / self.target - 1) < FINAL_STEP_RATIO
        self.is_done = is_near_root and abs(self.position - t) < FINAL_STEP_RATIO * t
        self.is_done |= outer_t - inner_t < FINAL_STEP_RATIO**2 * t
        if not self.is_done:
            self.position = inner_t + min(max(fraction, 0.05), 0.95) * (outer_t - inner_t)


def compute_profile_intervals(fit: GaussianFit, factor: FloatArray, thresholds: Params) -> Bounds:
    """Return each parameter's range where the profile is above its entry in `thresholds`.

    `factor` is that of the covariance, which gives the first step. A curved region gives a
    profile several branches, so each end is then retried from the other ends that show one.
    """
    max_drop = fit.reported.loglik - min(thresholds.values(), default=math.inf)
    fit = fit.add_surrogate(math.sqrt(2 * max(max_drop, 1)))
    covariance = factor.T @ factor
    bounds = fit.problem.bounds
    ends: dict[tuple[str, int], float] = {}
    searches = []
    for name, side in itertools.product(thresholds, (-1, 1)):
        if (name, side) == ("sigma", -1) and _is_pure_noise_plausible(fit, thresholds[name]):
            ends[name, side] = 0.0
            continue
        for maximum in fit.maxima:
            if maximum.loglik > thresholds[name]:
                searches.append(_start_search(fit, covariance, name, side, maximum, thresholds))
    for _ in range(MAX_RESTART_COUNT):
        _run_searches(fit, searches)
        for search in searches:
            value = _get_value(fit, search, search.position)
            key = search.name, search.side
            ends[key] = search.side * max(search.side * value, search.side * ends.get(key, value))
        restarts = [
            (name, side, point)
            for (name, side), end in ends.items()
            if end != bounds[name][side > 0]
            for point in _find_restart_points(fit, searches, name, side, end, thresholds[name])
        ]
        constraints = [{name: ends[name, side]} for name, side, _ in restarts]
        found = maximize_profiles(fit, constraints, [point for *_, point in restarts])
        best: dict[tuple[str, int], Maximum] = {}
        for (name, side, _), maximum in zip(restarts, found, strict=True):
            if maximum.loglik > thresholds[name] + LOGLIK_SLACK:
                best[name, side] = max(
                    best.get((name, side), maximum), maximum, key=lambda m: m.loglik
                )
        searches = [_start_search(fit, covariance, *key, m, thresholds) for key, m in best.items()]
        if not searches:
            break
    return {name: (ends[name, -1], ends[name, 1]) for name, _ in ends if (name, 1) in ends}


def maximize_profiles(
    fit: GaussianFit, constraints: list[Params], starts: list[Params]
) -> list[Maximum]:
    """Return the local maximum with each of `constraints` fixed, from the matching start."""
    if not constraints:
        return []
    likelihood = ProfileLikelihood(
        fit.problem, fit.likelihood.regression, constraints, fit.likelihood.surrogate
    )
    starts = [start | fixed for start, fixed in zip(starts, constraints, strict=True)]
    points = likelihood.locate_params(starts, np.arange(len(starts)))
    search = maximize_objective(
        likelihood.compute_loglik,
        points,
        likelihood.lower,
        likelihood.upper,
        tolerance=PROFILE_TOLERANCE,
    )
    logliks = (search.values + search.remaining_gains).tolist()
    found = likelihood.describe_points(search.points)
    return [Maximum(m.params, loglik) for m, loglik in zip(found, logliks, strict=True)]


def _start_search(
    fit: GaussianFit,
    covariance: FloatArray,
    name: str,
    side: int,
    start: Maximum,
    thresholds: Params,
) -> _EndSearch:
    problem = fit.problem
    index = problem.free_names.index(name)
    origin = transform_params(problem, start.params)
    bound = problem.bounds[name][side > 0]
    error = math.sqrt(covariance[index, index])
    direction = side * np.eye(len(origin))[index]
    if error > 0 and start is fit.reported:
        direction = side * covariance[index] / covariance[index, index]
    if name in problem.model.positive_names:
        bound = math.log(bound) if bound else -math.inf
        error = min(error, MAX_LOG_STEP) or MAX_LOG_STEP
    elif name == "noise":
        step_scale = start.params["sigma"] * problem.data.dt ** start.params["hurst"]
        max_error = max(start.params["noise"], step_scale) / 4
        error = min(error, max_error) or max_error / 2
    target = math.sqrt(2 * (start.loglik - thresholds[name]))
    max_position = max(0.0, side * (bound - origin[index]))
    position = min(target * (error or DEFAULT_STEP), max_position)
    is_done = position == 0
    return _EndSearch(
        name, side, start, origin, direction, target, position, max_position, is_done=is_done
    )


def _run_searches(fit: GaussianFit, searches: list[_EndSearch]) -> None:
    """Advance every search until it meets its threshold or its bound."""
    problem = fit.problem
    for _ in range(MAX_SECANT_ITERATIONS):
        if not (active := [search for search in searches if not search.is_done]):
            return
        constraints = [{s.name: _get_value(fit, s, s.position)} for s in active]
        starts = [
            restore_params(problem, s.origin + s.position * s.direction, s.start.params)
            for s in active
        ]
        for search, found in zip(active, maximize_profiles(fit, constraints, starts), strict=True):
            search.record_profile(found, transform_params(problem, found.params))


def _get_value(fit: GaussianFit, search: _EndSearch, position: float) -> float:
    """Return the value of the search's parameter at a distance `position` from its start."""
    if position >= search.max_position:
        return fit.problem.bounds[search.name][search.side > 0]
    value = search.start.params[search.name]
    if search.name in fit.problem.model.positive_names:
        return value * math.exp(search.side * min(position, 100))
    return value + search.side * position


def _find_restart_points(
    fit: GaussianFit, searches: list[_EndSearch], name: str, side: int, end: float, threshold: float
) -> list[Params]:
    """Return the ends of other intervals that may lie on another branch of this profile.

    They are those that met a bound inside the region, those that take this parameter further
    and, for a coefficient of the mean, those with the longest memory.
    """
    problem = fit.problem
    own = [s.last or s.start for s in searches if (s.name, s.side) == (name, side)]
    points = []
    for search in searches:
        if search.name == name or search.last is None:
            continue
        params = search.last.params
        is_corner = search.position == search.max_position and search.last.loglik > threshold
        is_further = side * (params[name] - end) > 0
        has_long_memory = name == "mean" and (search.name, search.side) in LONG_MEMORY_ENDS
        is_distinct = not any(problem.is_same_optimum(params, m.params) for m in own)
        if (is_corner or is_further or has_long_memory) and is_distinct:
            points.append(params)
    return points


def _is_pure_noise_plausible(fit: GaussianFit, threshold: float) -> bool:
    """Return whether observation noise alone reaches the `threshold`, so that σ may be 0."""
    likelihood, bounds = fit.likelihood, fit.problem.bounds
    if bounds["sigma"][0] > 0 or bounds.get("noise", (0, 0))[1] == 0:
        return False
    point = likelihood.upper.copy()
    point[HURST] = likelihood.lower[HURST]
    return bool(likelihood.compute_loglik(point[None])[0] > threshold)
