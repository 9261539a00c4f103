"""Two points of a box with the same image: found in double precision, then verified by Arb."""

import time
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
from flint import arb, arb_mat
from scipy.linalg import qr
from scipy.optimize import brentq, least_squares

from fsdelib.typedefs import FloatArray, Params

from . import enclosures
from .box import PARAMETER_NAMES, ParameterBox
from .image import Jet, Operand, image
from .series import read_terms

type Witness = tuple[Params, Params]

MARGIN = 1e-9  # keeps the search inside the box, as a fraction of each side
FOLD_SAMPLE_SIZE = 4000  # points at which the sign of the Jacobian is sampled
FOLD_SAMPLE_OVERHANG = 0.3  # samples are clipped to the box, so many lie on its edges and corners
FOLD_SEPARATIONS = (0.4, 0.05)  # of a starting pair, relative to the extent of the far side
RANDOM_START_COUNT = 60
MAX_COST = 1e-14  # of a least-squares solution that is worth verifying
NEWTON_STEP_COUNT = 5  # refines a double-precision solution to well within BALL_RADIUS
BALL_RADIUS = 1e-25  # of the balls in which the pair is proved to lie
PRECISION_BITS = 160
MIN_DIVISOR = 1e-300


def find_witness(
    box: ParameterBox, h: float, lags: tuple[int, ...], deadline: float
) -> Witness | None:
    """Return a pair that is proved to collide, or None if the search finds none by `deadline`."""
    if len(lags) + 1 > 2 * len(box.unknowns):  # a solution of an overdetermined system is unstable
        return None
    search = CollisionSearch(box, h, lags)
    with enclosures.working_precision(box.xi[1] * h * max(lags, default=0), PRECISION_BITS):
        for start in search.generate_starts():
            if time.monotonic() > deadline:
                break
            pair = search.solve_pair(np.clip(start, 2 * MARGIN, 1 - 2 * MARGIN))
            if pair is not None and (witness := search.verify_pair(pair)):
                return witness
    return None


