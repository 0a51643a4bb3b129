"""What treatments do to the cycle, with samples as the replicates."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from cycles import compared, enriched_rpe1, in_samples, thinned_pancreas, tissue_doses
from cycling_counts import experiment
from scipy import stats

import sctwa
from sctwa._boundary.samples.contrasts import Contrast
from sctwa._boundary.samples.half_maximal import half_maximal

TREATED = np.arange(6) >= 3
UNPAIRED, PAIRED = Contrast(~TREATED, TREATED, np.arange(6)), Contrast(~TREATED, TREATED, np.arange(6) % 3)


@pytest.fixture(scope="module")
def three_conditions():
    conditions = {"drug $a": (0.15, 20), "DMSO": (0.35, 20), "slow/cold": (0.35, 32)}
    return sctwa.datasets.treated_tissue(conditions, n_cells=400, n_genes=600)


def test_equal_samples_get_students_test():
    speeds, errors = np.array([1.0, 1.3, 0.8, 0.7, 1.1, 0.4]), np.full(6, 0.01)
    assert UNPAIRED.of_speeds(speeds, errors).p_value == pytest.approx(stats.ttest_ind(speeds[:3], speeds[3:]).pvalue)
    assert PAIRED.of_speeds(speeds, errors).p_value == pytest.approx(stats.ttest_rel(speeds[:3], speeds[3:]).pvalue)


@pytest.mark.parametrize("scatter", [0, 0.3])
def test_intervals_cover_and_p_values_are_valid(scatter):
    rng, hits = np.random.default_rng(0), []
    for _ in range(500):
        cells = rng.integers(100, 1500, 6)
        chances = 0.3 * (1 + scatter * rng.uniform(-1, 1, 6)) * np.where(TREATED, 0.5, 1)
        share = UNPAIRED.of_shares(rng.binomial(cells, chances) / cells, cells)
        errors = np.hypot(cells**-0.5, scatter / 3)
        speed = UNPAIRED.of_speeds(np.where(TREATED, 0.7, 1) + errors * rng.standard_normal(6), cells**-0.5)
        # Samples vary in one stage only, which is the hardest case for a test in two dimensions.
        resultants = scatter * rng.standard_normal(6) + rng.standard_normal((6, 2)) @ [1, 1j] / np.sqrt(2 * cells)
        pile_up = UNPAIRED.of_phases(resultants, cells)
        hits.append([share.low < -0.15 < share.high, speed.low < 0.7 < speed.high, pile_up.p_value > 0.05])
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.955, atol=0.035)


def test_the_half_maximal_dose_is_covered():
    rng, doses, covered, false = np.random.default_rng(0), np.repeat([0, 1, 3, 10, 30, 100], 3), 0, 0
    for _ in range(300):
        truth, noise = 10 ** rng.uniform(0.2, 1.3), rng.lognormal(0, 0.1, len(doses))
        chances = 0.03 + 0.3 / (1 + (doses / truth) ** rng.uniform(1, 4))
        found = half_maximal(doses, rng.binomial(400, chances * noise) / 400, rng)
        covered += found.low <= truth <= found.high
        false += half_maximal(doses, rng.binomial(400, 0.3 * noise) / 400, rng) is not None
    assert (covered >= 270, false <= 9) == (True, True)
    logs = np.repeat(np.arange(-9.0, -3), 2)
    assert half_maximal(logs, 0.4 / (1 + 10 ** (logs + 6.5)), rng).position == pytest.approx(-6.5, abs=0.1)


def test_a_halved_fraction_is_not_taken_for_a_slower_cycle():
    fewer, slower = compared(experiment(0, fraction=0.5)), compared(experiment(0, slowing=1.5))
    for table, fraction, speed in ((fewer, -0.25, 1), (slower, 0, 2 / 3)):
        np.testing.assert_allclose(table["estimate"][["cycling_fraction", "speed"]], [fraction, speed], atol=0.09)
        assert list(table["p_value"][["cycling_fraction", "speed"]] < 0.02) == [fraction != 0, speed != 1]


def test_several_conditions_survive_a_file_and_plot_from_it(three_conditions, tmp_path):
    adata = three_conditions.copy()
    table = sctwa.tl.compare_conditions(adata, "condition", sample_key="sample", groupby="cell_type")
    found = table.set_index(["measure", "condition"])
    assert set(table["reference"]) == {"DMSO"}
    assert {"G1_fraction", "pile_up", "leak", "fate: Fate A", "fate: Fate B"} < set(table["measure"])
    np.testing.assert_allclose(found["estimate"]["cycling_fraction"], [-0.2, 0], atol=0.06)
    np.testing.assert_allclose(found["estimate"]["speed"], [1, 20 / 32], atol=0.15)
    np.testing.assert_allclose(table["fdr"], stats.false_discovery_control(table["p_value"]))
    adata.write(tmp_path / "a.h5ad")
    reloaded = ad.read_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(
        reloaded.uns["comparison"]["effects"], table, check_dtype=False, check_categorical=False
    )
    axes = sctwa.pl.compare_conditions(reloaded)
    axes[0].figure.savefig(tmp_path / "a.png")
    assert len(axes[0].collections[0].get_offsets()) == 9
    assert [label.get_text().split("\n")[0] for label in axes[0].get_xticklabels()] == [
        "DMSO",
        r"drug \$a",
        "slow/cold",
    ]

    # The boundary's comparison is the same test, and landscapes have the same phase and their own periods.
    sctwa.tl.bifurcation_boundary(adata, "condition", groupby="sample")
    pair = adata.uns["bifurcation"]["comparisons"].iloc[0]
    assert pair["p_value"] == pytest.approx(found["p_value"]["cycling_fraction", "drug $a"])
    sctwa.tl.cycle_phase(adata)
    sctwa.tl.ddga_landscape(adata, groupby="condition")
    periods, both = adata.uns["landscape"]["groups"]["period"], adata.obs[["cycle_phase", "landscape_phase"]].dropna()
    assert periods["slow/cold"] / periods["DMSO"] == pytest.approx(1.6, rel=0.2)
    assert np.mean(np.isclose(*both.to_numpy().T, atol=1e-4)) > 0.95


def test_a_subset_of_cell_types_and_one_sample_for_a_condition(three_conditions):
    adata = three_conditions[~three_conditions.obs["sample"].isin(["slow/cold 2", "slow/cold 3"])].copy()
    options = {"sample_key": "sample", "groupby": "cell_type", "groups": "Progenitor"}
    table = sctwa.tl.compare_conditions(adata, "condition", **options).set_index("condition")
    assert table.query("measure == 'cycling_fraction'")["value"].min() > 0.9
    assert table.loc["slow/cold", ["low", "high", "p_value", "fdr"]].isna().all(axis=None)
    assert table.loc["slow/cold"].set_index("measure").at["speed", "estimate"] == pytest.approx(0.63, abs=0.15)
    assert table.loc["drug $a"].set_index("measure")["p_value"][["cycling_fraction", "speed"]].notna().all()
    sctwa.pl.compare_conditions(adata)


def test_pairing_finds_what_differences_between_donors_hide(read):
    adata, rng = read("pancreas"), np.random.default_rng(0)
    donor, treated = rng.integers(4, size=adata.n_obs), rng.random(adata.n_obs) < 0.5
    kept = np.array([1, 0.75, 0.45, 0.25])[donor] * np.where(treated, 0.55, 1)
    adata.obs = adata.obs.assign(donor=donor, condition=np.where(treated, "b", "a"), sample=donor + 4 * treated)
    adata = adata[(adata.obs["clusters"] != "Ductal") | (rng.random(adata.n_obs) < kept)].copy()
    unpaired, paired, by_donor = (
        sctwa.tl.compare_conditions(adata, "condition", **options)["p_value"][0]
        for options in (
            {"sample_key": "sample"},
            {"sample_key": "sample", "paired_by": "donor"},
            {"sample_key": "donor"},
        )
    )
    assert paired == pytest.approx(by_donor)
    assert paired < 0.05 < unpaired


def test_the_thinned_pancreas(read):
    adata = thinned_pancreas(read("pancreas"), 0)
    table = compared(adata)
    assert table.at["cycling_fraction", "p_value"] <= 0.01
    assert table.at["cycling_fraction", "high"] < -0.05
    assert table.loc["speed", ["estimate", "p_value"]].isna().all()  # a UMAP's arrows have no speed
    sctwa.tl.bifurcation_boundary(adata, "condition", groupby="sample")
    assert adata.uns["bifurcation"]["comparisons"]["p_value"].item() <= 0.01
    assert list(adata.uns["bifurcation"]["conditions"]["n_cycle"]) == [4, 4]


def test_cells_pile_up_in_g1(read):
    table = compared(enriched_rpe1(read("rpe1_fucci"), 0))
    assert (table.at["pile_up", "stage"], table.at["pile_up", "p_value"] < 0.01) == ("G1", True)
    assert table.at["G1_fraction", "low"] > 0.05


def test_slower_velocities_give_a_longer_period(read):
    adata = in_samples(read("rpe1_fucci"), 0)
    adata.layers["velocity"][adata.obs["condition"] == "treated"] /= 4
    assert compared(adata).at["speed", "estimate"] == pytest.approx(0.25, abs=0.06)
    sctwa.tl.ddga_landscape(adata, groupby="condition")
    control, treated = adata.uns["landscape"]["groups"]["period"]
    assert treated / control == pytest.approx(4, rel=0.3)


def test_random_halves_do_not_differ(read):
    adata, p_values, errors = read("pancreas"), [], []
    for seed in range(6):
        p_values += list(compared(in_samples(adata, seed))["p_value"].dropna())
        sctwa.tl.ddga_landscape(adata, groupby="condition")
        table = adata.uns["landscape"]["groups"]
        errors += [np.ptp(table[name]) / np.hypot(*table[f"{name}_error"]) for name in ("diffusion", "period")]
    assert (np.mean(np.array(p_values) < 0.05) < 0.12, 0.3 < np.median(p_values) < 0.7) == (True, True)
    assert np.sum(np.array(errors) > 2) <= 1
    assert 0.1 < np.median(errors) < 1


def test_doses_where_a_minority_cycles():
    [half] = tissue_doses(0, 4, None)["half_maximal"].to_dict("records")
    assert 2.5 < half["low"] < 4 < half["high"] < 6.5
    [end] = tissue_doses(1, None, 6)["transitions"].to_dict("records")
    assert (end["before"], end["low"] < 6 < end["high"] < 16) == ("cycle", True)


@pytest.mark.parametrize(
    ("condition", "options", "message"),
    [
        ("drug", {}, "no obs column 'drug'"),
        ("one", {}, "2 to 50 conditions"),
        ("condition", {"sample_key": "cell"}, "several cells each"),
        ("condition", {"reference": "sham"}, "no condition 'sham'"),
        ("condition", {"paired_by": "cell_type"}, "several donors"),
        ("condition", {"groups": "Stream"}, "Pass that column too"),
        ("condition", {"groupby": "cell_type", "groups": ["T cell"]}, "no groups"),
    ],
)
def test_refusals_change_nothing(tissue, condition, options, message):
    in_samples(tissue, 0).obs[["one", "cell"]] = [(1, name) for name in tissue.obs_names]
    with pytest.raises(ValueError, match=message):
        sctwa.tl.compare_conditions(tissue, condition, **{"sample_key": "sample"} | options)
    assert dict(tissue.uns) == {}
