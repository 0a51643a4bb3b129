"""An AnnData or a MuData as it was stored, with one line of advice if that fails."""

import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import mudata
from anndata.io import read_elem

from sctwa._anndata.containers import Data

ANNOTATIONS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")
PARTS_OF_ANNDATA, PARTS_OF_MUDATA = (*ANNOTATIONS, "X", "layers", "raw"), (*ANNOTATIONS, "obsmap", "varmap")


class MisnamedError(ValueError):
    """The suffix of a file promises another kind of object."""


def _parts(group: h5py.Group, names: tuple[str, ...]) -> dict[str, Any]:
    """The libraries' own readers fail on a group that another program has added."""
    return {name: read_elem(group[name]) for name in names if name in group}


def _read_hdf5(path: Path) -> Data:
    with h5py.File(path) as file:
        kind, suffix = ("a MuData", ".h5mu") if "mod" in file else ("an AnnData", ".h5ad")
        if "obs" not in file:
            raise KeyError("obs")
        if path.suffix != suffix:
            raise MisnamedError(f"{path} holds {kind}. Rename it to {path.with_suffix(suffix).name}.")
        if "mod" in file:
            names = dict.fromkeys([*file["mod"].attrs.get("mod-order", ()), *file["mod"]])
            modalities = {
                name: anndata.AnnData(**_parts(file["mod"][name], PARTS_OF_ANNDATA))
                for name in names
                if name in file["mod"]
            }
            return mudata.MuData(modalities, axis=file.attrs.get("axis", 0), **_parts(file, PARTS_OF_MUDATA))
        if "encoding-type" in file.attrs:
            return anndata.AnnData(**_parts(file, PARTS_OF_ANNDATA))
    return anndata.read_h5ad(path)  # from before anndata 0.8


def is_mudata(path: Path) -> bool:
    return path.suffix == ".h5mu" or (path.suffix == ".zarr" and (path / "mod").is_dir())


def _read_zarr(path: Path) -> Data:
    return mudata.read_zarr(path) if is_mudata(path) else anndata.read_zarr(path)


READERS = {".h5ad": _read_hdf5, ".h5mu": _read_hdf5, ".zarr": _read_zarr}


def read(path: Path) -> Data:
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return READERS[path.suffix](path)
    except (MisnamedError, MemoryError, PermissionError, BlockingIOError):
        raise
    except Exception as error:  # anndata's error for an unknown encoding is of a private class
        raise ValueError(
            f"{path} is damaged, is not a {path.suffix} file, or needs a newer anndata to read it: {error}"
        ) from error
