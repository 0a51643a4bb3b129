"""Which cells are in the cell cycle, where in it, and how long does it take?"""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.special import ndtri

from sctwa._anndata.containers import Data, Mask, obs_column
from sctwa._anndata.cycles import CycleInput, container_of
from sctwa._anndata.palettes import STAGE_COLOURS, colours
from sctwa._anndata.results import check_key, write_result
from sctwa._cells.cycle import Phases
from sctwa._cells.evidence import ARROWS, COUNTS, GENES
from sctwa._cells.timing import Timing
from sctwa._fit.genes import AROUND
from sctwa._fit.harmonics import TURN

TOOL = "tl.cycle_phase"
# Relative errors of the period in simulations. Cells that have only just left a loop still count as on it.
UNEVEN, PER_LEAK = 0.035, 0.3
HalfLife: TypeAlias = "float | str | Mapping[str, float] | pd.Series | ArrayLike | None"


def _half_lives(adata: AnnData, given: HalfLife) -> np.ndarray:
    """One for each gene, NaN where it is not known."""
    if isinstance(given, str):
        if given not in adata.var.columns:
            raise ValueError(f"There is no var column {given!r}. Pass one of {list(adata.var.columns)}, or hours.")
        given = obs_column(adata.var, given).to_numpy()
    elif isinstance(given, Mapping | pd.Series) and not pd.Series(given).index.equals(adata.var_names):
        given = pd.Series(given).groupby(level=0).median().reindex(adata.var_names)
    values = np.asarray(pd.to_numeric(np.ravel(np.asarray(1 if given is None else given)), errors="coerce"), float)
    if len(values) not in (1, adata.n_vars) or np.isnan(values).all() or np.any((values <= 0) | np.isinf(values)):
        raise ValueError(
            "half_life must be positive hours: one number for the median gene, a var column, a value for each gene, "
            "or a Series indexed by var_names."
        )
    return np.broadcast_to(values, adata.n_vars)


def _period(source: CycleInput, timing: Timing, half_lives: np.ndarray, *, in_hours: bool) -> dict[str, Any]:
    """Counts give it if there are any. Else velocities do, in their own unit of time."""
    values: Any = (np.nan,) * 3
    unit = ""
    if lags := timing.lags[-1]:
        leaks = [one.leak for island in (source.model.islands if source.model else ()) for one in island.findings]
        values = lags.period(half_lives[timing.genes], np.hypot(UNEVEN, PER_LEAK * np.nanmax([0, *leaks])))
        unit = "h" if in_hours else "median half-lives"
    elif in_hours and timing.phases.cycling.any():
        message = "half_life is not used: a period in hours needs raw spliced and unspliced counts."
        warnings.warn(message, stacklevel=3)
    elif source.carries_speed and (speed := timing.angular_speed).direction > 0:
        # Velocities have usually been averaged over neighbours, so fewer cells count than there are.
        factors = np.exp(speed.error / speed.value * AROUND**0.5 * ndtri([0.5, 0.025, 0.975]))
        values, unit = (timing.phases.route_period or TURN / speed.value) * factors, "units of the velocities' time"
    found = dict(zip(("period", "period_low", "period_high"), map(float, values), strict=True))
    return found | {"time_unit": unit if np.isfinite(values[0]) else ""}


def _direction(source: CycleInput, timing: Timing) -> dict[str, str]:
    """What backs the direction of the phase, and whether markers and dynamics agree on it."""
    phases, basis = timing.phases, source.cells.basis if source.cells else ""
    votes = {COUNTS: lags.lead.direction} if (lags := timing.lags[-1]) else {}
    if basis not in ("", COUNTS):
        votes[GENES if basis == GENES else ARROWS] = timing.angular_speed.direction
    backing, against = ([name for name, vote in votes.items() if vote == sign] for sign in (1, -1))
    if not phases.cycling.any():
        lacks = "the markers do not rise and fall together" + (", and the flow has no loop" if source.cells else "")
        return {"evidence": "", "direction": f"No cells cycle: {lacks}."}
    if phases.starts is None:
        evidence = next(iter(backing), basis if basis in (COUNTS, GENES) else ARROWS)
        return {
            "evidence": evidence,
            "direction": f"The direction rests on the {evidence}; no markers follow this loop.",
        }
    said = f"The {' and '.join(backing)} agree with the markers' order." if backing else ""
    said += f" The {' and '.join(against)} run against the markers' order." if against else ""
    return {
        "evidence": next(iter(backing), "markers"),
        "direction": said.strip() or "The direction rests on the markers.",
    }


