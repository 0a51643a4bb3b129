"""A verdict on a set of cells, and the tests that it has stood."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from sctwa._cells.refits import KEPT, REFITS
from sctwa._core.cloud import FEWEST_CELLS, Cloud
from sctwa._fit.genes import GeneReader
from sctwa._fit.route import Route
from sctwa._genes.agreement import FLOW, ROTATION, SIGNIFICANT, agreement
from sctwa._regime.classifier import Classifier
from sctwa._regime.labels import CYCLE, REGIMES, UNDETERMINED
from sctwa._regime.view import GLANCE, View, make_view

NO_EVIDENCE = np.eye(len(REGIMES))[UNDETERMINED]
NOISE = "the arrows have no more structure than smoothed noise"
DOUBT = 0.3  # the probability from which a regime is followed up; under a third, so that it never outweighs a verdict
SURE = 0.95  # the probability that counts as certain, as in a test at the usual level
CLEAR, ROTATION_ODDS = 0.01, 2  # a p-value, and what it does to the odds of a cycle: genes turn on an open arc too


@dataclass(frozen=True)
class Finding:
    """By default, what is said of too few cells to judge. Its view and its geometry are in the basis."""

    probabilities: np.ndarray = field(default_factory=NO_EVIDENCE.copy)
    reason: str = f"fewer than {FEWEST_CELLS} cells have a place and an arrow here"
    view: View | None = None
    stability: float = np.nan
    p_value: float = np.nan
    p_value_flow: float = np.nan
    centre: np.ndarray | None = None
    route: Route | None = None
    leak: float = np.nan

    @property
    def regime(self) -> int:
        return int(self.probabilities.argmax())


@dataclass(frozen=True)
class Judges:
    classifier: Classifier
    genes: GeneReader | None
    seed: int

    @property
    def rng(self) -> Generator:
        """The same draws for every set, so that no result depends on which other sets there are."""
        return np.random.default_rng(self.seed)

    def weigh(self, probabilities: np.ndarray, view: View, cloud: Cloud, rows: np.ndarray) -> Finding:
        """Genes settle a close call for a cycle, and withdraw a verdict that they do not bear out."""
        if self.genes is None:
            return Finding(probabilities, "", view)
        genes, places = self.genes(rows), view.locate(cloud.positions)
        rotation, flow = (agreement(genes, places, forms) for forms in (ROTATION, FLOW))
        odds = probabilities * np.where(np.arange(len(REGIMES)) == CYCLE, ROTATION_ODDS, 1)
        if rotation <= CLEAR and odds[CYCLE] > odds.sum() / 2:
            probabilities = odds / odds.sum()
        finding = Finding(probabilities, "", view, p_value=rotation, p_value_flow=flow)
        claim, p_value = ("rotation", rotation) if finding.regime == CYCLE else ("flow", flow)
        if finding.regime == UNDETERMINED or not p_value > SIGNIFICANT:
            return finding
        return replace(finding, probabilities=NO_EVIDENCE, reason=f"the genes agree on no {claim} (p = {p_value:.2g})")

    def again(self, cloud: Cloud, plane: np.ndarray, searched: int) -> np.ndarray:
        """The network's regime for a random part of these cells, once for each refit."""
        size, rng = int(np.clip(KEPT * len(cloud), FEWEST_CELLS, GLANCE)), self.rng
        parts = (cloud[rng.choice(len(cloud), size, replace=False)] for _ in range(REFITS))
        views = [make_view(part.positions, part.velocities, plane, searched) for part in parts]
        return np.array([reading.regime for reading in self.classifier.read(views, thorough=False)])
