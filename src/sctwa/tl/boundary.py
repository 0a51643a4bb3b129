"""At what dose or time does the regime change?"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from sctwa._anndata.bins import follow_cells, in_bins
from sctwa._anndata.cells import read_cells
from sctwa._anndata.containers import Container, Data, Mask
from sctwa._anndata.covariates import Covariates
from sctwa._anndata.models import Fitter
from sctwa._anndata.palettes import colours
from sctwa._anndata.results import check_key, write_result
from sctwa._boundary.samples.changes import Change, find_changes, next_values
from sctwa._boundary.samples.conditions import compare_conditions
from sctwa._cells.onsets import changes_of_cycling, sharpened
from sctwa._regime.labels import CYCLE, REGIMES, UNDETERMINED

TOOL = "tl.bifurcation_boundary"


def _tables(covariates: Covariates, found: dict[str, tuple[np.ndarray, list[Change]]]) -> dict[str, Any]:
    """`found` has each condition's values and changes."""
    names = [name.replace("/", "_") for name in covariates.names]  # a slash cannot be in a stored column's name
    rows = [
        (
            condition,
            covariates.names[c.axis],
            c.point[c.axis],
            c.low,
            c.high,
            REGIMES[c.before],
            REGIMES[c.after],
            c.bayes_factor,
            *c.point,
        )
        for condition, (_, changes) in found.items()
        for c in changes
    ]
    columns = ["condition", "along", "position", "low", "high", "before", "after", "bayes_factor"]
    at = [f"{name}_" if name in (*columns, "reason") else name for name in names]
    transitions = pd.DataFrame(rows, columns=columns + at).astype(
        dict.fromkeys([*columns[2:5], columns[-1], *at], float)
    )
    rows = [(condition, *point, reason) for condition, own in found.items() for point, reason in next_values(*own)]
    suggestions = pd.DataFrame(rows, columns=["condition", *at, "reason"]).astype(dict.fromkeys(at, float))
    unused = [] if covariates.conditions is not None else ["condition"]
    return {
        "transitions": transitions.drop(columns=unused + (at if len(at) == 1 else [])),
        "suggestions": suggestions.drop(columns=unused),
        "columns": np.array(at, object),
    }


