"""Search coordinates for a general drift that no shift or scaling of the data changes."""

import math

import numpy as np

from fsdelib.estimators.drift_design import DriftDesign, compute_column_norms
from fsdelib.estimators.parameter_transform import ParameterTransform
from fsdelib.problem import Problem
from fsdelib.typedefs import BoolArray, FloatArray, Params

DESIGN_SIZE = 256  # intervals on which a change of drift is measured
MAX_AXIS_CONDITION = 100.0  # of the bounded parameters that keep a coordinate axis each
RIDGE = 1e-14  # keeps a rank-deficient design invertible
TRIAL_STEP = 0.25  # the drift must be nearly linear in each coordinate over this distance
MAX_CONTRACTIONS = 40  # of a coordinate's unit, by a factor of 4 each
MAX_ROUNDING_ERROR = 1e-8  # of the drift, in large changes, that second differences tolerate
MAX_EXPANSION = 30.0  # of the units, where the rounding error is larger than that


class DriftTransform(ParameterTransform):
    """Coordinates in which the drift's values at the data move along orthonormal directions.

    For a − b·y that is the same as centring and scaling y. Parameters in which the drift is linear
    also compensate for the others beyond first order, as in variable projection: for a·exp(−b·y),
    a change of b leaves the drift at the data's mean as it was.

    Bounded parameters keep an axis each, as far as the conditioning allows. The bounds of any
    others take effect when the origin is moved.

    With `for_differencing`, the units grow where large terms of the drift cancel, as in a
    polynomial far from 0, so that finite differences stay above the rounding error.
    """

    def __init__(
        self,
        problem: Problem,
        origin: Params,
        design: DriftDesign | None = None,
        *,
        for_differencing: bool = False,
    ) -> None:
        origin = problem.clip_params(origin)
        super().__init__(problem, origin, _compute_diffusion_scales(problem, origin))
        self._design = design or DriftDesign(problem, DESIGN_SIZE)
        count = len(self._design.names)
        self._drift_slice = drift = slice(count)  # a model lists the drift's parameters first
        self._is_projected = np.zeros(count, dtype=bool)
        if not count:
            return
        self._prediction, self._columns = self._design.evaluate(self._start[drift])
        norms = compute_column_norms(self._columns)
        columns = np.vstack([self._columns / norms, RIDGE * np.eye(count)])
        is_constant = ~self._columns.any(axis=0)
        columns[-count:] += np.diag(is_constant)
        distances = np.abs(self._bounds - self._start).min(axis=0)[drift] * norms
        is_aligned = _select_aligned_columns(columns, distances)
        basis = _compute_orthonormal_basis(columns, is_aligned, self._design.is_linear)
        self._basis[drift, drift] = basis / norms[:, None]
        if not self._design.is_linear.all():
            self._is_projected = self._design.is_linear & ~is_aligned & ~is_constant
            self._projector = np.linalg.qr(self._columns[:, self._is_projected]).Q.T
            for index in range(count):
                self._contract_unit(index)
        if for_differencing:
            rounding_error = np.finfo(float).eps * np.abs(basis).max()
            expansion = math.sqrt(rounding_error / MAX_ROUNDING_ERROR)
            self._basis[drift, drift] *= np.clip(expansion, 1, MAX_EXPANSION)
        limits = (self._bounds - self._start)[:, drift] / self._basis.diagonal()[drift]
        self.lower[drift] = np.where(is_aligned, limits[0], -np.inf)
        self.upper[drift] = np.where(is_aligned, limits[1], np.inf)

    def move_origin(self, origin: Params) -> DriftTransform:
        """Return coordinates that are orthonormal at another origin."""
        return DriftTransform(self.problem, origin, self._design)

    def compute_jacobian(self, x: FloatArray) -> FloatArray:
        """Return the derivatives of the free parameters, a row for each, in the coordinates."""
        jacobian = super().compute_jacobian(x)
        if self._is_projected.any():
            rows = jacobian[self._drift_slice]
            _, columns = self._design.evaluate(self._compute_values(x)[self._drift_slice])
            other_changes = columns[:, ~self._is_projected] @ rows[~self._is_projected]
            rows[self._is_projected] = self._project(columns, self._columns @ rows - other_changes)
        return jacobian

    def _compute_values(self, x: FloatArray) -> FloatArray:
        """Return the values of the free parameters."""
        values = super()._compute_values(x)
        if self._is_projected.any():
            xi = values[self._drift_slice]
            xi[self._is_projected] = 0
            other_terms, columns = self._design.evaluate(xi)
            xi[self._is_projected] = self._project(columns, self._extrapolate(x) - other_terms)
        return values

    def _extrapolate(self, x: FloatArray) -> FloatArray:
        """Return the design's prediction at `x`, to first order."""
        return self._prediction + self._columns @ (self._basis[self._drift_slice] @ x)

    def _project(self, columns: FloatArray, target: FloatArray) -> FloatArray:
        """Return the projected parameters that reproduce `target` along their original columns."""
        with np.errstate(all="ignore"):
            matrix = self._projector @ columns[:, self._is_projected]
            try:
                return np.linalg.solve(matrix, self._projector @ target)
            except np.linalg.LinAlgError:  # the columns have underflowed, far from the origin
                return np.full((len(matrix), *target.shape[1:]), np.nan)

    def _contract_unit(self, index: int) -> None:
        """Shorten one coordinate's unit until the drift is nearly linear over `TRIAL_STEP`."""
        x = TRIAL_STEP * np.eye(len(self.names))[index]
        for _ in range(MAX_CONTRACTIONS):
            prediction, _ = self._design.evaluate(self._compute_values(x)[self._drift_slice])
            with np.errstate(all="ignore"):
                error = np.linalg.norm(prediction - self._extrapolate(x))
            own_effect = np.linalg.norm(self._columns[:, index] * self._basis[index, index])
            if error <= TRIAL_STEP * min(1, own_effect) / 2 + MAX_ROUNDING_ERROR:
                return
            self._basis[:, index] /= 4


