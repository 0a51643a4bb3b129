"""Published markers of the human and mouse cell cycle: whether cells express them, and what they say of the phase.

`markers.csv` has the genes of Tirosh et al. (2016), and others that are specific to proliferation from Whitfield et al.
(2002), as Macosko et al. (2015) list them. `peak` follows Whitfield's five groups. Ensembl ids are GENCODE's.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sctwa._fit.harmonics import EVEN, FINEST, STATES, curve

PEAKS = {"G1/S": 100, "S": 170, "G2": 260, "M": 310, "M/G1": 350}  # degrees from division; they only start the fit
G2, M = list(PEAKS).index("G2"), list(PEAKS).index("M")
STAGES = ("G1", "S", "G2M")
FEWEST_MARKERS = 5
RELIABLE, CLEAR = 0.5, 5  # Cronbach's α of the mitotic markers, and the z of their mean correlation; the kidney has 0.1
MUCH = 0.1  # of a cell's counts; only a panel of cycle genes, in cells that express them, gives the mitotic ones more
OUTLYING = 4  # cells, whose activity is not taken for the peak
# The two activities added up. Cell lines stay above it all through G1, and differentiated cells are at about 0.15.
QUIESCENT = 0.45
# Shares of a programme's range. Cells divide when the mitotic RNA is no longer high, enter S when that for
# replication has become high, and leave S when mitosis is so far ahead of replication.
HIGH, AHEAD = 2 / 3, 0.2


def marker_table() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_suffix(".csv"))


def marker_peaks(*names: pd.Index) -> np.ndarray:
    """For each gene, its index in `PEAKS`, or −1. The kind of `names` that matches the most markers is used."""
    table = marker_table()
    table["name"] = (table["gene"] + " " + table["other_names"]).str.split()
    peaks = pd.Index(PEAKS).get_indexer((table := table.explode("name"))["peak"])
    # Without the genome's prefix, as in "GRCh38_CDK1", and without an Ensembl id's version.
    bare = (own.astype(str).str.upper().str.strip().str.replace(r"^.*_|\.\d+$", "", regex=True) for own in names)
    found = [np.append(peaks, -1)[pd.Index(table["name"]).get_indexer(own)] for own in bare]
    return max(found, key=lambda own: np.sum(own >= 0))


def _programmes(peaks: np.ndarray) -> np.ndarray:
    """(genes, 2): whether each is a marker of replication, and of mitosis."""
    return np.column_stack([(peaks >= 0) & (peaks < G2), peaks >= G2])


def _peak_level(activity: np.ndarray) -> float:
    """That of a typical cell in which the programme is on, however few those are."""
    return float(np.median(activity[activity >= np.sort(activity)[-OUTLYING - 1] / 2]))


def activity_weights(values: np.ndarray, depths: np.ndarray, peaks: np.ndarray) -> np.ndarray | None:
    """`values @ weights` is the sum of the two programmes' activities, each 1 where it is on.

    None if the markers do not rise and fall together. Those that other cell types use too correlate less with the
    rest, and count less.
    """
    design, scores = np.vander(depths, 2), np.sqrt(values, dtype=float)
    scores -= design @ np.linalg.lstsq(design, scores, rcond=None)[0]
    scores /= np.linalg.norm(scores, axis=0) + 1e-9
    parts = np.zeros((2, len(peaks)))
    for part, own in zip(parts, _programmes(peaks).T & (values.std(axis=0) > 0), strict=True):
        if (count := own.sum()) < 2:
            return None
        agreement = (scores[:, own].T @ scores[:, own].sum(axis=1) - 1) / (count - 1)
        part[own] = np.maximum(agreement, 0) ** 2 / values[:, own].std(axis=0)
    replication, mitosis = parts @ values.T
    heights = np.array([_peak_level(replication), _peak_level(mitosis)])
    # If no cell happens to be in S, the highest are only noise. But mitotic cells still have about half of that RNA.
    heights[0] = max(heights[0], 2 * (np.median(replication[mitosis >= heights[1]]) - np.median(replication)))
    weights, mean = 1 / (heights + 1e-30) @ parts, agreement.mean()  # of the mitotic markers, the more specific
    is_clear = mean * np.sqrt(len(values) * count * (count - 1) / 2) > CLEAR
    return weights if is_clear and count * mean > RELIABLE * (1 + (count - 1) * mean) else None


def are_abundant(means: np.ndarray, peaks: np.ndarray) -> bool:
    """Whether the typical mitotic marker is above the typical other gene, or they are much of all the RNA."""
    mitotic, others = means[peaks >= G2], np.append(means[(peaks < 0) & (means > 0)], 0)
    return len(mitotic) >= 2 * FEWEST_MARKERS and (
        np.median(mitotic) > np.median(others) or mitotic.sum() > MUCH * means.sum()
    )


def rough_angles(scores: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Of cycling cells, from the standardised expression of markers alone."""
    angles, weights = np.radians(list(PEAKS.values()))[peaks], _programmes(peaks) @ (1 / _programmes(peaks).sum(axis=0))
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    # All markers are low in G1, but also in poor cells, and a panel hides it. So their common level counts half.
    places = scores @ ((circle - np.average(circle, 0, weights) / 2) * weights[:, None])
    variances, axes = np.linalg.eigh(np.cov(places.T))
    return np.angle(places @ (axes / np.sqrt(variances + 1e-9)) @ axes.T @ [1, 1j])


@dataclass(frozen=True)
class Stages:
    division: float  # the phase at which cells divide
    starts: np.ndarray  # of each of the `STAGES`, in radians from division

    @classmethod
    def of(cls, scores: np.ndarray, peaks: np.ndarray, phases: np.ndarray) -> "Stages":
        """From where the markers rise and fall along the phases of cycling cells."""
        late = peaks >= (M if np.sum(peaks >= M) >= FEWEST_MARKERS else G2)
        members = np.column_stack([_programmes(peaks), late])
        curves = curve(phases, scores @ members, range(1, FINEST // 2))
        curves = (curves - curves.min(axis=0)) / (np.ptp(curves, axis=0) + 1e-9)
        top = curves[:, 2].argmax()
        division = top + np.argmax(np.roll(curves[:, 2], -top) < HIGH)
        replication, mitosis, _ = np.roll(curves, -division, axis=0).T
        s_phase = np.flatnonzero(np.append(True, replication[1 : replication.argmax()] < HIGH))[-1] + 1
        g2_phase = replication.argmax() + np.argmax((mitosis - replication)[replication.argmax() :] > AHEAD)
        s_phase = np.clip(s_phase, STATES // 20, STATES * 17 // 20)  # no stage is left without time
        g2_phase = np.clip(g2_phase, s_phase + STATES // 20, STATES * 19 // 20)
        return cls(float(EVEN[division % STATES]), EVEN[[0, s_phase, g2_phase]])
