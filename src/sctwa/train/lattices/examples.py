"""Training fields: normal forms and random cubics, warped, masked and made noisy."""

import numpy as np
from numpy.random import Generator

from sctwa._regime.lattice.evidence import gather_evidence
from sctwa._regime.lattice.network import FIELD_REGIMES
from sctwa.train.draws import chance, heading, log_uniform, normal, sign, smooth_field, sometimes
from sctwa.train.lattices.polynomials import evaluate, find_zeros, laps, random_cubic
from sctwa.train.warps import pull_back, random_warp, spline_warp

Field = tuple[np.ndarray, str] | None
FIELDS_PER_LATTICE = 25
FIELDS_PER_WARP = 3


def lattice(ny: int, nx: int) -> np.ndarray:
    return (np.linspace(-1, 1, nx) + 1j * np.linspace(-1, 1, ny)[:, None]).ravel()


def _placed(rng: Generator, z: np.ndarray) -> np.ndarray:
    """Coordinates with the origin somewhere in the window, at times on its very edge."""
    offsets = z - z.mean()
    if chance(rng, 0.35):
        return offsets - 0.12 * rng.random() * normal(rng, 1)
    return offsets - rng.choice(offsets) * (1 if chance(rng, 0.65) else 0.5)


def _normal_form(rng: Generator, z: np.ndarray) -> Field:
    """A field that turns about one point, with a radial growth rate that decides its attractors."""
    z = _placed(rng, z) * log_uniform(rng, 0.65, 1.6)
    r = np.abs(z) + 1e-9
    power = 2 if chance(rng, 0.6) else rng.uniform(1, 4)
    spin = max(rng.random(), 0.01) * log_uniform(rng, 0.6, 2.5) * (1 + sometimes(rng, 0.5, -0.7, 1) * r * r)
    if chance(rng, 0.15):
        spin = spin - rng.uniform(0, 1.2) * r * r
    kind, size = rng.choice(6, p=[0.35, 0.31, 0.09, 0.12, 0.115, 0.015]), rng.uniform(0, 1) ** 0.6 * 0.95 + 0.02
    if kind <= 1:
        growth, regime = (1 - 2 * kind) * size**power - r**power, ("cycle", "point")[kind]
    elif kind == 2:
        size = rng.uniform(0.45, 0.9)
        inner = size * rng.uniform(0.3, 0.82)
        growth, regime = -(r * r - inner**2) * (r * r - size**2) * log_uniform(rng, 1.5, 15), "cycle+point"
        spin = 0.3 + np.abs(spin)
    elif kind == 3:
        growth, regime = log_uniform(rng, 0.03, 3) * (1 + sometimes(rng, 0.3, 0, 2) * r * r), "transient"
    elif kind == 4:  # linear, within an unstable cycle, or about to gain a pair of cycles
        hump = (r * r - size**2) ** 2 * log_uniform(rng, 1, 8) + 0.15 * log_uniform(rng, 0.5, 2)
        growth = (-log_uniform(rng, 0.02, 3), r * r - max(size, 0.4) ** 2, -hump)[rng.choice(3, p=[0.7, 0.15, 0.15])]
        regime = "point"
    else:
        growth, regime, spin = 0 * r, "cycle", 1.0
    return z * (growth + 1j * spin), regime


def _hollow(rng: Generator, z: np.ndarray) -> Field:
    """A ring of data with nothing inside it, whole or cut open, and with any kind of flow along it."""
    z = (z - z.mean() - 0.08 * normal(rng, 1)) / (z.std() * rng.uniform(0.6, 1.05))
    r, angle = np.abs(z) + 1e-9, np.angle(z)
    outward, along = sometimes(rng, 0.75, 0, 4) * (1 - r), np.ones(len(z))
    seen, regime, kind = np.abs(r - 1) < rng.uniform(0.12, 0.6), "cycle", rng.choice(4, p=[0.45, 0.3, 0.1, 0.15])
    if kind == 1:
        seen, regime = seen & (np.abs(angle) > np.radians(rng.uniform(20, 90))), "transient"
    elif kind == 2:
        outward, regime = sign(rng) * log_uniform(rng, 0.3, 5) * r, "transient"
    v = z * (outward + 1j * along)
    if kind == 3:
        v, regime = _noise(rng, z)[0], "undetermined"
    return np.where(seen, v, 0), regime


def _noise(rng: Generator, z: np.ndarray) -> tuple[np.ndarray, str]:
    if chance(rng, 0.4):
        return normal(rng, len(z)), "undetermined"
    return smooth_field(rng, z, z.std() * log_uniform(rng, 0.03, 0.25), modes=48), "undetermined"


