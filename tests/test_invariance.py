"""What must not change a verdict."""

import numpy as np
import pandas as pd
import pytest
from helpers import cells, groups, ring, verdict
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

import sctwa
from sctwa._regime.frame import ranked
from sctwa._regime.raster import COVERAGE, DENSITY, SIDE, rasterize

seeds = st.integers(0, 2**31)
TISSUE = sctwa.datasets.cycling_progenitors(700, noise=0.8)


@settings(max_examples=8)
@given(seeds, st.floats(-8, 8), st.floats(-8, 8), st.sampled_from([None, "kind"]), st.sampled_from([2, 4]))
def test_orientation_units_and_order(seed, log_length, log_time, groupby, dimensions):
    rng = np.random.default_rng(seed)
    extra = 0.1 * np.random.default_rng(0).standard_normal((2, TISSUE.n_obs, dimensions - 2))
    x, v = (np.hstack([TISSUE.obsm[key], more]) for key, more in zip(("X_sim", "velocity_sim"), extra, strict=True))
    kind, order = TISSUE.obs["cell_type"].array, rng.permutation(len(x))
    turn = ortho_group.rvs(dimensions, random_state=rng) * 10**log_length
    plain = cells(x, v, kind=kind)
    moved = cells((x + 100 * rng.random(dimensions))[order] @ turn, v[order] @ turn * 10**log_time, kind=kind[order])
    pd.testing.assert_frame_equal(*(groups(a, groupby).drop(columns="direction") for a in (plain, moved)), atol=1e-3)
    assert list(plain.obs["regime"].iloc[order]) == list(moved.obs["regime"])


@given(seeds)
def test_a_group_is_judged_alike_under_any_linear_map(seed):
    positions, velocities, _ = ring(60, seed, arc=5.3, noise=0.6)
    matrix = np.random.default_rng(seed).standard_normal((2, 2)) * (100, 1)
    assume(np.linalg.cond(matrix) < 1e4)  # beyond that, the cells are taken to lie on a line
    assert verdict(positions @ matrix, velocities @ matrix)["p_cycle"] == pytest.approx(
        verdict(positions, velocities)["p_cycle"], abs=0.02
    )


@given(seeds, st.floats(1, 6), st.floats(0, 9))
def test_a_few_far_cells_and_huge_arrows(seed, log_distance, log_length):
    positions, velocities, _ = ring(300, seed)
    rng = np.random.default_rng(seed)
    positions[:6] = 10**log_distance * (3 + rng.standard_normal((6, 2)))
    velocities[3:10] = 10**log_length * rng.standard_normal((7, 2))
    assert verdict(positions, velocities)["p_cycle"] > 0.95


def test_a_group_does_not_depend_on_the_others(tissue):
    alone = groups(tissue, "cell_type", mask_obs=tissue.obs["cell_type"] == "Fate A")
    pd.testing.assert_frame_equal(alone, groups(tissue, "cell_type").loc[["Fate A"]])


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40))
def test_ranked_agrees_with_sorting(values):
    assert [ranked(np.array(values, float), rank) for rank in range(len(values))] == sorted(values)


def test_the_grid_invents_nothing_where_there_are_no_cells():
    positions, velocities, _ = ring(1000)
    picture = rasterize(0.7 * positions, velocities)
    assert not picture[12:20, 12:20].any()
    assert not picture[:2, :2].any()
    right = picture[SIDE // 2, 27]
    assert right[COVERAGE] > 0.8
    assert right[DENSITY] > 0.5
    np.testing.assert_allclose(right[:2], (0, 1), atol=0.2)
