"""Exact stationary Gaussian noise by circulant embedding.

An autocovariance c(0), ..., c(m), reflected to period 2m, has real eigenvalues λ. If none is
negative, Σ √λ_k (a_k cos + b_k sin)(πk(t + ½)/m), with independent normals a and b, has exactly
that autocovariance. The two sums are a cosine and a sine transform, computed in two threads.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from fsdelib.compilation import compile_kernel
from fsdelib.covariance import compute_fgn_autocovariance
from fsdelib.typedefs import FloatArray, Seed
from fsdelib.validation import validate_count, validate_number, validate_size

MAX_PATH_LENGTH = 2**26  # a path needs six arrays of its length, which is 3.2 GB at this limit
MIN_THREADED_SIZE = 2**16  # for fewer values, starting a thread costs more than it saves
MAX_THREADED_LENGTH = 2**24  # for longer paths, a second thread's work arrays take gigabytes
MIN_COMPILED_SIZE = 2**19  # smaller draws use NumPy's sampler, and never wait for compilation
MIN_SPLIT_LENGTH = 2**12  # shorter type I transforms are faster in one call
BLOCK_SIZE = 2**18  # values in a block of paths: larger blocks use more memory and are no faster
COMPLEX_STEP = 1e-30  # the complex-step derivative has no cancellation, so any small step works
ZIGGURAT_LAYER_COUNT = 256
ZIGGURAT_TAIL_START = 3.6541528853610088  # the value for which all layers have equal areas

type GeneratorState = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


def fgn(
    n: int, hurst: float, *, dt: float = 1, paths: int | None = None, seed: Seed = None
) -> FloatArray:
    """Draw exact fractional Gaussian noise: `n` increments of fBm over steps of `dt`.

    Parameters
    ----------
    n : int
        The number of increments in a path, at most 2²⁶.
    hurst : float
        The Hurst index H, in (0, 1). Each increment has variance dt^(2H).
    dt : float, default 1
        The time step.
    paths : int, optional
        The number of independent paths, with at most 2²⁷ values in total. By default there is
        one path and no leading axis.
    seed : int or numpy.random.Generator, optional
        Anything that `numpy.random.default_rng` accepts; by default, fresh entropy. One seed
        gives the same underlying normals at every H, so the path is a smooth function of H.

    Returns
    -------
    ndarray of shape (n,) or (paths, n)
        The increments.

    Examples
    --------
    The correlation at lag 1 is 2^(2H − 1) − 1, which is 0.32 at H = 0.7.

    >>> import fsdelib as fsde
    >>> noise = fsde.fgn(100, hurst=0.7, paths=2000, seed=0)
    >>> noise.shape
    (2000, 100)
    >>> print(f"{(noise[:, 1:] * noise[:, :-1]).mean():.2f}")
    0.32
    """
    n = validate_count("n", n)
    path_count = 1 if paths is None else validate_count("paths", paths)
    validate_size(n * path_count)
    hurst = validate_number("hurst", hurst, 0, 1)
    dt = validate_number("dt", dt, 0)
    amplitudes = _compute_fgn_amplitudes(compute_embedding_size(n), hurst)
    noise = sample_embedding(amplitudes, n, path_count, np.random.default_rng(seed))
    if dt != 1:
        noise *= dt**hurst
    return noise[0] if paths is None else noise


def fbm(
    n: int, hurst: float, *, dt: float = 1, paths: int | None = None, seed: Seed = None
) -> FloatArray:
    """Draw exact fractional Brownian motion at 0, dt, ..., (n − 1) dt.

    Parameters
    ----------
    n : int
        The number of values in a path, at most 2²⁶. The first value is 0.
    hurst : float
        The Hurst index H, in (0, 1). The variance at time t is t^(2H).
    dt : float, default 1
        The time step.
    paths : int, optional
        The number of independent paths, with at most 2²⁷ values in total. By default there is
        one path and no leading axis.
    seed : int or numpy.random.Generator, optional
        Anything that `numpy.random.default_rng` accepts; by default, fresh entropy.

    Returns
    -------
    ndarray of shape (n,) or (paths, n)
        The cumulative sums of the noise that `fgn` draws from the same arguments.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.fbm(4, hurst=0.7, dt=0.1, seed=0).round(3)
    array([ 0.   ,  0.189,  0.031, -0.045])
    """
    increments = fgn(n, hurst, dt=dt, paths=paths, seed=seed)
    return np.cumulative_sum(increments[..., :-1], axis=-1, include_initial=True)


class SharedNoise:
    """One draw of normals that gives exact fGn at any H, and its exact derivative in H.

    These common random numbers make the contrast (1.3) a smooth function of H. They do not give
    the coupling (2.3), which `fsdelib.theory.coupling.coupled_fgn` draws.

    Parameters
    ----------
    n : int
        The number of increments in a path.
    dt : float, default 1
        The time step.
    paths : int, default 1
        The number of independent paths.
    seed : int or numpy.random.Generator, optional
        Anything that `numpy.random.default_rng` accepts; by default, fresh entropy.

    Examples
    --------
    >>> import numpy as np
    >>> import fsdelib as fsde
    >>> shared = fsde.SharedNoise(100, seed=0)
    >>> np.allclose(shared.increments(0.3), fsde.fgn(100, 0.3, seed=0))
    True
    """

    def __init__(self, n: int, *, dt: float = 1, paths: int = 1, seed: Seed = None) -> None:
        self.n = validate_count("n", n)
        self.dt = validate_number("dt", dt, 0)
        path_count = validate_count("paths", paths)
        validate_size(self.n * path_count)
        self._size = compute_embedding_size(self.n)
        generators = _split_generator(np.random.default_rng(seed), path_count * self._size)
        self._normals = [rng.standard_normal((path_count, self._size)) for rng in generators]

    def increments(self, hurst: float) -> FloatArray:
        """Return the increments of fBm over steps of `dt`.

        Parameters
        ----------
        hurst : float
            The Hurst index H, in (0, 1).

        Returns
        -------
        ndarray of shape (paths, n)
            The increments, each with variance dt^(2H).

        Examples
        --------
        >>> import fsdelib as fsde
        >>> fsde.SharedNoise(100, paths=3, seed=0).increments(0.7).shape
        (3, 100)
        """
        hurst = validate_number("hurst", hurst, 0, 1)
        return self._transform_normals(_compute_fgn_amplitudes(self._size, hurst) * self.dt**hurst)

    def derivative(self, hurst: float) -> FloatArray:
        """Return the derivative of `increments` in H.

        Parameters
        ----------
        hurst : float
            The Hurst index H, in (0, 1).

        Returns
        -------
        ndarray of shape (paths, n)
            The derivative of each increment, with the normals held fixed.

        Examples
        --------
        >>> import numpy as np
        >>> import fsdelib as fsde
        >>> shared = fsde.SharedNoise(100, seed=0)
        >>> difference = (shared.increments(0.7001) - shared.increments(0.6999)) / 0.0002
        >>> np.allclose(shared.derivative(0.7), difference, atol=1e-5)
        True
        """
        hurst = validate_number("hurst", hurst, 0, 1)
        amplitudes = _compute_fgn_amplitudes(self._size, hurst)
        perturbed = compute_fgn_autocovariance(self._size + 1, hurst + COMPLEX_STEP * 1j)
        spectrum_derivative = eigenvalues(perturbed.imag / COMPLEX_STEP)
        derivative = spectrum_derivative / (8 * self._size * amplitudes)
        return self._transform_normals((derivative + np.log(self.dt) * amplitudes) * self.dt**hurst)

    def _transform_normals(self, amplitudes: FloatArray) -> FloatArray:
        """Return the paths that the stored normals give with these amplitudes."""
        path_count = len(self._normals[0])
        return _sum_waves(
            amplitudes, lambda series, rows: self._normals[series][rows].copy(), self.n, path_count
        )


def eigenvalues(autocovariance: ArrayLike) -> FloatArray:
    """Return the eigenvalues of the circulant embedding of an autocovariance.

    Parameters
    ----------
    autocovariance : array_like of shape (m + 1,)
        The values c(0), ..., c(m). The embedding is the circulant matrix of order 2m whose first
        row is c(0), ..., c(m), c(m − 1), ..., c(1).

    Returns
    -------
    ndarray of shape (m + 1,)
        The eigenvalues at the frequencies πk/m, for k = 0, ..., m; the other m − 1 repeat them.
        The embedding is a covariance matrix if none is negative.

    Examples
    --------
    >>> from fsdelib.noise import eigenvalues
    >>> eigenvalues([1, 0.5, 0.25])
    array([2.25, 0.75, 0.25])
    """
    values = np.asarray(autocovariance, dtype=float)
    size = values.size - 1
    if size % 2 or size < MIN_SPLIT_LENGTH:
        return fft.dct(values, 1)
    # SciPy pads a type I transform to twice its length. Splitting by parity halves the time.
    head = values[: size // 2 + 1]
    reversed_tail = values[size // 2 :][::-1]
    even = eigenvalues(head + reversed_tail)
    odd = fft.dct((head - reversed_tail)[:-1], 3, overwrite_x=True)
    spectrum = np.empty(size + 1)
    spectrum[::2] = even
    spectrum[1::2] = odd
    return spectrum


def compute_embedding_size(n: int) -> int:
    """Return the least half-period m ≥ n with fast transforms, for paths of a permitted length."""
    if n > MAX_PATH_LENGTH:
        raise ValueError(
            f"This needs a path of {n:,} simulated values; the limit is {MAX_PATH_LENGTH:,} "
            "per path. Reduce n."
        )
    return fft.next_fast_len(n, real=True)


def sample_embedding(
    amplitudes: FloatArray, n: int, paths: int, rng: np.random.Generator
) -> FloatArray:
    """Draw `paths` rows of `n` values from an embedding with `amplitudes` √(λ / 4m)."""
    size = amplitudes.size - 1
    generators = _split_generator(rng, paths * size)

    def get_normals(series: int, rows: slice) -> FloatArray:
        shape = (rows.stop - rows.start, size)
        if paths * size < MIN_COMPILED_SIZE:
            return generators[series].standard_normal(shape)
        return _draw_normals(generators[series], shape)

    return _sum_waves(amplitudes, get_normals, n, paths)


@lru_cache(maxsize=2)
def _compute_fgn_amplitudes(size: int, hurst: float) -> FloatArray:
    """Return √(λ / 4m) for the embedding of unit fGn with half-period m = `size`."""
    spectrum = eigenvalues(compute_fgn_autocovariance(size + 1, hurst))
    if spectrum.min() <= 0:  # positive in exact arithmetic, for every H and m
        raise ValueError(f"hurst = {hurst!r} is too close to 0 or 1 for double precision.")
    spectrum /= 4 * size
    return np.sqrt(spectrum, out=spectrum)


def _split_generator(rng: np.random.Generator, value_count: int) -> list[np.random.Generator]:
    """Return the generators of the cosine and sine terms, independent if threads may be used.

    The choice depends only on `value_count`, so a seed gives the same path on every machine.
    """
    if value_count < MIN_THREADED_SIZE:
        return [rng, rng]
    return [np.random.Generator(np.random.SFC64(key)) for key in rng.integers(2**63, size=(2, 2))]


def _sum_waves(
    amplitudes: FloatArray, get_normals: Callable[[int, slice], FloatArray], n: int, paths: int
) -> FloatArray:
    """Return the first `n` values of the cosine series plus the sine series, for each path.

    `get_normals(series, rows)` returns a new array of coefficients for those paths, where
    `series` is 0 for the cosines and 1 for the sines. Each series requests its rows in order.
    """
    size = amplitudes.size - 1
    block_path_count = math.ceil(BLOCK_SIZE / size)
    total = np.zeros((paths, n))
    lock = threading.Lock()

    def add_series(series: int, transform: Callable[..., FloatArray]) -> None:
        for start in range(0, paths, block_path_count):
            rows = slice(start, min(paths, start + block_path_count))
            coefficients = get_normals(series, rows)
            coefficients *= amplitudes[series : series + size]
            # Frequencies 0 and π have one term each, which `orthogonalize` multiplies by √2.
            values = transform(coefficients, 3, overwrite_x=True, orthogonalize=True)
            with lock:  # a sum of two terms is the same in either order
                total[rows] += values[:, :n]

    if paths * size < MIN_THREADED_SIZE or size > MAX_THREADED_LENGTH:
        add_series(0, fft.dct)
        add_series(1, fft.dst)
    else:
        with ThreadPoolExecutor(1) as executor:
            sines = executor.submit(add_series, 1, fft.dst)
            add_series(0, fft.dct)
            sines.result()
    return total


def _draw_normals(rng: np.random.Generator, shape: tuple[int, int]) -> FloatArray:
    """Return `rng.standard_normal(shape)` up to rounding error, faster, for an SFC64 generator."""
    state = rng.bit_generator.state
    normals = np.empty(shape)
    _fill_normals(state["state"]["state"], ZIGGURAT_WIDTHS, normals.ravel())
    rng.bit_generator.state = state
    return normals


def _compute_ziggurat_widths() -> FloatArray:
    """Return the widths of equal-area layers that cover exp(−x²/2), from 0 at its maximum.

    The last layer is the base, whose area includes the tail.
    """
    widths = np.zeros(ZIGGURAT_LAYER_COUNT + 1)
    base_height = math.exp(-(ZIGGURAT_TAIL_START**2) / 2)
    tail_area = math.sqrt(math.pi / 2) * math.erfc(ZIGGURAT_TAIL_START / math.sqrt(2))
    area = ZIGGURAT_TAIL_START * base_height + tail_area
    widths[-1] = area / base_height
    widths[-2] = ZIGGURAT_TAIL_START
    for layer in range(ZIGGURAT_LAYER_COUNT - 1, 1, -1):
        top = math.exp(-(widths[layer] ** 2) / 2) + area / widths[layer]
        widths[layer - 1] = math.sqrt(-2 * math.log(top))
    return widths


ZIGGURAT_WIDTHS = _compute_ziggurat_widths()


@compile_kernel()
def _draw_bits(state: GeneratorState) -> tuple[np.uint64, GeneratorState]:
    """Return the next 64 random bits of an SFC64 generator, and its new state."""
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << 24) | (c >> 40)
    return bits, (b ^ (b >> 11), c + (c << 3), rotated + bits, counter + np.uint64(1))


@compile_kernel()
def _draw_uniform(state: GeneratorState) -> tuple[float, GeneratorState]:
    """Return a uniform variate in [0, 1) from the 53 highest random bits, and the new state."""
    bits, state = _draw_bits(state)
    return float(bits >> 11) * 2.0**-53, state


@compile_kernel()
def _fill_normals(words: NDArray[np.uint64], widths: FloatArray, out: FloatArray) -> None:
    """Fill `out` with standard normals by the ziggurat method, and advance the state `words`.

    The random bits have the same roles as in NumPy's sampler, so the stream is the same. This is
    faster because the state stays in registers and the sign needs no branch.
    """
    state = (words[0], words[1], words[2], words[3])
    count = 0
    while count < out.size:
        unsigned_bits, state = _draw_bits(state)
        bits = np.int64(unsigned_bits)
        layer = (bits - 1) & 255  # the lowest byte selects the layer, and 0 selects the base
        sign_bit = (bits >> 8) & 1
        magnitude = ((bits >> 9) & (2**52 - 1)) * 2.0**-52 * widths[layer + 1]
        if magnitude >= widths[layer]:  # only part of the layer is under the density here
            if layer == ZIGGURAT_LAYER_COUNT - 1:
                while True:  # rejection sampling of the tail from an exponential law
                    proposal, state = _draw_uniform(state)
                    threshold, state = _draw_uniform(state)
                    excess = -math.log1p(-proposal) / ZIGGURAT_TAIL_START
                    if -2 * math.log1p(-threshold) > excess * excess:
                        break
                magnitude = ZIGGURAT_TAIL_START + excess
                sign_bit = (bits >> 17) & 1
            else:
                bottom = math.exp(-(widths[layer + 1] ** 2) / 2)
                top = math.exp(-(widths[layer] ** 2) / 2)
                fraction, state = _draw_uniform(state)
                if bottom + fraction * (top - bottom) >= math.exp(-(magnitude**2) / 2):
                    continue
        out[count] = (1 - 2 * sign_bit) * magnitude
        count += 1
    words[0], words[1], words[2], words[3] = state
