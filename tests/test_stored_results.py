"""A tool replaces only its own keys, and a stored result is never read beside cells that are no longer its own."""

import copy
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import mudata
import numpy as np
import pandas as pd
import pytest

import sctwa
from sctwa._anndata.containers import Container
from sctwa._anndata.records import stored_entry, written_keys
from sctwa._anndata.results import read_result, write_result

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::anndata.ImplicitModificationWarning", "ignore:Element .* without encoding"
)
STORED = Path(__file__).parent / "stored"
NAMES = {
    "regime": "dynamic_regime",
    "morse_graph": "morse_graph",
    "landscape": "ddga_landscape",
    "bifurcation": "bifurcation_boundary",
}
READERS = {
    "regime": [sctwa.pl.dynamic_regime, sctwa.pl.regime_panels, lambda a: sctwa.tl.cycle_genes(a, key="regime")],
    "morse_graph": [
        sctwa.pl.morse_graph,
        sctwa.tl.fate_genes,
        sctwa.tl.terminal_states,
        lambda a: sctwa.tl.compare_morse_graphs(a, a).clutching,
    ],
    "landscape": [sctwa.pl.ddga_landscape, sctwa.tl.cycle_genes, lambda a: sctwa.pl.cycle_genes(a, "0")],
    "bifurcation": [sctwa.pl.bifurcation_boundary],
}


def run(adata, key, **options):
    return getattr(sctwa.tl, NAMES[key])(adata, **({"along": "time"} if key == "bifurcation" else {}) | options)


def unanalysed(seed=0):
    cells = sctwa.datasets.cycling_progenitors(600, rng=seed)
    cells.obs["time"] = cells.obsm["X_sim"][:, 0]
    waves = np.nan_to_num(np.cos(cells.obs[["true_phase"]].to_numpy() - np.arange(40)))
    return ad.AnnData(np.random.default_rng(seed).poisson(5 * np.exp(waves)), cells.obs, obsm=cells.obsm)


def with_results(seed):
    adata = unanalysed(seed)
    for key in NAMES:
        run(adata, key)
    return adata


@pytest.fixture(scope="module")
def both():
    return with_results(0), with_results(1)


@pytest.fixture
def analysed(both):
    return both[0].copy()


def keys_of(adata):
    return {(place, name) for place in ("obs", "obsm", "uns") for name in getattr(adata, place)}


def test_the_record_lists_all_that_was_written(analysed):
    recorded = set().union(*(written_keys(analysed.uns[key]) for key in NAMES))
    assert recorded == keys_of(analysed) - keys_of(unanalysed())


@pytest.mark.parametrize("key", NAMES)
def test_every_key_of_the_user_is_refused(analysed, key):
    for place, name in written_keys(analysed.uns[key]):
        adata = unanalysed()
        getattr(adata, place)[name] = np.full((600, 2) if place == "obsm" else 600, 7.0)
        before = keys_of(adata)
        with pytest.raises(ValueError, match=f"'{name}' is already in {place}, and sctwa did not"):
            run(adata, key)
        assert keys_of(adata) == before
        assert np.all(getattr(adata, place)[name] == 7)


def test_a_column_is_refused_before_the_work_starts(tissue):
    tissue.obs["cell_cycle_phase"] = "G1"
    del tissue.obsm["velocity_sim"]
    with pytest.raises(ValueError, match="'cell_cycle_phase' is already"):
        sctwa.tl.dynamic_regime(tissue, key_added="cell_cycle")


def test_a_column_of_the_mudata_is_refused(tissue):
    mdata = mudata.MuData({"rna": tissue})
    mdata.obs["rna:regime_phase"] = "G1"
    with pytest.raises(ValueError, match="'rna:regime_phase' is already"):
        sctwa.tl.dynamic_regime(mdata)
    assert (set(mdata.obs["rna:regime_phase"]), dict(tissue.uns)) == ({"G1"}, {})


