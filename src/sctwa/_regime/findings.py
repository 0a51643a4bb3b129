"""A verdict on one set of cells, with the evidence for it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from sctwa._core.cloud import Cloud
from sctwa._regime.classifier import Classifier, Reading
from sctwa._regime.genes import FLOW, ROTATION, SIGNIFICANT, Genes, agreement
from sctwa._regime.labels import CYCLE, FEWEST_CELLS, POINT, REGIMES, UNDETERMINED
from sctwa._regime.loop import Loop, trace_loop
from sctwa._regime.sink import locate_sink
from sctwa._regime.view import View, make_view

RESAMPLES = 20
RESAMPLED_SHARE = 0.8
MOST_RESAMPLED = 600
CLEAR = 0.01
ROTATION_ODDS = 2  # modest, because genes rotate along an open arc too


@dataclass
class Finding:
    """By default, what is said of too few cells to judge."""

    probabilities: np.ndarray = field(default_factory=lambda: np.eye(len(REGIMES))[UNDETERMINED])
    reading: Reading | None = None
    stability: float = np.nan
    p_value: float = np.nan
    p_value_flow: float = np.nan
    centre: np.ndarray | None = None
    loop: Loop | None = None
    leak: float = np.nan

    @property
    def regime(self) -> int:
        return int(self.probabilities.argmax())


def stability(classifier: Classifier, cloud: Cloud, reading: Reading, regime: int, rng: Generator) -> float:
    """The share of random subsets of the cells that are given this regime, in the reading's plane."""
    size = int(np.clip(RESAMPLED_SHARE * len(cloud), FEWEST_CELLS, MOST_RESAMPLED))
    subsets = (cloud[rng.choice(len(cloud), size, replace=False)] for _ in range(RESAMPLES))
    views = [make_view(s.positions, s.velocities, reading.view.matrix, reading.view.searched) for s in subsets]
    return float(np.mean([again.regime == regime for again in classifier.read(views, thorough=False)]))


def weigh_genes(finding: Finding, cloud: Cloud, view: View, genes: Genes) -> None:
    """Settle a close call for a cycle, and withdraw a verdict that the genes do not bear out."""
    places = view.locate(cloud.positions)
    rotation, flow = agreement(genes, places, ROTATION), agreement(genes, places, FLOW)
    finding.p_value, finding.p_value_flow = rotation.p_value(view.searched), flow.p_value(view.searched)
    odds = finding.probabilities * np.where(np.arange(len(REGIMES)) == CYCLE, ROTATION_ODDS, 1)
    if finding.p_value <= CLEAR and odds[CYCLE] > odds.sum() / 2:
        finding.probabilities = odds / odds.sum()
    # The network has already allowed for the search of planes, so a verdict does not pay for it twice.
    if (rotation if finding.regime == CYCLE else flow).p_value() > SIGNIFICANT:
        finding.probabilities = Finding().probabilities


def locate(finding: Finding, cloud: Cloud, surroundings: Cloud) -> None:
    """Add where a loop runs and what it loses to `surroundings`, or where a flow ends."""
    if finding.reading is None:
        return
    view = finding.reading.view
    if finding.regime == CYCLE:
        finding.loop = trace_loop(cloud, view, finding.reading.at(cloud.positions)[:, CYCLE])
        finding.centre, finding.leak = finding.loop.axis.centre, finding.loop.leak(surroundings)
    elif finding.regime == POINT:
        finding.centre = locate_sink(cloud, view)
