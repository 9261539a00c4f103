"""Two-variable Taylor series with ball coefficients, stored in Arb's one-variable series.

With N = `ORDER`, substituting x = t^N and y = t^(N+1) maps the monomial x^i y^j to
t^((i+j)N + j). A series truncated at t^(N²) therefore holds an expansion in (x, y) to total degree
N − 1, and Arb's products, exponentials and logarithms apply to it unchanged.
"""

from collections.abc import Mapping

from flint import arb, arb_series

from .image import Jet

type Exponents = tuple[int, int]  # (i, j) of the monomial x^i y^j
type Coefficients = dict[Exponents, arb]

ORDER = 9  # a higher order needs fewer cells, but no less time
SERIES_LENGTH = ORDER * ORDER
MONOMIALS = [(degree - j, j) for degree in range(ORDER) for j in range(degree + 1)]
JET_DEGREE = ORDER - 2  # differentiation loses one degree
JET_MONOMIALS = [monomial for monomial in MONOMIALS if sum(monomial) <= JET_DEGREE]


class TruncatedSeriesError(RuntimeError):
    """A series has fewer known coefficients than a bound needs."""


def read_terms(series: arb_series, length: int) -> list[arb]:
    """Return the first `length` coefficients of a series, after checking that all are known.

    Arb truncates each result at `flint.ctx.cap`, which any thread can change, and reads a truncated
    coefficient as an exact zero. Every coefficient that enters a bound must be read here.
    """
    if series.prec < length:
        raise TruncatedSeriesError(
            f"A series has {series.prec} of the {length} coefficients that the proof needs, "
            "because flint.ctx.cap was changed during the computation."
        )
    terms = series.coeffs()[:length]
    return terms + [arb(0)] * (length - len(terms))


def read_coefficients(series: arb_series, degree: int = ORDER - 1) -> Coefficients:
    """Return the coefficients of a two-variable series up to a total degree."""
    terms = read_terms(series, (degree + 1) * ORDER)
    return {(i, j): terms[(i + j) * ORDER + j] for i, j in MONOMIALS if i + j <= degree}


def build_series(
    coefficients: Mapping[Exponents, arb | float], degree: int = ORDER - 1
) -> arb_series:
    """Return the two-variable series, known up to `degree`, whose other coefficients are zero."""
    terms: list[arb | float] = [arb(0)] * ((degree + 1) * ORDER)
    for (i, j), coefficient in coefficients.items():
        terms[(i + j) * ORDER + j] = coefficient
    return arb_series(terms, prec=len(terms))


def differentiate_series(series: arb_series) -> Jet:
    """Return a series and its derivatives in x and y, each known up to `JET_DEGREE`."""
    coefficients = read_coefficients(series)
    value = {monomial: coefficients[monomial] for monomial in JET_MONOMIALS}
    d_x = {(i, j): (i + 1) * coefficients[i + 1, j] for i, j in JET_MONOMIALS}
    d_y = {(i, j): (j + 1) * coefficients[i, j + 1] for i, j in JET_MONOMIALS}
    return Jet(*(build_series(component, JET_DEGREE) for component in (value, d_x, d_y)))


def enclose_on_cell(center: arb_series, bounds: Coefficients, dx: arb, dy: arb) -> arb_series:
    """Enclose the series about every point of a cell, by the mean value theorem.

    `center` is the series about the cell's center, and the balls `dx` and `dy` hold the offsets
    from it. `bounds` encloses the coefficients of the highest degree over the cell.
    """
    coefficients = read_coefficients(center)
    for i, j in reversed(MONOMIALS):
        if i + j > JET_DEGREE:
            coefficients[i, j] = bounds[i, j]
        else:
            coefficients[i, j] += (i + 1) * coefficients[i + 1, j] * dx
            coefficients[i, j] += (j + 1) * coefficients[i, j + 1] * dy
    return build_series(coefficients)
