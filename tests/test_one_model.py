"""Every tool is a view of one fit, which is stored with its result and reused only while it holds."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hard_cells import plain_shape, through_scvelo
from helpers import cells, ring
from hypothesis import given, settings
from hypothesis import strategies as st
from noisy_cells import noisy_fan, noisy_wells
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import sctwa
from sctwa._cells.model import Model
from sctwa._regime.storage import SHIPPED
from sctwa.tl.landscape import NoRecurrenceError


def assert_agreement(adata, **options):
    """Each tool gets a copy of its own, so that none can lean on another's fit."""
    regime, graph = (tool(adata, copy=True, **options) for tool in (sctwa.tl.dynamic_regime, sctwa.tl.morse_graph))
    regimes, nodes = regime.obs["regime"], graph.uns["morse_graph"]["nodes"]
    shape, stability = (graph.obs["morse_set"].astype(object).map(nodes[column]) for column in ("shape", "stability"))
    assert ((regimes == "cycle") == (shape == "cycle")).all()
    assert ((regimes == "point") == ((shape == "point") & (stability == "attractor"))).all()
    assert (regimes[stability == "undetermined"] == "undetermined").all()
    assert stability[regimes == "undetermined"].dropna().eq("undetermined").all()
    assert (regime.obs["regime_phase"].notna() == (regimes == "cycle")).all()

    table = regime.uns["regime"]["groups"]
    assert not (table["p_value"][table["regime"] == "cycle"] > 0.05).any()
    assert (table["reason"][table["regime"] == "undetermined"] != "").all()
    assert (regime.uns["regime"]["withdrawn"]["reason"] != "").all()
    for index, own in nodes.query("conley_index != ''")[["conley_index", "stability"]].to_numpy():
        assert index.startswith("(x-1") == (own == "attractor")
    try:
        landscape = sctwa.tl.ddga_landscape(adata, copy=True, **options).obs
    except NoRecurrenceError:
        assert "cycle" not in set(regimes)
        return
    np.testing.assert_array_equal(landscape["landscape_phase"], regime.obs["regime_phase"])
    kinds = landscape["landscape_attractor"].astype(object).str.split().str[0]
    assert kinds.fillna("").tolist() == regimes.astype(object).where(regimes.isin(["cycle", "point"]), "").tolist()
    assert (pd.crosstab(landscape["landscape_attractor"], graph.obs["morse_set"]) > 0).sum(axis=1).eq(1).all()


@pytest.mark.parametrize(
    ("name", "basis"),
    [
        *((name, None) for name in ("pancreas", "u2os", "dentate_gyrus", "hspc_embedded", "rpe1_fucci")),
        ("rpe_pipfucci_tracks", None),
        ("pancreas", "umap3d"),
        ("pancreas_counts", "umap"),
        ("pancreas_counts", "pca"),
    ],
)
def test_the_tools_agree_on_real_cells(read, name, basis):
    assert_agreement(read(name), basis=basis)


@pytest.mark.parametrize("name", ["pancreas_counts", "kidney_rest", "u2os_merfish"])
def test_the_tools_agree_on_gene_velocities(read, name):
    assert_agreement(through_scvelo(read(name), embedding=None))


@settings(max_examples=12)
@given(st.integers(0, 2**20), st.lists(st.integers(0, 6), min_size=1, max_size=3), st.floats(2, 6), st.integers(0, 3))
def test_the_tools_agree_on_any_mixture(seed, kinds, spacing, extra):
    rng = np.random.default_rng(seed)
    makers = [
        *(lambda kind=kind: plain_shape(kind, seed, rng.integers(25, 400)) for kind in ("cycle", "point", "transient")),
        lambda: noisy_wells(seed, 300),
        lambda: noisy_fan(seed, 2)[:2],
        lambda: ring(200, seed, arc=5.5)[:2],
        lambda: rng.standard_normal((2, 300, 2)) / 2,
    ]
    parts = [makers[kind]() for kind in kinds]
    x, v = (
        np.vstack([np.add(own, (spacing * k, 0)) for k, (own, _) in enumerate(parts)]),
        np.vstack([own for _, own in parts]),
    )
    assert_agreement(cells(*(np.hstack([part, 0.1 * rng.standard_normal((len(x), extra))]) for part in (x, v))))


def test_the_tools_agree_where_most_cells_are_in_one_place():
    positions, velocities = plain_shape("point", 1, 40)
    positions[:26] = positions[0]
    assert_agreement(cells(positions, velocities))


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], Model.fit
    monkeypatch.setattr(Model, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    return calls


def test_one_fit_serves_all_tools_also_from_a_file(tissue, fits, tmp_path):
    fresh = sctwa.tl.morse_graph(tissue, copy=True)
    sctwa.tl.dynamic_regime(tissue)
    tissue.write(tmp_path / "a.h5ad")
    reloaded = ad.read_h5ad(tmp_path / "a.h5ad")
    sctwa.tl.morse_graph(reloaded)
    sctwa.tl.ddga_landscape(reloaded)
    assert len(fits) == 2
    np.testing.assert_array_equal(reloaded.obsm["morse_fates"], fresh.obsm["morse_fates"])
    pd.testing.assert_frame_equal(*(one.uns["morse_graph"]["nodes"] for one in (reloaded, fresh)))


def test_any_change_of_input_is_fitted_anew(tissue, fits):
    sctwa.tl.dynamic_regime(tissue)
    sctwa.tl.morse_graph(tissue[::-1].copy())
    sctwa.tl.morse_graph(tissue, mask_obs=np.arange(900) > 0)
    sctwa.tl.morse_graph(tissue, rng=1)
    tissue.obsm["velocity_sim"][450, 1] += 1e-3
    sctwa.tl.morse_graph(tissue)
    assert len(fits) == 5


def test_verdicts_do_not_depend_on_the_seed(read):
    first, second = (sctwa.tl.morse_graph(read("dentate_gyrus"), rng=seed, copy=True) for seed in (0, 1))
    assert first.obs["morse_set"].equals(second.obs["morse_set"])


def test_weights_reach_every_tool(tmp_path):
    tensors = load_file(shipped := SHIPPED / "CellNetwork.safetensors")
    for name in ("verdict.bias", "regime_map.1.bias"):
        tensors[name][-1] = 1e3  # a network that sees only noise
    with safe_open(shipped, "pt") as file:
        save_file(tensors, weights := tmp_path / "sceptic.safetensors", file.metadata())
    adata = cells(*ring(600)[:2], dose=np.arange(600) % 4)
    sctwa.tl.dynamic_regime(adata)
    sctwa.tl.morse_graph(adata, weights=weights)
    assert list(adata.uns["morse_graph"]["nodes"]["stability"]) == ["undetermined"]
    with pytest.raises(NoRecurrenceError):
        sctwa.tl.ddga_landscape(adata, weights=weights)
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="dose", weights=weights)
    assert set(adata.obs["bifurcation_regime"]) == {"undetermined"}
