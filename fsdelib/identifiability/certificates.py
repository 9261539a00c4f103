"""Prove or refute that the stationary law of the fOU process determines its parameters."""

import itertools
import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from fsdelib.parallel import limit_blas_threads, show_progress
from fsdelib.validation import validate_count, validate_number

from . import enclosures
from .box import BoxSpecification, ParameterBox, parse_box, parse_lags
from .injectivity import InjectivityProver, ProofError
from .series import TruncatedSeriesError
from .witness import Witness, find_witness


class BudgetError(ProofError):
    """The proof reached `max_cells` or `timeout`."""


@dataclass(frozen=True)
class Certificate:
    """The result of `certify`.

    Attributes
    ----------
    status : {"proved", "refuted", "undecided"}
        Whether the moments are one-to-one on the box.
    reason : str
        How the status was established, or why it was not.
    lags : tuple of int
        The lags, as multiples of the step.
    witness : pair of dict, or None
        For "refuted", two parameter sets. Two distinct points of the box with exactly the same
        moments are proved to lie within rounding error of them.
    cells : int
        The number of cells in a proof by ball arithmetic, and otherwise 0.
    sufficient_lags : tuple of int or None
        For a proof by ball arithmetic, the leading entries of `lags` that it used.

    Examples
    --------
    >>> from fsdelib.identifiability import certify
    >>> certificate = certify({"xi": (0.5, 8), "sigma": (0.1, 2), "hurst": (0.1, 0.9)}, h=0.1)
    >>> print(certificate)
    refuted: two points of the box have the same image
    >>> certificate.lags, len(certificate.witness)
    ((1, 2), 2)
    """

    status: Literal["proved", "refuted", "undecided"]
    reason: str
    lags: tuple[int, ...]
    witness: Witness | None = None
    cells: int = 0
    sufficient_lags: tuple[int, ...] | None = None

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}"


@limit_blas_threads
def certify(
    bounds: BoxSpecification,
    h: float,
    lags: int | Sequence[int] | None = None,
    *,
    max_cells: int = 10_000,
    timeout: float | None = None,
) -> Certificate:
    """Prove or refute that the variance and some covariances determine the fOU parameters in a box.

    Both a proof and a refutation are verified in ball arithmetic. A long proof shows a progress bar
    at a terminal. Calls from several threads are safe, and run one at a time.

    Parameters
    ----------
    bounds : dict
        For each of ``xi``, ``sigma`` and ``hurst``, a pair if it is unknown and a number if it is
        known.
    h : float
        The time step.
    lags : int or sequence of int, optional
        The paper's q, for the lags 1, ..., q, or a list of multiples of `h`. The default is 2 for
        three unknowns, and otherwise 1.
    max_cells : int, default 10000
        The number of cells that the proof may examine. A cell takes about 10 ms.
    timeout : float, optional
        An approximate limit in seconds, of which the proof may use half. By default there is none,
        so the result does not depend on the machine's load.

    Returns
    -------
    Certificate
        Its status is "undecided" if neither a proof nor a colliding pair was found.

    Examples
    --------
    >>> from fsdelib.identifiability import certify
    >>> box = {"xi": (2, 3), "sigma": (0.1, 2), "hurst": (0.6, 0.8)}
    >>> certify(box, h=0.1).status
    'proved'
    >>> certify(box, h=0.2).status
    'refuted'
    >>> certify(box, h=0.2, lags=3).status
    'proved'
    """
    box = parse_box(bounds)
    h = validate_number("h", h, lower=0)
    lags = box.default_lags if lags is None else parse_lags(lags)
    max_cells = validate_count("max_cells", max_cells)
    timeout = math.inf if timeout is None else validate_number("timeout", timeout, lower=0)

    if box.unknowns in ((), ("xi",), ("sigma",)):
        return Certificate("proved", "the variance is monotone in ξ and in σ", lags)
    if lags and box.hurst[0] >= 0.5 and not {"xi", "hurst"} <= set(box.unknowns):
        return Certificate("proved", "for H ≥ ½ each correlation is monotone in ξ and in H", lags)

    start_time = time.monotonic()
    try:
        try:
            prover = _prove(box, h, lags, max_cells, start_time + timeout / 2)
        except ProofError as error:
            if witness := find_witness(box, h, lags, start_time + timeout):
                reason = "two points of the box have the same image"
                return Certificate("refuted", reason, lags, witness)
            return Certificate("undecided", f"no colliding pair was found, but {error}", lags)
    except TruncatedSeriesError:
        return Certificate("undecided", "other code changed flint.ctx.cap during the proof", lags)
    reason = "ball arithmetic shows that no two points of the box have the same image"
    return Certificate("proved", reason, lags, cells=prover.cell_count, sufficient_lags=prover.lags)


def _prove(
    box: ParameterBox, h: float, lags: tuple[int, ...], max_cells: int, deadline: float
) -> InjectivityProver:
    """Return the prover that succeeded, or raise `ProofError`.

    A proof for the first few lags is a proof for all, and is cheaper. Each such attempt may use
    half of `max_cells`, so that a marginal one leaves cells for the next.
    """
    with closing(_generate_budget(max_cells, deadline)) as budget:
        for lag_count in range(len(lags) + 1):
            largest_u = box.xi[1] * h * max(lags[:lag_count], default=0)
            if largest_u > enclosures.MAX_U:
                raise ProofError(f"ξt reaches {largest_u:g}, and the limit is {enclosures.MAX_U}")
            cell_limit = max_cells // 2 if lag_count < len(lags) else None
            prover = InjectivityProver(
                box, h, lags[:lag_count], itertools.islice(budget, cell_limit)
            )
            try:
                with enclosures.working_precision(largest_u):
                    prover.prove()
            except BudgetError:
                raise
            except ProofError as error:
                failure = error
            else:
                return prover
    raise ProofError(f"{failure}; try a smaller box or step")


def _generate_budget(max_cells: int, deadline: float) -> Generator[None]:
    """Yield once for each cell that may be examined, then raise `BudgetError`."""
    for _ in show_progress(range(max_cells), "Cells examined"):
        if time.monotonic() > deadline:
            raise BudgetError("the proof reached its timeout")
        yield
    raise BudgetError(f"the proof needs more than max_cells={max_cells}")