@pytest.mark.parametrize(
    ("key", "key_added", "message"),
    [
        ("landscape", "regime", "result of sctwa.tl.dynamic_regime"),
        ("regime", "bifurcation_regime", "belongs to the result 'bifurcation'"),
        ("morse_graph", "morse", "belongs to the result 'morse_graph'"),
    ],
)
def test_another_result_is_not_replaced(analysed, both, key, key_added, message):
    with pytest.raises(ValueError, match=message):
        run(analysed, key, key_added=key_added)
    pd.testing.assert_frame_equal(analysed.obs, both[0].obs)


def test_a_rerun_removes_what_it_no_longer_writes(tissue):
    mdata, labels = mudata.MuData({"rna": tissue}), pd.Categorical(["a"] * 900)
    container, before = Container.of(mdata, "rna"), keys_of(tissue)
    columns, arrays = {"kept": labels, "gone": labels}, {"gone": np.ones((900, 2))}
    write_result(container, "k", "tl.a", columns, {"params": {}}, {"gone": {"a": "red"}}, arrays=arrays)
    tissue.uns["kept_colors"] = ["blue"]
    write_result(container, "k", "tl.a", {"kept": labels}, {"params": {}}, {})
    assert keys_of(tissue) - before == {("obs", "kept"), ("uns", "k"), ("uns", "kept_colors")}
    assert [name for name in mdata.obs if name[4:] in columns] == ["rna:kept"]


def test_an_entry_copied_to_another_key_claims_nothing_of_the_original(analysed):
    analysed.uns["backup"] = copy.deepcopy(analysed.uns["regime"])
    run(analysed, "regime", groupby="cell_type")
    run(analysed, "regime", key_added="backup")
    assert set(analysed.obs["regime_group"]) == set(analysed.obs["cell_type"])


@pytest.mark.parametrize("path", sorted(STORED.glob("format_1_*.h5ad")), ids=lambda path: path.stem)
def test_format_1_is_migrated_on_reading_and_can_be_run_over(path):
    adata = ad.read_h5ad(path)
    [key] = NAMES.keys() & adata.uns.keys()
    of_cells = path.stem.endswith("cells")
    assert read_result(adata, key, NAMES[key])["tool"] == f"{'tl' if of_cells else 'model'}.{NAMES[key]}"
    assert "tool" not in adata.uns[key]
    if of_cells:
        with pytest.raises(ValueError, match="may not replace"):
            run(adata, "landscape" if key == "regime" else "regime", key_added=key)
        before = keys_of(adata)
        run(adata, key)
        assert (adata.uns[key]["format"], keys_of(adata) - {("obs", "morse_unplaced")}) == (2, before)


@pytest.mark.parametrize(
    "path", [*sorted(STORED.glob("format_2_*cells.h5ad")), STORED / "format_2_counts.h5ad"], ids=lambda path: path.stem
)
def test_format_2_keeps_its_seal_and_can_be_run_over(path):
    adata = ad.read_h5ad(path)
    [key] = NAMES.keys() & adata.uns.keys()
    assert read_result(adata[::2].copy(), key, NAMES[key])["format"] == 2
    adata.obsm["X_" + adata.uns[key]["params"]["basis"]] *= 2
    with pytest.raises(ValueError, match="stale"):
        read_result(adata, key, NAMES[key])
    run(adata, key)
    assert read_result(adata, key, NAMES[key])["tool"] == f"tl.{NAMES[key]}"


def assert_refused(adata, key, message):
    for reader in READERS[key]:
        with pytest.raises(ValueError, match=message):
            reader(adata)


@pytest.mark.parametrize(
    ("name", "change"),
    [("X_sim", np.negative), ("X_sim", np.fliplr), ("X_sim", np.flipud), ("velocity_sim", np.negative)],
)
def test_replaced_coordinates_or_arrows_are_named(analysed, name, change):
    analysed.obsm[name] = change(analysed.obsm[name])
    for key in NAMES:
        # Coordinates in another order are known only by the arrows that they no longer go with.
        assert_refused(analysed, key, rf"uns\['{key}'\] is stale: obsm\['{'' if change is np.flipud else name}")


