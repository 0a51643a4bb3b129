"""The attractors of a flow: stable zeros by root finding, cycles by following orbits."""

import numpy as np
from scipy.spatial import KDTree
from tqdm.auto import tqdm

from sctwa._fields.orbits import Dynamics
from sctwa._regime.equations.attractors import ESCAPED, UNRESOLVED, Attractor, Census
from sctwa._regime.equations.shooting import return_time, shoot
from sctwa._regime.equations.zeros import Zero, Zeros

SAMPLES = 1200
LEGS = 30  # an orbit is followed in at most this many stretches
LONGEST_LEG = 25  # in swings of the orbit
SHOTS = 6  # attempts to close one orbit
ARRIVED = 1e-3  # in widths of the box
BARELY = float(np.finfo(float).tiny)  # the rate of a point that attracts by its nonlinear terms alone


def _on_route(dynamics: Dynamics, route: np.ndarray, state: np.ndarray) -> bool:
    corners = (route - state) / dynamics.widths
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(sides, axis=1)
    along = np.clip(-np.sum(corners * sides, axis=1) / (lengths**2 + 1e-300), 0, 1)
    gaps = np.linalg.norm(corners + along[:, None] * sides, axis=1)
    return bool(np.any(gaps < 0.05 * lengths + 2e-3 * np.ptp(corners, axis=0).max()))


def _swings(scaled_path: np.ndarray) -> float:
    widest = scaled_path[:, np.ptp(scaled_path, axis=0).argmax()]
    return np.count_nonzero(np.diff(widest > widest.mean())) / 2


class _Search:
    def __init__(self, dynamics: Dynamics, starts: np.ndarray) -> None:
        self.dynamics, self.census = dynamics, Census(starts)
        speeds = np.array([np.abs(dynamics(start) / dynamics.widths).max() for start in starts])
        self.zeros = Zeros(dynamics, np.median(speeds) or speeds.max() or 1.0)
        self.points: dict[int, int] = {}  # from a zero's identity to its attractor
        self.wanderings: list[KDTree] = []  # where earlier orbits stayed without settling
        middle = (dynamics.low + dynamics.high) / 2
        for start in [*starts, middle]:
            zero = self.zeros.near(start)
            if zero is not None and zero.growth < 0 and dynamics.distance(zero.state, middle) <= 0.5001:
                self._point(zero, -zero.growth)

    def departures(self) -> list[np.ndarray]:
        """States just off the unstable zeros. What leaves these finds attractors with small basins."""
        dynamics = self.dynamics
        pairs = ((zero, zero.state + side * ARRIVED * zero.way_out) for zero in self.zeros.known for side in (1, -1))
        return [s for zero, s in pairs if zero.growth > 0 and np.all((dynamics.low <= s) & (s <= dynamics.high))]

    def _point(self, zero: Zero, rate: float) -> int:
        if id(zero) not in self.points:
            self.points[id(zero)] = self.census.admit(Attractor(zero.state[None], np.nan, rate))
        return self.points[id(zero)]

    def _known_cycle(self, state: np.ndarray) -> int | None:
        routes = enumerate(attractor.route for attractor in self.census.attractors)
        return next((k for k, route in routes if len(route) > 1 and _on_route(self.dynamics, route, state)), None)

    def _arrived(self, path: np.ndarray) -> int | None:
        """The cycle or the zero that the path has plainly reached."""
        if (index := self._known_cycle(path[-1])) is not None:
            return index
        zero = self.zeros.near(path[-1])
        if zero is None or zero.growth > 0:
            return None
        before, after = self.dynamics.distance(path[[0, -1]], zero.state)
        if after > (2 if zero.degenerate else 1) * ARRIVED or (zero.growth == 0 and after > before):
            return None
        # On a continuum of zeros, one a little further along the idle direction is another zero.
        neighbour = self.zeros.near(zero.state + 0.02 * zero.way_out) if zero.growth == 0 else None
        in_continuum = neighbour is not None and neighbour is not zero and neighbour.growth == 0
        return self._point(zero, 0.0 if in_continuum else -zero.growth or BARELY)

    def _weak_focus(self, path: np.ndarray, lap: int) -> int | None:
        """The focus that ever smaller laps wind round, given that no cycle was found between them."""
        zero = self.zeros.near(path[-lap:].mean(axis=0))
        if zero is None or zero.growth > 0:
            return None
        reach = self.dynamics.distance(path, zero.state)
        return self._point(zero, -zero.growth or BARELY) if reach[-lap:].max() < min(0.2, reach[:lap].max()) else None

    def _without_overshoot(self, path: np.ndarray) -> np.ndarray:
        """The path until rounding takes a concentration below a zero that the flow cannot cross."""
        below = (path < -1e-7 * self.dynamics.widths) & (self.dynamics.low == 0)
        below &= ~below[:1]
        if not below.any():
            return path
        step = below.any(axis=1).argmax()
        edge = np.where((self.dynamics.low == 0) & (path[step] < 0), 0, path[step])
        return np.vstack([path[:step], edge]) if np.all(self.dynamics(edge)[below[step]] >= 0) else path

    def _blows_up(self, state: np.ndarray, step: float) -> bool:
        """Whether the solver gave up within this step because the orbit runs away in finite time."""
        for _ in range(6):
            state, step = self.dynamics.flow(state, np.linspace(0, step, 50))[-1], step / 49
        return not self.dynamics.distance(state, self.dynamics.low) < 5

    def fate(self, state: np.ndarray) -> int:
        dynamics, duration, shots = self.dynamics, 20 / self.zeros.pace, 0
        recent: list[np.ndarray] = []
        for _ in range(LEGS):
            whole, step = dynamics.flow(state, np.linspace(0, duration, SAMPLES)), duration / (SAMPLES - 1)
            path = self._without_overshoot(whole[np.logical_and.accumulate(~np.isnan(whole).any(axis=1))])
            if dynamics.has_left(path).any():
                return ESCAPED
            if (index := self._arrived(path)) is not None:
                return index
            if len(path) < SAMPLES:
                return ESCAPED if self._blows_up(path[-1], step) else UNRESOLVED
            state, scaled = path[-1], path / dynamics.widths
            swings, size = _swings(scaled), np.ptp(scaled, axis=0).max()
            if swings > 8 and any(np.median(seen.query(scaled[::20])[0]) < 0.03 * size for seen in self.wanderings):
                return UNRESOLVED
            if shots < SHOTS and (period := return_time(dynamics, path, step)) is not None:
                shots += 1
                if (cycle := shoot(dynamics, state, period)) is not None:
                    index = self._known_cycle(cycle.route[0])
                    return self.census.admit(cycle) if index is None else index
                if shots >= 3 and (index := self._weak_focus(path, int(period / step) + 1)) is not None:
                    return index
            elif shots == SHOTS and len(recent) % 8 == 0:
                shots -= 1  # an orbit that is slow to settle earns another attempt now and then
            recent.append(scaled)
            duration *= min(4, LONGEST_LEG / max(swings, 1))
        self.wanderings.append(KDTree(np.vstack(recent[LEGS // 3 :])))
        return UNRESOLVED


def flow_census(dynamics: Dynamics, starts: np.ndarray) -> Census:
    search = _Search(dynamics, starts)
    for start in tqdm(starts, desc="Following orbits", delay=3, leave=False):
        search.census.fates.append(search.fate(start))
    for departure in search.departures()[: len(starts)]:
        search.fate(departure)
    return search.census
