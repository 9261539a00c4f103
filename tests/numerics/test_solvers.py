import numpy as np
import pytest

import fsdelib as fsde
from fsdelib.numerics import grid_solvers
from fsdelib.numerics.cosine_solver import CosineSolver
from fsdelib.numerics.exponential_kernel import build_fou_kernel
from fsdelib.numerics.innovations_solver import InnovationsSolver

pytestmark = pytest.mark.filterwarnings("ignore::fsdelib.FitWarning")


@pytest.mark.parametrize("rate", [1e-4, 0.01, 5])
@pytest.mark.parametrize("hurst", [0.05, 0.5, 0.9])
def test_cosine_and_innovations_solvers_agree_on_long_series(rate, hurst):
    n, rates = 50_021, np.array([rate], dtype=float)
    y = fsde.simulate(fsde.FOU(), {"xi": rate, "sigma": 1, "hurst": hurst}, n, dt=1, seed=4)
    series = np.array([np.ones(n), y])
    increments = fsde.FOU().build_increments(np.arange(float(n)), series.T)
    kernel = build_fou_kernel(rates, np.array([hurst]), (1, n))
    expected = InnovationsSolver(increments, increments, (1, n)).compute_statistics(
        kernel, rates, False
    )
    actual = CosineSolver(series, has_level=True).compute_statistics(kernel, rates, False)
    assert actual.log_determinant == pytest.approx(expected.log_determinant, abs=0.01)
    norms = np.sqrt(expected.gram[0].diagonal())
    assert np.abs((actual.gram - expected.gram) / np.outer(norms, norms)).max() < 1e-6


@pytest.mark.parametrize(("rate", "hurst"), [(1e-4, 0.9), (5, 0.9), (0.01, 0.1), (0, 0.8)])
def test_splicing_prime_length_preserves_estimate(monkeypatch, rate, hurst):
    model, params = fsde.FOU() if rate else fsde.FGN(), {"sigma": 1, "hurst": hurst}
    y = fsde.simulate(model, params | ({"xi": rate} if rate else {}), 100_003, dt=1, seed=4)
    exact = fsde.fit(y, model=model, model_selection=False)
    monkeypatch.setattr(grid_solvers, "MAX_UNSPLICED_LENGTH", 50_000)
    spliced = fsde.fit(y, model=model, model_selection=False)
    assert "finite past" in spliced.summary() and "finite past" not in exact.summary()
    assert ((spliced.params - exact.params).abs() < 0.02 * exact.std_err).all()
    assert spliced.loglik == pytest.approx(exact.loglik, abs=0.2)
