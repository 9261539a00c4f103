"""Maximise a smooth function of a few variables in a box, from many starts at once.

Objectives take one point a row, so that a batch costs one call. SciPy's optimisers take one
point at a time, which makes a Gaussian fit some twenty times slower.
"""

import itertools
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fsdelib.typedefs import BoolArray, FloatArray, IntArray

type Objective = Callable[[FloatArray], FloatArray]

FINITE_DIFFERENCE_STEP = 2e-3  # variables are scaled so that 1 is a large change
DEFAULT_TOLERANCE = 1e-4  # the least predicted gain that is worth another step
MIN_TRUST_RADIUS = 1e-6
PRUNING_SAFETY_FACTOR = 10  # how far a true gain may exceed the predicted one
SCAN_ITERATIONS = 8
SCAN_TOLERANCE = 0.05


class OptimizationResult(NamedTuple):
    """Where the search from each start ended."""

    points: FloatArray
    values: FloatArray
    hessians: FloatArray  # in the variables whose bounds differ
    converged: BoolArray
    remaining_gains: FloatArray  # what one more step is predicted to add to `values`


class Derivatives(NamedTuple):
    """An objective's value, gradient and Hessian at each of several points."""

    values: FloatArray
    gradients: FloatArray
    hessians: FloatArray


def maximize_objective(
    objective: Objective,
    starts: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    iterations: int = 100,
    tolerance: float = DEFAULT_TOLERANCE,
    pruning_gap: float = np.inf,
) -> OptimizationResult:
    """Maximise by Newton's method in a trust region. A variable with equal bounds is not moved.

    The objective must be defined slightly outside the box. A search stops early if it cannot
    come within `pruning_gap` of the best value found.
    """
    free = np.flatnonzero(lower < upper)
    lower, upper = lower[free], upper[free]
    points = np.array(starts, dtype=float)
    points[:, free] = points[:, free].clip(lower, upper)
    current = compute_derivatives(objective, points, free)
    radii = np.ones(len(points))
    for iteration in itertools.count():
        positions = points[:, free]
        is_held = np.where(current.gradients > 0, positions >= upper, positions <= lower)
        steps, lengths, gains = _compute_newton_steps(current, is_held, radii)
        is_done = (gains < tolerance * np.minimum(1, radii)) | (radii < MIN_TRUST_RADIUS)
        reachable = current.values + PRUNING_SAFETY_FACTOR * gains
        active = np.flatnonzero(~is_done & (reachable >= current.values.max() - pruning_gap))
        if not active.size or iteration == iterations:
            break
        trials = points[active]
        trials[:, free] = (positions + steps).clip(lower, upper)[active]
        found = compute_derivatives(objective, trials, free)
        is_better = found.values > current.values[active]
        expanded = np.maximum(radii[active], 2 * lengths[active])
        radii[active] = np.where(is_better, expanded, lengths[active] / 4)
        for old, new in zip((points, *current), (trials, *found), strict=True):
            old[active[is_better]] = new[is_better]
    converged = is_done & np.isfinite(current.values)
    remaining_gains = np.minimum(gains, tolerance)
    return OptimizationResult(points, current.values, current.hessians, converged, remaining_gains)


def compute_derivatives(objective: Objective, points: FloatArray, free: IntArray) -> Derivatives:
    """Differentiate in the variables `free` by central differences. Undefined values are −∞."""
    point_count, size = points.shape
    offsets, weights = _build_stencil(tuple(free), size)
    stencil = (points[:, None] + offsets).reshape(point_count * len(offsets), size)
    values = objective(stencil).reshape(point_count, -1)
    is_defined = np.isfinite(values).all(1)
    values[~is_defined] = 0
    differences = (values - values[:, :1]) @ weights
    return Derivatives(
        np.where(is_defined, values[:, 0], -np.inf),
        differences[:, : free.size],
        differences[:, free.size :].reshape(point_count, free.size, free.size),
    )


def compute_jacobian(
    function: Callable[[FloatArray], FloatArray], point: FloatArray, directions: FloatArray
) -> FloatArray:
    """Return the derivative of a batched vector function along each row of `directions`."""
    offsets = FINITE_DIFFERENCE_STEP * directions
    forward, backward = np.split(function(point + np.vstack([offsets, -offsets])), 2)
    return (forward - backward) / (2 * FINITE_DIFFERENCE_STEP)


def scan_profile(
    objective: Objective, grids: list[FloatArray], lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the local maxima of the profile along the first free variable, best first.

    With the points come their values, and an estimated upper bound between the grid's nodes.
    """
    axis = int(np.argmax(lower < upper))
    mesh = np.stack(np.meshgrid(*grids, indexing="ij"), -1)
    mesh = np.moveaxis(mesh, axis, 0).reshape(len(grids[axis]), -1, len(grids))
    values = objective(mesh.reshape(-1, len(grids))).reshape(len(mesh), -1)
    starts = mesh[np.arange(len(mesh)), np.fmax(values, -np.inf).argmax(1)]
    profile_upper = np.where(np.arange(len(grids)) == axis, lower, upper)
    profile = maximize_objective(
        objective, starts, lower, profile_upper, SCAN_ITERATIONS, SCAN_TOLERANCE
    )
    values = profile.values
    previous, following = np.append(values[:1], values[:-1]), np.append(values[1:], values[-1:])
    maxima = np.flatnonzero((values >= previous) & (values >= following))
    maxima = maxima[np.argsort(-values[maxima])]
    with np.errstate(invalid="ignore"):
        upper_bounds = values + (values - np.minimum(previous, following)) / 2
    return profile.points[maxima], values[maxima], upper_bounds[maxima]


def _compute_newton_steps(
    derivatives: Derivatives, is_held: BoolArray, radii: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return ascent steps within `radii` on each principal axis, their lengths and their gains."""
    # A held variable keeps a unit curvature: with none, rounding would move it a whole radius.
    is_coupling_held = is_held[:, None] | is_held[:, :, None]
    hessians = np.where(is_coupling_held, np.eye(is_held.shape[1]), derivatives.hessians)
    curvatures, axes = np.linalg.eigh(hessians)
    slopes = np.vecmat(derivatives.gradients * ~is_held, axes)
    moves = slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / radii[:, None] + 1e-12)
    steps = np.matvec(axes, moves) * ~is_held
    return steps, np.abs(moves).max(1, initial=0), np.vecdot(slopes, moves) / 2


@cache
def _build_stencil(free: tuple[int, ...], size: int) -> tuple[FloatArray, FloatArray]:
    """Return offsets, and the weights that map the values there to a gradient and a Hessian."""
    dimension = len(free)
    pairs = list(itertools.combinations_with_replacement(range(dimension), 2))
    forward = np.zeros((len(pairs), size))
    gradient = np.zeros((len(pairs), dimension))
    hessian = np.zeros((len(pairs), dimension, dimension))
    for row, (i, j) in enumerate(pairs):
        forward[row, [free[i], free[j]]] = FINITE_DIFFERENCE_STEP
        if i == j:
            gradient[row, i] = 1 / (2 * FINITE_DIFFERENCE_STEP)
            hessian[row, i] = hessian[row, :, i] = -0.5
        hessian[row, i, j] = hessian[row, j, i] = 1 if i == j else 0.5
    curvature = hessian.reshape(len(pairs), dimension**2) / FINITE_DIFFERENCE_STEP**2
    centre = np.zeros((1, dimension + dimension**2))
    weights = np.block([[centre], [gradient, curvature], [-gradient, curvature]])
    return np.vstack([np.zeros(size), forward, -forward]), weights
