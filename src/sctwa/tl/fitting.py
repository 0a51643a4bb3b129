"""The smooth field of an object's cells, and the loops among them."""

from dataclasses import dataclass

import numpy as np

from sctwa._anndata.cells import Cells
from sctwa._fields.cloud import Cloud
from sctwa._fields.compiling import one_blas_thread
from sctwa._fields.fitted.features import has_faint_linear_flow
from sctwa._fields.fitted.field import Part, fit_field
from sctwa._regime.classifier import Classifier
from sctwa._regime.labels import FEWEST_CELLS, UNDETERMINED
from sctwa.tl.analysing import analyse

MOSTLY = 0.8


@dataclass(frozen=True)
class Fitted:
    """`cloud` holds the object's `rows`. Each of the `loops` says which of those cells are on it."""

    n_obs: int
    rows: np.ndarray
    cloud: Cloud
    parts: list[Part]
    loops: list[np.ndarray]
    regimes: np.ndarray
    angles: np.ndarray  # round the loops

    def flows_on(self, part: Part) -> bool:
        """Whether the island's arrows have more structure than smoothed noise has."""
        return bool(np.mean(self.regimes[part.cells] == UNDETERMINED) < MOSTLY) or has_faint_linear_flow(part.island)

    def loops_on(self, part: Part) -> list[np.ndarray]:
        """The landmarks of the loops that lie mostly on this island."""
        found = (part.landmarks_of(loop) for loop in self.loops if 2 * loop[part.cells].sum() > loop.sum())
        return [landmarks for landmarks in found if len(landmarks)]

    def per_cell(self, values: np.ndarray) -> np.ndarray:
        column = np.full((self.n_obs, *values.shape[1:]), np.nan, values.dtype)
        column[self.rows] = values
        return column


def fit_cells(cells: Cells, device: str, rng: np.random.Generator) -> Fitted:
    """A smooth field shows eddies in smoothed noise too, so loops are left to the network, which has learnt those."""
    kept = cells.chosen & cells.finite
    cloud = cells.cloud if kept.all() else cells.cloud[kept]
    if (moving := np.count_nonzero(cloud.velocities.any(axis=1))) < FEWEST_CELLS or not np.ptp(
        cloud.positions, axis=0
    ).any():
        raise ValueError(
            f"A field needs {FEWEST_CELLS} cells that are apart and have nonzero velocities; {moving} have those. "
            f"Check the coordinates and velocities of basis {cells.basis!r}, and mask_obs."
        )
    analysis = analyse(cells, None, Classifier(None, device), int(rng.integers(2**32))).analysis
    loops = [analysis.group == k for k, finding in enumerate(analysis.findings) if finding.loop is not None]
    regimes = np.array([finding.regime for finding in analysis.findings])[analysis.group]
    with one_blas_thread():
        return Fitted(len(kept), np.flatnonzero(kept), cloud, fit_field(cloud, rng), loops, regimes, analysis.phase)
