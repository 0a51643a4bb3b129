"""Data as users save it gives the result of clean data, in all four tools."""

from importlib.metadata import version

import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import sctwa

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning",
    "ignore::anndata.ImplicitModificationWarning",
    "ignore:Observation names",
    "ignore:Element .* without encoding",
)
N = 900
TOOLS = (sctwa.tl.dynamic_regime, sctwa.tl.morse_graph, sctwa.tl.ddga_landscape)
PLOTS = (sctwa.pl.dynamic_regime, sctwa.pl.morse_graph, sctwa.pl.ddga_landscape, sctwa.pl.bifurcation_boundary)


def clean():
    adata = sctwa.datasets.cycling_progenitors(N)
    adata.obs["time"] = adata.obsm["X_sim"][:, 0]
    return adata


def answers(data, **options):
    for tool in TOOLS:
        tool(data, **options)
    sctwa.tl.bifurcation_boundary(data, "time", **options)
    for plot in PLOTS:
        assert plot(data).has_data()
    uns = (data["rna"] if hasattr(data, "mod") else data).uns
    ends = uns["morse_graph"]["nodes"].query("shape == 'cycle' or stability == 'attractor'")
    words = (
        sorted(uns["regime"]["groups"].query("n_cells > 50")["regime"]),
        sorted(ends["stability"] + " " + ends["shape"]),
        list(uns["landscape"]["attractors"]["shape"]),
        uns["bifurcation"]["transitions"][["before", "after"]].to_numpy().tolist(),
    )
    return words, [uns["landscape"]["period"], uns["bifurcation"]["transitions"]["position"].iloc[0]]


@pytest.fixture(scope="module")
def expected():
    words, numbers = answers(clean())
    assert words[1:] == (
        ["attractor point", "attractor point", "saddle cycle"],
        ["cycle", "point", "point"],
        [["cycle", "transient"]],
    )
    return words, numbers


def rekeyed(positions, arrows, change=lambda values: values, **options):
    def arrive(adata, folder):
        adata.obsm = {positions: change(adata.obsm["X_sim"]), arrows: change(adata.obsm["velocity_sim"])}
        return adata, options

    return arrive


def as_frames(adata, folder):
    adata.obsm = {key: pd.DataFrame(values, adata.obs_names, ["a", "b"]) for key, values in adata.obsm.items()}
    return adata, {}


def with_extra(positions, velocities):
    def arrive(adata, folder):
        extra = clean()[: len(positions)].copy()
        extra.obsm["X_sim"], extra.obsm["velocity_sim"], extra.obs["time"] = (
            np.array(positions, float),
            np.array(velocities, float),
            9.0,
        )
        return ad.concat([adata, extra]), {}  # which repeats barcodes too

    return arrive


def diffusion_map(adata, folder):
    rng = np.random.default_rng(0)
    firsts = 1 / 30 + 0.004 * rng.random((N, 1)), 1e-3 * rng.standard_normal((N, 1))
    adata.obsm = {
        f"{kind}_diffmap": np.hstack([first, adata.obsm[f"{kind}_sim"] / 100])
        for kind, first in zip(("X", "velocity"), firsts, strict=True)
    }
    return adata, {}


def from_file(read, suffix="h5ad"):
    def arrive(adata, folder):
        adata = ad.AnnData(csr_matrix((N, 3)), adata.obs, obsm=adata.obsm)
        getattr(adata, f"write_{suffix}")(folder / f"a.{suffix}")
        return read(folder / f"a.{suffix}"), {}

    return arrive


def in_mudata(backed):
    def arrive(adata, folder):
        other = ad.AnnData(np.ones((101, 1)), pd.DataFrame(index=["only_atac", *adata.obs_names[:100][::-1]]))
        rna = ad.AnnData(np.ones((N, 2)), adata.obs, pd.DataFrame(index=["a", "b"]), obsm=adata.obsm)
        mudata.MuData({"atac": other, "rna": rna}).write(folder / "a.h5mu")
        return mudata.read_h5mu(folder / "a.h5mu", backed=backed), {}

    return arrive


