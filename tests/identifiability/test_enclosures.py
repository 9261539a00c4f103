import flint
import mpmath as mp
import numpy as np
import pytest
from flint import arb

from fsdelib.identifiability import enclosures
from fsdelib.identifiability.enclosures import prove_positive, working_precision
from fsdelib.identifiability.series import (
    JET_DEGREE,
    TruncatedSeriesError,
    build_series,
    read_coefficients,
)


def build_variables(x, y):
    return build_series({(0, 0): x, (1, 0): 1}), build_series({(0, 0): y, (0, 1): 1})


@pytest.mark.slow
@pytest.mark.parametrize(("u", "hurst"), [(1e-5, 0.95), (0.3, 0.05), (4.0, 0.6), (24.0, 0.2)])
@pytest.mark.parametrize("offset", [(0, 0), (1, -1), (-1, 1)])
def test_coefficients_enclose_mpmath_derivatives(u, hurst, offset, rho):
    log_u = float(np.log(u))
    radius = 2**-9 * abs(offset[0])
    monomials = [(0, 0), (1, 1), (0, 3), (JET_DEGREE, 0), (2, JET_DEGREE - 2), (0, JET_DEGREE)]

    def compute_log_decorrelation(log_u, hurst):
        return mp.log(1 - rho(mp.exp(log_u), hurst))

    # At 8 bits the series stops early, so the bound on its tail matters.
    jets = {}
    for bits in (8, 100):
        with working_precision(u, bits):
            jets[bits] = enclosures.image(arb(log_u, radius), arb(hurst, radius), 1, [1])[1]
    with mp.workdps(30), working_precision(u, 120):
        point = mp.mpf(log_u) + offset[0] * radius, mp.mpf(hurst) + offset[1] * radius
        for i, j in monomials:
            for index, order in enumerate([(i, j), (i + 1, j), (i, j + 1)]):
                derivative = mp.diff(compute_log_decorrelation, point, order)
                expected = derivative / mp.factorial(i) / mp.factorial(j)
                for jet in jets.values():
                    actual = read_coefficients(jet[index], JET_DEGREE)[i, j]
                    assert actual.overlaps(arb(str(expected), 1e-27))
                assert actual.is_finite()
                if radius == 0:
                    assert actual.rad() < 1e-8 * max(1, abs(float(expected)))


@pytest.mark.parametrize("hurst", [0.02, 0.5, 0.97])
@pytest.mark.parametrize("u", [2.5, 20])
def test_cauchy_modulus_bounds_correlation_on_complex_polydisc(hurst, u):
    with working_precision(u):
        modulus = float(enclosures._bound_by_cauchy(arb(hurst))[0, 0].upper())
    radius = enclosures.CAUCHY_HURST_FRACTION * min(hurst, 1 - hurst)
    circle = np.exp(2j * np.pi * np.arange(8) / 8)
    with mp.workdps(70):
        for z in map(mp.mpc, u * np.exp(enclosures.CAUCHY_LOG_U_RADIUS * circle)):
            for w in map(mp.mpc, hurst + radius * circle):
                series = mp.hyp1f2(1, w + 0.5, w + 1, z * z / 4)
                assert abs(mp.cosh(z) - z ** (2 * w) * mp.rgamma(2 * w + 1) * series) < modulus


@pytest.mark.parametrize(("minimum", "is_positive"), [(1e-9, True), (-1e-9, False)])
def test_prove_positive_resolves_minimum_between_grid_points(minimum, is_positive):
    def enclose_function(x, y):
        x, y = build_variables(x, y)
        return (x - 0.31234).sin() ** 2 + (y - 0.7771) ** 2 + minimum

    with working_precision(0):
        assert bool(prove_positive(enclose_function, ((0, 1), (0, 1)))) == is_positive


def enclose_flat_function(x, y):
    """Enclose 1 − 2x^20, whose series about 0 is constant to every degree that a proof keeps."""
    return 1 - 2 * build_variables(x, y)[0] ** 20


def test_remainder_covers_whole_cell():
    with working_precision(0):
        assert prove_positive(enclose_flat_function, ((-1, 1), (0, 0))) is None
        assert prove_positive(enclose_flat_function, ((-0.9, 0.9), (0, 0))) > 1


def test_truncated_series_is_rejected():
    with working_precision(0):
        flint.ctx.cap = 10  # python-flint's default, at which the remainder reads as zero
        with pytest.raises(TruncatedSeriesError):
            prove_positive(enclose_flat_function, ((-1, 1), (0, 0)))


def test_budget_limits_examined_cells():
    with working_precision(0):
        cell_count = prove_positive(enclose_flat_function, ((-0.9, 0.9), (0, 0)))
        node_count = 2 * cell_count - 1  # of a binary tree with that many leaves
        assert prove_positive(enclose_flat_function, ((-0.9, 0.9), (0, 0)), range(node_count))
        assert not prove_positive(
            enclose_flat_function, ((-0.9, 0.9), (0, 0)), range(node_count - 1)
        )


def test_log_range_rounds_outwards():
    lower, upper = enclosures.log_range(3, 3)
    with mp.workdps(30):
        assert lower < mp.log(3) < upper


def test_working_precision_restores_global_settings():
    expected = flint.ctx.prec, flint.ctx.cap
    with pytest.raises(KeyError), working_precision(10):
        raise KeyError
    assert (flint.ctx.prec, flint.ctx.cap) == expected
