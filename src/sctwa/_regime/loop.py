"""The geometry of a loop: its centre, its route, each cell's phase, and what leaks from it."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import Cloud, squared_lengths
from sctwa._regime.raster import clip_arrows
from sctwa._regime.view import View

TURN = 2 * np.pi
SECTORS = 8
ROUTE_POINTS = 64
ROUTE_PHASES = np.arange(ROUTE_POINTS) * TURN / ROUTE_POINTS
_SEARCH = (np.linspace(-1, 1, 9)[:, None] + 1j * np.linspace(-1, 1, 9)).ravel()


def _complex(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points).view(np.complex128)[:, 0]


def sector_of(phase: np.ndarray, sectors: int = SECTORS) -> np.ndarray:
    return np.floor(phase * (sectors / TURN)).astype(int) % sectors


def out_of_plane(positions: np.ndarray, cells: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Each position's offset from the plane that these cells lie in, and their radius within it."""
    offsets = positions - positions[cells].mean(axis=0)
    flat = offsets @ matrix
    in_plane = flat @ np.linalg.lstsq(flat[cells], offsets[cells])[0]
    return offsets - in_plane, np.sqrt(squared_lengths(in_plane[cells]).mean())


def _turning(z: np.ndarray, directions: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How steadily arrows turn about each centre. Every side counts alike, however few its cells."""
    offsets = z - centres[:, None]
    tangential = (directions * offsets.conj()).imag / (np.abs(offsets) + 1e-9)
    bins = (sector_of(np.angle(offsets)) + SECTORS * np.arange(len(centres))[:, None]).ravel()
    sums, counts = (
        np.bincount(bins, np.broadcast_to(w, offsets.shape).ravel(), SECTORS * len(centres)).reshape(-1, SECTORS)
        for w in (tangential * weights, weights)
    )
    return np.mean(sums / (counts + 0.01 * weights.sum()), axis=1)


@dataclass(frozen=True)
class Axis:
    """Polar coordinates about a loop: `(positions - centre) @ matrix` turns anticlockwise."""

    centre: np.ndarray
    matrix: np.ndarray

    def offsets(self, positions: np.ndarray) -> np.ndarray:
        return _complex((positions - self.centre) @ self.matrix)

    def phase(self, positions: np.ndarray) -> np.ndarray:
        return np.angle(self.offsets(positions)) % TURN

    def turning(self, cloud: Cloud) -> np.ndarray:
        """For each cell, 1 if its arrow points round the loop and -1 if it points against it."""
        return np.sin(np.angle(_complex(cloud.velocities @ self.matrix)) - self.phase(cloud.positions))


def find_axis(cloud: Cloud, view: View, weights: np.ndarray) -> Axis:
    """The point that the weighted cells turn about, by a coarse-to-fine search."""
    cloud, weights = cloud[:400], weights[:400] + 1e-9
    z = _complex(view.locate(cloud.positions))
    directions = np.exp(1j * np.angle(_complex(cloud.velocities @ view.matrix)))
    centre = np.average(z, weights=weights)
    reach = np.average(np.abs(z - centre), weights=weights)
    for shrink in (1, 0.25):
        centres = centre + shrink * reach * _SEARCH
        turning = _turning(z, directions, weights, centres)
        # On a hollow ring many centres do nearly as well, and their mean is steadier than the best.
        strength = np.exp(50 * (np.abs(turning) - np.abs(turning).max()))
        centre, sense = np.average(centres, weights=strength), np.sign(turning @ strength) or 1.0
    mean = np.average(cloud.positions, axis=0, weights=weights)
    root = np.sqrt(weights)[:, None]
    lift = np.linalg.lstsq(root * ((cloud.positions - mean) @ view.matrix), root * (cloud.positions - mean))[0]
    shift = np.array([centre.real, centre.imag]) - view.locate(mean)
    return Axis(mean + shift @ lift, view.matrix * (1, sense))


@dataclass(frozen=True)
class Loop:
    axis: Axis
    route: np.ndarray  # (ROUTE_POINTS, dimensions), in the direction of the flow

    @property
    def direction(self) -> str:
        """As seen in the first two coordinates."""
        z = _complex(self.route[:, :2] - self.axis.centre[:2])
        return "anticlockwise" if np.sum(z.conj() * np.roll(z, -1)).imag > 0 else "clockwise"

    def leak(self, cloud: Cloud) -> float:
        """Of the flux that either leaves the loop or goes round it, the share that leaves."""
        size = np.sqrt(squared_lengths(self.route - self.axis.centre).max())
        distance = np.sqrt(squared_lengths(cloud.positions - self.axis.centre))
        cloud = cloud[distance <= 3 * max(size, np.quantile(distance, 0.05))]
        z, v = self.axis.offsets(cloud.positions), _complex(clip_arrows(cloud.velocities @ self.axis.matrix))
        phase = np.angle(z) % TURN
        scale = np.interp(phase, ROUTE_PHASES, np.abs(self.axis.offsets(self.route)), period=TURN)
        radius, rates = np.abs(z) / scale, v * z.conj() / (np.abs(z) ** 2 + 1e-3 * scale**2)
        inner, outer = 1.5, 2.3
        on_loop, beyond = radius < inner, (radius >= inner) & (radius < outer)
        round_flux = np.bincount(sector_of(phase[on_loop]), rates.imag[on_loop], SECTORS) * SECTORS / TURN
        # Net flux through a shell about the loop: what only swings out and back cancels.
        out_flux = max(0.0, np.sum((rates.real * radius)[beyond]) / (outer - inner))
        return float(out_flux / (out_flux + max(np.median(round_flux), 1e-12)))


def trace_loop(cloud: Cloud, view: View, weights: np.ndarray) -> Loop:
    """The route is the mean of the cells at each phase, weighted by how much each goes round."""
    axis = find_axis(cloud, view, weights)
    z, v = axis.offsets(cloud.positions), _complex(clip_arrows(cloud.velocities @ axis.matrix))
    outward = np.exp(1j * np.angle(z))
    weights = (weights + 1e-9) * (np.maximum((v * outward.conj()).imag, 0) + 0.01)
    sharpness = np.clip(len(cloud) / 10, 6, 14)
    kernel = np.exp(sharpness * (np.exp(-1j * ROUTE_PHASES)[:, None] * outward).real) * weights
    kernel /= kernel.sum(axis=1, keepdims=True)
    # Averaging the radius, not the position, keeps the route from cutting corners.
    in_plane = np.exp(kernel @ np.log(np.abs(z) + 1e-9) + 1j * ROUTE_PHASES)
    correction = (in_plane - kernel @ z).view(np.float64).reshape(-1, 2)
    return Loop(axis, kernel @ cloud.positions + correction @ np.linalg.pinv(axis.matrix))
