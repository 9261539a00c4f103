"""Normal and empirical laws, with the derivatives of their transforms in the parameters.

Every array here has a leading axis: the value, then its derivative in each free parameter.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fsdelib.typedefs import FloatArray

type ComplexArray = NDArray[np.complex128]

PHASES_PER_CHUNK = 2**16  # so that the phases stay in the processor's cache


class Law(Protocol):
    """A probability law on R^D that depends on parameters."""

    def compute_moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the covariance, without their derivatives."""

    def standardize(self, centre: FloatArray, whitener: FloatArray) -> Self:
        """Return the law of (X − centre) @ whitener."""

    def compute_characteristic_function(self, frequencies: FloatArray) -> ComplexArray:
        """Return E exp(i Φ·X) for each row Φ of `frequencies`."""

    def compute_quantile_means(self, directions: FloatArray, cell_count: int) -> FloatArray:
        """Return the mean of u·X in `cell_count` cells of equal mass, for each direction u."""


@dataclass(frozen=True)
class NormalLaw:
    """A `Law` given by its mean and covariance."""

    means: FloatArray
    covariances: FloatArray

    def compute_moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the covariance, without their derivatives."""
        return self.means[0], self.covariances[0]

    def standardize(self, centre: FloatArray, whitener: FloatArray) -> Self:
        """Return the law of (X − centre) @ whitener."""
        means = self.means.copy()
        means[0] -= centre
        return type(self)(means @ whitener, whitener.T @ self.covariances @ whitener)

    def compute_characteristic_function(self, frequencies: FloatArray) -> ComplexArray:
        """Return exp(i Φ·mean − Var(Φ·X)/2) for each row Φ of `frequencies`."""
        means, variances = self._project(frequencies)
        exponents = 1j * means - variances / 2
        values = np.exp(exponents[0])
        return np.vstack([values, exponents[1:] * values])

    def compute_quantile_means(self, directions: FloatArray, cell_count: int) -> FloatArray:
        """Return the mean of u·X in `cell_count` cells of equal mass, for each direction u."""
        means, variances = self._project(directions)
        deviations = variances / np.sqrt(variances[0])
        deviations[1:] /= 2
        edges = ndtri(np.linspace(0, 1, cell_count + 1))
        densities = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
        standard_means = -np.diff(densities) * cell_count
        return means[..., None] + deviations[..., None] * standard_means

    def _project(self, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance of v·X for each row v of `vectors`."""
        variances = np.einsum("krd,rd->kr", vectors @ self.covariances, vectors)
        return self.means @ vectors.T, variances


@dataclass(frozen=True)
class EmpiricalLaw:
    """A `Law` that gives the same mass to each of its points."""

    points: FloatArray  # of shape (1 + the number of free parameters, n, D)

    def compute_moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the covariance, without their derivatives."""
        return self.points[0].mean(axis=0), np.atleast_2d(np.cov(self.points[0].T))

    def standardize(self, centre: FloatArray, whitener: FloatArray) -> Self:
        """Return the law of (X − centre) @ whitener."""
        points = self.points.copy()
        points[0] -= centre
        return type(self)(points @ whitener)

    def compute_characteristic_function(self, frequencies: FloatArray) -> ComplexArray:
        """Return the mean of exp(i Φ·X) over the points, for each row Φ of `frequencies`.

        Single precision is ten times faster, and its error is far below the sampling error.
        """
        row_count, point_count, dimension = self.points.shape
        points = self.points[0].astype(np.float32)
        columns = frequencies.T.astype(np.float32)
        # The derivative is i Φ·E[X' exp(i Φ·X)], so each coordinate of each X' is a weight.
        weights = np.ones((1 + (row_count - 1) * dimension, point_count), dtype=np.float32)
        # Nearly collinear tangents would lose their differences in single precision, so they are
        # scaled and rotated onto orthogonal combinations first.
        sample = self.points[1:, :: max(1, point_count // 256)]
        sample = sample.reshape(len(sample), sample.shape[1] * dimension)
        scales = np.abs(sample).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        rotation = np.linalg.svd(np.nan_to_num(sample / scales), full_matrices=False).U
        tangents = np.tensordot((rotation / scales).T, self.points[1:], axes=1)
        weights[1:] = tangents.swapaxes(1, 2).reshape(-1, point_count)
        cosine_sums, sine_sums = np.zeros((2, len(weights), len(frequencies)))
        chunk_size = max(1, PHASES_PER_CHUNK // len(frequencies))
        for start in range(0, point_count, chunk_size):
            chunk = slice(start, start + chunk_size)
            phases = points[chunk] @ columns
            cosine_sums += weights[:, chunk] @ np.cos(phases)
            sine_sums += weights[:, chunk] @ np.sin(phases)
        means = (cosine_sums + 1j * sine_sums) / point_count
        derivatives = 1j * (means[1:].reshape(-1, *columns.shape) * frequencies.T).sum(axis=1)
        return np.vstack([means[0], scales * rotation @ derivatives])

    def compute_quantile_means(self, directions: FloatArray, cell_count: int) -> FloatArray:
        """Return the mean of u·X in `cell_count` cells of equal mass, for each direction u."""
        row_count, point_count, _ = self.points.shape
        edges = np.linspace(0, point_count, cell_count + 1)
        ranks = np.ceil(edges).astype(int).clip(1) - 1  # of the point whose mass holds each edge
        excess_masses = ranks + 1 - edges
        means = np.empty((row_count, len(directions), cell_count))
        for index, direction in enumerate(directions):
            projections = self.points @ direction
            ordered = projections.take(projections[0].argsort(), axis=1)
            integrals = ordered.cumsum(axis=1)[:, ranks] - excess_masses * ordered[:, ranks]
            means[:, index] = np.diff(integrals) * (cell_count / point_count)
        return means
