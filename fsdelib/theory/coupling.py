"""Paths that share their noise: across values of H through (2.3), and across models and steps."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

from fsdelib.models.base import Model
from fsdelib.numerics.integrators import Scheme, integrate_paths
from fsdelib.typedefs import FloatArray, Seed
from fsdelib.validation import validate_choice, validate_count, validate_number, validate_size

# The tanh-sinh rule on (0, 1), as columns. Its nodes reach 1e-275, which resolves the kernel's
# singularity for every H in HURST_RANGE.
QUADRATURE_STEP = 0.2
QUADRATURE_GRID = np.arange(-6, 3.1, QUADRATURE_STEP)[:, None]
NODES = special.expit(np.pi * np.sinh(QUADRATURE_GRID))
SQRT_WEIGHTS = np.sqrt(QUADRATURE_STEP * np.pi * np.cosh(QUADRATURE_GRID) * NODES * (1 - NODES))
HURST_RANGE = (0.02, 0.98)
MIN_SINGULAR_VALUE = 1e-5  # a basis function below this contributes a variance under 1e-10
BASIS_LAG_COUNT = 4  # at longer lags the kernel lies in the span of its values at these


def printed_covariance(first: ArrayLike, second: ArrayLike) -> FloatArray:
    """Return E[B^H₁(1) B^H₂(1)] under (2.3), with the constant 1 / Γ(H + ½) that the paper prints.

    Parameters
    ----------
    first, second : array_like
        The Hurst indices H₁ and H₂, in (0, 1).

    Returns
    -------
    ndarray or float
        cos(π(H₁ − H₂)/2) / (Γ(S + 1) sin(πS/2)) with S = H₁ + H₂, in the shape to which the
        arguments broadcast.

    Examples
    --------
    With that constant, the variance at time 1 depends on H.

    >>> from fsdelib.theory.coupling import printed_covariance
    >>> printed_covariance([0.1, 0.5, 0.7], [0.1, 0.5, 0.7]).round(3)
    array([3.524, 1.   , 0.995])
    """
    total = np.add(first, second)
    cosine = np.cos(np.pi * np.subtract(first, second) / 2)
    return cosine / (special.gamma(total + 1) * np.sin(np.pi * total / 2))


def coupled_fgn(
    n: int, hursts: ArrayLike, *, dt: float = 1, paths: int = 1, seed: Seed = None
) -> FloatArray:
    """Draw increments of fBm at several Hurst indices, all from one Brownian motion by (2.3).

    Each fBm is rescaled to Var B(t) = t^(2H). The whole infinite past is included, and every
    covariance of unit increments is accurate to 1e-7. Only the paths of one call are coupled:
    different `hursts` give different paths from the same seed.

    Parameters
    ----------
    n : int
        The number of increments in a path.
    hursts : array_like of shape (k,)
        The Hurst indices, each in (0.02, 0.98).
    dt : float, default 1
        The time step.
    paths : int, default 1
        The number of independent Brownian motions.
    seed : int or numpy.random.Generator, optional
        Anything that `numpy.random.default_rng` accepts; by default, fresh entropy.

    Returns
    -------
    ndarray of shape (k, paths, n)
        The increments.

    Examples
    --------
    >>> import numpy as np
    >>> from fsdelib.theory.coupling import coupled_fgn
    >>> first, second = coupled_fgn(1000, [0.3, 0.35], seed=0)
    >>> print(np.corrcoef(first[0], second[0])[0, 1].round(2))
    0.99
    """
    n = validate_count("n", n)
    paths = validate_count("paths", paths)
    dt = validate_number("dt", dt, 0)
    values = np.array([validate_number("hurst", hurst, *HURST_RANGE) for hurst in np.ravel(hursts)])
    validate_size(validate_count("The length of hursts", values.size) * max(paths, NODES.size) * n)
    recent_weights, remote_weights = _compute_weights(n, values)
    step_count = recent_weights.shape[-1]
    fft_size = fft.next_fast_len(step_count + n, real=True)
    weight_spectra = fft.rfft(recent_weights, fft_size)
    rng = np.random.default_rng(seed)
    increments = rng.standard_normal((paths, NODES.size)) @ remote_weights
    for path_index in range(paths):
        normal_spectra = fft.rfft(rng.standard_normal(recent_weights.shape[1:]), fft_size)
        convolution = fft.irfft((weight_spectra * normal_spectra).sum(axis=1), fft_size)
        increments[:, path_index] += convolution[:, step_count - n : step_count]
    return increments * (dt**values)[:, None, None]


def drive(
    model: Model,
    params: Mapping[str, float],
    increments: ArrayLike,
    *,
    dt: float,
    y0: ArrayLike = 0.0,
    scheme: Scheme = "euler",
) -> FloatArray:
    """Integrate a model's equation along given increments of the noise.

    Parameters
    ----------
    model : FOU or SDE
        The model, in d dimensions.
    params : mapping
        The model's parameters. `hurst` is not needed.
    increments : array_like of shape (..., steps), or (..., d, steps) if d > 1
        The increments of B over steps of `dt`. Leading axes index the paths.
    dt : float
        The time step.
    y0 : array_like, default 0
        The initial state: one number, or one for each coordinate.
    scheme : {"euler", "heun"}, default "euler"
        Euler's scheme (2.12), or Heun's, which averages the drift at both ends of a step.

    Returns
    -------
    ndarray of shape (..., steps + 1), or (..., steps + 1, d) if d > 1
        The paths, which start at `y0`. A path that diverges ends in NaN or infinity.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> from fsdelib.theory.coupling import drive
    >>> drive(fsde.FOU(), {"xi": 2, "sigma": 1}, [0, 0, 0.5], dt=0.1, y0=1)
    array([1.   , 0.8  , 0.64 , 1.012])
    """
    validate_choice("scheme", scheme, ["euler", "heun"])
    dt = validate_number("dt", dt, 0)
    dimension = model.dimension
    noise = np.atleast_1d(np.asarray(increments, dtype=float))
    if dimension == 1:
        noise = noise[..., None, :]
    if noise.shape[-2:-1] != (dimension,):
        raise ValueError(
            f"increments must have shape (..., {dimension}, steps), not {noise.shape}."
        )
    xi, sigma = model.get_coefficients(model.validate_params({"hurst": 0.5, **params}))
    *batch_shape, _, step_count = noise.shape
    noise = noise.reshape(-1, dimension, step_count)
    initial_state = np.asarray(y0, dtype=float)
    output_steps = np.arange(step_count + 1)
    paths = integrate_paths(model.drift, xi, sigma, initial_state, noise, dt, output_steps, scheme)
    paths = paths.reshape(*batch_shape, step_count + 1, dimension)
    return paths[..., 0] if dimension == 1 else paths


def _compute_weights(n: int, hursts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights of the independent normals in a unit increment, for each H.

    From time −m on, W is expanded in each step in a small basis, which makes (2.3) a
    convolution with weights of shape (hursts, basis, n + m). Earlier times s enter by quadrature
    in −m / s, with weights of shape (hursts, nodes, n).
    """
    past_step_count = n // 8 + 1  # m; the kernel is then smooth over all earlier times
    basis = _compute_step_basis(hursts)
    recent_lags = NODES + np.arange(n + past_step_count)
    remote_lags = past_step_count / NODES + np.arange(n)
    recent_weights = []
    remote_weights = []
    for hurst in hursts:
        exponent = hurst - 0.5
        scale = SQRT_WEIGHTS / math.gamma(hurst + 0.5) / np.sqrt(printed_covariance(hurst, hurst))
        recent_weights.append(basis.T @ (scale * np.diff(recent_lags**exponent, prepend=0)))
        remote_kernel = remote_lags**exponent * np.expm1(exponent * np.log1p(1 / remote_lags))
        remote_weights.append(scale * math.sqrt(past_step_count) / NODES * remote_kernel)
    return np.array(recent_weights), np.array(remote_weights)


def _compute_step_basis(hursts: FloatArray) -> FloatArray:
    """Return orthonormal columns that span the kernels of (2.3) within one step."""
    lags = NODES + np.arange(BASIS_LAG_COUNT)
    kernels = np.hstack([SQRT_WEIGHTS * lags ** (hurst - 0.5) for hurst in hursts])
    vectors, singular_values, _ = np.linalg.svd(kernels, full_matrices=False)
    basis = vectors[:, singular_values > MIN_SINGULAR_VALUE]
    # LAPACK builds differ in the signs of singular vectors, and a seed must not depend on that.
    largest_entries = basis[np.abs(basis).argmax(axis=0), np.arange(basis.shape[1])]
    return basis * np.sign(largest_entries)
