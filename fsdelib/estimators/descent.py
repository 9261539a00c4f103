"""The paper's projected stochastic gradient descent (5.16)."""

from collections.abc import Callable

import numpy as np

from fsdelib.estimators.contrasts import Contrast
from fsdelib.estimators.distance_options import DistanceOptions
from fsdelib.estimators.law_families import LawFamily
from fsdelib.models.base import Model
from fsdelib.parallel import show_progress
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

CURVATURE_DECAY = 0.9  # the running maximum of the curvature smooths the noise of one batch
LEARNING_RATE_DECAY = 4  # the default rate falls by the factor 1 + 4t/T
MAX_RELATIVE_STEP = 0.25  # of a positive parameter, at the default learning rate
MAX_SHRINK_FACTOR = 100  # keeps a positive parameter positive at any learning rate


def run_gradient_descent(
    problem: Problem[Model],
    family: LawFamily,
    draw_contrast: Callable[[], Contrast],
    start: Params,
    options: DistanceOptions,
) -> tuple[Params, ...]:
    """Return the iterates of a descent on the squared distance, each projected onto Θ."""
    names = problem.free_names
    is_positive = np.isin(names, [*problem.model.positive_names, "hurst"])
    trace = [problem.clip_params(start)]
    curvature = np.finfo(float).tiny
    for iteration in show_progress(range(int(options.iterations)), "gradient descent"):
        params = trace[-1]
        theta = np.array([params[name] for name in names])
        gradient, jacobian = _compute_gradient(
            family, draw_contrast(), params, names, options.finite_difference
        )
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"The Euler scheme diverges at iteration {iteration} of the descent. "
                "Narrow the bounds, or reduce gamma or learning_rate."
            )
        if options.learning_rate is None:
            batch_curvature = 2 * np.linalg.norm(jacobian @ jacobian.T, 2)
            curvature = max(CURVATURE_DECAY * curvature, batch_curvature)
            decay = 1 + LEARNING_RATE_DECAY * iteration / options.iterations
            step = gradient / (curvature * decay)
            relative_step = np.abs(step[is_positive] / theta[is_positive]).max(initial=0)
            step /= max(1, relative_step / MAX_RELATIVE_STEP)
        elif callable(options.learning_rate):
            step = options.learning_rate(iteration) * gradient
        else:
            step = options.learning_rate * gradient
        min_theta = np.where(is_positive, theta / MAX_SHRINK_FACTOR, -np.inf)
        theta = np.maximum(theta - step, min_theta)
        trace.append(problem.clip_params(params | dict(zip(names, theta, strict=True))))
    return tuple(trace)


def _compute_gradient(
    family: LawFamily, contrast: Contrast, params: Params, names: list[str], delta: float | None
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient of the squared distance, and the residuals' derivative in each name."""
    rows = contrast.compute_residuals(family.compute_law(params, names))
    residuals, jacobian = rows[0], rows[1:]
    gradient = 2 * jacobian @ residuals
    if delta is not None and "hurst" in names:  # the paper's forward difference
        if params["hurst"] + delta >= 1:
            delta = -delta
        shifted_law = family.compute_law(params | {"hurst": params["hurst"] + delta}, [])
        shifted = contrast.compute_residuals(shifted_law)[0]
        gradient[names.index("hurst")] = (shifted @ shifted - residuals @ residuals) / delta
        jacobian[names.index("hurst")] = (shifted - residuals) / delta
    return gradient, jacobian
