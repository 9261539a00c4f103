import io
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import flint
import numpy as np
import pytest
from scipy.optimize.elementwise import find_root

from fsdelib import parallel
from fsdelib.covariance import compute_decorrelation
from fsdelib.identifiability import (
    certificates,
    certify,
    enclosures,
    fold,
    injectivity,
    max_step,
    witness,
)
from fsdelib.identifiability.box import parse_box
from fsdelib.identifiability.image import Jet, image
from fsdelib.identifiability.series import build_series

WIDE = {"xi": (0.5, 5), "sigma": (0.1, 2), "hurst": (0.1, 0.9)}
STRADDLING = WIDE | {"xi": (0.5, 8)}
# At h = 1 the fold crosses only a narrow strip of this box, which a truncated series misses.
NARROWLY_FOLDED = {"xi": (0.01, 2), "sigma": (0.1, 2), "hurst": (0.2, 0.2363)}


@pytest.mark.parametrize(
    ("change", "h", "lags"),
    [
        ({"xi": 2}, 0.1, None),
        ({"sigma": 0.5}, 0.1, None),
        ({"hurst": 0.7}, 0.1, None),
        ({"hurst": 0.3}, 0.1, None),
        ({"xi": (0.5, 3), "hurst": (0.1, 0.8)}, 0.1, None),
        pytest.param(STRADDLING, 0.1, 3, marks=pytest.mark.slow),
        pytest.param({"xi": (3, 6), "hurst": (0.7, 0.8)}, 0.1, [1, 6, 12], marks=pytest.mark.slow),
        ({"xi": (0.5, 3), "hurst": (0.1, 0.8)}, 0.1, [12, 1, 2]),
        ({"xi": (0.5, 2), "hurst": (0.1, 0.6)}, 0.1, [2, 4]),
        ({"xi": (8, 15), "hurst": (0.6, 0.8)}, 0.1, None),  # wholly past the fold
        ({"xi": (3, 5), "hurst": 0.1}, 1, None),  # wholly past the minimum of ρ
        ({"hurst": (0.001, 0.999)}, 1e-12, None),
        ({"xi": 2, "sigma": 0.5, "hurst": (0.1, 0.7)}, 1000, 0),
        ({"sigma": 0.5, "hurst": 0.1}, 1000, None),
        ({"xi": 2, "hurst": 0.1}, 1000, None),
    ],
)
def test_certify_proves_injective_box(change, h, lags):
    assert certify(WIDE | change, h, lags).status == "proved"


@pytest.mark.parametrize(
    ("change", "h", "lags"),
    [
        (STRADDLING, 0.1, None),
        (STRADDLING | {"sigma": (1, 1.001)}, 0.1, None),
        ({"xi": (0.5, 3), "hurst": (0.1, 0.8)}, 0.1, 1),
        ({"xi": (0.5, 3), "hurst": (0.1, 0.8)}, 0.1, [2, 4]),
        pytest.param({"xi": (0.5, 30)}, 0.1, 3, marks=pytest.mark.slow),
        ({"xi": 2}, 1, None),
        ({"sigma": 0.5}, 0.5, None),
        ({"hurst": 0.1}, 1, None),
        ({"hurst": 0.7}, 0.1, 0),
        ({"xi": 2, "sigma": 0.5}, 0.1, 0),
    ],
)
def test_certify_refutes_with_pair_inside_box(change, h, lags, covariances):
    box = WIDE | change
    certificate = certify(box, h, lags)
    assert certificate.status == "refuted"
    first, second = certificate.witness
    for name, ends in box.items():
        assert all(np.min(ends) <= point[name] <= np.max(ends) for point in certificate.witness)
    assert max(abs(first[name] - second[name]) for name in box) > 1e-5
    images = [covariances(point, h, certificate.lags) for point in certificate.witness]
    assert images[0] == pytest.approx(images[1], rel=1e-13, abs=0)


@pytest.mark.slow
def test_certify_proves_default_lags_of_estimators():
    box = {"xi": (0.1, 20), "sigma": (0.1, 2), "hurst": (0.05, 0.95)}
    certificate = certify(box, 0.1, [1, 2, 3, 6, 12])
    assert certificate.status == "proved"
    assert certificate.sufficient_lags == (1, 2, 3)  # as chapter 10 states


@pytest.mark.parametrize("known", [{}, {"xi": 2}, {"sigma": 0.5}, {"hurst": 0.3}])
def test_certify_refutes_step_above_threshold(known, monkeypatch):
    box = WIDE | known
    threshold = max_step(box)
    assert certify(box, threshold * (1 + 1e-5)).status == "refuted"
    # No witness fits this close to the threshold. The proof must fail on a sign, not on its budget.
    monkeypatch.setattr(certificates, "find_witness", lambda *_: None)
    certificate = certify(box, threshold * (1 + 1e-11))
    assert "shown to be monotone" in certificate.reason


