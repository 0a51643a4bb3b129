"""The attractors of a flow: stable zeros by root finding, cycles by following orbits."""

import numpy as np
from scipy.optimize import root
from tqdm.auto import tqdm

from sctwa._fields.orbits import Dynamics
from sctwa._regime.equations.attractors import ESCAPED, UNRESOLVED, Attractor, Census
from sctwa._regime.equations.shooting import return_time, shoot

SAME_POINT = 1e-5  # in widths of the box
SAMPLES = 1200
LEGS = 30  # an orbit is followed for at most this many stretches
LONGEST_STRETCH = 25  # in swings of the orbit


def _zero_near(dynamics: Dynamics, guess: np.ndarray) -> np.ndarray | None:
    state = root(dynamics, guess, options={"diag": 1 / dynamics.widths, "xtol": 1e-12}).x
    if dynamics.has_left(state):
        return None
    # The solver's own verdict is unreliable at the origin, so compare with the speed close by.
    nearby = max(np.abs(dynamics(state + s * 1e-4 * dynamics.widths) / dynamics.widths).max() for s in (1, -1))
    beside = np.abs(dynamics(state + 1e-4 * dynamics.widths * np.sin(np.arange(len(state)) + 1)) / dynamics.widths)
    return state if np.abs(dynamics(state) / dynamics.widths).max() <= 1e-6 * np.fmax(nearby, beside.max()) else None