@pytest.mark.parametrize("rename", [lambda names: names + "!", lambda names: names[::-1]])
def test_renamed_morse_sets_are_named(analysed, rename):
    sets = analysed.obs["morse_set"].cat
    analysed.obs["morse_set"] = sets.rename_categories(rename(sets.categories))
    assert_refused(analysed, "morse_graph", r"stale: the labels in obs\['morse_set'\]")


@pytest.mark.parametrize("kind", ["cells", "equations"])
def test_renamed_morse_sets_of_format_1_are_named(kind):
    adata = ad.read_h5ad(STORED / f"format_1_morse_{kind}.h5ad")
    adata.obs["morse_set"] = adata.obs["morse_set"].cat.rename_categories(lambda name: f"my {name}")
    with pytest.raises(ValueError, match=r"obs\['morse_set'\], which now has \['my "):
        sctwa.pl.morse_graph(adata)


@pytest.mark.parametrize("merge", [None, "first", "same"])
def test_concatenated_results_are_refused_and_can_be_run_over(both, merge):
    shared = [adata.copy() for adata in both]
    for adata in shared:
        del adata.obsm["morse_fates"]  # which may differ in width
    adata = ad.concat(shared, uns_merge=merge, index_unique="-")
    for key in NAMES:
        assert_refused(adata, key, f"uns\\['{key}'\\]")
    for key in NAMES:
        run(adata, key)
        assert READERS[key][0](adata).has_data()


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_a_shuffled_subset_in_single_precision_still_reads(analysed, tmp_path, form):
    adata = analysed[np.random.default_rng(0).permutation(600)[:450]].copy()
    adata.obsm["X_sim"] = pd.DataFrame(adata.obsm["X_sim"].astype("f4"), adata.obs_names, ["a", "b"])
    adata.obs_names = "renamed " + adata.obs_names
    getattr(adata, f"write_{form}")(tmp_path / f"a.{form}")
    adata = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")
    for reader in (reader for readers in READERS.values() for reader in readers):
        assert np.size(reader(adata)) > 0
    assert len(sctwa.pl.dynamic_regime(adata).collections[0].get_offsets()) == 450


def test_cycle_genes_follow_the_newest_result(analysed):
    for key in ("regime", "landscape"):
        run(analysed, key)
        pd.testing.assert_frame_equal(sctwa.tl.cycle_genes(analysed), sctwa.tl.cycle_genes(analysed, key=key))


def test_the_key_of_another_tool_is_named(analysed):
    with pytest.raises(ValueError, match=r"result of sctwa\.tl\.dynamic_regime"):
        sctwa.pl.morse_graph(analysed, key="regime")


def outcome(value):
    """A table as it is, and a plot as its pixels."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.astype(str).to_numpy()
    figure = np.ravel(value)[0].figure
    figure.set_dpi(20)
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    plt.close(figure)
    return pixels


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_lazily_read_results_give_the_same(analysed, tmp_path, form):
    getattr(analysed, f"write_{form}")(tmp_path / f"a.{form}")
    lazy = ad.experimental.read_lazy(tmp_path / f"a.{form}")
    for reader in (reader for readers in READERS.values() for reader in readers):
        np.testing.assert_array_equal(outcome(reader(lazy)), outcome(reader(analysed)))
    run(lazy, "regime", groupby="cell_type")
    assert len(sctwa.pl.regime_panels(lazy)) == analysed.obs["cell_type"].nunique()


@pytest.mark.parametrize("path", sorted(STORED.glob("*.h5ad")), ids=lambda path: path.stem)
def test_lazily_read_results_of_every_format_plot(path):
    adata = ad.read_h5ad(path)
    [tool] = {entry["tool"] for key in adata.uns if (entry := stored_entry(adata, key))} - {"pp.velocity"}
    plot = getattr(sctwa.pl, tool.partition(".")[2])
    np.testing.assert_array_equal(outcome(plot(ad.experimental.read_lazy(path))), outcome(plot(adata)))
