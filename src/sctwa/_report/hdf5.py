"""Writing HDF5 safely. After a write that fails or is interrupted, HDF5 prints tracebacks and crashes the process."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py


class _QuietFile(io.FileIO):
    """Keeps an error from HDF5, to be raised once the file is closed."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return size or 0


def edit_hdf5(path: Path, edit: Callable[[h5py.File], None]) -> None:
    """Call `edit` on the file, which is created if need be. After an error the file is of no use."""

    def run(exists: bool) -> None:
        with _QuietFile(path, "r+" if exists else "w+") as raw:
            try:
                with h5py.File(raw, "r+" if exists else "w") as file:
                    edit(file)
            finally:
                if raw.error:
                    raise raw.error

    with ThreadPoolExecutor(1) as aside:  # signals interrupt only the main thread
        aside.submit(run, path.exists()).result()
