"""Landscapes, beside the published DDGA."""

import anndata as ad
import numpy as np
from ddga_baseline import ddga_density, even_orbit
from measuring import DATA, best_time, report, run_parts
from noisy_cells import as_anndata, diffusing_cells

import sctwa
from sctwa import System, systems

REPRESSILATOR, MRNAS = systems.repressilator(10, 0.5, 0.01), ("m_lacI", "m_tetR")
PAPERS = {
    "cubic, first set": (systems.cubic(), None, (0.001, 0.003, 0.01, 0.03, 0.1)),
    "cubic, second set": (systems.cubic(2, -0.5, 1.2), None, (0.001, 0.003, 0.01, 0.03, 0.1)),
    "repressilator": (REPRESSILATOR, MRNAS, (0.001, 0.002, 0.005, 0.01, 0.02)),
}
GIERER = {"x": "0.1 - x + x**2/y", "y": "0.7*(x**2 - y)"}
GENESIO = {"x": "y", "y": "z", "z": "x**2 - x - 1.1*y - 0.75*z"}
UNSEEN = {
    "Gierer–Meinhardt": (System(GIERER, {}, dict.fromkeys("xy", (0.1, 4))), None, (1e-5, 1e-4, 3e-4)),
    "Genesio–Tesi": (System(GENESIO, {}, dict.fromkeys("xyz", (-1, 1))), ("x", "y"), (1e-6, 1e-5, 1e-4)),
}


def landscape(*arguments, **options):
    return sctwa.model.ddga_landscape(*arguments, **options).uns["landscape"]


def divergence(truth, density):
    p, q = truth / truth.sum(), density / density.sum()
    return float(np.sum(p * np.log(p / q)))


def relative_distance(truth, density):
    return float(np.sum((truth - density) ** 2) / np.sum(truth**2))


def _compare(cases):
    ratios = []
    for name, (system, plane, levels) in cases.items():
        for diffusion in levels:
            options = {"system": system, "diffusion": diffusion, "plane": plane}
            ours = landscape(**options, grid=150)
            options["grid"] = ours["x"], ours["y"]
            ddga = landscape(**options, method="ddga")["density"]
            first, second = (landscape(**options, method="langevin", n_steps=1e8, rng=k)["density"] for k in (0, 1))
            planar = len(system.variables) == 2 and name not in UNSEEN  # those may be too thin for a lattice
            truth = landscape(**options, method="fokker_planck")["density"] if planar else (first + second) / 2
            # Between two independent truths, which bounds the error of either.
            own_error = divergence(second, truth) if planar else divergence(first, truth)
            errors = [divergence(truth, density) for density in (ours["density"], ddga)]
            distances = [relative_distance(truth, density) for density in (ours["density"], ddga)]
            ratios.append(errors[0] / errors[1])
            figures = dict(zip(("kl", "kl_ddga", "rd", "rd_ddga"), errors + distances, strict=True))
            report(f"{name}, D = {diffusion:g}, by {ours['method']}", **figures, ratio=ratios[-1], truth=own_error)
    report("Ratios", worst=max(ratios), median=np.median(ratios))


def accuracy():
    _compare(PAPERS)


def unseen():
    _compare(UNSEEN)


def speed():
    cases = [(systems.cubic(), 0.01, None, 1), (REPRESSILATOR, 0.005, MRNAS, 1), (systems.cell_cycle(), 1e-6, None, 25)]
    for system, diffusion, plane, every in cases:
        options = {"system": system, "diffusion": diffusion, "plane": plane, "grid": 300}
        adata = sctwa.model.ddga_landscape(**options)
        result, ours = adata.uns["landscape"], best_time(lambda options=options: landscape(**options))
        orbit = even_orbit(system, adata.X[0], result["period"])
        arguments = (*orbit, diffusion, result["loadings"], result["x"], result["y"], slice(None, None, every))
        direct = every * best_time(lambda arguments=arguments: ddga_density(*arguments), 1)
        report(f"{len(system.variables)} variables, seconds", ours=ours, direct=direct, ratio=direct / ours)


def cells():
    cases = {
        "cubic": (systems.cubic(), 0.01),
        "Hopf": (systems.supercritical_hopf(1), 0.01),
        "van der Pol": (systems.van_der_pol(1), 0.01),
        "repressilator": (REPRESSILATOR, 0.005),
        "Sel'kov": (systems.selkov(0.08, 0.6), 1e-4),
    }
    for name, (system, diffusion) in cases.items():
        rows = []
        for seed in range(100, 110):
            positions, velocities, phases, period = diffusing_cells(system, diffusion, seed)
            adata = as_anndata(positions, velocities)
            sctwa.tl.ddga_landscape(adata)
            found, agreement = adata.uns["landscape"], np.nansum(np.exp(1j * (adata.obs["landscape_phase"] - phases)))
            rows.append(
                [abs(found["period"] / period - 1), found["diffusion"] / diffusion, abs(agreement) / len(phases)]
            )
        (_, least, agreement), (period, most, _) = np.min(rows, axis=0), np.max(rows, axis=0)
        report(f"{name}, worst of 10", period_error=period, least_d=least, most_d=most, phase_agreement=agreement)
    pancreas = ad.read_h5ad(DATA / "pancreas.h5ad")
    ductal = pancreas[pancreas.obs["clusters"] == "Ductal"].copy()
    for name, adata in {"U2OS": ad.read_h5ad(DATA / "u2os.h5ad"), "Ductal": ductal}.items():
        sctwa.tl.ddga_landscape(adata)
        means = np.exp(1j * adata.obs["landscape_phase"]).groupby(adata.obs["phase"], observed=True).mean()
        angles = {stage: np.angle(means[stage] / means["G1"]) % (2 * np.pi) for stage in ("S", "G2M")}
        report(f"{name}, radians after G1", **angles, g1_resultant=abs(means["G1"]))


if __name__ == "__main__":
    run_parts(accuracy, unseen, speed, cells)
