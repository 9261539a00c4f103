import itertools
import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import fsdelib as fsde
from fsdelib.estimators import distances

X = [[0, 0], [1, 0.5], [-1, 0.25]]
Y = [[0.5, 0.5], [0, -1]]


def integrate_planar_cf_distance(x, y, p):
    """Return (2.1) in the plane by mpmath's quadrature, in polar coordinates.

    The mean of cos(Φ·v) over a circle of radius r is J₀(r|v|), and the radial density of the
    weight (2.2) is 2(p − 1) r (1 + r²)^−p.
    """

    def integrate_kernel(length):
        def integrand(r):
            return 2 * (p - 1) * r * (1 + r * r) ** -p * mpmath.besselj(0, r * length)

        return float(mpmath.quadosc(integrand, [0, mpmath.inf], omega=length)) if length else 1.0

    lengths, indices = np.unique(cdist(x + y, x + y), return_inverse=True)
    kernel = np.array([integrate_kernel(length) for length in lengths])[indices]
    masses = np.append(np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y)))
    return math.sqrt(masses @ kernel @ masses)


def solve_assignment(x, y, p):
    """Return W_p by SciPy's assignment solver, after repeating points to equalise the sizes."""
    size = math.lcm(len(x), len(y))
    lengths = cdist(np.repeat(x, size // len(x), axis=0), np.repeat(y, size // len(y), axis=0))
    return np.mean(lengths[linear_sum_assignment(lengths**p)] ** p) ** (1 / p)


@pytest.mark.slow
def test_cf_distance_matches_quadrature_of_definition():
    p = 2.5
    expected = integrate_planar_cf_distance(X, Y, p)
    assert fsde.cf_distance(X, Y, p=p) == pytest.approx(expected, abs=1e-9)


@given(st.floats(1e-6, 50))
def test_cf_distance_between_points_matches_cauchy_closed_form(length):
    expected = np.sqrt(-2 * np.expm1(-length))  # the Cauchy characteristic function is exp(−|r|)
    assert fsde.cf_distance([0], [length], p=1) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("p", [1.7, 4, 40])
def test_cf_distance_matches_monte_carlo_over_frequencies(p):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(6, 3))
    y = rng.normal(1, 2, size=(4, 3))
    phi = rng.normal(size=(3, 10**5)) / np.sqrt(rng.chisquare(2 * p - 3, 10**5))
    squares = np.abs(np.exp(1j * x @ phi).mean(0) - np.exp(1j * y @ phi).mean(0)) ** 2
    assert abs(fsde.cf_distance(x, y, p=p) ** 2 - squares.mean()) < 4 * stats.sem(squares)


@pytest.mark.parametrize("distance", [fsde.cf_distance, fsde.wasserstein])
@pytest.mark.parametrize("sample", [X, [3, 1, 2], [[0, 0], [0, 0]]])
def test_distance_from_sample_to_itself_is_zero(distance, sample):
    assert distance(sample, sample, p=20) == 0


def test_wasserstein_on_line_matches_scipy():
    x, y = np.split(np.random.default_rng(2).normal(size=100), [37])
    assert fsde.wasserstein(x, y, p=1) == pytest.approx(stats.wasserstein_distance(x, y))


@pytest.mark.parametrize("dimension", [1, 3])
@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
@pytest.mark.parametrize("p", [1, 3, 500, 1e9])
def test_wasserstein_matches_best_permutation_in_mpmath(p, scale, dimension):
    x, y = np.random.default_rng(3).normal(size=(2, 5, dimension))
    costs = [[mpmath.mpf(length) ** p for length in row] for row in cdist(x, y)]
    min_cost = min(
        mpmath.fsum(costs[i][j] for i, j in enumerate(permutation))
        for permutation in itertools.permutations(range(5))
    )
    expected = scale * float((min_cost / 5) ** (1 / mpmath.mpf(p)))
    assert fsde.wasserstein(scale * x, scale * y, p=p) == pytest.approx(expected, abs=0, rel=1e-9)


@pytest.mark.parametrize(
    ("p", "outlier"), [(2, None), (20, None), (60, None), (4, 1e4), (1, 1e15), (2, 1e100)]
)
def test_wasserstein_with_wide_range_of_costs_matches_assignment_solver(p, outlier):
    x, y = np.random.default_rng(0).standard_normal((2, 500, 2))
    if outlier is not None:
        x[0] = y[0] = outlier
    assert fsde.wasserstein(x, y, p=p) == pytest.approx(solve_assignment(x, y, p), rel=1e-8)


@pytest.mark.parametrize("p", [1, 8, 40])
@pytest.mark.parametrize(("x_size", "y_size"), [(23, 17), (40, 120)])
def test_wasserstein_with_unequal_sizes_and_heavy_tails_matches_assignment_solver(
    p, x_size, y_size
):
    x, y = np.split(np.random.default_rng(4).standard_cauchy((x_size + y_size, 2)), [x_size])
    assert fsde.wasserstein(x, y, p=p) == pytest.approx(solve_assignment(x, y, p), rel=1e-8)


def test_wasserstein_of_shuffled_sample_is_zero():
    rng = np.random.default_rng(5)
    x = rng.standard_normal((200, 2))
    assert fsde.wasserstein(x, rng.permutation(x), p=30) == 0


def test_wasserstein_without_pot_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ot", None)
    distances._import_pot.cache_clear()
    assert fsde.wasserstein([0], [2], p=2) == 2
    with pytest.raises(ModuleNotFoundError, match=r"fsdelib\[wasserstein\]"):
        fsde.wasserstein(X, Y, p=2)


@pytest.mark.slow
def test_importing_pot_without_bytecode_cache_leaves_stderr_empty(tmp_path):
    script = f"""
import sys, fsdelib, scipy.optimize, scipy.stats
fsdelib.wasserstein([0], [1], p=1)
sys.pycache_prefix = {str(tmp_path)!r}
fsdelib.wasserstein({X}, {Y}, p=1)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert process.stderr == b""


@pytest.mark.parametrize(
    ("distance", "x", "p", "message"),
    [
        (fsde.cf_distance, X, 1, "p > D/2"),
        (fsde.cf_distance, [1, 2], 2, "columns"),
        (fsde.cf_distance, [[np.nan, 1]], 2, "finite"),
        (fsde.wasserstein, X, 0.5, "p ≥ 1"),
        (fsde.wasserstein, np.zeros((20_000, 2)), 1, "10,000 at most"),
    ],
)
def test_distance_rejects_invalid_input(distance, x, p, message):
    with pytest.raises(ValueError, match=message):
        distance(x, Y, p=p)
