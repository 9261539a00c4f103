"""The output of every estimator."""

from collections.abc import Callable
from dataclasses import dataclass

from fsdelib.inference.profile_uncertainty import ProfileUncertainty
from fsdelib.inference.uncertainty import Uncertainty
from fsdelib.problem import Optimum, Problem
from fsdelib.typedefs import FloatArray, Params


@dataclass(frozen=True)
class Estimate:
    """A point estimate, its sampling error and what the estimator found on the way."""

    problem: Problem
    optimum: Optimum
    description: str  # the method, as the summary names it
    converged: bool
    uncertainty: Uncertainty
    alternatives: tuple[Optimum, ...] = ()  # other local optima that fit about as well
    warnings: tuple[str, ...] = ()  # reasons to doubt the estimate, each with a remedy
    notes: tuple[str, ...] = ()  # remarks for the summary that are no reason for doubt
    residuals: FloatArray | None = None  # standardised innovations, of shape (n, d)
    covariance: FloatArray | None = None  # of the free parameters
    uncorrected: Params | None = None  # the estimate before a discretisation correction
    trace: tuple[Params, ...] | None = None  # the iterates of a descent
    profile: ProfileUncertainty | None = None  # the candidates of an exact likelihood


type Estimator = Callable[[Problem], Estimate]
