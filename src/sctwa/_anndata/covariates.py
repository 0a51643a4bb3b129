"""The `obs` columns along which a regime may change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctwa._anndata.containers import Container

MOST_NUMERIC, MOST_CONDITIONS = 4, 50


@dataclass(frozen=True)
class Covariates:
    """`values` is (cells, numeric covariates). The categorical ones, if any, are joined into `conditions`."""

    names: list[str]
    values: np.ndarray
    condition_names: list[str]
    conditions: pd.Categorical | None

    @classmethod
    def of(cls, container: Container, along: str | Sequence[str]) -> "Covariates":
        """A column is numeric if all its labels read as numbers, as doses often come back from a file."""
        names = list(dict.fromkeys([along] if isinstance(along, str) else along))
        if not names:
            raise ValueError("along must name an obs column, such as a dose or a pseudotime, or several.")
        numeric, categorical = {}, {}
        for name in names:
            column = container.column(name, "along")
            numbers = pd.to_numeric(column.astype(object) if column.dtype == "category" else column, errors="coerce")
            if pd.api.types.infer_dtype(numbers) != "boolean" and numbers.count() == column.count():
                numeric[name] = numbers.to_numpy(float, na_value=np.nan)
            else:
                categorical[name] = container.groups(name)
        if len(numeric) > MOST_NUMERIC:
            raise ValueError(
                f"There are {len(numeric)} numeric covariates, and the limit is {MOST_NUMERIC}. Pass fewer."
            )
        conditions = _joined(list(categorical.values())) if categorical else None
        if conditions is not None and len(conditions.categories) > MOST_CONDITIONS:
            raise ValueError(
                f"{list(categorical)} give {len(conditions.categories)} conditions; the limit is {MOST_CONDITIONS}. "
                "If a column holds numbers with units, strip the units."
            )
        values = np.reshape(list(numeric.values()), (-1, container.adata.n_obs)).T
        return cls(list(numeric), values, list(categorical), conditions)

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values).all(axis=1) & (True if self.conditions is None else self.conditions.codes >= 0)

    def of_samples(self, samples: pd.Categorical, groupby: str) -> "Covariates":
        """A row for each category, each of which has cells whose covariates are known."""
        table = pd.DataFrame(self.values, columns=self.names)
        if self.conditions is not None:
            table[", ".join(self.condition_names)] = self.conditions.codes
        by_sample = table.groupby(samples, observed=False)
        low, high = by_sample.min(), by_sample.max()
        if (varies := ~np.isclose(low, high, rtol=1e-6, atol=0)).any():
            row, column = np.argwhere(varies)[0]
            raise ValueError(
                f"{table.columns[column]!r} varies within the sample {low.index[row]!r} of {groupby!r}. Group by a "
                "column that gives each sample one value, or leave groupby out to follow the cells' own values."
            )
        conditions = self.conditions
        if conditions is not None:
            conditions = pd.Categorical.from_codes(
                low.iloc[:, -1].astype(int), conditions.categories
            ).remove_unused_categories()
        return Covariates(self.names, low[self.names].to_numpy(float), self.condition_names, conditions)


def _joined(columns: list[pd.Categorical]) -> pd.Categorical:
    codes = np.column_stack([column.codes for column in columns])
    known = (codes >= 0).all(axis=1)
    sizes, joined = [len(column.categories) for column in columns], np.full(len(codes), -1)
    present, joined[known] = np.unique(np.ravel_multi_index(tuple(codes[known].T), sizes), return_inverse=True)
    parts = (column.categories[own] for column, own in zip(columns, np.unravel_index(present, sizes), strict=True))
    return pd.Categorical.from_codes(joined, [", ".join(labels) for labels in zip(*parts, strict=True)])
