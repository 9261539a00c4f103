"""Minimisation of a contrast over a family of laws, by the Gauss–Newton method."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from fsdelib.estimators.contrasts import Contrast
from fsdelib.estimators.law_families import LawFamily
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.parallel import show_progress
from fsdelib.typedefs import FloatArray, Params

# Steps and distances are in the coordinates of `ParameterTransform`, where 1 is a large change.
MAX_EVALUATION_COUNT = 40
SOLVER_OPTIONS = {"ftol": 1e-5, "xtol": 1e-4, "gtol": 1e-12, "max_nfev": MAX_EVALUATION_COUNT}
AT_BOUND_TOLERANCE = 1e-3  # the solver's iterates stay strictly inside the bounds
MAX_CONVERGED_STEP = 0.02  # of Gauss–Newton from the last iterate of a gradient descent
MAX_RESIDUAL = 1e50  # beyond this the Euler scheme has diverged, and squares would overflow
MAX_CORRECTION_COUNT = 3
MAX_CORRECTED_STEP = 0.3  # the correction is linear, so a longer step needs a new one
MAX_TANGENT_PATH_COUNT = 6  # further paths refine the features, but not their derivatives


@dataclass(frozen=True)
class Minimum:
    """The end of one local search."""

    transform: ParameterTransform
    params: Params
    distance: float
    jacobian: FloatArray  # of the residuals, in the coordinates of `transform`
    converged: bool
    step_length: float = 0.0  # the largest change of a coordinate during the search


def find_tied_minima(
    contrast: Contrast,
    family: LawFamily,
    transforms: Sequence[ParameterTransform],
    tolerance: float,
) -> list[Minimum]:
    """Search from the origin of each transform, and return the distinct minima that are tied.

    A minimum is tied if its squared distance exceeds the smallest by at most the fraction
    `tolerance`. The result is in increasing order of the drift's rate, then of H.
    """
    problem = transforms[0].problem
    minima = [_minimize_contrast(contrast, family, transform) for transform in transforms]
    minima.sort(key=lambda minimum: minimum.distance)
    tied = [m for m in minima if m.distance**2 <= (1 + tolerance) * minima[0].distance ** 2]
    distinct = problem.select_distinct_optima(tied, lambda minimum: minimum.params)
    return sorted(
        distinct, key=lambda m: (problem.compute_dimensionless_rate(m.params), m.params["hurst"])
    )


def _minimize_contrast(
    contrast: Contrast, family: LawFamily, transform: ParameterTransform
) -> Minimum:
    """Return the local minimum that a search from the origin of `transform` reaches.

    Where the family averages several Euler paths, the search integrates the first path only, as
    a control variate. Its error is nearly linear in θ, and one pass over all paths measures it.
    """
    if family.path_count == 1:
        return _run_gauss_newton(contrast, family, transform, None)
    for _ in range(MAX_CORRECTION_COUNT):
        correction = _estimate_correction(contrast, family, transform)
        minimum = _run_gauss_newton(contrast, family, transform, correction)
        if minimum.step_length < MAX_CORRECTED_STEP:
            break
        transform = transform.move_origin(minimum.params)
    return minimum


@np.errstate(all="ignore")
def _estimate_correction(
    contrast: Contrast, family: LawFamily, transform: ParameterTransform
) -> FloatArray:
    """Return the mean features of all paths less those of the first, and their derivatives."""
    indices = range(family.path_count)
    laws = itertools.chain(
        family.draw_laws(transform.origin, transform.names, indices[:MAX_TANGENT_PATH_COUNT]),
        family.draw_laws(transform.origin, [], indices[MAX_TANGENT_PATH_COUNT:]),
    )
    features = [contrast.compute_features(law) for law in laws]
    correction = np.mean(features[:MAX_TANGENT_PATH_COUNT], axis=0)
    correction[0] = np.mean([rows[0] for rows in features], axis=0)
    correction -= features[0]
    correction[1:] = transform.compute_jacobian(np.zeros(len(transform.names))).T @ correction[1:]
    return correction


def _run_gauss_newton(
    contrast: Contrast,
    family: LawFamily,
    transform: ParameterTransform,
    correction: FloatArray | None,
) -> Minimum:
    """Return the local minimum for the laws of `family.compute_law`, with features corrected."""
    if not transform.names:
        return evaluate_contrast(contrast, family, transform, correction)
    progress = show_progress(range(MAX_EVALUATION_COUNT), "Gauss–Newton search")

    # SciPy takes its first trust radius from the norm of the start, so x is the coordinates + 1.
    @lru_cache(maxsize=1)
    def linearize(*x: float) -> tuple[FloatArray, FloatArray]:
        next(progress, None)
        return _linearize_residuals(contrast, family, transform, np.array(x) - 1, correction)

    start = np.ones(len(transform.names))
    _validate_residuals(linearize(*start)[0])
    solution = least_squares(
        lambda x: linearize(*x)[0],
        start,
        lambda x: linearize(*x)[1],
        (transform.lower + 1, transform.upper + 1),
        **SOLVER_OPTIONS,
    )
    list(progress)  # exhausting the iterator removes the progress bar
    point = solution.x - 1
    for bound in (transform.upper, transform.lower):
        point = np.where(np.abs(point - bound) < AT_BOUND_TOLERANCE, bound, point)
    distance = float(np.linalg.norm(solution.fun))
    converged = bool(solution.status > 0)
    params = transform.to_params(point)
    return Minimum(transform, params, distance, solution.jac, converged, np.abs(point).max())


def evaluate_contrast(
    contrast: Contrast,
    family: LawFamily,
    transform: ParameterTransform,
    correction: FloatArray | None = None,
) -> Minimum:
    """Return the origin of `transform`, as converged if a Gauss–Newton step from it is short."""
    origin = np.zeros(len(transform.names))
    residuals, jacobian = _linearize_residuals(contrast, family, transform, origin, correction)
    _validate_residuals(residuals)
    step = np.linalg.lstsq(jacobian, residuals, rcond=1e-6)[0]
    converged = bool(np.abs(step).max(initial=0) < MAX_CONVERGED_STEP)
    distance = float(np.linalg.norm(residuals))
    return Minimum(transform, transform.to_params(origin), distance, jacobian, converged)


@np.errstate(all="ignore")
def _linearize_residuals(
    contrast: Contrast,
    family: LawFamily,
    transform: ParameterTransform,
    point: FloatArray,
    correction: FloatArray | None,
) -> tuple[FloatArray, FloatArray]:
    """Return the residuals, which are NaN if the scheme diverges, and their Jacobian."""
    law = family.compute_law(transform.to_params(point), transform.names)
    features = contrast.compute_features(law)
    features[1:] = transform.compute_jacobian(point).T @ features[1:]
    if correction is not None:
        features += correction
        features[0] += point @ correction[1:]
    rows = contrast.compare_features(features)
    if not np.abs(rows).max() < MAX_RESIDUAL:
        rows[0] = np.nan
    return rows[0], rows[1:].T


def _validate_residuals(residuals: FloatArray) -> None:
    if np.isnan(residuals).any():
        raise ValueError(
            "The Euler scheme diverges at the start. Give another start, or a smaller gamma."
        )
