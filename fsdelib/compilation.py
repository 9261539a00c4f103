"""The Numba options of every compiled function."""

from collections.abc import Callable
from functools import partial

from numba import njit


def compile_kernel[**P, R](
    *, reassociate: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that compiles a function at its first call.

    The machine code is cached on disk where a directory is writable. With `reassociate`, sums
    may be reordered, which lets the compiler vectorise them.
    """
    fastmath = {"reassoc", "contract"} if reassociate else False
    decorate = partial(
        njit, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
    )

    def compile_function(function: Callable[P, R]) -> Callable[P, R]:
        try:
            return decorate(cache=True)(function)
        except RuntimeError:  # Numba found no writable cache directory
            return decorate(cache=False)(function)

    return compile_function
