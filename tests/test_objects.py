"""Options, bad input, MuData, and files."""

import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest
from helpers import groups

import sctwa


def _set(mapping, key, value):
    return lambda adata: getattr(adata, mapping).__setitem__(key, value(adata))


def _second_basis(adata):
    adata.obsm["X_b"], adata.obsm["velocity_b"] = adata.obsm["X_sim"], adata.obsm["velocity_sim"]


BAD = [
    (lambda a: a.obsm.pop("velocity_sim"), {}, r"No velocities.*scv\.tl\.velocity\("),
    (lambda a: a.obsm.pop("X_sim"), {}, r"no embedding.*sc\.tl\.umap"),
    (None, {"basis": "tsne"}, r"X_tsne.*\['sim'\]"),
    (None, {"vkey": "velo"}, "vkey="),
    (None, {"groupby": "clusters"}, r"'clusters'.*cell_type"),
    (None, {"mod": "rna"}, "no modalities"),
    (None, {"mask_obs": np.ones(3, bool)}, "3 entries for 900"),
    (None, {"mask_obs": np.arange(900)}, "True or False"),
    (None, {"mask_obs": np.zeros(900, bool)}, "no cells"),
    (None, {"key_added": "cell_type"}, "sctwa did not put it there"),
    (None, {"key_added": "a/b"}, "slash"),
    (None, {"device": "abacus"}, 'device="auto"'),
    (_second_basis, {}, r"\['sim', 'b'\].*basis="),
    (_set("obsm", "X_b", lambda a: a.obsm["X_sim"]), {"basis": "b"}, "velocity_embedding"),
    (_set("obsm", "velocity_sim", lambda a: np.ones((900, 3))), {}, r"\(900, 3\).*\(900, 2\)"),
    (_set("obsm", "velocity_sim", lambda a: np.full((900, 2), np.nan)), {}, "NaN for every cell"),
    (_set("obsm", "X_sim", lambda a: np.full((900, 2), np.nan)), {}, "NaN for every cell"),
    (_set("obsm", "X_sim", lambda a: np.ones((900, 1))), {}, "two or more dimensions"),
    (_set("obsm", "X_sim", lambda a: np.ones((900, 201))), {}, "limit is 200"),
    (_set("obs", "time", lambda a: np.linspace(0, 1, 900)), {"groupby": "time"}, "qcut"),
    (_set("obs", "none", lambda a: np.nan), {"groupby": "none"}, "No usable cell has a label"),
]


@pytest.mark.parametrize(("spoil", "options", "message"), BAD)
def test_bad_input_names_the_mend_and_changes_nothing(tissue, spoil, options, message):
    if spoil:
        spoil(tissue)
    obs, bases = tissue.obs.copy(), list(tissue.obsm)
    with pytest.raises(ValueError, match=message):
        sctwa.tl.dynamic_regime(tissue, **options)
    pd.testing.assert_frame_equal(tissue.obs, obs)
    assert (list(tissue.obsm), dict(tissue.uns)) == (bases, {})


def test_too_many_groups_are_refused():
    adata = sctwa.datasets.cycling_progenitors(10_001)
    adata.obs["barcode"] = adata.obs_names
    with pytest.raises(ValueError, match="limit is 10000"):
        sctwa.tl.dynamic_regime(adata, "barcode")


@pytest.mark.parametrize("groupby", [None, "cell_type"])
def test_cells_with_a_nan_are_left_out_and_counted(tissue, groupby):
    expected = groups(tissue[12:].copy(), groupby)
    tissue.obsm["X_sim"][:5, 0], tissue.obsm["velocity_sim"][5:10], tissue.obsm["velocity_sim"][10:12] = (
        np.nan,
        np.nan,
        np.inf,
    )
    pd.testing.assert_frame_equal(groups(tissue, groupby), expected)
    assert tissue.uns["regime"]["n_cells_nan"] == 12
    assert list(np.flatnonzero(tissue.obs["regime"].isna())) == list(range(12))


def test_copy_key_and_mask(tissue):
    tissue.obs["kept"] = tissue.obs["cell_type"] == "Progenitor"
    result = sctwa.tl.dynamic_regime(tissue, mask_obs="kept", key_added="state", copy=True)
    assert "state" not in tissue.obs
    assert list(result.obs["state"].notna()) == list(tissue.obs["kept"])
    assert list(result.uns["state"]["groups"]["regime"]) == ["cycle"]
    shuffled = tissue.obs["kept"].sample(frac=1, random_state=0)
    assert list(groups(tissue, mask_obs=shuffled)["regime"]) == ["cycle"]


