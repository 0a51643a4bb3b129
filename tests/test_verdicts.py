"""Populations whose regime and geometry are known in closed form."""

import numpy as np
import pytest
from helpers import agreement, cells, groups, quarter_turn, ring, verdict
from scipy.spatial import KDTree
from unseen_populations import unseen_populations

import sctwa


def test_systems_and_shapes_never_trained_on():
    regimes, _, positions, velocities = zip(*unseen_populations(45, seed=5), strict=True)
    population = np.repeat(np.arange(len(regimes)), [len(p) for p in positions])
    table = groups(cells(np.vstack(positions), np.vstack(velocities), population=population), "population")
    called, regimes = table["regime"].to_numpy(), np.array(regimes)
    assert np.mean(called == regimes) >= 0.97
    assert np.mean(called[regimes != "cycle"] == "cycle") <= 0.01
    np.testing.assert_allclose(table.filter(["p_cycle", "p_point", "p_transient", "p_undetermined"]).sum(axis=1), 1)


@pytest.mark.parametrize("groupby", [None, "cell_type"])
@pytest.mark.parametrize("n_cells", [1500, 120_000])
def test_the_simulated_tissue(groupby, n_cells):
    adata = sctwa.datasets.cycling_progenitors(n_cells, rng=3)
    table = groups(adata, groupby)
    assert np.mean(adata.obs["regime"].astype(str) == adata.obs["true_regime"].astype(str)) > 0.9
    assert list(table["regime"]).count("point") == 2
    progenitors = adata.obs[(adata.obs["cell_type"] == "Progenitor") & (adata.obs["regime"] == "cycle")]
    assert agreement(progenitors["regime_phase"], progenitors["true_phase"]) > 0.95


@pytest.mark.parametrize(("sense", "direction"), [(1, "anticlockwise"), (-1, "clockwise")])
def test_a_loop_has_its_centre_route_direction_and_phase(sense, direction):
    positions, velocities, phase = ring(800)
    adata = cells(2 * positions + (5, -3), sense * velocities)
    row = groups(adata).loc["cycle 1"]
    assert (row["direction"], row["stability"], row["leak"]) == (direction, 1, 0)
    np.testing.assert_allclose(adata.uns["regime"]["centres"][0], (5, -3), atol=0.2)
    np.testing.assert_allclose(np.linalg.norm(adata.uns["regime"]["routes"][0] - (5, -3), axis=1), 2, atol=0.1)
    assert agreement(adata.obs["regime_phase"], sense * phase) > 0.98


@pytest.mark.parametrize("leak", [0.15, 0.4])
def test_leak_is_the_share_of_flux(leak):
    positions, velocities, _ = ring(2000)
    # At unit speed, flux is cells per unit length.
    n = round(2 * 2000 / (2 * np.pi) * leak / (1 - leak))
    rng = np.random.default_rng(1)
    tail = np.column_stack([rng.uniform(1, 3, n), 0.08 * rng.standard_normal(n)])
    row = verdict(np.vstack([positions, tail]), np.vstack([velocities, np.tile([1.0, 0.0], (n, 1))]))
    assert row["regime"] == "cycle"
    assert row["leak"] == pytest.approx(leak, abs=0.06)


def test_a_point_is_where_the_flow_ends_not_where_cells_average():
    positions = np.random.default_rng(0).standard_normal((500, 2))
    adata = cells(positions, (0.5, -0.3) - positions)
    assert groups(adata, "all").iloc[0]["regime"] == "point"
    np.testing.assert_allclose(adata.uns["regime"]["centres"][0], (0.5, -0.3), atol=0.05)


@pytest.mark.parametrize(("decay", "regime"), [(0.08, "cycle"), (0.6, "point"), (-0.6, "transient")])
def test_spirals(decay, regime):
    positions = np.random.default_rng(0).standard_normal((400, 2))
    assert verdict(positions, quarter_turn(positions) - decay * positions)["regime"] == regime


