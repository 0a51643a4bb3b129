"""Each limit in docs/limits.md is refused. Those on grids and dimensions are tested with their tools."""

from types import SimpleNamespace

import anndata as ad
import numpy as np
import psutil
import pytest

import sctwa
from sctwa import model, pl, tl

LINE = np.arange(3000)
WASHBOARD = sctwa.System({"x": "x + 0.1*sin(x)"}, bounds={"x": (0.5, 7000)}, kind="map")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: tl.ddga_landscape(a, groupby="many"), "limit is 50"),
        (lambda a: tl.bifurcation_boundary(a, "many", groupby="many"), "limit is 50"),
        (lambda a: tl.bifurcation_boundary(a, list("abcde"), groupby="many"), "limit is 4"),
        (lambda a: model.bifurcation_boundary(lambda a, b: 0, {"a": LINE, "b": LINE}), "5,000,000"),
        (lambda a: model.bifurcation_boundary(lambda a: a, {"a": LINE}, budget=1), "more than 2000"),
        (lambda a: model.morse_graph(WASHBOARD, resolution=2**19, prune=False), "limit is 2000"),
    ],
)
def test_tools(tissue, call, message):
    numbers = LINE[:900] % 70
    tissue.obs = tissue.obs.assign(many=[f"s{k}" for k in numbers], **dict.fromkeys("abcde", numbers))
    with pytest.raises(ValueError, match=message):
        call(tissue)
    assert not tissue.uns


def test_panels(tissue):
    adata = ad.AnnData(np.ones((900, 61)), tissue.obs.assign(many=LINE[:900] % 61), obsm=tissue.obsm)
    tl.dynamic_regime(adata, "many")
    tl.ddga_landscape(adata)
    for call in (lambda: pl.regime_panels(adata), lambda: pl.cycle_genes(adata, list(adata.var_names))):
        with pytest.raises(ValueError, match="1 to 60"):
            call()


def test_embedding_beyond_the_free_memory(tissue, monkeypatch):
    layers = {"Ms": tissue.obsm["X_sim"], "velocity": tissue.obsm["velocity_sim"]}
    adata = ad.AnnData(layers["Ms"], layers=layers, obsm={"X_umap": layers["Ms"]})
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**7))
    with pytest.raises(ValueError, match="about 249 of these 900 cells"):
        tl.dynamic_regime(adata, basis="umap")
