"""Writing HDF5 safely. After a write that fails or is interrupted, HDF5 prints tracebacks and crashes the process."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py

LARGEST_KEPT = 2**24  # bytes; larger writes are whole arrays, which HDF5 does not read back


class _QuietFile(io.FileIO):
    """Hides an error from HDF5 until the file is closed. What the disk refused is read back from memory."""

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any, /) -> int:
        start, whole = self.tell(), memoryview(data).cast("B")
        left = whole
        try:
            while left and not self.error:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = OSError(*error.args)  # without a traceback, which would hold on to HDF5's buffer
        if self.error and len(whole) <= LARGEST_KEPT:
            self._unwritten.append((start, bytes(whole)))
        return len(whole)

    def readinto(self, buffer: Any, /) -> int:
        start, wanted = self.tell(), memoryview(buffer).cast("B")
        found = super().readinto(wanted) or 0
        wanted[found:] = bytes(len(wanted) - found)
        for offset, data in self._unwritten:
            low, high = max(start, offset), min(start + len(wanted), offset + len(data))
            if low < high:
                wanted[low - start : high - start] = data[low - offset : high - offset]
        return len(wanted)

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
