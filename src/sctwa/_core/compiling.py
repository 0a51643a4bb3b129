"""How loops are compiled, and shared among threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

SHARES_PER_THREAD = 4  # rows differ in cost
# Counting references to its arrays would cost a small function more than its work.
inlined = numba.njit(cache=True, nogil=True, forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
wide: Any = np.int64  # in compiled code, `int` leaves a narrow or unsigned integer as it is
_thread_pools = cache(ThreadpoolController)


def in_threads(kernel: Callable[..., Any], rows: Sequence[np.ndarray], *shared: Any, grain: int) -> None:
    """Call `kernel(*rows, *shared)` on slices of `rows`, each of at least `grain`, in as many threads as numba may use.

    Unlike `numba.prange`, this is safe to call from several threads at once, as dask's workers do.
    """
    count = len(rows[0])
    if count < 2 * grain or (threads := numba.get_num_threads()) == 1:
        kernel(*rows, *shared)
        return
    cuts = np.linspace(0, count, min(count // grain, SHARES_PER_THREAD * threads) + 1).astype(int)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda a, b: kernel(*(array[a:b] for array in rows), *shared), cuts, cuts[1:]))


def one_blas_thread() -> AbstractContextManager:
    """Our matrices are small, and NumPy's idle threads would spin on the cores that other work needs."""
    return _thread_pools().limit(limits=1, user_api="blas")
