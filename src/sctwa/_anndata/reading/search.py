"""Finding the counts of one sample in or below the path that the user gave."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sctwa._anndata.reading import alevin, kb, loom, starsolo
from sctwa._anndata.reading.counts import Counts

Reader = Callable[[Path], Counts]
DEEPEST = 5  # as in results/star/sample/Solo.out/Velocyto/raw
MOST_LISTED = 20
FILTERED = {"counts_unfiltered": "counts_filtered", "raw": "filtered"}
ARCHIVES = (".tar", ".tgz", ".gz", ".xz", ".bz2", ".zip")


def _sources(folder: Path, depth: int = 0) -> Iterator[tuple[Path, Reader]]:
    # kb comes before STARsolo, since both can write a spliced.mtx.
    if tool := next((tool for tool in (alevin, kb, starsolo) if tool.claims(folder)), None):
        cells = starsolo.called_cells(folder) if tool is starsolo and depth else None
        yield folder, partial(starsolo.read, cells=cells) if cells else tool.read
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.suffix == ".zarr":
            continue
        if path.suffix == ".loom":
            yield path, loom.read
        elif depth < DEEPEST and path.is_dir() and os.access(path, os.R_OK | os.X_OK):
            yield from _sources(path, depth + 1)


def _only_source(folder: Path) -> tuple[Path, Reader]:
    found = dict(_sources(folder))
    samples: dict[Path, Path] = {}
    for path in found:
        if path.name not in FILTERED or path.with_name(FILTERED[path.name]) not in found:
            samples.setdefault(path.resolve(), path)  # a link to a sample is not another one
    if not samples:
        raise ValueError(
            f"{folder} holds no spliced and unspliced counts. Give a .loom, .h5ad, .h5mu or .zarr, or the output of "
            "kb count --workflow nac, of STAR --soloFeatures Gene Velocyto, or of alevin-fry in USA mode."
        )
    first, *others = paths = list(samples.values())
    if others:
        listed = ", ".join(map(str, paths[:MOST_LISTED])) + (", ..." if len(paths) > MOST_LISTED else "")
        raise ValueError(
            f"{folder} holds {len(paths)} sets of counts: {listed}. "
            "Give one of them, or read each and join them with anndata.concat."
        )
    return first, found[first]


def find_counts(path: Path) -> tuple[Path, Reader]:
    """The file or folder that has the counts, and its reader. A matrix stands for its folder."""
    if path.is_dir():
        return _only_source(path)
    if path.name.endswith((".mtx", ".mtx.gz")):
        return _only_source(path.parent)
    if path.suffix == ".loom":
        return path, loom.read
    if path.suffix in ARCHIVES:
        raise ValueError(f"{path} is compressed. Unpack it, and give the file or folder that comes out.")
    raise ValueError(
        f"Cannot read {path}. Give a .loom, .h5ad, .h5mu or .zarr, or the output folder of kb, STARsolo or alevin-fry."
    )