def search_twins(box, lag_count, has_self_intersection):
    """Return whether the later correlations repeat along a level curve of the first, at h = 1.

    The search uses `covariance` and no derivative, so it shares no code with the prover.
    """
    hurst = np.linspace(*box["hurst"], 300)
    # The levels are those along both diagonals of the box, dense at the corners.
    fractions = (1 - np.cos(np.linspace(0, np.pi, 20))) / 2
    diagonal_u = np.interp([fractions, 1 - fractions], [0, 1], box["xi"])
    diagonal_hurst = np.interp(fractions, [0, 1], box["hurst"])
    levels = compute_decorrelation(diagonal_u, diagonal_hurst).reshape(-1, 1)
    solution = find_root(
        lambda u, hurst, level: compute_decorrelation(u, hurst) - level,
        box["xi"],
        args=(hurst, levels),
    )
    for u, is_inside in zip(solution.x, solution.success, strict=True):
        second, third = compute_decorrelation(np.outer([2, 3], u[is_inside]), hurst[is_inside])
        has_turn = np.any(np.diff(second) > 0) and np.any(np.diff(second) < 0)
        if has_turn and (lag_count == 2 or has_self_intersection(second + 1j * third)):
            return True
    return False


@pytest.mark.slow
def test_independent_search_finds_three_lag_twins(has_self_intersection):
    box = {"xi": (0.05, 3.2), "sigma": (0.1, 2), "hurst": (0.1, 0.4)}
    assert search_twins(box, 3, has_self_intersection)
    assert certify(box, 1, 3).status == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["below_fold", "above_fold", "across_fold"])
def test_independent_search_finds_twins_only_in_unproved_boxes(placement, has_self_intersection):
    rng = np.random.default_rng(2027)
    statuses = set()
    for _ in range(6):
        min_hurst = rng.uniform(0.45, 0.75)  # keeps ρ monotone in ξ, as the proof requires
        max_hurst = min_hurst + rng.uniform(0.05, 0.2)
        width = rng.uniform(1.5, 3)
        shift = 1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.05)
        lag_count = 2
        if placement == "below_fold":  # the upper right corner is within 5% of the fold
            min_u = fold(max_hurst) * shift / width
        elif placement == "above_fold":  # the lower left corner is within 5% of the fold
            min_u = fold(min_hurst) * shift
        else:
            min_u = fold(max_hurst) / np.sqrt(width)
            lag_count = int(rng.integers(2, 4))
        box = {"xi": (min_u, min_u * width), "sigma": (0.1, 2), "hurst": (min_hurst, max_hurst)}
        status = certify(box, 1, lag_count).status
        has_twins = search_twins(box, lag_count, has_self_intersection)
        assert status == ("refuted" if has_twins else "proved"), box
        statuses.add(status)
    assert statuses == {"proved", "refuted"}  # so the search is able to find twins


@pytest.mark.parametrize("call_index", [0, 1, 3])
@pytest.mark.parametrize("series_length", [10, 40])
def test_changed_series_length_never_gives_proof(call_index, series_length, monkeypatch):
    enclose_image = enclosures.image
    call_counter = itertools.count()

    def enclose_then_truncate(*args):
        jets = enclose_image(*args)
        if next(call_counter) == call_index:
            flint.ctx.cap = series_length  # as another thread may do at any time
        return jets

    monkeypatch.setattr(enclosures, "image", enclose_then_truncate)
    # A positive proposal makes the verdict depend on ball arithmetic alone.
    monkeypatch.setattr(injectivity, "_propose_weights", lambda terms: np.ones(terms.shape[1]))
    certificate = certify(NARROWLY_FOLDED, 1.0)
    assert certificate.status == "undecided"
    assert "flint.ctx.cap" in certificate.reason


def test_working_precision_excludes_other_threads():
    has_entered = threading.Event()

    def enter_context():
        with enclosures.working_precision(0):
            has_entered.set()

    with ThreadPoolExecutor(1) as executor, enclosures.working_precision(10):
        executor.submit(enter_context)
        assert not has_entered.wait(0.2)
    assert has_entered.is_set()


def test_threads_give_sequential_statuses():
    small = {"xi": (1, 2), "sigma": (0.1, 2), "hurst": (0.3, 0.4)}
    with ThreadPoolExecutor(2) as executor:
        results = executor.map(certify, [small, NARROWLY_FOLDED], [0.1, 1.0])
    assert [certificate.status for certificate in results] == ["proved", "refuted"]


