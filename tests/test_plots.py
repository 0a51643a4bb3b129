import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import cells, groups, ring
from matplotlib.colors import to_hex

import sctwa


@pytest.mark.parametrize("sense", [1, -1])
def test_a_loop_is_drawn_with_its_direction(sense):
    positions, velocities, _ = ring()
    adata = cells(positions, sense * velocities)
    groups(adata)
    obs, ax = adata.obs.copy(), plt.subplots()[1]
    assert sctwa.pl.dynamic_regime(adata, ax=ax) is ax
    np.testing.assert_allclose(np.hypot(*ax.lines[0].get_data()), 1, atol=0.08)
    turns = [np.sign(np.linalg.det([arrow.xyann, arrow.xy])) for arrow in ax.texts]
    assert turns == [sense] * 3
    pd.testing.assert_frame_equal(adata.obs, obs)


def test_colours_follow_regimes_in_a_subset(tissue):
    groups(tissue, "cell_type")
    ax = sctwa.pl.dynamic_regime(tissue[tissue.obs["regime"] == "point"].copy())
    assert {to_hex(colour) for colour in ax.collections[0].get_facecolors()} == {"#0072b2"}


@pytest.mark.parametrize("color", ["p_cycle", "phase"])
def test_continuous_colours(tissue, color):
    groups(tissue)
    drawn = sctwa.pl.dynamic_regime(tissue, color=color).collections[0].get_array()
    np.testing.assert_allclose(np.sort(drawn.compressed()), np.sort(tissue.obs[f"regime_{color}"].dropna()))


def test_a_panel_for_each_group(tissue):
    tissue.obs["cell_type"] = tissue.obs["cell_type"].cat.add_categories("Rare")
    tissue.obs.loc[tissue.obs_names[:3], "cell_type"] = "Rare"
    table = groups(tissue, "cell_type")
    titles = [ax.get_title() for ax in sctwa.pl.regime_panels(tissue)]
    assert [title.split("\n")[0] for title in titles] == list(table.index)
    assert titles[-1] == "Rare\nundetermined 1.00, 3 cells"
    with pytest.raises(ValueError, match="no groups"):
        sctwa.pl.regime_panels(tissue, ["Neuron"])


def test_plotting_too_early_or_a_newer_format(tissue):
    with pytest.raises(ValueError, match=r"Run sctwa\.tl\.dynamic_regime"):
        sctwa.pl.dynamic_regime(tissue)
    groups(tissue)
    tissue.uns["regime"]["format"] += 1
    with pytest.raises(ValueError, match="newer sctwa"):
        sctwa.pl.dynamic_regime(tissue)
