"""Eqs. 5 to 9 of the DDGA paper, transcribed directly: Kronecker solves, and every Gaussian on the whole grid."""

import numpy as np
from scipy.linalg import null_space


def ddga_density(states, velocities, jacobians, step, diffusion, plane, x, y, part=slice(None)):
    """From states `step` apart in time round the cycle. Only the Gaussians in `part` are summed."""
    speeds, d = np.linalg.norm(velocities, axis=1), states.shape[1]
    kept, q = np.exp(-(speeds**2) * step / diffusion), 1 / speeds
    for k in [*range(len(q) - 1, -1, -1)] * 3:
        q[k] = kept[k] * q[(k + 1) % len(q)] + (1 - kept[k]) / speeds[k]
    weights = q * speeds / np.sum(q * speeds)
    points, density, identity = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1), 0, np.eye(d - 1)
    for k in range(len(states))[part]:
        tangent = velocities[k] / speeds[k]
        normals = null_space(tangent[None])
        across = normals.T @ jacobians[k] @ normals
        operator = np.kron(across, identity) + np.kron(identity, across)
        variances, axes = np.linalg.eigh(
            np.linalg.solve(operator, -2 * diffusion * identity.ravel()).reshape(d - 1, -1)
        )
        covariance = normals @ axes * np.abs(variances) @ axes.T @ normals.T + diffusion * np.outer(tangent, tangent)
        covariance, offsets = plane.T @ covariance @ plane, points - states[k] @ plane
        squared = np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=-1)
        density += weights[k] * np.exp(-squared / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))
    return density


def even_orbit(system, start, period, count=1000):
    """The first four arguments of `ddga_density`."""
    states = system.dynamics().flow(np.asarray(start), np.arange(count) * period / count, 1e-9)
    return states, system(states), system.jacobian(states), period / count
