import math

import numpy as np
import pytest
from scipy import fft, stats
from scipy.linalg import toeplitz

import fsdelib as fsde
from fsdelib import noise


@pytest.mark.parametrize("n", [1, 2, 3, 7, 64])
@pytest.mark.parametrize("hurst", [0.01, 0.3, 0.5, 0.99])
def test_linear_map_of_normals_has_fgn_covariance(n, hurst):
    size = noise.compute_embedding_size(n)
    basis = np.eye(2 * size).reshape(2 * size, 2, size)
    amplitudes = noise._compute_fgn_amplitudes(size, hurst)
    images = noise._sum_waves(amplitudes, lambda series, rows: basis[rows, series], n, 2 * size)
    # The definition: half the second difference of |k|^(2H).
    expected = toeplitz(np.diff(np.abs(np.arange(-1, n + 1)) ** (2 * hurst), 2) / 2)
    np.testing.assert_allclose(images.T @ images, expected, atol=1e-11)


@pytest.mark.parametrize("n", [2**20, 1_000_003])
@pytest.mark.parametrize("hurst", [0.01, 0.99])
def test_long_path_has_correct_difference_variance_at_extreme_hurst(n, hurst):
    increments = fsde.fgn(n, hurst, seed=1)
    assert increments.shape == (n,)
    # The variance is 2 − 2ρ(1) = 4 − 4^H. The tolerance is five standard errors.
    assert np.diff(increments).var() == pytest.approx(4 - 4**hurst, rel=0.01)


def test_compiled_normals_match_numpy_across_calls():
    compiled, reference = (np.random.Generator(np.random.SFC64(0)) for _ in range(2))
    for shape in [(1, 1), (500, 1000), (3, 7)]:
        actual = noise._draw_normals(compiled, shape)
        np.testing.assert_allclose(actual, reference.standard_normal(shape), rtol=1e-12)


def test_compiled_normals_have_normal_law_including_tails():
    normals = noise._draw_normals(np.random.Generator(np.random.SFC64(1)), (2000, 1000))
    edges = np.array([-np.inf, -4, *np.linspace(-3.7, 3.7, 75), 4, np.inf])
    expected_counts = normals.size * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(normals, edges)[0], expected_counts).pvalue > 1e-4


def test_blocks_of_paths_match_direct_sum_over_numpy_normals():
    n, path_count, hurst = 16, 40_000, 0.7
    assert n * path_count > max(2 * noise.BLOCK_SIZE, noise.MIN_COMPILED_SIZE)
    keys = np.random.default_rng(4).integers(2**63, size=(2, 2))
    cosine_normals, sine_normals = (
        np.random.Generator(np.random.SFC64(key)).standard_normal((path_count, n)) for key in keys
    )
    autocovariance = np.diff(np.abs(np.arange(-1, n + 2)) ** (2 * hurst), 2) / 2
    variances = np.fft.rfft(np.append(autocovariance, autocovariance[-2:0:-1])).real / n
    variances[[0, -1]] /= 2
    angles = np.pi * np.outer(np.arange(n + 1), np.arange(n) + 0.5) / n
    amplitudes = np.sqrt(variances)[:, None]
    expected = cosine_normals @ (amplitudes * np.cos(angles))[:-1]
    expected += sine_normals @ (amplitudes * np.sin(angles))[1:]
    np.testing.assert_allclose(fsde.fgn(n, hurst, paths=path_count, seed=4), expected, atol=1e-11)


def test_split_eigenvalues_match_scipy_cosine_transform():
    row = np.random.default_rng(0).standard_normal(3 * 2**13 + 1)
    expected = fft.dct(row, 1)
    np.testing.assert_allclose(noise.eigenvalues(row), expected, atol=1e-10)
    np.testing.assert_array_equal(fft.dct(row, 1), expected)  # the argument is not modified


def test_fbm_paths_start_at_zero_and_are_independent_with_variance_t_to_2h():
    paths = fsde.fbm(101, 0.7, dt=0.1, paths=40_000, seed=2)
    assert not paths[:, 0].any()
    assert paths[:, -1].var() == pytest.approx(10**1.4, rel=5 * math.sqrt(2 / 40_000))
    assert abs(np.corrcoef(paths[::2, -1], paths[1::2, -1])[0, 1]) < 5 / math.sqrt(20_000)


def test_fbm_of_length_one_is_zero():
    assert fsde.fbm(1, 0.3).tolist() == [0]


@pytest.mark.parametrize("n", [100, 100_000, 600_000])
def test_seed_is_reproducible_and_global_state_is_unchanged(n):
    global_state = np.random.get_state()[1].copy()  # noqa: NPY002
    seed = np.random.SeedSequence(3)
    assert np.array_equal(fsde.fgn(n, 0.3, seed=seed), fsde.fgn(n, 0.3, seed=seed))
    assert not np.array_equal(fsde.fgn(n, 0.3, seed=3), fsde.fgn(n, 0.3, seed=4))
    assert np.array_equal(global_state, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize(("n", "paths"), [(50, 1), (70_000, 1), (200_000, 3)])
def test_shared_noise_matches_fgn_and_its_finite_difference(n, paths):
    shared = fsde.SharedNoise(n, dt=0.1, paths=paths, seed=5)
    expected = fsde.fgn(n, 0.3, dt=0.1, paths=paths, seed=5)
    np.testing.assert_allclose(shared.increments(0.3), expected, atol=1e-12)
    difference = (shared.increments(0.7 + 1e-5) - shared.increments(0.7 - 1e-5)) / 2e-5
    np.testing.assert_allclose(shared.derivative(0.7), difference, atol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must"),
        ({"n": 2.5}, "n must"),
        ({"hurst": 1}, "hurst must"),
        ({"dt": 0}, "dt must"),
        ({"paths": 0}, "paths must"),
        ({"n": 10**8}, "limit is 67,108,864 per path"),
        ({"n": 10**6, "paths": 200}, "limit is 134,217,728"),
    ],
)
def test_fgn_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        fsde.fgn(**{"n": 9, "hurst": 0.5} | arguments)


@pytest.mark.parametrize("model", [fsde.FOU(), fsde.FBM(), fsde.FGN()], ids=repr)
def test_simulate_rejects_path_above_length_limit(model, theta):
    params = {name: value for name, value in theta.items() if name in model.names}
    with pytest.raises(ValueError, match="limit is 67,108,864 per path"):
        fsde.simulate(model, params, 10**8, dt=0.1)
