"""Time, peak memory and tables. It needs only NumPy, so that the peers' environment can use it."""

import ctypes
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

MEASUREMENT_SECONDS = 1.0  # of repeats


def measure_cost(work: Callable[[], object], needs_warmup: bool = True) -> tuple[float, float]:
    """Return the best time in seconds, and the rise in peak resident memory in MB (Linux)."""
    if needs_warmup:
        work()
    ctypes.CDLL(None).malloc_trim(0)  # otherwise reused memory would not show
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times = _read_memory("VmRSS"), []
    while sum(times) < MEASUREMENT_SECONDS and len(times) < 200:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), max(0, _read_memory("VmHWM") - before)


def measure_unit() -> float:
    """Return the time that NumPy takes to draw 2²⁰ normals."""
    return measure_cost(lambda: np.random.default_rng().standard_normal(2**20))[0]


def format_noise_error(x: np.ndarray, hurst: float) -> str:
    """Say how far the variance of unit fGn's differences is from 4 − 2^(2H)."""
    error = np.diff(x).var() / (4 - 4**hurst) - 1
    return f"{error:+.1%}" if np.isfinite(error) else "NaN"


def print_table(header: list, rows: list[list]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def _read_memory(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
