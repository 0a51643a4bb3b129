"""Changes of regime among samples and along a pseudotime."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from boundaries import transitions_of
from noisy_cells import dose_series

import sctwa
from sctwa._boundary.samples.changes import find_changes


def changes(doses, regimes, seed=0):
    return find_changes(
        np.reshape(doses, (len(regimes), -1)).astype(float), np.eye(3)[regimes], np.random.default_rng(seed)
    )


def test_intervals_cover_and_noise_is_no_change():
    rng, doses, covered, false = np.random.default_rng(0), np.repeat(np.arange(10), 2), 0, 0
    for seed in range(40):
        truth = rng.uniform(2, 7)
        found = changes(doses, (doses + 0.5 * rng.standard_normal(20) > truth) * 1, seed)
        covered += len(found) == 1 and found[0].low <= truth <= found[0].high
        false += len(changes(doses, (rng.random(20) < rng.choice([0.05, 0.2, 0.5])) * 1, seed))
    assert (covered >= 36, false <= 2) == (True, True)


def test_a_window_and_a_lone_outlier():
    doses = np.repeat(np.arange(9), 3)
    first, second = changes(doses, ((doses < 3) | (doses > 5)) * 1)
    assert (first.before, first.after, second.after) == (1, 0, 1)
    np.testing.assert_allclose([first.point[0], second.point[0]], [2.5, 5.5], atol=0.2)
    assert changes(np.arange(12), [1] + [0] * 11) == []


def test_a_boundary_across_two_covariates():
    values = np.random.default_rng(0).random((90, 2))
    found = changes(values, (values @ [1, 2] > 1.4) * 1)
    assert len(found) >= 5
    np.testing.assert_allclose([change.point @ [1, 2] for change in found], 1.4, atol=0.15)


def test_samples_are_the_replicates():
    few, many = (transitions_of(dose_series(0, 3.4, n=n)) for n in (100, 1000))
    assert list(few.loc[0, ["before", "after"]]) == ["cycle", "point"]
    assert few["low"][0] <= 3 < few["position"][0] < 4 <= few["high"][0]
    np.testing.assert_allclose(few[["low", "high"]], many[["low", "high"]], atol=0.2)


def test_doses_as_text_and_suggestions():
    adata = dose_series(0, 3.4, n=100)
    expected = transitions_of(adata)
    adata.obs["dose"] = adata.obs["dose"].astype(str).astype("category")
    pd.testing.assert_frame_equal(transitions_of(adata), expected)
    assert adata.uns["bifurcation"]["suggestions"]["dose"].between(3, 4, "neither").all()
    assert transitions_of(dose_series(0, 20, n=100)).empty


def test_without_samples(read, tissue):
    pancreas = read("pancreas")
    [row] = transitions_of(pancreas, "velocity_pseudotime", None).to_dict("records")
    medians = pancreas.obs.groupby("clusters", observed=True)["velocity_pseudotime"].median()
    assert row["before"] == "cycle"
    assert medians["Ductal"] < row["position"] < medians["Ngn3 high EP"]
    tissue.obs["noise"] = np.random.default_rng(1).random(900)
    assert transitions_of(tissue, "noise", None).empty
    # Days at which the same place holds another regime.
    assert 3 < transitions_of(dose_series(0, 3.5, n=100, wobble=0), "dose", None)["position"].item() < 4


def test_conditions_survive_a_file_and_plot_from_it(tmp_path):
    adata = ad.concat(
        {"wild/type $": dose_series(0, 1.5, n=80), "mutant": dose_series(1, 5.5, n=80)},
        label="genotype",
        index_unique="-",
    )
    adata.obs["sample"], adata.obs["ng/ml"] = adata.obs["sample"] + adata.obs["genotype"].astype(str), adata.obs["dose"]
    adata.obs["day"] = adata.obs["genotype"].cat.codes
    found = transitions_of(adata, ["ng/ml", "genotype"])
    np.testing.assert_allclose(
        found.set_index("condition").loc[["wild/type $", "mutant"], "position"], [1.5, 5.5], atol=0.6
    )
    for along in (["ng/ml", "genotype"], ["ng/ml", "day"], "genotype"):
        table = transitions_of(adata, along)
        # Newer anndata cannot write the user's own column with a slash, but our result must be writable.
        ad.AnnData(obs=adata.obs.drop(columns="ng/ml"), uns=adata.uns).write(tmp_path / "a.h5ad")
        reloaded = ad.read_h5ad(tmp_path / "a.h5ad")
        assert reloaded.uns["bifurcation"]["transitions"].to_dict() == table.to_dict()
        sctwa.pl.bifurcation_boundary(reloaded).figure.savefig(tmp_path / "a.png")
    [comparison] = adata.uns["bifurcation"]["comparisons"].to_dict("records")
    assert (comparison["regime_first"], comparison["regime_second"], comparison["p_value"] < 0.01) == (
        "point",
        "cycle",
        True,
    )


@pytest.mark.parametrize(
    ("along", "groupby", "message"),
    [
        ("day", None, "no obs column 'day'"),
        ("true_phase", "cell_type", "varies within the sample"),
        ("cell_type", None, "groupby='sample'"),
        ("one", None, "one value only"),
        ([], None, "must name"),
    ],
)
def test_refusals_change_nothing(tissue, along, groupby, message):
    tissue.obs["one"] = 1
    with pytest.raises(ValueError, match=message):
        transitions_of(tissue, along, groupby)
    assert (tissue.obs.shape[1], dict(tissue.uns)) == (4, {})