def bifurcation_boundary(
    adata: Data,
    along: str | Sequence[str],
    *,
    groupby: str | None = None,
    as_conditions: str | Sequence[str] = (),
    basis: str | None = None,
    vkey: str = "velocity",
    mod: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "bifurcation",
    weights: str | PathLike[str] | None = None,
    device: str = "auto",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> "Data | None":
    """Find where along a dose, a day or a pseudotime the regime of cells changes.

    Each sample is judged as by `dynamic_regime`. A change is reported if it is at least ten times as likely as none,
    with a 95% interval for which the samples, and not the cells, are the replicates.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with raw spliced and unspliced counts, `layers[vkey]` or `obsm["{vkey}_{basis}"]`.
    along
        One `obs` column, or several. Numeric ones, up to four, are searched for changes. They may be dates,
        durations, or labels such as `day4`, `10 nM`, `0,5` and `DMSO`. Others define conditions, which are compared,
        and within each of which the search is made.
    groupby
        The `obs` column of samples, each with one value of every covariate. Without it, cells are binned along one
        numeric covariate, and the changes are those where cycling begins or ends.
    as_conditions
        Those columns of `along` that define conditions although their labels look like numbers.
    basis, vkey, mod, mask_obs, weights, device, copy
        As for `dynamic_regime`.
    key_added
        The name of the result, `bifurcation` in the keys below.
    rng
        Seeds the draws behind the intervals.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked, or lack a covariate, get missing values.

    - `obs["bifurcation_regime"]`: the regime of the cell's sample, or without samples, its own.
    - `obs["bifurcation_sample"]`: its sample or bin.
    - `uns["bifurcation"]["transitions"]`: `along`, `position`, `low`, `high`, `before`, `after`, `bayes_factor`; with
      several numeric covariates, the value of each; with conditions, `condition`.
    - `uns["bifurcation"]["suggestions"]`: values to measure next, each with its `reason`.
    - `uns["bifurcation"]["samples"]`, `["covariates"]`: each sample's verdict, and its numeric covariates.
    - `uns["bifurcation"]["units"]`: the unit of each numeric covariate, if its labels gave one.
    - `uns["bifurcation"]["conditions"]`, `["comparisons"]`: if there are conditions.
    - `uns["bifurcation_regime_colors"]`.
    """
    container, column = Container.of(adata, mod, vkey=vkey), f"{key_added}_regime"
    check_key(container, key_added, TOOL, copy=copy)
    covariates = Covariates.of(container, along, as_conditions, container.mask(mask_obs))
    samples = None if groupby is None else container.groups(groupby)
    fitter, generator = Fitter(weights, device, 0), np.random.default_rng(rng)
    cells = read_cells(container, basis, vkey, mask_obs)
    kept = cells.chosen & cells.finite & covariates.known & (True if samples is None else samples.codes >= 0)
    if not kept.any():
        raise ValueError(f"No usable cell has a value of {along!r} and of any groupby. Check those, and mask_obs.")
    cells, of_cells = replace(cells, chosen=kept), covariates.values[kept]
    if samples is None:
        samples, covariates = in_bins(covariates, kept)
        probabilities, regimes = follow_cells(cells, samples, fitter)
        still = np.zeros(len(probabilities), bool)
    else:
        samples = pd.Categorical.from_codes(
            np.where(kept, samples.codes, -1), samples.categories
        ).remove_unused_categories()
        covariates = covariates.of_samples(samples, str(groupby))
        named = fitter.groups(cells, samples, are_samples=True)
        probabilities, still = named.probabilities, named.are_still
        regimes = np.append(probabilities.argmax(axis=1), -1)[samples.codes]

    verdicts = pd.Categorical.from_codes(probabilities.argmax(axis=1), REGIMES)
    table = pd.DataFrame(
        probabilities, pd.Index(samples.categories, name="sample"), [f"p_{regime}" for regime in REGIMES]
    )
    table.insert(0, "regime", np.asarray(verdicts, object))
    table["n_cells"] = samples.value_counts().to_numpy()
    decided, conditions = (verdicts.codes != UNDETERMINED) | still, covariates.conditions
    parts = (
        {"": decided}
        if conditions is None
        else {name: decided & (conditions == name) for name in conditions.categories}
    )
    search = find_changes if groupby else changes_of_cycling
    kinds = REGIMES if still.any() else REGIMES[:UNDETERMINED]
    evidence = np.column_stack([probabilities[:, :UNDETERMINED] * ~still[:, None], still])[:, : len(kinds)]
    evidence /= evidence.sum(axis=1, keepdims=True) + 1e-300
    found = {
        name: (covariates.values[own], search(covariates.values[own], evidence[own], generator))
        for name, own in parts.items()
    }
    if groupby is None:
        values, changes = found[""]
        found[""] = values, [sharpened(change, of_cells[:, 0], regimes[kept] == CYCLE) for change in changes]
    entry: dict[str, Any] = {
        "params": {
            "along": np.array(covariates.names, object),
            "groupby": groupby or "",
            "basis": cells.basis,
            "vkey": vkey,
        },
        "samples": table,
        "covariates": covariates.values,
        "units": np.array(covariates.units, object),
        **_tables(covariates, found),
    }
    if conditions is not None:
        table["condition"] = np.asarray(conditions, object)
        entry |= compare_conditions(conditions[decided], verdicts[decided].set_categories(kinds))
    container = cells.receiver(container, copy=copy)
    columns = {column: pd.Categorical.from_codes(regimes, REGIMES), f"{key_added}_sample": samples}
    palettes = {column: colours(container.adata, column)}
    write_result(
        container, key_added, TOOL, columns, entry, palettes, sources=cells.sources("") if cells.position_key else ()
    )
    return container.data if copy else None
