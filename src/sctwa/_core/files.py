"""Writing files so that a reader never meets half of one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: Path) -> None:
    """Refuse a destination before long work is spent on it."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it, or write elsewhere.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sctwa-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
