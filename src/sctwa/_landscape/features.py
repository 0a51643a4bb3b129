"""Basins and checkpoints: the dips and rises of the potential along a cycle."""

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from sctwa._core.names import number_names

COLUMNS = ["kind", "attractor", "phase", "x", "y", "potential", "barrier_height"]
LEAST_PROMINENCE, LEAST_SHARE = 0.05, 0.08  # of a checkpoint; the share is of the range along the cycle
# Over the root of the number of cells. Crowding is counted in about five windows, so its log errs by 2.3 in these
# units, and the range of five such errors exceeds 3.9 times that on one even ring in twenty.
SAMPLING = 9.0


def along_cycle(name: str, phases: np.ndarray, places: np.ndarray, potential: np.ndarray, cells: float) -> list[tuple]:
    """Rows in the order of the flow. A basin and the checkpoint after it both carry the height between them.

    `cells` is how many the potential was fitted to, or infinity.
    """
    least = max(LEAST_PROMINENCE, LEAST_SHARE * np.ptp(potential), SAMPLING / cells**0.5)
    deepest = potential.argmin()
    order = np.append(np.roll(np.arange(len(potential)), -deepest), deepest)
    checkpoints = find_peaks(potential[order], prominence=least)[0]
    rows = []
    for start, checkpoint in zip([0, *checkpoints], checkpoints, strict=False):
        basin = start + potential[order[start:checkpoint]].argmin()
        height = potential[order[checkpoint]] - potential[order[basin]]
        for kind, k in (("basin", order[basin]), ("checkpoint", order[checkpoint])):
            rows.append((kind, name, phases[k], *places[k], potential[k], height))
    return rows


def feature_table(rows: list[tuple]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))
    return table.set_axis(pd.Index(number_names(table["kind"]), dtype=object, name="feature"))