def _compute_diffusion_scales(problem: Problem, origin: Params) -> Params:
    """Return the scale of each entry of σ: the norm of its row."""
    _, sigma = problem.model.get_coefficients(origin)
    rows, _ = np.tril_indices(len(sigma))
    row_norms = np.linalg.norm(sigma, axis=1)[rows]
    return dict(zip(problem.model.get_names("diffusion"), row_norms.tolist(), strict=True))


def _select_aligned_columns(columns: FloatArray, bound_distances: FloatArray) -> BoolArray:
    """Mark the bounded parameters that keep an axis, those nearest to a bound first."""
    dual_rows = np.linalg.pinv(columns, rtol=0)
    marginal_scales = np.linalg.norm(dual_rows, axis=1)
    dual_rows /= marginal_scales[:, None]
    is_aligned = bound_distances == 0
    for index in np.argsort(bound_distances / marginal_scales):
        if 0 < bound_distances[index] < math.inf:
            is_aligned[index] = True
            is_aligned[index] = np.linalg.cond(dual_rows[is_aligned]) < MAX_AXIS_CONDITION
    return is_aligned


def _compute_orthonormal_basis(
    columns: FloatArray, is_aligned: BoolArray, is_linear: BoolArray
) -> FloatArray:
    """Return B such that columns @ B is orthonormal, but that aligned rows of B are diagonal."""
    order = np.lexsort((~is_linear, is_aligned))
    factor = np.linalg.qr(columns[:, order], mode="r")
    mixed_count = np.count_nonzero(~is_aligned)
    aligned_block = factor[mixed_count:, mixed_count:]
    aligned_block[:] = np.diag(np.linalg.norm(aligned_block, axis=0))
    factor *= np.sign(factor.diagonal())[:, None]
    basis = np.empty_like(factor)
    basis[np.ix_(order, order)] = np.linalg.inv(factor)
    return basis
