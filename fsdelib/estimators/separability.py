"""Which changes of the parameters move the law of the augmented process.

`local_identifiability` and the warnings of the paper's estimators share the test in this module.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fsdelib.estimators.contrasts import Contrast
from fsdelib.estimators.law_families import LawFamily
from fsdelib.estimators.laws import EmpiricalLaw
from fsdelib.estimators.least_squares import Minimum, evaluate_contrast
from fsdelib.typedefs import BoolArray, FloatArray

PATH_COUNT = 12  # independent paths, whose disagreement measures the simulation error
MIN_PATH_COUNT = 4  # a fit stops here if these already show every singular value to be nonzero
ROUNDING_ERROR = 1e-6  # of sums in single precision, relative to the terms that cancel
MIN_Z_SCORE = 3  # standard errors by which a squared singular value must exceed zero
# Standard errors are in the coordinates of `ParameterTransform`, where 1 is a large change.
MAX_PRECISE_STD_ERROR = 0.6  # an interval then spans all plausible values
MAX_INFORMATIVE_STD_ERROR = 10  # it would still do so with hundreds of times the data
MIN_WEIGHT = 0.1  # of a parameter in a direction, for a message to name it
PROBE_POINT_COUNT = 256  # suffices for the order of magnitude of the sampling error


@dataclass(frozen=True)
class JacobianSpectrum:
    """The singular values of a Jacobian, with their simulation errors."""

    values: FloatArray
    errors: FloatArray
    is_nonzero: BoolArray
    directions: FloatArray  # one unit vector a row


def decompose_jacobians(estimates: Iterable[FloatArray]) -> JacobianSpectrum:
    """Return the spectrum from one exact Jacobian, or from independent estimates of it.

    Each has a row for each parameter. The product of one estimate with the mean of the others is
    unbiased for a squared singular value, so simulation noise does not raise a zero.
    """
    jacobians = np.array(list(estimates))
    mean_jacobian = jacobians.mean(axis=0)
    directions = np.linalg.svd(mean_jacobian, full_matrices=False)[0].T
    largest_weights = np.take_along_axis(directions, np.abs(directions).argmax(1)[:, None], 1)
    directions *= np.sign(largest_weights)
    slopes = directions @ jacobians
    count = len(jacobians)
    if count == 1:
        squares = np.square(slopes[0]).sum(axis=1)
        square_errors = np.zeros_like(squares)
    else:
        products = (slopes * (slopes.sum(axis=0) - slopes)).sum(axis=2) / (count - 1)
        squares = products.mean(axis=0).clip(0)
        square_errors = 2 * products.std(axis=0, ddof=1) / math.sqrt(count)
    values = np.sqrt(squares)
    errors = np.sqrt(squares + square_errors) - values
    rounding_errors = ROUNDING_ERROR * np.abs(directions) @ np.linalg.norm(mean_jacobian, axis=1)
    values[values <= rounding_errors] = 0
    errors[errors <= rounding_errors] = 0
    return JacobianSpectrum(values, errors, values**2 > MIN_Z_SCORE * square_errors, directions)


def check_separability(
    minimum: Minimum, contrast: Contrast, family: LawFamily, points: FloatArray
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a warning if no sample size would determine θ, and a note if this one hardly does."""
    names = np.array(minimum.transform.names)
    std_errors = _estimate_std_errors(minimum, contrast, family, points)
    is_imprecise = std_errors > MAX_PRECISE_STD_ERROR
    if not is_imprecise.any():
        return (), ()
    is_hidden = std_errors > MAX_INFORMATIVE_STD_ERROR
    if not is_hidden.any():
        is_hidden = _find_hidden_parameters(minimum, contrast, family)
    if is_hidden.any():
        warning = (
            "These settings cannot separate the unknowns: the distance hardly changes with "
            f"{' and '.join(names[is_hidden])}. Use more lags, fix a parameter, or use the "
            "likelihood."
        )
        return (warning,), ()
    note = (
        f"The parameters are locally identifiable, but {len(points):,} augmented points determine "
        f"{' and '.join(names[is_imprecise])} only roughly."
    )
    return (), (note,)


def _estimate_std_errors(
    minimum: Minimum, contrast: Contrast, family: LawFamily, points: FloatArray
) -> FloatArray:
    """Return orders of magnitude for the standard errors of the search coordinates.

    The features' noise is taken as their response to a dilation of the points by 1/√(2nD),
    which is the standard error of a scale that is estimated from independent points.
    """
    jacobian = minimum.jacobian
    if contrast.order != 2:  # the residuals are then weighted, so their Jacobian does not serve
        transform = minimum.transform.move_origin(minimum.params)
        jacobian = evaluate_contrast(replace(contrast, order=2), family, transform).jacobian
    probe = points[:: max(1, len(points) // PROBE_POINT_COUNT)]
    dilation = EmpiricalLaw(np.array([probe, probe - probe.mean(axis=0)]))
    noise = np.linalg.norm(contrast.compute_features(dilation)[1]) / math.sqrt(2 * points.size)
    _, values, directions = np.linalg.svd(jacobian, full_matrices=False)
    return noise * np.linalg.norm(directions / values.clip(ROUNDING_ERROR**2)[:, None], axis=0)


def _find_hidden_parameters(minimum: Minimum, contrast: Contrast, family: LawFamily) -> BoolArray:
    """Return which free parameters enter a direction whose singular value may be zero."""
    transform = minimum.transform.move_origin(minimum.params)
    basis = transform.compute_jacobian(np.zeros(len(transform.names)))
    jacobians = []
    for law in family.draw_laws(minimum.params, transform.names, range(PATH_COUNT)):
        with np.errstate(all="ignore"):
            jacobian = basis.T @ contrast.compute_features(law)[1:]
        if np.isfinite(jacobian).all():  # some paths of a fitted drift may diverge
            jacobians.append(jacobian)
        if len(jacobians) == MIN_PATH_COUNT and decompose_jacobians(jacobians).is_nonzero.all():
            break
    spectrum = decompose_jacobians(jacobians)
    return (np.abs(spectrum.directions[~spectrum.is_nonzero]) > MIN_WEIGHT).any(axis=0)
