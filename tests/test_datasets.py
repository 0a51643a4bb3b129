import anndata as ad
import numpy as np
import pynndescent

import sctwa


def test_velocities_of_many_cells_need_no_approximate_search(monkeypatch):
    """scanpy changes its search at 8,192 cells."""
    monkeypatch.delattr(pynndescent.NNDescent, "__init__")
    rng = np.random.default_rng(0)
    phase = rng.uniform(0, 2 * np.pi, 8200)
    offsets = phase[:, None] - np.linspace(0, 2 * np.pi, 32, endpoint=False)
    spliced, unspliced = (rng.poisson(40 + 30 * np.cos(offsets + lead)).astype(np.float32) for lead in (0, 0.5))
    adata = sctwa.datasets.compute_velocities(ad.AnnData(layers={"spliced": spliced, "unspliced": unspliced}))
    assert np.isfinite(adata.obsm["velocity_umap"]).all()
    assert adata.obsm["velocity_umap"].any(axis=1).mean() > 0.99
    nearest = np.argsort(np.linalg.norm(adata.X - adata.X[0], axis=1))[1:30]  # so few genes are searched without PCA
    assert set(nearest) <= set(adata.obsp["distances"][0].indices)
