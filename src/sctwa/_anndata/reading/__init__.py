"""Reading the user's file or folder, whichever program wrote it."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from sctwa._anndata.reading import stored
from sctwa._anndata.reading.counts import Ambiguous, to_anndata
from sctwa._anndata.reading.search import find_counts

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData


def read(path: str | PathLike[str], *, ambiguous: Ambiguous | None = None) -> "AnnData | MuData":
    """Read the counts of velocyto, kb, STARsolo or alevin-fry, or a stored AnnData or MuData.

    Parameters
    ----------
    path
        A `.loom`, `.h5ad`, `.h5mu` or `.zarr`, or the output folder of one sample, or a folder within that.
        Of filtered and unfiltered counts, the filtered ones are read, unless `path` names the others.
    ambiguous
        Where to put the molecules that could be spliced or unspliced: add them to `"spliced"` or to `"unspliced"`, or
        keep them `"apart"`, in `layers["ambiguous"]`. By default they are added to the spliced counts of kb and
        alevin-fry, as those tools advise for whole cells, and kept apart for velocyto and STARsolo.

    Returns
    -------
    An `.h5ad`, `.h5mu` or `.zarr` as it was stored. Anything else as an AnnData of cells by genes, with sparse counts
    in `layers["spliced"]` and `layers["unspliced"]`, and a copy of the spliced ones in `X`. Genes are named by their
    symbols where the files have them, with their ids in `var["gene_ids"]`.

    Examples
    --------
    >>> adata = sctwa.read("sample/Solo.out")
    >>> nuclei = sctwa.read("kb_out", ambiguous="unspliced")
    """
    path = Path(path).expanduser()
    if ambiguous not in (None, *get_args(Ambiguous)):
        raise ValueError(f"ambiguous must be one of {list(get_args(Ambiguous))}, not {ambiguous!r}.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if path.suffix in stored.READERS:
        if ambiguous:
            raise ValueError(f"{path} is read as it was stored, so ambiguous={ambiguous!r} cannot apply. Leave it out.")
        return stored.read(path)
    source, reader = find_counts(path)
    return to_anndata(reader(source), source, ambiguous)
