"""Morse graphs, beside CMGDB."""

import tempfile

import numba
import numpy as np
from cmgdb_peer import cmgdb, cmgdb_flow, leslie_boxes
from measuring import best_on_new_cells, best_time, in_new_process, report, run_parts
from noisy_cells import as_anndata, noisy_fan, noisy_ring, noisy_wells

import sctwa

LESLIE = sctwa.systems.leslie()
FLOWS = {
    "van der Pol": (sctwa.systems.van_der_pol(), lambda s: np.array([s[1], 0.5 * s[1] - s[0] - s[0] ** 2 * s[1]])),
    "toggle switch": (sctwa.systems.toggle_switch(), lambda s: 3 / (1 + s[::-1] ** 2) - s),
}


def _race(name, system, side, peer):
    for conley in (False, True):
        seconds = {}
        for threads in (2, 1):
            numba.set_num_threads(threads)
            seconds[threads] = best_time(lambda c=conley: sctwa.model.morse_graph(system, resolution=side, conley=c), 7)
        theirs = best_time(lambda c=conley: peer(c), 2 if side > 512 else 5)
        title = f"{name}, {side}², {'with' if conley else 'without'} the index"
        report(title, cmgdb=theirs, ours=seconds[1], ratio=theirs / seconds[1], second_thread=seconds[1] / seconds[2])


def maps():
    images = leslie_boxes(**LESLIE.params)
    _race("Leslie, uniform", LESLIE, 1024, lambda conley: cmgdb(images, LESLIE.box, 20, conley=conley))
    for side, depth in ((1024, 20), (4096, 24)):
        _race("Leslie, adaptive", LESLIE, side, lambda c, d=depth: cmgdb(images, LESLIE.box, d, start=12, conley=c))


def flows():
    for name, (system, field) in FLOWS.items():
        for side, depth in ((256, 16), (512, 18)):
            _race(name, system, side, lambda c, s=system, f=field, d=depth: cmgdb_flow(f, s.box, d, conley=c))


def first_calls():
    imports = "import sctwa; from sctwa.model import morse_graph; system = sctwa.systems.leslie()"
    peer = f"from cmgdb_peer import *; images = leslie_boxes(19.6, 23.68, 0.7); box = {LESLIE.box.tolist()}"
    ours = in_new_process(imports, "morse_graph(system, resolution=4096, conley=False)").added
    report(
        "Leslie, 4096², MB above import",
        ours=ours,
        cmgdb=in_new_process(peer, "cmgdb(images, box, 24, start=2)").added,
    )
    with tempfile.TemporaryDirectory() as cache:
        for when in ("after installing", "in a later process"):
            seconds = in_new_process(imports, "morse_graph(system, resolution=1024)", NUMBA_CACHE_DIR=cache).seconds
            report(f"First call {when}", seconds=seconds)


def cells():
    rings, wells, accuracy = 0, 0, []
    for seed in range(100, 120):
        ring, well = as_anndata(*noisy_ring(seed)), as_anndata(*noisy_wells(seed))
        shapes = []
        for adata in (ring, well):
            sctwa.tl.morse_graph(adata)
            shapes.append(list(adata.uns["morse_graph"]["nodes"].query("stability == 'attractor'")["shape"]))
        accuracy.append(np.mean(well.obs["morse_basin"].cat.codes == (well.obsm["X_sim"][:, 0] > 0)))
        rings, wells = rings + (shapes[0] == ["cycle"]), wells + (shapes[1] == ["point"] * 2 and accuracy[-1] >= 0.9)
    report("Right of 20", rings=rings, double_wells=wells, worst_share_in_right_basin=min(accuracy))
    for n in (3000, 30_000, 300_000):
        adata = sctwa.datasets.cycling_progenitors(n)
        report(f"{n} cells", seconds=best_on_new_cells(sctwa.tl.morse_graph, adata))


def branches():
    surplus = []
    for seed in range(1000, 1200):
        adata = as_anndata(*noisy_fan(seed, tips := seed % 4 + 1)[:2])
        sctwa.tl.morse_graph(adata)
        surplus.append(np.sum(adata.uns["morse_graph"]["nodes"]["stability"] == "attractor") - tips)
    report("Of 200 fans", right=surplus.count(0), too_few=np.sum(np.less(surplus, 0)))


if __name__ == "__main__":
    run_parts(maps, flows, first_calls, cells, branches)
