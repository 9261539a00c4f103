"""Monte Carlo studies of the estimators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from fsdelib.data.regressors import get_regressor_names
from fsdelib.estimators.options import METHODS, FitOptions
from fsdelib.fitting import build_distance_estimator, fit_series
from fsdelib.models.base import Model
from fsdelib.models.simulation import simulate
from fsdelib.parallel import run_jobs
from fsdelib.typedefs import FloatArray, Params, Seed
from fsdelib.validation import validate_count, validate_number

type FitArguments = Mapping[str, Any]  # keyword arguments of `fit`, of many types
type Row = dict[str, object]


def study(
    model: Model,
    params: Mapping[str, float],
    n: int,
    *,
    dt: float,
    replications: int = 100,
    methods: str | Sequence[str] | Mapping[str, FitArguments] = ("likelihood",),
    seed: Seed = 0,
    n_jobs: int | None = None,
    intervals: bool = False,
    **options: object,
) -> pd.DataFrame:
    """Simulate independent series, and fit each by several methods.

    Parameters
    ----------
    model, params, n, dt
        As in `simulate`.
    replications : int, default 100
        The number of series. Every method sees the same ones.
    methods : list of names, or dict, default ("likelihood",)
        A dict maps a label of your choice to keyword arguments of `fit`, `model` included.
    seed : int or Generator, default 0
        The table depends on it alone, and not on `n_jobs` or on the backend.
    n_jobs : int, optional
        As in joblib, whose current backend does the work: inside
        ``joblib.parallel_config(backend="dask")`` that is a Dask cluster. By default, one process.
    intervals : bool, default False
        Whether to add the columns `std_err`, `lower` and `upper` (95%).
    **options
        Keyword arguments of `fit` for every method, such as `fixed`. Here `model_selection`
        defaults to False.

    Returns
    -------
    DataFrame
        A row for each `replication`, `method` and `parameter`, with `truth`, `estimate`,
        `converged`, `warnings` and `failure`. A fit that fails has its message in `failure`
        and NaN for its estimates, and the others go on.

    Raises
    ------
    ValueError
        If an option is invalid, or if every fit fails.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> params = {"sigma": 1, "hurst": 0.3}
    >>> table = fsde.study(fsde.FGN(), params, 500, dt=1, replications=20)
    >>> print(f"{table.query('parameter == "hurst"')['estimate'].mean():.1f}")
    0.3
    """
    model, truth = model.resolve_params(params)
    n, dt = validate_count("n", n), validate_number("dt", dt, 0)
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods
        methods = {name: {"method": name} for name in names}
    plans = {}
    for label, arguments in methods.items():
        method = label if label in METHODS else "likelihood"
        defaults = {"model": model, "dt": dt, "method": method, "model_selection": False}
        plans[label] = _build_plan(defaults | options | dict(arguments))
    replication_count = validate_count("replications", replications)
    seeds = np.random.default_rng(seed).integers(2**63, size=(replication_count, 2))
    job = _Replication(model, truth, n, dt, plans, intervals)
    tables = run_jobs(job, list(enumerate(seeds.tolist())), "study", n_jobs)
    table = pd.DataFrame([row for rows in tables for row in rows])
    if table["failure"].astype(bool).all():
        raise ValueError(f"Every fit failed. The first error was {table['failure'].iloc[0]}")
    return table


@dataclass(frozen=True)
class _Plan:
    """The validated arguments of one method's fits."""

    options: FitOptions
    tuning: FitArguments
    data_arguments: FitArguments  # dt, times, exog and any seed


def _build_plan(arguments: FitArguments) -> _Plan:
    tuning = {name: value for name, value in arguments.items() if value is not None}
    data_arguments = {name: tuning.pop(name, None) for name in ("dt", "times", "exog")}
    if "seed" in tuning:
        data_arguments["seed"] = tuning.pop("seed")
    names = [field.name for field in fields(FitOptions) if field.name in tuning]
    stated = {name: tuning.pop(name) for name in names}
    stated |= {name: dict(stated[name]) for name in ("fixed", "bounds") if name in stated}
    options = FitOptions(**stated, regressor_names=get_regressor_names(data_arguments["exog"]))
    build_distance_estimator(options.method, tuning)  # validates the tuning options
    return _Plan(options, tuning, data_arguments)


@dataclass(frozen=True, eq=False)  # Dask hashes the job
class _Replication:
    """The job that simulates one series and fits it by every plan."""

    model: Model
    truth: Params
    n: int
    dt: float
    plans: dict[str, _Plan]
    has_intervals: bool

    def __call__(self, task: tuple[int, list[int]]) -> list[Row]:
        index, (path_seed, fit_seed) = task
        path: FloatArray | None = None
        rows: list[Row] = []
        for label, plan in self.plans.items():
            names = plan.options.build_stated_model().names
            columns: dict[str, Mapping[str, float]] = {"estimate": {}}
            if self.has_intervals:
                columns |= {"std_err": {}, "lower": {}, "upper": {}}
            status = {"converged": False, "warnings": "", "failure": ""}
            try:
                if path is None:
                    path = simulate(self.model, self.truth, self.n, dt=self.dt, seed=path_seed)
                arguments = {"seed": fit_seed} | dict(plan.data_arguments)
                result = fit_series(path, options=plan.options, tuning=plan.tuning, **arguments)
                names, columns["estimate"] = result.model.names, result.params
                if self.has_intervals:
                    columns |= {"std_err": result.std_err, **result.conf_int()}
                status |= {"converged": result.converged, "warnings": " ".join(result.warnings)}
            except Exception as error:  # one failed fit must not lose the rest of a long study
                status["failure"] = f"{type(error).__name__}: {error}"
            for name in names:
                row: Row = {"replication": index, "method": label, "parameter": name}
                row["truth"] = self.truth.get(name, math.nan)
                row |= {column: values.get(name, math.nan) for column, values in columns.items()}
                rows.append(row | status)
        return rows
