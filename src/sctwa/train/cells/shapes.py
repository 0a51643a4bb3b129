"""Single structures: rings, vortices, sinks, streams, and the look-alikes of each."""

import numpy as np
from numpy.random import Generator

from sctwa._regime.labels import CYCLE, POINT, TRANSIENT
from sctwa.train.cells.scene import Scene, scene
from sctwa.train.draws import (
    TURN,
    chance,
    from_density,
    heading,
    log_uniform,
    normal,
    sign,
    sometimes,
    wave,
)

_ANGLES = np.linspace(0, TURN, 97)
_STEPS = np.linspace(0, 1, 49)


def _bump(angle: np.ndarray, centre: float, width: float, edge: float = 2) -> np.ndarray:
    return np.exp(-(np.abs(((angle - centre + np.pi) % TURN - np.pi) / width) ** edge))


def _across(rng: Generator, n: int) -> np.ndarray:
    return rng.standard_normal(n) if chance(rng, 0.7) else rng.uniform(-1.7, 1.7, n)


def _annulus(rng: Generator, n: int, gap: float = 0, leg_at: float | None = None) -> tuple[np.ndarray, ...]:
    """Angle, radius, angular speed and radial speed of cells on a circular track, cut open by `gap`."""
    density = np.exp(sometimes(rng, 0.7, 0, 0.9) * wave(rng, _ANGLES))
    speed = density ** -rng.choice([0, 1, rng.uniform(-0.3, 1)])
    legs = list(TURN * rng.random(rng.choice(5, p=[0.5, 0.33, 0.09, 0.05, 0.03])))
    for centre in legs if leg_at is None else [leg_at, *legs[1:]]:
        leg = 1 - rng.uniform(0.6, 0.96) * _bump(_ANGLES, centre, rng.uniform(0.25, 0.9), 4)
        density, speed = density * leg, speed / leg ** sometimes(rng, 0.7, 0, 1)
    angle = from_density(rng, _ANGLES, density * (gap <= _ANGLES), n)
    width = log_uniform(rng, 0.025, 0.33) * np.exp(sometimes(rng, 0.6, 0, 0.5) * wave(rng, angle))
    radius = np.exp(np.minimum(width, 0.45) * _across(rng, n))
    pull = log_uniform(rng, 0.1, 8) if chance(rng, 0.7) else 0
    spin = np.interp(angle, _ANGLES, speed / np.median(speed)) * radius ** sometimes(rng, 0.5, -1.2, 0.6)
    return angle, radius, spin, -pull * np.log(radius)


def _polar(angle: np.ndarray, radius: np.ndarray, spin: np.ndarray, outward: np.ndarray) -> list[np.ndarray]:
    direction = np.exp(1j * angle)
    return [radius * direction, (outward + 1j * spin * radius) * direction]


def ring(rng: Generator, n: int) -> Scene:
    angle, radius, spin, outward = _annulus(rng, n)
    outward = outward + sometimes(rng, 0.4, -0.22, 0.12) * spin * radius
    z, v = _polar(angle, radius, spin, outward)
    return scene(z, v, CYCLE)


def blurred_ring(rng: Generator, n: int) -> Scene:
    """A stiff oscillator read at noisy states: arrows pull back hard, and hidden variables add noise."""
    angle = TURN * rng.random(n)
    angle = angle + sometimes(rng, 0.6, 0, 0.3) * wave(rng, angle)
    state = np.exp(1j * angle) * np.exp(-sometimes(rng, 0.4, 0, 1) * rng.random(n) ** 2)
    blur, stiffness = rng.uniform(0.1, 0.54), log_uniform(rng, 0.4, 6)
    error = blur * normal(rng, n)
    hidden = sometimes(rng, 0.7, 0.3, 1.1) * blur * normal(rng, n)
    return scene(state + error, 1j * (state + rng.random() * error) + stiffness * (hidden - error), CYCLE)


