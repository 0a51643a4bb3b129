"""Where a converging flow ends."""

import numpy as np
from scipy.spatial.distance import cdist

from sctwa._core.cloud import Cloud, unit
from sctwa._regime.raster import clip_arrows
from sctwa._regime.view import View

REACH = 0.3  # of the neighbourhood of a sink, in half-widths of the view


def locate_sink(cloud: Cloud, view: View) -> np.ndarray:
    """The zero of a local linear fit, about the cell that most nearby arrows point to."""
    cloud = cloud[:1000]
    places, arrows = view.locate(cloud.positions), clip_arrows(cloud.velocities @ view.matrix)
    distance, directions = cdist(places[:200], places), unit(arrows)
    nearness = np.exp(-0.5 * (distance / REACH) ** 2)
    inward = (places[:200] @ directions.T - np.sum(places * directions, axis=1)) / (distance + 0.02)
    best = np.argmax(np.sum(nearness * inward, axis=1))
    weights = np.sqrt(nearness[best])[:, None]
    design = weights * np.column_stack([np.ones(len(cloud)), places - places[best]])
    flow, lift = (np.linalg.lstsq(design, weights * values)[0] for values in (arrows, cloud.positions))
    shift = np.linalg.lstsq(flow[1:].T, -flow[0])[0]
    return lift[0] + (shift if np.hypot(*shift) < REACH else np.zeros(2)) @ lift[1:]
