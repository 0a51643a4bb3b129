"""Measures the tables of docs/benchmarks.md. Run all parts, or those named on the command line."""

import tempfile
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scvelo as scv
from baselines import critical_points, lyapunov_classifier, preset_on_cells, preset_on_fields, trained_preset
from gene_counts import SHAPES, simulated_counts
from measuring import DATA, best_on_new_cells, best_time, report, run_parts
from paper_fields import TABLE_1, paper_fields
from scipy.stats import ortho_group
from scvelo.plotting.velocity_embedding_grid import compute_velocity_on_grid
from unseen_populations import unseen_populations

import sctwa

PROBABILITIES = ["p_cycle", "p_point", "p_transient", "p_undetermined"]
fields_of = cache(paper_fields)


def ours_on_fields(fields, **options):
    return sctwa.model.classify_fields(fields, device="cpu", **options)


def ours_on_cells(populations):
    positions, velocities = map(np.vstack, zip(*populations, strict=True))
    labels = np.repeat(np.arange(len(populations)), [len(cells) for cells, _ in populations])
    obs = pd.DataFrame({"population": labels}, np.arange(len(labels)).astype(str))
    adata = ad.AnnData(obs=obs, obsm={"X_plane": positions, "velocity_plane": velocities})
    sctwa.tl.dynamic_regime(adata, "population", device="cpu")
    return adata.uns["regime"]["groups"].assign(confidence=lambda table: table[PROBABILITIES].max(axis=1))


ON_FIELDS = {"ours": ours_on_fields, "preset": preset_on_fields}
ON_CELLS = {"ours": ours_on_cells, "preset": preset_on_cells}


def cycles(method, populations):
    return method(populations)["regime"].to_numpy() == "cycle"


def lattices():
    methods = {name: lambda fields, method=method: method(fields)["regime"] for name, method in ON_FIELDS.items()}
    methods["critical_points"] = critical_points
    methods["lyapunov"] = lyapunov_classifier(*paper_fields(TABLE_1[0], 500, 0.1, seed=99))
    scores = {}
    for system, noise in [*((name, 0.1) for name in TABLE_1), (TABLE_1[0], 0.5), (TABLE_1[0], 1.0)]:
        fields, labels = fields_of(system, 1000, noise)
        scores[system, noise] = {name: np.mean(method(fields) == labels) for name, method in methods.items()}
        report(f"{system}, angle noise {noise}", **scores[system, noise])
    table_1 = pd.DataFrame(scores).iloc[:, : len(TABLE_1)]
    report("Table 1, mean", **table_1.mean(axis=1))
    report("Table 1, worst", **table_1.min(axis=1))


def repressilator():
    """The paper's protocol: 100 states of one orbit, noise of 0.5 on each variable, the field read there."""
    rng, populations, truth = np.random.default_rng(7), [], []
    for alpha, beta in rng.uniform(0, (30, 10), (2000, 2)):
        system = sctwa.systems.repressilator(alpha, beta)
        orbit = system.dynamics().flow(np.array([2.11, 2.28, 1.57, 1.71, 1.07, 1.14]), np.arange(500) / 10)
        states = rng.choice(orbit, 100, replace=False) + 0.5 * rng.standard_normal((100, 6))
        populations.append((states[:, [1, 3]], system(states)[:, [1, 3]]))
        truth.append(system.analytic_regime == "cycle")
    report("Repressilator", **{name: np.mean(cycles(m, populations) == truth) for name, m in ON_CELLS.items()})


def subcritical():
    drawn = [sctwa.systems.subcritical_hopf(mu, b=0.3) for mu in np.linspace(-0.495, 0.245, 75)]
    truth, fields = np.array([s.analytic_regime for s in drawn]), np.array([s.lattice() for s in drawn])
    report(
        "Subcritical Hopf",
        from_equations=np.mean([sctwa.model.dynamic_regime(s).uns["regime"]["regime"] for s in drawn] == truth),
        **{f"{name}_from_lattices": np.mean(m(fields)["regime"] == truth) for name, m in ON_FIELDS.items()},
    )


