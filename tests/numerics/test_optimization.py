import numpy as np
import pytest
from scipy import optimize

from fsdelib.numerics.optimization import maximize_objective


@pytest.mark.parametrize("seed", range(40))
def test_maximize_objective_finds_constrained_maximum_of_steep_ridge(seed):
    rng = np.random.default_rng(seed)
    root = np.array([[300], [80], [10]]) * np.linalg.qr(rng.standard_normal((3, 3)))[0]
    centre, lower, upper = np.array([0, 1.3, 0]), -np.ones(3), np.ones(3)
    result = maximize_objective(
        lambda x: -(((x - centre) @ root.T) ** 2).sum(1) / 2, [[0, 0, 0]], lower, upper
    )
    best = optimize.lsq_linear(root, root @ centre, (lower, upper), method="bvls")
    assert result.converged[0]
    assert result.values[0] == pytest.approx(-best.cost, abs=1e-3)
