"""Bifurcation boundaries, beside the published strategies and CMGDB."""

import json
from functools import cache

import anndata as ad
import numba
import numpy as np
from cmgdb_peer import cmgdb, leslie_boxes
from measuring import DATA, SHARED, best_time, report, run_parts
from noisy_cells import dose_series

import sctwa
from sctwa import systems
from sctwa.model.labellers import Labeller

LESLIE, MORSE = systems.leslie(), {"label": "morse_graph", "resolution": 512}
ANALYTIC = {
    "Sel'kov": (systems.selkov(), {"a": (0.01, 0.14), "b": (0.1, 1.2)}),
    "BZ": (systems.bz_reaction(), {"a": (3, 19), "b": (2, 6)}),
    "repressilator": (systems.repressilator(), {"alpha": (1, 30), "beta": (0.1, 10)}),
    "budworm": (systems.budworm(), {"r": (0.1, 0.8), "q": (3, 30)}),
}


def centres(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


THETAS = {"theta1": centres(8, 37, 80), "theta2": centres(3, 50, 80)}


def reference_slice():
    return np.array(json.loads((SHARED / "reference/leslie_slice.json").read_text())["labels"])


def error_on(labels, budget, strategy, seed=0):
    """Of a sweep that looks its labels up, and the sweep's own estimate of that."""
    axes = {"i": range(labels.shape[0]), "j": range(labels.shape[1])}
    found = sctwa.model.bifurcation_boundary(
        lambda i, j: labels[i, j], axes, budget=budget, strategy=strategy, rng=seed
    )
    return np.mean(found.obs["label"].to_numpy() != labels.ravel()), found.uns["bifurcation"]["estimated_error"]


def slices():
    tables = {"reference": reference_slice()}
    for p in (0.5, 0.9, 0.55, 0.65, 0.75, 0.85, 0.88):
        label = Labeller.of(LESLIE, "morse_graph", {"resolution": 512}, {}, 0)
        everywhere = sctwa.model.bifurcation_boundary(
            lambda p=p, label=label, **k: f"is {label(p=p, **k)}", THETAS, budget=1, n_jobs=2
        )
        tables[f"p = {p}"] = everywhere.obs["label"].cat.codes.to_numpy().reshape(80, 80)
    for name, labels in tables.items():
        for budget in (0.1, 0.2):
            errors = {
                s: 100 * np.mean([error_on(labels, budget, s, k) for k in range(10)], axis=0)
                for s in ("adaptive", "algorithm_d", "algorithm_n", "uniform")
            }
            ours, estimated = errors["adaptive"]
            report(
                f"{name}, {budget:.0%}, % wrong",
                **{s: e[0] for s, e in errors.items()},
                estimated=estimated,
                ratio=ours / errors["algorithm_d"][0],
            )


def volume():
    axes, label = (
        THETAS | {"p": centres(0.5, 0.9, 40)},
        cache(Labeller.of(LESLIE, "morse_graph", {"resolution": 512}, {}, 0).__call__),
    )
    scored = np.random.default_rng(0).choice(80 * 80 * 40, 2000, replace=False)
    for budget in (0.1, 0.2):
        errors = {}
        for strategy in ("adaptive", "algorithm_n"):
            obs = sctwa.model.bifurcation_boundary(label, axes, budget=budget, strategy=strategy).obs.iloc[scored]
            errors[strategy] = 100 * np.mean(
                obs["label"] != [label(**row) for row in obs[list(axes)].to_dict("records")]
            )
        report(f"80 × 80 × 40, {budget:.0%}, % wrong", **errors, ratio=errors["adaptive"] / errors["algorithm_n"])


def agreement_with_theory(system, ranges, side, **options):
    axes = {name: np.linspace(*ends, side) for name, ends in ranges.items()}
    obs = sctwa.model.bifurcation_boundary(system, axes, **options).obs
    return np.mean(
        obs["label"] == [system.with_params(**row).analytic_regime for row in obs[list(axes)].to_dict("records")]
    )


def analytic():
    for name, (system, ranges) in ANALYTIC.items():
        shares = []
        seconds = best_time(lambda s=system, r=ranges, out=shares: out.append(agreement_with_theory(s, r, 60)), 1)
        report(f"{name}, 60 × 60 at 10%", agreement=shares[0], seconds=seconds)


def speed():
    numba.set_num_threads(1)
    seconds = {
        n: best_time(lambda n=n: sctwa.model.bifurcation_boundary(LESLIE, THETAS, n_jobs=n, **MORSE), 3) for n in (1, 2)
    }
    obs, reference = sctwa.model.bifurcation_boundary(LESLIE, THETAS, **MORSE).obs, reference_slice().ravel()
    names = obs["label"][obs["evaluated"]].groupby(reference[obs["evaluated"]]).first()
    sample = [LESLIE.with_params(**row) for row in obs[list(THETAS)].sample(30, random_state=0).to_dict("records")]
    peer = (
        best_time(lambda: [cmgdb(leslie_boxes(**s.params), s.box, 18, start=12, deepest=28) for s in sample], 1)
        / 30
        * 6400
    )
    agreement = np.mean(obs["label"].to_numpy() == names.reindex(reference).to_numpy())
    report(
        "Leslie slice at 512², seconds",
        ours=seconds[1],
        cmgdb=peer,
        ratio=peer / seconds[1],
        agreement=agreement,
        two_workers=seconds[1] / seconds[2],
    )


def transitions_of(adata, along="dose", groupby="sample"):
    sctwa.tl.bifurcation_boundary(adata, along, groupby=groupby)
    return adata.uns["bifurcation"]["transitions"]


def cells():
    thresholds = np.random.default_rng(0).uniform(1.5, 5.5, 100)
    found = [transitions_of(dose_series(seed, threshold)) for seed, threshold in enumerate(thresholds)]
    covered = sum(
        len(one) == 1 and one["low"][0] <= truth <= one["high"][0] for one, truth in zip(found, thresholds, strict=True)
    )
    # Without a change: all cycling, all at rest, and a third in which each sample is either at random.
    steady = [dose_series(100 + k, (20, -20, 0)[k % 3], wobble=1000 if k % 3 == 2 else 0.3) for k in range(100)]
    false = sum(len(transitions_of(adata)) > 0 for adata in steady)
    report(
        "Of 100 dose series",
        covered=covered,
        mean_width=np.mean([(one["high"] - one["low"]).sum() for one in found]),
        false=false,
    )
    pancreas = ad.read_h5ad(DATA / "pancreas.h5ad")
    [row] = transitions_of(pancreas, "velocity_pseudotime", None).to_dict("records")
    medians = pancreas.obs.groupby("clusters", observed=True)["velocity_pseudotime"].median()
    report(
        "Pancreas",
        **{name: row[name] for name in ("position", "low", "high")},
        ductal=medians["Ductal"],
        ngn3_high=medians["Ngn3 high EP"],
    )


if __name__ == "__main__":
    run_parts(slices, volume, analytic, speed, cells)