ARRIVALS = {
    "MultiVelo": rekeyed("X_umap", "velo_s_norm_umap"),
    "cellDancer": rekeyed("X_cdr", "velocity_cdr"),
    "R": rekeyed("UMAP", "velocity_UMAP"),
    "R, then scVelo": rekeyed("UMAP", "velocity_umap"),
    "a latent space": rekeyed("z", "dz", basis="z", vkey="dz"),
    "frames": as_frames,
    "float32": rekeyed("X_a", "velocity_a", np.float32),
    "integers": rekeyed("X_a", "velocity_a", lambda values: np.rint(100 * values).astype(np.int16)),
    "a constant axis": rekeyed("X_a", "velocity_a", lambda values: np.insert(values, 0, 0, axis=1)),
    "a diffusion map": diffusion_map,
    "NaN": with_extra([[np.nan, 0], [0, 0]], [[1, 1], [np.nan, np.inf]]),
    "zero velocity": with_extra(clean().obsm["X_sim"][:150] + 0.01, np.zeros((150, 2))),
    "far outliers": with_extra([[1e5, 0], [-300, 40], [0, 1e3]], [[1e4, 0], [1, 1], [0, 1]]),
    "identical cells": lambda adata, folder: (adata[np.r_[:N, [5] * 40]].copy(), {}),
    "a shuffled view": lambda adata, folder: (adata[np.random.default_rng(0).permutation(N)], {}),
    "backed": from_file(lambda path: ad.read_h5ad(path, backed="r")),
    "zarr": from_file(ad.read_zarr, "zarr"),
    "lazy": from_file(lambda path: ad.experimental.read_lazy(path), "zarr"),
    "h5mu": in_mudata(None),
    "backed h5mu": in_mudata("r"),
}


@pytest.mark.parametrize("kind", ARRIVALS)
def test_the_clean_result(kind, expected, tmp_path):
    data, options = ARRIVALS[kind](clean(), tmp_path)
    words, numbers = answers(data, **options)
    assert words == expected[0]
    np.testing.assert_allclose(numbers, expected[1], rtol=0.12)


def test_a_detached_island_changes_nothing_else(expected):
    adata, island = clean(), clean()[:120].copy()
    offsets = 0.2 * np.random.default_rng(0).standard_normal((120, 2))
    island.obsm["X_sim"], island.obsm["velocity_sim"], island.obs["time"] = offsets + np.array([30, 20]), -offsets, 9.0
    words, numbers = answers(ad.concat([adata, island], index_unique="-"))
    assert words[1:] == (["attractor point", *expected[0][1]], [*expected[0][2], "point"], expected[0][3])
    np.testing.assert_allclose(numbers, expected[1], rtol=0.12)


def test_labels_as_they_come(tmp_path):
    adata = clean()
    codes = adata.obs["cell_type"].cat.codes.to_numpy() * 1.0
    codes[0] = np.nan
    names = ["G2/M", "$1$", "é", "unused", "3", "Fate A", "Fate B"]
    adata.obs["numbers"], adata.obs["names"] = (
        codes,
        pd.Categorical.from_codes(np.array([6, 5, 4, 2, 1, 0])[adata.obs["cell_type"].cat.codes], names),
    )
    adata.uns["names_colors"] = palette = [f"#00000{k}" for k in range(7)]
    for column, loop, order in (
        ("numbers", "0", list("012345")),
        ("names", "Fate B", [n for n in names if n != "unused"]),
    ):
        for tool in TOOLS:
            tool(adata, groupby=column)
        assert list(adata.uns["regime"]["groups"].index) == list(adata.uns["landscape"]["groups"].index) == order
        assert adata.uns["morse_graph"]["nodes"].loc[loop, "shape"] == "cycle"
        adata.write(tmp_path / "a.h5ad")
        for plot in PLOTS[:3]:
            np.ravel(plot(ad.read_h5ad(tmp_path / "a.h5ad")))[0].figure.savefig(tmp_path / "a.png", dpi=30)
    assert adata.uns["names_colors"] == palette
    assert (
        dict(zip(adata.obs["morse_set"].cat.categories, adata.uns["morse_set_colors"], strict=True))["Fate B"]
        == palette[6]
    )


