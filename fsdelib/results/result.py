"""What `fit` and `fit_tracks` return."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from fsdelib.data.regressors import prepare_future_regressors
from fsdelib.data.tracks import Tracks
from fsdelib.estimators.estimate import Estimate
from fsdelib.estimators.specification_checks import collect_warnings
from fsdelib.inference.prediction import VALUES_PER_STEP, compute_forecast
from fsdelib.parallel import limit_blas_threads
from fsdelib.results.summary import Summary, build_comparison, build_summary
from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_count, validate_number, validate_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FitWarning(UserWarning):
    """A reason to doubt a fit. `Result.warnings` lists the same messages.

    Examples
    --------
    >>> import warnings
    >>> import fsdelib as fsde
    >>> with warnings.catch_warnings(action="ignore", category=fsde.FitWarning):
    ...     result = fsde.fit(fsde.fbm(500, 0.5, seed=0), model_selection=False)
    >>> result.warnings[0][:25]
    'No mean reversion is seen'
    """


class Test(NamedTuple):
    """A standard normal statistic, and its two-sided p-value."""

    statistic: float
    p_value: float


class Result:
    """A fitted model.

    Attributes
    ----------
    model : FOU, FBM, FGN or SDE
        The model that was selected, with its window, its noise and its mean terms.
    params : Series
        Every parameter of `model`, the fixed ones included.
    loglik : float or None
        The log-likelihood at `params`, constants included. For `FBM` and for tracks it is that of
        the increments, and for an `SDE` the quasi-likelihood given the first observation.
    distance : float or None
        The distance that one of the paper's estimators attained.
    converged : bool
        Whether the search met its tolerance.
    warnings : list of str
        Reasons to doubt the fit, each with a remedy.
    alternatives : list
        Other local optima that fit about as well, each with `params`, `loglik` and `distance`.
    residuals : ndarray or None
        The standardised innovations of a likelihood fit, one a row.
    uncorrected : Series or None
        For an `SDE`, the quasi-likelihood's own maximum, before the correction for the step.
    trace : DataFrame or None
        The iterates of the descent (5.16).
    method, n, dt
        The estimator, the number of observations and the step.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12, model_selection=False)
    >>> result.n, round(result.loglik, 2)
    (732, -417.16)
    """

    def __init__(self, estimate: Estimate, method: str) -> None:
        self._estimate = estimate
        self._intervals: dict[float, pd.DataFrame] = {}
        self.model = estimate.problem.model
        self.method = method
        self.n = len(estimate.problem.data.steps)
        self.dt = estimate.problem.data.dt
        self.params = self._build_series(estimate.optimum.params)
        # With these a model that lacks the selected terms still accepts the parameters.
        self.params.attrs = self.model.describe_fitted_terms()
        self.loglik = estimate.optimum.loglik
        self.distance = estimate.optimum.distance
        self.converged = estimate.converged
        self.warnings = collect_warnings(estimate)
        self.alternatives = [
            optimum._replace(params=self._build_series(optimum.params))
            for optimum in estimate.alternatives
        ]
        self.residuals: FloatArray | None = estimate.residuals
        self.uncorrected = (
            self._build_series(estimate.uncorrected) if estimate.uncorrected else None
        )
        self.trace = None if estimate.trace is None else pd.DataFrame(estimate.trace)

    @cached_property
    @limit_blas_threads
    def std_err(self) -> pd.Series:
        """The standard errors under `model`, which are 0 if fixed and NaN on a bound.

        For the paper's estimators, the first use runs a parametric bootstrap.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12)
        >>> print(f"{result.std_err['hurst']:.2f}")
        0.05
        """
        errors = self._estimate.uncertainty.compute_std_errors()
        return self._build_series(dict.fromkeys(self.model.names, 0.0) | errors)

    @cached_property
    def model_comparison(self) -> pd.DataFrame:
        """A row for each candidate model, with its log-likelihood and its main parameters.

        The intervals compare `loglik` less `penalty`.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> table = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12).model_comparison
        >>> table["hurst"].round(2).to_dict()  # doctest: +NORMALIZE_WHITESPACE
        {'point samples': 0.7, 'step means': 0.46, 'noisy point samples': 0.7,
         'noisy step means': 0.61}
        """
        return build_comparison(self._estimate)

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, comparable only between models of the same observations.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> round(fsde.fit(fsde.datasets.load("nino12")).aic, 1)
        842.3
        """
        return self._compute_criterion(2)

    @property
    def bic(self) -> float | None:
        """Schwarz's criterion, comparable only between models of the same observations.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> round(fsde.fit(fsde.datasets.load("nino12")).bic, 1)
        860.7
        """
        return self._compute_criterion(math.log(self._estimate.problem.data.values.size))

    @limit_blas_threads
    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Return confidence intervals.

        For Gaussian models they come from the profile likelihood, and span every candidate model
        that the data cannot exclude. For an `SDE` they are Wald's, and for the paper's estimators
        they come from the bootstrap.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        DataFrame
            A row for each parameter, with the columns `lower` and `upper`.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12, model_selection=False)
        >>> result.conf_int().loc["hurst"].round(2).tolist()
        [0.6, 0.82]
        """
        level = validate_number("level", level, 0, 1)
        if level not in self._intervals:
            ends = self._estimate.problem.bounds | self._estimate.uncertainty.compute_intervals(
                level
            )
            table = np.array(list(ends.values()), dtype=float)
            self._intervals[level] = pd.DataFrame(table, list(ends), ["lower", "upper"])
        return self._intervals[level].copy()

    @limit_blas_threads
    def test_brownian(self) -> Test:
        """Test H = ½, by the likelihood ratio for Gaussian models and by Wald's test otherwise.

        Returns
        -------
        tuple
            The standard normal `statistic` and the two-sided `p_value`. Like the intervals, the
            test spans every candidate model that the data cannot exclude.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12).test_brownian().p_value > 0.05
        True
        """
        if "hurst" not in self._estimate.problem.free_names:
            raise ValueError("hurst was fixed, so there is nothing to test.")
        statistic = float(self._estimate.uncertainty.compute_brownian_statistic())
        return Test(statistic, float(2 * ndtr(-abs(statistic))))

    @limit_blas_threads
    def forecast(
        self, steps: int, level: float = 0.95, *, exog: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Forecast the next observations of a series, with its trend and its cycle.

        The band takes the fitted parameters as true, except that a Gaussian model allows for the
        error in the coefficients of its mean.

        Parameters
        ----------
        steps : int
            The number of future steps.
        level : float, default 0.95
            The probability of the band.
        exog : array_like or DataFrame, optional
            The regressors at those steps. It is required if the fit has regressors.

        Returns
        -------
        DataFrame
            The columns `mean`, `lower` and `upper`; in several dimensions, one of each a series.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12)
        >>> result.forecast(12).loc["2011-01-01"].round(1).to_dict()
        {'mean': -0.5, 'lower': -1.3, 'upper': 0.4}
        """
        steps, level = validate_count("steps", steps), validate_number("level", level, 0, 1)
        problem, params = self._estimate.problem, self._estimate.optimum.params
        if isinstance(problem.data, Tracks):
            raise ValueError("A forecast needs one series: use fit, with these parameters fixed.")
        validate_size(steps * VALUES_PER_STEP, "Forecast fewer steps.")
        index = problem.data.build_future_index(steps)
        regressors = prepare_future_regressors(exog, self.model.regressor_names, index)
        bands = compute_forecast(self.model, problem, params, steps, level, regressors)
        columns = pd.Index(["mean", "lower", "upper"])
        if len(problem.data.names) > 1:
            columns = pd.MultiIndex.from_product([columns, problem.data.names])
        return pd.DataFrame(np.hstack(list(bands)), index, columns)

    @limit_blas_threads
    def plot(self) -> Figure:
        """Draw the fit against the data; for tracks, the mean squared displacement.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import fsdelib as fsde
        >>> figure = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12).plot()
        >>> len(figure.axes)
        5
        """
        from fsdelib.results.plots import plot_fit

        return plot_fit(self._estimate)

    def summary(self) -> Summary:
        """Return the fit as text, which a notebook shows as a table. It starts no bootstrap.

        Returns
        -------
        str

        Examples
        --------
        >>> import fsdelib as fsde
        >>> result = fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12)
        >>> result.summary().splitlines()[1]
        '732 observations, step 0.08333, one row per calendar month'
        """
        table, footer = self.params.to_frame("estimate"), []
        if self.loglik is None:
            footer.append(f"Distance {self.distance:.4g}")
        else:
            footer.append(
                f"Log-likelihood {self.loglik:.2f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
            )
        uncertainty = self._estimate.uncertainty
        if uncertainty.needs_bootstrap:
            footer.append(
                "Standard errors need a bootstrap: use std_err, conf_int() or --bootstrap."
            )
        else:
            table = table.assign(**{"std err": self.std_err}, **self.conf_int())
            footer.append(f"Intervals: 95%, {uncertainty.description}")
            if "hurst" in self._estimate.problem.free_names:
                footer += _describe_test(self.test_brownian().p_value, table.loc["hurst"])
        return build_summary(self._estimate, table, footer, self.warnings)

    def to_dict(self) -> dict[str, object]:
        """Return the fit as JSON-ready values, with None for whatever is not a finite number.

        Returns
        -------
        dict
            For the paper's estimators, `std_err` and `conf_int` are None until they are computed.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> fsde.fit(fsde.datasets.load("nino12"), dt=1 / 12).to_dict()["model"]
        'FOU()'
        """
        has_errors = not self._estimate.uncertainty.needs_bootstrap
        values = {
            "model": repr(self.model),
            "method": self.method,
            "params": self.params,
            "std_err": self.std_err if has_errors else None,
            "conf_int": self.conf_int().to_dict("index") if has_errors else None,
            "alternatives": [optimum._asdict() for optimum in self.alternatives],
            "model_comparison": self.model_comparison.to_dict("index"),
        }
        for name in ("loglik", "aic", "bic", "distance", "n", "dt", "converged", "warnings"):
            values[name] = getattr(self, name)
        return {name: _convert_to_json(value) for name, value in values.items()}

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.4g}" for name, value in self.params.items())
        return f"<Result of {self.model} by {self.method}: {values}>"

    def _build_series(self, values: Params) -> pd.Series:
        return pd.Series(np.array([values[name] for name in self.model.names]), self.model.names)

    def _compute_criterion(self, penalty: float) -> float | None:
        if self.loglik is None:
            return None
        count = len(self._estimate.problem.free_names) + self.model.nuisance_count
        return penalty * count - 2 * self.loglik


def _describe_test(p_value: float, hurst: pd.Series) -> list[str]:
    if not math.isfinite(p_value):
        return []
    line = "Test of H = 1/2: p " + (f"= {p_value:.2g}" if p_value > 1e-6 else "< 1e-06")
    if p_value < 0.045 and hurst["lower"] < 0.5 < hurst["upper"]:  # clearly below the 5% level
        line += ", although the interval spans 1/2: the likelihood has maxima on both sides of it"
    return [line]


def _convert_to_json(value: object) -> object:
    if isinstance(value, dict | pd.Series):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
