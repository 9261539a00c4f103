"""Thread limits, parallel jobs and progress bars."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ContextDecorator, ExitStack

import numpy  # noqa: F401  (the controller finds only a BLAS that is already loaded)
from threadpoolctl import OpenBLASController, get_cached_controller

PROGRESS_DELAY_SECONDS = 2


class _BlasThreadLimit(ContextDecorator):
    """Limit BLAS to one thread while any caller, in any thread, is inside the context.

    BLAS threads reorder sums, which changes the last digits, and gain nothing at these sizes.
    The thread count is global to the process, so only the last caller to exit restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active_limit = ExitStack()
        self._caller_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._caller_count == 0:
                limit = get_cached_controller().limit(limits=1, user_api="blas")
                self._active_limit.callback(limit.restore_original_limits)
                # Otherwise threadpoolctl silently ignores a restore from any other thread.
                OpenBLASController.clear_controlling_thread()
            self._caller_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._caller_count -= 1
            if self._caller_count == 0:
                self._active_limit.close()
                OpenBLASController.clear_controlling_thread()


limit_blas_threads = _BlasThreadLimit()


def show_progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a progress bar if the loop is slow and stderr is a terminal."""
    from tqdm import tqdm

    yield from tqdm(items, label, total, leave=False, disable=None, delay=PROGRESS_DELAY_SECONDS)


def run_jobs[T, R](
    job: Callable[[T], R], inputs: Sequence[T], label: str, n_jobs: int | None
) -> list[R]:
    """Return `job` of each input, in order, computed on joblib's current backend."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    results = Parallel(n_jobs=n_jobs, return_as=return_as)(delayed(job)(item) for item in inputs)
    return list(show_progress(results, label, len(inputs)))
