"""Morse graphs of cells, and the field behind them."""

import anndata as ad
import mudata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import cells, quarter_turn, ring
from noisy_cells import noisy_fan, noisy_ring, noisy_wells

import sctwa


def nodes_of(adata, **options):
    sctwa.tl.morse_graph(adata, **options)
    return adata.uns["morse_graph"]["nodes"]


def attractors(adata, **options):
    return list(nodes_of(adata, **options).query("stability == 'attractor'")["shape"])


def downstream(adata, name):
    return nx.descendants(nx.from_pandas_edgelist(adata.uns["morse_graph"]["edges"], create_using=nx.DiGraph), name)


@pytest.mark.parametrize("seed", range(4))
def test_a_ring_and_a_double_well(seed):
    circle, wells = cells(*noisy_ring(seed)), cells(*noisy_wells(seed))
    assert attractors(circle) == ["cycle"]
    assert list(circle.uns["morse_graph"]["nodes"]["conley_index"]) == ["(x-1, x-1, 0)"]
    assert attractors(wells) == ["point", "point"]
    assert list(wells.uns["morse_graph"]["nodes"]["conley_index"])[-2:] == ["(x-1, 0, 0)"] * 2
    x, fates = wells.obsm["X_umap"][:, 0], wells.obsm["morse_fates"]
    assert np.mean(wells.obs["morse_basin"].cat.codes == (x > 0)) > 0.95
    np.testing.assert_allclose(fates.sum(axis=1), 1, atol=1e-5)
    assert fates[np.abs(x) < 0.05].min(axis=1).mean() > 0.1 > fates[np.abs(x) > 0.5].min(axis=1).max()


@pytest.mark.parametrize("seed", range(12))
def test_every_branch_ends_in_an_attractor_of_its_own(seed):
    positions, velocities, branch = noisy_fan(seed, tips := seed % 4 + 1)
    adata, far = cells(positions, velocities), (branch > 0) & (np.hypot(*positions.T) > 0.7)
    assert len(attractors(adata)) == tips
    table = pd.crosstab(branch[far], adata.obs["morse_basin"].to_numpy()[far], normalize="index")
    assert table.idxmax(axis=1).is_unique
    assert table.max(axis=1).min() > 0.85


@pytest.mark.parametrize("basis", ["umap", "umap3d"])
def test_pancreas(read, basis):
    adata = read("pancreas")
    nodes = nodes_of(adata, groupby="clusters", basis=basis)
    [loop] = nodes.index[nodes["shape"] == "cycle"]
    assert len(nodes) <= 10
    assert np.mean(adata.obs["clusters"][adata.obs["morse_set"] == loop] == "Ductal") > 0.7
    fates = sctwa.tl.fate_probabilities(adata)
    assert set(fates) == {"Alpha", "Beta", "Delta"} == set(adata.uns["morse_graph"]["fates"])
    assert set(adata.uns["morse_graph"]["edges"].query("source == @loop")["target"]) >= {"Alpha", "Beta"}
    assert set(fates) <= downstream(adata, loop)
    assert list(fates.groupby(adata.obs["clusters"], observed=True).mean().loc[list(fates)].idxmax(axis=1)) == list(
        fates
    )
    np.testing.assert_allclose(fates.sum(axis=1), 1, atol=1e-5)


def test_blood_progenitors_have_three_ends(read):
    ends = nodes_of(read("hspc_embedded"), groupby="cell_types").query("stability == 'attractor'")
    assert sorted(name.split()[0] for name in ends.index) == ["Ery.", "MK", "Myel."]


def test_dentate_gyrus_has_no_cycle_and_its_islands_stay_apart(read):
    adata = read("dentate_gyrus")
    assert "cycle" not in set(nodes_of(adata, groupby="clusters")["shape"])
    basins = adata.obs["morse_basin"]
    for island in ("Microglia", "Endothelial", "OL", "GABA", "Cajal Retzius"):
        assert basins[adata.obs["clusters"] == island].str.match(f"{island}|undecided").mean() > 0.9
    assert basins[adata.obs["clusters"].str.startswith("Granule")].str.startswith("Granule").mean() > 0.9


def test_cells_whose_own_end_is_missed_have_no_certain_fate(read):
    adata = read("pancreas")
    sctwa.tl.morse_graph(adata, groupby="clusters")
    certainty = sctwa.tl.fate_probabilities(adata).max(axis=1).groupby(adata.obs["clusters"], observed=True).mean()
    assert certainty["Epsilon"] < 0.9
    assert adata.obs["morse_unplaced"].groupby(adata.obs["clusters"], observed=True).mean()["Epsilon"] > 0.15


def test_u2os_is_one_cycle(read):
    assert list(nodes_of(read("u2os"))["shape"]) == ["cycle"]


def test_a_loop_that_leaks_has_exits(tissue):
    nodes = nodes_of(tissue, groupby="cell_type")
    assert tuple(nodes.loc["Progenitor", ["stability", "shape"]]) == ("saddle", "cycle")
    assert (
        set(nodes.index[nodes["stability"] == "attractor"]) == {"Fate A", "Fate B"} <= downstream(tissue, "Progenitor")
    )
    assert nodes["size"].to_dict() == tissue.obs["morse_set"].value_counts().to_dict()
    assert nodes["support"].min() >= 0.7


def test_a_stream_ends_at_the_edge_and_does_not_cross_a_gap():
    rng = np.random.default_rng(0)
    positions = rng.random((1200, 2)) * (4, 1) + np.repeat([[0, 0], [5.5, 0]], 600, axis=0)
    adata = cells(positions, [1, 0] + 0.3 * rng.standard_normal((1200, 2)))
    assert len(attractors(adata)) == 2
    np.testing.assert_allclose(adata.uns["morse_graph"]["centres"][:, 0], [4, 9.5], atol=0.4)
    np.testing.assert_array_equal(adata.obsm["morse_fates"], np.repeat(np.eye(2), 600, axis=0))


