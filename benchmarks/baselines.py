"""The peers of the regime classifier: the paper's network, critical points, and Lyapunov exponents."""

import json
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import pdist, squareform

import sctwa

CACHE = Path(__file__).parent / ".cache"


def trained_preset():
    """The paper's network at full size, trained once on the CPU, and the seconds that took."""
    weights, record = CACHE / "paper.safetensors", CACHE / "paper.json"
    if not record.exists():
        CACHE.mkdir(exist_ok=True)
        weights.with_suffix(".safetensors.checkpoint").unlink(missing_ok=True)
        start = time.perf_counter()
        sctwa.train.fit(weights, preset="paper", device="cpu")
        record.write_text(json.dumps({"seconds": time.perf_counter() - start}))
    return weights, json.loads(record.read_text())["seconds"]


def preset_on_fields(fields):
    return sctwa.model.classify_fields(fields, weights=trained_preset()[0], device="cpu")


def preset_on_cells(populations):
    """As in the paper: radial basis functions over the cells' bounding box, then the network."""
    fields = []
    for positions, velocities in populations:
        low, size = positions.min(axis=0), np.ptp(positions, axis=0)
        field = RBFInterpolator((positions - low) / size, velocities / size, kernel="linear", smoothing=1e-6)
        fields.append(field(np.stack(np.meshgrid(*[np.linspace(0, 1, 64)] * 2), -1).reshape(-1, 2)).reshape(64, 64, 2))
    return preset_on_fields(np.array(fields))


def critical_points(fields):
    """A cycle if some zero repels: a lattice square that the arrows wind round once, and diverge from."""
    angle = np.arctan2(fields[..., 1], fields[..., 0])
    across, up = (np.rint(np.diff(angle, axis=axis) / (2 * np.pi)) for axis in (2, 1))
    winding = np.diff(across, axis=1) - np.diff(up, axis=2)
    du, dv = np.diff(fields[..., 0], axis=2), np.diff(fields[..., 1], axis=1)
    divergence = du[:, 1:] + du[:, :-1] + dv[:, :, 1:] + dv[:, :, :-1]
    return np.where(((winding > 0) & (divergence > 0)).any(axis=(1, 2)), "cycle", "point")


def lyapunov_exponents(fields, steps=1000, step=0.1, horizon=20):
    """Rosenstein's estimate of the largest exponent, from one orbit through each interpolated field."""
    n, side = len(fields), fields.shape[1]
    state, orbit = np.random.default_rng(0).uniform(0.25, 0.75, (n, 2)) * (side - 1), []
    # Each field is slowed to a common median speed, which the explicit steps can follow.
    fields = fields / np.median(np.linalg.norm(fields, axis=-1), axis=(1, 2))[:, None, None, None] * side / 4

    def velocity(state):
        where = [np.arange(n), state[:, 1], state[:, 0]]
        return np.column_stack([map_coordinates(fields[..., k], where, order=1, mode="nearest") for k in (0, 1)])

    for _ in range(steps):
        state = np.clip(state + step * velocity(state + step / 2 * velocity(state)), 0, side - 1)
        orbit.append(state)
    exponents, times = [], np.arange(steps // 2 - horizon)
    for path in np.stack(orbit[::2], axis=1):
        distance = squareform(pdist(path))
        apart = np.where(np.abs(times[:, None] - times) > horizon, distance[: len(times), : len(times)], np.inf)
        partner = apart.argmin(axis=1)
        growth = [np.log(distance[times + k, partner + k] + 1e-12).mean() for k in range(horizon)]
        exponents.append(np.polyfit(2 * step * np.arange(horizon), growth, 1)[0])
    return np.array(exponents)


def lyapunov_classifier(fields, labels):
    """As in the paper, the threshold is the best one on these fields."""
    exponents = lyapunov_exponents(fields)
    threshold = max(exponents, key=lambda t: np.mean((exponents > t) == (labels == "cycle")))
    return lambda fields: np.where(lyapunov_exponents(fields) > threshold, "cycle", "point")
