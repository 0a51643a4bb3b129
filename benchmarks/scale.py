"""Time and memory as cells grow, the cost of imports, and the race with dynamo."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import DATA, best_on_new_cells, best_time, in_new_process, report, run_parts

import sctwa

TOOLS = {
    "dynamic_regime": "adata",
    "morse_graph": "adata",
    "ddga_landscape": "adata",
    "bifurcation_boundary": "adata, 'time'",
}
SETUP = """
import anndata, matplotlib, sctwa
matplotlib.use('Agg')
adata = anndata.read_h5ad({small!r})
sctwa.tl.{tool}({arguments})
{plot}
adata = anndata.read_h5ad({path!r})
"""
DYNAMO = """
import sys, time, anndata, dynamo
seconds = []
for _ in range(3):
    adata, start = anndata.read_h5ad(sys.argv[1]), time.perf_counter()
    dynamo.vf.VectorField(adata, basis="umap", M=100)
    dynamo.vf.topography(adata, basis="umap")
    seconds.append(time.perf_counter() - start)
print("\\n", min(seconds))
"""


def _saved_cells(folder, n_cells):
    adata = sctwa.datasets.cycling_progenitors(n_cells)
    adata.obsm = {f"{kind}_umap": adata.obsm[f"{kind}_sim"] for kind in ("X", "velocity")}
    adata.obs["time"] = adata.obsm["X_umap"][:, 0]
    adata.write(path := Path(folder) / f"{n_cells}.h5ad")
    return adata, str(path)


def growth():
    with tempfile.TemporaryDirectory() as folder:
        small, *paths = (_saved_cells(folder, n)[1] for n in (3000, 10_000, 100_000, 1_000_000))
        for tool, arguments in TOOLS.items():
            call = f"sctwa.tl.{tool}({arguments})"
            plot = f"sctwa.pl.{tool}(adata).figure.savefig({folder!r} + '/a.png')"
            setups = [SETUP.format(small=small, path=p, tool=tool, arguments=arguments, plot=plot) for p in paths]
            runs = [in_new_process(setup, call) for setup in setups]
            report(
                tool,
                **{f"seconds_1e{k + 4}": run.seconds for k, run in enumerate(runs)},
                peak_mb=runs[-1].peak,
                plot_seconds=in_new_process(setups[-1] + call, plot).seconds,
            )


def dimensions():
    with tempfile.TemporaryDirectory() as folder:
        small, rng = _saved_cells(folder, 3000)[1], np.random.default_rng(0)
        adata, plane = sctwa.datasets.cycling_progenitors(1_000_000), np.linalg.qr(rng.standard_normal((30, 2)))[0].T
        for key, values in adata.obsm.items():
            adata.obsm[key] = np.float32(values @ plane + 0.1 * rng.standard_normal((len(values), 30)))
        adata.write(path := f"{folder}/wide.h5ad")
        for tool in list(TOOLS)[:3]:
            setup = SETUP.format(small=small, path=path, tool=tool, arguments="adata", plot="")
            run = in_new_process(setup, f"sctwa.tl.{tool}(adata)")
            report(f"{tool}, a million cells in 30 dimensions", seconds=run.seconds, peak_mb=run.peak)


def imports():
    def whole(program):
        return best_time(lambda: subprocess.run([sys.executable, "-c", program], check=True), 5)

    report("Importing", sctwa=whole("import sctwa"), anndata=whole("import anndata"))
    ours = whole(f"import anndata, sctwa; sctwa.tl.dynamic_regime(anndata.read_h5ad({str(DATA / 'pancreas.h5ad')!r}))")
    peer = whole("import scanpy, torch")
    report("A whole process", pancreas_regimes=ours, import_scanpy_and_torch=peer, ratio=ours / peer)


def dynamo():
    if "DYNAMO_PYTHON" not in os.environ:
        print("Set DYNAMO_PYTHON to a Python that has dynamo-release, six and statsmodels<0.15.")
        return
    with tempfile.TemporaryDirectory() as folder:
        adata, path = _saved_cells(folder, 30_000)
        peer = float(
            subprocess.check_output(
                [os.environ["DYNAMO_PYTHON"], "-c", DYNAMO, path], stderr=subprocess.DEVNULL
            ).split()[-1]
        )
    ours = best_on_new_cells(lambda cells: (sctwa.tl.morse_graph(cells), sctwa.tl.ddga_landscape(cells)), adata, 4)
    report("30,000 cells", morse_graph_and_landscape=ours, dynamo=peer, ratio=peer / ours)


if __name__ == "__main__":
    run_parts(growth, dimensions, imports, dynamo)
