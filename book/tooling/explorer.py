"""Sphinx extension: the tables, script and style of the identifiability explorer."""

import json
from pathlib import Path

import numpy as np
from scipy.signal import convolve2d
from scipy.special import expit, logit
from sphinx.application import Sphinx

from fsdelib.identifiability import fold
from fsdelib.identifiability.collisions import tabulate_twins
from fsdelib.identifiability.image import compute_log_variance
from fsdelib.typedefs import FloatArray

PAGE_NAME = "book/explorer"
TABLE_FILE_NAME = "explorer_tables.js"  # a script, because a page on disk cannot fetch JSON

HURST_RANGE = (0.01, 0.99)
FOLD_NODE_COUNT = 197
MAX_FOLD_INCREMENT = 0.02  # of log u between adjacent nodes, except at the fold's discontinuity
FOLD_REFINEMENT_COUNT = 14  # locates the discontinuity to 3e-7 in H

TWIN_LOG_U_NODES = np.linspace(np.log(5e-5), np.log(200), 77)
TWIN_LOGIT_NODES = np.linspace(-5, 5, 51)
MIDPOINT_WEIGHTS = np.array([-1, 9, 9, -1]) / 16  # of cubic interpolation at the center of a cell
MAX_TWIN_ERROR = 1e-3  # at the center of a cell; the page shows no twin in other cells
DECIMALS = 6


def compute_fold_table() -> dict[str, object]:
    """Tabulate log u*(H), on nodes that are denser where it is steep."""
    hurst = np.linspace(*HURST_RANGE, FOLD_NODE_COUNT)
    log_u = np.log(fold(hurst))
    for _ in range(FOLD_REFINEMENT_COUNT):
        (indices,) = np.nonzero(np.abs(np.diff(log_u)) > MAX_FOLD_INCREMENT)
        midpoints = (hurst[indices] + hurst[indices + 1]) / 2
        hurst = np.insert(hurst, indices + 1, midpoints)
        log_u = np.insert(log_u, indices + 1, np.log(fold(midpoints)))
    return {
        "hurst": hurst.tolist(),
        "logU": log_u.round(DECIMALS).tolist(),
        "isContinuous": (np.abs(np.diff(log_u)) <= MAX_FOLD_INCREMENT).tolist(),
    }


def compute_twin_components(log_u_nodes: FloatArray, logit_nodes: FloatArray) -> FloatArray:
    """Return the twin's log u, its logit H and the log ratio of its σ at h = 1, on a grid."""
    log_u, hurst = np.meshgrid(log_u_nodes, expit(logit_nodes), indexing="ij")
    twin_log_u, twin_hurst = tabulate_twins(log_u, hurst)
    log_variance = compute_log_variance(log_u, hurst).value
    twin_log_variance = compute_log_variance(twin_log_u, twin_hurst).value
    return np.array([twin_log_u, logit(twin_hurst), (log_variance - twin_log_variance) / 2])


def compute_twin_table() -> dict[str, object]:
    """Tabulate the twins, and mark the cells in which cubic interpolation is accurate."""
    components = compute_twin_components(TWIN_LOG_U_NODES, TWIN_LOGIT_NODES)
    # Cell (i, j) is interpolated from the 4 × 4 nodes that start at (i, j).
    exact = compute_twin_components(
        (TWIN_LOG_U_NODES[1:-2] + TWIN_LOG_U_NODES[2:-1]) / 2,
        (TWIN_LOGIT_NODES[1:-2] + TWIN_LOGIT_NODES[2:-1]) / 2,
    )
    stencil = np.outer(MIDPOINT_WEIGHTS, MIDPOINT_WEIGHTS)
    interpolated = np.array([convolve2d(values, stencil, mode="valid") for values in components])
    is_accurate = np.all(np.abs(interpolated - exact) < MAX_TWIN_ERROR, axis=0)
    return {
        "logU": TWIN_LOG_U_NODES.tolist(),
        "logitHurst": TWIN_LOGIT_NODES.tolist(),
        "components": np.nan_to_num(components).round(DECIMALS).tolist(),
        "isAccurate": is_accurate.astype(int).tolist(),
    }


def write_tables(app: Sphinx, error: Exception | None) -> None:
    """Write the tables beside the book's other static files."""
    if error is None and app.builder.format == "html":
        tables = {"fold": compute_fold_table(), "twins": compute_twin_table()}
        script = f"const EXPLORER_TABLES = {json.dumps(tables, separators=(',', ':'))};\n"
        Path(app.outdir, "_static", TABLE_FILE_NAME).write_text(script, encoding="utf-8")


def add_page_assets(app: Sphinx, page_name: str, *_: object) -> None:
    """Load the explorer's files on its own page only."""
    if page_name == PAGE_NAME:
        app.add_css_file("explorer.css")
        app.add_js_file(TABLE_FILE_NAME, loading_method="defer")
        app.add_js_file("explorer.js", loading_method="defer")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", add_page_assets)
    app.connect("build-finished", write_tables)
