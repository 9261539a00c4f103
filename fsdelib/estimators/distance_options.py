"""The tuning options of the paper's estimators."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from fsdelib.estimators.augmentation import LagMaps
from fsdelib.estimators.distances import validate_wasserstein_order
from fsdelib.validation import validate_choice, validate_count, validate_number


@dataclass(frozen=True, kw_only=True)
class DistanceOptions:
    """The options of ``method="oracle"`` and ``method="euler"``. Pass them to `fit` as keywords.

    Parameters
    ----------
    lags : int, list of int, or matrix, optional
        The augmented process, as in `augment`. The default is those of the lags 1, 2, 3, 6 and 12
        that are at most a quarter of the series' length.
    distance : {"cf", "wasserstein"}, default "cf"
        d_CF,p (2.1), or the sliced Wasserstein distance: the p-th root of the mean of W_p^p over
        one-dimensional projections. For one series and ``lags=0``, that is W_p itself.
    p : float, optional
        The exponent of the distance. For d_CF,p in D coordinates the default is 2D + 4 if the
        model is Gaussian, and D + 3/2 otherwise. For W_p it is 2.
    standardize : bool, default True
        Whether to measure the distance in coordinates that whiten the data's augmented points.
        The paper does not.
    gamma : float, optional
        The Euler step γ, which must divide `dt`. The default keeps the scheme's bias below the
        sampling error.
    n_simulated : int, optional
        Simulate a single Euler path of this number N of steps, after a burn-in. One point in
        every `dt` enters its law. The default is antithetic pairs of paths, longer than the data.
    start : dict, optional
        Search locally from these parameter values. The default is a global search.
    solver : {"least_squares", "sgd"}, default "least_squares"
        The Gauss–Newton method at fixed frequencies, or the stochastic gradient descent (5.16).
    iterations : int, default 100
        The number T of steps of the descent.
    batch : int, default 100
        The number R of frequencies drawn at each step of the descent.
    learning_rate : float or callable, optional
        The step size η of the descent, or η_t as a function of t. The default is the reciprocal
        of the contrast's largest curvature, reduced to a fifth of that by the last step.
    finite_difference : float, optional
        Use a forward difference with this δ for the descent's derivative in H, as the paper
        does. The default is the exact derivative.
    n_bootstrap : int, default 200
        The number of bootstrap replications behind standard errors and confidence intervals.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> y = fsde.simulate(fsde.FOU(), {"xi": 2, "sigma": 0.5, "hurst": 0.7}, 10_000, dt=0.1, seed=0)
    >>> result = fsde.fit(y, dt=0.1, method="oracle", distance="wasserstein", lags=[1, 2, 4, 8])
    >>> print(f"{result.params['hurst']:.1f}")
    0.7
    """

    lags: ArrayLike | None = None
    distance: Literal["cf", "wasserstein"] = "cf"
    p: float | None = None
    standardize: bool = True
    gamma: float | None = None
    n_simulated: int | None = None
    start: Mapping[str, float] | None = None
    solver: Literal["least_squares", "sgd"] = "least_squares"
    iterations: int = 100
    batch: int = 100
    learning_rate: float | Callable[[int], float] | None = None
    finite_difference: float | None = None
    n_bootstrap: int = 200

    def __post_init__(self) -> None:
        validate_choice("distance", self.distance, ["cf", "wasserstein"])
        validate_choice("solver", self.solver, ["least_squares", "sgd"])
        validate_choice("standardize", self.standardize, [True, False])
        for name in ("iterations", "batch", "n_bootstrap"):
            validate_count(name, getattr(self, name))
        if self.lags is not None:
            LagMaps(self.lags)
        if self.p is not None:
            validate_number("p", self.p, 0)
            if self.distance == "wasserstein":
                validate_wasserstein_order(self.p)
        if self.gamma is not None:
            validate_number("gamma", self.gamma, 0)
        if self.n_simulated is not None:
            validate_count("n_simulated", self.n_simulated)
        if self.start is not None:
            if not hasattr(self.start, "keys"):
                raise ValueError(f"start must be a dict of parameter values, not {self.start!r}.")
            object.__setattr__(self, "start", dict(self.start))  # `Result.params` is a Series
        if self.learning_rate is not None and not callable(self.learning_rate):
            validate_number("learning_rate", self.learning_rate, 0)
        if self.finite_difference is not None:
            validate_number("finite_difference", self.finite_difference, 0, 0.5)
