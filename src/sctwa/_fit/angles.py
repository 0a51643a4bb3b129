"""How far round a loop each cell is, and the plane in which that is best seen."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sctwa._core.cloud import Cloud, lengths, radius_of, squared_lengths
from sctwa._core.neighbours import nearest
from sctwa._fit.axes import BULK
from sctwa._fit.harmonics import EVEN, TURN, slopes_of, waves

FLAT = 0.02  # of a route's greatest variance: a direction with less holds only the error of its fit
SECTORS = 8  # of a loop, among which cells are evened out; the smallest loops still have a few cells in each


def sectors_of(angles: np.ndarray) -> np.ndarray:
    return np.floor(angles * (SECTORS / TURN)).astype(int) % SECTORS


def nearest_angles(marks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The angle of the nearest point of a closed line, whose `marks` are at even angles."""
    closest, ahead = nearest(marks, places), slopes_of(marks)
    ahead /= squared_lengths(ahead)[:, None] + 1e-300
    beyond = np.einsum("ij,ij->i", places - marks.take(closest, axis=0), ahead.take(closest, axis=0))
    return (closest + np.clip(beyond, -0.5, 0.5)) * (TURN / len(marks)) % TURN


def angles_round(corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How far round a polygon each place lies. Its corners are rounded off, or a loop beside a crowd can be lost."""
    closed = np.vstack([corners, corners[:1]])
    along = np.append(0, np.cumsum(lengths(np.diff(closed, axis=0)) + 1e-12))
    marks = np.column_stack([np.interp(EVEN[::4], along * (TURN / along[-1]), column) for column in closed.T])
    return nearest_angles(gaussian_filter1d(marks, 3, axis=0, mode="wrap"), places)


def polar_angles(cloud: Cloud) -> np.ndarray:
    """Of cells in a plane, growing along their flow. A pool draws their mean aside, and a tail their extent."""
    middle = np.quantile(cloud.positions, ((1 - BULK) / 2, (1 + BULK) / 2), axis=0).mean(axis=0)
    offsets = (cloud.positions - (cloud.positions.mean(axis=0) + middle) / 2) @ [1, 1j]
    sense = np.sign(np.sin(np.angle(cloud.velocities @ [1, 1j]) - np.angle(offsets)).sum()) or 1
    return sense * np.angle(offsets) % TURN


def plane_of(cloud: Cloud, angles: np.ndarray) -> np.ndarray:
    """The projection (dimensions, 2) in which cells at these angles best lie on a circle and move round it."""
    circle, sectors = waves(angles, 1)[:, 1:], sectors_of(angles)
    roots = np.bincount(sectors)[sectors, None] ** -0.5  # a sparse leg counts as much as a crowded one
    offsets = cloud.positions - np.average(cloud.positions, axis=0, weights=roots[:, 0] ** 2)
    spread, tangents = radius_of(circle @ np.linalg.lstsq(circle, offsets, rcond=None)[0]), circle @ [[0, 1], [-1, 0]]
    pace = radius_of(tangents @ np.linalg.lstsq(tangents, cloud.velocities, rcond=None)[0])
    design = np.vstack([offsets * roots, cloud.velocities * roots * (spread / (pace + 1e-300))])
    gram = design.T @ design
    ridge = FLAT * spread**2 * np.sum(roots**2) + 1e-300
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), design.T @ np.vstack([circle * roots, tangents * roots]))