class CollisionSearch:
    """The search on one box.

    A point is (log ξ, log σ, H). The search sees only its unknown entries, scaled to [0, 1], and a
    pair is an array with one such row for each point.
    """

    def __init__(self, box: ParameterBox, h: float, lags: tuple[int, ...]) -> None:
        self.box = box
        self.h = h
        self.lags = lags
        self.unknown_indices = [PARAMETER_NAMES.index(name) for name in box.unknowns]
        self.lower, upper = np.array([np.log(box.xi), np.log(box.sigma), box.hurst]).T
        self.sides = np.diag(upper - self.lower)[self.unknown_indices]

    def generate_starts(self) -> Iterator[FloatArray]:
        """Yield pairs on opposite sides of a fold, if there is one, then random pairs."""
        dimension = len(self.unknown_indices)
        rng = np.random.default_rng(0)
        if len(self.lags) + 1 == dimension:
            shape = (FOLD_SAMPLE_SIZE, dimension)
            points = rng.uniform(-FOLD_SAMPLE_OVERHANG, 1 + FOLD_SAMPLE_OVERHANG, shape).clip(0, 1)
            center = np.full((1, dimension), 0.5)
            determinants = self._compute_determinants(points)
            determinants *= np.sign(self._compute_determinants(center))
            if determinants.min() < 0:
                ray = points[determinants.argmin()] - center
                fraction = brentq(lambda t: self._compute_determinants(center + t * ray)[0], 0, 1)
                fold_point = center + fraction * ray
                _, jacobians = self._compute_moments(fold_point)
                null_vector = np.linalg.svd(jacobians[0]).Vh[-1]
                for separation in FOLD_SEPARATIONS:
                    yield fold_point + separation * (1 - fraction) * np.outer([-1, 1], null_vector)
        yield from rng.beta(0.5, 0.5, (RANDOM_START_COUNT, 2, dimension))

    def solve_pair(self, start: FloatArray) -> FloatArray | None:
        """Equate two images. The residual is per unit of distance, so the points stay distinct."""
        scale = np.abs(self._compute_moments(start)[1]).max(axis=(0, 2)) + MIN_DIVISOR

        def linearize_residual(coordinates: FloatArray) -> tuple[FloatArray, FloatArray]:
            pair = coordinates.reshape(2, -1)
            moments, jacobians = self._compute_moments(pair)
            offset = pair[0] - pair[1]
            distance = np.linalg.norm(offset) + MIN_DIVISOR
            residual = (moments[0] - moments[1]) / distance
            correction = np.outer(residual, offset / distance)
            jacobian = np.hstack([jacobians[0] - correction, correction - jacobians[1]]) / distance
            return residual / scale, jacobian / scale[:, None]

        solution = least_squares(
            lambda coordinates: linearize_residual(coordinates)[0],
            start.ravel(),
            lambda coordinates: linearize_residual(coordinates)[1],
            bounds=(MARGIN, 1 - MARGIN),
            xtol=1e-14,
            gtol=1e-15,
            max_nfev=100,
        )
        return solution.x.reshape(2, -1) if solution.cost < MAX_COST else None

    def verify_pair(self, pair: FloatArray) -> Witness | None:
        """Prove that two distinct points of the box, next to `pair`, have the same image."""
        # Solve for as many coordinates as there are equations: those that are best conditioned.
        _, jacobians = self._compute_moments(pair)
        pivots = qr(np.hstack(list(jacobians)), pivoting=True)[2]
        unknown_indices = self.unknown_indices + [index + 3 for index in self.unknown_indices]
        solved_indices = [unknown_indices[pivot] for pivot in pivots[: len(self.lags) + 1]]
        corner = [arb(self.box.xi[0]).log(), arb(self.box.sigma[0]).log(), arb(self.box.hurst[0])]
        coordinates = corner + corner
        for index in unknown_indices:
            coordinates[index] = arb((self.lower + pair @ self.sides).flat[index])
        balls = self._enclose_solution(coordinates, solved_indices)
        if balls is None:
            return None

        points = [[xi.exp(), sigma.exp(), hurst] for xi, sigma, hurst in (balls[:3], balls[3:])]
        for index in self.unknown_indices:
            lower, upper = astuple(self.box)[index]
            if not all(lower < point[index] < upper for point in points):
                return None
        if all(first.overlaps(second) for first, second in zip(*points, strict=True)):
            return None
        first, second = (
            dict(zip(PARAMETER_NAMES, values, strict=True))
            for values in sorted([float(ball) for ball in point] for point in points)
        )
        return first, second

    def _enclose_solution(self, start: list[arb], solved_indices: list[int]) -> list[arb] | None:
        """Refine a pair by Newton's method; return balls that pass Krawczyk's test, or None."""
        refined = start.copy()
        for _ in range(NEWTON_STEP_COUNT):
            center = refined.copy()
            difference, jacobian = self._enclose_difference(center, solved_indices)
            inverse = jacobian.inv(nonstop=True).mid()
            newton_step = inverse * difference
            for index, change in zip(solved_indices, newton_step.entries(), strict=True):
                refined[index] = (center[index] - change).mid()
        ball = arb(0, BALL_RADIUS)
        balls = center.copy()
        for index in solved_indices:
            balls[index] += ball
        _, jacobian = self._enclose_difference(balls, solved_indices)
        contraction = arb_mat(np.eye(len(solved_indices)).tolist()) - inverse * jacobian
        krawczyk = contraction * arb_mat([[ball]] * len(solved_indices)) - newton_step
        return balls if all(abs(entry) < BALL_RADIUS / 2 for entry in krawczyk.entries()) else None

    def _enclose_difference(
        self, coordinates: list[arb], solved_indices: list[int]
    ) -> tuple[arb_mat, arb_mat]:
        """Enclose the difference of two images, and its Jacobian in the solved coordinates."""
        moments = []
        jacobians: list[Operand] = []
        for log_xi, log_sigma, hurst in (coordinates[:3], coordinates[3:]):
            jets = [
                Jet(*(read_terms(series, 1)[0] for series in jet))
                for jet in enclosures.image(log_xi, hurst, self.h, self.lags)
            ]
            values, gradients = _include_sigma(jets, log_sigma)
            moments.append(np.array(values))
            jacobians.append(np.array(gradients))
        difference = moments[0] - moments[1]
        jacobian = np.hstack([jacobians[0], -jacobians[1]])[:, solved_indices]
        return arb_mat(difference[:, None].tolist()), arb_mat(jacobian.tolist())

    def _compute_moments(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the image of each row of `points`, and its Jacobian matrix."""
        log_xi, log_sigma, hurst = (self.lower + points @ self.sides).T
        jets = image(log_xi, hurst, log_xi + np.log(self.h), self.lags)
        values, gradients = _include_sigma(jets, log_sigma)
        return np.array(values).T, np.moveaxis(np.array(gradients), -1, 0) @ self.sides.T

    def _compute_determinants(self, points: FloatArray) -> FloatArray:
        """Return the Jacobian determinant at each row of `points`."""
        return np.linalg.det(self._compute_moments(points)[1])


def _include_sigma(
    jets: list[Jet], log_sigma: Operand
) -> tuple[list[Operand], list[list[Operand]]]:
    """Return the log moments and their gradients in (log ξ, log σ, H); σ scales the variance."""
    zero = 0 * log_sigma  # has the type and shape of the other entries
    values = [jet.value for jet in jets]
    gradients = [[jet.d_xi, zero, jet.d_hurst] for jet in jets]
    values[0] = values[0] + 2 * log_sigma
    gradients[0][1] = zero + 2
    return values, gradients
