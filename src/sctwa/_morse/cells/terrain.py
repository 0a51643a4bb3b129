"""An island as a box map: the boxes that cells support, and a flow that stays on them.

Speeds say little about where cells go, so the flow is given one speed wherever its direction is known. Beyond the
cells it is pushed back, so it slides along the edge of the data, and stops where it meets the edge head on.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy import ndimage

from sctwa._core.cloud import nearest, unit
from sctwa._core.compiling import in_threads
from sctwa._fit.island import Island
from sctwa._morse.box_maps import hull_images
from sctwa._morse.graph import BoxGraph
from sctwa._morse.grid import Grid

BOXES = {2: 6000, 3: 7000}  # about how many the largest islands get
STRIDE = 6.0  # boxes that one step of the map covers
FRINGE = {2: 6, 3: 4}  # boxes beyond the cells' reach, within which the flow is stopped
SUBSTEPS = 6
MOST_DOUBT = 0.3  # of the stride


@njit(cache=True, nogil=True)
def _paint(
    places: np.ndarray, radii: np.ndarray, grid_low: np.ndarray, step: float, shape: np.ndarray, fringe: int
) -> np.ndarray:
    """For each box, how far its centre is beyond the nearest of these balls, up to one more than `fringe`."""
    beyond, index = np.full(np.prod(shape), fringe + 1.0), np.empty(len(shape), np.int64)
    for i in range(len(places)):
        side = 2 * int(radii[i] / step + fringe + 1.5) + 1
        for k in range(len(shape)):
            index[k] = int((places[i, k] - grid_low[k]) / step) - side // 2
        for row in range(side ** (len(shape) - 1)):
            box, stride, rest, squared = 0, shape[0], row, 0.0
            for k in range(1, len(shape)):
                along = min(max(index[k] + rest % side, 0), shape[k] - 1)
                squared += (along + 0.5 - (places[i, k] - grid_low[k]) / step) ** 2
                box, stride, rest = box + along * stride, stride * shape[k], rest // side
            for along in range(max(index[0], 0), min(index[0] + side, shape[0])):
                distance = np.sqrt(squared + (along + 0.5 - (places[i, 0] - grid_low[0]) / step) ** 2)
                beyond[box + along] = min(beyond[box + along], distance - radii[i] / step)
    return beyond


@njit(cache=True, nogil=True)
def _travel(ends: np.ndarray, fields: np.ndarray, corners: np.ndarray, place_of: np.ndarray, shape: np.ndarray) -> None:
    """Move each fit's ends by a stride: the midpoint rule, in units of boxes, with its field at the boxes' corners."""
    d = len(shape)
    probe, slope, shares = np.empty(d), np.empty(d), np.empty(1 << d)
    for fit, i in np.ndindex(ends.shape[:2]):
        for k in range(d):
            probe[k] = ends[fit, i, k]
        for half in range(2 * SUBSTEPS):
            box, shares[0] = 0, 1.0
            for k in range(d - 1, -1, -1):
                box = box * shape[k] + min(max(int(probe[k]), 0), shape[k] - 1)
            if place_of[box] < 0:
                break
            for k in range(d):
                slope[k], upper = 0.0, probe[k] - int(probe[k])
                for corner in range(1 << k):
                    shares[corner | 1 << k], shares[corner] = shares[corner] * upper, shares[corner] * (1 - upper)
            for corner in range(1 << d):
                point = corners[place_of[box], corner]
                for k in range(d):
                    slope[k] += shares[corner] * fields[fit, point, k]
            for k in range(d):
                probe[k] = ends[fit, i, k] + slope[k] * STRIDE / SUBSTEPS * (1.0 if half & 1 else 0.5)
                ends[fit, i, k] = probe[k] if half & 1 else ends[fit, i, k]


def _supported(island: Island) -> tuple[Grid, np.ndarray]:
    """A grid as fine as the fit warrants and the budget allows, and how far beyond the cells each box is."""
    places, d = island.landmarks.cloud.positions, island.dimensions
    # Balls of the distance to the fifth neighbour cover each place about five times.
    volume = np.sum(island.reach**d) * (np.pi, 4.19)[d - 2] / 3
    step = max(
        (volume / min(BOXES[d], 4 * len(places))) ** (1 / d), np.ptp(places, axis=0).max() / (400, 100)[d - 2], 1e-3
    )
    margin = island.reach.max() + (FRINGE[d] + 4) * step
    low = places.min(axis=0) - margin
    shape = np.ceil((places.max(axis=0) + margin - low) / step).astype(np.int64)
    return Grid.over(low, low + shape * step, shape), _paint(places, 0.6 * island.reach, low, step, shape, FRINGE[d])


@dataclass(frozen=True)
class Terrain:
    """Its `grid` counts in boxes from the corner of `framed`, which is in the island's frame."""

    framed: Grid
    grid: Grid
    boxes: np.ndarray
    place_of: np.ndarray  # for every box of the grid, its place in `boxes`, or −1
    corners: np.ndarray
    points: np.ndarray
    beyond: np.ndarray  # for each box, how many boxes it is past the cells' reach
    fields: np.ndarray  # (fits, points, d)
    headings: np.ndarray  # for each box, the field without the push
    true_headings: np.ndarray  # at its angle in the basis, where a narrow stream's wobbles are not magnified
    doubt: np.ndarray  # the standard error of `headings`
    noise: np.ndarray  # and the scatter of single arrows, both along one axis

    @classmethod
    def of(cls, island: Island) -> "Terrain":
        framed, beyond = _supported(island)
        d, grid = island.dimensions, Grid.over(np.zeros(island.dimensions), framed.shape.astype(float), framed.shape)
        boxes, place_of = np.flatnonzero(beyond <= FRINGE[d]), np.full(grid.count, -1, np.int32)
        place_of[boxes] = np.arange(len(boxes))
        corners = grid.corners(boxes)
        points = corners.states()
        blend = island.at(framed.low + points * framed.step)
        fits = blend.velocities(slice(None))
        error = np.sqrt(np.mean(np.sum((fits[:, 1:] - fits[:, :1]) ** 2, axis=2), axis=1))
        slow = error**2 + (0.25 * blend.mean(island.pace)) ** 2 + 1e-300
        speeds = np.sqrt(np.sum(fits**2, axis=2) + slow[:, None])
        height = ndimage.gaussian_filter(np.maximum(beyond + 0.5, 0).reshape(grid.shape[::-1]).T, 1.0)
        where = (points - 0.5).T
        slopes = np.stack([ndimage.map_coordinates(slope, where, order=1) for slope in np.gradient(height)], axis=1)
        outward = slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 0.2)
        push = (
            np.minimum(0.8 * np.maximum(ndimage.map_coordinates(height, where, order=1) - 0.3, 0), 2.5)[:, None]
            * outward
        )
        fields = np.ascontiguousarray((fits / speeds[..., None] - push[:, None]).swapaxes(0, 1))
        doubt, noise = (
            (spread / speeds[:, 0] / d**0.5)[corners.of_boxes].mean(axis=1)
            for spread in (error, blend.mean(island.noise))
        )
        for corner, column in enumerate(corners.of_boxes.T):  # each point starts just inside a box that has a field
            points[column] = np.rint(points[column]) + 1e-6 * (0.5 - (corner >> np.arange(d) & 1))
        headings, beyond = (fits[:, 0] / speeds[:, :1])[corners.of_boxes].mean(axis=1), np.maximum(beyond[boxes], 0)
        true = unit(headings / np.linalg.norm(island.matrix, axis=0)) * np.linalg.norm(headings, axis=1, keepdims=True)
        return cls(
            framed, grid, boxes, place_of, corners.of_boxes, points, beyond, fields, headings, true, doubt, noise
        )

    @cached_property
    def ends(self) -> np.ndarray:
        """Where each fit takes the `points`."""
        ends = np.tile(self.points, (len(self.fields), 1, 1))
        in_threads(_travel, [ends, self.fields], self.corners, self.place_of, self.grid.shape, grain=2)
        return ends

    def graph(self, fit: int) -> BoxGraph:
        """The images under the fit to all cells are widened by its standard error."""
        margins = STRIDE * (np.minimum(self.doubt, MOST_DOUBT) * self.cored)[:, None] if fit == 0 else None
        return BoxGraph(self.grid, self.boxes, hull_images(self.grid, self.ends[fit], self.corners, margins))

    @cached_property
    def cored(self) -> np.ndarray:
        return self.beyond <= 0.5

    @property
    def length(self) -> int:
        """In boxes."""
        return int(np.ptp(self.grid.indices(self.boxes[self.cored]), axis=0).max())

    def around(self, places: np.ndarray, steps: int, *, diagonals: bool = False) -> np.ndarray:
        """For every box of the grid, whether it is within so many steps of these."""
        d, dense = len(self.grid.shape), np.zeros(self.grid.count, bool)
        dense[self.boxes[places]] = True
        neighbours = ndimage.generate_binary_structure(d, d if diagonals else 1)
        return ndimage.binary_dilation(dense.reshape(self.grid.shape[::-1]), neighbours, steps).ravel()

    def locate(self, states: np.ndarray) -> np.ndarray:
        """The place of the box that holds each state, or −1."""
        boxes = self.grid.locate(states)
        return np.where(boxes >= 0, self.place_of[boxes], -1)

    def nearest(self, states: np.ndarray) -> np.ndarray:
        places = self.locate(states)
        if (outside := places < 0).any():
            places[outside] = nearest(self.grid.centres(self.boxes), states[outside])
        return places

    def states_of(self, places: np.ndarray) -> np.ndarray:
        """From the island's frame."""
        return (places - self.framed.low) / self.framed.step
