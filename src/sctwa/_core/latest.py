"""The last result of a costly step, which the next tool on the same cells would compute again."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

Result = TypeVar("Result")


def fingerprint(*arrays: np.ndarray) -> Hashable:
    """Of the contents, since users change arrays in place."""
    return tuple((one.shape, one.dtype, hashlib.sha256(np.ascontiguousarray(one).data).digest()) for one in arrays)


class Latest(Generic[Result]):
    """The key must cover all that the result depends on, and callers must not change the result."""

    def __init__(self) -> None:
        self._kept: tuple[Hashable, Result] | None = None

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        if (kept := self._kept) is None or kept[0] != key:
            self._kept = kept = key, compute()
        return kept[1]
