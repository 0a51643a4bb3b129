"""The frequency and the criticality of a Hopf point."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eig

from sctwa._diagram.family import Family

# For differences of the Jacobian, in lengths of a step. The scale of the equations is not known, so several are tried.
NUDGES = 10.0 ** -np.arange(1.5, 5.1, 0.5)
CRITICALITIES = ("supercritical", "subcritical", "degenerate")


class Hopf(NamedTuple):
    frequency: float
    mode: np.ndarray  # the eigenvector
    lyapunov: float  # the first coefficient, for an eigenvector of unit length in the user's units
    criticality: str


def hopf_at(family: Family, point: np.ndarray) -> Hopf:
    """The coefficient is that of Kuznetsov's projection formula, with its forms from differences of the Jacobian."""
    d = family.d
    jacobian = family.linearised(point)[1][:, :d]
    values, left, right = eig(jacobian, left=True)
    damping = np.where(values.imag > 0, np.abs(values.real) / np.abs(values), np.inf)
    k, scales = damping.argmin(), family.scales(point[:d])
    frequency, mode = values[k].imag, right[:, k] / np.linalg.norm(right[:, k] / scales)
    adjoint = left[:, k].conj() / (left[:, k].conj() @ mode)

    ways = np.zeros((4, len(point)))
    ways[:, :d] = mode.real, mode.imag, mode.real + mode.imag, mode.real - mode.imag
    nudges = NUDGES[:, None, None]
    ahead, behind = (family.linearised(point + side * nudges * ways)[1][..., :d] for side in (1, -1))
    first = (ahead - behind) / (2 * nudges[..., None])
    second = (ahead + behind - 2 * jacobian) / nudges[..., None] ** 2
    quadratic = first[:, 0] + 1j * first[:, 1]  # B(q, ·)
    cubic = second[:, 0] - second[:, 1] + 0.5j * (second[:, 2] - second[:, 3])  # C(q, q, ·)
    try:
        shift = np.linalg.solve(jacobian, (quadratic @ mode.conj()).T).T
        overtone = np.linalg.solve(2j * frequency * np.eye(d) - jacobian, (quadratic @ mode).T).T
    except np.linalg.LinAlgError:
        return Hopf(frequency, mode, np.nan, "degenerate")
    terms = [
        cubic @ mode.conj(),
        -2 * np.einsum("hij,hj->hi", quadratic, shift),
        np.einsum("hij,hj->hi", quadratic.conj(), overtone),
    ]
    parts = np.array(terms) @ adjoint / (2 * frequency)
    estimates = parts.real.sum(axis=0)
    errors = np.nan_to_num(np.abs(np.diff(estimates)), nan=np.inf)
    best = errors.argmin()
    estimate = estimates[best + 1]
    # The formula is for one pair of eigenvalues, and symmetry can bring two at once.
    alone = np.count_nonzero(damping < 1e-6) <= 1
    if not (alone and abs(estimate) > 5 * errors[best] + 1e-6 * np.abs(parts[:, best]).sum() + 1e-9):
        return Hopf(frequency, mode, 0.0 if alone else np.nan, "degenerate")
    lyapunov = estimate / np.linalg.norm(mode * family.widths) ** 2
    return Hopf(frequency, mode, float(lyapunov), "supercritical" if estimate < 0 else "subcritical")
