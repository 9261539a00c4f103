"""A drift, differentiated by SymPy and compiled by Numba."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba import cfunc, types
from numpy.typing import NDArray

from fsdelib.compilation import compile_kernel
from fsdelib.numerics.integrators import DriftCallback
from fsdelib.typedefs import FloatArray

if TYPE_CHECKING:
    import sympy
    from numba.core.ccallback import CFunc

type DriftSource = str | sympy.Expr | Sequence[str | sympy.Expr]

RATE_SAMPLE_SIZE = 512  # states of a path at which the rate is measured


class DriftValues(NamedTuple):
    """A drift with m parameters and its derivatives, at n states of dimension d."""

    value: FloatArray  # b, of shape (n, d)
    jacobian: FloatArray  # ∇b, of shape (n, d, d)
    sensitivity: FloatArray  # ∂b/∂ξ, of shape (n, d, m)


class Drift:
    """The function b_ξ(y), from text or SymPy expressions."""

    def __init__(self, source: DriftSource) -> None:
        from fsdelib.models.drift_parser import parse_drift  # SymPy is slow to import

        self.expressions, self.states, self.symbols = parse_drift(source)
        self.names = tuple(symbol.name for symbol in self.symbols)
        self.dimension = len(self.states)

    @property
    def callback(self) -> DriftCallback:
        """The C function that evaluates the drift and its derivatives."""
        return _compile_source(self._source).ctypes

    def evaluate(self, states: FloatArray, xi: FloatArray) -> DriftValues:
        """Return b and its derivatives at `states`; NaN or infinity where they are undefined."""
        d = self.dimension
        states = np.array(states, dtype=float, order="C").reshape(-1, d)
        terms = np.empty((len(states), d * (1 + d + len(xi))))
        _evaluate_rows(self.callback, states, np.array(xi, dtype=float), terms)
        jacobian = terms[:, d : d + d * d].reshape(-1, d, d)
        sensitivity = terms[:, d + d * d :].reshape(len(states), d, len(xi))
        return DriftValues(terms[:, :d], jacobian, sensitivity)

    def compute_eigenvalues(self, path: FloatArray, xi: FloatArray) -> NDArray[np.complex128]:
        """Return the complex eigenvalues of ∇b at a sample of the states of `path`."""
        return np.linalg.eigvals(np.nan_to_num(self.evaluate(self._subsample(path), xi).jacobian))

    def compute_rate(self, path: FloatArray, xi: FloatArray) -> float:
        """Return the drift's rate along `path`, per unit of time: ξ for b = −ξy."""
        states = self._subsample(path)
        with np.errstate(all="ignore"):
            spectral_radii = np.abs(self.compute_eigenvalues(states, xi)).max(axis=1)
            rms_radius = np.sqrt(np.mean(spectral_radii**2))
            # Unlike the derivative, a secant slope detects a discontinuity of b.
            secant_slopes = self.evaluate(states, xi).value.std(axis=0) / states.std(axis=0)
        return float(max(rms_radius, *np.nan_to_num(secant_slopes, posinf=0)))

    def find_linear_names(self, names: Sequence[str]) -> list[str]:
        """Return a maximal subset of the parameters `names` in which b is jointly affine."""
        linear_names: list[str] = []
        for name in names:
            if self._sensitivity_names[name].isdisjoint([name, *linear_names]):
                linear_names.append(name)
        return linear_names

    def _subsample(self, path: FloatArray) -> FloatArray:
        """Return about `RATE_SAMPLE_SIZE` evenly spaced states."""
        states = np.reshape(path, (-1, self.dimension))
        return states[:: max(1, len(states) // RATE_SAMPLE_SIZE)]

    @cached_property
    def _sensitivity_names(self) -> dict[str, set[str]]:
        """For each parameter, the symbols on which the derivative of b in it depends."""
        return {
            symbol.name: {s.name for b in self.expressions for s in b.diff(symbol).free_symbols}
            for symbol in self.symbols
        }

    @cached_property
    def _source(self) -> str:
        """The callback in Python. It holds none of the user's text, only array elements."""
        from fsdelib.models.drift_printer import DriftPrinter

        printer = DriftPrinter(self.states, self.symbols)
        jacobian = [b.diff(state) for b in self.expressions for state in self.states]
        sensitivity = [b.diff(symbol) for b in self.expressions for symbol in self.symbols]
        lines = ["def drift(y, xi, output, order):"]
        indices = itertools.count()
        for order, terms in enumerate([self.expressions, jacobian, sensitivity]):
            lines.append(f"    if order < {order}: return")
            lines += [f"    output[{next(indices)}] = {printer.doprint(term)}" for term in terms]
        return "\n".join(lines)


@cache
def _compile_source(source: str) -> CFunc:
    """Compile the function `drift` that `source` defines. The cache keeps its code alive."""
    namespace: dict[str, Any] = {"math": math}
    exec(source, namespace)
    pointer = types.CPointer(types.float64)
    signature = types.void(pointer, pointer, pointer, types.int64)
    return cfunc(signature, error_model="numpy")(namespace["drift"])


@compile_kernel()
def _evaluate_rows(
    drift: DriftCallback, states: FloatArray, xi: FloatArray, terms: FloatArray
) -> None:
    """Write b and both of its derivatives at each state into a row of `terms`."""
    for i in range(len(states)):
        drift(states[i].ctypes, xi.ctypes, terms[i].ctypes, 2)