def _dynamo(adata):
    adata.layers["velocity_S"], adata.layers["M_s"] = (
        csr_matrix(adata.layers.pop("velocity")),
        csr_matrix(adata.layers.pop("Ms")),
    )
    adata.var["use_for_transition"] = adata.var.pop("velocity_genes")


def _multivelo(adata):
    adata.layers["velo_s"], adata.var["velo_s_genes"] = adata.layers.pop("velocity"), adata.var.pop("velocity_genes")


def _unfitted(adata):
    adata.layers["velocity"][:, ~adata.var.pop("velocity_genes").to_numpy()] = np.nan


@pytest.fixture(scope="module")
def with_genes():
    rng, adata = np.random.default_rng(0), clean()
    loadings = rng.standard_normal((2, 60))
    layers = {
        name: adata.obsm[key] @ loadings + 0.1 * rng.standard_normal((N, 60))
        for name, key in (("Ms", "X_sim"), ("velocity", "velocity_sim"))
    }
    layers["velocity"][:, :10] *= -50
    var = pd.DataFrame({"velocity_genes": np.arange(60) >= 10}, np.arange(60).astype(str))
    return ad.AnnData(obs=adata.obs, var=var, layers=layers, obsm={"UMAP": adata.obsm["X_sim"]})


@pytest.mark.parametrize("change", [_dynamo, _multivelo, _unfitted])
def test_gene_level_velocities(with_genes, change):
    plain, other = with_genes.copy(), with_genes.copy()
    change(other)
    for adata in (plain, other):
        sctwa.tl.dynamic_regime(adata)
    np.testing.assert_allclose(other.obsm["regime_velocity"], plain.obsm["regime_velocity"], atol=1e-5)
    assert answers(other)[0][3] == [["cycle", "transient"]]


def test_files_as_found(data_folder):
    folder = data_folder / "as_found"
    adata = ad.read_h5ad(folder / "cellrank_2020_adata_200.h5ad")
    subset = adata[np.random.default_rng(0).permutation(200)[:170]].copy()  # with a velocity graph that is now stale
    for own in (adata, subset):
        sctwa.tl.dynamic_regime(own)
        sctwa.tl.morse_graph(own, groupby="clusters")
        sctwa.tl.bifurcation_boundary(own, "latent_time")
        assert "cycle" not in {*own.obs["regime"], *own.uns["morse_graph"]["nodes"]["shape"]}
        assert own.uns["bifurcation"]["transitions"].empty
    bare = ad.read_h5ad(folder / "scvelo_pancreas_100obs_preprocessed.h5ad")
    del bare.layers["unspliced"]
    for tool in (*TOOLS, lambda data: sctwa.tl.bifurcation_boundary(data, "n_counts")):
        with pytest.raises(ValueError, match=r"No velocities.*unspliced"):
            tool(bare)


@pytest.mark.xfail(
    tuple(map(int, version("mudata").split(".")[:2])) >= (0, 4),
    raises=TypeError,
    reason="mudata 0.4 cannot read this file of 2020",
)
def test_modalities_without_velocities(data_folder):
    mdata = mudata.read_h5mu(data_folder / "as_found/muon_2020_rna_atac.h5mu")
    for tool in (*TOOLS, lambda data: sctwa.tl.bifurcation_boundary(data, "time")):
        with pytest.raises(ValueError, match="None of the modalities"):
            tool(mdata)


def test_x_is_never_read():
    class Sealed(csr_matrix):
        def __getitem__(self, _):
            raise AssertionError("X was read")

        toarray = __getitem__

    adata = clean()
    assert answers(ad.AnnData(Sealed((N, 5)), adata.obs, obsm=adata.obsm))[0][2][0] == "cycle"


@pytest.mark.parametrize("tool", TOOLS)
def test_ambiguous_keys_and_backed_views_are_refused(tool, tmp_path):
    adata = clean()
    adata.obsm = {"UMAP": adata.obsm["X_sim"], "Umap": adata.obsm["X_sim"], "velocity_umap": adata.obsm["velocity_sim"]}
    with pytest.raises(ValueError, match="both 'UMAP' and 'Umap'"):
        tool(adata)
    backed, _ = ARRIVALS["backed"](clean(), tmp_path)
    with pytest.raises(ValueError, match="mask_obs="):
        tool(backed[:800])
