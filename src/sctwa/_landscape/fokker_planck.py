"""The stationary Fokker–Planck equation of a planar flow, by differences of order four on a staggered lattice."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sctwa._core.orbits import Dynamics
from sctwa._landscape.sheet import Sheet

VALUE, SLOPE = np.array([-1, 7, 7, -1]) / 12, np.array([1, -15, 15, -1]) / 12  # at the face amid four cells
PLAIN_VALUE, PLAIN_SLOPE = np.array([0, 0.5, 0.5, 0]), np.array([0, -1.0, 1.0, 0])


def _faces(numbers: np.ndarray, axis: int) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
    """Operators from cells to the faces between them along an axis: the value, the slope, and the difference."""
    padded = np.pad(np.moveaxis(numbers, axis, 0), ((1, 1), (0, 0)), constant_values=-1)
    around = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=0).reshape(-1, 4)
    around = around[(around[:, 1:3] >= 0).all(axis=1)]
    whole = (around >= 0).all(axis=1, keepdims=True)

    def operator(inner: np.ndarray, edge: np.ndarray) -> sparse.csr_array:
        parts = np.where(whole, inner, edge).ravel(), np.maximum(around, 0).ravel(), np.arange(len(around) + 1) * 4
        return sparse.csr_array(parts, shape=(len(around), numbers.max() + 1))

    return operator(VALUE, PLAIN_VALUE), operator(SLOPE, PLAIN_SLOPE), operator(PLAIN_SLOPE, PLAIN_SLOPE)


def solve_fokker_planck(
    dynamics: Dynamics, diffusion: np.ndarray, start: Sheet, region: np.ndarray, horizon: float
) -> Sheet:
    """On the cells of a `region`, whose edge no flux crosses. Basins that exchange nothing within the `horizon` keep
    the mass that they have at the `start`.
    """
    x, y = start.x, start.y
    step, numbers = start.step, np.where(region, np.cumsum(region).reshape(region.shape) - 1, -1)
    states = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)[region]
    drifts = dynamics.field(states)
    faces = [_faces(numbers, axis) for axis in (0, 1)]
    # The mean of the slopes at a cell's two faces.
    gradients = [abs(difference).T @ slope / (2 * step[axis]) for axis, (_, slope, difference) in enumerate(faces)]
    generator, fluxes = 0, []
    for axis, (value, slope, difference) in enumerate(faces):
        carried = sparse.diags_array(drifts[:, axis]) - diffusion[axis, 1 - axis] * gradients[1 - axis]
        fluxes.append(value @ carried - diffusion[axis, axis] / step[axis] * slope)
        generator = generator + difference.T @ fluxes[-1] / step[axis]
    shift = sparse.eye_array(len(states)) / horizon  # for implicit steps of that length
    # Where drift outweighs noise the diagonal is small, and pivoting would fill the factors in for hours.
    factors = splu(sparse.csc_array(generator - shift), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
    values = start.density[region]
    for _ in range(2):
        values = factors.solve(values)
        values /= values.sum() * step.prod()
    density, flux = np.zeros(region.shape), np.zeros((*region.shape, 2))
    density[region] = values
    flux[region] = np.transpose([abs(face[2]).T @ (own @ values) / 2 for face, own in zip(faces, fluxes, strict=True)])
    return Sheet(x, y, density, flux)
