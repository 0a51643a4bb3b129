"""States of a system of equations, as an AnnData."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctwa.systems import System


def states_to_anndata(system: System, states: np.ndarray) -> AnnData:
    """A row for each state and a column for each variable. A map's velocity is its displacement."""
    low, high = system.box
    return AnnData(
        states,
        obs=pd.DataFrame(index=np.arange(len(states)).astype(str)),
        var=pd.DataFrame({"low": low, "high": high}, list(system.variables)),
        obsm={"X_state": states.copy(), "velocity_state": system(states) - (states if system.kind == "map" else 0)},
        uns={"system": {"kind": system.kind, "equations": dict(system.equations), "params": dict(system.params)}},
    )
