"""`fit` and `fit_tracks`: from a user's data to a result."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial, singledispatch
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.data.observations import Observations, prepare_observations
from fsdelib.data.regressors import align_regressors, get_regressor_names
from fsdelib.data.tracks import TrackCollection, prepare_tracks
from fsdelib.estimators.estimate import Estimator
from fsdelib.estimators.maximum_likelihood import estimate_by_likelihood
from fsdelib.estimators.options import FitOptions, Method
from fsdelib.models.base import Model
from fsdelib.models.driftless import FBM
from fsdelib.models.fou import FOU
from fsdelib.models.gaussian import GaussianModel
from fsdelib.models.mean_model import TREND_NAMES
from fsdelib.parallel import limit_blas_threads
from fsdelib.problem import Problem, UserBounds, build_bounds
from fsdelib.results.result import FitWarning, Result
from fsdelib.typedefs import FloatArray, Seed
from fsdelib.validation import validate_choice

SEED_PATTERN_LENGTH = 4096


def fit(
    y: ArrayLike,
    *,
    dt: float | None = None,
    times: ArrayLike | None = None,
    model: Model = FOU(),  # noqa: B008  (immutable)
    method: Method = "likelihood",
    fixed: Mapping[str, float] | None = None,
    bounds: UserBounds | None = None,
    trend: int | None = None,
    period: float | None = None,
    exog: ArrayLike | None = None,
    stationary: bool | None = None,
    model_selection: bool = True,
    seed: Seed = 0,
    **tuning: object,
) -> Result:
    """Estimate a model's parameters from one series.

    For `FOU`, `FBM` and `FGN`, an option that is None is "not stated": it is chosen from the
    data, and the intervals allow for that choice. What is stated is never overridden.

    Parameters
    ----------
    y : list, array, Series or DataFrame
        One observation a row; NaN marks a missing one. An index of dates or times gives the times.
    dt : float, optional
        The length of one step, the paper's h, in the unit of time that the estimates should have.
        By default it is the step of the times or dates, and 1 for plain rows, trading days,
        months, quarters and years.
    times : array_like, optional
        A number or a date for each row. By default the index of `y` is used.
    model : FOU, FBM, FGN or SDE, default FOU()
        The process, with what is known about how it was measured, as in ``FOU(window=1)``.
    method : {"likelihood", "oracle", "euler"}, default "likelihood"
        The likelihood is exact for Gaussian models, and a bias-corrected quasi-likelihood for an
        `SDE`. The other two are the paper's estimators (1.2) and (1.3); they select nothing.
    fixed : dict, optional
        Values of the parameters that are known. Naming `noise` or `trend` states that term.
    bounds : dict, optional
        The paper's Θ, as ``{"xi": (0.1, 10)}``. By default H lies in [0.01, 0.99].
    trend : {0, 1, 2}, optional
        The degree of a polynomial in the time since the first observation, with the coefficients
        `trend` and `trend2`. By default 0 or 1 is selected.
    period : float, optional
        The length of a cycle in steps, such as 12; 0 for none. BIC chooses up to six harmonics,
        with the coefficients `cos1`, `sin1` and so on. By default an annual or a daily cycle is
        considered where there are dates.
    exog : array_like, Series or DataFrame, optional
        Regressors, with a row for each row of `y`. Each column's name is that of its coefficient.
    stationary : bool, optional
        False lets an `FOU` path start anywhere. By default it is selected.
    model_selection : bool, default True
        If False, what is not stated is absent.
    seed : int or Generator, default 0
        For methods that simulate. Anything that `numpy.random.default_rng` takes.
    **tuning
        The options of the paper's estimators, which `DistanceOptions` describes.

    Returns
    -------
    Result

    Warns
    -----
    FitWarning
        Once for each entry of `Result.warnings`.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> y = fsde.datasets.load("nino12")  # monthly means
    >>> result = fsde.fit(y, dt=1 / 12, model=fsde.FOU(window=1, noise=True))
    >>> print(f"{result.params['hurst']:.2f}")
    0.61
    """
    options = FitOptions(
        model=model,
        method=method,
        fixed={} if fixed is None else dict(fixed),
        bounds={} if bounds is None else dict(bounds),
        trend=trend,
        period=period,
        regressor_names=get_regressor_names(exog),
        stationary=stationary,
        model_selection=model_selection,
    )
    return _issue_warnings(fit_series(y, dt, times, exog, seed, options, tuning))


def fit_tracks(
    tracks: TrackCollection,
    *,
    dt: float | None = None,
    model: Model = FBM(),  # noqa: B008  (immutable)
    fixed: Mapping[str, float] | None = None,
    bounds: UserBounds | None = None,
    trend: int | None = None,
    model_selection: bool = True,
    **options: object,
) -> Result:
    """Estimate the parameters that many short tracks share.

    The coordinates are independent copies of one process. Each track has its own start (`FBM`) or
    level (`FOU`). With ten tracks or more, the intervals are clustered by track.

    Parameters
    ----------
    tracks : dict or list of array_like, Series or DataFrame
        Each of shape (n,) or (n, d), as from `read_tracks`. NaN or a hole in the index of frames
        marks a missing frame. Tracks with fewer than 3 points are left out, and counted.
    dt : float, optional
        The length of one frame. By default it is the step of the tracks' indexes, or else 1.
    model : FBM, FOU or FGN, default FBM()
        The process, with the camera's exposure and noise if known: ``FBM(window=1, noise=True)``.
    fixed, bounds : dict, optional
        As in `fit`. The names `trend` and `mean` stand for every coordinate's.
    trend : {0, 1, 2}, optional
        1 gives each coordinate a velocity that all tracks share, named `trend_x` and so on, or
        `trend` if there is one coordinate. By default 0 or 1 is selected.
    model_selection : bool, default True
        If False, what is not stated is absent.
    **options
        The other options of `fit`. Those that need one long series are refused unless neutral.

    Returns
    -------
    Result

    Examples
    --------
    >>> import fsdelib as fsde
    >>> tracks = fsde.fbm(20, 0.3, paths=200, seed=0)
    >>> result = fsde.fit_tracks(list(tracks), model=fsde.FBM(noise=False, window=0))
    >>> print(f"{result.params['hurst']:.1f}")
    0.3
    """
    if not isinstance(model, GaussianModel):
        raise ValueError(f"fit_tracks takes FBM(), FOU() or FGN(), not {model!r}.")
    _refuse_series_options(options)
    data = prepare_tracks(tracks, dt)
    fixed = {} if fixed is None else dict(fixed)
    bounds = {} if bounds is None else dict(bounds)
    coordinates = data.names if len(data.names) > 1 else ()
    # Tracks have their own levels, which leaves a constant only in the mean of a noise.
    has_constant = model.mean_model.has_constant and not model.has_level
    model = model.include_terms([*fixed, *bounds])
    fit_options = FitOptions(
        model=model.replace_mean(has_constant=has_constant, coordinates=coordinates),
        fixed=_expand_coordinates(fixed, coordinates),
        bounds=_expand_coordinates(bounds, coordinates),
        trend=trend,
        model_selection=model_selection,
    )
    stated = cast(GaussianModel, fit_options.build_stated_model().bind_step(data.dt, on_grid=True))
    track_bounds = build_bounds(stated, data, fit_options.fixed, fit_options.bounds)
    optional = fit_options.list_optional_terms(on_grid=True, calendar_periods=())
    with limit_blas_threads:
        estimate = estimate_by_likelihood(Problem(stated, data, track_bounds), optional)
        return _issue_warnings(Result(estimate, "likelihood"))


@limit_blas_threads
def fit_series(
    y: ArrayLike,
    dt: float | None,
    times: ArrayLike | None,
    exog: ArrayLike | None,
    seed: Seed,
    options: FitOptions,
    tuning: Mapping[str, object],
) -> Result:
    """Do the work of `fit`, and issue no warning."""
    data = prepare_observations(y, dt, times)
    model = options.build_stated_model().bind_step(data.dt, data.on_grid)
    if len(data.names) != model.dimension:
        raise ValueError(
            f"{model} describes {model.dimension} series, but the data have {len(data.names)} "
            f"column(s): {', '.join(data.names)}. Choose the column(s) to fit."
        )
    estimator = build_distance_estimator(options.method, tuning)
    estimator = estimator or _build_likelihood_estimator(model, data, options)
    bounds = build_bounds(model, data, options.fixed, options.bounds)
    regressors = None if exog is None else align_regressors(exog, y, data)
    problem = Problem(model, data, bounds, _derive_seed(seed, data.values), regressors)
    return Result(estimator(problem), options.method)


def build_distance_estimator(method: Method, tuning: Mapping[str, object]) -> Estimator | None:
    """Validate `tuning`, and return the paper's estimator if `method` names one."""
    if method == "likelihood":
        if tuning:
            raise ValueError(
                f"The likelihood takes no option {', '.join(tuning)}. "
                "Tuning options are for method='oracle' and method='euler'."
            )
        return None
    # These load SciPy's optimisers, which the default fit does without.
    from fsdelib.estimators.distance_options import DistanceOptions
    from fsdelib.estimators.minimum_distance import estimate_by_minimum_distance

    for name in tuning:
        validate_choice("An option of fit", name, [field.name for field in fields(DistanceOptions)])
    options = DistanceOptions(**tuning)  # type: ignore[arg-type]  # it validates the values
    return partial(estimate_by_minimum_distance, method=method, options=options)


