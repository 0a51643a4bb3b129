"""Gene-level velocities are analysed as they are, and an embedding only draws the result."""

import anndata as ad
import numpy as np
import pytest
import scvelo as scv
from hard_cells import cycling_shares, phase_error, through_scvelo
from helpers import agreement, groups, ring

import sctwa


@pytest.fixture
def oscillator():
    """60 genes that go round in 2π, with rates on one scale."""
    (positions, velocities, phase), rng = ring(600, noise=0.1), np.random.default_rng(0)
    loadings, noise = rng.standard_normal((2, 60)), 0.1 * rng.standard_normal((2, 600, 60))
    layers = {"Ms": 9 + positions @ loadings + noise[0], "velocity": velocities @ loadings + noise[1]}
    return ad.AnnData(
        obs={"true_phase": phase}, layers=layers, obsm={"X_umap": positions * (1, -1) + 5}, shape=(600, 60)
    )


def test_the_genes_keep_their_speed(oscillator):
    for pace in (1, 4):
        oscillator.layers["velocity"] /= pace
        sctwa.tl.ddga_landscape(oscillator)
        assert oscillator.uns["landscape"]["period"] == pytest.approx(2 * np.pi * pace, rel=0.06)
    assert agreement(oscillator.obs["landscape_phase"], oscillator.obs["true_phase"]) > 0.98
    assert oscillator.uns["landscape"]["params"]["basis"] == "genes"


def test_the_result_is_drawn_on_whichever_embedding_there_is(oscillator):
    groups(oscillator)
    for centre in (5, -3):
        oscillator.obsm["X_umap"] += centre - oscillator.obsm["X_umap"].mean(axis=0).round()
        route = max((line.get_xydata() for line in sctwa.pl.dynamic_regime(oscillator).lines), key=len) - centre
        np.testing.assert_allclose(np.hypot(*route.T), 1, atol=0.15)
        assert np.all(np.diff(np.unwrap(np.arctan2(route[:, 1], route[:, 0]))) < 0)  # it is mirrored
    del oscillator.obsm["X_umap"]
    assert sctwa.pl.dynamic_regime(oscillator).get_xlabel().startswith("layout of the genes")
    assert sctwa.pl.dynamic_regime(oscillator, components=(1, 2)).get_xlabel() == "genes 1"
    with pytest.raises(ValueError, match=r"no obsm\['X_tsne'"):
        sctwa.pl.dynamic_regime(oscillator, basis="tsne")


@pytest.mark.parametrize("neighbours", [15, 30, 50])
def test_the_ductal_cycle_and_the_ends_of_the_subset(read, neighbours):
    adata = through_scvelo(read("pancreas_counts"), neighbours, None)
    table = groups(adata)
    ductal, endocrine = cycling_shares(adata.obs)
    assert ductal >= 0.7
    assert endocrine <= 0.02
    assert table.loc["cycle 1", "p_value"] < 0.01
    sctwa.tl.morse_graph(adata, groupby="clusters")
    ends = set(sctwa.tl.fate_probabilities(adata))
    assert {"Alpha", "Beta"} <= ends <= {"Alpha", "Beta", "Delta", "Epsilon"}
    assert len(ends) > 2 or neighbours == 50


def test_the_umap_changes_nothing_and_a_linear_projection_makes_no_loop(read):
    counts = read("pancreas_counts")
    adata = sctwa.datasets.compute_velocities(counts)
    first = sctwa.tl.dynamic_regime(adata, copy=True).obs["regime"]
    adata.obsm["X_umap"] = counts.obsm["X_umap"]
    assert sctwa.tl.dynamic_regime(adata, copy=True).obs["regime"].equals(first)
    assert (first == "cycle").sum() > 80
    ends = set(sctwa.tl.fate_probabilities(sctwa.tl.morse_graph(adata, groupby="clusters", copy=True)))
    assert {"Alpha", "Beta"} < ends <= {"Alpha", "Beta", "Delta", "Epsilon"}
    scv.tl.velocity_embedding(adata, basis="pca", direct_pca_projection=True)
    groups(adata, basis="pca")
    assert cycling_shares(adata.obs)[1] <= 0.02


@pytest.mark.parametrize("neighbours", [15, 30])
def test_counts_without_their_moments_close_no_lineage(read, neighbours):
    adata = through_scvelo(read("pancreas_counts"), neighbours, None)
    del adata.layers["Ms"], adata.layers["Mu"]
    groups(adata)
    assert cycling_shares(adata.obs)[1] <= 0.02
    assert (adata.obs["regime"] == "transient").mean() > 0.5


@pytest.mark.parametrize("seed", [0, 4])
def test_shuffled_unspliced_counts_do_not_cycle(read, seed):
    counts = read("pancreas_counts")
    counts.layers["unspliced"] = counts.layers["unspliced"][np.random.default_rng(seed).permutation(counts.n_obs)]
    assert "cycle" not in set(groups(through_scvelo(counts, embedding=None))["regime"])


def test_the_phase_of_rpe1_follows_fucci(read):
    groups(adata := read("rpe1_fucci"))
    assert (adata.obs["regime"] == "cycle").mean() > 0.9
    assert phase_error(adata.obs) <= 18  # the angle in two principal components gives 26
