"""The verdict on a population, in whichever plane shows its flow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sctwa._core.cloud import Cloud
from sctwa._regime.classifier import Classifier, Reading
from sctwa._regime.closure import closes
from sctwa._regime.labels import CYCLE, FEWEST_CELLS, TRANSIENT, UNDETERMINED
from sctwa._regime.planes import candidate_planes
from sctwa._regime.view import MOST_CELLS, make_view


def _as_transient(probabilities: np.ndarray) -> np.ndarray:
    moved = probabilities.copy()
    moved[..., TRANSIENT] += moved[..., CYCLE]
    moved[..., CYCLE] = 0
    return moved


def _best_plane(cloud: Cloud, readings: list[Reading]) -> Reading:
    """A plane that shows a loop, else the principal plane, else any that shows a flow."""
    if cloud.dimensions == 2:
        return readings[0]
    looping = [reading.at(cloud.positions)[:, CYCLE] for reading in readings]
    for k in np.argsort([-r.probabilities[CYCLE] - p.mean() for r, p in zip(readings, looping, strict=True)]):
        reading = readings[k]
        if reading.regime != CYCLE and np.sum(looping[k] > 0.5) < FEWEST_CELLS:
            continue
        if closes(cloud, reading.view, looping[k]):
            return reading
        readings[k] = replace(
            reading, probabilities=_as_transient(reading.probabilities), regime_map=_as_transient(reading.regime_map)
        )
    if readings[0].regime != UNDETERMINED:
        return readings[0]
    return min(readings, key=lambda reading: reading.probabilities[UNDETERMINED])


def judge(classifier: Classifier, clouds: Sequence[Cloud], *, thorough: bool = True) -> list[Reading]:
    """Judge each cloud on its own. Each has `FEWEST_CELLS` or more, and leading cells that are a fair sample."""
    clouds = [cloud[:MOST_CELLS] for cloud in clouds]
    views = []
    for cloud in clouds:
        planes, searched = candidate_planes(cloud.positions, cloud.velocities)
        views.append([make_view(cloud.positions, cloud.velocities, plane, searched) for plane in planes])
    readings = iter(classifier.read([view for several in views for view in several], thorough=thorough))
    return [_best_plane(cloud, [next(readings) for _ in several]) for cloud, several in zip(clouds, views, strict=True)]
