import anndata as ad
import numpy as np
import pytest
from helpers import groups, ring

from sctwa._genes.lead import ALONG, ROUND, Portraits


def _with_genes(n_genes, *, moving):
    positions, velocities, _ = ring(300)
    rng = np.random.default_rng(1)
    loadings, noise = rng.standard_normal((2, n_genes)), 0.5 * rng.standard_normal((2, 300, n_genes))
    layers = {"Ms": positions @ loadings + noise[0], "velocity": moving * velocities @ loadings + noise[1]}
    adata = ad.AnnData(layers["Ms"], layers=layers, obsm={"X_umap": positions, "velocity_umap": velocities})
    adata.obs["all"] = "all"
    return adata


@pytest.mark.parametrize("groupby", [None, "all"])
def test_arrows_that_the_genes_do_not_bear_out_are_undetermined(groupby):
    real, fake = _with_genes(80, moving=True), _with_genes(80, moving=False)
    row = groups(real, groupby, basis="umap").iloc[0]
    assert row["regime"] == "cycle"
    assert row["p_value"] < 1e-4
    assert set(groups(fake, groupby)["regime"]) == {"undetermined"}
    table = groups(fake, groupby, basis="umap")
    assert set(table["regime"]) == {"undetermined"}
    assert "the genes agree on no rotation" in table["reason"].iloc[0]
    assert fake.obs["regime_p_cycle"].max() == 0
    assert fake.obs["regime_phase"].isna().all()


def test_too_few_genes_give_no_p_value_and_no_veto():
    row = groups(_with_genes(6, moving=True), "all").iloc[0]
    assert row["regime"] == "cycle"
    assert np.isnan(row["p_value"])


def test_only_genes_are_enough_even_with_unfitted_genes_and_cells():
    adata = _with_genes(80, moving=True)
    del adata.obsm["velocity_umap"]
    adata.layers["velocity"][:, :5] = np.nan
    adata.layers["velocity"][:3] = np.nan
    assert groups(adata, "all").iloc[0][["regime", "n_cells"]].tolist() == ["cycle", 297]
    assert adata.uns["regime"]["n_cells_nan"] == 3


@pytest.mark.parametrize("freedom", [ROUND, ALONG])
def test_p_values_hold_for_smoothed_noise_that_modules_share(freedom):
    rng, p = np.random.default_rng(0), []
    places, _, phases = ring(250)
    order = phases if freedom == ROUND else places[:, 0]
    neighbours = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, :25]
    for _ in range(100):
        module = rng.integers(5, size=100)
        expression = (places @ rng.standard_normal((2, 5)))[:, module] + 0.2 * rng.standard_normal((250, 100))
        noise = rng.standard_normal((250, 5))[:, module] + rng.standard_normal((250, 100))
        p.append(Portraits(expression, noise[neighbours].mean(axis=1), False).p_value(order, places, freedom))
    assert np.mean(np.array(p) <= 0.05) <= 0.05
