"""Does it cycle or settle?"""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from sctwa._anndata.cells import read_cells
from sctwa._anndata.containers import Container, Data, Mask
from sctwa._anndata.palettes import colours
from sctwa._anndata.results import check_key, write_result
from sctwa._regime.classifier import Classifier
from sctwa._regime.findings import Finding
from sctwa._regime.labels import REGIMES
from sctwa._regime.loop import ROUTE_POINTS
from sctwa._regime.raster import COVERAGE, DENSITY, SIDE
from sctwa.tl.analysing import Named, analyse

TOOL = "tl.dynamic_regime"


def _table(named: Named) -> pd.DataFrame:
    sizes = np.bincount(named.analysis.group, minlength=len(named.names))[named.order]
    rows = [
        {
            "regime": REGIMES[finding.regime],
            **{f"p_{regime}": p for regime, p in zip(REGIMES, finding.probabilities, strict=True)},
            "n_cells": size,
            "stability": finding.stability,
            "p_value": finding.p_value,
            "p_value_flow": finding.p_value_flow,
            "direction": finding.loop.direction if finding.loop else "",
            "leak": finding.leak,
        }
        for finding, size in zip(named.findings, sizes, strict=True)
    ]
    return pd.DataFrame(rows, pd.Index(named.names, name="group"))


def _geometry(findings: list[Finding], dimensions: int) -> dict[str, np.ndarray]:
    """One row for each group; NaN where a group has no such thing."""
    shapes = {
        "centres": (dimensions,),
        "routes": (ROUTE_POINTS, dimensions),
        "origins": (dimensions,),
        "planes": (dimensions, 2),
    }
    arrays: dict[str, Any] = {name: np.full((len(findings), *shape), np.nan) for name, shape in shapes.items()}
    arrays["pictures"] = np.zeros((len(findings), SIDE, SIDE, 4), np.float16)
    for row, finding in enumerate(findings):
        if finding.centre is not None:
            arrays["centres"][row] = finding.centre
        if finding.loop is not None:
            arrays["routes"][row] = finding.loop.route
        if finding.reading is not None:
            view = finding.reading.view
            arrays["origins"][row], arrays["planes"][row] = view.origin, view.matrix
            arrays["pictures"][row] = view.picture[..., [0, 1, DENSITY, COVERAGE]]
    return arrays


def dynamic_regime(
    adata: Data,
    groupby: str | None = None,
    *,
    basis: str | None = None,
    vkey: str = "velocity",
    mod: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "regime",
    weights: str | PathLike[str] | None = None,
    device: str = "auto",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> "Data | None":
    """Find which cells cycle, which settle, and which pass through.

    Cells and their arrows are drawn on a grid in their own whitened frame, and a network trained on
    synthetic populations reads the picture. The regimes are:

    - `cycle`: cells keep going round a route that cells close, even if it leaks or spirals slowly;
    - `point`: the flow converges, and cells gather where it ends;
    - `transient`: cells pass through, as on lines, arcs and branches;
    - `undetermined`: no more structure than smoothed noise has, or fewer than 20 cells.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with `obsm["{vkey}_{basis}"]` or `layers[vkey]`.
    groupby
        An `obs` column. Each group is judged on its own cells. By default, regions are found at several scales.
    basis
        The embedding, with or without `X_`. By default `umap` if it has velocities, else the only one that has.
        More than two dimensions are searched for a plane of rotation.
    vkey
        The name of the velocities: of a layer, of `obsm["{vkey}_{basis}"]`, or a whole key of `obsm`. The default also
        finds those of dynamo, cellDancer and MultiVelo.
    mod
        The modality of a MuData. By default, the only one with velocities.
    mask_obs
        A Boolean array or `obs` column that selects the cells.
    key_added
        The name of the result, `regime` in the keys below.
    weights
        A file from `sctwa.train.fit`, in place of the shipped network.
    device
        A torch device. `"auto"` takes a CUDA GPU if there is one.
    rng
        Seeds the resampling behind `stability`. Verdicts do not depend on it.
    copy
        Return a copy with the result, and leave `adata` as it is.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked, unlabelled or have a NaN get missing values.

    - `obs["regime"]`, `obs["regime_p_cycle"]`: each cell's regime, and its probability of cycling.
    - `obs["regime_group"]`: its group or region.
    - `obs["regime_phase"]`: for cells that cycle, radians round the loop, growing along the flow.
    - `uns["regime"]["groups"]`: a row for each group or region, with `regime`, `p_cycle`, `p_point`,
      `p_transient`, `p_undetermined`, `n_cells`, `stability`, `p_value`, `p_value_flow`, `direction` and `leak`.
    - `uns["regime"]`: also `centres`, `routes`, `pictures`, `origins` and `planes`, with a row for each
      row of `groups`; `n_cells_nan`; `params`.
    - `uns["regime_colors"]`.
    - `obsm["regime_velocity"]`, only if the velocities had to be embedded.

    For a MuData these go to the modality, and the `obs` columns also to `mdata.obs["{mod}:regime"]` and so on.
    """
    container = Container.of(adata, mod, vkey=vkey)
    check_key(container, key_added, TOOL, copy=copy)
    labels = None if groupby is None else container.groups(groupby)
    classifier, seed = Classifier(weights, device), int(np.random.default_rng(rng).integers(2**32))
    cells = read_cells(container, basis, vkey, mask_obs)
    named = analyse(cells, labels, classifier, seed)

    n, analysis = container.adata.n_obs, named.analysis
    regimes = analysis.regimes
    columns = {
        key_added: pd.Categorical.from_codes(named.per_cell(regimes, n, -1), REGIMES),
        f"{key_added}_p_cycle": named.per_cell(analysis.p_cycle, n, np.nan),
        f"{key_added}_group": named.membership(n),
        f"{key_added}_phase": named.per_cell(analysis.phase, n, np.nan),
    }
    entry = {
        "params": {
            "basis": cells.basis,
            "vkey": vkey,
            "velocity_key": cells.arrow_key or f"{key_added}_velocity",
            "groupby": groupby or "",
            "weights": "" if weights is None else str(weights),
        },
        "groups": _table(named),
        "n_cells_nan": int(np.sum(cells.chosen & ~cells.finite)),
        **_geometry(named.findings, cells.cloud.dimensions),
    }
    container = container.copy() if copy else container
    palettes, own = {key_added: colours(container.adata, key_added)}, f"{key_added}_velocity"
    arrays = {own: cells.cloud.velocities} if cells.arrow_key in (None, own) else {}
    write_result(container, key_added, TOOL, columns, entry, palettes, arrays=arrays, sources=cells.sources)
    return container.data if copy else None
