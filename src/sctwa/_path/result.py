"""A transition path as it is stored, whether of equations or of cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Path:
    states: np.ndarray
    climbed: np.ndarray  # the action up to each state
    saddle: np.ndarray  # NaN if nothing is climbed
    barrier: float
    passage_time: float

    def entry(self, source: str, target: str) -> dict[str, Any]:
        parts = {"barrier_height": self.barrier, "passage_time": self.passage_time, "saddle": self.saddle}
        return {"source": source, "target": target, "states": self.states, "action": self.climbed, **parts}