def _stage_table(phases: Phases, period: Mapping[str, Any]) -> pd.DataFrame:
    counts = np.bincount(phases.stage_at(phases.phases), minlength=len(phases.names))
    starts = np.full(len(counts), np.nan)
    if phases.cycling.any():
        starts[1:] = 0 if phases.starts is None else phases.starts
    shares = np.diff(starts, append=TURN) / TURN
    table = {"n_cells": counts, "share_of_cells": counts / counts.sum(), "start": starts, "share_of_period": shares}
    table |= {f"duration{end}": shares * period[f"period{end}"] for end in ("", "_low", "_high")}
    return pd.DataFrame(table, pd.Index(phases.names, name="stage"))


def cycle_phase(
    adata: Data,
    *,
    half_life: HalfLife = None,
    batch_key: str | None = None,
    layer: str | None = None,
    basis: str | None = None,
    vkey: str = "velocity",
    mod: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "cycle",
    weights: str | PathLike[str] | None = None,
    device: str = "auto",
    copy: bool = False,
) -> "Data | None":
    """Give each cell its phase and stage in the cell cycle, or G0, and measure the period.

    The phase starts from published human and mouse markers, or else from the largest loop of `dynamic_regime`, and is
    refined on all genes. Expression alone is enough if the markers are there. The period comes from how far spliced
    counts lag behind unspliced ones.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with expression, raw spliced and unspliced counts, or velocities.
    half_life
        The half-life of spliced RNA in hours: that of the median cycling gene, or a value for each gene as a `var`
        column, an array or a Series. Without it, the period is in median half-lives.
    batch_key
        An `obs` column of batches, whose effects are removed. By default, that of `pp.velocity`.
    layer
        The expression, if there are no spliced and unspliced counts: counts, FPKM, or logged or scaled values. By
        default the layer `counts`, or else `X`; or `raw`, if that has more genes or `X` is scaled.
    basis, vkey, mod, mask_obs, weights, device, copy
        As for `dynamic_regime`.
    key_added
        The name of the result, `cycle` in the keys below.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked or have a NaN get missing values.

    - `obs["cycle_stage"]`: `G0`, `G1`, `S` or `G2M`. On a loop that no markers follow, `G0` or `cycling`.
    - `obs["cycle_phase"]`: radians from division, growing evenly in time. It is missing in G0.
    - `obs["cycle_phase_error"]`: its standard error.
    - `uns["cycle"]`: `period`, its 95% interval `period_low` and `period_high`, and its `time_unit`; `stages`, with the
      cells and the time in each; `evidence` and `direction`, which say what the direction rests on; and `genes`, those
      that oscillate.
    - `uns["cycle_stage_colors"]`.

    See Also
    --------
    compare_conditions

    Examples
    --------
    >>> sctwa.tl.cycle_phase(adata, half_life=2)
    >>> adata.uns["cycle"]["stages"]
    """
    container, column = container_of(adata, mod, vkey), f"{key_added}_stage"
    check_key(container, key_added, TOOL, copy=copy)
    half_lives = _half_lives(container.adata, half_life)
    source = CycleInput.read(container, basis, vkey, mask_obs, batch_key, layer, weights, device)
    timing = source.timing(phases := source.sure_phases(), source.batches, source.batches.max() + 1)
    period = _period(source, timing, half_lives, in_hours=half_life is not None)
    columns = {
        f"{key_added}_phase": source.per_cell(phases.phases),
        f"{key_added}_phase_error": source.per_cell(phases.errors),
        column: pd.Categorical.from_codes(source.per_cell(phases.stage_at(phases.phases), -1), phases.names),
    }
    cells, states = source.cells, f"{key_added}_states"
    entry = {
        "params": cells.params(states, vkey, None, weights) if cells else {"basis": ""},
        **period,
        **_direction(source, timing),
        "stages": _stage_table(phases, period),
        "genes": np.asarray(source.gene_names[phases.oscillating], object),
    }
    container = source.receiver(copy=copy)
    palettes = {column: colours(container.adata, column, STAGE_COLOURS)}
    arrays, sources = (cells.states(states), cells.sources(states)) if cells else ({}, [])
    write_result(container, key_added, TOOL, columns, entry, palettes, arrays=arrays, sources=sources)
    return container.data if copy else None
