"""A computer-assisted proof that the moments at some lags are one-to-one on a box.

Write L for the first log moment that does not depend on an unknown σ: the log variance if σ is
known, and otherwise log(1 − ρ) at the first lag. With ξ and H both unknown, the map is one-to-one
if, for some polynomial Φ in the log moments,

1. L is monotone in ξ, so that each of its level sets is a graph over H;
2. the Jacobian of (L, Φ) is positive, so that Φ is monotone along those graphs; and
3. on the two edges where ξ is extreme, some κΦ + Λ(L) increases with H, which keeps Φ monotone
   across any gap where a level set leaves the box and returns.

With one of them unknown the box is a segment, along which some polynomial must increase.
Linear programming on a grid proposes the coefficients, and ball arithmetic verifies them.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from flint import arb, arb_series
from scipy.optimize import linprog

from fsdelib.typedefs import FloatArray

from . import enclosures
from .box import ParameterBox
from .enclosures import Region
from .image import Jet, Operand, image

type Monomial = tuple[int, ...]  # the index of each factor; index 0 is L
type Polynomial = dict[Monomial, float]
type Derivation = Callable[[Jet, Jet], Operand]  # maps L and a function to its derivative

MAX_DEGREE = 4  # of Φ
MAX_BASIS_SIZE = 60  # larger linear programs are slow and ill-conditioned
EDGE_DEGREES = (1, 4, 7)  # of Λ
GRID_NODES = (1 - np.cos(np.linspace(0, np.pi, 96))) / 2  # in [0, 1], denser near the ends
INITIAL_CONSTRAINT_COUNT = 400  # further grid points are added when they are violated
PROPOSAL_ITERATIONS = 4
MIN_RELATIVE_WEIGHT = 1e-4  # keeps unused terms in the scale of a constraint


class ProofError(Exception):
    """A condition of the proof was not verified. The message names the condition."""


@dataclass
class InjectivityProver:
    """The argument of this module on one box. `cell_count` is the size of the proof so far."""

    box: ParameterBox
    h: float
    lags: tuple[int, ...]
    budget: Iterator[object]
    cell_count: int = 0

    def prove(self) -> None:
        """Verify every condition, or raise `ProofError`."""
        unknowns = self.box.unknowns
        if len(self.lags) + 1 < len(unknowns):
            raise ProofError("there are more unknowns than moments")
        region = (enclosures.log_range(*self.box.xi), self.box.hurst)
        moment_count = len(self.lags) + 1 - unknowns.count("sigma")
        if "xi" not in unknowns or "hurst" not in unknowns:
            derivation = _derive_in_xi if "xi" in unknowns else _derive_in_hurst
            bases = _list_bases(moment_count, along_level_curves=False)
            self._find_increasing(region, derivation, bases, "along the segment")
            return
        bases = _list_bases(moment_count, along_level_curves=True)
        terms = self._find_increasing(region, Jet.cross, bases, "along the level curves")
        self._find_increasing(region, _derive_in_xi, [[{(0,): 1.0}]], "in ξ")
        phi = {monomial: weight for weight, polynomial in terms for monomial in polynomial}
        powers = [{(0,) * degree: 1.0} for degree in range(1, max(EDGE_DEGREES) + 1)]
        edge_bases = [[*powers[:degree], phi] for degree in EDGE_DEGREES]
        for log_xi in region[0]:
            edge = ((log_xi, log_xi), region[1])
            self._find_increasing(edge, _derive_in_hurst, edge_bases, "along an edge of the box")

    def _find_increasing(
        self,
        region: Region,
        derivation: Derivation,
        bases: Iterable[Sequence[Polynomial]],
        direction: str,
    ) -> list[tuple[float, Polynomial]]:
        """Return a combination of one of `bases` whose derivative is proved positive."""
        axes = [np.unique(lower + (upper - lower) * GRID_NODES) for lower, upper in region]
        log_xi, hurst = (coordinate.ravel() for coordinate in np.meshgrid(*axes))
        jets = image(log_xi, hurst, log_xi + np.log(self.h), self.lags)
        for basis in bases:
            weights = _propose_weights(np.column_stack(self._derive(jets, derivation, basis)))
            if weights is None:
                continue
            terms = [term for term in zip(weights.tolist(), basis, strict=True) if term[0] != 0]
            function = partial(self._enclose_derivative, derivation, terms)
            if cell_count := enclosures.prove_positive(function, region, self.budget):
                self.cell_count += cell_count
                return terms
        raise ProofError(f"no function of the moments was shown to be monotone {direction}")

    def _enclose_derivative(
        self, derivation: Derivation, terms: list[tuple[float, Polynomial]], log_xi: arb, hurst: arb
    ) -> arb_series:
        """Enclose the derivative of a combination of polynomials."""
        weights, polynomials = zip(*terms, strict=True)
        jets = enclosures.image(log_xi, hurst, self.h, self.lags)
        return _combine(weights, self._derive(jets, derivation, polynomials))

    def _derive(
        self, jets: list[Jet], derivation: Derivation, polynomials: Sequence[Polynomial]
    ) -> list[Operand]:
        """Return the derivative of each polynomial, for arrays and for Taylor series."""
        if "sigma" in self.box.unknowns:  # σ can match any variance
            jets = jets[1:]
        # The variables are L and the differences of successive log moments, which cancel less.
        variables = [jets[0]]
        for previous, current in itertools.pairwise(jets):
            variables.append(Jet(*(a - b for a, b in zip(current, previous, strict=True))))

        @cache
        def evaluate(monomial: Monomial) -> Operand:
            last = variables[monomial[-1]].value
            return last if len(monomial) == 1 else evaluate(monomial[:-1]) * last

        @cache
        def derive(monomial: Monomial) -> Operand:
            if len(monomial) == 1:
                return derivation(variables[0], variables[monomial[0]])
            head = monomial[:-1]
            last = monomial[-1:]
            return derive(head) * evaluate(last) + evaluate(head) * derive(last)

        return [_combine(terms.values(), map(derive, terms)) for terms in polynomials]


def _derive_in_xi(_level: Jet, function: Jet) -> Operand:
    """Return the derivative in log ξ."""
    return function.d_xi


def _derive_in_hurst(_level: Jet, function: Jet) -> Operand:
    """Return the derivative in H."""
    return function.d_hurst


def _combine(weights: Iterable[float], terms: Iterable[Operand]) -> Operand:
    """Return the weighted sum of `terms`."""
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))


def _list_bases(variable_count: int, along_level_curves: bool) -> Iterator[list[Polynomial]]:
    """Yield the monomials up to each degree, without the powers of L if it is constant."""
    basis: list[Polynomial] = []
    for degree in range(1, MAX_DEGREE + 1):
        for monomial in itertools.combinations_with_replacement(range(variable_count), degree):
            if any(monomial) or not along_level_curves:
                basis.append({monomial: 1.0})
        if degree > 1 and len(basis) > MAX_BASIS_SIZE:
            return
        yield basis.copy()
        if len(basis) == 1:  # if a variable is not monotone, no function of it alone is
            return


def _propose_weights(terms: FloatArray) -> FloatArray | None:
    """Return weights that make each row of `terms` sum to a positive value, or None.

    The linear program minimises the size of the weighted terms relative to their sum, because
    cancellation determines the number of cells in the proof.
    """
    row_count, term_count = terms.shape
    for weights in np.vstack([np.eye(term_count), -np.eye(term_count)]):
        if np.all(terms @ weights > 0):
            return weights
    magnitudes = np.abs(terms)
    if term_count == 1 or not np.all(np.isfinite(terms)) or not np.all(magnitudes.any(axis=1)):
        return None
    is_active = np.arange(row_count) % (row_count // INITIAL_CONSTRAINT_COUNT + 1) == 0
    scales = np.ones(term_count)
    for _ in range(PROPOSAL_ITERATIONS):
        rows = terms / (magnitudes @ scales)[:, None]
        costs = np.abs(rows).mean(axis=0)
        # The variables are the positive and the negative parts of the weights.
        constraints = np.hstack([-rows[is_active], rows[is_active]])
        solution = linprog(np.tile(costs, 2), constraints, -np.ones(len(constraints)))
        if not solution.success:
            return None
        weights = solution.x[:term_count] - solution.x[term_count:]
        is_active |= rows @ weights < 0.5
        scales = np.abs(weights) / np.abs(weights).max() + MIN_RELATIVE_WEIGHT
    return weights if np.all(terms @ weights > 0) else None
