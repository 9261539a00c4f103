"""The model with any drift, in any dimension."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fsdelib.models.base import Model
from fsdelib.models.drift import Drift, DriftSource
from fsdelib.models.grid_simulation import simulate_on_grid
from fsdelib.models.parameters import HURST, SIGMA, Parameter
from fsdelib.typedefs import FloatArray, Params

SAMPLE_SIZE = 4096  # states in each box on which (2.4) is checked
BOX_FACTORS = (1, 30, 1000)  # the radii of those boxes, relative to the user's
MAX_SLOPE = 1e100  # larger derivatives count as infinite
MAX_LIPSCHITZ_GROWTH = 1.5  # in the largest box, for a drift that counts as globally Lipschitz


class Assumptions(NamedTuple):
    """The constants of (2.4) as observed on sampled states: evidence, not a proof.

    Attributes
    ----------
    beta : float
        The smallest rate of contraction in the box; (2.4) requires it to be positive.
    lipschitz : float
        The largest norm of ∇b in the box, the paper's K.
    contractive : bool
        Whether β stays positive, out to a thousand times the radius.
    globally_lipschitz : bool
        Whether K stops growing, out to the same distance.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.SDE("-2*y").assumptions({})
    Assumptions(beta=2.0, lipschitz=2.0, contractive=True, globally_lipschitz=True)
    """

    beta: float
    lipschitz: float
    contractive: bool
    globally_lipschitz: bool


class SDE(Model):
    """The equation dY = b(Y) dt + σ dB^H, for any drift b, observed as exact point samples.

    Parameters
    ----------
    drift : str, SymPy expression, or a list with one of them for each dimension
        The state is `y`, or `y1`, ..., `yd`; every other symbol is a parameter. Text is parsed
        as mathematics and never run.

    Notes
    -----
    The other parameters are `hurst` and `sigma`. In several dimensions only σσᵀ affects the
    law, so σ is lower triangular, with entries `sigma11`, `sigma21`, `sigma22`, and so on.

    Examples
    --------
    >>> import fsdelib as fsde
    >>> fsde.SDE("-xi*y - lam*y**3").names
    ('xi', 'lam', 'sigma', 'hurst')
    >>> fsde.SDE(["-a*y1 + y2", "-a*y2"]).names
    ('a', 'sigma11', 'sigma21', 'sigma22', 'hurst')
    """

    def __init__(self, drift: DriftSource) -> None:
        self._drift = Drift(drift)
        is_scalar = isinstance(drift, str) or not np.iterable(drift)
        self._text = str(drift) if is_scalar else [str(component) for component in drift]

    def __repr__(self) -> str:
        return f"SDE({self._text!r})"

    @property
    def drift(self) -> Drift:
        """The drift b."""
        return self._drift

    @property
    def dimension(self) -> int:
        """The number of coordinates of Y."""
        return self._drift.dimension

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters of the drift, then those of σ, then H."""
        diffusion = [SIGMA]
        if self.dimension > 1:
            diffusion = [
                Parameter(f"sigma{i + 1}{j + 1}", "diffusion", lower=0 if i == j else -math.inf)
                for i in range(self.dimension)
                for j in range(i + 1)
            ]
        return (*(Parameter(name, "drift") for name in self._drift.names), *diffusion, HURST)

    def sample_paths(
        self,
        params: Params,
        n: int,
        dt: float,
        path_count: int,
        y0: FloatArray | None,
        gamma: float | None,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Return paths of shape (path_count, n, d); `simulate` describes the arguments."""
        return simulate_on_grid(self, params, n, dt, path_count, y0, gamma, rng)

    def assumptions(
        self, params: Mapping[str, float], *, centre: ArrayLike = 0.0, radius: ArrayLike = 10.0
    ) -> Assumptions:
        """Check contractivity and the Lipschitz bound (2.4) on states sampled from a box.

        Parameters
        ----------
        params : dict or Series
            A value for each parameter of the drift. Other entries are ignored.
        centre : float or array_like, default 0
            The centre of the box, for all coordinates or for each.
        radius : float or array_like, default 10
            Its half-width, likewise.

        Returns
        -------
        Assumptions

        Examples
        --------
        >>> import fsdelib as fsde
        >>> assumptions = fsde.SDE("-xi*y - y**3").assumptions({"xi": 2})
        >>> assumptions.beta, assumptions.contractive, assumptions.globally_lipschitz
        (2.0, True, False)
        """
        names = self._drift.names
        if missing := [name for name in names if name not in params]:
            raise ValueError(f"{self} needs a value for {', '.join(missing)}.")
        xi = np.array([self.get_parameter(name).validate_value(params[name]) for name in names])
        unit_box = np.random.default_rng(0).uniform(-1, 1, (SAMPLE_SIZE, self.dimension))
        unit_box[0] = 0
        betas = []
        norms = []
        for factor in BOX_FACTORS:
            states = np.asarray(centre) + factor * unit_box * np.asarray(radius)
            jacobians = np.nan_to_num(self._drift.evaluate(states, xi).jacobian)
            jacobians = jacobians.clip(-MAX_SLOPE, MAX_SLOPE)
            betas.append(float(-np.linalg.eigvalsh(jacobians + jacobians.mT).max() / 2))
            norms.append(float(np.linalg.matrix_norm(jacobians, ord=2).max()))
        is_contractive = min(betas) > 0 and betas[-1] > betas[-2] / 2
        is_lipschitz = norms[-1] < MAX_SLOPE and norms[-1] <= MAX_LIPSCHITZ_GROWTH * max(norms[:-1])
        return Assumptions(betas[0], norms[0], is_contractive, is_lipschitz)
