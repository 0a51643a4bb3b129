"""The genes behind cycles and fates."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import quarter_turn
from scipy import stats
from sklearn.neighbors import kneighbors_graph

import sctwa

# Of cyclins, histones, replication and mitosis, among the file's 2,000 genes.
CELL_CYCLE = (
    "Ccn[abde]|Hist1|H3f3|Top2a|Uhrf1|Cdk1|Spc2|Cks|Hells|Mki67|Cenp|Tpx2|Racgap1|Prc1|Smc[24]|Tyms|Hmgb2|Incenp|"
    "Nusap1|Mcm|Lig1"
)


def test_cell_cycle_genes_lead_on_the_pancreas(read):
    adata = read("pancreas_counts")
    for tool in (sctwa.tl.dynamic_regime, sctwa.tl.ddga_landscape):
        tool(adata)
        table = sctwa.tl.cycle_genes(adata).set_index("gene")
        assert table.index[:20].str.match(CELL_CYCLE).mean() >= 0.7 > 0.05 > table.index.str.match(CELL_CYCLE).mean()
        s, g2, m = (table.loc[["Hells", "Top2a", "Ccnb2"], "peak_phase"] - table.loc["Hells", "peak_phase"]) % (
            2 * np.pi
        )
        assert s < g2 < m
    axes = sctwa.pl.cycle_genes(adata, table.index[:3])
    assert [ax.get_title() for ax in axes] == list(table.index[:3])
    sctwa.tl.morse_graph(adata, groupby="clusters")
    assert {"Iapp", "Pcsk2"} <= set(sctwa.tl.fate_genes(adata).query("fate == 'Beta'")["gene"][:10])


def test_a_phase_made_of_noise_finds_no_genes():
    counts = np.random.default_rng(0).poisson(3, (200, 400))
    logs = np.log1p(counts)
    positions = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[0][:, :2]
    adata = ad.AnnData(counts, obsm={"X_pca": positions, "velocity_pca": quarter_turn(positions)})
    sctwa.tl.dynamic_regime(adata)
    table = sctwa.tl.cycle_genes(adata)
    naive = stats.pearsonr(logs, np.cos(adata.obs["regime_phase"].to_numpy())[:, None] + 0 * logs).pvalue
    assert np.mean(naive < 0.05) > 0.15
    assert np.mean(table["p_value"] < 0.05) < 0.08
    assert table["fdr"].min() > 0.05


def test_peaks_amplitudes_and_fates_against_the_truth(tissue):
    rng, kind = np.random.default_rng(0), tissue.obs["cell_type"].to_numpy()
    peaks, phases = np.arange(20) * np.pi / 10, tissue.obs["true_phase"].to_numpy()[:, None]
    values = 3 + 0.3 * rng.standard_normal((900, 100))
    values[:, :20] += np.nan_to_num(0.5 * np.cos(phases - peaks))
    values[kind == "Fate A", 20:25] += 1
    values[kind == "Fate B", 25:30] += 1
    adata = ad.AnnData(values, tissue.obs, obsm=tissue.obsm)
    sctwa.tl.ddga_landscape(adata, mask_obs=np.isfinite(phases[:, 0]))
    table = sctwa.tl.cycle_genes(adata).astype({"gene": int}).set_index("gene")
    assert set(table.index[:20]) == set(range(20))
    assert abs(np.mean(np.exp(1j * (table.loc[range(20), "peak_phase"] - peaks)))) > 0.98
    np.testing.assert_allclose(table["amplitude"][:20], 0.5, atol=0.1)
    sctwa.tl.morse_graph(adata, groupby="cell_type")
    tops = sctwa.tl.fate_genes(adata).astype({"gene": int}).groupby("fate")["gene"].agg(lambda genes: set(genes[:5]))
    assert tops.to_dict() == {"Fate A": set(range(20, 25)), "Fate B": set(range(25, 30))}
    states = sctwa.tl.terminal_states(adata)
    assert isinstance(states.dtype, pd.CategoricalDtype)
    assert set(states.cat.categories) == {"Fate A", "Fate B"}
    assert np.mean(states.dropna().astype(str) == adata.obs["cell_type"][states.notna()].astype(str)) > 0.8


def test_refusals(tissue):
    with pytest.raises(ValueError, match="Run sctwa"):
        sctwa.tl.cycle_genes(tissue)
    sctwa.tl.dynamic_regime(tissue)
    for options, message in (({}, "no expression"), ({"layer": "counts"}, r"layers\['counts'\]")):
        with pytest.raises(ValueError, match=message):
            sctwa.tl.cycle_genes(tissue, **options)


def _counts_and_moments(tissue, n_genes):
    """The first ten genes oscillate."""
    waves = np.nan_to_num(np.cos(tissue.obs[["true_phase"]].to_numpy() - np.arange(n_genes)))
    counts = np.random.default_rng(0).poisson(4 * np.exp(waves * (np.arange(n_genes) < 10)))
    return counts, kneighbors_graph(tissue.obsm["X_sim"], 20, include_self=True) @ counts / 20


@pytest.mark.parametrize("form", [np.asarray, np.log1p, stats.zscore])
def test_smoothed_expression_gives_way_to_counts_or_is_refused(tissue, form):
    counts, moments = _counts_and_moments(tissue, 200)
    adata = ad.AnnData(form(moments), tissue.obs, obsm=tissue.obsm, layers={"imputed": form(moments)})
    sctwa.tl.dynamic_regime(adata)
    sctwa.tl.morse_graph(adata)
    for tool in (sctwa.tl.cycle_genes, sctwa.tl.fate_genes):
        for layer, name in ((None, "X"), ("imputed", r"layers\['imputed'\]")):
            with pytest.raises(ValueError, match=f"{name} is smoothed"):
                tool(adata, layer=layer)
    adata.layers["spliced"] = counts
    found = set(sctwa.tl.cycle_genes(adata).query("fdr < 0.05")["gene"].astype(int))
    assert found >= set(range(10))
    assert len(found) <= 13


@pytest.mark.parametrize("name", ["M_s", "M_t", "M_n"])
def test_moments_of_few_genes_are_known_by_their_layer(tissue, name):
    moments = _counts_and_moments(tissue, 12)[1]
    adata = ad.AnnData(moments.astype("f4"), tissue.obs, obsm=tissue.obsm, layers={name: moments})
    sctwa.tl.dynamic_regime(adata)
    for layer in (None, name):
        with pytest.raises(ValueError, match="is smoothed"):
            sctwa.tl.cycle_genes(adata, layer=layer)