def _passing(rng: Generator, z: np.ndarray) -> Field:
    """A drift that may bend or fork, a shear, a saddle, or a source."""
    w, kind = _placed(rng, z), rng.integers(5)
    v = (
        w.imag + 1j * sometimes(rng, 0.5, 0, 0.2) * w.real,
        1 + sometimes(rng, 0.7, 0, 0.45) * smooth_field(rng, z, 1.0, modes=8),
        1 + 1j * np.tanh(log_uniform(rng, 1, 6) * w.imag) * (1 + np.tanh(3 * w.real)) * rng.uniform(-1, 1),
        w.real - 1j * w.imag * log_uniform(rng, 0.2, 5),
        w.real + 1j * w.imag * log_uniform(rng, 0.2, 1),
    )[kind]
    return v, "transient"


def _wells(rng: Generator, z: np.ndarray) -> Field:
    w = (z - z.mean() - 0.1 * normal(rng, 1)) / (z.std() * rng.uniform(0.3, 0.85))
    x, y, tilt = w.real, w.imag + sometimes(rng, 0.5, -0.4, 0.4) * (w.real**2 - 0.5), rng.uniform(-0.2, 0.2)
    pull = x - x**3 + tilt
    if chance(rng, 0.25):
        return y + 1j * (pull - log_uniform(rng, 0.2, 2) * y), "point+point"
    return pull + 1j * (y - y**3 if chance(rng, 0.15) else -log_uniform(rng, 0.3, 8) * y), "point+point"


def _polynomial(rng: Generator, z: np.ndarray) -> Field:
    cubic, w = random_cubic(rng), _placed(rng, z) * (half_width := log_uniform(rng, 0.8, 5))
    pixel = 2.5 * half_width / len(z) ** 0.5
    zeros = [
        (p, trace) for p, trace in find_zeros(cubic, np.append(rng.choice(w, 24), 0)) if np.abs(w - p).min() < pixel
    ]
    points, cycle = sum(trace < 0 for _, trace in zeros), False
    for p, trace in zeros:
        passes, reach = laps(cubic, p + (0.1 if trace > 0 else 2.5), p)
        if len(passes) >= 3 and (trace > 0 or abs(passes[-1] / passes[-2] - 1) < 1e-3):
            if reach > 2.2 * half_width or (trace < 0 and reach > half_width):
                return None
            cycle = True
        elif trace > 0 and not points and chance(rng, 0.85):
            return None  # where such a source leads is out of sight, so its label would be a guess
    regime = "+".join(["cycle"] * cycle + ["point"] * min(points, 2 - cycle)) or "transient"
    return evaluate(cubic, w), regime


_KINDS = {_normal_form: 38, _polynomial: 42, _hollow: 7, _passing: 6, _wells: 3, _noise: 5}


def _noisy(rng: Generator, v: np.ndarray, z: np.ndarray) -> np.ndarray:
    seen, kind = v != 0, rng.random()
    if kind < 0.12 and seen.any():
        v = v + log_uniform(rng, 0.01, 0.5) * np.median(np.abs(v[seen])) * normal(rng, len(v))
    elif kind < 0.88:
        turn = (rng.uniform(0, 0.2) if kind < 0.5 else rng.uniform(0.2, 1.15)) * rng.standard_normal(len(v), np.float32)
        v = v * (np.cos(turn) + 1j * np.sin(turn))
    if chance(rng, 0.05):
        seen &= rng.random(len(v)) > rng.uniform(0, 0.5)
    if chance(rng, 0.03):  # a round window
        seen &= np.abs(z) < rng.uniform(1, 1.3)
    return v * seen


def _fields_on(rng: Generator, ny: int, nx: int, count: int) -> tuple[np.ndarray, list[str]]:
    fields: list[np.ndarray] = []
    regimes, points = [], lattice(ny, nx)
    weights = np.array(list(_KINDS.values()))
    while len(fields) < count:
        warp = spline_warp(rng) if chance(rng, 0.25) else random_warp(rng, sometimes(rng, 0.65, 0, 1.2))
        z, carry_back = pull_back(warp, points)
        for _ in range(FIELDS_PER_WARP):
            turn = heading(rng)
            drawn = list(_KINDS)[rng.choice(len(weights), p=weights / weights.sum())](rng, z * turn)
            if drawn is not None:
                fields.append(_noisy(rng, carry_back(drawn[0] / turn), points))
                regimes.append(drawn[1])
    return np.array(fields[:count], np.complex64).view(np.float32).reshape(count, ny, nx, 2), regimes[:count]


def make_examples(seed: tuple[int, ...], count: int) -> tuple[np.ndarray, ...]:
    """Whole pictures, close-ups, features, and one-hot regimes."""
    rng = np.random.default_rng(seed)
    parts = []
    for start in range(0, count, FIELDS_PER_LATTICE):
        ny = 64 if chance(rng, 0.5) else int(log_uniform(rng, 8, 90))
        nx = ny if chance(rng, 0.85) else int(np.clip(ny * log_uniform(rng, 0.5, 2), 8, 90))
        vectors, regimes = _fields_on(rng, ny, nx, min(FIELDS_PER_LATTICE, count - start))
        parts.append((*gather_evidence(vectors), np.array(regimes)[:, None] == np.array(FIELD_REGIMES)))
    return tuple(np.concatenate(column).astype(np.float16) for column in zip(*parts, strict=True))
