"""Doses, times and dates as people type them."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from noisy_cells import dose_series

import sctwa
from sctwa._anndata.doses import UnclearLabelsError
from sctwa._anndata.quantities import read_quantity


def read(labels):
    return read_quantity(pd.Series(labels.split("|"), dtype="category"))


@pytest.mark.parametrize(
    ("labels", "values", "unit"),
    [
        ("day0|Day 4|DAY_10|d12", [0, 4, 10, 12], "day"),
        ("day-0|day-4", [0, 4], "day"),
        ("day -1|day 0|day 3", [-1, 0, 3], "day"),
        ("D0|D1|D2", [0, 1, 2], "d"),
        ("E12.5|E15.5", [12.5, 15.5], ""),
        ("dose1|dose2|dose3", [1, 2, 3], ""),
        ("30min|2 h|day 1|untreated", [30, 120, 1440, 0], "min"),
        ("DMSO|10 nM", [0, 10], "nM"),
        ("Vehicle control|1|2", [0, 1, 2], ""),
        ("0|500nM|1 µM|1000 nM|2.5\xa0uM|1e-3 M", [0, 500, 1000, 1000, 2500, 1e6], "nM"),
        ("IL2 100 ng/ml|IL2 1 µg/mL|ctrl", [100, 1000, 0], "ng/ml"),
        ("0 Gy|2 Gy|5 gy", [0, 2, 5], "Gy"),
        ("0,5|1|1,250|1.000,5", [0.5, 1, 1.25, 1000.5], ""),
        (".5|1,000|1 500|2'000|1,000,000", [0.5, 1000, 1500, 2000, 1e6], ""),
        ("1.125|2.250", [1.125, 2.25], ""),
        (" −1 |+2|1E2|NA||nan", [-1, 2, 100, np.nan, np.nan, np.nan], ""),
        ("2024-03-01|2024-02-28|NaT", [2, 0, np.nan], "days since 2024-02-28"),
        ("2024-01-31 08:00|2024-02-01T10:00:00", [0, 26], "hours since 2024-01-31 08:00:00"),
        ("0 days 06:00:00|36:00:00", [6, 36], "hours"),
    ],
)
def test_plain_labels(labels, values, unit):
    found = read(labels)
    np.testing.assert_array_equal(found[0], values)
    assert found[1] == unit


@pytest.mark.parametrize(
    "labels",
    [
        "WT|KO",
        "control|treated",
        "DMSO|untreated",
        "ctrl|KO1|KO2",
        "donor3|donor17|donor40",
        "S1|S2|S3",
        "ctrl|p53|p21",
        "293T|HeLa",
        "DMSO|taxol 10 nM|nutlin 5 µM",
        "True|False",
    ],
)
def test_names_are_conditions(labels):
    assert read(labels) is None


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        ("1|2|washout", "washout"),
        ("1 nM|5 nM|>10 nM", ">10 nM"),
        ("0-2h|2-4h", "0-2h"),
        ("10|100|1,000", "1,000"),
        ("10|100|1.000", "1.000"),
        ("1 nM|2 ng/ml", "2 ng/ml"),
        ("1|2|4 nM", "4 nM"),
        ("D1|D2|D3", "D1"),
        ("LPS1|LPS10|LPS100", "LPS10"),
        ("A 1nM|A 2nM|B 1nM", "B 1nM"),
        ("DMSO|-9|-8", "DMSO"),
        ("01/02/2024|03/02/2024", "01/02/2024"),
        ("01.02.2024|03.02.2024", "01.02.2024"),
        ("Jan 30|Feb 2", "Jan 30"),
        ("2024-02-30|2024-02-01", "2024-02-30"),
    ],
)
def test_unclear_labels_are_named(labels, named):
    with pytest.raises(UnclearLabelsError, match=re.escape(repr(named))):
        read(labels)


@pytest.fixture(scope="module")
def series():
    adata = dose_series(0, 3.4, replicates=2, n=80)
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample")
    assert 3 < adata.uns["bifurcation"]["transitions"]["position"].item() < 4
    return adata


@pytest.mark.parametrize(
    ("spell", "unit"),
    [
        (lambda dose: f"{dose} nM" if dose else "DMSO", "nM"),
        ("day{}".format, "day"),
        ("{},0".format, ""),
        (lambda dose: pd.Timedelta(hours=dose), "hours"),
        (lambda dose: pd.Timestamp(2024, 1, 30, tz="UTC") + pd.Timedelta(days=dose), "days since 2024-01-30"),
        (lambda dose: pd.Timestamp(2024, 1, 10 + dose).date(), "days since 2024-01-10"),
    ],
)
def test_the_transition_is_that_of_plain_numbers(series, tmp_path, spell, unit):
    adata = series.copy()
    adata.obs["dose"] = adata.obs["dose"].map(spell)
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample")
    pd.testing.assert_frame_equal(adata.uns["bifurcation"]["transitions"], series.uns["bifurcation"]["transitions"])
    del adata.obs["dose"]
    adata.write(tmp_path / "a.h5ad")
    ax = sctwa.pl.bifurcation_boundary(ad.read_h5ad(tmp_path / "a.h5ad"))
    assert ax.get_xlabel() == (f"dose ({unit})" if unit else "dose")


def test_each_mend_of_an_unclear_label_works(series):
    adata = series.copy()
    adata.obs["dose"] = adata.obs["dose"].astype(str).replace("7", "washout")
    with pytest.raises(ValueError, match=r"obs\['dose'\], the labels \['washout'\].*mask_obs.*as_conditions"):
        sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample")
    pd.testing.assert_frame_equal(adata.uns["bifurcation"]["samples"], series.uns["bifurcation"]["samples"])
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample", mask_obs=adata.obs["dose"] != "washout")
    assert 3 < adata.uns["bifurcation"]["transitions"]["position"].item() < 4
    sctwa.tl.bifurcation_boundary(adata, "dose", groupby="sample", as_conditions="dose")
    assert adata.uns["bifurcation"]["conditions"].loc[["0", "washout"], "n_cycle"].tolist() == [2, 0]
