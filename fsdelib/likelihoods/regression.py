"""The mean model's regression on the data, standardised and bound to the fastest exact solver."""

from dataclasses import dataclass

import numpy as np

from fsdelib.data.observations import Observations
from fsdelib.data.tracks import Tracks
from fsdelib.models.gaussian import GaussianModel
from fsdelib.numerics.grid_solvers import MissingValueSolver, build_grid_solver
from fsdelib.numerics.innovations_solver import Increments, InnovationsSolver, compute_lag_range
from fsdelib.numerics.solver import Solver
from fsdelib.numerics.track_solver import PooledSolver, ToeplitzSolver
from fsdelib.problem import GaussianProblem
from fsdelib.typedefs import BoolArray, FloatArray, Params

MAX_RECURSION_LENGTH = 10**6  # observations with many gaps or at irregular times
MAX_INDICATOR_COUNT = 12  # up to this many missing values, indicator columns are faster
MAX_INDICATOR_VALUES = 2**26  # and they may take this much memory
SUBSAMPLE_SIZE = 1536  # about this many observations guide the global search of the recursion
SUBSAMPLE_RUN_LENGTH = 64
MAX_TOEPLITZ_LENGTH = 128  # longer tracks go to the recursion, as the cost here is cubic
MIN_DESIGN_EIGENVALUE = 1e-10  # of the columns' correlation matrix
MIN_RELATIVE_RESIDUAL = 1e-13  # below it the residuals are rounding errors


class DegenerateModelError(ValueError):
    """A model has no likelihood for these data: its terms are collinear, or leave no noise."""


@dataclass(frozen=True)
class Regression:
    """A solver for standardised columns, with the map back to the data's units.

    The coefficients called `names` equal `offsets` + `spread` × `basis` × the solver's own, and
    the data's residuals are `spread` × the solver's.
    """

    solver: Solver
    names: tuple[str, ...]
    offsets: FloatArray
    basis: FloatArray
    spread: float


def build_regression(problem: GaussianProblem) -> Regression:
    """Return the regression on the free coefficients, with the fixed ones subtracted."""
    if isinstance(problem.data, Tracks):
        return _build_track_regression(problem.data, problem)
    return _build_series_regression(problem.data, problem)


def subtract_mean(problem: GaussianProblem, params: Params) -> FloatArray:
    """Return the observations less the mean model's value at `params`."""
    data, mean_model = problem.data, problem.model.mean_model
    used_names = [p.name for p in mean_model.parameters if params[p.name]]
    if used_names in ([], ["mean"]):
        return data.values - params["mean"] if used_names else data.values
    return data.values - mean_model.compute_mean(params, data.steps, data.dt, problem.regressors)


def build_track_increments(
    model: GaussianModel, steps: FloatArray, columns: FloatArray
) -> Increments:
    """Return the increments of concatenated tracks, without those from one track to the next."""
    increments = model.build_increments(steps, columns)
    is_within_track = increments.starts < increments.ends
    if is_within_track.all():
        return increments
    return _select_increments(increments, is_within_track)


def _build_series_regression(data: Observations, problem: GaussianProblem) -> Regression:
    mean_model = problem.model.mean_model
    is_free = np.array([name in problem.free_names for name in mean_model.column_names], bool)
    names = tuple(name for name in mean_model.column_names if name in problem.free_names)
    design = mean_model.build_design_matrix(data.steps, data.dt, problem.regressors)
    series = np.empty((len(names) + 1, len(data.steps)))
    for row, index in zip(series, np.flatnonzero(is_free), strict=False):
        row[:] = design[:, index]
    series[-1] = _subtract_fixed_mean(problem)[:, 0]
    # A shift of any series is absorbed by a free constant, and is invisible in increments.
    has_free_constant = "mean" in names
    centres = np.zeros(len(series))
    if has_free_constant or not mean_model.has_constant:
        centres = series.mean(1)
        centres[: int(has_free_constant)] = 0
        series -= centres[:, None]

    # Least squares leaves residuals that the Gram matrix holds without cancellation.
    gram = np.vecdot(series[:, None], series)
    norms = np.sqrt(gram.diagonal() / len(data.steps))
    _require_full_rank(gram[:-1, :-1], names)
    correlations = gram / np.outer(norms, norms).clip(np.finfo(float).tiny)
    offsets = (
        np.linalg.solve(correlations[:-1, :-1], correlations[:-1, -1]) * norms[-1] / norms[:-1]
    )
    if len(names) > has_free_constant:
        series[-1] -= offsets @ series[:-1]
    else:
        offsets[:] = 0
    spread = float(np.ptp(series[-1]))
    if spread <= MIN_RELATIVE_RESIDUAL * norms[-1]:
        raise DegenerateModelError(
            "The mean model explains the series exactly, so there is no noise to fit."
        )
    series /= np.append(norms[:-1], spread)[:, None]
    basis = np.diag(1 / norms[:-1])
    if has_free_constant:
        basis[0] -= centres[:-1] / norms[:-1]
        offsets[0] += centres[-1] - offsets @ centres[:-1]
    return Regression(
        _build_series_solver(problem.model, data, series), names, offsets, basis, spread
    )


