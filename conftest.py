"""Threads, markers and scheduling for the tests, the doctests and the notebooks alike."""

import os
from collections import Counter

import pytest

# There is one xdist worker for each core, so further BLAS threads would only compete with them.
# The variables are read when NumPy is first imported, and the notebooks' kernels inherit them.
BLAS_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))

# Without installed bytecode, a kernel may be the first to compile a dependency. It should cache the
# result for the other kernels, and print no SyntaxWarning, which nbval would count as an output.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("PYTHONWARNINGS", "ignore::SyntaxWarning")


def pytest_configure():
    import matplotlib  # imports NumPy, so it must follow the thread limit

    # MPLBACKEND would also replace the inline backend of the notebooks' kernels.
    matplotlib.use("agg")


def uses_built_book(item):
    return "html_directory" in getattr(item, "fixturenames", ())


def get_group_name(item):
    """Name the tests that share a worker: those of one file, or all that need the built book."""
    if uses_built_book(item):
        return "book"
    return item.nodeid.partition("::")[0]


@pytest.hookimpl(tryfirst=True)  # before -m and xdist read the markers
def pytest_collection_modifyitems(items):
    """Mark the slow tests, and start with the longest groups so that the workers end together."""
    slow_test_counts = Counter()
    for item in items:
        item.add_marker(pytest.mark.xdist_group(get_group_name(item)))
        if item.path.suffix == ".ipynb" or uses_built_book(item):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow"):
            slow_test_counts[get_group_name(item)] += 1

    def get_sort_key(item):
        # The count of slow tests estimates the duration. A stable sort keeps cells in order.
        group_name = get_group_name(item)
        return -slow_test_counts[group_name], group_name

    items.sort(key=get_sort_key)
