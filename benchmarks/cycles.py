"""The cell cycle's phase, stages and period, and comparisons of conditions. Seeds from 1,000 up were not tuned on."""

import anndata as ad
import numpy as np
import pandas as pd
from cycling_counts import RESTS, Genes, experiment
from measuring import DATA, best_time, report, run_parts

import sctwa

RUNS = 100


def read(name):
    return ad.read_h5ad(DATA / f"{name}.h5ad")


def median_error(phases, truth):
    """In degrees, after the best rotation. A cell without a phase is wrong by half a turn."""
    turns = np.linspace(0, 2 * np.pi, 360)[:, None]
    errors = np.abs(np.angle(np.exp(1j * (np.asarray(phases) - np.asarray(truth) - turns))))
    return np.degrees(np.median(np.nan_to_num(errors, nan=np.pi), axis=1).min())


def with_cycle(adata, **options):
    sctwa.tl.cycle_phase(adata, **options)
    return adata.obs


def in_samples(adata, seed, each=4):
    """Random samples, half of which are called treated."""
    samples = np.random.default_rng(seed).integers(2 * each, size=adata.n_obs)
    adata.obs["sample"], adata.obs["condition"] = samples, np.where(samples < each, "control", "treated")
    return adata


def thinned(adata, seed, chosen, kept):
    """Of the `chosen` cells in treated samples, only this share is `kept`."""
    lost = (in_samples(adata, seed).obs["condition"] == "treated") & chosen
    return adata[~lost | (np.random.default_rng(seed + 1).random(adata.n_obs) < kept)].copy()


def thinned_pancreas(adata, seed):
    return thinned(adata, seed, adata.obs["phase"] != "G1", 0.3)


def enriched_rpe1(adata, seed):
    """From 39% to 71% in G1."""
    return thinned(adata, seed, adata.obs["true_phase"].rank(pct=True) > 0.39, (0.39 / 0.61) / (0.71 / 0.29))


def compared(adata):
    return sctwa.tl.compare_conditions(adata, "condition", sample_key="sample").set_index("measure")


def real_cells():
    obs = with_cycle(read("mesc_buettner"))
    report("mESC", right=np.mean(obs["stage"].astype(str) == obs["cycle_stage"].astype(str)))
    seconds = best_time(lambda ipsc=read("ipsc_fucci_hsiao"): with_cycle(ipsc), 3)  # noqa: B008
    for name in ("ipsc_fucci_hsiao", "rpe1_fucci"):
        obs = with_cycle(read(name))
        report(name, error=median_error(obs["cycle_phase"], obs["true_phase"]), g0=np.mean(obs["cycle_stage"] == "G0"))
    report("iPSC", seconds=seconds)
    for name, column in (("kidney_rest", "sample"), ("pancreas_counts", "clusters_coarse"), ("myoblast_hsmm", "hours")):
        obs = with_cycle(read(name))
        shares = (obs["cycle_stage"] == "G0").groupby(obs[column], observed=True).mean()
        report(f"{name}, share in G0", **{str(label): share for label, share in shares.items()})


def periods():
    families = {
        "30% at rest": lambda seed, period: Genes(seed, rest=RESTS[seed % 4]).sample(1500, period),
        "developing tissue": lambda seed, period: sctwa.datasets.developing_tissue(period=period, rng=seed),
    }
    for name, make in families.items():
        rows = []
        for seed, period in enumerate(np.random.default_rng(0).uniform(12, 40, RUNS), 1000):
            adata, row = make(seed, period), []
            for half_life in (2, "half_life"):
                obs, found = with_cycle(adata, half_life=half_life), adata.uns["cycle"]
                row += [abs(found["period"] / period - 1), found["period_low"] <= period <= found["period_high"]]
            both = obs.dropna(subset=["true_phase", "cycle_phase"])
            right = np.mean(obs["true_phase"].isna() == (obs["cycle_stage"] == "G0"))
            rows.append([*row, median_error(both["cycle_phase"], both["true_phase"]) if len(both) else 180, right])
        errors, covered = np.median(np.nan_to_num(rows, nan=1), axis=0), np.sum(rows, axis=0)
        report(f"{name}, median half-life", error=errors[0], covered=covered[1], phase=errors[4], g0_right=errors[5])
        report(f"{name}, each half-life", error=errors[2], covered=covered[3])


