"""The stationary laws μ_θ and μ_θ^γ of the augmented fOU process, and d_CF,p between laws."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import root

from fsdelib.covariance import compute_fgn_autocovariance
from fsdelib.estimators.augmentation import LagMaps
from fsdelib.estimators.contrasts import build_quadrature
from fsdelib.estimators.distances import validate_cf_exponent
from fsdelib.estimators.laws import EmpiricalLaw
from fsdelib.models.fou import FOU
from fsdelib.typedefs import FloatArray, Params
from fsdelib.validation import validate_choice, validate_count, validate_number, validate_size

MIN_AUTOREGRESSIVE_WEIGHT = 1e-17  # smaller weights do not change a sum in double precision
STEP_ROUNDING_TOLERANCE = 1e-6  # keeps h / γ = 2.9999999999999996 from rounding down to 2
LOG_GRID_STEP = 0.2  # of the trapezoid rule in `gaussian_distance`
LOG_GRID = np.arange(-60, 8, LOG_GRID_STEP)  # its integrand is negligible outside this range
MAX_LOG_VARIANCE_RESIDUAL = 1e-8  # below this, `euler_limit` has matched the two laws


def covariance(params: Params, h: float, lags: ArrayLike, gamma: float | None = None) -> FloatArray:
    """Return the covariance of the stationary law of the augmented fOU process or Euler scheme.

    Parameters
    ----------
    params : dict
        `xi`, `sigma` and `hurst`.
    h : float
        The time between observations.
    lags : int or array_like
        The increments that augment each value, as in `fsdelib.augment`.
    gamma : float, optional
        The step of the Euler scheme (2.12), with ξγ < 2, for the law μ_θ^γ of (2.13). By default
        the law is μ_θ, that of the exact process.

    Returns
    -------
    ndarray of shape (D, D)
        The covariance of the value and its increments. Both laws are normal.

    Examples
    --------
    At H = 1/2 the variance is σ²/(2ξ), and the scheme divides it by 1 − ξγ/2.

    >>> from fsdelib.theory import laws
    >>> params = {"xi": 2, "sigma": 1, "hurst": 0.5}
    >>> laws.covariance(params, h=0.1, lags=1).round(4)
    array([[ 0.25  , -0.0453],
           [-0.0453,  0.0906]])
    >>> laws.covariance(params, h=0.1, lags=0, gamma=0.1).round(4)
    array([[0.2778]])
    """
    lag_maps = LagMaps(lags)
    times = validate_number("h", h, 0) * lag_maps.lags
    if gamma is None:
        return lag_maps.build_covariances(FOU().autocovariance(times, params))
    return lag_maps.build_covariances(_compute_euler_autocovariance(times, params, gamma))


def gaussian_distance(first: ArrayLike, second: ArrayLike, *, p: float) -> float:
    """Return d_CF,p (2.1) between two centred normal laws, with an error of about 1e-7.

    The frequency Φ is a normal vector divided by the square root of a χ²(2p − D) variable S, so
    E exp(−ΦᵀAΦ/2) = E det(I + A/S)^(−1/2). The trapezoid rule takes this integral in log S.

    Parameters
    ----------
    first, second : array_like of shape (D, D)
        The covariance matrices, or the variances if D = 1.
    p : float
        The exponent of the weight (2.2), greater than D/2.

    Returns
    -------
    float
        The distance.

    Examples
    --------
    >>> from fsdelib.theory import laws
    >>> round(laws.gaussian_distance(1.0, 2.0, p=2), 4)
    0.1291
    """
    first_matrix, second_matrix = np.atleast_2d(first, second)
    dimension = len(first_matrix)
    if not first_matrix.shape == second_matrix.shape == (dimension, dimension):
        raise ValueError(
            "first and second must be square matrices of one size, not of shapes "
            f"{first_matrix.shape} and {second_matrix.shape}."
        )
    shape = validate_cf_exponent(p, dimension) - dimension / 2  # S/2 is gamma with this shape
    concentration = max(1, math.sqrt(shape))  # the law of log S narrows as its shape grows
    nodes = 2 * shape * np.exp(LOG_GRID / concentration)
    densities = np.exp(shape * np.log(nodes / 2) - nodes / 2 - math.lgamma(shape))
    forms = np.array([2 * first_matrix, 2 * second_matrix, first_matrix + second_matrix])
    spectra = np.linalg.eigvalsh(forms).clip(0)
    terms = np.exp(-np.log1p(spectra[..., None] / nodes).sum(axis=1) / 2)
    square = (terms[0] + terms[1] - 2 * terms[2]) @ densities * LOG_GRID_STEP / concentration
    return math.sqrt(max(0.0, square))


def transform(points: ArrayLike, *, p: float, size: int = 1024) -> NDArray[np.complex128]:
    """Return a sample's characteristic function, scaled so that Euclidean distance is d_CF,p.

    The approximation is within a few percent at the default `size`. The time is proportional to
    the number of points, whereas that of `fsdelib.cf_distance` is quadratic.

    Parameters
    ----------
    points : array_like of shape (n,) or (n, D)
        The sample, with one point in each row.
    p : float
        The exponent of the weight (2.2), greater than D/2.
    size : int, default 1024
        The number of quasi-random frequencies, preferably a power of 2. They are the same at
        every call.

    Returns
    -------
    complex ndarray of shape (size,)
        The characteristic function at those frequencies, divided by √size.

    Examples
    --------
    >>> import numpy as np
    >>> import fsdelib as fsde
    >>> from fsdelib.theory import laws
    >>> difference = laws.transform([0, 1], p=2) - laws.transform([2, 3], p=2)
    >>> print(f"{np.linalg.norm(difference):.2f} {fsde.cf_distance([0, 1], [2, 3], p=2):.2f}")
    0.93 0.93
    """
    sample = np.asarray(points, dtype=float)
    sample = sample.reshape(len(sample), -1)
    frequencies = _build_frequencies(sample.shape[1], p, size)
    centre = sample.mean(axis=0)  # centring keeps the single-precision phases accurate
    values = EmpiricalLaw((sample - centre)[None]).compute_characteristic_function(frequencies)[0]
    return values * np.exp(1j * (frequencies @ centre)) / math.sqrt(size)


def gaussian_transform(covariances: ArrayLike, *, p: float, size: int = 1024) -> FloatArray:
    """Return the `transform` of centred normal laws.

    Parameters
    ----------
    covariances : array_like of shape (..., D, D)
        A covariance matrix, or a stack of them. If D = 1, a variance will do.
    p : float
        The exponent of the weight (2.2), greater than D/2.
    size : int, default 1024
        The number of frequencies, as in `transform`.

    Returns
    -------
    ndarray of shape (..., size)
        Each law's characteristic function, divided by √size.

    Examples
    --------
    >>> import numpy as np
    >>> from fsdelib.theory import laws
    >>> first, second = laws.gaussian_transform([[[1.0]], [[2.0]]], p=2)
    >>> print(f"{np.linalg.norm(first - second):.2f} {laws.gaussian_distance(1, 2, p=2):.2f}")
    0.13 0.13
    """
    matrices = np.atleast_2d(covariances)
    frequencies = _build_frequencies(matrices.shape[-1], p, size)
    variances = ((frequencies @ matrices) * frequencies).sum(axis=-1)
    return np.exp(-variances / 2) / math.sqrt(size)


def euler_limit(params: Params, h: float, gamma: float, unknowns: Sequence[str]) -> Params:
    """Return the θ near `params` whose Euler scheme has the law of the exact process at `params`.

    The laws are those of the value and of one increment fewer than there are unknowns. The
    result is the limit of the estimator (1.3) as n and N grow at a fixed γ.

    Parameters
    ----------
    params : dict
        The true `xi`, `sigma` and `hurst`.
    h : float
        The time between observations.
    gamma : float
        The step of the Euler scheme.
    unknowns : sequence of str
        The estimated parameters. The others keep their true values.

    Returns
    -------
    dict
        All the parameters at the limit.

    Raises
    ------
    ValueError
        If the search from `params` finds no scheme with that law.

    Examples
    --------
    >>> from fsdelib.theory import laws
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> limit = laws.euler_limit(params, h=0.1, gamma=0.1, unknowns=["xi", "sigma", "hurst"])
    >>> {name: round(value, 3) for name, value in limit.items()}
    {'xi': 1.809, 'sigma': 0.453, 'hurst': 0.699}
    """
    for name in unknowns:
        validate_choice("Each name in unknowns", name, ("xi", "sigma", "hurst"))
    lags = validate_count("The length of unknowns", len(unknowns)) - 1
    target_variances = covariance(params, h, lags).diagonal()

    def build_params(log_ratios: FloatArray) -> Params:
        pairs = zip(unknowns, log_ratios, strict=True)
        return params | {name: params[name] * math.exp(log_ratio) for name, log_ratio in pairs}

    def compute_residuals(log_ratios: FloatArray) -> FloatArray:
        variances = covariance(build_params(log_ratios), h, lags, gamma).diagonal()
        return np.log(variances / target_variances)

    # A small first step keeps the search on the branch through `params`.
    options = {"eps": 1e-12, "factor": 0.1}
    solution = root(compute_residuals, np.zeros(len(unknowns)), options=options)
    if not np.abs(solution.fun).max() < MAX_LOG_VARIANCE_RESIDUAL:
        raise ValueError(
            f"No Euler scheme with gamma = {gamma:g} near {params} has the law of the exact "
            "process. Use a smaller gamma."
        )
    return build_params(solution.x)


def _compute_euler_autocovariance(times: FloatArray, params: Params, gamma: float) -> FloatArray:
    """Return the autocovariance of (2.12): an autoregression in fGn, constant between steps."""
    theta = FOU().validate_params(params)
    coefficient = 1 - validate_number("xi × gamma", theta["xi"] * gamma, 0, 2)
    log_modulus = math.log(max(abs(coefficient), MIN_AUTOREGRESSIVE_WEIGHT))
    max_offset = math.ceil(math.log(MIN_AUTOREGRESSIVE_WEIGHT) / log_modulus)
    validate_size(2 * max_offset * times.size + times[-1] / gamma, "Use a larger gamma.")
    offsets = np.arange(-max_offset, max_offset + 1)
    steps = (times / gamma + STEP_ROUNDING_TOLERANCE).astype(int)
    noise_autocovariance = compute_fgn_autocovariance(steps[-1] + max_offset + 1, theta["hurst"])
    scale = (theta["sigma"] * gamma ** theta["hurst"]) ** 2 / (1 - coefficient**2)
    weights = coefficient ** np.abs(offsets)
    return scale * noise_autocovariance[np.abs(steps[:, None] + offsets)] @ weights


def _build_frequencies(dimension: int, p: float, size: int) -> FloatArray:
    """Return `size` quasi-random frequencies with the density (2.2), after validating arguments."""
    exponent = validate_cf_exponent(p, dimension)
    return build_quadrature(dimension, exponent, validate_count("size", size))
