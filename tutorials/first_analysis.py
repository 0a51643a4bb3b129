# %% [markdown]
# # A first analysis
#
# Run this file with Python, or open it as a notebook in Jupytext or VS Code. It needs no download.
# For real cells, start from `sctwa.datasets.pancreas()` and group by `"clusters"`.

# %%
import matplotlib.pyplot as plt

import sctwa

adata = sctwa.datasets.cycling_progenitors()

# %% [markdown]
# With no groups, the tool finds the regions itself: one loop, two resting states, and the stream between.

# %%
sctwa.tl.dynamic_regime(adata)
print(adata.uns["regime"]["groups"][["regime", "p_cycle", "n_cells", "stability", "direction", "leak"]])
_, (left, right) = plt.subplots(1, 2, figsize=(13, 4), layout="constrained")
sctwa.pl.dynamic_regime(adata, ax=left)
sctwa.pl.dynamic_regime(adata, color="phase", ax=right)

# %% [markdown]
# With groups, each is judged on its own cells. The panels show what the network saw of each.

# %%
sctwa.tl.dynamic_regime(adata, "cell_type", key_added="by_type")
sctwa.pl.regime_panels(adata, key="by_type", ncols=3)

# %% [markdown]
# The same question can be put to equations. Here a resting state and a cycle coexist.

# %%
attractors = sctwa.model.dynamic_regime(sctwa.systems.subcritical_hopf(mu=-0.1))
print(attractors.uns["regime"]["attractors"])
sctwa.pl.dynamic_regime(attractors)
plt.show()
