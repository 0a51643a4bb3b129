"""The attractors of a flow: stable zeros by root finding, cycles by following orbits."""

import numpy as np
from scipy.spatial import KDTree
from tqdm.auto import tqdm

from sctwa._core.attractors.escapes import blows_up, drifts_away, escaping, without_overshoot
from sctwa._core.attractors.kinds import ESCAPED, UNRESOLVED, Attractor, Census
from sctwa._core.attractors.shooting import return_time, shoot
from sctwa._core.attractors.zeros import Zero, Zeros
from sctwa._core.newton import find_zeros
from sctwa._core.orbits import FAR_AWAY, RAREST, Dynamics

SAMPLES = 1200
LEGS = 30  # an orbit is followed in at most this many stretches
LONGEST_LEG = 25  # in swings of the orbit
BATCHES, BATCH_STEPS = 10, 6000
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
        self.trails: dict[int, tuple[KDTree, float]] = {}  # the laps of an orbit into a weak focus, and their period

    def seek_zeros(self) -> list[np.ndarray]:
        """Admit the stable zeros in the box, and return the `departures` from the others."""
        dynamics, middle = self.dynamics, (self.dynamics.low + self.dynamics.high) / 2
        guesses = np.vstack([self.census.starts, middle])
        for start in [*find_zeros(dynamics.field, guesses, dynamics.widths / 100, 25), *guesses[-3:]]:
            zero = self.zeros.near(start)
            if zero is not None and zero.growth < 0 and dynamics.distance(zero.state, middle) <= 0.5001:
                self._point(zero, -zero.growth)
        return self.departures()[: len(self.census.starts)]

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
        neighbours = (self.zeros.near(zero.state + step * zero.way_out) for step in (0.02, -0.02) if zero.growth == 0)
        in_continuum = any(one is not None and one is not zero and one.growth == 0 for one in neighbours)
        return self._point(zero, 0.0 if in_continuum else -zero.growth or BARELY)

    def _is_stuck(self, path: np.ndarray, duration: float) -> bool:
        """Whether it rests on a saddle, as a population does whose predator is absent."""
        zero = self.zeros.near(path[-1]) if self.dynamics.distance(path, path[-1]).max() < ARRIVED / 100 else None
        return zero is not None and zero.growth * duration > -np.log(RAREST)

    def _weak_focus(self, path: np.ndarray, lap: int) -> int | None:
        """The focus that ever smaller laps wind round, given that no cycle was found between them."""
        zero = self.zeros.near(path[-lap:].mean(axis=0))
        if zero is None or zero.growth > 0:
            return None
        reach = self.dynamics.distance(path, zero.state)
        return self._point(zero, -zero.growth or BARELY) if reach[-lap:].max() < min(0.2, reach[:lap].max()) else None

    def _join_trail(self, states: np.ndarray, trail: KDTree, period: float) -> np.ndarray:
        """A weak focus takes too long to reach, but other orbits soon run along the one that is known to."""
        dynamics, joined, waiting = self.dynamics, np.zeros(len(states), bool), np.arange(len(states))
        for _ in range(BATCHES):
            paths, _ = dynamics.flow_all(states, 0.137 * period, 75, error=1e-8, reach=FAR_AWAY, most_steps=BATCH_STEPS)
            going = ~dynamics.has_left(paths[:, -1])
            waiting, paths = waiting[going], paths[going]
            there = np.isfinite(trail.query(paths / dynamics.widths, distance_upper_bound=ARRIVED / 2)[0]).any(axis=1)
            joined[waiting[there]], waiting, states = True, waiting[~there], paths[~there, -1]
            if len(waiting) == 0:
                break
        return joined

    def arrivals(self, states: np.ndarray, index: int) -> np.ndarray:
        """Which of these states plainly reach an attractor, or escape, when all are followed together."""
        if index == ESCAPED:
            return escaping(self.dynamics, states, 100 / self.zeros.pace)
        dynamics, attractor = self.dynamics, self.census.attractors[index]
        if index in self.trails and dynamics.tape is not None:
            return self._join_trail(states, *self.trails[index])
        arrived, duration = np.zeros(len(states), bool), np.fmax(3 / (attractor.rate + BARELY), attractor.period)
        if not dynamics.explicit_steps(attractor.route[::64], min(duration, 1e300)) < BATCH_STEPS:
            return arrived
        waiting = np.arange(len(states))
        for done in range(BATCHES):
            states = dynamics.flow_all(states, duration, 1, error=1e-8, reach=FAR_AWAY, most_steps=BATCH_STEPS)[0][:, 0]
            if attractor.kind == "point":
                there = dynamics.distance(states, attractor.route[0]) < ARRIVED / 10
            else:
                there = np.array([done > 0 and _on_route(dynamics, attractor.route, state) for state in states], bool)
            arrived[waiting[there]], going = True, ~there & ~dynamics.has_left(states)
            if len(states := states[going]) == 0 or (done >= 3 and not there.any()):
                break
            waiting = waiting[going]
        return arrived

    def fate(self, state: np.ndarray) -> int:
        dynamics, duration, shots = self.dynamics, (20 if len(state) <= 8 else 8) / self.zeros.pace, 0
        recent: list[np.ndarray] = []
        for _ in range(LEGS):
            whole, step = dynamics.flow(state, np.linspace(0, duration, SAMPLES)), duration / (SAMPLES - 1)
            path = without_overshoot(dynamics, whole[np.logical_and.accumulate(~np.isnan(whole).any(axis=1))])
            if dynamics.has_left(path).any() or drifts_away(dynamics, path, duration):
                return ESCAPED
            if (index := self._arrived(path)) is not None:
                return index
            if len(path) < SAMPLES:
                return ESCAPED if blows_up(dynamics, path[-1], step) else UNRESOLVED
            if self._is_stuck(path, duration):
                return UNRESOLVED
            state, scaled = path[-1], path / dynamics.widths
            swings, size = _swings(scaled), np.ptp(scaled, axis=0).max()
            if swings > 8 and any(np.median(seen.query(scaled[::20])[0]) < 0.03 * size for seen in self.wanderings):
                return UNRESOLVED
            if shots < SHOTS and (period := return_time(dynamics, path, step)) is not None:
                shots += 1
                if (cycle := shoot(dynamics, path[-int(period / step) - 1 :], period)) is not None:
                    index = self._known_cycle(cycle.route[0])
                    return self.census.admit(cycle) if index is None else index
                if shots >= 3 and (index := self._weak_focus(path, int(period / step) + 1)) is not None:
                    self.trails.setdefault(index, (KDTree(np.vstack([*recent[1:], scaled])), period))
                    return index
            elif shots == SHOTS and len(recent) % 8 == 0:
                shots -= 1  # an orbit that is slow to settle earns another attempt now and then
            recent.append(scaled)
            duration *= min(4, LONGEST_LEG / max(swings, 1))
        self.wanderings.append(KDTree(np.vstack(recent[LEGS // 3 :])))
        return UNRESOLVED


def _fates(search: _Search, starts: np.ndarray) -> list[int]:
    """Orbits are followed one by one, and after each new attractor, all together."""
    tried: set[int] = set()
    fates, waiting = np.full(len(starts), UNRESOLVED), np.ones(len(starts), bool)
    for k in tqdm(range(len(starts)), desc="Following orbits", delay=3, leave=False):
        if waiting[k]:
            fates[k], waiting[k] = search.fate(starts[k]), False
            if fates[k] != UNRESOLVED and fates[k] not in tried and waiting.any():
                tried.add(fates[k])
                arrived = np.flatnonzero(waiting)[search.arrivals(starts[waiting], fates[k])]
                fates[arrived], waiting[arrived] = fates[k], False
    return fates.tolist()


def flow_census(dynamics: Dynamics, starts: np.ndarray, *, explore: bool) -> Census:
    """Unless it is to `explore`, only the attractors of these very starts count."""
    search = _Search(dynamics, starts)
    departures = search.seek_zeros() if explore else []
    search.census.fates = _fates(search, np.vstack([starts, *departures]))[: len(starts)]
    if explore:  # the orbits may have met zeros that the search had not
        for departure in search.departures()[len(departures) : len(starts)]:
            search.fate(departure)
    return search.census
