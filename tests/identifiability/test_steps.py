import mpmath as mp
import numpy as np
import pytest

from fsdelib.covariance import compute_decorrelation, stationary_variance
from fsdelib.identifiability import certify, fold, max_step

CASES = [("xi", "sigma", "hurst"), ("sigma", "hurst"), ("xi", "sigma"), ("xi", "hurst"), ("hurst",)]
WIDE = {"xi": (0.5, 5), "sigma": (0.1, 2), "hurst": (0.1, 0.9)}


def draw_box(unknowns, seed):
    """Draw a box with a finite limit: H starts low, and H alone needs a variance that turns."""
    rng = np.random.default_rng(seed)
    xi = rng.uniform(0.8, 1.15) if unknowns == ("hurst",) else np.exp(rng.uniform(-1, 1))
    min_hurst = rng.uniform(0.03, 0.1 if unknowns == ("hurst",) else 0.3)
    max_hurst = min_hurst + rng.uniform(0.03, 0.65) if len(unknowns) > 1 else rng.uniform(0.4, 0.9)
    ranges = {
        "xi": (xi, xi * rng.uniform(1.1, 5)),
        "sigma": (1, 1.5),
        "hurst": (min_hurst, max_hurst),
    }
    return {name: ends if name in unknowns else ends[0] for name, ends in ranges.items()}


@pytest.fixture
def has_collision(has_self_intersection):
    def check_mesh(box, h, point_count=300):
        """Return whether the image of a fine mesh folds or overlaps, without using derivatives."""
        xi, hurst = np.meshgrid(
            np.unique(np.geomspace(np.min(box["xi"]), np.max(box["xi"]), point_count))
            if np.ndim(box["xi"])
            else box["xi"],
            np.linspace(*box["hurst"], point_count) if np.ndim(box["hurst"]) else box["hurst"],
        )
        first = np.log(compute_decorrelation(xi * h, hurst))
        if np.ndim(box["sigma"]) == 0:
            image = first + 1j * np.log(stationary_variance(xi, 1, hurst))
        elif 1 in xi.shape:
            return np.ptp(np.sign(np.diff(first.ravel()))) > 0
        else:
            image = first + 1j * np.log(compute_decorrelation(2 * xi * h, hurst))
        if 1 in xi.shape:
            return has_self_intersection(image.ravel())
        areas = ((image[1:, 1:] - image[:-1, :-1]).conj() * (image[1:, :-1] - image[:-1, 1:])).imag
        border = np.concatenate([image[0], image[1:, -1], image[-1, -2::-1], image[-2::-1, 0]])
        return np.ptp(np.sign(areas)) > 0 or has_self_intersection(border)

    return check_mesh


@pytest.mark.slow
@pytest.mark.parametrize("unknowns", CASES, ids="-".join)
@pytest.mark.parametrize("seed", range(3))
def test_max_step_matches_first_collision_on_mesh(unknowns, seed, has_collision):
    box = draw_box(unknowns, seed)
    limit = max_step(box)
    assert not any(has_collision(box, fraction * limit) for fraction in (0.1, 0.5, 0.8, 0.99))
    # The mesh needs a cell or two past the fold, but H alone collides only in a window of steps.
    assert any(has_collision(box, fraction * limit) for fraction in (1.01, 1.05))


def test_max_step_exceeds_correlation_minimum_for_small_hurst(has_collision):
    box = {**WIDE, "hurst": (0.05, 0.2)}
    limit = max_step(box)
    assert 5 * limit > 4
    assert not any(has_collision(box, fraction * limit) for fraction in (0.4, 0.6, 0.8, 0.99))
    assert has_collision(box, 1.02 * limit)


@pytest.mark.slow
@pytest.mark.parametrize("unknowns", CASES, ids="-".join)
@pytest.mark.parametrize("seed", range(2))
def test_certificates_bracket_max_step(unknowns, seed):
    box = draw_box(unknowns, seed)
    limit = max_step(box)
    assert certify(box, 0.999 * limit).status == "proved"
    assert certify(box, 1.001 * limit).status == "refuted"


def test_max_step_tends_to_exponential_integral_root_as_hurst_vanishes():
    root = mp.findroot(lambda u: mp.exp(-u) * mp.ei(u) + mp.exp(u) * mp.ei(-u), 1)
    assert max_step({**WIDE, "xi": 1, "hurst": (1e-9, 0.9)}) == pytest.approx(float(root), 1e-7)


def test_max_step_finds_zero_at_large_u(rho):
    root = mp.findroot(lambda u: mp.diff(lambda x: rho(u, x), 0.4), (50, 60), solver="anderson")
    assert max_step({**WIDE, "xi": 2, "hurst": (0.4, 0.9)}) == pytest.approx(float(root) / 2, 1e-8)


@pytest.mark.parametrize("hurst", [0.1, 0.3, 0.7, 0.95])
def test_jacobian_vanishes_on_fold(hurst, rho):
    def compute_slope(lag, order):
        return mp.diff(lambda u, x: rho(lag * u, x), (float(fold(hurst)), hurst), order)

    ratio = (
        compute_slope(1, (1, 0))
        * compute_slope(2, (0, 1))
        / (compute_slope(1, (0, 1)) * compute_slope(2, (1, 0)))
    )
    assert abs(ratio - 1) < 1e-10


@pytest.mark.parametrize(
    "known",
    [
        {"hurst": 0.5},
        {"hurst": 0.7},
        {"xi": 2, "hurst": (0.5, 0.99)},
        {"xi": 2, "hurst": 0.1},
        {"sigma": 1, "hurst": 0.1},
        {"xi": 5, "sigma": 1},
        {"xi": 2, "sigma": 0.5, "hurst": (0.6, 0.9)},
    ],
)
def test_max_step_is_infinite_for_monotone_cases(known):
    assert max_step(WIDE | known) == np.inf


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"xi": (3, 1)}, "xi is reversed"),
        ({"xi": (0, 1)}, "xi must be a positive number"),
        ({"xi": (1, np.inf)}, "not inf"),
        ({"sigma": -1}, "sigma must be a positive number"),
        ({"hurst": (0.1, 1)}, "between 0 and 1"),
        ({"hurst": np.nan}, "between 0 and 1"),
        ({"hurst": (0.1, 0.2, 0.3)}, "number or a pair"),
        ({"hurst": "rough"}, "numeric"),
        ({"H": 0.5}, "xi, sigma and hurst"),
    ],
)
def test_invalid_box_is_rejected(change, cause):
    for function in (max_step, lambda box: certify(box, 0.1)):
        with pytest.raises(ValueError, match=cause):
            function(WIDE | change)