def test_noise_is_one_set_without_support():
    nodes = nodes_of(adata := cells(*np.random.default_rng(0).standard_normal((2, 800, 2))))
    assert nodes[["stability", "shape", "size", "support"]].to_numpy().tolist() == [["undetermined", "other", 800, 0]]
    assert set(adata.obs["morse_basin"]) == {"undecided"}
    assert sctwa.pl.morse_graph(adata).has_data()


def test_the_field_against_closed_forms():
    rng = np.random.default_rng(0)
    positions = rng.uniform(-1, 1, (20_000, 2)) * (3, 1) + (5, 2)
    truth = -0.8 * (positions - (5, 2)) + 0.6 * quarter_turn(positions - (5, 2))
    adata = cells(positions, truth + 0.4 * rng.standard_normal(truth.shape))
    sctwa.tl.morse_graph(adata)
    graph, error = adata.uns["morse_graph"], np.linalg.norm(adata.obsm["morse_field"] - truth, axis=1)
    assert 0.5 < np.sqrt(np.mean(error**2) / np.mean(adata.obs["morse_field_error"] ** 2)) < 2
    np.testing.assert_allclose(adata.obs[["morse_divergence", "morse_curl"]].median(), [-1.6, 1.2], rtol=0.05)
    assert list(graph["fixed_points"]["type"]) == ["stable focus"]
    np.testing.assert_allclose(graph["fixed_positions"], [[5, 2]], atol=0.05)


def test_order_units_and_dimensions_do_not_matter():
    positions, velocities = noisy_wells(0)
    rng = np.random.default_rng(0)
    order, turn = rng.permutation(len(positions)), np.linalg.qr(rng.standard_normal((12, 12)))[0][:2]
    plain, other = (
        cells(positions, velocities),
        cells(300 * positions[order] @ turn + 7, 1e-4 * velocities[order] @ turn),
    )
    assert attractors(plain) == attractors(other)
    assert abs(np.corrcoef(plain.obsm["morse_fates"][order, 0], other.obsm["morse_fates"][:, 0])[0, 1]) > 0.999


def test_strays_zero_arrows_masks_and_nan():
    positions, velocities, _ = ring(600)
    positions[0], positions[1], velocities[2:100] = 1e4, np.nan, 0
    adata = cells(positions, velocities)
    assert attractors(adata, mask_obs=np.arange(600) < 599) == ["cycle"]
    assert list(adata.obs["morse_basin"].iloc[[0, 2]]) == ["undecided", "attractor 1"]
    assert list(np.flatnonzero(adata.obs["morse_basin"].isna())) == [1, 599]


def test_refusals_change_nothing(tissue):
    with pytest.raises(ValueError, match="needs 20 cells"):
        sctwa.tl.morse_graph(tissue, mask_obs=np.arange(900) < 10)
    tissue.obs["morse_set"] = 1
    with pytest.raises(ValueError, match="'morse_set' is already"):
        sctwa.tl.morse_graph(tissue)
    assert (dict(tissue.uns), list(tissue.obsm)) == ({}, ["X_sim", "velocity_sim"])


def test_two_halves_of_a_sample_have_the_same_graph(tissue):
    for key, half in (("a", 0), ("b", 1)):
        sctwa.tl.morse_graph(tissue, groupby="cell_type", mask_obs=np.arange(900) % 2 == half, key_added=key)
    pairs = sctwa.tl.compare_morse_graphs(tissue, tissue, key=("a", "b")).clutching
    assert {(name, name) for name in ("Progenitor", "Fate A", "Fate B")} <= set(map(tuple, pairs.to_numpy()))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", ["h5ad", "zarr", "h5mu"])
def test_results_survive_a_file_and_plot_from_it(tissue, tmp_path, form):
    tissue.obs["cell_type"] = tissue.obs["cell_type"].cat.rename_categories({"Fate A": "G2/M $é_$"})
    data, path = mudata.MuData({"rna": tissue}) if form == "h5mu" else tissue, tmp_path / f"a.{form}"
    sctwa.tl.morse_graph(data, groupby="cell_type")
    getattr(data, f"write_{form}")(path)
    reloaded = getattr(mudata if form == "h5mu" else ad, f"read_{form}")(path)
    stored = (reloaded["rna"] if form == "h5mu" else reloaded).uns["morse_graph"]
    for table in ("nodes", "edges", "fixed_points"):
        pd.testing.assert_frame_equal(stored[table], tissue.uns["morse_graph"][table], check_index_type=False)
    figure = sctwa.pl.morse_graph(reloaded).figure
    figure.savefig(tmp_path / "a.png")
    assert any(text.get_text().startswith(r"G2/M \$é_\$") for text in figure.axes[1].texts)


def test_arrows_changed_in_place_are_fitted_anew(tissue):
    sctwa.tl.morse_graph(tissue)
    before = tissue.obsm["morse_field"].copy()
    tissue.obsm["velocity_sim"] *= -1
    sctwa.tl.morse_graph(tissue)
    np.testing.assert_allclose(tissue.obsm["morse_field"], -before, atol=1e-4)


def test_a_chance_gap_in_a_sparse_stream_is_no_end():
    for seed in range(8):
        nodes = nodes_of(sctwa.datasets.cycling_progenitors(500, rng=seed), groupby="cell_type")
        assert set(nodes.query("stability == 'attractor'").index) == {"Fate A", "Fate B"}
