import io

import numpy as np
import pytest

from fsdelib.identifiability import fold, plot_box

WIDE = {"xi": (0.5, 8), "sigma": (0.1, 2), "hurst": (0.1, 0.9)}


@pytest.mark.parametrize(
    "known",
    [{"xi": 2}, {"sigma": 1}, {"hurst": 0.3}, {"xi": 2, "sigma": 1}, {"xi": 2, "hurst": 0.7}],
)
def test_plot_box_renders_without_pyplot(known):
    figure = plot_box(WIDE | known, 0.5)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert figure.canvas.manager is None


def test_plot_box_draws_fold_and_witness():
    pair = {"xi": 2, "hurst": 0.7}, {"xi": 5.4, "hurst": 0.88}
    (ax,) = plot_box(WIDE, 0.1, pair).axes
    xi, hurst = ax.collections[1].get_paths()[0].vertices.T
    middle = (hurst > 0.3) & (hurst < 0.8)
    assert middle.any()
    np.testing.assert_allclose(0.1 * xi[middle], fold(hurst[middle]), rtol=1e-3)
    assert ax.lines[-1].get_xydata().tolist() == [[2, 0.7], [5.4, 0.88]]