def _spectrum(dynamics: Dynamics, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues of the Jacobian, and eigenvectors in widths of the box."""
    scaled = dynamics.jacobian(state) * dynamics.widths / dynamics.widths[:, None]
    return np.linalg.eig(np.nan_to_num(scaled, posinf=0, neginf=0))


class _Search:
    def __init__(self, dynamics: Dynamics, starts: np.ndarray) -> None:
        self.dynamics, self.census = dynamics, Census(starts)
        self.zeros: list[tuple[np.ndarray, float]] = []
        self.departures: list[np.ndarray] = []
        self.pace = np.nanmedian([np.abs(dynamics(start) / dynamics.widths).max() for start in starts]) or 1.0
        for start in [*starts, (dynamics.low + dynamics.high) / 2]:
            zero = _zero_near(dynamics, start)
            if zero is not None and np.all(np.abs(zero - (dynamics.low + dynamics.high) / 2) <= 0.5001 * dynamics.widths):
                self._note(zero)

    def _note(self, zero: np.ndarray) -> float:
        """Record a zero, once. Return its fastest growth rate, which is 0 if linear terms do not decide."""
        for known, growth in self.zeros:
            if self.dynamics.distance(zero, known) < SAME_POINT:
                return growth
        rates, directions = _spectrum(self.dynamics, zero)
        growth = rates.real.max()
        growth = 0.0 if abs(growth) < 1e-10 * np.abs(rates).max() + 1e-9 * self.pace else growth
        self.zeros.append((zero, growth))
        if growth < 0:
            self.census.admit(Attractor(zero[None], np.nan, -growth))
        elif growth > 0:
            # Attractors with small basins lie at the end of what leaves the unstable zeros.
            way = directions[:, rates.real.argmax()].real * self.dynamics.widths
            inside = (np.clip(zero + s * 1e-3 * way, self.dynamics.low, self.dynamics.high) for s in (1, -1))
            self.departures += [state for state in inside if self.dynamics.distance(state, zero) > 1e-4]
        return growth

    def _known(self, path: np.ndarray) -> int | None:
        """The attractor that the path has reached, among those found."""
        for index, attractor in enumerate(self.census.attractors):
            if attractor.kind == "point":
                if self.dynamics.distance(path[-1], attractor.route[0]) < 10 * SAME_POINT:
                    return index
            elif _on_route(self.dynamics, attractor.route, path[-1]):
                return index
        return None

    def _resting(self, path: np.ndarray) -> int | None:
        """The zero that the path is closing in on, if it plainly is."""
        zero = _zero_near(self.dynamics, path[-1])
        if zero is None or (gap := self.dynamics.distance(path[-1], zero)) > 1e-3:
            return None
        growth = self._note(zero)
        if growth == 0 and gap <= self.dynamics.distance(path[0], zero):
            for index, attractor in enumerate(self.census.attractors):
                if attractor.kind == "point" and self.dynamics.distance(zero, attractor.route[0]) < 1e-3:
                    return index
            isolated = np.all(np.abs(_spectrum(self.dynamics, zero)[0]) > 1e-9 * self.pace) or gap > 1e-7
            return self.census.admit(Attractor(zero[None], np.nan, np.finfo(float).tiny if isolated else 0.0))
        return self._known(zero[None]) if growth < 0 else None

    def _spiralling_in(self, lap: np.ndarray) -> int | None:
        """The stable focus within this lap, given that no cycle was found between them."""
        zero = _zero_near(self.dynamics, lap.mean(axis=0))
        if zero is None or self.dynamics.distance(lap, zero).max() > 0.2 or (growth := self._note(zero)) > 0:
            return None
        index = self._known(zero[None])
        if index is None and growth == 0:
            return self.census.admit(Attractor(zero[None], np.nan, np.finfo(float).tiny))
        return index

    def fate(self, state: np.ndarray) -> int:
        dynamics, duration = self.dynamics, 20 / self.pace
        attempts = 0
        for _ in range(LEGS):
            path = dynamics.flow(state, np.linspace(0, duration, SAMPLES))
            if dynamics.has_left(path).any() or (len(path) < SAMPLES and self._is_leaving(path, duration)):
                return ESCAPED
            if len(path) < SAMPLES:
                return UNRESOLVED
            if (index := self._known(path)) is not None or (index := self._resting(path)) is not None:
                return index
            state, step = path[-1], duration / (SAMPLES - 1)
            period = return_time(dynamics, path, step)
            if period is not None and attempts < 6:
                attempts += 1
                if (cycle := shoot(dynamics, state, period)) is not None:
                    index = self._known(cycle.route[:1])
                    return self.census.admit(cycle) if index is None else index
                lap = path[-int(period / step) - 1 :]
                shrinking = np.ptp(path[: len(lap)] / dynamics.widths, axis=0).max() > np.ptp(lap / dynamics.widths, axis=0).max()
                if attempts >= 3 and shrinking and (index := self._spiralling_in(lap)) is not None:
                    return index
            centred = (path - path.mean(axis=0)) / dynamics.widths
            widest = centred[:, np.ptp(centred, axis=0).argmax()]
            swings = np.count_nonzero(np.diff(widest > 0)) / 2
            duration *= min(4, LONGEST_STRETCH / max(swings, 1))
        return UNRESOLVED

    def _is_leaving(self, path: np.ndarray, duration: float) -> bool:
        """Whether the solver gave up because the orbit blows up in finite time."""
        times = np.linspace(0, duration / (SAMPLES - 1), 50)
        for _ in range(6):
            path, times = self.dynamics.flow(path[-1], times), times / 49
        return bool(self.dynamics.distance(path[-1], self.dynamics.low) > 5) or not np.isfinite(self.dynamics(path[-1])).all()


def _on_route(dynamics: Dynamics, route: np.ndarray, state: np.ndarray) -> bool:
    corners = (route - state) / dynamics.widths
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(sides, axis=1)
    along = np.clip(-np.sum(corners * sides, axis=1) / (lengths**2 + 1e-300), 0, 1)
    gaps = np.linalg.norm(corners + along[:, None] * sides, axis=1)
    return bool(np.any(gaps < 0.05 * lengths + 2e-3 * np.ptp(corners, axis=0).max()))


def flow_census(dynamics: Dynamics, starts: np.ndarray) -> Census:
    search = _Search(dynamics, starts)
    for start in tqdm(starts, desc="Following orbits", delay=3, leave=False):
        search.census.fates.append(search.fate(start))
    for departure in search.departures[: len(starts)]:
        search.fate(departure)
    return search.census