@pytest.mark.parametrize("seed", range(3))
def test_no_region_of_a_horseshoe_or_of_smoothed_noise_cycles(seed):
    positions, velocities, phase = ring(600, seed, arc=1.5 * np.pi)
    assert list(groups(adata := cells(positions, velocities))["regime"]) == ["point", "transient"]
    assert phase[adata.obs["regime"] == "point"].min() > 1.3 * np.pi
    positions, noise = np.random.default_rng(seed).standard_normal((2, 1500, 2))
    adata = cells(positions, noise[KDTree(positions).query(positions, 30)[1]].mean(axis=1))
    assert "cycle" not in set(groups(adata)["regime"])
    assert (adata.obs["regime"] == "undetermined").mean() > 0.9


def test_two_loops_and_a_small_one_beside_a_crowd():
    (x, v, _), (y, w, _) = ring(400), ring(100, seed=1)
    crowd, noise = np.random.default_rng(2).standard_normal((2, 3000, 2))
    table = groups(cells(np.vstack([x + 6, 0.5 * y - 5, crowd]), np.vstack([v, -w, noise])))
    loops = table[table["regime"] == "cycle"]
    assert loops[["n_cells", "direction"]].to_numpy().tolist() == [[400, "anticlockwise"], [100, "clockwise"]]


@pytest.mark.parametrize("groupby", [None, "all"])
@pytest.mark.parametrize("drift", [0, 1.5])
def test_a_cycle_in_late_principal_components(groupby, drift):
    rng = np.random.default_rng(0)
    positions = rng.standard_normal((700, 30)) * [5, 4, 3, *[0.4] * 27]
    velocities = 0.3 * rng.standard_normal((700, 30))
    positions[:, 7:9], velocities[:, 7:9], phase = ring(700)
    velocities[:, 0] += drift
    adata = cells(positions, velocities)
    groups(adata, groupby)
    cycling = (adata.obs["regime"] == "cycle").to_numpy()
    assert cycling.mean() > 0.95
    assert agreement(adata.obs["regime_phase"][cycling], phase[cycling]) > 0.95
    np.testing.assert_allclose(np.linalg.norm(adata.uns["regime"]["routes"][0][:, 7:9], axis=1), 1, atol=0.15)


@pytest.mark.parametrize("turns", [1, 1.3, 3])
def test_a_helix_is_not_a_cycle(turns):
    positions, velocities, phase = ring(500, arc=2 * np.pi * turns)
    helix = np.column_stack([positions, phase / 6]), np.column_stack([velocities, np.full(500, 1 / 6)])
    assert verdict(*helix)["regime"] == "transient"
    assert "cycle" not in set(groups(cells(*helix))["regime"])


@pytest.mark.parametrize(
    ("system", "regime"),
    [
        (sctwa.systems.repressilator(alpha=10), "cycle"),
        (sctwa.systems.repressilator(alpha=3), "point"),
        (sctwa.systems.selkov(), "cycle"),
        (sctwa.systems.van_der_pol(mu=-0.5), "point"),
        (sctwa.systems.toggle_switch(), "point"),
        (sctwa.System({"x": "1", "y": "y"}, bounds={"x": (0, 1), "y": (-1, 1)}), "transient"),
    ],
)
def test_cells_simulated_from_a_system(system, regime):
    adata = sctwa.datasets.simulate(system, 600)
    assert set(adata.obs["true_regime"]) == {regime}
    groups(adata)
    assert (adata.obs["regime"] == regime).mean() > 0.7


def test_degenerate_clouds():
    t, rng = np.linspace(0, 1, 200), np.random.default_rng(0)
    noise = 0.3 * rng.standard_normal((200, 2))
    assert verdict(np.column_stack([t, 0 * t]), noise + np.array([1, 0]))["regime"] == "transient"
    assert verdict(np.ones((200, 2)), noise)["regime"] == "undetermined"
    assert verdict(noise, np.zeros((200, 2)))["regime"] == "undetermined"
    positions, velocities, _ = ring(200)
    assert verdict(np.column_stack([0 * t, positions]), np.column_stack([0 * t, velocities]))["regime"] == "cycle"
    assert verdict(positions[:19], velocities[:19])["regime"] == "undetermined"
    assert list(groups(cells(positions[:1], velocities[:1]))["regime"]) == ["undetermined"]
