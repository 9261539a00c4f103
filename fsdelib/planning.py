"""`plan_experiment`: the number of observations that a precision needs, at each step."""

import math
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import singledispatch
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import ndtri

from fsdelib.data.conversion import MAX_VALUES
from fsdelib.data.observations import MIN_OBSERVATIONS
from fsdelib.estimators.options import FitOptions
from fsdelib.estimators.quasi_maximum_likelihood import MAX_VALUES as MAX_SDE_VALUES
from fsdelib.inference.fisher_information import FisherInformation, compute_mean_information
from fsdelib.models.base import Model
from fsdelib.models.gaussian import GaussianModel
from fsdelib.models.mean_model import TREND_NAMES
from fsdelib.models.simulation import simulate
from fsdelib.parallel import limit_blas_threads
from fsdelib.studies import study
from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_number

MIN_EIGENVALUE = 1e-11  # of an information matrix with a unit diagonal; less is rounding error
MIN_LOADING = 0.01  # on a singular direction, for a parameter to be named in the error
# The length and the number of pilot series. Each median standard error is good to about 5%.
SHORT_PILOT = (1000, 16)
LONG_PILOT = (16_000, 6)
MIN_PILOT_DURATION = 20  # of the shorter pilot series, in time constants of the drift
MAX_PILOT_MULTIPLIER = 8  # of the pilot lengths at a fine step; it bounds the time to minutes


class ErrorCurve(NamedTuple):
    """The standard errors of the free parameters, as a function of the number of observations."""

    compute_std_errors: Callable[[int], Params]
    max_count: int  # the most observations that `fit` accepts