def real_cells():
    pancreas, rng, batches, ductal = ad.read_h5ad(DATA / "pancreas.h5ad"), np.random.default_rng(7), [], []
    for cluster, rows in pancreas.obs.groupby("clusters", observed=True).indices.items():
        for _ in range(20 * (cluster != "Ngn3 low EP")):
            for batch in np.array_split(rng.permutation(rows), len(rows) // 50):
                batches.append((pancreas.obsm["X_umap"][batch], pancreas.obsm["velocity_umap"][batch]))
                ductal.append(cluster == "Ductal")
    report("Pancreas in batches", **{name: np.mean(cycles(m, batches) == ductal) for name, m in ON_CELLS.items()})
    obs = pancreas.obs
    for basis in ("umap", "umap3d"):
        sctwa.tl.dynamic_regime(pancreas, basis=basis)
        cycling = pancreas.obs["regime"] == "cycle"
        report(
            f"Pancreas without groups, {basis}, share cycling",
            ductal_in_s_or_g2m=cycling[(obs["clusters"] == "Ductal") & (obs["phase"] != "G1")].mean(),
            endocrine=cycling[obs["clusters_coarse"].isin(["Endocrine", "Pre-endocrine"])].mean(),
        )
    for name in ("u2os", "dentate_gyrus"):
        result = sctwa.tl.dynamic_regime(ad.read_h5ad(DATA / f"{name}.h5ad"), copy=True)
        report(f"{name} without groups", share_cycling=np.mean(result.obs["regime"] == "cycle"))
    counts = sctwa.datasets.pancreas(DATA / "pancreas_counts.h5ad")
    sctwa.tl.dynamic_regime(counts, "clusters")
    report("Faint Ductal loop", **counts.uns["regime"]["groups"].loc["Ductal", ["p_cycle", "p_value"]])
    faint = counts[counts.obs["clusters"] == "Ductal"].obsm
    report("Faint Ductal loop, preset", p_cycle=preset_on_cells([(faint["X_umap"], faint["velocity_umap"])]).p_cycle[0])


def nulls():
    adata = ad.read_h5ad(DATA / "scvelo_nulls.h5ad")
    runs = adata.obs.groupby("run", observed=True).indices.values()
    populations = [(adata.obsm["X_umap"][rows], adata.obsm["velocity_umap"][rows]) for rows in runs]
    null = np.array([adata.obs["is_null"].iloc[rows[0]] for rows in runs])
    for name, method in ON_CELLS.items():
        called = method(populations)["regime"].to_numpy()
        counts = pd.Series(called[null]).value_counts().add_prefix("nulls_called_")
        report(f"scVelo's runs, {name}", true_cycle_found=np.mean(called[~null] == "cycle"), **counts)


def unseen():
    regimes, _, *arrays = zip(*unseen_populations(1000, seed=7), strict=True)
    populations, truth = list(zip(*arrays, strict=True)), np.array(regimes)
    for name, method in ON_CELLS.items():
        table = method(populations)
        called, confidence = table["regime"].to_numpy(), table["confidence"].to_numpy()
        gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), (called == truth) - confidence)
        report(
            f"Unseen populations, {name}",
            accuracy=np.mean(called == truth),
            cycles_found=np.mean(called[truth == "cycle"] == "cycle"),
            false_cycles=np.mean(called[truth != "cycle"] == "cycle"),
            calibration_error=np.abs(gaps).sum() / len(truth),
        )


def genes():
    def judged(adata):
        adata.obs["all"] = "all"
        sctwa.tl.dynamic_regime(adata, "all", basis="plane")
        return adata.uns["regime"]["groups"]

    def without_counts(adata):
        adata = adata.copy()
        del adata.layers["unspliced"]
        return adata

    at_rest = [simulated_counts(shape, 100 + seed) for shape in SHAPES for seed in range(50)]
    moving = [simulated_counts("ring", 100 + seed, lag=0.1) for seed in range(20)]
    for name, objects in (("at rest", at_rest), ("cycling", moving)):
        for evidence, own in (("genes alone", map(without_counts, objects)), ("with counts", objects)):
            table = pd.concat(map(judged, own))
            significant = (table[["p_value", "p_value_flow"]] <= 0.05).mean().add_suffix("_below_0.05")
            shares = table["regime"].value_counts(normalize=True)
            report(f"Co-regulated genes {name}, {evidence}", **significant, **shares)


def invariance():
    rng = np.random.default_rng(7)
    populations, moved = [(x, v) for _, _, x, v in unseen_populations(125, seed=8)], []
    for x, v in populations:
        turn, order = ortho_group.rvs(2, random_state=rng) * 10 ** rng.uniform(-3, 3), rng.permutation(len(x))
        moved.append((x[order] @ turn, v[order] @ turn * 10 ** rng.uniform(-3, 3)))
    fields = np.concatenate([fields_of(name, 1000, 0.1)[0][:60] for name in TABLE_1])
    turned = np.rot90(fields, -1, (1, 2)) @ [[0, 1], [-1, 0]]
    turned[::2] = fields[::2, ::-1] * (1, -1)
    for kind, methods, pair in (("cells", ON_CELLS, (populations, moved)), ("lattices", ON_FIELDS, (fields, turned))):
        changed = {name: np.not_equal(*(m(side)["regime"].to_numpy() for side in pair)) for name, m in methods.items()}
        report(f"Verdicts changed, {kind}", **{name: flags.mean() for name, flags in changed.items()})


def speed():
    fields = fields_of(TABLE_1[0], 1000, 0.1)[0]
    rates = {name: len(fields) / best_time(lambda m=m: m(fields)) for name, m in ON_FIELDS.items()}
    report("Lattice fields per second", **rates, ratio=rates["ours"] / rates["preset"])
    for n_cells in (3000, 30_000, 300_000):
        adata = sctwa.datasets.cycling_progenitors(n_cells)
        peer = best_time(lambda a=adata: compute_velocity_on_grid(a.obsm["X_sim"], a.obsm["velocity_sim"]))
        for groupby in (None, "cell_type"):
            ours = best_on_new_cells(lambda a, g=groupby: sctwa.tl.dynamic_regime(a, g, device="cpu"), adata)
            report(f"Seconds for {n_cells} cells, groupby={groupby}", ours=ours, scvelo_grid=peer, ratio=peer / ours)


def training():
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder) / "short.safetensors"
        options = {"preset": "fields", "rounds": 2, "examples": 3000, "device": "cpu"}
        seconds = best_time(lambda: sctwa.train.fit(weights, **options), repeats=1)
        tests = (fields_of(name, 1000, 0.1) for name in TABLE_1)
        accuracy = np.mean([ours_on_fields(fields, weights=weights)["regime"] == labels for fields, labels in tests])
    preset = trained_preset()[1]
    report("Short training", table_1_mean=accuracy, seconds=seconds, preset_seconds=preset, ratio=preset / seconds)


if __name__ == "__main__":
    scv.settings.verbosity = 0
    run_parts(lattices, repressilator, subcritical, real_cells, nulls, unseen, genes, invariance, speed, training)
