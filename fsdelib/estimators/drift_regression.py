"""Starting points for a general drift, by least squares on the increments."""

import itertools

import numpy as np
from scipy import optimize

from fsdelib.estimators.drift_design import DriftDesign, compute_column_norms
from fsdelib.problem import Problem
from fsdelib.typedefs import FloatArray, Params

REGRESSION_SIZE = 1024  # intervals
MAX_CANDIDATES = 400  # combinations of values of the nonlinear parameters
MAX_START_COUNT = 6
MAX_SIMILARITY = 0.95  # cosine between the derivatives at two starts that count as distinct
NEGATIVE_VALUE_PENALTY = 1e-7  # relative; it breaks ties that rounding would otherwise decide
MAX_PREDICTION = 1e100
RANK_TOLERANCE = 1e-12  # smaller singular values of the design are lost in rounding
MIN_SINGULAR_RATIO = 1e-3  # of a start's least singular value to the best candidate's
MIN_NOISE_VARIANCE = 1e-12  # relative to that of the increments
FAR_MEAN_RATIO = 10.0  # |mean| / standard deviation above which centring is suggested


def regress_drift(problem: Problem) -> tuple[list[Params], FloatArray]:
    """Return distinct starting values for the drift's free parameters, and σ dt^H at the best.

    Linear parameters are solved for, at each of many candidate values of the others.
    """
    design = DriftDesign(problem, REGRESSION_SIZE)
    bounds = np.array([problem.bounds[name] for name in design.names]).reshape(-1, 2).T
    trials = _list_candidates(problem, design, bounds)
    candidates = _sort_by_cost(
        design, [_solve_linear_parameters(design, v, bounds) for v in trials]
    )
    if not candidates:
        raise ValueError(f"The drift of {problem.model} is not defined at some values of y.")
    starts = _select_starts(design, candidates) if design.names else candidates
    residuals = (design.target - design.evaluate(starts[0])[0]).reshape(design.states.shape)
    scatter = residuals.T @ residuals
    if np.linalg.eigvalsh(scatter)[0] < MIN_NOISE_VARIANCE * (design.target @ design.target):
        raise ValueError("Some combination of the columns has no noise, so σ would be singular.")
    factor = np.linalg.cholesky(scatter / len(residuals)) * design.column_scales[:, None]
    return [dict(zip(design.names, v.tolist(), strict=True)) for v in starts], factor


def _select_starts(design: DriftDesign, candidates: list[FloatArray]) -> list[FloatArray]:
    """Return the first candidates that differ in shape and identify every parameter.

    That excludes limits such as b → 0 in a·tanh(b·y), which no local search can leave.
    """
    decompositions = [_decompose_columns(_compute_unit_columns(design, v)) for v in candidates]
    singular_values = np.array([values[-1] for values, _ in decompositions])
    if singular_values.max() <= RANK_TOLERANCE:
        null_spaces = [vectors[values <= RANK_TOLERANCE] for values, vectors in decompositions]
        raise _build_identifiability_error(design, min(null_spaces, key=len))
    is_regular = singular_values > max(RANK_TOLERANCE, MIN_SINGULAR_RATIO * singular_values.max())
    starts: list[FloatArray] = []
    shapes: list[FloatArray] = []
    for values in itertools.compress(candidates, is_regular):
        shape = _compute_unit_columns(design, values)
        similarities = [np.abs(np.vecdot(shape.T, other.T)).min() for other in shapes]
        if max(similarities, default=0) < MAX_SIMILARITY:
            starts.append(values)
            shapes.append(shape)
        if len(starts) == MAX_START_COUNT:
            break
    return starts