def plan_experiment(
    model: Model,
    params: Mapping[str, float],
    *,
    dt: ArrayLike,
    half_width: Mapping[str, float],
    level: float = 0.95,
    fixed: Mapping[str, float] | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Find how many equally spaced observations a precision needs, at each step.

    The plan is for ``fit(..., model_selection=False)``: what `model` and `params` do not state
    is absent. A half-width is a normal quantile times a standard error. For `FOU`, `FBM` and
    `FGN` that comes from the Fisher information, in hundredths of a second for each step. For an
    `SDE` it comes from 22 seeded pilot fits, which take 15 seconds or more for each step.

    The approximation is local. Check the plan with `study` if the half-width of a positive
    parameter exceeds a third of its value, if ξ dt exceeds 1, or if the target is a weak
    `noise`: the estimates are then skewed, and their errors can be larger than planned.

    Parameters
    ----------
    model : FOU, FBM, FGN or SDE
        The process and its measurement, as in ``FOU(window=1, noise=True)``. A window is the same
        fraction of every step. A fitted model's cycle and regressors are taken as known.
    params : dict or Series
        The values that the parameters are expected to have. Naming `noise` or `trend` states
        that term.
    dt : float or sequence of float
        The time between observations, or several to compare.
    half_width : dict
        The largest acceptable half-width of one or more intervals, as ``{"hurst": 0.02}``.
    level : float, default 0.95
        The confidence level of the intervals.
    fixed : dict or list of str, optional
        The parameters that will be known: their names, or their values, which override `params`.

    Returns
    -------
    DataFrame
        Indexed by `dt`. `n` is the least number of observations, from 10 up, that meets every
        target, and `duration` is `n` × `dt`. The other columns hold each free parameter's
        half-width at that `n`.

    Raises
    ------
    ValueError
        If no step reaches the precision. The message says why.

    Warns
    -----
    UserWarning
        For each step that does not reach it while another does. That row has missing values.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> plan = fsde.plan_experiment(fsde.FOU(), params, dt=[0.01, 0.1], half_width={"hurst": 0.05})
    >>> plan["n"].round(-1).tolist()
    [960, 3310]
    """
    FitOptions(model)  # validates the model
    if isinstance(fixed, Mapping | pd.Series):
        fixed = dict(fixed)
        params = dict(params) | fixed
    model, values = model.resolve_params(params)
    fixed_names = [fixed] if isinstance(fixed, str) else list(() if fixed is None else fixed)
    known = {name: values[model.get_parameter(name).name] for name in fixed_names}
    quantile = float(ndtri((1 + validate_number("level", level, 0, 1)) / 2))
    targets = _validate_targets(model, half_width, known)
    steps = [validate_number("dt", step, 0) for step in np.ravel(dt).tolist()]
    if not steps:
        raise ValueError("dt must hold at least one step.")

    rows: list[Params] = []
    failures = []
    for step in steps:
        try:
            with limit_blas_threads:
                curve = _build_error_curve(model, values, known, step)
                n, half_widths = _find_sample_size(curve, targets, quantile)
            rows.append({"n": n, "duration": n * step} | half_widths)
        except ValueError as error:
            rows.append({})
            failures.append(f"The precision is unreachable at dt = {step:g}. {error}")
    if len(failures) == len(steps):
        raise ValueError("\n".join(failures))
    for message in failures:
        warnings.warn(message, stacklevel=2)
    plan = pd.DataFrame(rows, index=pd.Index(steps, name="dt"))
    return plan.astype({"n": "Int64"}) if failures else plan


def _validate_targets(model: Model, half_width: Mapping[str, float], known: Params) -> Params:
    """Return the target half-widths, each positive and of a free parameter."""
    if clashes := {"n", "duration", "dt"} & (set(model.names) - set(known)):
        raise ValueError(f"Rename the parameter {min(clashes)!r}: the plan uses that label.")
    if not isinstance(half_width, Mapping | pd.Series) or not len(half_width):
        raise ValueError(f"half_width must be a dict, as {{'hurst': 0.02}}, not {half_width!r}.")
    targets = {}
    for name, value in half_width.items():
        if model.get_parameter(name).name in known:
            raise ValueError(f"{name} is fixed, so it has no interval. Drop it from half_width.")
        targets[name] = validate_number(f"The half-width of {name}", value, 0)
    return targets


def _find_sample_size(curve: ErrorCurve, targets: Params, quantile: float) -> tuple[int, Params]:
    """Return the least n that meets `targets`, and the half-widths there."""

    def compute_half_widths(n: int) -> Params:
        return {name: quantile * error for name, error in curve.compute_std_errors(n).items()}

    def meets_targets(n: int) -> bool:
        half_widths = compute_half_widths(n)
        return all(half_widths[name] <= target for name, target in targets.items())

    smallest = compute_half_widths(curve.max_count)
    if singular_names := [name for name in smallest if math.isinf(smallest[name])]:
        raise ValueError(
            f"The information is singular: no amount of data determines {', '.join(singular_names)}"
            ". Fix a parameter, or use a smaller dt."
        )
    for name, target in targets.items():
        if name not in smallest:
            raise ValueError(f"The plan takes {name} as known, so it has no interval.")
        if smallest[name] > target:
            raise ValueError(
                f"With {curve.max_count:,} observations, the most that fit accepts, the half-width "
                f"of {name} is {smallest[name]:.3g}, above the target {target:g}. "
                "Raise the target, fix a parameter, or change dt."
            )
    n = bisect_left(range(curve.max_count), True, MIN_OBSERVATIONS, key=meets_targets)
    return n, compute_half_widths(n)


@singledispatch
def _build_error_curve(model: Model, params: Params, known: Params, dt: float) -> ErrorCurve:
    """Join the standard errors of short and long pilot fits by a power of n."""
    path = simulate(model, params, SHORT_PILOT[0], dt=dt, seed=0).reshape(-1, model.dimension)
    pilot_duration = model.compute_rate(params, path) * dt * len(path)
    multiplier = MIN_PILOT_DURATION / max(pilot_duration, MIN_PILOT_DURATION / MAX_PILOT_MULTIPLIER)

    def run_pilot(length: int, replications: int) -> tuple[int, pd.Series]:
        n = round(length * max(1, multiplier))
        table = study(
            model, params, n, dt=dt, replications=replications, intervals=True, fixed=known
        )
        messages = table["warnings"] + table["failure"]
        if length == LONG_PILOT[0] and messages.astype(bool).mean() > 1 / 2:
            raise ValueError(f"Most pilot fits of {n:,} observations report: {messages.mode()[0]}")
        medians = table["std_err"].fillna(math.inf).groupby(table["parameter"], sort=False).median()
        return n, medians.drop(list(known))

    long_count, long_errors = run_pilot(*LONG_PILOT)
    short_count, short_errors = run_pilot(*SHORT_PILOT)
    exponents = np.log(long_errors / short_errors) / math.log(long_count / short_count)
    # An error scales as n^(−1/2), as n^(H−1) if it is that of a level, or as a mixture of them.
    exponents = exponents.clip(*sorted([-1 / 2, params["hurst"] - 1]))
    return ErrorCurve(
        lambda n: (long_errors * (n / long_count) ** exponents).fillna(math.inf).to_dict(),
        MAX_SDE_VALUES // model.dimension,
    )


@_build_error_curve.register
def _build_gaussian_error_curve(
    model: GaussianModel, params: Params, known: Params, dt: float
) -> ErrorCurve:
    """Invert the Fisher information, in which the mean is orthogonal to the covariance."""
    free_names = [name for name in model.names if name not in known]
    covariance_names = [name for name in free_names if name not in model.get_names("mean")]
    mean_names = [name for name in free_names if name in ("mean", *TREND_NAMES)]
    if "noise" in free_names and params["noise"] == 0:
        raise ValueError("The information on noise is 0 at noise = 0. Fix it, or make it positive.")
    # If the mean is estimated, only the increments inform on the other parameters.
    covariance_model = model.replace_mean(has_constant="mean" in known)
    information = FisherInformation(covariance_model, params, covariance_names, dt)

    def compute_std_errors(n: int) -> Params:
        mean_information = compute_mean_information(model, params, mean_names, dt, n)
        errors = _invert_information(block_diag(information.compute_matrix(n), mean_information))
        errors_by_name = dict(zip([*covariance_names, *mean_names], errors.tolist(), strict=True))
        return {name: errors_by_name[name] for name in free_names if name in errors_by_name}

    return ErrorCurve(compute_std_errors, MAX_VALUES)


def _invert_information(information: FloatArray) -> FloatArray:
    """Return the standard errors, which are infinite along a singular direction."""
    scales = np.sqrt(np.diag(information))
    eigenvalues, axes = np.linalg.eigh(information / np.outer(scales, scales))
    errors = np.sqrt(axes**2 @ (1 / eigenvalues.clip(MIN_EIGENVALUE))) / scales
    is_singular = (np.abs(axes[:, eigenvalues < MIN_EIGENVALUE]) > MIN_LOADING).any(axis=1)
    return np.where(is_singular, np.inf, errors)
