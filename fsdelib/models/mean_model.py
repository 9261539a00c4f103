"""The mean of the observations as a linear model: a constant, a trend, a cycle and regressors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsdelib.models.parameters import Parameter
from fsdelib.typedefs import FloatArray, Params

TREND_NAMES = ("trend", "trend2")
MAX_HARMONIC_COUNT = 6


@dataclass(frozen=True)
class MeanModel:
    """The deterministic part of the observations. Time counts from the first of them."""

    has_constant: bool = False
    trend_degree: int = 0
    period: float = 0.0  # of the cycle, in steps
    harmonic_count: int = 0
    regressor_names: tuple[str, ...] = ()
    has_free_start: bool = False  # whether a nuisance multiple of e^(−ξt) is added
    coordinates: tuple[str, ...] = ()  # if given, each has its own copy of the coefficients

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names of the columns of the design matrix."""
        names = ["mean"] if self.has_constant else []
        names += TREND_NAMES[: self.trend_degree]
        for harmonic in range(1, self.harmonic_count + 1):
            names.append(f"cos{harmonic}")
            if not math.isclose(2 * harmonic, self.period):  # else the sine is 0 at every step
                names.append(f"sin{harmonic}")
        return (*names, *self.regressor_names)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The coefficients, coordinate by coordinate."""
        suffixes = [f"_{coordinate}" for coordinate in self.coordinates] or [""]
        names = [name + suffix for suffix in suffixes for name in self.column_names]
        return tuple(Parameter(name, "mean", default=0.0) for name in names)

    @property
    def descriptions(self) -> list[str]:
        """Each term but the constant, in words."""
        terms = []
        if self.trend_degree:
            terms.append("linear trend" if self.trend_degree == 1 else "quadratic trend")
        if self.harmonic_count:
            terms.append(f"cycle of {self.period:.6g} steps")
        if self.regressor_names:
            terms.append("regressors")
        if self.has_free_start:
            terms.append("free start")
        return terms

    def build_design_matrix(
        self, steps: FloatArray, dt: float, regressors: FloatArray | None = None
    ) -> FloatArray:
        """Return the columns at the times `steps`. Without `regressors`, theirs are zero."""
        design = np.zeros((len(steps), len(self.column_names)), order="F")
        columns = dict(zip(self.column_names, design.T, strict=True))
        if self.has_constant:
            columns["mean"][:] = 1
        for power, name in enumerate(TREND_NAMES[: self.trend_degree], 1):
            columns[name][:] = (steps * dt) ** power
        if self.harmonic_count:
            fundamental = np.exp(2j * np.pi / self.period * steps)
            wave = fundamental
            for harmonic in range(1, self.harmonic_count + 1):
                columns[f"cos{harmonic}"][:] = wave.real
                if f"sin{harmonic}" in columns:
                    columns[f"sin{harmonic}"][:] = wave.imag
                wave = wave * fundamental
        if self.regressor_names and regressors is not None:
            design[:, -len(self.regressor_names) :] = regressors
        return design

    def compute_mean(
        self, params: Params, steps: FloatArray, dt: float, regressors: FloatArray | None = None
    ) -> FloatArray:
        """Return the mean at the times `steps`, with a column for each coordinate."""
        coefficients = np.array([params[parameter.name] for parameter in self.parameters])
        coefficients = coefficients.reshape(len(self.coordinates) or 1, len(self.column_names))
        return self.build_design_matrix(steps, dt, regressors) @ coefficients.T


def count_harmonics(period: float) -> int:
    """Return how many harmonics of a cycle of `period` steps a fit may use."""
    return min(MAX_HARMONIC_COUNT, math.floor(period / 2 + 1e-9))
