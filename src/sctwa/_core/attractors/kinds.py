"""Attractors, and where a set of orbits ends."""

from dataclasses import dataclass, field

import numpy as np

ESCAPED, UNRESOLVED = -1, -2
ROUTE_POINTS = 256
NEUTRAL = 1e-6  # multipliers this close to 1 in size neither attract nor repel


@dataclass(frozen=True)
class Attractor:
    """`route` holds states evenly spaced in time, or just one. `rate` is how fast neighbours approach it."""

    route: np.ndarray
    period: float
    rate: float  # zero if neighbours stay as they are, as round a centre or along a line of rest states

    @property
    def kind(self) -> str:
        return "point" if len(self.route) == 1 else "cycle"


@dataclass
class Census:
    """`fates` gives each start the index of its attractor, `ESCAPED` or `UNRESOLVED`."""

    starts: np.ndarray
    attractors: list[Attractor] = field(default_factory=list)
    fates: list[int] = field(default_factory=list)

    def admit(self, found: Attractor) -> int:
        """Add an attractor and return its index. A continuum of neutral ones counts once."""
        for index, known in enumerate(self.attractors):
            if found.rate == known.rate == 0 and found.kind == known.kind:
                return index
        self.attractors.append(found)
        return len(self.attractors) - 1

    @property
    def regime(self) -> str:
        kinds = sorted(attractor.kind for attractor in self.attractors) + ["undetermined"] * (UNRESOLVED in self.fates)
        return "+".join(kinds) or "transient"
