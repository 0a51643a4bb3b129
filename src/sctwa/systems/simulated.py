"""Systems that bring their own solver. Tools know them by this class, which needs none of the optional packages."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from sctwa._core.attractors.kinds import Census
from sctwa.systems.system import System


class SimulatedSystem(System, ABC):
    @property
    @abstractmethod
    def derived(self) -> tuple[str, ...]:
        """The quantities that rules, events or conservation laws set."""

    @abstractmethod
    def simulate(self, times: np.ndarray, initial: Mapping[str, float]) -> np.ndarray:
        """The variables, and then the `derived` quantities, at these times. `initial` replaces initial values."""

    @abstractmethod
    def census(self) -> Census:
        """Of the one orbit from the initial state."""
