"""What can be read from a fitted field: its value and error at the cells, divergence, curl, and fixed points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import chi2

from sctwa._core.newton import find_zeros
from sctwa._fit.field import Part
from sctwa._fit.island import Island

GUESSES, NEIGHBOURS = 60, 15
LEAST_SUPPORT = 0.5


@dataclass(frozen=True)
class CellReadings:
    """In the units of the basis, and NaN for cells on no island."""

    velocities: np.ndarray
    error: np.ndarray
    divergence: np.ndarray
    curl: np.ndarray


@dataclass(frozen=True)
class FixedPoint:
    place: np.ndarray  # in the island's frame
    jacobian: np.ndarray
    support: float

    @property
    def kind(self) -> str:
        rates = np.linalg.eigvals(self.jacobian)
        if rates.real.min() < 0 < rates.real.max():
            return "saddle"
        # Noise gives any star-shaped node a slight twist.
        spirals = np.any(np.abs(rates.imag) > 0.3 * np.abs(rates.real))
        return f"{'stable' if rates.real.max() < 0 else 'unstable'} {'focus' if spirals else 'node'}"


def read_at_cells(parts: list[Part], positions: np.ndarray) -> CellReadings:
    """Each cell takes the linear field of its landmark."""
    n, width = positions.shape
    velocities, scalars = np.full((n, width), np.nan, np.float32), np.full((3, n), np.nan, np.float32)
    for part in parts:
        island, own = part.island, part.landmarks
        blend = island.at(island.landmarks.cloud.positions)
        fits, jacobians = blend.velocities(slice(None)), blend.jacobians()
        offsets = part.places(positions) - blend.places[own]
        moved = fits[own, 0] + np.einsum("nij,nj->ni", jacobians[own], offsets)
        for axis, column in enumerate(island.inverse.T):
            velocities[part.cells, axis] = moved @ column
        true, stretch = island.unstretched(jacobians), np.linalg.norm(island.matrix, axis=0)
        twist = true - true.swapaxes(1, 2)
        error = np.sqrt(np.mean(np.sum(((fits[:, 1:] - fits[:, :1]) / stretch) ** 2, axis=2), axis=1))
        curl = (
            twist[:, 1, 0] * np.linalg.det(island.axes) if width == 2 else np.linalg.norm(twist, axis=(1, 2)) / 2**0.5
        )
        scalars[:, part.cells] = np.array([error, np.trace(true, axis1=1, axis2=2), curl])[:, own]
    return CellReadings(velocities, *scalars)


def fixed_points(island: Island) -> list[FixedPoint]:
    """The zeros among the cells that most refits have too, close by and of the same stability."""
    anchors, d = island.anchors.data, island.dimensions
    slowness = np.linalg.norm(island.coefficients[:, 0, 0], axis=1) / (island.pace + 1e-300)
    radius = np.median(island.radii) + 1e-9
    zeros = find_zeros(island, anchors[np.argsort(slowness)[:GUESSES]], np.full(d, radius), 0.5)
    distances, closest = island.tree.query(zeros)
    blend = island.at(zeros[distances <= island.reach[closest]])
    found: list[FixedPoint] = []
    slopes, radii = blend.mean(island.coefficients[:, 1:]).transpose(0, 2, 3, 1), blend.mean(island.radii)
    for place, jacobians, values, near in zip(blend.places, slopes, blend.velocities(slice(None)), radii, strict=True):
        shifts = np.linalg.norm(np.linalg.pinv(jacobians) @ values[..., None], axis=(1, 2))
        unstable = (np.linalg.eigvals(jacobians).real > 0).sum(axis=1)
        point = FixedPoint(
            place, jacobians[0], float(np.mean((shifts < 0.5 * near)[1:] & (unstable[1:] == unstable[0])))
        )
        repeated = any(one.kind == point.kind and np.linalg.norm(one.place - place) < 0.5 * near for one in found)
        if point.support >= LEAST_SUPPORT and jacobians[0].any() and not repeated:
            found.append(point)
    return found


def has_faint_linear_flow(island: Island) -> bool:
    """Whether a linear field is beyond doubt, and leaves only noise that neighbours do not share."""
    cloud = island.landmarks.cloud[island.landmarks.moving > 0]
    if len(cloud) < 2 * NEIGHBOURS:
        return False
    design = np.column_stack([np.ones(len(cloud)), cloud.positions])
    fitted = design @ np.linalg.lstsq(design, cloud.velocities, rcond=None)[0]
    misses = cloud.velocities - fitted
    around = KDTree(cloud.positions).query(cloud.positions, NEIGHBOURS + 1)[1][:, 1:]
    shared, variance = np.sum(misses * misses[around].mean(axis=1), axis=1), np.mean(misses**2)
    is_white = shared.mean() < 3.5 * shared.std() / len(cloud) ** 0.5
    return bool(is_white and np.sum(fitted**2) > chi2.isf(1e-6, design.shape[1] * cloud.dimensions) * variance)