@singledispatch
def _build_likelihood_estimator(model: Model, data: Observations, options: FitOptions) -> Estimator:
    from fsdelib.estimators.indirect_inference import estimate_by_indirect_inference

    return estimate_by_indirect_inference


@_build_likelihood_estimator.register
def _build_gaussian_estimator(
    model: GaussianModel, data: Observations, options: FitOptions
) -> Estimator:
    optional = options.list_optional_terms(data.on_grid, data.calendar_periods)
    return partial(estimate_by_likelihood, optional=optional, compares_fgn=options.model_selection)


def _refuse_series_options(options: Mapping[str, object]) -> None:
    """Refuse the options of `fit` that need one long series, unless they ask for nothing."""
    neutral_values = {"method": "likelihood", "period": 0, "stationary": True}
    for name, value in options.items():
        validate_choice("An option of fit_tracks", name, [*neutral_values, "exog", "times", "seed"])
        is_neutral = value is None or (name in neutral_values and value == neutral_values[name])
        if not is_neutral and name != "seed":
            raise ValueError(f"This value of {name} applies to one series, and not to tracks.")


def _expand_coordinates[T](
    constraints: Mapping[str, T], coordinates: Sequence[str]
) -> dict[str, T]:
    """Apply a constraint on `mean` or `trend` to each coordinate's copy of it."""
    expanded: dict[str, T] = {}
    for name, value in constraints.items():
        if coordinates and name in ("mean", *TREND_NAMES):
            expanded |= {f"{name}_{coordinate}": value for coordinate in coordinates}
        else:
            expanded[name] = value
    return expanded


def _issue_warnings(result: Result) -> Result:
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=3)
    return result


def _derive_seed(seed: Seed, values: FloatArray) -> int:
    """Mix the seed with the pattern of the series' turning points, which no unit changes.

    With one draw of noise for every series, its error would be a bias that they all share.
    """
    is_rising = np.diff(values[:SEED_PATTERN_LENGTH, 0]) > 0
    pattern = zlib.crc32(np.packbits(is_rising[1:] == is_rising[:-1]).tobytes())
    return int(np.random.default_rng(seed).integers(2**63)) ^ pattern
