"""Shapes that are lost in the principal plane, on one scale, or by their slowness."""

import numpy as np
import pytest
from hard_cells import (
    curved_loop,
    islands,
    loop_beside_a_crowd,
    plain_shape,
    slow_passage,
    touching_loops,
    with_noisy_axes,
)
from helpers import agreement, cells, groups, ring

import sctwa


def nodes_of(adata):
    sctwa.tl.morse_graph(adata)
    return adata.uns["morse_graph"]["nodes"]


@pytest.mark.parametrize("gap", [7, 3.5])
def test_a_loop_of_one_cell_in_fifty_beside_a_crowd(gap):
    adata = cells(*loop_beside_a_crowd(0, gap))
    nodes = nodes_of(adata)
    assert sorted(nodes["shape"]) == ["cycle", "point"]
    looping = (adata.obs["morse_set"] == nodes.index[nodes["shape"] == "cycle"][0]).to_numpy()
    assert looping[10_000:].mean() > 0.9
    assert looping[:10_000].mean() < 0.01


def test_a_strongly_curved_loop_has_its_period_and_phase():
    positions, velocities, phase = curved_loop(0)
    sctwa.tl.ddga_landscape(adata := cells(positions, velocities))
    assert adata.uns["landscape"]["period"] == pytest.approx(2 * np.pi, rel=0.05)
    assert agreement(adata.obs["landscape_phase"], phase) > 0.99


@pytest.mark.parametrize("sense", [1, -1])
def test_loops_that_touch_are_two(sense):
    adata = cells(*touching_loops(0, sense))
    table = groups(adata)
    first, second = (adata.obs["regime_group"][part].value_counts(normalize=True) for part in np.s_[:600, 600:])
    assert min(first.iloc[0], second.iloc[0]) > 0.85
    assert first.index[0] != second.index[0]
    assert list(table["direction"][[first.index[0], second.index[0]]]) == [
        "anticlockwise",
        "anti" * (sense > 0) + "clockwise",
    ]


@pytest.mark.parametrize("kind", ["cycle", "point", "transient"])
def test_trailing_axes_of_noise_at_full_scale(kind):
    adata = cells(*with_noisy_axes(*plain_shape(kind, 0, 1500), 0))
    groups(adata)
    assert (adata.obs["regime"] == kind).mean() > 0.8
    assert len(nodes_of(adata)) == 1


def test_each_of_many_islands_has_its_own_regime():
    positions, velocities, island, kinds = islands(0, 24)
    groups(adata := cells(positions, velocities))
    assert np.bincount(island, adata.obs["regime"].to_numpy() == kinds[island]).min() > 400
    assert sorted(nodes_of(adata).query("stability == 'attractor'")["island"]) == list(range(24))


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_passage_is_no_end(seed):
    adata = cells(*slow_passage(seed))
    assert list(nodes_of(adata)["stability"]) == ["attractor"]
    assert adata.uns["morse_graph"]["centres"][0, 0] > 5.5


@pytest.mark.parametrize("dimensions", [2, 10])
def test_branches_that_part_and_rejoin_do_not_cycle(dimensions):
    (positions, velocities, _), rng = ring(600), np.random.default_rng(1)
    velocities *= np.where(positions[:, 1:] > 0, -0.3, 1)
    more = 0.1 * rng.standard_normal((2, 600, dimensions - 2))
    adata = cells(np.hstack([positions, more[0]]), np.hstack([velocities, more[1]]))
    assert list(nodes_of(adata).query("stability == 'attractor'")["shape"]) == ["point"]
    np.testing.assert_allclose(adata.uns["morse_graph"]["centres"][-1, :2], (1, 0), atol=0.3)