def _list_candidates(problem: Problem, design: DriftDesign, bounds: FloatArray) -> FloatArray:
    """Return trial values, a row each, that give every nonlinear parameter every likely unit."""
    rate = 0.1 / problem.data.dt
    magnitudes = [1.0, 3.0, rate]
    for column in design.states.T:
        mean = column.mean()
        scale = column.std() or 1.0
        magnitudes += [scale, 1 / scale, 3 / scale, scale**2, scale**-2, rate * scale]
        magnitudes += [mean, mean - scale, mean + scale, mean / scale, 1 / (abs(mean) + scale)]
    choices = np.concatenate([magnitudes, np.negative(magnitudes)])
    count = int(np.count_nonzero(~design.is_linear))
    if len(choices) ** count <= 2 * MAX_CANDIDATES:
        combinations = np.array(list(itertools.product(choices, repeat=count)))
    else:  # negative values are the less likely
        weights = np.repeat([0.8, 0.2], len(magnitudes)) / len(magnitudes)
        combinations = np.random.default_rng(0).choice(choices, (MAX_CANDIDATES, count), p=weights)
    candidates = np.zeros((len(combinations), len(design.names)))
    candidates[:, ~design.is_linear] = combinations
    return np.unique(candidates.clip(*bounds), axis=0)


def _solve_linear_parameters(
    design: DriftDesign, values: FloatArray, bounds: FloatArray
) -> FloatArray:
    """Return `values` with the linear parameters at their bounded least-squares solution."""
    is_linear = design.is_linear
    values = np.where(is_linear, 0, values)
    other_terms, columns = design.evaluate(values)
    if is_linear.any() and (np.abs(other_terms) < MAX_PREDICTION).all():
        with np.errstate(all="ignore"):
            norms = compute_column_norms(columns[:, is_linear])
            matrix = columns[:, is_linear] / norms
            limits = tuple(bounds[:, is_linear] * norms)
            if (limits[0] < limits[1]).all():  # false if the norms have overflowed
                fit = optimize.lsq_linear(matrix, design.target - other_terms, limits, "bvls")
                values[is_linear] = fit.x / norms
    return values.clip(*bounds)


def _sort_by_cost(design: DriftDesign, candidates: list[FloatArray]) -> list[FloatArray]:
    """Return the candidates at which the drift is finite, in order of their sums of squares.

    Of equivalent ones, such as (a, b) and (−a, −b) in a·tanh(b·y), the more positive comes first.
    """
    with np.errstate(all="ignore"):
        residuals = (design.evaluate(values)[0] - design.target for values in candidates)
        costs = np.array([residual @ residual for residual in residuals])
        costs *= 1 + NEGATIVE_VALUE_PENALTY * np.sum(np.less(candidates, 0), axis=1)
    return [candidates[i] for i in np.argsort(costs, kind="stable") if costs[i] < MAX_PREDICTION]


def _compute_unit_columns(design: DriftDesign, values: FloatArray) -> FloatArray:
    """Return the derivatives of the design's prediction, each scaled to norm 1."""
    is_masking = design.is_linear & (values == 0)  # a factor of 0 would hide other parameters
    _, columns = design.evaluate(np.where(is_masking, 1, values))
    return columns / compute_column_norms(columns)


def _decompose_columns(columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a singular value and a right singular vector for each column."""
    padding = np.zeros((columns.shape[1],) * 2)  # there may be fewer rows than columns
    _, values, vectors = np.linalg.svd(np.linalg.qr(np.vstack([columns, padding]), mode="r"))
    return values, vectors


def _build_identifiability_error(design: DriftDesign, null_space: FloatArray) -> ValueError:
    """Return the error for a drift that does not change along the rows of `null_space`."""
    names = itertools.compress(design.names, np.abs(null_space).max(axis=0) > 1e-3)
    remedy = "Fix one of them, or remove it."
    if (np.abs(design.states.mean(axis=0)) > FAR_MEAN_RATIO * design.states.std(axis=0)).any():
        remedy += " If that is due to rounding, subtract the mean from the series."
    return ValueError(
        f"The drift is not identifiable: {' and '.join(names)} cannot be told apart, since "
        f"changing them together leaves the drift as it was. {remedy}"
    )