@pytest.mark.parametrize(("hurst", "is_injective"), [((0.1, 0.9), False), ((0.45, 0.9), True)])
def test_nonzero_jacobian_alone_is_not_a_proof(hurst, is_injective, monkeypatch):
    # The Jacobian of this map is negative on the box, yet (0, −1) and (0, 1) have the same image.
    def evaluate_map(x, hurst, *_):
        y = 3 * hurst - 1.5
        first = Jet(y * y + x, 1 + 0 * x, 6 * y)
        return [first, Jet(y * y * y - y + 2 * x * y, 2 * y, 9 * y * y - 3 + 6 * x)]

    def enclose_map(x, hurst, *_):
        return evaluate_map(
            build_series({(0, 0): x, (1, 0): 1}), build_series({(0, 0): hurst, (0, 1): 1})
        )

    monkeypatch.setattr(injectivity, "image", evaluate_map)
    monkeypatch.setattr(enclosures, "image", enclose_map)
    monkeypatch.setattr(certificates, "find_witness", lambda *_: None)
    certificate = certify({"xi": (1, 1.1), "sigma": 1, "hurst": hurst}, 0.1)
    assert (certificate.status == "proved") == is_injective
    assert is_injective or "along an edge" in certificate.reason


def test_polynomial_derivative_matches_finite_difference():
    prover = injectivity.InjectivityProver(parse_box(WIDE), 0.1, (1, 2, 3), iter(()))
    jets = image(1, 0.4 + np.array([-1e-6, 0, 1e-6]), -1, (1, 2, 3))
    x, y, z = np.diff([jet.value for jet in jets[1:]], axis=0, prepend=0)
    values = 2 * x * x * y - 3 * y * z * z + z
    polynomial = {(0, 0, 1): 2, (1, 2, 2): -3, (2,): 1}
    (slopes,) = prover._derive(jets, injectivity._derive_in_hurst, [polynomial])
    assert slopes[1] == pytest.approx((values[2] - values[0]) / 2e-6, 1e-7)


def test_wrong_proposal_proves_nothing(monkeypatch):
    monkeypatch.setattr(injectivity, "_propose_weights", lambda terms: np.ones(terms.shape[1]))
    assert certify(STRADDLING, 0.1).status == "refuted"


def test_witness_must_be_two_distinct_points_inside_box():
    def verify_points(bounds, points):
        search = witness.CollisionSearch(parse_box(bounds), 0.1, (1, 2))
        coordinates = np.array(points)
        coordinates[:, :2] = np.log(coordinates[:, :2])
        with enclosures.working_precision(2, witness.PRECISION_BITS):
            return search.verify_pair((coordinates - search.lower) / search.sides.diagonal())

    point = [2, 0.5, 0.7]
    twin = [5.4197345, 1.19263024, 0.88063849]  # chapter 10 confirms it by quadrature of (5.2)
    assert verify_points(STRADDLING, [point, twin])
    assert verify_points(STRADDLING | {"sigma": (0.1, 1.19)}, [point, twin]) is None
    assert verify_points(STRADDLING, [point, point]) is None


def test_status_does_not_depend_on_elapsed_time(monkeypatch):
    box = WIDE | {"xi": 2}
    hours = itertools.count(step=3600)
    monkeypatch.setattr("time.monotonic", lambda: next(hours))
    assert certify(box, 0.01).status == "proved"
    certificate = certify(box, 0.01, timeout=60)
    assert certificate.status == "undecided"
    assert "timeout" in certificate.reason


def test_exhausted_cell_budget_is_undecided(monkeypatch):
    monkeypatch.setattr(witness, "RANDOM_START_COUNT", 1)
    certificate = certify(WIDE, 0.01, max_cells=3)
    assert certificate.status == "undecided"
    assert "max_cells=3" in certificate.reason


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_at_terminal(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(parallel, "PROGRESS_DELAY_SECONDS", 0)
    certify(WIDE | {"xi": 2}, 0.01)
    assert ("Cells examined" in stream.getvalue()) == is_terminal


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"h": -1}, "h must be a positive number"),
        ({"h": [0.1, 0.2]}, "h must be a positive number"),
        *(({"h": 0.1, "lags": lags}, "lags") for lags in (-1, 1.5, [0, 1], "2", True)),
        ({"h": 0.1, "timeout": 0}, "timeout"),
        ({"h": 0.1, "max_cells": 0}, "max_cells"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        certify(WIDE, **arguments)