def _with_pool(rng: Generator, n: int, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """A track that swells on one side into a slow pool, which may drain outwards or into a sink."""
    side, width = rng.uniform(gap + 0.5, TURN - 0.5), rng.uniform(0.3, 0.9)
    # Mitosis is brief, so cells often reach the pool by a sparse leg.
    leg_at = side - rng.uniform(1, 2.5) if not gap and chance(rng, 0.5) else None
    angle, radius, spin, outward = _annulus(rng, n, gap, leg_at)
    pooled = rng.random(n) < rng.uniform(0.2, 0.65)
    angle = np.where(pooled, np.clip(side + 0.6 * width * rng.standard_normal(n), gap, TURN), angle)
    depth = pooled * rng.uniform(0.6, 2.6) * rng.beta(rng.uniform(1, 2), rng.uniform(1, 2.5), n)
    angle = side + (angle - side) / (1 + rng.uniform(0, 0.4) * depth)
    radius = np.where(pooled, rng.uniform(0.5, 1) + depth, radius)
    slowing = np.exp(-rng.uniform(0, 1.2) * depth)
    # Cells sweep out into the pool on one side and back on the other.
    sweep = -rng.uniform(0, 1.5) * np.tanh((angle - side) / width) * _bump(angle, side, 2 * width)
    outward = np.where(pooled, sometimes(rng, 0.6, 0, 0.7) * depth, outward / 3) + sweep * radius
    z, v = _polar(angle, radius, np.where(pooled, 1, spin), outward)
    if chance(rng, 0.5):
        sink = (1 + depth.max() * rng.uniform(0.6, 1)) * np.exp(1j * (side + 0.3 * rng.standard_normal()))
        blend = np.clip(2.5 * depth / (depth.max() + 1e-9) - 0.8, 0, 1)
        v = v * (1 - blend) + blend * (sink - z) * (1 + 0.7j * rng.standard_normal())
    return z, v * slowing / radius ** rng.random()


def pooled_ring(rng: Generator, n: int) -> Scene:
    z, v = _with_pool(rng, n, 0)
    beyond = np.abs(z) > max(2.8, np.quantile(np.abs(z), 0.8))
    return scene(z, v, np.where(beyond, TRANSIENT, CYCLE))


def _with_stalls(rng: Generator, n: int, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """A track with corners, on parts of which cells all but stop, as reporters show in live imaging.

    The noise of the arrows does not fall with the speed, so in a stall it hides the flow. Where a protein is destroyed
    at a stroke, most cells creep backwards, and the few that jump carry the flux.
    """
    slowness = np.ones(len(_ANGLES))
    for _ in range(rng.integers(1, 5)):
        slowness += log_uniform(rng, 3, 80) * _bump(_ANGLES, TURN * rng.random(), log_uniform(rng, 0.12, 0.9), 3)
    angle = from_density(rng, _ANGLES, slowness ** rng.uniform(0.5, 1) * (gap <= _ANGLES), n)
    sides, turn, sharpness = rng.integers(3, 6), TURN * rng.random(), sometimes(rng, 0.7, 0.3, 1)

    def track(at: np.ndarray) -> np.ndarray:
        return np.exp(1j * at) / np.cos((at + turn) % (TURN / sides) - np.pi / sides) ** sharpness

    ahead, speed = track(angle + 1e-3) - track(angle), 1 / np.interp(angle, _ANGLES, slowness)
    typical, jumping = np.median(speed), max(rng.uniform(0.08, 0.4), 20 / n)
    if chance(rng, 0.75):
        abrupt = _bump(angle, TURN * rng.random(), rng.uniform(0.6, 1.9), 6) > rng.random(n)
        creep = -typical * rng.uniform(0.1, 1.3) * np.exp(0.5 * rng.standard_normal(n))
        jump = typical * rng.uniform(1.5, 5) / min(jumping, 0.4) * np.exp(0.6 * rng.standard_normal(n))
        speed = np.where(abrupt, np.where(rng.random(n) < jumping, jump, creep), speed)
    inside = sometimes(rng, 0.7, 0, 0.8) * rng.random(n) ** 3 * np.clip(np.abs(speed) / (3 * typical), 0.1, 1)
    jitter = typical * log_uniform(rng, 0.2, 1.8) * np.exp(rng.uniform(0, 0.8) * rng.standard_normal(n))
    z = track(angle) * (1 - inside) + log_uniform(rng, 0.02, 0.14) * normal(rng, n)
    return z, speed * ahead / np.abs(ahead) + jitter * normal(rng, n)


def stalling_ring(rng: Generator, n: int) -> Scene:
    return scene(*_with_stalls(rng, n, 0), CYCLE)


def horseshoe(rng: Generator, n: int) -> Scene:
    gap = np.radians(log_uniform(rng, 45, 200))
    if chance(rng, 0.2):
        return scene(*_with_pool(rng, n, max(gap, 1.6)), TRANSIENT)
    z, v = _with_stalls(rng, n, max(gap, 1.4)) if chance(rng, 0.12) else _polar(*_annulus(rng, n, gap))
    return scene(z, v, TRANSIENT)


def broken_ring(rng: Generator, n: int) -> Scene:
    """A closed track that the flow does not go round: it splits and rejoins, or crosses the track."""
    angle, radius, spin, outward = _annulus(rng, n)
    if chance(rng, 0.3):
        z, v = _polar(angle, radius, spin * sometimes(rng, 0.6, -1.2, 1.2), sign(rng) * spin * radius)
        return scene(z, v, TRANSIENT)
    along = np.cos(angle + TURN * rng.random()) + sometimes(rng, 0.7, 0, 0.75)
    z, v = _polar(angle, radius, spin * np.tanh(log_uniform(rng, 1, 10) * along), outward)
    return scene(z, v, TRANSIENT)


def _cloud(rng: Generator, n: int, kind: str) -> np.ndarray:
    """Cells of about unit radius."""
    if kind == "gaussian":
        return 0.55 * normal(rng, n)
    if kind == "square":
        return 0.9 * rng.uniform(-1, 1, 2 * n).view(np.complex128)
    direction = np.exp(1j * TURN * rng.random(n))
    if kind == "disc":
        return np.sqrt(rng.uniform(sometimes(rng, 0.3, 0, 0.06), 1, n)) * direction
    radius = np.exp(-rng.uniform(2, 5) * rng.random(n))
    return 1.5 * radius * direction + sometimes(rng, 0.7, 0, 0.08) * normal(rng, n)


def _spread_cloud(rng: Generator, n: int) -> np.ndarray:
    return _cloud(rng, n, ("gaussian", "disc", "square")[rng.choice(3, p=[0.35, 0.45, 0.2])])


def vortex(rng: Generator, n: int) -> Scene:
    """A filled cloud that turns about a point inside it, and spirals slowly if at all."""
    kind = ("gaussian", "disc", "square")[rng.choice(3, p=[0.3, 0.5, 0.2])]
    z = _cloud(rng, n, kind) + sometimes(rng, 0.65, 0, 0.68) * heading(rng)
    radius = np.abs(z) + 1e-3
    if chance(rng, 0.25):  # a limit cycle within the cloud
        rate = log_uniform(rng, 0.1, 2) * (1 - (radius / rng.uniform(0.55, 1)) ** rng.choice([1, 2]))
    else:
        rate = np.full(n, sometimes(rng, 0.8, -0.15 if kind == "gaussian" else -0.21, 0.1))
    v = z * (rate + 1j) * radius ** sometimes(rng, 0.4, -1, 0.5)
    if chance(rng, 0.4):  # the flow fades away from its core
        v = v / (1 + (radius / rng.uniform(0.4, 1.2)) ** rng.uniform(2, 4))
    return scene(z, v * np.exp(sometimes(rng, 0.5, 0, 0.6) * wave(rng, np.angle(z))), CYCLE)


def _linear_node(rng: Generator, z: np.ndarray, least_pull: float) -> np.ndarray:
    """A stable node or focus whose decay is at least `least_pull` times its rotation."""
    if chance(rng, 0.5):
        return z * (-1 + 1j * rng.random() / least_pull)
    return -z.real - 1j * z.imag / log_uniform(rng, 1, 8) + sometimes(rng, 0.3, -1, 1) * z.imag


def sink(rng: Generator, n: int) -> Scene:
    kind = ("gaussian", "gathered", "disc", "square")[rng.choice(4, p=[0.45, 0.3, 0.15, 0.1])]
    z = _cloud(rng, n, kind) + sometimes(rng, 0.4 * (kind != "gathered"), 0, 0.4) * heading(rng)
    v = _linear_node(rng, z, {"gaussian": 0.21, "gathered": 0.09}.get(kind, 0.28))
    v = v * (np.abs(z) + 0.02) ** sometimes(rng, 0.4, -0.8, 1.5)
    return scene(z, v, POINT)


def stiffening_focus(rng: Generator, n: int) -> Scene:
    """A focus that pulls ever harder further out. Only its centre tells it from a ring that pulls back."""
    z = _spread_cloud(rng, n) + sometimes(rng, 0.3, 0, 0.3) * heading(rng)
    x, y, power = np.abs(z.real), np.abs(z.imag), rng.uniform(1, 3)
    reach = np.abs(z) ** power if chance(rng, 0.6) else x**power + rng.random() * y**power
    pull = log_uniform(rng, 0.16, 1) + log_uniform(rng, 0.15, 2.5) * reach
    return scene(z, 1j * z - pull * (z if chance(rng, 0.7) else 2j * z.imag), POINT)


def spiral_arm(rng: Generator, n: int) -> Scene:
    """One track that winds in to a point where cells gather, or winds without ever gathering."""
    gathers = chance(rng, 0.5)
    decay = log_uniform(rng, 0.1, 5) if gathers else rng.uniform(0.11, 0.3)
    length = rng.uniform(3.3, 6) / decay if gathers else rng.uniform(4.5, min(9, 1.4 / decay))
    z = np.exp((1j - decay) * length * rng.random(n)) * 1.5
    if gathers:
        z = z * np.exp(1j * TURN * rng.integers(rng.integers(1, 4), size=n) / 3)
    z = z + log_uniform(rng, 0.01, 0.08 if gathers else 0.04) * normal(rng, n)
    v = z * (1j - decay)
    return scene(z, v, POINT) if gathers else scene(z, v * sign(rng), TRANSIENT)


def passing_cloud(rng: Generator, n: int) -> Scene:
    """A filled cloud in a source, a saddle, a shear, or a flow whose centre lies outside it."""
    z, kind = _spread_cloud(rng, n), rng.integers(6)
    w = z + sometimes(rng, 0.5, 0, 0.6) * heading(rng)
    if kind == 0:
        if chance(rng, 0.2):
            z = w = _cloud(rng, n, "gathered")
        v = -_linear_node(rng, w, 0.25)
    elif kind == 1:
        v = w.real * log_uniform(rng, 0.3, 3) - 1j * w.imag + sometimes(rng, 0.3, -1, 1) * w.imag
    elif kind == 2:
        v = w.imag + 1j * sometimes(rng, 0.3, 0, 0.3) * w.real
    elif kind == 3:
        v = 1 + sometimes(rng, 0.6, 0, 0.4) * (z * heading(rng) + z.conj() * heading(rng))
    else:
        v = (z + rng.uniform(1.35, 3) * heading(rng)) * (1j if kind == 4 else heading(rng))
    return scene(z, v, TRANSIENT)


def stream(rng: Generator, n: int, width: float, *, settles: bool = False) -> tuple[Scene, complex, complex]:
    """A track of unit length that leaves the origin along x. Also its end and its direction there."""
    sharpest = 4.8 if width < 0.04 and chance(rng, 0.4) else 2.2
    bearing = _STEPS * (sometimes(rng, 0.8, -sharpest, sharpest) + 0.25 * wave(rng, np.pi * _STEPS))
    tangents = np.exp(1j * bearing)
    track = np.concatenate([[0], np.cumsum(tangents[1:])]) / (len(_STEPS) - 1)
    density = np.exp(sometimes(rng, 0.7, 0, 0.7) * wave(rng, np.pi * _STEPS))
    t = from_density(rng, _STEPS, density, n)
    speed = np.interp(t, _STEPS, density / density.mean()) ** -rng.uniform(-0.3, 1)
    across = width * np.exp(sometimes(rng, 0.6, 0, 0.5) * wave(rng, np.pi * t)) * _across(rng, n)
    pull = np.full(n, sometimes(rng, 0.6, -0.1, 0.7) / width)
    regime, along = np.full(n, TRANSIENT), np.zeros(n)
    if settles:
        arrived = rng.random(n) < rng.uniform(0.15, 0.8)
        size = width * log_uniform(rng, 0.6, 2)
        t = np.where(arrived, 1, t)
        along, across = arrived * size * rng.standard_normal(n), np.where(arrived, size * _across(rng, n), across)
        reach = max(size, log_uniform(rng, 0.05, 1))
        speed = np.where(arrived, 1, speed) * np.tanh((1 - t - along) / reach)
        pull = np.where(1 - t < 2 * size, log_uniform(rng, 0.5, 3) / reach, pull * speed)
        regime[1 - t < 2.5 * size] = POINT
    tangent = np.interp(t, _STEPS, tangents)
    z = np.interp(t, _STEPS, track) + tangent * (along + 1j * across)
    cells = scene(z, tangent * (speed - 1j * pull * across), regime, z - track[-1])
    return cells, complex(track[-1]), complex(tangents[-1])