def power():
    for name, effect in {"halved": {"fraction": 0.5}, "slower": {"slowing": 4 / 3}, "no effect": {}}.items():
        tables = [compared(experiment(seed, rest=RESTS[seed % 4], **effect)) for seed in range(1000, 1000 + RUNS)]
        found = pd.concat([table["p_value"] < 0.05 for table in tables], axis=1).eq(True)
        fraction, speed = found.loc["cycling_fraction"], found.loc["speed"]
        truth = 1 / effect.get("slowing", 1)
        covered = sum(table.at["speed", "low"] <= truth <= table.at["speed", "high"] for table in tables)
        alone = {"only_fraction": np.sum(fraction & ~speed), "only_speed": np.sum(speed & ~fraction)}
        report(f"{name}, of {RUNS}", **found.sum(axis=1), **alone, speed_covered=covered)


def random_halves():
    for name in ("pancreas", "pancreas_counts"):
        adata = read(name)
        found = pd.concat([compared(in_samples(adata, seed))["p_value"] < 0.05 for seed in range(RUNS)], axis=1)
        report(f"{name}, false of {RUNS}", **found.eq(True).sum(axis=1))
    adata, false = read("pancreas"), np.zeros(2)
    for seed in range(1000, 1000 + RUNS):
        sctwa.tl.ddga_landscape(in_samples(adata, seed), groupby="condition")
        table = adata.uns["landscape"]["groups"]
        false += [np.ptp(table[name]) > 2 * np.hypot(*table[f"{name}_error"]) for name in ("diffusion", "period")]
    report(f"Landscapes of halves, false of {RUNS}", diffusion=false[0], period=false[1])


def treatments():
    for name in ("pancreas", "pancreas_counts"):
        p_values = []
        for seed in range(1000, 1020):
            adata = thinned_pancreas(read(name), seed)
            sctwa.tl.bifurcation_boundary(adata, "condition", groupby="sample")
            by_boundary = adata.uns["bifurcation"]["comparisons"]["p_value"].item()
            p_values.append([compared(adata).at["cycling_fraction", "p_value"], by_boundary])
        counts = np.sum(np.array(p_values) <= 0.01, axis=0)
        report(f"Thinned {name}, p ≤ 0.01 of 20", compare=counts[0], boundary=counts[1], median=np.median(p_values))
    rows = pd.DataFrame(
        [compared(enriched_rpe1(read("rpe1_fucci"), seed)).loc["pile_up"] for seed in range(1000, 1020)]
    )
    report("Enriched RPE1, of 20", in_g1=np.sum(rows["stage"] == "G1"), significant=np.sum(rows["p_value"] < 0.05))


def tissue_doses(seed, middle, end):
    """Half of the cells cycle untreated. That falls by a Hill curve, and no cell cycles beyond the `end`."""
    genes, parts = Genes(seed, rest=RESTS[seed % 3]), {}
    for k, dose in enumerate(np.repeat([0, 1, 2, 4, 8, 16, 32], 2)):
        felt = dose * genes.rng.lognormal(0, 0.15)
        share = 0.5 * genes.rng.lognormal(0, 0.08) * (1 / (1 + (felt / middle) ** 2) if middle else felt < end)
        parts[f"s{k}"] = genes.sample(250, cycling=share, batch=0.2)
        parts[f"s{k}"].obs["dose"] = dose
    adata = ad.concat(parts, label="sample", index_unique="-")
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample")
    return adata.uns["bifurcation"]


def doses():
    truths, covered = np.exp(np.random.default_rng(0).uniform(np.log(2), np.log(12), RUNS // 2)), np.zeros(2)
    for seed, truth in enumerate(truths, 2000):
        tables = tissue_doses(seed, truth, None)["half_maximal"], tissue_doses(seed, None, truth)["transitions"]
        covered += [len(one) == 1 and one["low"][0] <= truth <= one["high"][0] for one in tables]
    report(f"Of {len(truths)} dose series of tissue, covered", half_maximal=covered[0], end=covered[1])


if __name__ == "__main__":
    run_parts(real_cells, periods, power, random_halves, treatments, doses)
