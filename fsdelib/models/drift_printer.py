"""Print SymPy expressions as Python that cannot raise once Numba has compiled it."""

from collections.abc import Sequence

import sympy
from sympy.printing.pycode import PythonCodePrinter


class DriftPrinter(PythonCodePrinter):
    """A printer that writes states as elements of `y` and parameters as elements of `xi`.

    A C callback cannot propagate an exception: it would leave its output unwritten.
    """

    def __init__(self, states: Sequence[sympy.Symbol], parameters: Sequence[sympy.Symbol]) -> None:
        super().__init__()
        self._elements = {symbol: f"y[{i}]" for i, symbol in enumerate(states)}
        self._elements |= {symbol: f"xi[{i}]" for i, symbol in enumerate(parameters)}

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self._elements[symbol]

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        # Numba raises on 0.0 ** -2 under every error model, whereas division gives infinity.
        if power.exp.is_Integer and power.exp < 0:
            return f"(1.0 / ({self._print(power.base)}) ** {-power.exp})"
        return super()._print_Pow(power, rational)

    def _print_Heaviside(self, step: sympy.Heaviside) -> str:
        return f"(1.0 * (({self._print(step.args[0])}) > 0))"

    def _print_DiracDelta(self, _: sympy.DiracDelta) -> str:
        return "0.0"
