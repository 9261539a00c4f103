"""`simulate`: paths of any model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.models.base import Model
from fsdelib.typedefs import FloatArray, Seed
from fsdelib.validation import validate_count, validate_number, validate_size


def simulate(
    model: Model,
    params: Mapping[str, float],
    n: int,
    *,
    dt: float,
    paths: int | None = None,
    y0: ArrayLike | None = None,
    gamma: float | None = None,
    seed: Seed = None,
) -> FloatArray:
    """Simulate `n` observations, `dt` apart.

    Gaussian models are drawn exactly, with their window, noise, trend and cycle. An `SDE` uses
    Heun's scheme on a grid forty times finer than the drift's time constant, after a burn-in.

    Parameters
    ----------
    model : FOU, FBM, FGN or SDE
        The model, such as `Result.model`. Its regressors are taken as zero.
    params : dict or Series
        A value for each of `model.names`. The mean's coefficients default to 0.
    n : int
        The number of observations.
    dt : float
        The time between them, the paper's h.
    paths : int, optional
        The number of independent paths. By default there is one, with no leading axis.
    y0 : float or array_like, optional
        The first observation, before any cycle and noise. By default the path is stationary, and
        `FBM` starts at 0.
    gamma : float, optional
        Use the paper's Euler scheme (2.12), constant between its steps, with this step.
    seed : int or Generator, optional
        Anything that `numpy.random.default_rng` takes. By default the path is not reproducible.

    Returns
    -------
    ndarray
        Of shape (n,) or (n, d), with a leading axis if `paths` is given.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> params = {"xi": 2, "sigma": 0.5, "hurst": 0.7}
    >>> fsde.simulate(fsde.FOU(), params, 100, dt=0.1, paths=3, seed=0).shape
    (3, 100)
    """
    model, values = model.resolve_params(params)
    n = validate_count("n", n)
    dt = validate_number("dt", dt, 0)
    path_count = 1 if paths is None else validate_count("paths", paths)
    validate_size(n * path_count * model.dimension)
    start = None if y0 is None else _validate_start(y0, model.dimension)
    if gamma is not None:
        gamma = validate_number("gamma", gamma, 0)
    sample = model.sample_paths(
        values, n, dt, path_count, start, gamma, np.random.default_rng(seed)
    )
    if model.dimension == 1:
        sample = sample[..., 0]
    return sample[0] if paths is None else sample


def _validate_start(y0: ArrayLike, dimension: int) -> FloatArray:
    start = np.atleast_1d(np.asarray(y0, dtype=float))
    if start.shape not in {(1,), (dimension,)} or not np.isfinite(start).all():
        raise ValueError(f"y0 must be {dimension} finite number(s), not {start.tolist()}.")
    return start
