import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from fsdelib.covariance import correlation
from fsdelib.identifiability import g, g_a, g_a_prime, g_prime, g_tilde, g_tilde_prime

HURSTS = [0.01, 0.1, 0.3, 0.499, 0.5, 0.7, 0.99]
PRODUCTS = [1e-6, 0.2, 1.99, 2.01, 12, 30, 44.9, 45.1, 90]  # both sides of each change of method


def evaluate_all(hurst, xi, h, a):
    return [
        *(f(hurst, xi, h) for f in (g, g_prime)),
        *(f(xi, hurst, h) for f in (g_tilde, g_tilde_prime)),
        *(f(hurst, a, h) for f in (g_a, g_a_prime)),
    ]


@pytest.mark.parametrize("hurst", HURSTS)
@pytest.mark.parametrize("u", PRODUCTS)
def test_both_precisions_match_the_hypergeometric_form(hurst, u, rho):
    xi, h = 2.0, u / 2
    a = float(hurst * mp.gamma(2 * hurst) * xi ** (-2 * hurst))

    def evaluate_g_a(x):
        return mp.pi / 2 * rho((x * mp.gamma(2 * x) / a) ** (1 / (2 * x)) * h, x)

    with mp.workdps(35):
        functions = [
            (lambda x: mp.pi / 2 * rho(u, x), hurst),
            (lambda x: mp.pi / 2 * rho(x * h, hurst) / mp.sinpi(hurst), xi),
            (evaluate_g_a, hurst),
        ]
        expected = [value for f, x in functions for value in (f(mp.mpf(x)), mp.diff(f, x))]
        for precise, reference in zip(
            evaluate_all(mp.mpf(hurst), xi, mp.mpf(h), a), expected, strict=True
        ):
            assert abs(precise / reference - 1) < 1e-32
    assert evaluate_all(hurst, xi, h, a) == pytest.approx(
        list(map(float, expected)), rel=1e-10, abs=0
    )


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.9])
def test_mpmath_matches_hypergeometric_form_at_large_u(hurst, rho):
    with mp.workdps(20):
        x = mp.mpf(hurst)
        assert abs(g(x, 400, 1) / (mp.pi / 2 * rho(400, x)) - 1) < 1e-18
        slope = mp.pi / 2 * mp.diff(lambda t: rho(400, t), x)
        assert abs(g_prime(x, 400, 1) / slope - 1) < 1e-18
        assert float(g_prime(x, 1e9, 1)) == pytest.approx(g_prime(hurst, 1e9, 1), rel=1e-12, abs=0)


def test_g_matches_covariance_correlation():
    hurst, u = np.linspace(0.01, 0.99, 50)[:, None], np.geomspace(1e-6, 100, 80)
    np.testing.assert_allclose(2 / np.pi * g(hurst, u, 1), correlation(u, hurst), 0, 1e-13)


def test_scalar_and_keyword_arguments():
    assert isinstance(g_prime(0.7, 2, 0.1), float)
    assert g_tilde(h=0.1, hurst=0.7, xi=2) == g_tilde(2, 0.7, 0.1)


def test_g_a_is_zero_when_xi_overflows():
    assert g_a(0.001, 0.01, 0.1) == g_a_prime(0.001, 0.01, 0.1) == 0  # ξ is about 50^500


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((1, 2, 0.1), "hurst"),
        ((0.5, [1, 0], 0.1), "xi"),
        ((0.5, 1, np.nan), "h must"),
        ((mp.mpf(2), 1, 1), "hurst"),
        ((mp.mpf(0.5), [1, 2], 1), "arrays"),
    ],
)
def test_invalid_arguments_are_rejected(args, cause):
    with pytest.raises(ValueError, match=cause):
        g_prime(*args)


# The paper's integrands, typed from §5.2. The tests below connect them to the library.
X, XI, STEP, HURST = sp.symbols("x xi h H", positive=True)
DENSITY = X ** (1 - 2 * HURST) / (1 + X**2)
COSINE = sp.cos(XI * STEP * X)
G_TILDE = COSINE * DENSITY
G = sp.sin(sp.pi * HURST) * G_TILDE
G_PRIME = (  # (5.5)
    sp.pi * sp.cos(sp.pi * HURST) * COSINE * DENSITY
    - 2 * sp.sin(sp.pi * HURST) * COSINE * sp.log(X) * DENSITY
)
G_PRIME_ONE_INTEGRAL = (
    (1 - COSINE) * (2 * sp.sin(sp.pi * HURST) * sp.log(X) - sp.pi * sp.cos(sp.pi * HURST)) * DENSITY
)
G_TILDE_PRIME = -STEP * sp.sin(XI * STEP * X) * X ** (2 - 2 * HURST) / (1 + X**2)


def test_sympy_derivatives_match_paper_integrands():
    assert sp.simplify(G.diff(HURST) - G_PRIME) == 0
    assert sp.simplify(G_TILDE.diff(XI) - G_TILDE_PRIME) == 0


def test_one_integral_form_subtracts_derivative_of_constant():
    order = sp.Symbol("s")
    transform, strip, _ = sp.mellin_transform(1 / (1 + X**2), X, order)
    assert strip == (0, 2)
    g_at_zero_step = sp.sin(sp.pi * HURST) * transform.subs(order, 2 - 2 * HURST)
    assert sp.simplify(g_at_zero_step) == sp.pi / 2
    assert sp.simplify(G_PRIME - G_PRIME.subs(STEP, 0) - G_PRIME_ONE_INTEGRAL) == 0


def integrate_on_rotated_path(integrand, hurst, xi, h):
    """Integrate an oscillatory integrand over x > 0, along the ray arg x = π/4 where it decays."""
    phase = XI * STEP * X
    wave = sp.exp(sp.I * phase)
    analytic = integrand.subs({sp.cos(phase): wave, sp.sin(phase): -sp.I * wave})
    evaluate = sp.lambdify((X, HURST, XI, STEP), analytic, "mpmath")
    spacing = mp.mpf(1) / 20  # the trapezoidal rule's error is about exp(−π² / (2 spacing))
    total = 0
    for t in mp.arange(-12, mp.log(150 / (xi * h)), spacing):
        compression = mp.exp(-t - 4)  # makes the decay at x = 0 doubly exponential
        x = mp.exp(mp.mpc(t - compression, mp.pi / 4))
        total += evaluate(x, hurst, xi, h) * x * (1 + compression)
    return spacing * total.real


@pytest.mark.parametrize(
    ("hurst", "xi", "h"), [("0.7", 2, "0.1"), ("0.3", 2, "0.1"), ("0.1", 5, "0.5"), ("0.5", 1, "3")]
)
def test_derivatives_match_paper_integrals_to_30_digits(hurst, xi, h):
    with mp.workdps(40):
        hurst = mp.mpf(hurst)
        h = mp.mpf(h)
        expected = integrate_on_rotated_path(G_PRIME, hurst, xi, h)
        assert abs(g_prime(hurst, xi, h) / expected - 1) < 1e-30
        expected = integrate_on_rotated_path(G_TILDE_PRIME, hurst, xi, h)
        assert abs(g_tilde_prime(xi, hurst, h) / expected - 1) < 1e-30
