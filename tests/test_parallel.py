import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fsdelib import parallel

INITIAL_THREAD_COUNT = 3
TIMEOUT_SECONDS = 60


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def limit_blas_threads():
    """Yield a limit that knows every loaded BLAS, with each set to several threads."""
    if not get_blas_thread_counts():
        pytest.skip("threadpoolctl cannot control this BLAS")
    with threadpool_limits(INITIAL_THREAD_COUNT, user_api="blas"):
        yield type(parallel.limit_blas_threads)()


def test_blas_limit_is_restored_when_first_thread_to_enter_exits_first(limit_blas_threads):
    second_entered = threading.Event()
    first_exited = threading.Event()

    def run_second_caller():
        with limit_blas_threads:
            second_entered.set()
            assert first_exited.wait(TIMEOUT_SECONDS)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as executor:
        with limit_blas_threads:
            second_caller = executor.submit(run_second_caller)
            assert second_entered.wait(TIMEOUT_SECONDS)
        first_exited.set()
        assert second_caller.result() == {1}
    assert get_blas_thread_counts() == {INITIAL_THREAD_COUNT}


def test_blas_limit_is_restored_after_exception_in_decorated_function(limit_blas_threads):
    @limit_blas_threads
    def raise_thread_counts():
        raise RuntimeError(get_blas_thread_counts())

    with pytest.raises(RuntimeError, match=r"^\{1\}$"):
        raise_thread_counts()
    assert get_blas_thread_counts() == {INITIAL_THREAD_COUNT}


@pytest.mark.parametrize(("backend", "job_count"), [("sequential", 1), ("threading", 2)])
def test_run_jobs_returns_results_in_input_order(backend, job_count, capsys):
    with joblib.parallel_config(backend=backend):
        assert parallel.run_jobs(str, range(20), "jobs", job_count) == [
            str(index) for index in range(20)
        ]
    assert capsys.readouterr().err == ""