def _build_track_regression(data: Tracks, problem: GaussianProblem) -> Regression:
    model, dimension = problem.model, data.values.shape[1]
    names = tuple(name for name in model.get_names("mean") if name in problem.free_names)
    is_free = [name in names for name in model.get_names("mean")]
    design = model.mean_model.build_design_matrix(data.steps, data.dt)
    design = design[:, is_free[: design.shape[1]]]
    norms = np.abs(design).max(0)
    values = _subtract_fixed_mean(problem)
    increments = build_track_increments(model, data.steps, np.hstack([design / norms, values]))
    spread = float(np.ptp(increments.values[:, len(norms) :]) or 1)
    increments.values[:, len(norms) :] /= spread
    solver = PooledSolver(_build_track_solvers(increments, len(norms)), dimension)
    basis = np.diag(np.tile(1 / norms, dimension))
    return Regression(solver, names, np.zeros(len(names)), basis, spread)


def _subtract_fixed_mean(problem: GaussianProblem) -> FloatArray:
    fixed = {
        name: lower if lower == upper else 0 for name, (lower, upper) in problem.bounds.items()
    }
    return subtract_mean(problem, fixed)


def _require_full_rank(gram: FloatArray, names: tuple[str, ...]) -> None:
    if not names:
        return
    norms = np.sqrt(gram.diagonal()).clip(1e-150)
    eigenvalues, axes = np.linalg.eigh(gram / np.outer(norms, norms))
    if eigenvalues[0] < MIN_DESIGN_EIGENVALUE:
        collinear = [name for name, w in zip(names, axes[:, 0], strict=True) if abs(w) > 1e-3]
        raise DegenerateModelError(
            f"The mean's terms {', '.join(collinear)} are constant or collinear at the observed "
            "times, so their coefficients cannot be estimated. Remove one of them."
        )


def _build_series_solver(model: GaussianModel, data: Observations, series: FloatArray) -> Solver:
    """Return the solver for the rows of `series`, observed at the data's times."""
    if data.is_complete:
        return build_grid_solver(model.build_path(series), model.has_level)
    steps = data.steps
    grid_size = int(steps[-1]) + 1
    missing_count = grid_size - len(steps)
    max_missing_count = min(MAX_INDICATOR_COUNT, MAX_INDICATOR_VALUES / grid_size)
    if data.on_grid and missing_count <= max_missing_count:
        observed = steps.astype(int)
        is_missing = np.ones(grid_size, dtype=bool)
        is_missing[observed] = False
        missing = np.flatnonzero(is_missing)
        filled = np.zeros((missing_count + len(series), grid_size))
        filled[np.arange(missing_count), missing] = 1
        for row, values in zip(filled[missing_count:], series, strict=True):
            row[observed] = values
            row[missing] = np.interp(missing, steps, values)
        solver = build_grid_solver(model.build_path(filled), model.has_level)
        return MissingValueSolver(solver, missing_count)
    if len(steps) > MAX_RECURSION_LENGTH:
        raise ValueError(
            f"With gaps or irregular times the limit is {MAX_RECURSION_LENGTH:,} observations, and "
            f"this series has {len(steps):,}. Fit a part of it, or a stretch with no gaps."
        )
    # Runs of neighbours show the short lags, and evenly spread points the long ones.
    indices, stride = np.arange(len(steps)), max(1, len(steps) // (SUBSAMPLE_SIZE // 2))
    is_kept = (indices % stride == 0) | (indices // SUBSAMPLE_RUN_LENGTH % stride == 0)
    return InnovationsSolver(
        model.build_increments(steps, np.ascontiguousarray(series.T)),
        model.build_increments(steps[is_kept], series.T[is_kept]),
        compute_lag_range(steps),
    )


def _build_track_solvers(increments: Increments, design_count: int) -> list[Solver]:
    """Return a solver for the short complete tracks and one for the rest, where there are any."""
    starts, ends, values = increments
    first_rows = np.flatnonzero(np.append(True, starts[1:] < ends[:-1]))
    lengths = np.diff(first_rows, append=len(starts))
    durations = ends[first_rows + lengths - 1] - starts[first_rows]
    is_toeplitz = (durations == lengths) & (lengths <= MAX_TOEPLITZ_LENGTH)
    solvers: list[Solver] = []
    if is_toeplitz.any():
        longest = np.argmax(lengths * is_toeplitz)
        design = values[first_rows[longest] :][: lengths[longest], :design_count]
        is_observed = np.arange(len(design)) < lengths[is_toeplitz, None]
        padded = np.zeros((*is_observed.shape, values.shape[1] - design_count))
        padded[is_observed] = values[np.repeat(is_toeplitz, lengths), design_count:]
        solvers.append(ToeplitzSolver(design, padded, lengths[is_toeplitz]))
    if not is_toeplitz.all():
        others = _select_increments(increments, np.repeat(~is_toeplitz, lengths))
        subsample = _select_increments(others, np.arange(len(others.ends)) < SUBSAMPLE_SIZE)
        solvers.append(InnovationsSolver(others, subsample, (1, durations.max() + 1)))
    return solvers


def _select_increments(increments: Increments, is_selected: BoolArray) -> Increments:
    return Increments(*(array.compress(is_selected, axis=0) for array in increments))
