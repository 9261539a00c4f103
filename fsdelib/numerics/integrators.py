"""The Euler scheme (2.12), its tangent recursions, and Heun's second-order scheme."""

from collections.abc import Callable
from typing import Literal, Protocol

import numpy as np

from fsdelib.compilation import compile_kernel
from fsdelib.typedefs import FloatArray, IntArray

type Scheme = Literal["euler", "heun"]
# A C function of the pointers (y, ξ, output) and a derivative order. It writes b at order 0,
# also ∇b at order 1, and also ∂b/∂ξ at order 2, with the matrices in row-major order.
type DriftCallback = Callable[[object, object, object, int], None]

INTERLEAVED_PATH_COUNT = 16  # advanced together, so that the processor overlaps their steps


class CompiledDrift(Protocol):
    """A drift that compiled code can call."""

    @property
    def callback(self) -> DriftCallback:
        """The C function that evaluates the drift and its derivatives."""


def integrate_paths(
    drift: CompiledDrift,
    xi: FloatArray,
    sigma: FloatArray,
    y0: FloatArray,
    noise: FloatArray,
    step: float | FloatArray,
    output_steps: IntArray,
    scheme: Scheme = "euler",
) -> FloatArray:
    """Return the states after `output_steps` steps from `y0`, with shape (paths, outputs, d).

    `noise` holds increments of B^H, with shape (paths, d, steps). `step` is one step size, or one
    for each increment. A path that diverges ends in NaN or infinity.
    """
    paths = np.empty((len(noise), len(output_steps), len(sigma)))
    paths[:, 0] = y0
    step_sizes = np.broadcast_to(np.asarray(step, dtype=float), noise.shape[-1:])
    noise = np.ascontiguousarray(noise)
    for first in range(0, len(paths), INTERLEAVED_PATH_COUNT):
        group = slice(first, first + INTERLEAVED_PATH_COUNT)
        _integrate_paths(
            drift.callback,
            xi,
            sigma,
            noise[group],
            step_sizes,
            output_steps,
            scheme == "heun",
            tuple(range(len(sigma))),
            paths[group],
        )
    return paths


def integrate_tangents(
    drift: CompiledDrift,
    xi: FloatArray,
    sigma: FloatArray,
    y0: FloatArray,
    noise: FloatArray,
    noise_derivative: FloatArray,
    step: float,
    output_steps: IntArray,
) -> FloatArray:
    """Return the derivatives of one Euler path in ξ, σ's lower triangle and H, in that order.

    `noise` and its derivative in H have shape (d, steps); the result has (parameters, outputs, d).
    """
    d = len(sigma)
    tangents = np.empty((len(xi) + d * (d + 1) // 2 + 1, len(output_steps), d))
    state = np.array(y0, dtype=float)
    _integrate_tangents(
        drift.callback, xi, sigma, state, noise, noise_derivative, step, output_steps, tangents
    )
    return tangents


@compile_kernel()
def _integrate_paths(
    drift: DriftCallback,
    xi: FloatArray,
    sigma: FloatArray,
    noise: FloatArray,
    step_sizes: FloatArray,
    output_steps: IntArray,
    use_heun: bool,
    axes: tuple[int, ...],
    paths: FloatArray,
) -> None:
    """Fill `paths`, whose first rows hold the initial states on entry."""
    d = len(axes)  # a tuple's length is a compile-time constant, so loops over it are unrolled
    states = paths[:, 0].copy()
    start_drifts = np.empty_like(states)
    end_drift = np.empty(d)
    for row in range(len(output_steps)):
        for k in range(output_steps[row - 1] if row else 0, output_steps[row]):
            for path in range(len(paths)):
                drift(states[path].ctypes, xi.ctypes, start_drifts[path].ctypes, 0)
                for i in range(d):
                    increment = step_sizes[k] * start_drifts[path, i]
                    for j in range(i + 1):
                        increment += sigma[i, j] * noise[path, j, k]
                    states[path, i] += increment
            for path in range(len(paths) if use_heun else 0):
                drift(states[path].ctypes, xi.ctypes, end_drift.ctypes, 0)
                for i in range(d):
                    states[path, i] += step_sizes[k] / 2 * (end_drift[i] - start_drifts[path, i])
        for path in range(len(paths)):
            for i in range(d):
                paths[path, row, i] = states[path, i]


@compile_kernel()
def _integrate_tangents(
    drift: DriftCallback,
    xi: FloatArray,
    sigma: FloatArray,
    state: FloatArray,
    noise: FloatArray,
    noise_derivative: FloatArray,
    step: float,
    output_steps: IntArray,
    tangents: FloatArray,
) -> None:
    """Fill `tangents` by differentiating each Euler step."""
    d = len(sigma)
    xi_count = len(xi)
    terms = np.empty(d * (1 + d + xi_count))  # b, ∇b and ∂b/∂ξ
    tangent = np.zeros((len(tangents), d))
    tangent_drift = np.empty(d)
    for row in range(len(output_steps)):
        for k in range(output_steps[row - 1] if row else 0, output_steps[row]):
            drift(state.ctypes, xi.ctypes, terms.ctypes, 2)
            for p in range(len(tangents)):
                for i in range(d):
                    tangent_drift[i] = terms[d + d * d + i * xi_count + p] if p < xi_count else 0.0
                    for j in range(d):
                        tangent_drift[i] += terms[d + i * d + j] * tangent[p, j]
                for i in range(d):
                    tangent[p, i] += step * tangent_drift[i]
            for i in range(d):
                state[i] += step * terms[i]
                for j in range(i + 1):
                    state[i] += sigma[i, j] * noise[j, k]
                    tangent[xi_count + i * (i + 1) // 2 + j, i] += noise[j, k]
                    tangent[-1, i] += sigma[i, j] * noise_derivative[j, k]
        for p in range(len(tangents)):
            for i in range(d):
                tangents[p, row, i] = tangent[p, i]
