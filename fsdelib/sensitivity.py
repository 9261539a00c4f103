"""Local identifiability of any model, from the Jacobian of its stationary law."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fsdelib.estimators import contrasts
from fsdelib.estimators.augmentation import DEFAULT_LAGS, LagMaps
from fsdelib.estimators.law_families import (
    EulerFamily,
    EulerGrid,
    build_oracle_family,
)
from fsdelib.estimators.laws import Law
from fsdelib.estimators.separability import (
    MIN_WEIGHT,
    MIN_Z_SCORE,
    PATH_COUNT,
    decompose_jacobians,
)
from fsdelib.models.base import Model
from fsdelib.models.grid_simulation import estimate_burn_in
from fsdelib.parallel import limit_blas_threads
from fsdelib.typedefs import FloatArray, Params, Seed
from fsdelib.validation import validate_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FREQUENCY_COUNT = 256
EULER_RESOLUTION = 0.025  # rate × γ, which biases the law by about 1%
MAX_DIMENSIONLESS_RATE = 1000  # rate × dt at which a path holds only 50 observations
PATH_DURATION = 5000  # in time constants of the drift, if the limits on a path allow it
MAX_POINT_COUNT = 100_000  # of one path
MAX_STEP_COUNT = 2**21  # of one path, which bounds the time to a few seconds


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """How far the stationary law moves along each principal direction of the parameters.

    `local_identifiability` returns it. Print it for a summary.

    Attributes
    ----------
    singular_values : DataFrame
        A row for each direction, the most sensitive first. `value` is the change in d_CF,p for
        a unit step, `error` is its simulation error, and `visible` says whether it is
        distinguishable from zero.
    directions : DataFrame
        The same rows, with a column for each free parameter. Changes are relative to each
        parameter's value, and absolute for H and for a parameter that is 0.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> check = fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=1, fixed=["mean"])
    >>> check.singular_values["visible"].tolist()
    [True, True, False]
    """

    singular_values: pd.DataFrame
    directions: pd.DataFrame

    @property
    def identifiable(self) -> bool:
        """Whether every direction moves the law.

        The property is local, so it does not exclude a distant parameter with the same law.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
        >>> fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=1).identifiable
        False
        """
        return bool(self.singular_values["visible"].all())

    @property
    def hidden(self) -> list[str]:
        """The directions along which the law does not move, as combinations of parameters.

        Examples
        --------
        >>> import fsdelib as fsde
        >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.5}
        >>> fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=0, fixed=["hurst"]).hidden
        ['+0.89 xi +0.45 sigma']
        """
        return list(itertools.compress(self._format_directions(), ~self.singular_values["visible"]))

    def plot(self) -> Figure:
        """Draw the singular values, with error bars of three simulation errors.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import fsdelib as fsde
        >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
        >>> figure = fsde.local_identifiability(fsde.FOU(), params, dt=0.1).plot()
        """
        import matplotlib.pyplot as plt

        figure, ax = plt.subplots(layout="constrained")
        table = self.singular_values
        # A non-breaking space keeps each weight on the same line as its parameter.
        labels = [textwrap.fill(label, 24) for label in self._format_directions("\xa0")]
        colours = np.where(table["visible"], "C0", "C1")
        bars = ax.barh(labels, table["value"], xerr=MIN_Z_SCORE * table["error"], color=colours)
        ax.bar_label(bars, np.where(table["visible"], "", "hidden"), padding=3)
        ax.set_xscale("symlog", linthresh=1e-4)  # linear near 0, so that an exact zero is drawn
        ax.set(xlim=(0, None), xlabel="change in the stationary law, for a unit step")
        ax.invert_yaxis()
        return figure

    def __repr__(self) -> str:
        table = self.singular_values
        verdict = "Locally identifiable: every change of the parameters moves the stationary law."
        if not self.identifiable:
            is_exact = (table["error"][~table["visible"]] == 0).all()
            caveat = "" if is_exact else ", or too faint for the simulation to resolve"
            verdict = f"Not identifiable{caveat}: a change along {'; or '.join(self.hidden)}."
        lines = [textwrap.fill(verdict, 80), "Singular values, simulation errors and directions:"]
        for label, row in zip(self._format_directions(), table.itertuples(), strict=True):
            suffix = "" if row.visible else "  (hidden)"
            lines.append(f"{row.value:9.2g} ± {row.error:<8.1g} {label}{suffix}")
        return "\n".join(lines)

    def _format_directions(self, separator: str = " ") -> list[str]:
        labels = []
        for _, weights in self.directions.iterrows():
            terms = weights[weights.abs() >= MIN_WEIGHT].items()
            labels.append(" ".join(f"{weight:+.2f}{separator}{name}" for name, weight in terms))
        return labels


@limit_blas_threads
def local_identifiability(
    model: Model,
    params: Mapping[str, float],
    *,
    dt: float,
    lags: ArrayLike | None = None,
    fixed: Collection[str] = (),
    seed: Seed = 0,
) -> Sensitivity:
    """Check numerically whether the law of the augmented process determines θ near `params`.

    The check is the rank of the Jacobian of the law's characteristic function. For a Gaussian
    model the Jacobian is exact. For an `SDE` it comes from the tangents of twelve independent
    Euler paths, whose scatter gives the simulation errors.

    Identifiability concerns unlimited data. A small singular value means that a finite series
    determines that direction only roughly; `plan_experiment` gives the length that it needs.

    Parameters
    ----------
    model : FOU, FBM, FGN or SDE
        The model to check.
    params : dict
        The parameter values at which to check it, as in `simulate`.
    dt : float
        The time between observations. For an `SDE` it is limited to 1000 time constants.
    lags : int, list of int, or matrix, optional
        The augmented process, as in `augment`. The default is the lags 1, 2, 3, 6 and 12.
    fixed : collection of str, default ()
        The names of the parameters that are known. The coefficients of a trend, a cycle or a
        regressor count as known, since they are no part of the stationary law.
    seed : int or numpy.random.Generator, default 0
        The seed of the Euler paths.

    Returns
    -------
    Sensitivity

    Examples
    --------
    >>> import fsdelib as fsde
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> fsde.local_identifiability(fsde.FOU(), params, dt=0.1, lags=2).identifiable
    True
    """
    theta = model.validate_params(params)
    dt = validate_number("dt", dt, 0)
    fixed_names = [model.get_parameter(name).name for name in fixed]
    fixed_names += [name for name in model.get_names("mean") if name != "mean"]
    names = [name for name in model.names if name not in fixed_names]
    if not names:
        raise ValueError(f"fixed names every parameter of {model}; at least one must be free.")
    lag_maps = LagMaps(DEFAULT_LAGS if lags is None else lags)
    family = build_oracle_family(model, lag_maps, dt) or _build_euler_family(
        model, theta, lag_maps, dt, seed
    )
    scales = np.array([1 if name == "hurst" else abs(theta[name]) or 1 for name in names])
    jacobians = _compute_jacobians(model, family.draw_laws(theta, names, range(PATH_COUNT)))
    spectrum = decompose_jacobians(scales[:, None] * jacobian for jacobian in jacobians)
    table = {"value": spectrum.values, "error": spectrum.errors, "visible": spectrum.is_nonzero}
    return Sensitivity(pd.DataFrame(table), pd.DataFrame(spectrum.directions, columns=names))


def _build_euler_family(
    model: Model, params: Params, lag_maps: LagMaps, dt: float, seed: Seed
) -> EulerFamily:
    """Return Euler paths from a typical state, with a number of steps that dt does not raise."""
    y0, rate, _ = estimate_burn_in(model, params, dt)
    if rate * dt > MAX_DIMENSIONLESS_RATE:
        raise ValueError(
            f"dt = {dt:g} is {rate * dt:.0f} time constants of the drift; the limit is "
            f"{MAX_DIMENSIONLESS_RATE}. Use a smaller dt."
        )
    stride = max(1, math.ceil(rate * dt / EULER_RESOLUTION))
    point_count = min(PATH_DURATION / (rate * dt), MAX_STEP_COUNT / stride, MAX_POINT_COUNT)
    grid = EulerGrid(dt / stride, stride, int(point_count))
    return EulerFamily(model, lag_maps, grid, y0, np.random.default_rng(seed))


def _compute_jacobians(model: Model, laws: Iterator[Law]) -> Iterator[FloatArray]:
    """Yield the derivatives of each law's features, in coordinates that whiten the first law."""
    contrast = None
    for law in laws:
        with np.errstate(all="ignore"):
            mean, covariance = law.compute_moments()
        if not np.isfinite(covariance).all():
            raise ValueError("The path diverges, so there is no stationary law to examine.")
        if contrast is None:
            p = contrasts.choose_exponent(model, mean.size)
            nodes = contrasts.build_quadrature(mean.size, p, FREQUENCY_COUNT)
            contrast = contrasts.build_cf_contrast(law, nodes, standardize=True)
        yield contrast.compute_features(law)[1:]
