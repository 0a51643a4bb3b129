"""The whole analysis, from a cloud of cells to findings and a label for each cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from sctwa._core.cloud import Cloud, canonical_sample, nearest, split_by, squared_lengths
from sctwa._core.latest import Latest
from sctwa._regime.classifier import Classifier
from sctwa._regime.findings import Finding, locate, stability, weigh_genes
from sctwa._regime.frame import fit_frame
from sctwa._regime.genes import GeneReader
from sctwa._regime.labels import CYCLE, FEWEST_CELLS
from sctwa._regime.regions import Region, find_regions
from sctwa._regime.verdict import judge
from sctwa._regime.view import MOST_CELLS

MOST_SCANNED = 6400
PIXELS = 256
BLOCK = 100_000  # cells whose coordinates are copied at once


def _nearest_scanned(scanned: Cloud, positions: np.ndarray) -> np.ndarray:
    """In the plane, cells that share a fine pixel share one search."""
    if scanned.dimensions > 2 or len(positions) < PIXELS**2:
        return nearest(scanned.positions, positions)
    origin, matrix = fit_frame(scanned.positions, scanned.velocities)
    column, row = np.rint((matrix.T @ positions.T - (origin @ matrix - 1)[:, None]) * (PIXELS / 2))
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < PIXELS)
    pixel = np.where(inside, row * PIXELS + column, 0).astype(int)
    occupied = np.flatnonzero(np.bincount(pixel))
    centres = (np.column_stack(np.divmod(occupied, PIXELS)[::-1]) * 2 / PIXELS - 1) @ np.linalg.inv(matrix) + origin
    by_pixel = np.zeros(PIXELS**2, int)
    by_pixel[occupied] = nearest(scanned.positions, centres)
    found = by_pixel[pixel]
    found[~inside] = nearest(scanned.positions, positions[~inside])
    return found


@dataclass(frozen=True)
class Analysis:
    """Per cell: the index of its finding, its probability of cycling, and its phase if it cycles."""

    findings: list[Finding]
    group: np.ndarray
    p_cycle: np.ndarray
    phase: np.ndarray

    @property
    def regimes(self) -> np.ndarray:
        """Of each cell."""
        return np.array([finding.regime for finding in self.findings])[self.group]


class _Scan(NamedTuple):
    sample: np.ndarray
    regions: list[Region]  # of the sample
    probabilities: np.ndarray
    like: np.ndarray  # for each cell, the place in the sample of the nearest


_SCAN: Latest[_Scan | None] = Latest()


@dataclass(frozen=True)
class Analyst:
    cloud: Cloud
    classifier: Classifier
    genes: GeneReader | None
    seed: int | None  # None for verdicts and loops alone, without their stability or the places of sinks

    def _sample(self, cells: np.ndarray, most: int) -> np.ndarray:
        """A zero arrow says nothing of the flow, so its cell is labelled but not consulted."""
        cloud = self.cloud if len(cells) == len(self.cloud) else self.cloud[cells]
        if not (moving := squared_lengths(cloud.velocities) > 0).all():
            cells, cloud = cells[moving], cloud[moving]
        if len(cells) == 0:
            return cells
        sample = canonical_sample(cloud, most)
        # Cells that are all in one place show no flow either.
        return cells[sample if np.ptp(cloud.positions[sample], axis=0).any() else sample[:0]]

    def _support(self, finding: Finding, sample: np.ndarray, surroundings: Cloud | None = None) -> Finding:
        """Add the evidence for the network's verdict on these cells."""
        cloud = self.cloud[sample]
        if finding.reading is not None and self.seed is not None:
            # The same draws for every group, so that no group's result depends on which others there are.
            rng = np.random.default_rng(self.seed)
            finding.stability = stability(self.classifier, cloud, finding.reading, finding.regime, rng)
        if finding.reading is not None and self.genes is not None:
            weigh_genes(finding, cloud, finding.reading.view, self.genes(sample))
        locate(finding, cloud, cloud if surroundings is None else surroundings)
        return finding

    def _phases(self, findings: list[Finding], group: np.ndarray) -> np.ndarray:
        phase = np.full(len(group), np.nan)
        for index, finding in enumerate(findings):
            if finding.loop is not None:
                for cells in np.array_split(np.flatnonzero(group == index), len(group) // BLOCK + 1):
                    phase[cells] = finding.loop.axis.phase(self.cloud.positions.take(cells, axis=0))
        return phase

    def by_group(self, group: np.ndarray, count: int) -> Analysis:
        """Judge each of `count` groups on its own cells."""
        findings = []
        for cells in tqdm(split_by(group, np.arange(len(group)), count), "Judging groups", delay=3, leave=False):
            if len(sample := self._sample(cells, MOST_CELLS)) < FEWEST_CELLS:
                findings.append(Finding())
            else:
                [reading] = judge(self.classifier, [self.cloud[sample]])
                findings.append(self._support(Finding(reading.probabilities, reading), sample))
        p_cycle = np.array([finding.probabilities[CYCLE] for finding in findings])[group]
        return Analysis(findings, group, p_cycle, self._phases(findings, group))

    def _scan(self) -> _Scan | None:
        if len(sample := self._sample(np.arange(len(self.cloud)), MOST_SCANNED)) < FEWEST_CELLS:
            return None
        scanned, like = self.cloud[sample], np.empty(len(self.cloud), np.int16)
        if len(sample) < len(like):
            like[:] = _nearest_scanned(scanned, self.cloud.positions)
        like[sample] = np.arange(len(sample))
        return _Scan(sample, *find_regions(self.classifier, scanned), like)

    def by_region(self) -> Analysis:
        """Find the regions in a sample of the cells. Each other cell takes after the nearest sampled one."""
        if (scan := _SCAN.get((self.classifier.network, self.cloud.fingerprint), self._scan)) is None:
            return self.by_group(np.zeros(len(self.cloud), int), 1)
        scanned, probabilities = self.cloud[scan.sample], scan.probabilities.copy()
        findings, region_of = [], np.empty(len(scanned), int)
        wants_evidence = self.seed is not None or self.genes is not None
        for index, region in enumerate(tqdm(scan.regions, "Weighing regions", delay=3, leave=False)):
            region_of[region.cells] = index
            cells, reading = region.cells[:MOST_CELLS], region.reading
            if wants_evidence and reading is None and len(cells) >= FEWEST_CELLS:
                [reading] = judge(self.classifier, [scanned[cells]], thorough=False)
            findings.append(self._support(Finding(region.probabilities, reading), scan.sample[cells], scanned))
            if findings[-1].regime != region.probabilities.argmax():
                probabilities[region.cells] = findings[-1].probabilities
        group = region_of[scan.like]
        return Analysis(findings, group, probabilities[scan.like, CYCLE], self._phases(findings, group))
