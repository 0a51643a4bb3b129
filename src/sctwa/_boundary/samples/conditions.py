"""Comparing the regimes of samples between conditions."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import binomtest, false_discovery_control, fisher_exact


def compare_conditions(conditions: pd.Categorical, regimes: pd.Categorical) -> dict[str, pd.DataFrame]:
    """Each condition's commonest regime, and Fisher's exact test of each pair, with samples as the units."""
    counts = np.zeros((len(conditions.categories), len(regimes.categories)), int)
    np.add.at(counts, (conditions.codes, regimes.codes), 1)
    names, sizes = np.array(conditions.categories, object), counts.sum(axis=1)
    commonest = np.where(sizes > 0, np.array(regimes.categories, object)[counts.argmax(axis=1)], "undetermined")
    cycling = counts[:, regimes.categories.get_loc("cycle")]
    bounds = [
        binomtest(k, n).proportion_ci(method="wilson") if n else (0, 1) for k, n in zip(cycling, sizes, strict=True)
    ]
    summary = {
        "regime": commonest,
        "n_samples": sizes,
        **{f"n_{regime}": column for regime, column in zip(regimes.categories, counts.T, strict=True)},
    }
    summary |= dict(zip(("cycle_low", "cycle_high"), np.array(bounds, float).T, strict=True))
    first, second = np.array(list(combinations(range(len(names)), 2)), int).reshape(-1, 2).T
    p_values = []
    for a, b in zip(first, second, strict=True):
        # With a third regime in play, each is tested against the rest, and the tests are paid for.
        present = np.flatnonzero(counts[a] + counts[b])
        tests = [fisher_exact([[counts[k, r], sizes[k] - counts[k, r]] for k in (a, b)]).pvalue for r in present]
        p_values.append(min(1.0, min(tests, default=1.0) * (len(present) if len(present) > 2 else 1)))
    pairs = {
        "first": names[first],
        "second": names[second],
        "regime_first": commonest[first],
        "regime_second": commonest[second],
        "p_value": np.array(p_values, float),
        "fdr": false_discovery_control(p_values) if p_values else np.empty(0),
    }
    return {"conditions": pd.DataFrame(summary, pd.Index(names, name="condition")), "comparisons": pd.DataFrame(pairs)}
