"""The test fields of Moriel, Ricci and Nitzan (2024), Tables 1 and 2, with true labels."""

import numpy as np
import torch
from zuko.transforms import MonotonicRQSTransform

from sctwa import systems

RANGES = {
    "simple oscillator": (systems.simple_oscillator, {"a": (-0.5, 0.5), "omega": (-1, 1)}),
    "supercritical Hopf": (systems.supercritical_hopf, {"mu": (-1, 1), "omega": (-1, 1), "b": (-1, 1)}),
    "Liénard polynomial": (systems.lienard_polynomial, {"a": (0, 1), "c": (-1, 1)}),
    "Liénard sigmoid": (systems.lienard_sigmoid, {"a": (1, 2), "b": (-1, 1)}),
    "van der Pol": (systems.van_der_pol, {"mu": (-1, 1)}),
    "BZ reaction": (systems.bz_reaction, {"a": (3, 19), "b": (2, 6)}),
    "Sel'kov": (systems.selkov, {"a": (0.01, 0.11), "b": (0.02, 1.2)}),
}
TABLE_1 = ("warped oscillator", *RANGES)


def _draw(rng, name):
    make, ranges = RANGES[name]
    return make(**{parameter: rng.uniform(*limits) for parameter, limits in ranges.items()})


def _warped_axis(rng):
    """h⁻¹(y) and h′ there, for a five-bin spline on [-4, 4] that keeps the origin in the frame."""
    while True:
        spline = MonotonicRQSTransform(*(torch.tensor(0.5 * rng.standard_normal(k)) for k in (5, 5, 4)), bound=4.0)
        x = spline.inv(torch.linspace(-1, 1, 64, dtype=torch.float64))
        if x[0] < 0 < x[-1]:
            return x.numpy(), spline.call_and_ladj(x)[1].exp().numpy()


def _warped(rng, system):
    (x, slope_x), (y, slope_y) = _warped_axis(rng), _warped_axis(rng)
    return system(np.stack(np.meshgrid(x, y), axis=-1)) * np.stack(np.meshgrid(slope_x, slope_y), axis=-1)


def paper_fields(name, count, noise, seed=0):
    """Fields on a 64 × 64 lattice, their arrows turned by Gaussian noise of `noise` radians, and labels."""
    rng = np.random.default_rng([seed, TABLE_1.index(name)])
    warped = name == "warped oscillator"
    drawn = [_draw(rng, "simple oscillator" if warped else name) for _ in range(count)]
    fields = np.array([_warped(rng, system) if warped else system.lattice() for system in drawn])
    turned = (fields @ [1, 1j]) * np.exp(1j * noise * rng.standard_normal(fields.shape[:-1]))
    labels = np.array([system.analytic_regime for system in drawn])
    return np.stack([turned.real, turned.imag], axis=-1, dtype=np.float32), labels
