"""Adding results to a copy of the user's file, so that all else in it stays as it is."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata
import h5py
import joblib
import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem

from sctwa._anndata.containers import Data
from sctwa._anndata.reading import read
from sctwa._anndata.reading.stored import ANNOTATIONS
from sctwa._core.files import replacing
from sctwa._report.hdf5 import edit_hdf5

COPIED = (".h5ad", ".h5mu")
LARGE = ("layers", "obsp", "varp")
Marks = dict[str, Any]


def _slots(data: Data) -> Iterator[tuple[str, Any]]:
    """Each table and mapping, with its path in the file."""
    modalities = {f"mod/{name}/": adata for name, adata in getattr(data, "mod", {}).items()}
    for prefix, holder in ({"": data} | modalities).items():
        for name in (*ANNOTATIONS, "layers") if isinstance(holder, anndata.AnnData) else ANNOTATIONS:
            yield prefix + name, getattr(holder, name)


def _column_mark(column: pd.Series) -> tuple:
    digest = hashlib.sha256(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()).digest()
    return digest, str(column.dtype), list(getattr(column.dtype, "categories", ()))


def _marks(path: str, slot: Any) -> Marks:
    """For each element, something that compares equal for as long as the element is unchanged."""
    if isinstance(slot, pd.DataFrame):
        return {name: _column_mark(column) for name, column in slot.items()}
    if path.endswith(LARGE):  # too slow to hash, and tools replace them whole; keeping one keeps its id taken
        return {name: (id(value), value) for name, value in slot.items() if name is not None}
    return {name: joblib.hash(value) for name, value in slot.items()}


def _compression(file: h5py.File) -> dict[str, Any]:
    """That of the names of the cells, which every file has."""
    names = file["obs"][file["obs"].attrs["_index"]]
    names = names["values"] if isinstance(names, h5py.Group) else names
    if names.compression not in ("gzip", "lzf"):
        return {}
    return {"compression": names.compression, "compression_opts": names.compression_opts}


def _write_columns(group: h5py.Group, table: pd.DataFrame, changed: list[str], options: dict[str, Any]) -> None:
    rows = pd.Index(read_elem(group[group.attrs["_index"]])).astype(str)
    table = table[changed] if table.index.equals(rows) else table[changed].reindex(rows)  # a MuData may reorder them
    for name, column in table.items():
        values = column.array if pd.api.types.is_extension_array_dtype(column) else column.to_numpy()
        write_elem(group, name, values, dataset_kwargs=options)
    names = dict.fromkeys([*group.attrs["column-order"], *changed])
    group.attrs["column-order"] = np.array([name for name in names if name in group], h5py.string_dtype())


def _update(file: h5py.File, path: str, slot: Any, before: Marks) -> None:
    after = _marks(path, slot)
    changed, removed = [name for name in after if before.get(name) != after[name]], before.keys() - after.keys()
    if not changed and not removed:
        return
    is_table, options = isinstance(slot, pd.DataFrame), _compression(file)
    # Tables from before anndata 0.8 cannot hold today's columns.
    if path not in file or (is_table and file[path].attrs["encoding-version"] == "0.1.0"):
        write_elem(file, path, slot if is_table else dict(slot), dataset_kwargs=options)
        return
    for name in removed & set(file[path]):
        del file[path][name]
    if is_table:
        _write_columns(file[path], slot, changed, options)
    else:
        for name in changed:
            write_elem(file[path], name, slot[name], dataset_kwargs=options)


def _version(path: Path) -> tuple[int, int]:
    return path.stat().st_mtime_ns, path.stat().st_size


class SourceFile:
    """The `data` of a file. `save` writes that file again, with whatever has changed in `data` since it was read."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, read(path)
        self._version = _version(path)
        self._marks = {place: _marks(place, slot) for place, slot in _slots(self.data)}

    def _can_be_copied(self) -> bool:
        """Other formats cannot, nor a file from before anndata 0.7, whose tables are single arrays."""
        if self.path.suffix not in COPIED:
            return False
        with h5py.File(self.path) as file:
            return isinstance(file["obs"], h5py.Group)

    def _add_changes(self, file: h5py.File) -> None:
        for place, slot in _slots(self.data):
            _update(file, place, slot, self._marks[place])

    def save(self, output: Path) -> None:
        if self.path.suffix in COPIED and _version(self.path) != self._version:
            raise ValueError(f"{self.path} changed during the analysis, so nothing was saved. Run the command again.")
        with replacing(output) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
            if self._can_be_copied():
                shutil.copyfile(self.path, scratch)
                edit_hdf5(scratch, self._add_changes)
            elif isinstance(self.data, anndata.AnnData):
                edit_hdf5(scratch, lambda file: write_elem(file, "/", self.data))
            else:
                self.data.write(scratch)
