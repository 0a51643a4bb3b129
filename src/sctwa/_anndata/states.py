"""States of a system of equations, as an AnnData."""

from functools import lru_cache

import numpy as np
import pandas as pd
from anndata import AnnData

from sctwa.systems import System


@lru_cache(maxsize=4)
def _numerals(count: int) -> pd.Index:
    """Kept, because naming the boxes of a grid takes longer than finding their Morse graph."""
    return pd.Index(list(map(str, range(count))))


def row_names(count: int) -> pd.Index:
    return _numerals(count).view()


def states_to_anndata(system: System, states: np.ndarray) -> AnnData:
    """A row for each state and a column for each variable. A map's velocity is its displacement."""
    low, high = system.box
    with np.errstate(all="ignore"):
        velocities = system(states) - states if system.kind == "map" else system(states)
    return AnnData(
        states,
        obs=pd.DataFrame(index=row_names(len(states))),
        var=pd.DataFrame({"low": low, "high": high}, list(system.variables)),
        obsm={"X_state": states.copy(), "velocity_state": velocities},
        uns={"system": {"kind": system.kind, "equations": dict(system.equations), "params": dict(system.params)}},
    )
