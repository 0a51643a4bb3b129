"""Writing a tool's result to an object, and finding it there again."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctwa._anndata.containers import Container, obs_column

FORMAT = 1
# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
REGIME_COLOURS = {"cycle": "#D55E00", "point": "#0072B2", "transient": "#009E73", "undetermined": "#BBBBBB"}
# The same, and then the darker of Tol's muted colours.
DISTINCT_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#117733",
    "#AA4499",
    "#44AA99",
)


def _is_ours(entry: object) -> bool:
    return isinstance(entry, Mapping) and "format" in entry and "params" in entry


def check_name(key: str) -> None:
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added={key!r} cannot be saved in a file. Pass a name without a slash.")


def check_key(container: Container, key: str, column: str, companion: str, *, copy: bool) -> None:
    """Refuse a key that would overwrite the user's own data. Only we write a `companion` beside `column`."""
    check_name(key)
    adata = container.adata
    if not _is_ours(adata.uns.get(key)) and (
        key in adata.uns or (column in adata.obs.columns and companion not in adata.obs.columns)
    ):
        raise ValueError(
            f"{key if key in adata.uns else column!r} is already in obs or uns, and sctwa did not put it there. "
            f"Pass another name, as in key_added='sctwa_{key}'."
        )
    if adata.is_view and adata.isbacked and not copy:
        raise ValueError(
            "A view of a backed file cannot take results. Pass the whole object with mask_obs=, or copy=True."
        )
    if container.mod is not None:
        container.rows_in_parent()


def colours(adata: AnnData, key: str, defaults: Mapping[str, str] = REGIME_COLOURS) -> dict[str, str]:
    """The colour of each category of a column: the user's where they have set one."""
    stored = adata.uns.get(f"{key}_colors", ())
    kind = obs_column(adata.obs, key).dtype if key in adata.obs.columns else None
    names = kind.categories if isinstance(kind, pd.CategoricalDtype) else ()
    return dict(defaults) | (dict(zip(names, stored, strict=True)) if len(names) == len(stored) else {})


def label_colours(labels: Iterable[Any]) -> dict[Any, str]:
    """A regime keeps its colour, and other labels take those that are left."""
    labels = list(labels)
    taken = {REGIME_COLOURS.get(label) for label in labels}
    spare = cycle([colour for colour in DISTINCT_COLOURS if colour not in taken])
    return {label: REGIME_COLOURS.get(label) or next(spare) for label in labels}


def write_result(
    container: Container,
    key: str,
    columns: Mapping[str, Any],
    entry: Mapping[str, Any],
    palettes: Mapping[str, Mapping[str, str]],
) -> None:
    """Write `obs` columns, the palettes of some of them, and `uns[key]`."""
    adata = container.adata
    if not isinstance(adata.obs, pd.DataFrame):  # a lazy table cannot take columns of ours
        adata.obs = adata.obs.to_memory()
    for name, values in columns.items():
        adata.obs[name] = values
    adata.uns[key] = {"format": FORMAT, **entry}
    for name, palette in palettes.items():
        adata.uns[f"{name}_colors"] = np.array([palette[category] for category in columns[name].categories], "U")
    if container.mod is not None:
        source = np.full(container.data.n_obs, -1)
        source[container.rows_in_parent()] = np.arange(adata.n_obs)
        for name, values in columns.items():
            container.data.obs[f"{container.mod}:{name}"] = pd.api.extensions.take(values, source, allow_fill=True)


def read_result(adata: AnnData, key: str, tool: str) -> Mapping[str, Any]:
    if not _is_ours(entry := adata.uns.get(key)):
        raise ValueError(
            f"There is no result in uns[{key!r}]. Run sctwa.tl.{tool}(adata) first, or pass its key_added as key=."
        )
    if entry["format"] > FORMAT:
        raise ValueError(f"uns[{key!r}] was written by a newer sctwa. Upgrade sctwa to read it.")
    return entry
