"""The colours of labels."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import pandas as pd
from anndata import AnnData

from sctwa._anndata.bases import in_memory
from sctwa._anndata.containers import obs_column

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
REGIME_COLOURS = {"cycle": "#D55E00", "point": "#0072B2", "transient": "#009E73", "undetermined": "#BBBBBB"}
STAGE_COLOURS = {"G0": "#CCCCCC", "G1": "#0072B2", "S": "#009E73", "G2M": "#D55E00", "cycling": "#D55E00"}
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


def colours(adata: AnnData, key: str, defaults: Mapping[str, str] = REGIME_COLOURS) -> dict[str, str]:
    """The colour of each category of a column: the user's where they have set one."""
    stored = in_memory(adata.uns.get(f"{key}_colors", ()))
    kind = obs_column(adata.obs, key).dtype if key in adata.obs.columns else None
    names = kind.categories if isinstance(kind, pd.CategoricalDtype) else ()
    return dict(defaults) | (dict(zip(names, stored, strict=True)) if len(names) == len(stored) else {})


def label_colours(labels: Iterable[Any]) -> dict[Any, str]:
    """A regime keeps its colour, and other labels take those that are left."""
    labels = list(labels)
    taken = {REGIME_COLOURS.get(label) for label in labels}
    spare = cycle([colour for colour in DISTINCT_COLOURS if colour not in taken])
    return {label: REGIME_COLOURS.get(label) or next(spare) for label in labels}