def test_frames_single_precision_and_views(tissue):
    expected = groups(tissue.copy(), "cell_type")["regime"]
    tissue.obsm["X_sim"] = pd.DataFrame(tissue.obsm["X_sim"].astype("f4"), tissue.obs_names, ["a", "b"])
    view = tissue[:]
    with pytest.warns(ad.ImplicitModificationWarning):
        pd.testing.assert_series_equal(groups(view, "cell_type")["regime"], expected)
    assert "regime" not in tissue.obs


def test_labels_keep_their_order_and_colours_are_kept(tissue):
    tissue.obs["dose"] = pd.Categorical(np.where(tissue.obs["cell_type"] == "Progenitor", 10, 2), [10, 5, 2])
    tissue.obs.loc[tissue.obs_names[:4], "dose"] = np.nan
    assert list(groups(tissue, "dose").index) == ["10", "2"]
    assert tissue.obs["regime"].isna().sum() == 4
    tissue.uns["regime_colors"] = ["red", "green", "blue", "black"]
    groups(tissue)
    assert list(tissue.uns["regime_colors"]) == ["red", "green", "blue", "black"]


@pytest.mark.parametrize("groupby", [None, "cell_type"])
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_results_survive_a_file_and_plot_from_it(tissue, tmp_path, form, groupby):
    tissue.obs["cell_type"] = tissue.obs["cell_type"].cat.rename_categories({"Progenitor": "G2/M $é_$"})
    table = groups(tissue, groupby)
    getattr(tissue, f"write_{form}")(tmp_path / f"a.{form}")
    reloaded = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")
    pd.testing.assert_frame_equal(reloaded.obs, tissue.obs)
    pd.testing.assert_frame_equal(reloaded.uns["regime"]["groups"], table)
    for key in tissue.uns["regime"].keys() - {"groups", "withdrawn"}:
        np.testing.assert_equal(reloaded.uns["regime"][key], tissue.uns["regime"][key])
    sctwa.pl.dynamic_regime(reloaded).figure.savefig(tmp_path / "a.png")
    sctwa.pl.regime_panels(reloaded)[0].figure.savefig(tmp_path / "b.png")


def test_a_backed_file(tissue, tmp_path):
    ad.AnnData(np.ones((900, 2)), tissue.obs, obsm=tissue.obsm).write(tmp_path / "a.h5ad")
    result = sctwa.tl.dynamic_regime(ad.read_h5ad(tmp_path / "a.h5ad", backed="r"), copy=True)
    pd.testing.assert_frame_equal(result.uns["regime"]["groups"], groups(tissue))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mudata_whose_modalities_hold_different_cells(tissue, tmp_path):
    atac = ad.AnnData(obs=pd.DataFrame(index=["only_atac", *tissue.obs_names[:100][::-1]]))
    mdata = mudata.MuData({"atac": atac, "rna": tissue})
    mdata.obs["kind"] = tissue.obs["cell_type"]
    sctwa.tl.dynamic_regime(mdata, "kind")
    assert tissue.uns["regime"]["groups"].loc["Progenitor", "regime"] == "cycle"
    assert list(mdata.obs["rna:regime"][tissue.obs_names]) == list(tissue.obs["regime"])
    assert mdata.obs.loc["only_atac", ["rna:regime", "rna:regime_p_cycle"]].isna().all()
    mdata.write(tmp_path / "a.h5mu")
    reloaded = mudata.read_h5mu(tmp_path / "a.h5mu")
    assert list(reloaded.obs["rna:regime"][tissue.obs_names]) == list(tissue.obs["regime"])
    assert sctwa.pl.dynamic_regime(reloaded).get_xlabel() == "sim 1"
    copied = sctwa.tl.dynamic_regime(mdata, "rna:cell_type", mod="rna", key_added="again", copy=True)
    assert "rna:again" in copied.obs
    assert "again" not in tissue.obs
    with pytest.raises(ValueError, match="no modality 'adt'"):
        sctwa.tl.dynamic_regime(mdata, mod="adt")
